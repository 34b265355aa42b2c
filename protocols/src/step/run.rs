//! One handler's run.

use super::code::{Index, Instruction};
use super::{Event, Fault, Interpreter, Line, Outcome, Retry, Word, misuse};
use crate::host::Host;
use crate::ir::{Binary, Machine, Protocol, QueueId, StateId, Trigger, Unary};
use crate::op::OpKind;
use crate::topology::Node;

pub(super) struct Run<'a, H> {
    scratch: &'a mut Interpreter,
    protocol: &'a Protocol,
    machine: &'a Machine,
    host: &'a mut H,
    event: &'a Event<'a>,
    /// A `per warp` variable was indexed by another compute unit's operation.
    foreign: bool,
}

/// How some code ended.
enum End {
    Outcome(Outcome),
    /// It was only to choose a rule, and chose this.
    Chosen(Index),
    NoRule,
}

/// Copies a line's fields into the frame, and gives its state and their number.
#[inline(always)]
fn load_fields(
    host: &impl Host,
    machine: &Machine,
    line: Line,
    frame: &mut [Word],
) -> (StateId, usize) {
    let (state, fields) = host.line(line);
    let count = machine.code.fields[state];
    for (index, slot) in frame[..count].iter_mut().enumerate() {
        *slot = fields.get(index).copied().unwrap_or(0);
    }
    (state, count)
}

impl<'a, H: Host> Run<'a, H> {
    #[inline(always)]
    pub fn new(
        scratch: &'a mut Interpreter,
        protocol: &'a Protocol,
        machine: &'a Machine,
        host: &'a mut H,
        event: &'a Event<'a>,
    ) -> Self {
        Self {
            scratch,
            protocol,
            machine,
            host,
            event,
            foreign: false,
        }
    }

    /// Fills the frame, and gives the line's state and where its code for the event begins.
    #[inline(always)]
    fn enter(&mut self) -> (StateId, Index) {
        let (code, frame) = (&self.machine.code, &mut self.scratch.frame);
        if frame.len() < code.slots {
            frame.resize(code.slots, 0);
        }
        let (state, fields) = match self.event.line {
            Some(line) => load_fields(self.host, self.machine, line, frame),
            None => (0, 0),
        };
        match (&mut frame[fields..], self.event.args) {
            (_, []) => {}
            ([slot, ..], &[arg]) => *slot = arg,
            ([first, second, ..], &[a, b]) => (*first, *second) = (a, b),
            ([first, second, third, ..], &[a, b, c]) => (*first, *second, *third) = (a, b, c),
            (slots, args) => slots[..args.len()].copy_from_slice(args),
        }
        (
            state,
            code.entries[self.event.trigger.index() * code.fields.len() + state],
        )
    }

