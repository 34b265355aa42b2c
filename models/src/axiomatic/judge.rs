//! The outcomes that a model allows, and its verdict on a test's claim.

use std::collections::BTreeSet;
use std::fmt;

use crate::axiomatic::axioms::model::Model;
use crate::axiomatic::execution::graph::{Execution, Values};
use crate::axiomatic::search::enumerate::{FINISHED, Mode, UnrolledTest, WriteSite};
use crate::axiomatic::search::final_states::FinalStates;
use crate::axiomatic::search::halt::{Halt, was_found};
use crate::test::limits::{Budget, Incomplete, Limits};
use crate::test::{Outcome, Test};

/// The truth of a test's whole claim, quantifier included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// The claim is true.
    Holds,
    /// The claim is false.
    Fails,
    /// The search was cut short before it could tell.
    Incomplete,
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.pad(match self {
            Self::Holds => "holds",
            Self::Fails => "fails",
            Self::Incomplete => "incomplete",
        })
    }
}

/// The result of [`Model::judge`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Judgement {
    /// A search cut short still gives `Holds` or `Fails` if it found an execution that settles it.
    pub verdict: Verdict,
    /// The allowed outcomes of runs that finish and pass the filter.
    pub outcomes: BTreeSet<Outcome>,
    /// How many executions satisfy the condition.
    pub satisfying: u64,
    /// How many executions violate the condition.
    pub violating: u64,
    /// If set, the model may allow more outcomes than those listed.
    pub incomplete: Option<Incomplete>,
}

impl Judgement {
    /// The judgement on outcomes that something other than a model has shown. Each counts as one
    /// execution.
    #[doc(hidden)]
    pub fn of_outcomes(
        test: &Test,
        outcomes: BTreeSet<Outcome>,
        incomplete: Option<Incomplete>,
    ) -> Self {
        let satisfies = |outcome: &&Outcome| outcome.satisfies(&test.condition);
        let satisfying = outcomes.iter().filter(satisfies).count() as u64;
        let violating = outcomes.len() as u64 - satisfying;
        Self::new(test, outcomes, [satisfying, violating], incomplete)
    }

    fn new(
        test: &Test,
        outcomes: BTreeSet<Outcome>,
        [satisfying, violating]: [u64; 2],
        incomplete: Option<Incomplete>,
    ) -> Self {
        let so_far = test.quantifier.holds(satisfying > 0, violating > 0);
        // More executions could overturn a verdict, unless it is the one that holds with both kinds
        // seen.
        let verdict = match so_far {
            _ if incomplete.is_some() && so_far != test.quantifier.holds(true, true) => {
                Verdict::Incomplete
            }
            true => Verdict::Holds,
            false => Verdict::Fails,
        };
        Self {
            verdict,
            outcomes,
            satisfying,
            violating,
            incomplete,
        }
    }
}

impl Model {
    /// Finds every outcome of `test` that the model allows.
    pub fn judge(self, test: &Test, limits: Limits) -> Judgement {
        let states = FinalStates::new(test);
        let mut outcomes = BTreeSet::new();
        let (mut satisfying, mut violating) = (0, 0);
        let mut record = |execution: &Execution, values: &Values, budget: &mut Budget| {
            states.each(execution, values, budget, |state| {
                match test.condition.holds(state) {
                    true => satisfying += 1,
                    false => violating += 1,
                }
                outcomes.insert(state.outcome(&states.observed));
                Ok(())
            })
        };
        let mut budget = Budget::new(limits);
        let searched = UnrolledTest::new(test, self, 0, &mut budget).and_then(|program| {
            let goal = test.filter.as_ref();
            was_found(program.search(Mode::Allowed, FINISHED, goal, &mut budget, &mut record))?;
            program.cut.map_or(Ok(()), Err)
        });
        Judgement::new(test, outcomes, [satisfying, violating], searched.err())
    }

    /// Exactly the outcomes that the model allows, of runs that pass the filter.
    pub fn allowed(self, test: &Test, limits: Limits) -> Result<BTreeSet<Outcome>, Incomplete> {
        let judgement = self.judge(test, limits);
        judgement.incomplete.map_or(Ok(judgement.outcomes), Err)
    }

    /// Whether the model allows one outcome. On a large test this is far quicker than listing all.
    pub fn allows(
        self,
        test: &Test,
        outcome: &Outcome,
        limits: Limits,
    ) -> Result<bool, Incomplete> {
        self.finds(test, outcome, None, limits)
    }

    /// Whether the model allows an outcome with just these writes, each a thread and an
    /// instruction, in this order at each location. That takes almost no search.
    #[doc(hidden)]
    pub fn allows_in_order(
        self,
        test: &Test,
        outcome: &Outcome,
        order: &[WriteSite],
        limits: Limits,
    ) -> bool {
        self.finds(test, outcome, Some(order), limits) == Ok(true)
    }

    fn finds(
        self,
        test: &Test,
        outcome: &Outcome,
        order: Option<&[WriteSite]>,
        limits: Limits,
    ) -> Result<bool, Incomplete> {
        let states = FinalStates::new(test);
        let goal = outcome.to_condition();
        let mut matches = |execution: &Execution, values: &Values, budget: &mut Budget| {
            states.each(execution, values, budget, |state| {
                Halt::if_found(goal.holds(state))
            })
        };
        let mut budget = Budget::new(limits);
        let mut program = UnrolledTest::new(test, self, 0, &mut budget)?;
        order.inspect(|order| program.restrict_to_order(order));
        let goal = Some(&goal);
        if was_found(program.search(Mode::Allowed, FINISHED, goal, &mut budget, &mut matches))? {
            return Ok(true);
        }
        program.cut.map_or(Ok(false), Err)
    }
}
