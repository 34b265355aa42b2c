//! The execution of planned transitions, which most events take instead of the interpreter.
//!
//! A path is first chosen, which changes nothing. So its needs are known exactly before it acts, and
//! any doubt can still be left to the interpreter. The event's packet then goes on as the message that
//! the path sends. A test holds each built-in protocol's planned runs to its interpreted ones.

use cohesim_protocols::{Node, OpKind, UnitId, Word};

use super::controller::Controller;
use super::executor::{self, Executor};
use super::handler_context::COUNT_LIMIT;
use super::messages::{self, Contents, LongArgs};
use super::ports::Ports;
use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::binding::plan::{
    Actions, Completion, EVERY_WORD, Ending, FIRST_ARG, FIRST_VARIABLE, Function, LineChange,
    MOST_FIELDS, Micro, Path, Plan, Receiver, Register, SHORT_ARGS, SHORT_RECORD, SHORT_VARIABLES,
    Send,
};
use crate::events::Context;
use crate::events::packet::{MemoryUse, Origin, Packet, PacketId};
use crate::hint::rarely;
use crate::operation::{Op, OpId};
use crate::stats::breakdown::Breakdown;
use crate::storage::cache_array::{EntryId, Location, copy_words};
use crate::values::Values;

pub(super) struct Planned<'a> {
    binding: &'a Binding<'a>,
    registers: [Word; 1 << Register::BITS],
    /// The latest time that choosing the path has made.
    latest_time: Word,
}

