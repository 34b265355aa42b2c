//! Read and write sets of steps: what a handler may read, by static analysis of its text, and what a
//! step has written, by comparing the states before and after it.

use cohesim_protocols::ir::{
    Expr, HandlerId, Machine, MachineId, Place, Rule, StateId, Stmt, Trigger, Unary,
};
use cohesim_protocols::{Delivery, Line, Protocol};
use itertools::Itertools;

use super::step_table::{Step, StepTable};
use crate::model::fabric::{Event, Fabric};

/// A set of a controller's lines, variables and the like, one bit each.
pub type Footprint = u64;

/// Each line's state, fields, memory, queues and outgoing fifos.
const LINES: Footprint = 0xff;
/// In the footprint of a text, the line of the event.
const OWN_LINE: Footprint = 1 << 8;
/// The queues that have no line.
const QUEUES: Footprint = 1 << 9;
/// The outgoing fifos that are not one line's, and the incoming ones that are `fifo on arrival`.
const FIFOS: Footprint = 1 << 10;
/// What controllers share: the physical clock, and fifos that hold every sender's messages.
pub const SHARED: Footprint = 1 << 11;

fn variable(id: usize) -> Footprint {
    1 << (12 + id % 52)
}

pub fn line_part(line: Option<Line>) -> Footprint {
    line.map_or(0, |line| 1 << line)
}

/// The read sets of a protocol's handlers. A place that is assigned counts as read, since the step compares it.
pub struct Footprints {
    /// By machine and trigger, what is read to choose the handler.
    choices: Vec<Vec<Footprint>>,
    /// By handler.
    handlers: Vec<Footprint>,
}

impl Footprints {
    pub fn new(protocol: &Protocol) -> Self {
        let mut footprints = Self {
            choices: Vec::new(),
            handlers: vec![0; protocol.handlers.len()],
        };
        for machine in &protocol.machines {
            let choice = |trigger| {
                let guards = rules(protocol, machine, trigger).map(|(state, rule)| {
                    let mut reader = Reader::new(protocol, machine, trigger, state);
                    rule.guard.iter().for_each(|guard| reader.expr(guard));
                    reader.parts
                });
                let lists = states(protocol, machine, trigger).map(|state| {
                    let rules = machine.rules(trigger, state).iter();
                    rules.map(|rule| rule.handler).collect_vec()
                });
                let by_state = if lists.dedup().count() > 1 {
                    OWN_LINE
                } else {
                    0
                };
                guards.fold(by_state, |all, parts| all | parts)
            };
            let choices = protocol.triggers().map(choice).collect_vec();
            let any_choice = choices.iter().fold(0, |all, parts| all | parts);
            for trigger in protocol.triggers() {
                for (state, rule) in rules(protocol, machine, trigger) {
                    let mut reader = Reader::new(protocol, machine, trigger, state);
                    reader.block(&rule.body);
                    footprints.handlers[rule.handler] |=
                        reader.parts | if reader.retries { any_choice } else { 0 };
                }
            }
            footprints.choices.push(choices);
        }
        footprints
    }

    pub fn reads(
        &self,
        machine: MachineId,
        (trigger, line): (Trigger, Option<Line>),
        fired: &[HandlerId],
    ) -> Footprint {
        let choice = self.choices[machine][trigger.index()];
        let parts = (fired.iter()).fold(choice, |all, &handler| all | self.handlers[handler]);
        parts & !OWN_LINE | line_part(line.filter(|_| parts & OWN_LINE != 0))
    }
}

fn states(protocol: &Protocol, machine: &Machine, trigger: Trigger) -> std::ops::Range<StateId> {
    0..if protocol.has_line(trigger) {
        machine.states.len()
    } else {
        1
    }
}

fn rules<'a>(
    protocol: &Protocol,
    machine: &'a Machine,
    trigger: Trigger,
) -> impl Iterator<Item = (StateId, &'a Rule)> + use<'a> {
    states(protocol, machine, trigger).flat_map(move |state| {
        (machine.rules(trigger, state).iter()).map(move |rule| (state, rule))
    })
}

/// Whether an event can do nothing while its line stays in `state`.
pub fn always_stalls(machine: &Machine, trigger: Trigger, state: StateId) -> bool {
    for rule in machine.rules(trigger, state) {
        if rule.body != [Stmt::Stall] {
            return false;
        } else if rule.guard.is_none() {
            return true;
        }
    }
    matches!(trigger, Trigger::Evict | Trigger::Spontaneous(_))
}

/// The largest number that is added to a time.
pub fn longest_lease(protocol: &Protocol) -> u64 {
    let mut longest = protocol.longest_variable_lease;
    for (machine, trigger) in itertools::iproduct!(&protocol.machines, protocol.triggers()) {
        for (state, rule) in rules(protocol, machine, trigger) {
            let mut reader = Reader::new(protocol, machine, trigger, state);
            rule.guard.iter().for_each(|guard| reader.expr(guard));
            reader.block(&rule.body);
            longest = reader.longest_lease.max(longest);
        }
    }
    longest
}

/// What a step changed, counting the fifos whose order it fixed.
pub fn writes(fabric: &Fabric, table: &StepTable, step: &Step) -> Footprint {
    let (id, mut parts) = (step.info.to as usize, step.now.map_or(0, |_| SHARED));
    for &event in &step.sends {
        if let (_, Event::Deliver(packet)) = &table.events[event as usize] {
            parts |= match (fabric.protocol.delivery(packet.message), packet.line) {
                (Delivery::FifoOnArrival, _) if packet.has_crossed => FIFOS,
                (Delivery::Unordered | Delivery::FifoOnArrival, _) => 0,
                (Delivery::FifoPerLine, Some(line)) => 1 << line,
                (Delivery::FifoPerLine | Delivery::Fifo, _) => FIFOS,
                (Delivery::FifoPerReceiver, _) => SHARED,
            };
        }
    }
    if step.before == step.after {
        return parts;
    }
    let both = [step.before, step.after].map(|state| table.controller(id, state));
    let [old, new] = both;
    let parks_differ = |line| {
        let [old, new] = both.map(|it| it.parked.iter().filter(move |entry| entry.1 == line));
        !old.eq(new)
    };
    for line in fabric.lines_of(id) {
        if fabric.line(id, old, line) != fabric.line(id, new, line)
            || fabric.memory(id, old, line) != fabric.memory(id, new, line)
            || parks_differ(Some(line))
        {
            parts |= 1 << line;
        }
    }
    for (index, warp) in fabric.variables(id) {
        let [old, new] = both.map(|it| fabric.variable(id, it, index, warp.unwrap_or(0)));
        parts |= if old == new { 0 } else { variable(index) };
    }
    parts | if parks_differ(None) { QUEUES } else { 0 }
}

/// Walks a rule, and collects what it may read.
struct Reader<'a> {
    protocol: &'a Protocol,
    machine: &'a Machine,
    /// How many slots of the frame mirror the line's fields.
    fields: usize,
    parts: Footprint,
    retries: bool,
    longest_lease: u64,
}

