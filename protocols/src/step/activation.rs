//! The bytecode dispatch loop, for one activation of a handler.

use super::environment::{Candidates, Environment};
use super::event::{Event, Fault, Outcome, misuse};
use crate::ir::bytecode::{Index, Instruction};
use crate::ir::{
    Binary, Choice, Machine, MessageId, Protocol, QueueId, Reach, StateId, Trigger, Unary,
};
use crate::semantics::operation::OpKind;
use crate::semantics::value::{Line, Node, Word};

/// The buffers that activations reuse.
#[derive(Clone, Debug, Default)]
pub(super) struct Scratch {
    frame: Vec<Word>,
    /// The lines that an `each` visits.
    lines: Vec<Line>,
    /// The receivers of a multicast, or the candidates of a choice.
    nodes: Vec<Word>,
    pub retries: Vec<Retry>,
}

/// What a handler has asked to have handled again once it ends.
#[derive(Clone, Copy, Debug)]
pub(super) enum Retry {
    Op(Word),
    Queue(QueueId, Option<Line>),
}

pub(super) struct Activation<'a, E> {
    scratch: &'a mut Scratch,
    protocol: &'a Protocol,
    machine: &'a Machine,
    env: &'a mut E,
    event: &'a Event<'a>,
    /// A `per warp` variable was indexed by another compute unit's operation.
    saw_foreign_op: bool,
}

/// How the dispatch loop ended.
enum Exit {
    Outcome(Outcome),
    /// The loop was only to choose a rule, and chose the one at this position.
    Chosen(Index),
    NoRule,
}

/// Copies a line's fields into the frame, and gives its state and their number.
#[inline(always)]
fn load_fields(
    env: &impl Environment,
    machine: &Machine,
    line: Line,
    frame: &mut [Word],
) -> (StateId, usize) {
    let (state, fields) = env.line(line);
    let count = machine.code.fields[state];
    match (frame.first_chunk_mut::<4>(), fields.first_chunk()) {
        _ if count == 0 => {}
        // The slots after the fields are free, so one copy of a fixed size serves most states.
        (Some(slots), Some(words)) if count <= slots.len() => *slots = *words,
        _ => {
            for (index, slot) in frame[..count].iter_mut().enumerate() {
                *slot = fields.get(index).copied().unwrap_or(0);
            }
        }
    }
    (state, count)
}

impl<'a, E: Environment> Activation<'a, E> {
    #[inline(always)]
    pub fn new(
        scratch: &'a mut Scratch,
        protocol: &'a Protocol,
        machine: &'a Machine,
        env: &'a mut E,
        event: &'a Event<'a>,
    ) -> Self {
        Self {
            scratch,
            protocol,
            machine,
            env,
            event,
            saw_foreign_op: false,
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
            Some(line) => load_fields(self.env, self.machine, line, frame),
            None => (0, 0),
        };
        // Copying a few words one by one is quicker than a call of `memcpy`.
        match (&mut frame[fields..], self.event.args) {
            (_, []) => {}
            ([slot, ..], &[arg]) => *slot = arg,
            ([first, second, ..], &[a, b]) => (*first, *second) = (a, b),
            ([first, second, third, ..], &[a, b, c]) => (*first, *second, *third) = (a, b, c),
            (slots, args) => slots[..args.len()].copy_from_slice(args),
        }
        let entry = self.event.trigger.index() * code.fields.len() + state;
        (state, code.entries[entry])
    }

