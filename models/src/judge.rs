//! What a model says of a test.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

use crate::graph::{Execution, Values};
use crate::limits::Budget;
use crate::path::End;
use crate::search::{Kind, Program, Stop, Write, found};
use crate::{
    Condition, FinalState, Incomplete, Limits, Model, Outcome, Quantifier, Test, Variable,
};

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

impl Verdict {
    /// The verdict on a claim, given whether a state that satisfies its condition has been seen,
    /// whether one that violates it has, and whether there are no more to see.
    fn of(quantifier: Quantifier, satisfied: bool, violated: bool, exhaustive: bool) -> Self {
        match quantifier.holds(satisfied, violated) {
            so_far if !exhaustive && so_far != quantifier.holds(true, true) => Self::Incomplete,
            true => Self::Holds,
            false => Self::Fails,
        }
    }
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
    /// How many violate it.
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
        Self {
            verdict: Verdict::of(
                test.quantifier,
                satisfying > 0,
                violating > 0,
                incomplete.is_none(),
            ),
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
                *(if test.condition.holds(state) {
                    &mut satisfying
                } else {
                    &mut violating
                }) += 1;
                outcomes.insert(state.outcome(&states.observed));
                Ok(())
            })
        };
        let mut budget = Budget::new(limits);
        let searched = Program::new(test, self, 0, &mut budget).and_then(|program| {
            found(program.search(
                Kind::Allowed,
                finished,
                test.filter.as_ref(),
                &mut budget,
                &mut record,
            ))?;
            program.cut.map_or(Ok(()), Err)
        });
        let verdict = Verdict::of(
            test.quantifier,
            satisfying > 0,
            violating > 0,
            searched.is_ok(),
        );
        Judgement {
            verdict,
            outcomes,
            satisfying,
            violating,
            incomplete: searched.err(),
        }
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

    /// Whether the model allows an outcome with just these writes, each a thread and an instruction,
    /// in this order at each location. That takes almost no search.
    #[doc(hidden)]
    pub fn allows_in_order(
        self,
        test: &Test,
        outcome: &Outcome,
        order: &[Write],
        limits: Limits,
    ) -> bool {
        self.finds(test, outcome, Some(order), limits) == Ok(true)
    }

    fn finds(
        self,
        test: &Test,
        outcome: &Outcome,
        order: Option<&[Write]>,
        limits: Limits,
    ) -> Result<bool, Incomplete> {
        let states = FinalStates::new(test);
        let goal = outcome.to_condition();
        let mut matches = |execution: &Execution, values: &Values, budget: &mut Budget| {
            states.each(execution, values, budget, |state| {
                if goal.holds(state) {
                    Err(Stop::Found)
                } else {
                    Ok(())
                }
            })
        };
        let mut budget = Budget::new(limits);
        let mut program = Program::new(test, self, 0, &mut budget)?;
        order.inspect(|order| program.follow(order));
        if found(program.search(
            Kind::Allowed,
            finished,
            Some(&goal),
            &mut budget,
            &mut matches,
        ))? {
            return Ok(true);
        }
        program.cut.map_or(Ok(false), Err)
    }
}

pub(crate) fn finished(_thread: usize, end: End) -> bool {
    end == End::Finished
}

/// Reads final states off executions. Only the variables that the test names are filled in.
pub(crate) struct FinalStates<'t> {
    pub test: &'t Test,
    pub observed: Vec<Variable>,
    /// Those, and the filter's.
    pub named: Vec<Variable>,
}

impl<'t> FinalStates<'t> {
    pub fn new(test: &'t Test) -> Self {
        let observed = test.observed();
        let named = test
            .filter
            .iter()
            .flat_map(Condition::variables)
            .chain(observed.iter().copied())
            .sorted()
            .dedup()
            .collect();
        Self {
            test,
            observed,
            named,
        }
    }

    /// Visits those that pass the filter: several if a location has several last writes, and none
    /// if a value comes out of thin air.
    pub fn each(
        &self,
        execution: &Execution,
        values: &Values,
        budget: &mut Budget,
        mut visit: impl FnMut(&FinalState) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut state = FinalState {
            registers: self
                .test
                .threads
                .iter()
                .map(|thread| vec![0; thread.registers.len()])
                .collect(),
            memory: vec![0; self.test.locations.len()],
        };
        let mut contested = Vec::new();
        for &variable in &self.named {
            match (variable, execution.settled(values, variable)) {
                (Variable::Register(thread, register), Some(value)) => {
                    state.registers[thread][register.0] = value
                }
                (Variable::Register(..), None) => return Ok(()),
                (Variable::Memory(location), Some(value)) => state.memory[location.0] = value,
                (Variable::Memory(location), None) => {
                    let last = execution
                        .last_writes(location)
                        .filter_map(|write| values.of_event(write));
                    contested.push(last.unique().map(|value| (location, value)).collect_vec());
                }
            }
        }
        for choice in contested.into_iter().multi_cartesian_product() {
            budget.spend(self.named.len())?;
            choice
                .into_iter()
                .for_each(|(location, value)| state.memory[location.0] = value);
            if self.test.passes_filter(&state) {
                visit(&state)?;
            }
        }
        Ok(())
    }
}
