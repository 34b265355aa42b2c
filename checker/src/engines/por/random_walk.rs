//! Random walks through the flat system, for programs that are too large to search.

use cohesim_models::{FinalState, Incomplete, Outcome, Variable};
use fastrand::Rng;
use foldhash::HashMap;

use super::environment::{self, End};
use super::flat::{FlatState, FlatSystem};
use super::recording::Recording;
use super::step_table::Id;
use super::transition::{Status, Transition};
use crate::report::{Failure, Kind, RunError, Violation};
use crate::trace::replay::Goal;

/// From this step on no transition is slower than another, so that a run that can end does.
const UNEVEN_STEPS: usize = 1000;
const MOST_STEPS: usize = 10_000;

pub struct RandomWalk {
    flat: FlatSystem,
    examined: Vec<Variable>,
    observed: Vec<Variable>,
    initial: FlatState,
    /// Evictions and lapses of time. A test's own threads are bystanders enough.
    disturbances: Vec<Id>,
    pub steps: u64,
    /// The last run's writes in the order of their performing, each as a thread and an instruction.
    pub writes: Vec<(usize, usize)>,
}

impl RandomWalk {
    pub fn new(mut flat: FlatSystem) -> Self {
        Self {
            disturbances: environment::evictions_and_lapses(&mut flat),
            examined: flat.program.test.examined(),
            observed: flat.program.test.observed(),
            initial: flat.initial(),
            flat,
            steps: 0,
            writes: Vec::new(),
        }
    }

    /// The outcome of the run that `seed` picks, unless it is filtered out or stops at a barrier.
    pub fn run(&mut self, seed: u64) -> Result<Option<Outcome>, RunError> {
        let end = self.walk(seed, &mut { Recording::OFF });
        self.flat.program.values().check_limit()?;
        match end? {
            End::Finished(_, Some(failure)) => Err(failure.into()),
            End::Finished(end, None) => Ok(self.outcome(&end)),
            End::Stranded => Ok(None),
        }
    }

    fn outcome(&self, end: &FinalState) -> Option<Outcome> {
        (self.flat.program.test.passes_filter(end)).then(|| end.outcome(&self.observed))
    }

    /// Replays a run that failed, or whose outcome is this `forbidden` one, on the plain machine.
    pub fn replay(
        &mut self,
        seed: u64,
        forbidden: Option<(&Outcome, Failure)>,
    ) -> Result<Violation, Incomplete> {
        let mut recording = Recording::start(&self.flat);
        let end = self.walk(seed, &mut recording);
        let judge = |end: &FinalState| {
            let (outcome, failure) = forbidden.as_ref()?;
            (self.outcome(end)? == **outcome).then(|| failure.clone())
        };
        let goal = end.map_or(Goal::Failure, |_| Goal::End(&judge));
        recording.replay(&self.flat, &goal)
    }

    fn walk(&mut self, seed: u64, recording: &mut Recording) -> Result<End, RunError> {
        let (flat, mut rng) = (&mut self.flat, Rng::with_seed(seed));
        let state = &mut self.initial.clone();
        self.writes.clear();
        let warmth = rng.u8(..4);
        for warm_up in environment::warm_ups(flat) {
            if rng.u8(..if warm_up.is_load { 4 } else { 24 }) < warmth {
                environment::warm(flat, state, warm_up, recording)?;
            }
        }
        let mut disturbances = rng.usize(..4);
        // Races need one message to be far slower than others, so each kind of transition has a speed.
        let mut speeds = HashMap::default();
        let (mut enabled, mut weights) = (Vec::new(), Vec::new());
        for step in 0..MOST_STEPS {
            if disturbances > 0
                && rng.u8(..16) == 0
                && let Some(&event) = rng.choice(&self.disturbances)
            {
                disturbances -= 1;
                flat.post(state, event);
            }
            flat.transitions(state, &mut enabled);
            enabled.retain(Transition::is_enabled);
            if enabled.is_empty() {
                return environment::end(flat, state, &self.examined, recording);
            }
            weights.clear();
            let mut total = 0;
            for transition in &enabled {
                let speed = speeds.entry(flat.label(transition));
                let speed = *speed.or_insert_with(|| [1, 32, 1024, 1024][rng.usize(..4)]);
                total += if step < UNEVEN_STEPS { speed } else { 1_u32 };
                weights.push(total);
            }
            let pick = rng.u32(..total);
            self.steps += 1;
            let transition = enabled[weights.partition_point(|&sum| sum <= pick)];
            let transition = match flat.ways(&transition) {
                1 => transition,
                ways => transition.in_way(rng.u32(..ways)),
            };
            if let Status::Step(step) = transition.status {
                let replies = flat.table.steps[step as usize].replies.iter();
                let writes = replies.filter(|it| it.found.is_some() && it.op.class.kind.writes());
                self.writes.extend(writes.filter_map(|write| {
                    let thread = flat.program.thread_on(write.op.warp)?;
                    let code = &flat.program.code[thread].micro_ops;
                    Some((thread, code[usize::from(write.op.tag)].origin))
                }));
            }
            recording.fire(flat, state, &transition)?;
        }
        Err(match flat.program.test.loops() {
            true => Incomplete::States(MOST_STEPS as u64).into(),
            false => Failure::new(Kind::Livelock, "the run does not end").into(),
        })
    }
}