impl<'a> Planned<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let mut registers = [0; 1 << Register::BITS];
        registers[usize::from(EVERY_WORD)] = binding.every_word.into();
        Self {
            binding,
            registers,
            latest_time: 0,
        }
    }

    #[inline(always)]
    fn get(&self, register: Register) -> Word {
        self.registers[usize::from(register)]
    }

    #[inline(always)]
    fn op(&self, register: Register) -> OpId {
        self.get(register) as OpId
    }

    /// Fills the first registers with the fields of an event's line, its own, and some variables.
    #[inline(always)]
    pub fn load(
        &mut self,
        (plan, at, entry): (&Plan, &Controller<'_>, Option<EntryId>),
        (id, packet): (PacketId, &Packet),
        long_args: &LongArgs,
    ) {
        if let Some(entry) = entry {
            self.registers[..SHORT_RECORD].copy_from_slice(at.lines().first_fields(entry));
        }
        self.registers[FIRST_ARG..][..SHORT_ARGS].copy_from_slice(&packet.args);
        self.registers[FIRST_VARIABLE..][..SHORT_VARIABLES].copy_from_slice(at.first_variables());
        if plan.is_long {
            let fields = entry.map_or(&[][..], |it| at.lines().fields(it));
            self.load_long(
                fields,
                long_args.of(
                    (id, packet),
                    self.binding.events[usize::from(packet.event)].arity,
                ),
            );
        }
    }

    #[cold]
    fn load_long(&mut self, fields: &[Word], args: &[Word]) {
        let (for_line, for_event) = self.registers.split_at_mut(FIRST_ARG);
        copy_words(for_line, &fields[..fields.len().min(MOST_FIELDS)]);
        copy_words(for_event, args);
    }

    /// The path that the event in the registers takes, or `None` if it must be interpreted.
    #[inline(always)]
    pub fn choose(
        &mut self,
        paths: &'a [Path],
        packet: &Packet,
        at: &Controller<'_>,
        values: &Values,
    ) -> Option<&'a Path> {
        self.latest_time = 0;
        for path in paths {
            if path.classes.contains(packet.args[1])
                && self.evaluate(&path.code, packet, at, values)?
            {
                return Some(path);
            }
        }
        None
    }

    /// Runs a path's micro-operations. Gives whether all that they require holds, or `None` if a check fails.
    #[inline(always)]
    fn evaluate(
        &mut self,
        code: &[Micro],
        packet: &Packet,
        at: &Controller<'_>,
        values: &Values,
    ) -> Option<bool> {
        for micro in code {
            let op_in = |register| &values.ops[self.op(register)];
            let may_complete = |op: &Op| op.cu as usize == at.unit() && !op.completed;
            let (to, value) = match *micro {
                Micro::Max(to, a, b) => (to, self.get(a).max(self.get(b))),
                Micro::Later(to, time, by) => {
                    let later = self.get(time).saturating_add(by);
                    self.latest_time = self.latest_time.max(later);
                    (to, later)
                }
                Micro::Sender(to) => (
                    to,
                    Node::whole(self.binding.controllers[packet.from as usize].unit as UnitId),
                ),
                Micro::Performed {
                    to,
                    op,
                    data,
                    completes,
                } => {
                    let (op, data) = (op_in(op), self.get(data));
                    let is_possible = match op.class.kind {
                        OpKind::Load => Word::from(op.words) & !data == 0,
                        OpKind::Store => true,
                        OpKind::Atomic | OpKind::Fence => false,
                    };
                    (is_possible
                        && op.line == packet.line
                        && !op.performed
                        && (!completes || may_complete(op)))
                    .then_some((to, data | Word::from(op.words)))?
                }
                Micro::RequireNotAfter(a, b, holds) if (self.get(a) <= self.get(b)) == holds => {
                    continue;
                }
                Micro::RequireClass(op, holds, classes)
                    if classes.contains(op_in(op).class) == holds =>
                {
                    continue;
                }
                Micro::Require(condition, holds) if (self.get(condition) != 0) == holds => continue,
                Micro::Require(..) | Micro::RequireNotAfter(..) | Micro::RequireClass(..) => {
                    return Some(false);
                }
                Micro::Check(value) if self.get(value) != 0 => continue,
                Micro::CheckCompletes(op) => {
                    let op = op_in(op);
                    let has_result = op.performed || !op.class.returns();
                    (has_result && may_complete(op)).then_some(())?;
                    continue;
                }
                Micro::Check(_) | Micro::Interpret => {
                    rarely();
                    return None;
                }
                Micro::Other(to, ref function) => (to, self.compute(function, packet, at, values)?),
            };
            self.registers[usize::from(to)] = value;
        }
        Some(true)
    }

    /// The value of a function, or `None` if its check fails.
    #[cold]
    fn compute(
        &self,
        function: &Function,
        packet: &Packet,
        at: &Controller<'_>,
        values: &Values,
    ) -> Option<Word> {
        let op_in = |register| &values.ops[self.op(register)];
        Some(match *function {
            Function::Const(value) => value,
            Function::Variable(id) => at.variable(id, None),
            Function::Parent => at.parent(),
            Function::Now => packet.breakdown.time,
            Function::Min(a, b) => self.get(a).min(self.get(b)),
            Function::NotAfter(a, b) => (self.get(a) <= self.get(b)).into(),
            Function::OfWords(function, a, b) => function.of_words(self.get(a), self.get(b))?,
            Function::IsOfClass(op, test) => self.binding.protocol.uses.op_tests[test]
                .contains(op_in(op).class)
                .into(),
            Function::OpWords(op) => op_in(op).words.into(),
            Function::Patched { op, data } => {
                let op = Some(op_in(op))
                    .filter(|op| op.class.kind == OpKind::Store && op.line == packet.line)?;
                self.get(data) | Word::from(op.words)
            }
            Function::Count(count) => {
                Some(self.get(count)).filter(|&it| (it as i64).unsigned_abs() <= COUNT_LIMIT)?
            }
            Function::NoneParked { queue, per_line } => {
                let line = if per_line { packet.line } else { NO_LINE };
                (!at.any_parked_in((queue, line))).then_some(0)?
            }
        })
    }

    /// Does what is left of a chosen path that stalls.
    pub fn stall(&self, packet: &Packet, values: &mut Values) {
        values.note_time(self.latest_time);
        values.save_breakdown(&packet.breakdown);
    }

    /// Takes the actions of the chosen path, and so consumes its event. A line that takes a way has it at
    /// `location` already.
    #[inline(always)]
    pub fn act(
        &self,
        (path, location): (&Path, Location),
        id: PacketId,
        at: &mut Controller<'a>,
        executor: &mut Executor<'a>,
        ports: &mut impl Ports<'a>,
    ) {
        let (actions, context) = (&path.actions, ports.context());
        self.change_operations(actions, &mut context.values);
        for &(variable, register) in &actions.variables {
            at.update_variable(variable.into(), self.get(register));
        }
        if let Some(change) = &actions.line
            && (!change.only_assigns || self.assigns_anything(change))
        {
            at.change_line(
                location,
                &change.transition,
                context.now(),
                #[inline(always)]
                |fields| self.store(&change.fields, fields),
            );
            let states = [location.state(), change.transition.state()];
            if (context.probe.as_ref()).is_some_and(|probe| probe.heeds(at.machine(), states)) {
                executor.report_planned(at, id, states, context);
            }
        }
        if context.packets[id].delivery.is_some()
            && let Some(next) = ports.acknowledge(id)
        {
            at.waiting.push_ready(next);
        }
        match &path.ending {
            Ending::Sends(send) => self.forward(send, id, at, executor.long_args_mut(), ports),
            Ending::Completes(it) => complete((self.op(it.op), *it), id, at, ports),
            Ending::Done | Ending::Stalls => {
                let context = ports.context();
                context
                    .values
                    .save_breakdown(&context.packets[id].breakdown);
                context.retire(id);
            }
        }
    }

    /// Copies some registers to a line's fields. A few are quicker one by one than in a loop.
    #[inline(always)]
    fn store(&self, registers: &[Register], fields: &mut [Word]) {
        match (registers, fields) {
            (&[a], [x, ..]) => *x = self.get(a),
            (&[a, b], [x, y, ..]) => (*x, *y) = (self.get(a), self.get(b)),
            (&[a, b, c], [x, y, z, ..]) => (*x, *y, *z) = (self.get(a), self.get(b), self.get(c)),
            (_, fields) => self.store_any(registers, fields),
        }
    }

    #[cold]
    fn store_any(&self, registers: &[Register], fields: &mut [Word]) {
        for (field, &register) in fields.iter_mut().zip(registers) {
            *field = self.get(register);
        }
    }

    #[inline(always)]
    fn change_operations(&self, actions: &Actions, values: &mut Values) {
        values.note_time(self.latest_time);
        for &(register, is_gained) in &actions.references {
            match (self.op(register), is_gained) {
                (0, _) => {}
                (op, true) => values.ops.retain(op),
                (op, false) => values.ops.release(op),
            }
        }
        if let Some(op) = actions.performed {
            values.ops[self.op(op)].performed = true;
        }
    }

    #[inline(never)]
    fn assigns_anything(&self, change: &LineChange) -> bool {
        (0..)
            .zip(&change.fields)
            .any(|(old, &new)| self.get(old) != self.get(new))
    }

    /// Turns an event's packet into the message that its path sends, and sends that.
    #[inline(never)]
    fn forward(
        &self,
        send: &Send,
        id: PacketId,
        at: &Controller<'a>,
        long_args: &mut LongArgs,
        ports: &mut impl Ports<'a>,
    ) {
        let Context {
            packets,
            values,
            credits,
            ..
        } = ports.context();
        let (binding, packet) = (self.binding, &mut packets[id]);
        let Breakdown { op: origin, cu, .. } = packet.breakdown;
        if packet.is_operation() {
            values.save_first_breakdown(&packet.breakdown);
        }
        let in_unit = |node: Word| {
            binding.receiver(Node::from_word(node).map_or(0, |it| it.unit), packet.line)
        };
        let receiver = match send.to {
            // A message about a line comes from the bank that has that line.
            Receiver::Sender => binding.controllers[packet.from as usize],
            Receiver::Parent => in_unit(at.parent()),
            Receiver::Node(node) => in_unit(self.get(node)),
        };
        let kind = &binding.events[usize::from(send.event)];
        let (data, op) = (
            send.data.map(|it| self.get(it)),
            send.op.map(|it| self.get(it)),
        );
        let contents = Contents::of_parts(binding, values, kind, (data, op));
        packet.reuse(
            send.event.into(),
            &[0, 1, 2].map(|index| self.get(send.args[index])),
        );
        if kind.arity > SHORT_ARGS {
            rarely();
            long_args.keep(id, &send.args.map(|it| self.get(it))[..kind.arity]);
        }
        messages::address(packet, (at, receiver), (kind, contents));
        match send.memory {
            None => {
                ports.send(id, false);
                ports.context().pass_credit_on(origin, cu);
            }
            Some(performed) => {
                let op = performed.map(|it| &values.ops[self.op(it)]);
                let words_if = |kind| {
                    op.filter(|op| op.class.kind == kind)
                        .map_or(0, |op| op.words)
                };
                let written = words_if(OpKind::Store);
                let waits = contents.carried | written != 0;
                let usage = MemoryUse {
                    line: packet.line,
                    read: true,
                    used: words_if(OpKind::Load) | contents.carried,
                    written,
                    waiting: [id; 2],
                };
                credits.take_for_packet(&packet.breakdown);
                if waits {
                    ports.send(id, true);
                    ports.request_memory(at.requester(), usage, Origin::Message(id));
                } else {
                    send_without_waiting(id, usage, at, ports);
                }
                ports.context().return_credit(origin, cu);
            }
        }
    }
}

