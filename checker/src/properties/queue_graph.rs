//! The channel dependency graph of Dally and Seitz, with the waits of stalled messages added.
//!
//! A vertex is one network's queue at one machine, and stands for that queue in all of the machine's
//! controllers. So a graph without a cycle has none in a system of any size.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use cohesim_protocols::ir::{
    Binary, Expr, MachineId, MessageId, Place, QueueId, Rule, Stmt, Trigger, Type, Unary,
    VariableId,
};
use cohesim_protocols::{OpClass, Protocol};
use indexmap::IndexSet;
use itertools::Itertools;

use super::destinations::{Arrival, Cell, Destinations};
use super::stalls::{awaited, gotos};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// Room for a message that the handler sends.
    Room,
    /// The arrival of a message that ends a stall.
    Arrival,
    /// The taking of a message that is in its queue already.
    Turn,
}

/// A reason why a message may be unable to leave its queue.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dependency {
    from: Arrival,
    need: Need,
    on: Arrival,
}

impl Dependency {
    pub fn describe(self, protocol: &Protocol) -> String {
        let names = |(machine, message): Arrival| {
            let message = &protocol.messages[message];
            (
                &protocol.machines[machine].name,
                &message.name,
                &protocol.networks[message.network].name,
            )
        };
        let ((machine, message, network), (receiver, other, its_network)) =
            (names(self.from), names(self.on));
        let need = match self.need {
            Need::Room => format!("may need room for {other} in `{its_network}` at {receiver}"),
            Need::Arrival | Need::Turn => {
                format!("may stall until {other} is taken from `{its_network}`")
            }
        };
        format!("{message} in `{network}` at {machine} {need}")
    }
}

/// The dependencies between a protocol's messages, which do not depend on their networks.
pub struct QueueGraph(BTreeSet<Dependency>);

impl QueueGraph {
    pub fn new(protocol: &Protocol) -> Self {
        let destinations = Destinations::new(protocol);
        let (arrivals, mut all) = (destinations.arrivals(), BTreeSet::new());
        for &from in &arrivals {
            let (machine, message) = from;
            for cell in Cell::row(protocol, machine, Trigger::Message(message)) {
                let steps = (0..cell.rules(protocol).len())
                    .flat_map(|nth| with_retries(protocol, cell, nth));
                let sent = steps.flat_map(|(cell, nth)| destinations.of(cell, nth));
                all.extend(sent.map(|on| Dependency {
                    from,
                    need: Need::Room,
                    on,
                }));
            }
            let waits = awaited(protocol, machine, message)
                .into_iter()
                .map(|it| Dependency {
                    from,
                    need: if it.is_queued {
                        Need::Turn
                    } else {
                        Need::Arrival
                    },
                    on: (machine, it.message),
                });
            all.extend(waits.filter(|it| arrivals.contains(&it.on)));
        }
        Self(all)
    }

    /// A shortest cycle of queues, if each message travels on the network that `network_of` gives.
    pub fn cycle(&self, network_of: &dyn Fn(MessageId) -> usize) -> Option<Vec<Dependency>> {
        let queue = |(machine, message): Arrival| (machine, network_of(message));
        let mut edges: BTreeMap<_, BTreeMap<_, Dependency>> = BTreeMap::new();
        for &it in &self.0 {
            if it.need != Need::Turn || queue(it.from) != queue(it.on) {
                edges
                    .entry(queue(it.from))
                    .or_default()
                    .entry(queue(it.on))
                    .or_insert(it);
            }
        }
        let through = |&start: &(MachineId, usize)| {
            let (mut seen, mut paths) = (BTreeSet::new(), VecDeque::from([(start, Vec::new())]));
            while let Some((last, path)) = paths.pop_front() {
                for (&next, &dependency) in edges.get(&last).into_iter().flatten() {
                    let longer = [&path[..], &[dependency]].concat();
                    if next == start {
                        return Some(longer);
                    } else if seen.insert(next) {
                        paths.push_back((next, longer));
                    }
                }
            }
            None
        };
        edges.keys().filter_map(through).min_by_key(Vec::len)
    }
}

/// A rule, and those that its retries may run in the same step, each by its cell and its position.
fn with_retries(protocol: &Protocol, cell: Cell, nth: usize) -> BTreeSet<(Cell, usize)> {
    let first = &cell.rules(protocol)[nth];
    // A flag that the rule sets decides guards during its retries, unless one of those assigns it.
    let mut flags: BTreeSet<VariableId> = (first.body.iter())
        .filter_map(|stmt| {
            let Stmt::Assign(Place::Variable(id, None), _, Expr::Const(1, Type::Bool)) = stmt
            else {
                return None;
            };
            (assigned(first).filter(|it| it == id).count() == 1).then_some(*id)
        })
        .collect();
    loop {
        let mut retried = retried_rules(protocol, cell, first, &flags);
        let changed: BTreeSet<_> = (retried.iter())
            .flat_map(|&(cell, nth)| assigned(&cell.rules(protocol)[nth]))
            .collect();
        if flags.is_disjoint(&changed) {
            retried.insert((cell, nth));
            return retried;
        }
        flags = &flags - &changed;
    }
}

