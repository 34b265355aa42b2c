-- A move that takes a time past the bound is not explored. Every constant is shrunk to 1.
function later(moment: time_t): time_t;
begin
  assume moment < TIME_BOUND;
  return moment + 1;
end;

function max(first, second: time_t): time_t;
begin
  return first < second ? second : first;
end;

function extended(moment: time_t; lease: number_t): time_t;
begin
  if lease = 0 then
    return moment;
  end;
  return later(moment);
end;

function least(first, second: number_t): number_t;
begin
  return first < second ? first : second;
end;

function greatest(first, second: number_t): number_t;
begin
  return first < second ? second : first;
end;

-- Takes the next digit of the move's picks.
function pick(candidates: number_t): number_t;
var digit: number_t;
begin
  assert greatest(move.ways, 1) * candidates <= MOST_WAYS
    "overflow: one step can make its choices in more ways than this model tries";
  move.ways := greatest(move.ways, 1) * candidates;
  digit := move.picks % candidates;
  move.picks := move.picks / candidates;
  return digit;
end;

function counted(number: number_t): count_t;
begin
  assert -COUNT_LIMIT <= number & number <= COUNT_LIMIT
    "overflow: a count is more than the size of the system can explain";
  return number;
end;

-- Rumur takes & and | as bitwise only after arithmetic, hence the + 0.
function joined(first, second: bits_t): bits_t;
begin
  return (first + 0) | second;
end;

function without(first, second: bits_t): bits_t;
begin
  return (first + 0) & ~second;
end;

function unit_named(node: node_t): unit_t;
begin
  return node <= UNITS ? node - 1 : unit_of(node - UNITS - 1);
end;

function singleton(node: node_t): set_t;
begin
  return node = NONE ? 0 : 1 << unit_named(node);
end;

function is_member(node: node_t; members: set_t): boolean;
begin
  return node != NONE & ((members >> unit_named(node)) & 1) = 1;
end;

function size(members: set_t): 0..UNITS;
var total: 0..UNITS;
begin
  total := 0;
  for unit: unit_t do
    total := total + ((members >> unit) & 1);
  end;
  return total;
end;

function any_member(members: set_t): node_t;
var skipped: number_t;
begin
  assert members != 0 "misuse: choose is given an empty set";
  skipped := pick(size(members));
  for unit: unit_t do
    if ((members >> unit) & 1) = 1 then
      if skipped = 0 then
        return unit + 1;
      end;
      skipped := skipped - 1;
    end;
  end;
  return NONE;
end;

function words_of(data: data_t): mask_t;
begin
  return data / 2;
end;

function only(data: data_t; words: mask_t): data_t;
begin
  return (2 * words + words % 2) & data;
end;

function merge(under, over: data_t): data_t;
begin
  return joined(only(under, EVERY_WORD - words_of(over)), over);
end;

function is_latest(data: data_t; address: line_t): boolean;
begin
  return words_of(data) % 2 = 0 | (data % 2 = 1) = (witness.guessed & witness.line = address);
end;

function warp_of(op: op_t): warp_t;
begin
  return op / ALPHABET;
end;

function owns(here: controller_t; op: op_t): boolean;
begin
  return op / (ALPHABET * WARPS_PER_CU) = here;
end;

-- The place of an operation's warp among those of this L1.
function own_warp(here: controller_t; op: op_t): own_warp_t;
begin
  assert owns(here, op) "misuse: an operation is answered by another compute unit's L1";
  return warp_of(op) % WARPS_PER_CU;
end;

function reads(op: op_t): boolean;
begin
  return op_kind(op) = load | op_kind(op) = atomic;
end;

function writes(op: op_t): boolean;
begin
  return op_kind(op) = store | op_kind(op) = atomic;
end;

function is_watched(op: op_t): boolean;
begin
  return op_line(op) < WATCHED_LINES & op_words(op) % 2 = 1;
end;

procedure write_words(op: op_t; var data: data_t);
begin
  data := 2 * op_words(op) | data;
  if op_words(op) % 2 = 1 then
    data := data - data % 2;
    if op_line(op) < WATCHED_LINES then
      data := data + (VALUES_AT_ISSUE ? op_value(op) : move.value);
    end;
  end;
end;

procedure patch(op: op_t; address: line_t; var data: data_t);
begin
  assert op_kind(op) = store & op_line(op) = address "misuse: only a store to this line can patch its data";
  write_words(op, data);
end;

procedure perform(var effect: effect_t; op: op_t; address: line_t; var data: data_t; moment: time_t);
begin
  assert op_words(op) != 0 & op_line(op) = address "misuse: only an access to this line can be performed";
  assert op_kind(op) = store | (2 * op_words(op) & ~data) = 0
    "misuse: an access is performed on data that lacks its words";
  effect.action := performing;
  effect.op := op;
  effect.time := LOGICAL_ORDER ? moment : 0;
  effect.old_value := data % 2;
  if op_kind(op) != load then
    write_words(op, data);
  end;
  effect.new_value := data % 2;
end;

procedure answer(var effect: effect_t; action: action_t; here: controller_t; op: op_t);
begin
  assert owns(here, op) "misuse: an operation is answered by another compute unit's L1";
  effect.action := action;
  effect.op := op;
end;

function one(node: node_t): destination_t;
begin
  assert node != NONE "misuse: a message is sent to none";
  return node;
end;

function all(members: set_t): destination_t;
begin
  return -members;
end;

procedure request(op: op_t; var event: event_t);
begin
  undefine event;
  event.kind := op_kind(op);
  event.OPERATION := op;
  if event.kind != fence then
    event.line := op_line(op);
  end;
end;

-- A fault outside the handler counts only if the move goes through, so it is raised at the end.
procedure suspect(fault: fault_t);
begin
  if move.fault = no_fault then
    move.fault := fault;
  end;
end;