/// Sends a message whose step reads memory, but which carries none of it.
#[cold]
fn send_without_waiting<'a>(
    id: PacketId,
    usage: MemoryUse,
    at: &Controller<'a>,
    ports: &mut impl Ports<'a>,
) {
    let breakdown = ports.context().packets[id].breakdown;
    ports.send(id, false);
    executor::request_memory(
        at,
        (
            &MemoryUse {
                waiting: [0; 2],
                ..usage
            },
            &breakdown,
        ),
        ports,
    );
}

/// Completes an operation, and so ends the event in packet `id`.
#[inline(always)]
fn complete<'a>(
    (op, completion): (OpId, Completion),
    id: PacketId,
    at: &mut Controller<'a>,
    ports: &mut impl Ports<'a>,
) {
    let context = ports.context();
    let (packet, values) = (&mut context.packets[id], &mut context.values);
    let Breakdown { op: origin, cu, .. } = packet.breakdown;
    let record = &mut values.ops[op];
    (record.performed, record.completed) = (record.performed | completion.performs, true);
    if (op, record.issued as u32) != packet.breakdown.origin() {
        values.switch_breakdown(op, &mut packet.breakdown);
    }
    values.ops.release_spare(op, completion.releases);
    match executor::hit_latency(at, &packet.breakdown, packet.line != NO_LINE) {
        0 => {
            let breakdown = packet.breakdown;
            context.packets.free(id);
            executor::complete(at, op, &breakdown, ports);
        }
        delay => executor::complete_later(at, (op, id), delay, context),
    }
    ports.context().return_credit(origin, cu);
}
