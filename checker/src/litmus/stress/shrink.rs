//! From a failing random program to a small litmus test that fails in the exhaustive search.

use cohesim_models::{Condition, FinalState, Limits, Model, Outcome, Quantifier, Test, Variable};
use cohesim_protocols::Protocol;

use super::sample::{Schedule, sample};
use super::sketch::Sketch;
use crate::litmus::runner::{Runner, Trial};
use crate::litmus::standard::Standard;
use crate::report::{Kind, Violation};
use crate::settings::{Bounds, Options};

/// How many random runs may look for the failure in a smaller program.
const RUNS: u32 = 1500;
/// The most operations of a program that is searched while shrinking.
const SEARCHABLE: usize = 10;
/// The states that such a search may have.
const STATES: u64 = 100_000;
/// The steps of all random runs, and the states of all searches, that shrinking may spend. They are
/// counted, and not timed, so that a seed always gives the same test.
const STEPS_TO_SHRINK: u64 = 1_000_000;
const STATES_TO_SHRINK: u64 = 1_000_000;
/// The states of each attempt to find the shrunk test's failure again.
const STATES_TO_CONFIRM: u64 = 500_000;

pub type Found = (Violation, Option<Outcome>);

pub struct Shrinker<'a> {
    pub protocol: &'a Protocol,
    pub options: &'a Options,
    pub standard: Standard,
    pub limits: Limits<'a>,
    pub seed: u64,
    /// A smaller program must fail in the same way.
    pub kind: Kind,
}

impl Shrinker<'_> {
    /// A test from which no one thread or operation can be taken, unless the budget ran out, with
    /// the failure's shortest run and the bounds of the search that finds it.
    pub fn shrink(&self, sketch: Sketch, found: Found) -> (Test, Violation, Option<Bounds>) {
        let (sketch, found) = minimise(sketch, found, STEPS_TO_SHRINK, |it, left| {
            self.by_chance(&it.test_on(self.protocol), left)
        });
        let (sketch, found) = minimise(sketch, found, STATES_TO_SHRINK, |it, left| {
            let bounds = Bounds {
                states: STATES,
                ..Bounds::default()
            };
            (it.item_count() <= SEARCHABLE)
                .then(|| self.by_search(&it.test_on(self.protocol), bounds, left))?
        });
        let mut test = sketch.test_on(self.protocol);
        test.name = format!("{}-stress-{}", self.protocol.name, self.seed);
        if let Some(outcome) = &found.1 {
            self.claim(&mut test, outcome);
        }
        let raised =
            [(1, 2, 1), (4, 4, 1), (1, 2, 2), (2, 4, 3)].map(|(sharing, warm, disturbances)| {
                Bounds {
                    sharing,
                    warm,
                    disturbances,
                    allowance: None,
                    states: STATES,
                }
            });
        for bounds in [Bounds::default()].into_iter().chain(raised) {
            if let Some((violation, _)) = self.by_search(&test, bounds, &mut { STATES_TO_CONFIRM })
            {
                return (test, violation, Some(bounds));
            }
        }
        (test, found.0, None)
    }

    fn by_chance(&self, test: &Test, left: &mut u64) -> Option<Found> {
        let schedule = Schedule {
            seed: self.seed,
            runs: RUNS,
        };
        let sample = sample(self.protocol, test, (self.standard, self.limits), schedule);
        *left = left.saturating_sub(sample.steps);
        sample.failure.filter(|found| found.0.kind == self.kind)
    }

    fn by_search(&self, test: &Test, bounds: Bounds, left: &mut u64) -> Option<Found> {
        let trial = Trial {
            standard: Some(self.standard),
            bounds,
            limits: self.limits,
        };
        let mut runner = Runner::new(self.protocol, trial, self.options);
        (runner.stops_early, runner.budget) = (true, *left);
        let report = runner.run(test, "shrinking a failure");
        *left = left.saturating_sub(report.states);
        let outcomes = (report.forbidden.into_iter().map(Some)).chain(std::iter::repeat(None));
        (report.violations.into_iter().zip(outcomes)).find(|found| found.0.kind == self.kind)
    }

    /// Makes the test deny the outcome, naming only the values that it takes to be forbidden.
    fn claim(&self, test: &mut Test, outcome: &Outcome) {
        let model = match self.standard {
            Standard::Model(model) => model,
            _ => Model::Sc,
        };
        let registers = test.threads.iter().map(|it| vec![0; it.registers.len()]);
        let mut state = FinalState {
            registers: registers.collect(),
            memory: vec![0; test.locations.len()],
        };
        for &(variable, value) in outcome.values() {
            match variable {
                Variable::Register(thread, register) => state.registers[thread][register.0] = value,
                Variable::Memory(location) => state.memory[location.0] = value,
            }
        }
        for &(variable, _) in outcome.values().iter().rev() {
            let mut fewer = test.clone();
            fewer.shown.retain(|&shown| shown != variable);
            if model.allows(&fewer, &state.outcome(&fewer.observed()), self.limits) == Ok(false) {
                *test = fewer;
            }
        }
        let named = std::mem::take(&mut test.shown).into_iter();
        test.condition = Condition::equalities(named.map(|it| (it, state.get(it))));
        test.quantifier = Quantifier::NotExists;
    }
}

/// Goes round the smaller sketches until none fails or the budget, which `fails` spends, is gone.
/// After a success it goes on from the same place, since those before it have only just passed.
fn minimise(
    mut sketch: Sketch,
    mut found: Found,
    mut budget: u64,
    fails: impl Fn(&Sketch, &mut u64) -> Option<Found>,
) -> (Sketch, Found) {
    let (mut smaller, mut next, mut passed) = (sketch.smaller(), 0, 0);
    while passed < smaller.len() && budget > 0 {
        next %= smaller.len();
        if let Some(failure) = fails(&smaller[next], &mut budget) {
            (sketch, found) = (smaller.swap_remove(next), failure);
            (smaller, passed) = (sketch.smaller(), 0);
        } else {
            (next, passed) = (next + 1, passed + 1);
        }
    }
    tracing::debug!(items = sketch.item_count(), budget, "shrunk");
    (sketch, found)
}
