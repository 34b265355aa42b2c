//! Static analysis of the rules into state diagrams and a message dependency graph. Both show what
//! is written, and not only what can be reached.

use itertools::{Itertools, iproduct};
use petgraph::graph::{DiGraph, NodeIndex};

use crate::ir::{Machine, MessageId, Place, Protocol, Rule, StateId, Stmt, Trigger};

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

fn push_unique<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// What a statement means for the graphs.
enum Effect<'a> {
    Goto(StateId),
    Send(MessageId),
    /// The event is stalled, parked or requeued.
    Hold,
    RetryQueue,
    SetField,
    SetVariable,
    Branch(&'a [Stmt], &'a [Stmt]),
    Each(&'a [(StateId, Vec<Stmt>)]),
    None,
}

fn effect(stmt: &Stmt) -> Effect<'_> {
    match stmt {
        Stmt::Goto(next, _) => Effect::Goto(*next),
        Stmt::Send { message, .. } => Effect::Send(*message),
        Stmt::Stall | Stmt::Park(_) | Stmt::Requeue => Effect::Hold,
        Stmt::RetryQueue(_) => Effect::RetryQueue,
        Stmt::Assign(Place::Field(..), ..) => Effect::SetField,
        Stmt::Assign(Place::Variable(..), ..) => Effect::SetVariable,
        Stmt::If(_, then, otherwise, _) => Effect::Branch(then, otherwise),
        Stmt::Each(_, arms, _) => Effect::Each(arms),
        Stmt::Assign(Place::Local(_) | Place::Memory, ..)
        | Stmt::Perform { .. }
        | Stmt::Patch(..)
        | Stmt::Complete(_)
        | Stmt::Assert(..)
        | Stmt::StallUntil(_)
        | Stmt::EachLine(_)
        | Stmt::RetryOp(_) => Effect::None,
    }
}

fn effects(rule: &Rule) -> impl Iterator<Item = Effect<'_>> {
    rule.statements().into_iter().map(effect)
}

/// The changes of state that a block may make to a line in `state`, and to those that it visits.
fn state_changes(block: &[Stmt], state: StateId) -> Vec<(StateId, StateId)> {
    let changes = block.iter().flat_map(|stmt| match effect(stmt) {
        Effect::Goto(next) if next != state => vec![(state, next)],
        Effect::Branch(then, otherwise) => [then, otherwise]
            .map(|it| state_changes(it, state))
            .concat(),
        Effect::Each(arms) => arms
            .iter()
            .flat_map(|(state, body)| state_changes(body, *state))
            .collect(),
        _ => Vec::new(),
    });
    changes.collect()
}

/// A node for each state, and on each edge the events that may take it.
pub fn transitions<'a>(protocol: &'a Protocol, machine: &Machine) -> DiGraph<(), Vec<&'a str>> {
    let mut graph = with_nodes(machine.states.len());
    for trigger in protocol.triggers() {
        let event = protocol.trigger_name(trigger);
        for (state, rules) in machine.table[trigger.index()].iter().enumerate() {
            for (from, to) in rules.iter().flat_map(|it| state_changes(&it.body, state)) {
                push_unique(edge(&mut graph, from, to, Vec::new()), event);
            }
        }
    }
    graph
}

/// Why one message waits on another.
pub enum Dependency {
    /// The message is held until the other arrives, in these states, each written `machine.State`.
    Held(Vec<String>),
    /// The message is sent when the other is taken.
    Unsent,
}

fn holds(rule: &Rule) -> bool {
    effects(rule).any(|effect| matches!(effect, Effect::Hold))
}

/// Whether a rule that runs in `state` may let the `held` message go on.
fn releases(machine: &Machine, rule: &Rule, state: StateId, held: Trigger) -> bool {
    let always_holds = |state| machine.rules(held, state).iter().all(holds);
    let mut changes = state_changes(&rule.body, state).into_iter();
    changes.any(|(from, to)| from == state && !always_holds(to))
        || effects(rule).any(|effect| match effect {
            Effect::RetryQueue => true,
            Effect::SetField | Effect::SetVariable => !always_holds(state),
            _ => false,
        })
}

/// Whether a rule changes anything that a message without a line could be waiting for.
fn changes_controller(rule: &Rule) -> bool {
    effects(rule).any(|it| {
        matches!(
            it,
            Effect::Goto(_) | Effect::RetryQueue | Effect::SetVariable
        )
    })
}

/// A node for each message, and an edge to each message that it waits on.
pub fn dependencies(protocol: &Protocol) -> DiGraph<(), Dependency> {
    let messages = 0..protocol.messages.len();
    let mut graph = with_nodes(messages.len());
    for (id, machine) in protocol.machines.iter().enumerate() {
        for (from, to) in iproduct!(messages.clone(), messages.clone()).filter(|it| it.0 != it.1) {
            let [held, awaited] = [from, to].map(Trigger::Message);
            let row = machine.table[held.index()].iter();
            for state in row.positions(|rules| rules.iter().any(holds)) {
                let (is_released, name) = if protocol.has_line(held) {
                    let column = if protocol.has_line(awaited) { state } else { 0 };
                    let mut rules = machine.rules(awaited, column).iter();
                    let name = format!("{}.{}", machine.name, machine.states[state].name);
                    (
                        rules.any(|it| !holds(it) && releases(machine, it, state, held)),
                        name,
                    )
                } else {
                    let mut rules = protocol.rules_for(id, awaited);
                    (rules.any(changes_controller), machine.name.clone())
                };
                if is_released
                    && let Dependency::Held(states) =
                        edge(&mut graph, from, to, Dependency::Held(Vec::new()))
                {
                    push_unique(states, name);
                }
            }
        }
    }
    for (id, taken) in iproduct!(0..protocol.machines.len(), messages) {
        let rules = protocol.rules_for(id, Trigger::Message(taken));
        for effect in rules.flat_map(effects) {
            if let Effect::Send(sent) = effect
                && sent != taken
            {
                edge(&mut graph, sent, taken, Dependency::Unsent);
            }
        }
    }
    graph
}
