-- Parked events are sorted by queue, and within a queue are oldest first.
procedure park(var held: parked_t; queue: queue_t; var event: event_t);
var place: 0..PARKING;
begin
  if held.length = PARKING then
    suspect(backlog);
    return;
  end;
  place := held.length;
  while place > 0 & held.slot[place - 1].queue > queue do
    held.slot[place] := held.slot[place - 1];
    place := place - 1;
  end;
  held.slot[place].queue := queue;
  held.slot[place].event := event;
  if !sender_is_read(event.kind) then
    undefine held.slot[place].event.sender;
  end;
  held.length := held.length + 1;
end;

procedure unpark(var held: parked_t; queue: queue_t; var taken: parked_t);
var kept: 0..PARKING;
begin
  taken.length := 0;
  kept := 0;
  for place: 0..PARKING - 1 do
    if place < held.length then
      if held.slot[place].queue = queue then
        taken.slot[taken.length] := held.slot[place];
        taken.length := taken.length + 1;
      else
        held.slot[kept] := held.slot[place];
        kept := kept + 1;
      end;
      if place >= kept then
        undefine held.slot[place];
      end;
    end;
  end;
  held.length := kept;
end;

procedure retry(var effect: effect_t; queue: queue_t);
begin
  effect.action := retrying_queue;
  effect.queue := queue;
end;
