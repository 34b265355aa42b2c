-- The search guesses one store to word 0 of one watched line. Stores before it write 0, and it and
-- later ones to that line write 1; a move that contradicts the guess is pruned.
procedure admit(address: line_t; value: value_t);
begin
  if witness.guessed & (witness.line = address) != (value = 1) then
    move.pruned := true;
  end;
end;

procedure witness_read(address: line_t; value: value_t; moment: time_t);
begin
  if !witness.guessed | witness.line != address then
    if value = 1 & (PHYSICAL_ORDER | LOGICAL_ORDER) then
      suspect(early_read);
    end;
  elsif value = 0 & PHYSICAL_ORDER then
    suspect(stale_read);
  elsif value = 0 & witness.sealed then
    suspect(stale_after_launch);
  elsif LOGICAL_ORDER & (value = 1) != (witness.time <= moment) then
    suspect(value = 0 ? stale_read : early_read);
  end;
end;

procedure witness_access(op: op_t; old_value, new_value: value_t; moment: time_t);
begin
  if writes(op) then
    admit(op_line(op), new_value);
  end;
  if move.pruned then
    return;
  end;
  if reads(op) then
    witness_read(op_line(op), old_value, moment);
  end;
  if witness.guessed then
    return;
  end;
  alias latest: witness.latest[op_line(op)] do
    if writes(op) & new_value = 1 then
      if moment < latest then
        suspect(early_write);
      end;
      clear witness;
      witness.guessed := true;
      witness.line := op_line(op);
      witness.time := moment;
      witness.sealed := PHYSICAL_ORDER;
    else
      latest := max(latest, moment);
    end;
  end;
end;

function may_issue(op: op_t): boolean;
begin
  alias issuer: warp[warp_of(op)] do
    return is_issued(op) & boundary.pending = 0 & issuer.length < OVERLAP & forall place: overlap_t do
      place >= issuer.length | issuer.slot[place].completed | may_overlap(issuer.slot[place].op, op)
    end;
  end;
end;

procedure retire(var issuer: warp_state_t; first: overlap_t);
var place: overlap_t;
begin
  if issuer.slot[first].performed & issuer.slot[first].completed then
    issuer.length := issuer.length - 1;
    place := first;
    while place < issuer.length do
      issuer.slot[place] := issuer.slot[place + 1];
      place := place + 1;
    end;
    undefine issuer.slot[place];
  end;
end;

procedure note_issued(var issuer: warp_state_t; op: op_t; clock: time_t);
begin
  issuer.slot[issuer.length].op := op;
  issuer.slot[issuer.length].performed := op_kind(op) = fence;
  issuer.slot[issuer.length].completed := false;
  issuer.slot[issuer.length].time := clock;
  issuer.length := issuer.length + 1;
  if VALUES_AT_ISSUE & is_watched(op) & writes(op) then
    admit(op_line(op), op_value(op));
  end;
end;

procedure note_performed(var issuer: warp_state_t; op: op_t; moment: time_t);
begin
  for place: overlap_t do
    if place < issuer.length & issuer.slot[place].op = op & !issuer.slot[place].performed then
      if moment < issuer.slot[place].time | exists earlier: overlap_t do
        earlier < place & (LOGICAL_ORDER | PHYSICAL_ORDER & !issuer.slot[earlier].performed)
      end then
        suspect(out_of_program_order);
      end;
      issuer.slot[place].time := moment;
      issuer.slot[place].performed := true;
      retire(issuer, place);
      return;
    end;
  end;
  suspect(performed_twice);
end;

procedure note_completed(var issuer: warp_state_t; op: op_t; var reached: time_t);
begin
  for place: overlap_t do
    if place < issuer.length & issuer.slot[place].op = op & !issuer.slot[place].completed then
      if !issuer.slot[place].performed & (!may_be_posted(op) | LOGICAL_ORDER) then
        suspect(completed_early);
      end;
      reached := max(reached, issuer.slot[place].time);
      issuer.slot[place].completed := true;
      retire(issuer, place);
      return;
    end;
  end;
  suspect(completed_twice);
end;

procedure take_effect(here: controller_t; var effect: effect_t);
begin
  switch effect.action
  case sending: post(here, effect);
  case completing:
    note_completed(warp[warp_of(effect.op)], effect.op, move.reached[own_warp(here, effect.op)]);
  case performing:
    note_performed(warp[warp_of(effect.op)], effect.op, effect.time);
    if is_watched(effect.op) then
      move.wrote := move.wrote | writes(effect.op);
      witness_access(effect.op, effect.old_value, effect.new_value, effect.time);
    end;
  end;
end;