impl<'a> Reader<'a> {
    fn new(protocol: &'a Protocol, machine: &'a Machine, trigger: Trigger, state: StateId) -> Self {
        Self {
            protocol,
            machine,
            fields: match protocol.has_line(trigger) {
                true => machine.states[state].fields.len(),
                false => 0,
            },
            parts: 0,
            retries: false,
            longest_lease: 0,
        }
    }

    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            self.parts |= self.stmt(stmt);
        }
    }

    fn stmt(&mut self, stmt: &Stmt) -> Footprint {
        match stmt {
            Stmt::Assign(place, _, value) | Stmt::Patch(place, value) => {
                self.expr(value);
                self.place(place)
            }
            Stmt::Perform { op, on, at } => {
                [op].into_iter().chain(at).for_each(|expr| self.expr(expr));
                self.place(on)
            }
            Stmt::Send {
                message, args, to, ..
            } => {
                args.iter().chain([to]).for_each(|expr| self.expr(expr));
                match self.protocol.delivery(*message) {
                    Delivery::Unordered | Delivery::FifoOnArrival => 0,
                    Delivery::FifoPerLine if self.protocol.messages[*message].has_line => OWN_LINE,
                    Delivery::FifoPerLine | Delivery::Fifo => FIFOS,
                    Delivery::FifoPerReceiver => SHARED,
                }
            }
            Stmt::Complete(expr) | Stmt::Assert(expr, _) => {
                self.expr(expr);
                0
            }
            Stmt::Goto(_, args) => {
                args.iter().for_each(|expr| self.expr(expr));
                OWN_LINE
            }
            Stmt::If(condition, then, otherwise, _) => {
                self.expr(condition);
                self.block(then);
                self.block(otherwise);
                0
            }
            Stmt::EachLine(body) => {
                self.block(body);
                LINES
            }
            Stmt::Each(_, arms, _) => {
                arms.iter().for_each(|(_, body)| self.block(body));
                LINES
            }
            Stmt::Stall | Stmt::Requeue => 0,
            Stmt::StallUntil(time) => {
                self.expr(time);
                SHARED
            }
            Stmt::Park(queue) | Stmt::RetryQueue(queue) => {
                let retries = matches!(stmt, Stmt::RetryQueue(_));
                self.retries |= retries;
                match (self.machine.queues[*queue].per_line, retries) {
                    // A region's queue holds the events of all its lines.
                    (true, _) if self.machine.by_region => LINES,
                    (true, _) => OWN_LINE,
                    (false, true) => QUEUES | LINES,
                    (false, false) => QUEUES,
                }
            }
            Stmt::RetryOp(op) => {
                self.expr(op);
                self.retries = true;
                LINES
            }
        }
    }

    fn place(&mut self, place: &Place) -> Footprint {
        match place {
            Place::Local(_) => 0,
            Place::Field(..) | Place::Memory => OWN_LINE,
            Place::Variable(id, op) => {
                op.iter().for_each(|op| self.expr(op));
                variable(*id)
            }
        }
    }

    fn expr(&mut self, expr: &Expr) {
        self.parts |= match expr {
            Expr::Local(slot) if *slot < self.fields => OWN_LINE,
            Expr::Memory => OWN_LINE,
            Expr::Any(_) => LINES,
            Expr::Now => SHARED,
            Expr::Variable(id, op) => {
                op.iter().for_each(|op| self.expr(op));
                variable(*id)
            }
            Expr::Unary(function, operand) => {
                if let Unary::Later(by) = function {
                    self.longest_lease = self.longest_lease.max(*by);
                }
                self.expr(operand);
                0
            }
            Expr::Binary(_, operands) => {
                operands.iter().for_each(|operand| self.expr(operand));
                0
            }
            Expr::Const(..)
            | Expr::Local(_)
            | Expr::EveryWord
            | Expr::IsLocal
            | Expr::Choice(_) => 0,
            Expr::Sender | Expr::Here | Expr::Parent | Expr::Children => 0,
        };
    }
}
