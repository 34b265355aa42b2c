//! The graphs behind the pictures. Both are read from the rules, so they show what is written and
//! not only what can be reached.

use itertools::{Itertools, iproduct};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::ir::{Machine, Place, Protocol, Rule, StateId, Stmt, Trigger};

/// The weight of an edge, which is added if it is missing.
fn edge<E>(graph: &mut DiGraph<(), E>, from: usize, to: usize, new: E) -> &mut E {
    let (from, to) = (NodeIndex::new(from), NodeIndex::new(to));
    let edge = graph
        .find_edge(from, to)
        .unwrap_or_else(|| graph.add_edge(from, to, new));
    &mut graph[edge]
}

fn with_nodes<E>(count: usize) -> DiGraph<(), E> {
    let mut graph = DiGraph::new();
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph
}

fn add<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// The states for which an event has rules of its own.
fn columns(protocol: &Protocol, machine: &Machine, trigger: Trigger) -> std::ops::Range<StateId> {
    0..if protocol.has_line(trigger) {
        machine.states.len()
    } else {
        1
    }
}

/// The changes of state that a block may make to a line in `state`, and to those that it visits.
fn moves(block: &[Stmt], state: StateId) -> Vec<(StateId, StateId)> {
    let of = |stmt: &Stmt| match stmt {
        Stmt::Goto(next, _) if *next != state => vec![(state, *next)],
        Stmt::If(_, then, otherwise) => [moves(then, state), moves(otherwise, state)].concat(),
        Stmt::Each(_, arms) => arms
            .iter()
            .flat_map(|(state, body)| moves(body, *state))
            .collect(),
        _ => Vec::new(),
    };
    block.iter().flat_map(of).collect()
}

/// A node for each state, and on each edge the events that may take it.
pub fn transitions<'a>(protocol: &'a Protocol, machine: &Machine) -> DiGraph<(), Vec<&'a str>> {
    let mut graph = with_nodes(machine.states.len());
    for trigger in protocol.triggers() {
        for state in columns(protocol, machine, trigger) {
            for (from, to) in machine
                .rules(trigger, state)
                .iter()
                .flat_map(|rule| moves(&rule.body, state))
            {
                add(
                    edge(&mut graph, from, to, Vec::new()),
                    protocol.trigger_name(trigger),
                );
            }
        }
    }
    graph
}

/// Why one message waits on another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// It is stalled, parked or requeued until the other arrives.
    Held,
    /// It is sent when the other is taken.
    Unsent,
}

pub struct Waiting {
    pub wait: Wait,
    /// The states in which it is held, as `machine.State`.
    pub places: Vec<String>,
}

fn has(rule: &Rule, test: impl Fn(&Stmt) -> bool) -> bool {
    rule.statements().into_iter().any(test)
}

fn holds(rule: &Rule) -> bool {
    has(rule, |stmt| {
        matches!(stmt, Stmt::Stall | Stmt::Park(_) | Stmt::Requeue)
    })
}

/// Whether a rule that runs in `state` may let the `held` message go on.
fn releases(machine: &Machine, rule: &Rule, state: StateId, held: Trigger) -> bool {
    let always_holds = |state| machine.rules(held, state).iter().all(holds);
    let is_conditional = !always_holds(state);
    moves(&rule.body, state)
        .iter()
        .any(|&(from, to)| from == state && !always_holds(to))
        || has(rule, |stmt| match stmt {
            Stmt::RetryQueue(_) => true,
            Stmt::Assign(Place::Field(..) | Place::Variable(..), ..) => is_conditional,
            _ => false,
        })
}

/// Whether a rule changes anything that a message without a line could be waiting for.
fn changes_controller(rule: &Rule) -> bool {
    has(rule, |stmt| {
        matches!(
            stmt,
            Stmt::Goto(..) | Stmt::RetryQueue(_) | Stmt::Assign(Place::Variable(..), ..)
        )
    })
}

/// A node for each message, and an edge to each that it waits on.
pub fn waits(protocol: &Protocol) -> DiGraph<(), Waiting> {
    let messages = 0..protocol.messages.len();
    let mut graph = with_nodes(messages.len());
    let new = |wait| Waiting {
        wait,
        places: Vec::new(),
    };
    for (id, machine) in protocol.machines.iter().enumerate() {
        for (held, awaited) in
            iproduct!(messages.clone(), messages.clone()).filter(|pair| pair.0 != pair.1)
        {
            let [waiter, comer] = [held, awaited].map(Trigger::Message);
            let states = columns(protocol, machine, waiter)
                .filter(|&state| machine.rules(waiter, state).iter().any(holds));
            for state in states {
                let (frees, place) = if protocol.has_line(waiter) {
                    let rules =
                        machine.rules(comer, if protocol.has_line(comer) { state } else { 0 });
                    let frees = rules
                        .iter()
                        .any(|rule| !holds(rule) && releases(machine, rule, state, waiter));
                    (
                        frees,
                        format!("{}.{}", machine.name, machine.states[state].name),
                    )
                } else {
                    (
                        protocol.rules_for(id, comer).any(changes_controller),
                        machine.name.clone(),
                    )
                };
                if frees {
                    add(
                        &mut edge(&mut graph, held, awaited, new(Wait::Held)).places,
                        place,
                    );
                }
            }
        }
    }
    for (id, taken) in iproduct!(0..protocol.machines.len(), messages) {
        let statements = protocol
            .rules_for(id, Trigger::Message(taken))
            .flat_map(Rule::statements);
        let sent = statements.filter_map(|stmt| match stmt {
            Stmt::Send { message, .. } => Some(*message),
            _ => None,
        });
        for sent in sent.unique().filter(|&sent| sent != taken) {
            edge(&mut graph, sent, taken, new(Wait::Unsent));
        }
    }
    graph
}
