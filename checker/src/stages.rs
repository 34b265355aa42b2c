//! The stages of a check: each shape's searches, laps, spins, fairness and the litmus suite.
//!
//! One that a checkpoint has as passed is not run again. The search on integers is shared by the
//! whole team; the first process runs the others, and tells the rest what it found.

use std::sync::Arc;

use cohesim_protocols::{Protocol, Shape};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::check::Setback;
use crate::checkpoint::Journal;
use crate::counterexample::Goal;
use crate::litmus::{SuiteReport, run_suite};
use crate::liveness::starvation::{self, Starvation};
use crate::liveness::{laps, spin};
use crate::options::{Engine, Options};
use crate::report::ShapeReport;
use crate::search::Ending;
use crate::system::{Move, System};
use crate::team::Team;
use crate::watch::Watch;
use crate::zones::{Abandon, Finding};
use crate::{certificate, counterexample, native, reference, zones};

const UNREPEATED_SPIN: &str =
    "; that could not be replayed, since its times keep rising or it needs other leases";

#[derive(Default)]
pub struct Stages {
    pub team: Team,
    pub journal: Option<Journal>,
    pub runs: Vec<ShapeReport>,
    /// The handlers that have fired, for each run.
    pub fired: Vec<Vec<bool>>,
    pub suite: Option<SuiteReport>,
}

/// What a checkpoint keeps of a search on integers.
#[derive(Default, Serialize, Deserialize)]
struct Counts {
    states: u64,
    transitions: u64,
    depth: usize,
    fired: Vec<bool>,
}

impl Stages {
    /// Has the first process run or recall a stage, and gives every process the result.
    fn alone<T: Serialize + DeserializeOwned>(
        &mut self,
        name: &str,
        options: &Options,
        run: &dyn Fn() -> Result<T, Setback>,
    ) -> Result<T, Setback> {
        let own = (self.team.index() == 0).then(|| {
            if let Some(result) = self.journal.as_mut().and_then(|it| it.recall(name)) {
                return Ok(result);
            }
            let result = run()?;
            (self.journal.iter_mut()).try_for_each(|journal| journal.pass(name, &result))?;
            Ok(result)
        });
        let heard = self.team.hear_unless(own, Some(&options.interrupted))?;
        heard.ok_or_else(crate::team::garbled)?
    }

    pub fn shape(&mut self, system: &Arc<System>, options: &Options) -> Result<(), Setback> {
        let (shape, has_times) = (system.fabric.shape, system.fabric.protocol.uses.time);
        let _span = tracing::info_span!("shape", %shape).entered();
        let watch = Watch::new(options, "searching", shape);
        let name = format!("search on {shape}");
        let recalled = self.journal.as_mut().and_then(|it| it.recall(&name));
        let (counts, ending) = match self.team.hear(recalled)? {
            Some(counts) => (counts, Ending::Clean),
            None => self.search(&name, system, watch),
        };
        tracing::info!(counts.states, counts.transitions, counts.depth, "searched");
        self.fired.push(counts.fired);
        let run = self.runs.len();
        self.runs.push(ShapeReport {
            shape,
            states: counts.states,
            transitions: counts.transitions,
            depth: counts.depth,
            time_bound: has_times.then_some(system.time_bound),
            zones: None,
        });
        let outcome = match ending {
            Ending::Clean => Ok(()),
            Ending::Halted(halt) => return Err(halt.into()),
            Ending::Flawed(path) => Err(replayed(
                system,
                path.and_then(|path| counterexample::with_failing_move(system, path)),
                Goal::Failure,
            )),
            Ending::Doomed(path) => Err(replayed(system, path, Goal::Failure)),
        };
        // Where the bounded run does not carry over to the real constants, zones may find one that does.
        if has_times && options.zones && !matches!(outcome, Err(Setback::Violated(_))) {
            let prove = || match zones::search(system, watch.doing("proving for all timestamps")) {
                Ok(Finding::Proved(zones)) => Ok(Some(zones)),
                Err(Abandon::TooManyTimes) => Ok(None),
                Ok(Finding::Alarm(path)) => Err(replayed(system, Some(path), Goal::Failure)),
                Err(Abandon::Undecided) => Err(replayed(system, None, Goal::Failure)),
                Err(Abandon::Halted(halt)) => Err(halt.into()),
            };
            self.runs[run].zones = self.alone(&format!("zones on {shape}"), options, &prove)?;
            tracing::info!(zones = self.runs[run].zones, "searched zones");
        }
        outcome
    }

