-- Runs a handler, then its effects, and then whatever it retries.
function handle(here: controller_t; var event: event_t; depth: 0..RETRY_DEPTH): outcome_t;
var outcome: outcome_t; effects: effects_t;
? var second: outcome_t; again: event_t; taken: parked_t;
begin
  outcome := dispatch(here, event, effects);
  assert !move.foreign "misuse: a per-warp variable is indexed by another compute unit's operation";
  for turn: turn_t do
    if !isundefined(effects[turn].action) then
      take_effect(here, effects[turn]);
    end;
  end;
?   for turn: turn_t do
?     if !isundefined(effects[turn].action)
?       & (effects[turn].action = retrying_op | effects[turn].action = retrying_queue) then
?       assert depth < RETRY_DEPTH "misuse: retry calls itself without end";
?       if effects[turn].action = retrying_op then
?         request(effects[turn].op, again);
?         second := handle(here, again, depth + 1);
?         assert second = consumed "misuse: a retried operation stalls, but no queue holds it";
?       else
?         unpark(parked[here], effects[turn].queue, taken);
?         for place: 0..PARKING - 1 do
?           if place < taken.length then
?             second := handle(here, taken.slot[place].event, depth + 1);
?             assert second != waits_for_clock "misuse: a retried event waits for the clock";
?             if second != consumed then
?               park(parked[here], effects[turn].queue, taken.slot[place].event);
?             end;
?           end;
?         end;
?       end;
?     end;
?   end;
?   if depth = 0 & exists holder: parker_t do parked[holder].length > BACKLOG end then
?     suspect(backlog);
?   end;
  return outcome;
end;

