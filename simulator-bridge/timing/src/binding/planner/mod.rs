//! Symbolic execution of a cell's rules, which turns each way through them into a planned [`Path`].
//!
//! Paths serve only runs in which no value flows, so data is just its mask of words. Each register is
//! written once, so a name is merely bound to the register that has its value. Wherever a statement
//! or an expression gives `None`, it has no planned form, and the path ends in the interpreter.

mod draft;
mod expressions;
mod statements;

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::{Machine, QueueId, Rule, StateId, StateSet, Stmt, Trigger};

use super::needs::Needs;
use super::occupancy::Reach;
use super::plan::{Micro, Path, Plan, SHORT_ARGS, SHORT_RECORD, Shortcut};
use draft::Draft;

/// The most paths of one cell. Trying more would take longer than to interpret it.
const MOST_PATHS: usize = 12;

/// Plans the cells of one machine.
pub(super) struct Planner<'a> {
    pub protocol: &'a Protocol,
    pub machine: &'a Machine,
    /// The lines that a `retry` of each queue may move.
    pub queues: &'a [Reach],
    /// The queues in which any rule parks an event.
    pub parked_in: Vec<QueueId>,
    pub transient: StateSet,
    pub has_ways: bool,
    pub reserves_ways: bool,
    /// Whether the machine's cells get any paths.
    pub has_paths: bool,
}

impl Planner<'_> {
    /// Plans a cell, whose paths are numbered from `first_path`.
    pub fn plan(
        &self,
        (trigger, state): (Trigger, StateId),
        cell: usize,
        first_path: usize,
    ) -> Plan {
        let rules = self.machine.rules(trigger, state);
        let only = |stmt: Stmt| {
            rules
                .first()
                .filter(|it| it.guard.is_none() && it.body == [stmt])
        };
        let needs_of = |rules: &[Rule]| Needs::of(self.machine, state, rules, self.queues);
        let numbered = |(path, number)| Path { number, ..path };
        Plan {
            needs: needs_of(rules),
            shortcut: match (only(Stmt::Stall), only(Stmt::Goto(0, Vec::new()))) {
                (Some(_), _) => Shortcut::Stalls,
                (None, Some(_)) => Shortcut::Drops,
                (None, None) => Shortcut::None,
            },
            handler: rules.first().map_or(0, |it| it.handler as u32),
            cell,
            is_long: self.machine.states[state].fields.len() > SHORT_RECORD
                || arity(self.protocol, trigger) > SHORT_ARGS,
            paths: self
                .paths(trigger, state)
                .into_iter()
                .zip(first_path..)
                .map(numbered)
                .collect(),
            rules: rules.chunks(1).map(needs_of).collect(),
        }
    }

    fn paths(&self, trigger: Trigger, state: StateId) -> Vec<Path> {
        let mut paths = Vec::new();
        for rule in self.machine.rules(trigger, state) {
            let Some(mut draft) = Draft::new(self, (trigger, state), rule.handler) else {
                break;
            };
            if (rule.guard.as_ref()).is_some_and(|it| draft.require(it, true).is_none()) {
                break;
            }
            draft.follow(&Vec::from_iter(&rule.body), &mut paths);
        }
        paths.truncate(MOST_PATHS);
        let is_interpreted = |path: &mut Path| matches!(path.code.last(), Some(Micro::Interpret));
        while paths.pop_if(is_interpreted).is_some() {}
        paths
    }
}

/// The number of an event's fields.
pub(super) fn arity(protocol: &Protocol, trigger: Trigger) -> usize {
    match trigger {
        Trigger::Op(_) => 1,
        Trigger::Message(id) => protocol.messages[id].fields.len(),
        Trigger::Evict
        | Trigger::Tick
        | Trigger::Finish
        | Trigger::Launch
        | Trigger::Spontaneous(_) => 0,
    }
}