    fn search(&mut self, name: &str, system: &Arc<System>, watch: Watch<'_>) -> (Counts, Ending) {
        let searched = match watch.options.engine {
            Engine::Native => native::search(system, watch, &self.team, self.journal.as_mut()),
            Engine::Stateright => reference::search(system, watch),
        };
        let counts = Counts {
            states: searched.states,
            transitions: searched.transitions,
            depth: searched.depth,
            fired: searched.fired,
        };
        if !matches!(searched.ending, Ending::Clean) {
            return (counts, searched.ending);
        }
        let saved = (self.journal.iter_mut()).try_for_each(|journal| journal.pass(name, &counts));
        let saved = self.team.hear(saved).and_then(|saved| saved);
        (
            counts,
            saved.map_or_else(Ending::Halted, |()| Ending::Clean),
        )
    }

    pub fn laps(&mut self, system: &System, options: &Options) -> Result<(), Setback> {
        let shape = system.fabric.shape;
        self.alone(&format!("laps on {shape}"), options, &|| {
            let found = laps::search(system, Watch::new(options, "checking retries", shape))?;
            tracing::info!(%shape, "checked retries");
            found.map_or(Ok(()), |messages| Err(match &messages[..] {
                [] => Setback::Incomplete(format!(
                    "on {shape}, work may be left for ever once timestamps pass {}; raise --time-bound to see it",
                    system.time_bound
                )),
                _ => rising_cycle(shape, &format!("{} may go on for ever", messages.join(" and "))),
            }))
        })
    }

    pub fn spins(&mut self, system: &System, options: &Options) -> Result<(), Setback> {
        let shape = system.fabric.shape;
        self.alone(&format!("spins on {shape}"), options, &|| {
            let found = spin::search(system, Watch::new(options, "checking spins", shape))?;
            tracing::info!(%shape, "checked spins");
            let why = match found {
                spin::Finding::Ends => return Ok(()),
                spin::Finding::StuckLater => format!(
                    " that takes timestamps past {}; raise --time-bound to see it",
                    system.time_bound
                ),
                spin::Finding::Stuck(path, load) => {
                    match replayed(system, Some(path), Goal::Spin(load)) {
                        Setback::Incomplete(_) => UNREPEATED_SPIN.to_owned(),
                        violated => return Err(violated),
                    }
                }
            };
            Err(Setback::Incomplete(format!(
                "on {shape}, a repeated load may never see a write{why}"
            )))
        })
    }

    pub fn fairness(&mut self, system: &System, options: &Options) -> Result<(), Setback> {
        let shape = system.fabric.shape;
        self.alone(&format!("fairness on {shape}"), options, &|| {
            let found =
                starvation::search(system, Watch::new(options, "checking fairness", shape))?;
            match found {
                starvation::Finding::Fair => Ok(()),
                starvation::Finding::Starves(Starvation { op, moves, cycle }) => {
                    Err(replayed(system, Some(moves), Goal::Starvation(op, cycle)))
                }
                starvation::Finding::Suspected(op) => {
                    Err(rising_cycle(shape, &format!("a {} may starve", op.class)))
                }
            }
        })
    }

    /// A checkpoint keeps the count of the tests that have passed, of this version's suite.
    pub fn litmus(&mut self, protocol: &Protocol, options: &Options) -> Result<(), Setback> {
        let name = format!("litmus suite of {}", certificate::checker());
        let own = (self.team.index() == 0).then(|| {
            let mut suite = SuiteReport::default();
            suite.set_counts(
                self.journal
                    .as_mut()
                    .and_then(|it| it.recall(&name))
                    .unwrap_or_default(),
            );
            let outcome = run_suite(protocol, options, &mut suite, &mut |suite| {
                let mut journal = self.journal.iter_mut();
                Ok(journal.try_for_each(|journal| journal.pass(&name, &suite.counts()))?)
            });
            (suite.counts(), outcome)
        });
        let heard = self.team.hear_unless(own, Some(&options.interrupted))?;
        let (counts, outcome) = heard.ok_or_else(crate::team::garbled)?;
        self.suite.insert(SuiteReport::default()).set_counts(counts);
        outcome
    }
}

fn rising_cycle(shape: Shape, suspicion: &str) -> Setback {
    Setback::Incomplete(format!(
        "on {shape}, {suspicion} in a cycle that raises a timestamp on each lap; such a cycle never repeats a state, so it can be neither shown nor ruled out"
    ))
}

fn replayed(system: &System, plan: Option<Vec<Move>>, goal: Goal) -> Setback {
    match plan.and_then(|plan| counterexample::realise(system, &plan, goal)) {
        Some(violation) => Setback::Violated(Box::new(violation)),
        None => Setback::Incomplete(
            "a failure was suspected but could not be replayed with the protocol's own constants; it may need other leases (try `--set`), or rest on how two sums compare, which zones do not know (write `t = max(t, u + k)`)".to_owned(),
        ),
    }
}
