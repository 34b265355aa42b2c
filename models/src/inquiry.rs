//! Steers the search for forbidden executions. Few axioms prune it, so it settles the outcome first
//! and turns back as soon as that is one that needs no explanation.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use crate::axioms::{Judge, Named, Quiet};
use crate::graph::{Execution, Graph, Values};
use crate::judge::FinalStates;
use crate::relation::{Set, members};
use crate::{Model, Outcome, Variable};

/// What is still sought. The visitor narrows it as the search goes.
pub(crate) struct Inquiry<'t> {
    pub states: FinalStates<'t>,
    /// How many of the model's axioms, from the first, an execution must pass.
    pub axioms: Cell<usize>,
    /// The outcomes that are allowed, or have been explained.
    pub known: RefCell<BTreeSet<Outcome>>,
    pub wants_thin_air: Cell<bool>,
}

impl Inquiry<'_> {
    pub fn passes(&self, model: Model, execution: &Execution) -> bool {
        let mut judge = Lenient(self.axioms.get());
        model.check(execution, &mut judge);
        judge.0 == 0
    }

    /// Whether no further choice can give anything that is sought.
    pub fn is_stale(&self, execution: &Execution, values: &Values) -> bool {
        if !self.wants_thin_air.get() {
            let reads = self.decisive_reads(execution);
            if members(reads).all(|read| execution.rf.before(read) != 0)
                && members(reads).any(|read| values.of_event(read).is_none())
            {
                return true;
            }
        }
        let settled = |variable| execution.settled(values, variable);
        let filter = self.states.test.filter.as_ref();
        let observed = self.states.observed.iter();
        let outcome = observed.map(|&variable| Some((variable, settled(variable)?)));
        filter.is_some_and(|filter| filter.decide(&settled) == Some(false))
            || (outcome.collect::<Option<_>>())
                .is_some_and(|outcome| self.known.borrow().contains(&Outcome(outcome)))
    }

    /// The writes to the locations that the test names.
    pub fn decisive_writes(&self, graph: &Graph) -> Set {
        let is_named = |&write: &usize| {
            let access = graph.events[write].1.access();
            access.is_some_and(|(at, _)| self.states.named.contains(&Variable::Memory(at)))
        };
        (members(graph.writes).filter(is_named)).fold(0, |set, write| set | 1 << write)
    }

    /// The reads on which the paths and the final state depend, as far as the choices so far tell.
    pub fn decisive_reads(&self, execution: &Execution) -> Set {
        let graph = execution.graph;
        let mut events = 0;
        for (thread, path) in graph.paths.iter().enumerate() {
            events |= graph.of_thread(thread, path.control);
        }
        for &variable in &self.states.named {
            events |= match variable {
                Variable::Register(thread, register) => {
                    let path = graph.paths[thread];
                    graph.of_thread(thread, path.sources(path.registers[register.0]))
                }
                Variable::Memory(location) => {
                    (execution.last_writes(location)).fold(0, |set, write| set | 1 << write)
                }
            };
        }
        let feeds = (execution.rf | graph.dependency).repeated();
        graph.reads & members(events).fold(events, |set, event| set | feeds.before(event))
    }
}

/// A judge that stops once so many more axioms have held.
struct Lenient(usize);

impl Lenient {
    fn hear(&mut self, holds: impl FnOnce() -> Option<()>) -> Option<()> {
        let left = self.0.checked_sub(1)?;
        holds().map(|()| self.0 = left)
    }
}

impl Judge for Lenient {
    fn acyclic(&mut self, axiom: &'static str, union: &[Named]) -> Option<()> {
        self.hear(|| Quiet.acyclic(axiom, union))
    }

    fn irreflexive(&mut self, axiom: &'static str, sequence: &[Named]) -> Option<()> {
        self.hear(|| Quiet.irreflexive(axiom, sequence))
    }
}
