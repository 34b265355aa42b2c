//! Pruning for the search of forbidden executions. Few axioms prune that search, so it settles the
//! outcome first, and backtracks as soon as the outcome is one that needs no explanation.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use super::final_states::FinalStates;
use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::axioms::visitor::{AllAxioms, AxiomVisitor, NamedRelation};
use crate::axiomatic::execution::graph::{EventGraph, Execution, Values};
use crate::axiomatic::execution::relation::{EventSet, members};
use crate::test::{Outcome, Variable};

/// The candidate executions that are still sought. Whoever visits them narrows the filter as it
/// goes.
pub(crate) struct CandidateFilter<'t> {
    pub states: FinalStates<'t>,
    /// How many of the model's axioms, from the first, an execution must pass.
    pub axioms: Cell<usize>,
    /// The outcomes that are allowed, or have been explained.
    pub known: RefCell<BTreeSet<Outcome>>,
    /// Whether an execution with a value out of thin air is still sought.
    pub wants_thin_air: Cell<bool>,
}

impl CandidateFilter<'_> {
    pub fn passes(&self, model: Model, execution: &Execution) -> bool {
        let mut visitor = FirstAxioms(self.axioms.get());
        model.check(execution, &mut visitor);
        visitor.0 == 0
    }

    /// Whether no further choice can give anything that is sought.
    pub fn is_fruitless(&self, execution: &Execution, values: &Values) -> bool {
        if !self.wants_thin_air.get() {
            let reads = self.relevant_reads(execution);
            if members(reads).all(|read| execution.rf.predecessors(read) != 0)
                && members(reads).any(|read| values.of_event(read).is_none())
            {
                return true;
            }
        }
        let final_value = |variable| execution.final_value(values, variable);
        let filter = self.states.test.filter.as_ref();
        let observed = self.states.observed.iter();
        let outcome = observed.map(|&variable| Some((variable, final_value(variable)?)));
        filter.is_some_and(|filter| filter.decide(&final_value) == Some(false))
            || (outcome.collect::<Option<_>>())
                .is_some_and(|outcome| self.known.borrow().contains(&Outcome(outcome)))
    }

    /// The writes to the locations that the test names.
    pub fn relevant_writes(&self, graph: &EventGraph) -> EventSet {
        let is_named = |&write: &usize| {
            let variable = graph.location(write).map(Variable::Memory);
            variable.is_some_and(|it| self.states.named.contains(&it))
        };
        (members(graph.writes).filter(is_named)).fold(0, |set, write| set | 1 << write)
    }

    /// The reads on which the paths and the final state depend, as far as the choices so far tell.
    pub fn relevant_reads(&self, execution: &Execution) -> EventSet {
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
        let feeds = (execution.rf | graph.dependency).transitive_closure();
        graph.reads & members(events).fold(events, |set, event| set | feeds.predecessors(event))
    }
}

/// A visitor that stops once so many more axioms have held.
struct FirstAxioms(usize);

impl FirstAxioms {
    fn visit(&mut self, holds: impl FnOnce() -> Option<()>) -> Option<()> {
        let left = self.0.checked_sub(1)?;
        holds().map(|()| self.0 = left)
    }
}

impl AxiomVisitor for FirstAxioms {
    fn acyclic(&mut self, axiom: &'static str, union: &[NamedRelation]) -> Option<()> {
        self.visit(|| AllAxioms.acyclic(axiom, union))
    }

    fn irreflexive(&mut self, axiom: &'static str, sequence: &[NamedRelation]) -> Option<()> {
        self.visit(|| AllAxioms.irreflexive(axiom, sequence))
    }
}
