-- A move needs one MSHR at most. Any further lines that it makes transient wait their turn.
function has_room(here: controller_t): boolean;
begin
  return ways_in_use(here) <= WAYS
    & (move.busy < MSHRS | move.busy = 0 | mshrs_in_use(here) <= move.busy);
end;

-- Ends a move at a controller, and says whether it goes through or stalls.
function conclude(here: controller_t; outcome: outcome_t): boolean;
begin
  assume outcome != waits_for_clock;
  if outcome = stalled | move.full | !has_room(here) then
    clear move;
    return false;
  end;
  if LOGICAL_ORDER & here < CUS + CORES then
    for place: own_warp_t do
      if warp_clock(here, place) < move.reached[place] then
        suspect(clock_left_behind);
      end;
    end;
  end;
  switch move.fault
  case backlog:
    error "overflow: messages wait for one controller, and nothing holds more back";
  case performed_twice:
    error "misuse: an operation is performed a second time";
  case completed_twice:
    error "misuse: an operation is completed a second time";
  case completed_early:
    error "misuse: an operation is completed before it is performed";
  case out_of_program_order:
    error "consistency: an access is performed out of its warp's order";
  case clock_left_behind:
    error "consistency: an access completes with its warp's clock behind it";
  case stale_read:
    error "consistency: a value is read after it was overwritten";
  case early_read:
    error "consistency: a value is read before it is written";
  case early_write:
    error "consistency: a value is overwritten at a time when it was in use";
  case stale_after_launch:
    error "launch: a kernel reads a value that an earlier kernel overwrote";
  case unperformed_at_launch:
    error "launch: a kernel starts while a store of the last one has not been performed";
  end;
  -- A move that wrote nothing is the same with either value, and picks that are left change nothing.
  assume !move.pruned & (move.value = 0 | move.wrote) & move.picks = 0;
  clear move;
  return true;
end;

function has_line(here: controller_t; address: line_t): boolean;
begin
  return here = first_bank(unit_of(here)) + address / REGION % banks_of(unit_of(here));
end;

-- Begins a stage of the kernel boundary, or the next kernel after the last stage.
procedure enter_stage(stage: stage_t);
begin
  if stage < STAGES then
    boundary.stage := stage;
    boundary.pending := stage_members(stage);
  else
    clear boundary;
    if exists issuer: warp_t do warp[issuer].length > 0 end then
      suspect(unperformed_at_launch);
    end;
    witness.sealed := witness.guessed;
  end;
end;

function is_pending(here: controller_t): boolean;
begin
  return ((boundary.pending >> here) & 1) = 1;
end;

-- Whether a controller may evict a line, take a spontaneous event, tick, or take its stage of the boundary.
function may_act(cause: cause_t; here: controller_t; occasion: occasion_t): boolean;
begin
  switch cause
  case evicting: return occasion < LINES & evicts(here) & has_line(here, occasion);
  case happening:
    return takes_spontaneous(here, spontaneous_kind(occasion)) & has_line(here, occasion % LINES);
  case ticking: return occasion = 0 & ticks(here);
  case staging: return occasion = 0 & is_pending(here);
  else return false;
  end;
end;

function signal_of(cause: cause_t; occasion: occasion_t): kind_t;
begin
  switch cause
  case evicting: return evict;
  case happening: return spontaneous_kind(occasion);
  case ticking: return tick;
  else return stage_event(boundary.stage);
  end;
end;

-- Makes a move unless it stalls. Its subject and detail are an operation, a channel and a place in
-- it, or a controller and an occasion.
function attempt(cause: cause_t; subject, detail: number_t; value: value_t; picks: picks_t): boolean;
var here: controller_t; event: event_t; outcome: outcome_t;
begin
  move.value := value;
  move.picks := picks;
  switch cause
  case issuing:
    here := warp_of(subject) / WARPS_PER_CU;
    note_issued(warp[warp_of(subject)], subject, warp_clock(here, own_warp(here, subject)));
    request(subject, event);
  case delivering:
    here := receiver_of(subject);
    dequeue(channel[subject], detail, event);
  else
    here := subject;
    event.kind := signal_of(cause, detail);
    if cause = evicting | cause = happening then
      event.line := detail % LINES;
    end;
  end;
  if is_crossing(event) then
    event.crossed := true;
    enqueue(channel[subject], event, false);
    outcome := consumed;
  else
    move.busy := !isundefined(event.line) & holds_mshr(here, event.line) ? 0 : mshrs_in_use(here);
    outcome := handle(here, event, 0);
  end;
  if cause = delivering & outcome != consumed then
    enqueue(channel[subject], event, true);
  elsif cause = staging & outcome = consumed then
    boundary.pending := boundary.pending - (1 << here);
    if boundary.pending = 0 then
      enter_stage(boundary.stage + 1);
    end;
  end;
  return conclude(here, outcome);
