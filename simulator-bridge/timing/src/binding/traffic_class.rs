//! The classes of a protocol's messages, found from what their handlers do and who sends them.
//!
//! A message that carries data is of that class whatever it does, which is decided as it is sent.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Expr, Machine, MessageId, Rule, StateId, Stmt, Trigger, Type};

use super::arrays::has_data;
use crate::stats::run::TrafficClass;

/// Every rule for `trigger`, with its machine and its state.
fn rules_for(
    protocol: &Protocol,
    trigger: Trigger,
) -> impl Iterator<Item = (&Machine, StateId, &Rule)> {
    protocol.machines.iter().flat_map(move |machine| {
        let states = if protocol.has_line(trigger) {
            machine.states.len()
        } else {
            1
        };
        (0..states).flat_map(move |state| {
            (machine.rules(trigger, state).iter()).map(move |rule| (machine, state, rule))
        })
    })
}

/// The messages that a rule may send, each with its receiver.
fn sends(rule: &Rule) -> impl Iterator<Item = (MessageId, &Expr)> {
    rule.statements().into_iter().filter_map(|stmt| {
        let Stmt::Send { message, to, .. } = stmt else {
            return None;
        };
        Some((*message, to))
    })
}

fn completes(rule: &Rule) -> bool {
    (rule.statements().iter()).any(|stmt| matches!(stmt, Stmt::Complete(_)))
}

/// Whether a message carries an operation, which its receiver completes or passes on to one that does.
fn returns_operation(protocol: &Protocol, message: MessageId, levels: usize) -> bool {
    let passes_on = |rule| {
        levels > 1 && sends(rule).any(|(next, _)| returns_operation(protocol, next, levels - 1))
    };
    (protocol.messages[message].fields.iter()).any(|field| field.ty == Type::Op)
        && rules_for(protocol, Trigger::Message(message))
            .any(|(.., rule)| completes(rule) || passes_on(rule))
}

fn is_copy(machine: &Machine, state: StateId) -> bool {
    !machine.states[state].transient && has_data(&machine.states[state].fields)
}

/// Whether a rule for a line in `state` may take away the data of a stable line: its own, or one that an
/// `each` visits.
pub(crate) fn drops_copies(machine: &Machine, state: StateId, body: &[Stmt]) -> bool {
    body.iter().any(|stmt| {
        if let Stmt::Goto(next, _) = stmt {
            is_copy(machine, state) && !has_data(&machine.states[*next].fields)
        } else if let Stmt::If(_, then, otherwise, _) = stmt {
            [then, otherwise]
                .iter()
                .any(|arm| drops_copies(machine, state, arm))
        } else if let Stmt::Each(_, arms, _) = stmt {
            (arms.iter()).any(|(visited, arm)| drops_copies(machine, *visited, arm))
        } else {
            false
        }
    })
}

/// The messages that an operation or a machine's own event starts, or that pass one of those upwards.
fn started_or_passed_up(protocol: &Protocol) -> Vec<bool> {
    let mut members = vec![false; protocol.messages.len()];
    let is_message = |trigger: &Trigger| matches!(trigger, Trigger::Message(_));
    let mut triggers = Vec::from_iter(protocol.triggers().filter(|it| !is_message(it)));
    while let Some(trigger) = triggers.pop() {
        for (message, to) in rules_for(protocol, trigger).flat_map(|(.., rule)| sends(rule)) {
            let counts = *to == Expr::Parent || matches!(trigger, Trigger::Op(_));
            if counts && !std::mem::replace(&mut members[message], true) {
                triggers.push(Trigger::Message(message));
            }
        }
    }
    members
}

/// The class of each message while it carries no data.
pub(super) fn control_classes(protocol: &Protocol) -> Vec<TrafficClass> {
    let class = |(id, is_started): (MessageId, bool)| {
        // A message that completes an operation answers it, whatever else it does.
        let rules = || rules_for(protocol, Trigger::Message(id));
        let is_answer = !is_started && rules().any(|(.., rule)| completes(rule));
        let drops = rules().any(|(machine, state, rule)| drops_copies(machine, state, &rule.body));
        let is_answered = rules().any(|(machine, state, rule)| {
            sends(rule).any(|(reply, to)| {
                let has_data = has_data(&protocol.messages[reply].fields);
                *to == Expr::Sender || has_data && is_copy(machine, state)
            })
        });
        // An answer may drop the copies that it passes on its way to the L1.
        let is_passing_answer =
            !is_started && !is_answered && returns_operation(protocol, id, protocol.machines.len());
        if is_answer || is_passing_answer {
            TrafficClass::Acknowledgement
        } else if drops && !(is_started && protocol.messages[id].has_line) {
            TrafficClass::Invalidation
        } else if is_started || is_answered {
            TrafficClass::Request
        } else {
            TrafficClass::Acknowledgement
        }
    };
    let started = started_or_passed_up(protocol).into_iter();
    started.enumerate().map(class).collect()
}