    pub fn choose(&mut self) -> Option<usize> {
        let (_, start) = self.enter();
        match self.execute(start, self.event.line, true) {
            Ok(End::Chosen(nth)) => Some(nth as usize),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn dispatch(&mut self) -> Result<Outcome, Box<Fault>> {
        let (state, start) = self.enter();
        let outcome = match (
            self.execute(start, self.event.line, false)?,
            self.event.trigger,
        ) {
            (End::Outcome(outcome), _) => outcome,
            (_, Trigger::Evict | Trigger::Tick) => Outcome::Stalled,
            (_, Trigger::Finish | Trigger::Launch) => Outcome::Done,
            _ => return Err(self.unhandled(state)),
        };
        if self.foreign {
            return misuse("a `per warp` variable is indexed by another compute unit's operation");
        }
        Ok(outcome)
    }

    #[cold]
    fn unhandled(&self, state: StateId) -> Box<Fault> {
        Box::new(Fault::Unhandled {
            event: self.protocol.trigger_name(self.event.trigger).to_owned(),
            state: self
                .event
                .line
                .map(|_| self.machine.states[state].name.clone()),
        })
    }

    fn execute(
        &mut self,
        start: Index,
        line: Option<Line>,
        chooses: bool,
    ) -> Result<End, Box<Fault>> {
        // Lowering admits what needs a line only where there is one.
        let (code, current) = (&self.machine.code, line.unwrap_or_default());
        let from = |place: Index| code.instructions[place as usize..].iter();
        let mut rest = from(start);
        let (mut frame, mut host) = (&mut self.scratch.frame[..], &mut *self.host);
        macro_rules! slot {
            ($index:expr) => {
                frame[$index as usize]
            };
        }
        while let Some(instruction) = rest.next() {
            match *instruction {
                Instruction::Const(to, value) => slot!(to) = value,
                Instruction::Copy(to, from) => slot!(to) = slot!(from),
                Instruction::Variable(to, id) => slot!(to) = host.variable(id as usize, None),
                Instruction::WarpVariable { to, id, op } => {
                    let op = Some(slot!(op)).filter(|&op| host.owns(op));
                    self.foreign |= op.is_none();
                    slot!(to) = op.map_or(0, |op| host.variable(id as usize, Some(op)));
                }
                Instruction::Memory(to) => slot!(to) = host.memory(current),
                Instruction::Sender(to) => slot!(to) = self.event.sender,
                Instruction::Here(to) => slot!(to) = host.here(),
                Instruction::Parent(to) => slot!(to) = host.parent(),
                Instruction::Children(to) => slot!(to) = host.children(),
                Instruction::Now(to) => slot!(to) = host.now(),
                Instruction::IsLocal(to) => slot!(to) = host.is_local(current).into(),
                Instruction::EveryWord(to) => slot!(to) = host.every_word(),
                Instruction::Any(to, states) => slot!(to) = host.any_line_in(states).into(),
                Instruction::Later(to, time, by) => slot!(to) = host.later(slot!(time), by),
                Instruction::Max(to, a, b) => slot!(to) = host.max(slot!(a), slot!(b)),
                Instruction::NotAfter(to, a, b) => {
                    slot!(to) = host.not_after(slot!(a), slot!(b)).into()
                }
                Instruction::Unary(to, value, function) => {
                    slot!(to) = unary(
                        host,
                        self.protocol,
                        code.unaries[function as usize],
                        slot!(value),
                    );
                }
                Instruction::Binary(function, to, a, b) => {
                    slot!(to) = binary(host, function, slot!(a), slot!(b))
                }

                Instruction::Jump(to) => rest = from(to),
                Instruction::JumpIf(truth, condition, to) => {
                    if (slot!(condition) != 0) == truth {
                        rest = from(to);
                    }
                }
                Instruction::Fire { nth, .. } if chooses => return Ok(End::Chosen(nth)),
                Instruction::Fire { handler, .. } => host.fired(handler as usize),
                Instruction::NoRule => break,
                Instruction::Done => return Ok(End::Outcome(Outcome::Done)),
                Instruction::Stall => return Ok(End::Outcome(Outcome::Stalled)),
                Instruction::Requeue => return Ok(End::Outcome(Outcome::Requeued)),
                Instruction::StallUntil(time) => {
                    if !host.not_after(slot!(time), host.now()) {
                        return Ok(End::Outcome(Outcome::StalledUntil(slot!(time))));
                    }
                }

                Instruction::Limit(count) => {
                    if (slot!(count) as i64).unsigned_abs() > host.count_limit() {
                        return Err(Box::new(Fault::Overflow(slot!(count) as i64)));
                    }
                }
                Instruction::Assert(condition, text) => {
                    if slot!(condition) == 0 {
                        return Err(Box::new(Fault::Assertion(
                            code.assertions[text as usize].clone(),
                        )));
                    }
                }
                Instruction::SetField { value, field } => {
                    host.set_field(current, field as usize, slot!(value))
                }
                Instruction::SetVariable { value, id, op } => {
                    let (id, value) = (id as usize, slot!(value));
                    let op = op.map(|op| own(host, slot!(op))).transpose()?;
                    if self.machine.variables[id].clock
                        && !host.not_after(host.variable(id, op), value)
                    {
                        return misuse("a clock is set back");
                    }
                    host.set_variable(id, op, value);
                }
                Instruction::SetMemory(value) => host.set_memory(current, slot!(value)),
                Instruction::Send {
                    message,
                    values,
                    multicast,
                } => {
                    let (message, to) = (message as usize, slot!(values));
                    let declared = &self.protocol.messages[message];
                    let line = line.filter(|_| declared.has_line);
                    let args = &frame[values as usize + 1..][..declared.fields.len()];
                    let copies = match (multicast, Node::from_word(to)) {
                        (false, Some(node)) => host.send(node, message, line, args),
                        (false, None) => return misuse("a message is sent to `none`"),
                        (true, _) => {
                            self.scratch.nodes.clear();
                            host.set_members(to, &mut self.scratch.nodes);
                            let nodes = self
                                .scratch
                                .nodes
                                .iter()
                                .filter_map(|&it| Node::from_word(it));
                            nodes.map(|node| host.send(node, message, line, args)).sum()
                        }
                    };
                    slot!(values) = copies as Word;
                }
                Instruction::Perform { op, data, at, skip } => {
                    let (op, before) = (slot!(op), slot!(data));
                    let kind = access(host, op, line)?;
                    if kind.reads() && host.op_words(op) & !host.data_words(before) != 0 {
                        return misuse("an access is performed on data that lacks its words");
                    }
                    let after = host.perform(op, before, at.map(|at| slot!(at)));
                    if kind.writes() {
                        slot!(data) = after;
                    } else {
                        rest = from(skip);
                    }
                }
                Instruction::Patch { op, data } => {
                    if access(host, slot!(op), line)? != OpKind::Store {
                        return misuse("only a store can patch data");
                    }
                    slot!(data) = host.patch(slot!(op), slot!(data));
                }
                Instruction::Complete(op) => host.complete(own(host, slot!(op))?),
                Instruction::Goto {
                    state,
                    values,
                    count,
                } => {
                    host.set_line(
                        current,
                        state as usize,
                        &frame[values as usize..][..count as usize],
                    );
                }
                Instruction::Each(number) => {
                    self.each(number as usize)?;
                    (frame, host) = (&mut self.scratch.frame[..], &mut *self.host);
                }
                Instruction::Park(queue) => {
                    let queue = queue as QueueId;
                    host.park(
                        queue,
                        line.filter(|_| self.machine.queues[queue].per_line),
                        *self.event,
                    );
                }
                Instruction::RetryQueue(queue) => {
                    let line = line.filter(|_| self.machine.queues[queue as usize].per_line);
                    self.scratch
                        .retries
                        .push(Retry::Queue(queue as QueueId, line));
                }
                Instruction::RetryOp(op) => {
                    self.scratch.retries.push(Retry::Op(own(host, slot!(op))?))
                }
            }
        }
        Ok(End::NoRule)
    }

    #[inline(never)]
    fn each(&mut self, number: usize) -> Result<(), Box<Fault>> {
        let each = &self.machine.code.loops[number];
        self.scratch.lines.clear();
        self.host.lines_in(each.states, &mut self.scratch.lines);
        // `each` does not nest, so the list stays as it is.
        for index in 0..self.scratch.lines.len() {
            let (line, frame) = (
                self.scratch.lines[index],
                &mut self.scratch.frame[each.base..],
            );
            let (state, _) = load_fields(self.host, self.machine, line, frame);
            if let Some(&(_, start)) = each.arms.iter().find(|arm| arm.0 == state) {
                self.execute(start, Some(line), false)?;
            }
        }
        Ok(())
    }
}

/// The kind of an operation that is used as an access to `line`.
#[inline(always)]
fn access(host: &impl Host, op: Word, line: Option<Line>) -> Result<OpKind, Box<Fault>> {
    match host.op_class(op).kind {
        OpKind::Fence => misuse("a fence is used as an access"),
        _ if Some(host.op_line(op)) != line => {
            misuse("an access is applied to another line's data")
        }
        kind => Ok(kind),
    }
}

#[inline(always)]
fn own(host: &impl Host, op: Word) -> Result<Word, Box<Fault>> {
    match host.owns(op) {
        true => Ok(op),
        false => misuse("an operation is answered by another compute unit's L1"),
    }
}

#[inline]
fn unary(host: &mut impl Host, protocol: &Protocol, function: Unary, value: Word) -> Word {
    match function {
        Unary::Not => value ^ 1,
        Unary::Later(by) => host.later(value, by),
        Unary::Singleton => Node::from_word(value).map_or(0, |node| host.singleton(node.unit)),
        Unary::Size => host.set_size(value) as Word,
        Unary::OpTest(test) => protocol.uses.op_tests[test]
            .contains(host.op_class(value))
            .into(),
        Unary::OpWords => host.op_words(value),
        Unary::DataWords => host.data_words(value),
    }
}

#[inline]
fn binary(host: &mut impl Host, function: Binary, left: Word, right: Word) -> Word {
    match function {
        Binary::And => left & right,
        Binary::Or | Binary::MaskUnion => left | right,
        Binary::Equal => (left == right).into(),
        Binary::Add => left.wrapping_add(right),
        Binary::Subtract => left.wrapping_sub(right),
        Binary::AtMost => (left as i64 <= right as i64).into(),
        Binary::NotAfter => host.not_after(left, right).into(),
        Binary::Max => host.max(left, right),
        Binary::Union => host.set_union(left, right),
        Binary::Without => host.set_without(left, right),
        Binary::Member => Node::from_word(left)
            .is_some_and(|node| host.set_contains(right, node.unit))
            .into(),
        Binary::MaskWithout => left & !right,
        Binary::Merge => host.merge(left, right),
        Binary::Only => host.only(left, right),
    }
}