end;

ruleset op: op_t; value: choice_t; picks: picks_t do
  rule "a warp issues an operation"
    picks < ways_of(op_kind(op)) & may_issue(op) & (value = 0 | may_perform(op_kind(op))) ==>
  begin
    assume attempt(issuing, op, 0, value, picks);
  end;
end;

ruleset wire: channel_id_t; place: slot_t; value: choice_t; picks: picks_t do
  rule "a message arrives"
    is_deliverable(wire, place) & picks < ways_of(channel[wire].slot[place].kind)
      & (value = 0 | may_perform(channel[wire].slot[place].kind)) ==>
  begin
    assume attempt(delivering, wire, place, value, picks);
  end;
end;

ruleset cause: cause_t; here: controller_t; occasion: occasion_t; value: choice_t; picks: picks_t do
  rule "a controller acts"
    may_act(cause, here, occasion) & picks < ways_of(signal_of(cause, occasion))
      & (value = 0 | may_perform(signal_of(cause, occasion))) ==>
  begin
    assume attempt(cause, here, occasion, value, picks);
  end;
end;

rule "the physical clock advances" READS_CLOCK ==>
begin
  now := later(now);
end;

rule "the kernel ends"
  boundary.pending = 0 & forall issuer: warp_t do forall place: overlap_t do
    place >= warp[issuer].length | warp[issuer].slot[place].completed
  end end ==>
begin
  enter_stage(0);
  assume conclude(0, consumed);
end;

invariant "invariant: one writer or many readers"
  forall address: line_t do forall writer: controller_t do
    is_writable(writer, address) -> forall reader: controller_t do
      is_readable(reader, address) -> ((lineage_of(writer) >> reader) & 1) = 1
    end
  end end;

function work_is_left(): boolean;
begin
  return boundary.pending != 0 | exists issuer: warp_t do warp[issuer].length > 0 end;
end;

-- No deadlock: if work is left, or an operation is refused, the system can make a move by itself.
-- The rule is abandoned at the first attempt that does not stall, so it leads to no state. As an
-- invariant it would need a copy of the state, and would run for every transition.
ruleset refused: op_t; refused_picks: picks_t do
  rule "no deadlock"
    refused = 0 & refused_picks = 0 | is_issued(refused) & refused_picks < ways_of(op_kind(refused)) & !work_is_left() ==>
  var original: snapshot_t; is_quiet: boolean;
  begin
    save(original);
    is_quiet := !work_is_left();
    for cause: cause_t do
      for subject := 0 to (cause = issuing ? refused : (cause = delivering ? CHANNELS : CONTROLLERS) - 1) do
        for detail := 0 to (cause = delivering ? channel[subject].length : LINES - 1) do
          for picks: picks_t do
            if cause = issuing ? is_quiet & subject = refused & detail = 0 & picks = refused_picks
              : (cause = delivering ? detail < CAPACITY & is_deliverable(subject, detail)
              : (cause = staging | cause = evicting & WAYS > 0 & WAYS < LINES) & may_act(cause, subject, detail))
            then
              assume !attempt(cause, subject, detail, 0, picks);
              if cause = issuing then
                undefine warp[warp_of(refused)];
                warp[warp_of(refused)].length := 0;
              end;
              -- Only a full buffer stalls a move after it has changed anything else.
              restore(original);
            end;
          end;
        end;
      end;
    end;
    error "deadlock: work is left, and no message can be taken";
  end;
end;

-- Rumur calls it a deadlock when no rule changes the state, as when every move is past the time
-- bound. This rule always changes it, into a state that is not explored.
rule "nothing happens" true ==>
begin
  move.idle := true;
end;

assume "only real states are explored" !move.idle;