    pub fn choose(&mut self) -> Option<usize> {
        let (_, start) = self.enter();
        match self.execute(start, self.event.line, true) {
            Ok(Exit::Chosen(nth)) => Some(nth as usize),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn dispatch(&mut self) -> Result<Outcome, Box<Fault>> {
        let (state, start) = self.enter();
        let exit = self.execute(start, self.event.line, false)?;
        let outcome = match (exit, self.event.trigger) {
            (Exit::Outcome(outcome), trigger) => {
                self.env.handled(trigger, state, outcome);
                outcome
            }
            (_, Trigger::Evict | Trigger::Tick | Trigger::Spontaneous(_)) => Outcome::Stalled,
            (_, Trigger::Finish | Trigger::Launch) => Outcome::Done,
            _ => return Err(self.unhandled(state)),
        };
        if self.saw_foreign_op {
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
        only_choose: bool,
    ) -> Result<Exit, Box<Fault>> {
        // Lowering admits what needs a line only where there is one.
        let (code, current) = (&self.machine.code, line.unwrap_or_default());
        let from = |address: Index| code.instructions[address as usize..].iter();
        let mut rest = from(start);
        let (mut frame, mut env) = (&mut self.scratch.frame[..], &mut *self.env);
        macro_rules! slot {
            ($index:expr) => {
                frame[$index as usize]
            };
        }
        while let Some(instruction) = rest.next() {
            match *instruction {
                Instruction::Const(to, value) => slot!(to) = value,
                Instruction::Copy(to, from) => slot!(to) = slot!(from),
                Instruction::Variable(to, id) => slot!(to) = env.variable(id as usize, None),
                Instruction::WarpVariable { to, id, op } => {
                    let op = Some(slot!(op)).filter(|&op| env.owns(op));
                    self.saw_foreign_op |= op.is_none();
                    slot!(to) = op.map_or(0, |op| env.variable(id as usize, Some(op)));
                }
                Instruction::Memory(to) => slot!(to) = env.memory(current),
                Instruction::Sender(to) => slot!(to) = self.event.sender,
                Instruction::Here(to) => slot!(to) = env.here(),
                Instruction::Parent(to) => slot!(to) = env.parent(),
                Instruction::Children(to) => {
                    let all = env.children();
                    slot!(to) = env.abstraction().map_or(all, |it| it.children(all));
                }
                Instruction::Now(to) => slot!(to) = env.now(),
                Instruction::IsLocal(to) => slot!(to) = env.is_local(current).into(),
                Instruction::EveryWord(to) => slot!(to) = env.every_word(),
                Instruction::Any(to, states) => slot!(to) = env.any_line_in(states).into(),
                Instruction::Later(to, time, by) => slot!(to) = env.later(slot!(time), by),
                Instruction::Max(to, a, b) => slot!(to) = env.max(slot!(a), slot!(b)),
                Instruction::NotAfter(to, a, b) => {
                    slot!(to) = env.not_after(slot!(a), slot!(b)).into()
                }
                Instruction::Unary(to, value, function) => {
                    let function = code.unaries[function as usize];
                    let nodes = &mut self.scratch.nodes;
                    slot!(to) = unary(env, self.protocol, function, slot!(value), nodes)?;
                }
                Instruction::Binary(function, to, a, b) => {
                    let (site, a, b) = (rest.len(), slot!(a), slot!(b));
                    let value = (env.abstraction()).and_then(|it| it.binary(site, function, a, b));
                    slot!(to) = value.unwrap_or_else(|| binary(env, function, a, b));
                }
                Instruction::Choose(to, choice) => {
                    slot!(to) = env.choose(match code.choices[choice as usize] {
                        Choice::Alternative { weight, total } => {
                            Candidates::Alternative { weight, total }
                        }
                        Choice::Number(range) => Candidates::Numbers(range),
                    })
                }

                Instruction::Jump(to) => rest = from(to),
                Instruction::JumpIf(truth, condition, to) => {
                    if (slot!(condition) != 0) == truth {
                        rest = from(to);
                    }
                }
                Instruction::Branch {
                    jumps_on,
                    condition,
                    to,
                    ref branches,
                } => {
                    let truth = slot!(condition) != 0;
                    env.took_arm(branches[usize::from(truth)] as usize);
                    if truth == jumps_on {
                        rest = from(to);
                    }
                }
                Instruction::Fire { nth, .. } if only_choose => return Ok(Exit::Chosen(nth)),
                Instruction::Fire { handler, .. } => env.fired(handler as usize),
                Instruction::NoRule => break,
                Instruction::Done => return Ok(Exit::Outcome(Outcome::Done)),
                Instruction::Stall => return Ok(Exit::Outcome(Outcome::Stalled)),
                Instruction::Requeue => return Ok(Exit::Outcome(Outcome::Requeued)),
                Instruction::StallUntil(time) => {
                    if !env.not_after(slot!(time), env.now()) {
                        return Ok(Exit::Outcome(Outcome::StalledUntil(slot!(time))));
                    }
                }

                Instruction::CheckCount(count, name) => {
                    let (value, limit) = (slot!(count) as i64, env.count_limit());
                    if value.unsigned_abs() > limit && env.abstraction().is_none() {
                        let subject = code.counts[name as usize].clone();
                        return Err(Box::new(Fault::Overflow {
                            subject,
                            value,
                            limit,
                        }));
                    }
                }
                Instruction::Assert(condition, text) => {
                    if slot!(condition) == 0 {
                        let text = code.assertions[text as usize].clone();
                        return Err(Box::new(Fault::Assertion(text)));
                    }
                }
                Instruction::SetField { value, field } => {
                    env.set_field(current, field as usize, slot!(value))
                }
                Instruction::SetVariable {
                    value,
                    id,
                    op,
                    is_clock,
                } => {
                    let (id, value) = (id as usize, slot!(value));
                    let op = op.map(|op| owned_op(env, slot!(op))).transpose()?;
                    if is_clock && !env.not_after(env.variable(id, op), value) {
                        return misuse("a clock is set back");
                    }
                    env.set_variable(id, op, value);
                }
                Instruction::SetMemory(value) => env.set_memory(current, slot!(value)),
                Instruction::Send {
                    multicast,
                    has_line,
                    message,
                    to,
                    values,
                    count,
                    copies,
                } => {
                    let (message, to) = (message as usize, slot!(to));
                    let line = line.filter(|_| has_line);
                    let args = &frame[values as usize..values as usize + count as usize];
                    let sent = match (multicast, Node::from_word(to)) {
                        (false, Some(node)) => env.send(node, message, line, args),
                        (false, None) => return misuse("a message is sent to `none`"),
                        (true, _) => {
                            send_to_each(env, to, (message, line, args), &mut self.scratch.nodes)
                        }
                    } as Word;
                    slot!(copies) = (env.abstraction()).map_or(sent, |it| it.copies(to, multicast));
                }
                Instruction::Perform { op, data, at, skip } => {
                    let (op, before) = (slot!(op), slot!(data));
                    let kind = access_kind(env, op, line)?;
                    if kind.reads() && env.op_words(op) & !env.data_words(before) != 0 {
                        return misuse("an access is performed on data that lacks its words");
                    }
                    let after = env.perform(op, before, at.map(|at| slot!(at)));
                    if kind.writes() {
                        slot!(data) = after;
                    } else {
                        rest = from(skip);
                    }
                }
                Instruction::Patch { op, data } => {
                    if access_kind(env, slot!(op), line)? != OpKind::Store {
                        return misuse("only a store can patch data");
                    }
                    slot!(data) = env.patch(slot!(op), slot!(data));
                }
                Instruction::Complete(op) => env.complete(owned_op(env, slot!(op))?),
                Instruction::Goto {
                    state,
                    values,
                    count,
                } => {
                    let fields = &frame[values as usize..values as usize + count as usize];
                    env.set_line(current, state as usize, fields);
                }
                Instruction::Each(number) => {
                    self.each(number as usize, current)?;
                    (frame, env) = (&mut self.scratch.frame[..], &mut *self.env);
                }
                Instruction::EachLine(body) => {
                    self.each_line(body, current)?;
                    (frame, env) = (&mut self.scratch.frame[..], &mut *self.env);
                }
                Instruction::Park(queue) => {
                    let queue = queue as QueueId;
                    let line = queue_line(env, self.machine, queue, line);
                    env.park(queue, line, *self.event);
                }
                Instruction::RetryQueue(queue) => {
                    let queue = queue as QueueId;
                    let line = queue_line(env, self.machine, queue, line);
                    self.scratch.retries.push(Retry::Queue(queue, line));
                }
                Instruction::RetryOp(op) => self
                    .scratch
                    .retries
                    .push(Retry::Op(owned_op(env, slot!(op))?)),
            }
        }
        Ok(Exit::NoRule)
    }

    #[inline(never)]
    fn each_line(&mut self, body: Index, current: Line) -> Result<(), Box<Fault>> {
        let mut lines = self.env.region(current);
        lines.try_for_each(|line| self.execute(body, Some(line), false).map(drop))
    }

    #[inline(never)]
    fn each(&mut self, number: usize, current: Line) -> Result<(), Box<Fault>> {
        let each = &self.machine.code.loops[number];
        self.scratch.lines.clear();
        match each.reach {
            Reach::Controller => self.env.lines_in(each.states, &mut self.scratch.lines),
            Reach::Region => self.scratch.lines.extend(self.env.region(current)),
        }
        // `each` does not nest, so the list stays as it is.
        for index in 0..self.scratch.lines.len() {
            let line = self.scratch.lines[index];
            let frame = &mut self.scratch.frame[each.base..];
            let (state, _) = load_fields(self.env, self.machine, line, frame);
            if let Some(&(_, start)) = each.arms.iter().find(|arm| arm.0 == state) {
                self.execute(start, Some(line), false)?;
            }
        }
        Ok(())
    }
}

/// Sends a message to each member of a set, and gives the number of copies.
#[inline(never)]
fn send_to_each(
    env: &mut impl Environment,
    set: Word,
    (message, line, args): (MessageId, Option<Line>, &[Word]),
    nodes: &mut Vec<Word>,
) -> usize {
    nodes.clear();
    env.set_members(set, nodes);
    let members = nodes.iter().filter_map(|&it| Node::from_word(it));
    members
        .map(|node| env.send(node, message, line, args))
        .sum()
}

/// The line under which a queue keeps the events of `line`, unless it keeps all together.
fn queue_line(
    env: &impl Environment,
    machine: &Machine,
    queue: QueueId,
    line: Option<Line>,
) -> Option<Line> {
    let line = line.filter(|_| machine.queues[queue].per_line)?;
    Some(if machine.by_region {
        env.region(line).start
    } else {
        line
    })
}

/// The kind of an operation that is used as an access to `line`.
#[inline(always)]
fn access_kind(env: &impl Environment, op: Word, line: Option<Line>) -> Result<OpKind, Box<Fault>> {
    match env.op_class(op).kind {
        OpKind::Fence => misuse("a fence is used as an access"),
        _ if Some(env.op_line(op)) != line => misuse("an access is applied to another line's data"),
        kind => Ok(kind),
    }
}

/// `op`, provided that it comes from this controller's compute unit.
#[inline(always)]
fn owned_op(env: &impl Environment, op: Word) -> Result<Word, Box<Fault>> {
    match env.owns(op) {
        true => Ok(op),
        false => misuse("an operation is answered by another compute unit's L1"),
    }
}

#[inline]
fn unary(
    env: &mut impl Environment,
    protocol: &Protocol,
    function: Unary,
    value: Word,
    nodes: &mut Vec<Word>,
) -> Result<Word, Box<Fault>> {
    Ok(match function {
        Unary::Not => value ^ 1,
        Unary::Later(by) => env.later(value, by),
        Unary::Singleton => Node::from_word(value).map_or(0, |node| env.singleton(node.unit)),
        Unary::Size => match env.abstraction() {
            Some(abstraction) => abstraction.size(value),
            None => env.set_size(value) as Word,
        },
        Unary::OpTest(test) => protocol.uses.op_tests[test]
            .contains(env.op_class(value))
            .into(),
        Unary::OpWords => env.op_words(value),
        Unary::DataWords => env.data_words(value),
        Unary::AnyMember => return any_member(env, value, nodes),
        Unary::Within(limit) if protocol.limits[limit].range.contains(value as i64) => value,
        Unary::Within(limit) => return Err(out_of_range(protocol, limit, value)),
        Unary::Entry(table) => i64::from(protocol.tables[table].entries[value as usize]) as Word,
    })
}

#[inline(never)]
fn any_member(
    env: &mut impl Environment,
    set: Word,
    nodes: &mut Vec<Word>,
) -> Result<Word, Box<Fault>> {
    nodes.clear();
    env.set_members(set, nodes);
    match nodes.is_empty() {
        true => {
            misuse("`choose` is given an empty set; test the set first, as in `when sharers != {}`")
        }
        false => Ok(env.choose(Candidates::Nodes(nodes))),
    }
}

#[cold]
fn out_of_range(protocol: &Protocol, limit: usize, value: Word) -> Box<Fault> {
    let (limit, value) = (protocol.limits[limit].clone(), value as i64);
    Box::new(Fault::OutOfRange { limit, value })
}

#[inline]
fn binary(env: &mut impl Environment, function: Binary, left: Word, right: Word) -> Word {
    match function {
        Binary::NotAfter => env.not_after(left, right).into(),
        Binary::Max => env.max(left, right),
        Binary::Min if env.not_after(left, right) => left,
        Binary::Min => right,
        Binary::Extend if right == 0 => left,
        Binary::Extend => env.later(left, right),
        Binary::Union => env.set_union(left, right),
        Binary::Without => env.set_without(left, right),
        Binary::Member => Node::from_word(left)
            .is_some_and(|node| env.set_contains(right, node.unit))
            .into(),
        Binary::Merge => env.merge(left, right),
        Binary::Only => env.only(left, right),
        Binary::And
        | Binary::Or
        | Binary::MaskUnion
        | Binary::MaskWithout
        | Binary::Equal
        | Binary::Add
        | Binary::Subtract
        | Binary::Multiply
        | Binary::Divide
        | Binary::AtMost
        | Binary::Least
        | Binary::Greatest => function.of_words(left, right).unwrap_or(0),
    }
}
