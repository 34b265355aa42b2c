//! The search for forbidden executions that give an outcome, each passing as many axioms as it can.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use cohesim_protocols::Order;

use super::cycle::CycleFinder;
use super::explanation::Explanation;
use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::execution::graph::{EventGraph, Execution, Values};
use crate::axiomatic::execution::path::Action;
use crate::axiomatic::execution::relation::members;
use crate::axiomatic::search::candidates::CandidateFilter;
use crate::axiomatic::search::enumerate::{FINISHED, Mode, UnrolledTest};
use crate::axiomatic::search::final_states::FinalStates;
use crate::axiomatic::search::halt::{Halt, was_found};
use crate::test::limits::{Budget, Incomplete, Limits};
use crate::test::{Condition, Location, Outcome, Quantifier, Test};

const MAX_EXPLANATIONS: usize = 8;

/// The result of [`Model::explain`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanations {
    /// The explanations, in the order of their outcomes.
    pub found: Vec<Explanation>,
    /// If set, there may be more outcomes to explain. Those that were found are right all the same.
    pub incomplete: Option<Incomplete>,
}

impl Model {
    /// Explains the forbidden outcomes that the test asks about, eight at most: those that satisfy
    /// its condition, or under `forall` violate it. An outcome that no choice of sources for the
    /// reads could give is forbidden by no axiom, and is left out.
    #[doc(hidden)]
    pub fn explain(self, test: &Test, limits: Limits) -> Explanations {
        let asked = match test.quantifier {
            Quantifier::ForAll => Condition::Not(Box::new(test.condition.clone())),
            Quantifier::Exists | Quantifier::NotExists => test.condition.clone(),
        };
        match self.allowed(test, limits) {
            Ok(allowed) => self.explain_where(test, &asked, allowed, limits),
            Err(limit) => Explanations {
                found: Vec::new(),
                incomplete: Some(limit),
            },
        }
    }

    /// Explains one outcome, or gives `None` if it is allowed or no execution has it.
    #[doc(hidden)]
    pub fn explain_outcome(
        self,
        test: &Test,
        outcome: &Outcome,
        limits: Limits,
    ) -> Result<Option<Explanation>, Incomplete> {
        if self.allows(test, outcome, limits)? {
            return Ok(None);
        }
        let mut all = self.explain_where(test, &outcome.to_condition(), BTreeSet::new(), limits);
        match (all.found.pop(), all.incomplete) {
            (None, Some(limit)) => Err(limit),
            (explanation, _) => Ok(explanation),
        }
    }

    /// Searches under all the axioms but the last, then under one fewer, and so on. So the first
    /// execution with each outcome is one that passes the most.
    fn explain_where(
        self,
        test: &Test,
        asked: &Condition,
        allowed: BTreeSet<Outcome>,
        limits: Limits,
    ) -> Explanations {
        let filter = CandidateFilter {
            states: FinalStates::new(test),
            axioms: Cell::new(0),
            wants_thin_air: Cell::new(!allowed.iter().any(|outcome| outcome.satisfies(asked))),
            known: RefCell::new(allowed),
        };
        // Values out of thin air make no outcome, and are shown only for want of one.
        let (mut explained, mut thin_air) = (BTreeMap::new(), None);
        let mut consider = |execution: &Execution, values: &Values, budget: &mut Budget| {
            if members(execution.graph.reads).any(|read| values.of_event(read).is_none()) {
                if filter.wants_thin_air.replace(false) {
                    thin_air = self.explain_execution(
                        execution,
                        values,
                        "A value out of thin air".to_owned(),
                    );
                }
                return Ok(());
            }
            filter.states.each(execution, values, budget, |state| {
                let outcome = state.outcome(&filter.states.observed);
                if asked.holds(state)
                    && !filter.known.borrow().contains(&outcome)
                    && let Some(explanation) =
                        self.explain_execution(execution, values, test.spell(&outcome))
                {
                    filter.wants_thin_air.set(false);
                    filter.known.borrow_mut().insert(outcome.clone());
                    explained.insert(outcome, explanation);
                }
                Halt::if_found(explained.len() == MAX_EXPLANATIONS)
            })
        };
        let mut budget = Budget::new(limits);
        let searched = UnrolledTest::new(test, self, 0, &mut budget).and_then(|program| {
            was_found((0..self.axiom_count(test)?).rev().try_for_each(|axioms| {
                filter.axioms.set(axioms);
                let mode = Mode::Candidates(&filter);
                program.search(mode, FINISHED, Some(asked), &mut budget, &mut consider)
            }))
        });
        Explanations {
            found: match explained.is_empty() {
                true => Vec::from_iter(thin_air),
                false => explained.into_values().collect(),
            },
            incomplete: searched.err(),
        }
    }

    /// Counts the axioms on an execution with no events, which passes them all.
    fn axiom_count(self, test: &Test) -> Result<usize, Incomplete> {
        let graph = EventGraph::new(test, &[])?;
        Ok(CycleFinder::of(self, &Execution::new(&graph)).passed)
    }

    /// Explains an execution by the first axiom that it breaks, if any.
    fn explain_execution(
        self,
        execution: &Execution,
        values: &Values,
        outcome: String,
    ) -> Option<Explanation> {
        let (axiom, definition, cycle) = CycleFinder::of(self, execution).broken?;
        let test = execution.graph.test;
        Some(Explanation {
            model: self,
            outcome,
            axiom,
            definition,
            cycle,
            events: (0..execution.graph.size())
                .map(|event| describe(execution, values, event))
                .collect(),
            threads: (0..test.threads.len())
                .map(|thread| test.spell_thread(thread))
                .collect(),
            reads_from: execution.rf.pairs().collect(),
        })
    }
}

/// An event's thread, and its text such as `R.acquire.gpu y=1`.
fn describe(execution: &Execution, values: &Values, index: usize) -> (Option<usize>, String) {
    let graph = execution.graph;
    let (thread, event) = graph.events[index];
    let order = match (event.order, event.action) {
        (Order::AcqRel, Action::Read(..)) => Order::Acquire,
        (Order::AcqRel, Action::Write(..)) => Order::Release,
        (Order::Release, Action::Read(..)) | (Order::Acquire, Action::Write(..)) => Order::Relaxed,
        (order, _) => order,
    };
    let how = match order {
        Order::Weak => String::new(),
        _ => format!(".{}.{}", order.name(), event.scope.name()),
    };
    let ty = (graph.location(index)).map(|it| graph.test.locations[it.0].ty);
    let value = values.of_event(index).map_or("?".to_owned(), |value| {
        ty.unwrap_or_default().number(value).to_string()
    });
    let name = |location: Location| &graph.test.locations[location.0].name;
    let text = match event.action {
        Action::Read(location, _) => format!("R{how} {}={value}", name(location)),
        Action::Write(location, _) => format!("W{how} {}={value}", name(location)),
        Action::Fence => format!("F{how}"),
        Action::Barrier(barrier) => format!("Barrier {}", barrier.instance),
    };
    (thread, text)
}
