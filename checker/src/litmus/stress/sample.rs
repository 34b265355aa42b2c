//! One program under random schedules, judged by a standard.

use cohesim_models::{Incomplete, Limits, Model, Outcome, Test};
use cohesim_protocols::Protocol;
use fastrand::Rng;
use foldhash::HashMap;

use crate::engines::por::{FlatSystem, Leases, RandomWalk};
use crate::litmus::oracle::forbidden;
use crate::litmus::placements::random_placement;
use crate::litmus::standard::Standard;
use crate::report::{RunError, Violation};

/// Runs in one placement share its tables.
const RUNS_PER_PLACEMENT: u32 = 25;
const NO_OUTCOME: Incomplete =
    Incomplete::Size("a run fails the filter, or waits at a barrier for ever");

/// Some random runs of a program. The seed decides where its threads and lines are, what the caches
/// hold at first, what disturbs each run, and the order of all steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schedule {
    /// Equal seeds give equal runs.
    pub seed: u64,
    /// How many runs.
    pub runs: u32,
}

impl Schedule {
    /// Fifty runs.
    pub fn new(seed: u64) -> Self {
        Self { seed, runs: 50 }
    }
}

#[derive(Default)]
pub struct Sample {
    pub runs: u64,
    pub steps: u64,
    /// The runs that passed a limit or had no outcome, with the first reason.
    pub unjudged: (u64, Option<Incomplete>),
    /// Whether that reason is a failure which could not be replayed.
    pub is_unreplayed: bool,
    /// The failure, with the outcome if that is what is wrong.
    pub failure: Option<(Violation, Option<Outcome>)>,
}

impl Sample {
    fn fail(&mut self, replayed: Result<Violation, Incomplete>, outcome: Option<Outcome>) {
        match replayed {
            Ok(violation) => self.failure = Some((violation, outcome)),
            Err(reason) => {
                (self.unjudged, self.is_unreplayed) = ((self.unjudged.0 + 1, Some(reason)), true)
            }
        }
    }

    fn skip(&mut self, limit: Incomplete) {
        self.unjudged = (self.unjudged.0 + 1, self.unjudged.1.or(Some(limit)));
    }
}

pub fn sample(
    protocol: &Protocol,
    test: &Test,
    (standard, limits): (Standard, Limits),
    schedule: Schedule,
) -> Sample {
    let (mut sample, mut rng) = (Sample::default(), Rng::with_seed(schedule.seed));
    let mut judge = Judge {
        standard,
        limits,
        is_owed: None,
        answers: HashMap::default(),
    };
    for first in (0..schedule.runs).step_by(RUNS_PER_PLACEMENT as usize) {
        let placement = random_placement(protocol, test, &mut rng);
        let mut walker = FlatSystem::new(protocol, test, &placement, 1, Leases::for_test(test))
            .map(RandomWalk::new);
        for _ in 0..RUNS_PER_PLACEMENT.min(schedule.runs - first) {
            if (limits.cancel).is_some_and(|flag| flag.load(std::sync::atomic::Ordering::Relaxed)) {
                sample.skip(Incomplete::Cancelled);
                return sample;
            }
            sample.runs += 1;
            let walker = match &mut walker {
                Ok(walker) => walker,
                Err(limit) => {
                    sample.skip(*limit);
                    continue;
                }
            };
            let seed = rng.u64(..);
            let run = walker.run(seed);
            sample.steps += std::mem::take(&mut walker.steps);
            match run {
                Err(RunError::Failed(_)) => sample.fail(walker.replay(seed, None), None),
                Err(RunError::Limit(limit)) => sample.skip(limit),
                Ok(None) => sample.skip(NO_OUTCOME),
                Ok(Some(outcome)) => match judge.allows(test, &outcome, &walker.writes) {
                    Ok(true) => {}
                    Ok(false) => {
                        let failure = forbidden(standard, test, &outcome);
                        sample.fail(
                            walker.replay(seed, Some((&outcome, failure))),
                            Some(outcome),
                        );
                    }
                    Err(limit) => sample.skip(limit),
                },
            }
            if sample.failure.is_some() || sample.is_unreplayed {
                return sample;
            }
        }
    }
    sample
}

struct Judge<'a> {
    standard: Standard,
    limits: Limits<'a>,
    /// Under `drf`, whether the test is well synchronised. Finding out is slow, and seldom needed.
    is_owed: Option<Result<bool, Incomplete>>,
    answers: HashMap<Outcome, Result<bool, Incomplete>>,
}

impl Judge<'_> {
    fn allows(
        &mut self,
        test: &Test,
        outcome: &Outcome,
        writes: &[(usize, usize)],
    ) -> Result<bool, Incomplete> {
        if let Some(&answer) = self.answers.get(outcome) {
            return answer;
        }
        // The run's own order of writes nearly always explains it, and spares a long search.
        let as_run = |model: Model| model.allows_in_order(test, outcome, writes, self.limits);
        let by = |model: Model| match model != Model::Sc && as_run(model) {
            true => Ok(true),
            false => model.allows(test, outcome, self.limits),
        };
        let answer = match self.standard {
            Standard::None => Ok(true),
            // Most outcomes are sequentially consistent, and those are found soonest.
            _ if self.is_owed == Some(Ok(false)) || as_run(Model::Sc) => Ok(true),
            Standard::Model(model) => by(model),
            // A well synchronised test has no outcome under PTX that it lacks under SC.
            Standard::Drf => by(Model::Ptx).and_then(|allowed| {
                let is_owed = || test.is_well_synchronised(self.limits);
                Ok(allowed || !(*self.is_owed.get_or_insert_with(is_owed))?)
            }),
        };
        *self.answers.entry(outcome.clone()).or_insert(answer)
    }
}
