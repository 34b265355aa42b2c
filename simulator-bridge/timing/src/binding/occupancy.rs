//! Static analysis of what a machine's lines occupy: which may take a way or an MSHR when parked
//! events are retried, which may give up their way early, and which no way ever holds.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{
    Binary, Expr, Machine, QueueId, Rule, StateId, StateSet, Stmt, Trigger,
};

use super::arrays::has_data;
use super::needs::Needs;

/// The lines that some events may give a way or an MSHR.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Nothing,
    /// The line of the handler that retries them.
    OwnLine,
    AnyLine,
}

/// Where a machine keeps the lines that are in stable states.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Capacity {
    /// The machine remembers nothing of such a line, or it has ways and evicts from them.
    Finite,
    /// The machine keeps data that it cannot evict, so a run is refused once its array is full.
    FillsUp,
    /// The machine is a directory that keeps some lines for ever, and gets room for them all.
    Unbounded,
}

impl Capacity {
    pub fn of(machine: &Machine, evictable: StateSet) -> Self {
        // A line in the first state is never evicted, but takes room only if that state has fields.
        let mut kept = machine
            .states
            .iter()
            .enumerate()
            .filter(|(id, state)| match id {
                0 => !state.fields.is_empty(),
                _ => !state.transient && evictable == 0,
            });
        match kept.clone().any(|(_, state)| has_data(&state.fields)) {
            true => Self::FillsUp,
            false => kept.next().map_or(Self::Finite, |_| Self::Unbounded),
        }
    }
}

/// Whether a state has an `evict` handler that the protocol's parameters do not switch off.
pub(super) fn may_evict(machine: &Machine, state: StateId) -> bool {
    let rules = machine.rules(Trigger::Evict, state);
    (rules.iter()).any(|rule| !rule.guard.as_ref().is_some_and(is_never_true))
}

fn is_never_true(guard: &Expr) -> bool {
    let Expr::Binary(operator, operands) = guard else {
        return matches!(guard, Expr::Const(0, _));
    };
    match (operator, &**operands) {
        (Binary::And, both) => both.iter().any(is_never_true),
        (Binary::Equal, [Expr::Const(left, _), Expr::Const(right, _)]) => left != right,
        _ => false,
    }
}

/// Every rule of a machine, with its event and the state in which it applies.
fn rules<'a>(
    protocol: &'a Protocol,
    machine: &'a Machine,
) -> impl Iterator<Item = (Trigger, StateId, &'a Rule)> {
    protocol.triggers().flat_map(move |trigger| {
        let states = match protocol.has_line(trigger) {
            true => machine.states.len(),
            false => 1,
        };
        (0..states).flat_map(move |state| {
            let rules = machine.rules(trigger, state).iter();
            rules.map(move |rule| (trigger, state, rule))
        })
    })
}

/// Each queue of a machine with each kind of event that a rule parks in it.
pub(super) fn parked_events(protocol: &Protocol, machine: &Machine) -> Vec<(QueueId, Trigger)> {
    let mut parked = Vec::new();
    for (trigger, _, rule) in rules(protocol, machine) {
        for stmt in rule.statements() {
            if let Stmt::Park(queue) = *stmt
                && !parked.contains(&(queue, trigger))
            {
                parked.push((queue, trigger));
            }
        }
    }
    parked
}

/// The reach of a `retry` of each of a machine's queues, as a least fixed point.
pub(super) fn queue_reaches(protocol: &Protocol, machine: &Machine) -> Vec<Reach> {
    let parked = parked_events(protocol, machine);
    let mut reaches = vec![Reach::Nothing; machine.queues.len()];
    loop {
        let before = reaches.clone();
        for &(queue, parker) in &parked {
            for (_, state, rule) in rules(protocol, machine).filter(|it| it.0 == parker) {
                let needs = Needs::of(machine, state, std::slice::from_ref(rule), &before);
                let reach = match (needs.other_lines, needs.way || needs.mshr) {
                    (false, false) => Reach::Nothing,
                    (false, true) if machine.queues[queue].per_line => Reach::OwnLine,
                    _ => Reach::AnyLine,
                };
                reaches[queue] = reaches[queue].max(reach);
            }
        }
        if reaches == before {
            return reaches;
        }
    }
}

/// The transient states from which a line can only end in the first state. A victim in one of them
/// will never need its way again, so it can wait in its MSHR.
pub(super) fn leaving_states(
    protocol: &Protocol,
    machine: &Machine,
    transient: StateSet,
    queues: &[Reach],
) -> StateSet {
    let mut successors: Vec<StateSet> = vec![0; machine.states.len()];
    for (trigger, state, rule) in rules(protocol, machine) {
        let own = protocol.has_line(trigger).then_some(state);
        let mut blocks = vec![(own, &rule.body)];
        while let Some((state, block)) = blocks.pop() {
            for stmt in block {
                let next = if let Stmt::Goto(next, _) = stmt {
                    1 << next
                } else if let Stmt::If(_, then, otherwise, _) = stmt {
                    blocks.extend([(state, then), (state, otherwise)]);
                    0
                } else if let Stmt::EachLine(body) = stmt {
                    blocks.push((state, body));
                    0
                } else if let Stmt::Each(_, arms, _) = stmt {
                    blocks.extend(arms.iter().map(|arm| (Some(arm.0), &arm.1)));
                    0
                } else if let Stmt::RetryQueue(queue) = stmt {
                    // The line may return in the step in which it leaves.
                    StateSet::MAX * StateSet::from(queues[*queue] == Reach::OwnLine)
                } else {
                    0
                };
                state.into_iter().for_each(|it| successors[it] |= next);
            }
        }
    }
    let mut leaving = transient;
    let returns = |state: StateId, leaving: StateSet| {
        leaving >> state & 1 == 1 && successors[state] & !(leaving | 1) != 0
    };
    while let Some(state) = (1..successors.len()).find(|&it| returns(it, leaving)) {
        leaving &= !(1 << state);
    }
    leaving
}
