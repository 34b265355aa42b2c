-- The sender of a message without a line is one bank, where there are several.
function sender_of(var event: event_t): node_t;
begin
  if isundefined(event.line) & banks_of(unit_of(event.sender)) > 1 then
    return UNITS + 1 + event.sender;
  end;
  return unit_of(event.sender) + 1;
end;

-- Whether a message has yet to join the queue of a network that is fifo on arrival.
function is_crossing(var event: event_t): boolean;
begin
  return queues_on_arrival(event.kind) & isundefined(event.crossed);
end;

-- A message joins such a queue only when it is empty: one behind its head may as well be crossing.
function is_deliverable(wire: channel_id_t; place: slot_t): boolean;
begin
  return place < channel[wire].length
    & (place = 0 | precedes(channel[wire].slot[place - 1], channel[wire].slot[place]))
    & (!is_crossing(channel[wire].slot[place]) | forall ahead: slot_t do
      isundefined(channel[wire].slot[ahead].crossed)
        | network_of(channel[wire].slot[ahead].kind) != network_of(channel[wire].slot[place].kind)
    end);
end;

function is_full(var queue: channel_t; kind: kind_t): boolean;
var total: slots_t;
begin
  total := 0;
  for place: slot_t do
    if place < queue.length & network_of(queue.slot[place].kind) = network_of(kind) then
      total := total + 1;
    end;
  end;
  return total = QUEUE;
end;

-- Puts a message at the back of its lane, or back at the front.
procedure enqueue(var queue: channel_t; var event: event_t; at_front: boolean);
var place: slots_t;
begin
  if QUEUE > 0 & is_full(queue, event.kind) then
    move.full := true;
  elsif queue.length = CAPACITY then
    suspect(backlog);
  else
    place := queue.length;
    while place > 0 & (at_front ? !precedes(queue.slot[place - 1], event)
                                : precedes(event, queue.slot[place - 1])) do
      queue.slot[place] := queue.slot[place - 1];
      place := place - 1;
    end;
    queue.slot[place] := event;
    queue.length := queue.length + 1;
  end;
end;

procedure dequeue(var queue: channel_t; first: slot_t; var event: event_t);
var place: slot_t;
begin
  event := queue.slot[first];
  queue.length := queue.length - 1;
  place := first;
  while place < queue.length do
    queue.slot[place] := queue.slot[place + 1];
    place := place + 1;
  end;
  undefine queue.slot[place];
end;

-- A line picks the bank; a message without one goes to the bank that is named, or else to all.
function reaches(var effect: effect_t; receiver: controller_t): boolean;
var unit: unit_t;
begin
  unit := unit_of(receiver);
  if effect.destination > 0 ? unit_named(effect.destination) != unit : ((-effect.destination >> unit) & 1) = 0 then
    return false;
  elsif !isundefined(effect.event.line) then
    return receiver = first_bank(unit) + effect.event.line / REGION % banks_of(unit);
  end;
  return effect.destination <= UNITS | effect.destination = UNITS + 1 + receiver;
end;

function copies(var effect: effect_t): count_t;
var total: count_t;
begin
  total := 0;
  for receiver: controller_t do
    total := total + (reaches(effect, receiver) ? 1 : 0);
  end;
  return total;
end;

procedure post(here: controller_t; var effect: effect_t);
var wire: channel_id_t;
begin
  if names_sender(effect.event.kind) then
    effect.event.sender := here;
  end;
  for receiver: controller_t do
    if reaches(effect, receiver) then
      wire := receiver;
      if QUEUE = 0 & takes_uplink(effect.event.kind) & parent_of(here) = unit_of(receiver) + 1 then
        wire := first_uplink(unit_of(here)) + receiver - first_bank(unit_of(receiver));
      end;
      enqueue(channel[wire], effect.event, false);
    end;
  end;
end;