fn assigned(rule: &Rule) -> impl Iterator<Item = VariableId> {
    rule.statements().into_iter().filter_map(|stmt| {
        let Stmt::Assign(Place::Variable(id, _), ..) = stmt else {
            return None;
        };
        Some(*id)
    })
}

/// The rules that the retries of `first`, a rule of `cell`, may run while `flags` are true.
fn retried_rules(
    protocol: &Protocol,
    cell: Cell,
    first: &Rule,
    flags: &BTreeSet<VariableId>,
) -> BTreeSet<(Cell, usize)> {
    let machine = cell.machine;
    let surely_moves = first.body.iter().any(|it| matches!(it, Stmt::Goto(..)));
    let mut states: BTreeSet<_> = (!surely_moves).then_some(cell.state).into_iter().collect();
    let (mut events, mut found, mut pending) = (IndexSet::new(), BTreeSet::new(), vec![first]);
    while let Some(rule) = pending.pop() {
        states.extend(gotos(rule));
        for stmt in rule.statements() {
            let mut is_on_any_line = matches!(stmt, Stmt::Each(..) | Stmt::RetryOp(_));
            if let Stmt::RetryOp(_) = stmt {
                events.extend(
                    protocol
                        .op_classes()
                        .map(|class| (Trigger::Op(class.kind), class)),
                );
            } else if let &Stmt::RetryQueue(queue) = stmt {
                is_on_any_line = !protocol.machines[machine].queues[queue].per_line
                    || !protocol.has_line(cell.trigger)
                    || (rule.statements().iter()).any(|it| matches!(it, Stmt::EachLine(_)));
                events.extend(parked_in(protocol, machine, queue));
            }
            if is_on_any_line {
                states.extend(0..protocol.machines[machine].states.len());
            }
        }
        for &(trigger, class) in &events {
            let cells = Cell::row(protocol, machine, trigger).into_iter();
            for cell in cells.filter(|it| states.contains(&it.state) || !protocol.has_line(trigger))
            {
                let new = possible_rules(protocol, cell, class, flags)
                    .filter(|it| found.insert((cell, it.0)));
                pending.extend(new.map(|it| it.1));
            }
        }
    }
    found
}

/// The events that a machine may park in a queue, each with the class of an operation that it may carry.
fn parked_in(protocol: &Protocol, machine: MachineId, queue: QueueId) -> Vec<(Trigger, OpClass)> {
    let parks = |rule: &Rule| rule.statements().contains(&&Stmt::Park(queue));
    let triggers = protocol
        .triggers()
        .filter(|&it| protocol.rules_for(machine, it).any(parks));
    let no_flags = BTreeSet::new();
    let mut events: Vec<_> =
        itertools::iproduct!(triggers, protocol.op_classes().collect::<Vec<_>>()).collect();
    events.retain(|&(trigger, class)| {
        let mut cells = Cell::row(protocol, machine, trigger).into_iter();
        cells.any(|cell| possible_rules(protocol, cell, class, &no_flags).any(|it| parks(it.1)))
    });
    events
}

/// The rules of a cell that may run, with their positions, if `flags` are true and the event's first
/// field is an operation of this class.
fn possible_rules<'a>(
    protocol: &'a Protocol,
    cell: Cell,
    class: OpClass,
    flags: &'a BTreeSet<VariableId>,
) -> impl Iterator<Item = (usize, &'a Rule)> {
    let first_field = Expr::Local(cell.field_count(protocol));
    let known = move |expr: &Expr| {
        if let Expr::Unary(Unary::OpTest(test), op) = expr
            && **op == first_field
        {
            return Some(protocol.uses.op_tests[*test].contains(class));
        }
        matches!(expr, Expr::Variable(id, None) if flags.contains(id)).then_some(true)
    };
    let rules = cell.rules(protocol).iter().enumerate();
    let judged = rules.map(move |it| {
        (
            it,
            it.1.guard.as_ref().and_then(|guard| truth(guard, &known)),
        )
    });
    let reached = judged.take_while_inclusive(|it| it.1 != Some(true));
    reached.filter(|it| it.1 != Some(false)).map(|it| it.0)
}

/// The value of a condition in Kleene's three-valued logic, given those of its parts that are `known`.
fn truth(expr: &Expr, known: &dyn Fn(&Expr) -> Option<bool>) -> Option<bool> {
    if let Expr::Unary(Unary::Not, operand) = expr {
        return truth(operand, known).map(|it| !it);
    }
    let Expr::Binary(function @ (Binary::And | Binary::Or), operands) = expr else {
        return known(expr);
    };
    let (decisive, values) = (
        Some(*function == Binary::Or),
        operands.each_ref().map(|it| truth(it, known)),
    );
    if values.contains(&decisive) {
        decisive
    } else {
        values[0].and(values[1])
    }
}
