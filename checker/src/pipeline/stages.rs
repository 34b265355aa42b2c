//! The stages of a check: each shape's searches, retries, spins, fairness and the litmus suite.
//!
//! A stage that a checkpoint has as passed is not run again. Checkpoints know the stages by name,
//! so the names must not change. All processes share the search on integers. The first process runs
//! the other stages, and broadcasts their results.

use std::sync::Arc;

use cohesim_protocols::{Protocol, Shape};
use cohesim_text::number::grouped;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::any_caches::{self, Generality};
use super::confirmation::{replayed, replayed_search};
use super::exploration::{Explored, explore};
use super::finite_queues::finite_queues;
use super::progress::{self, Question};
use super::queries::{Answers, Questions};
use super::simulation::{Length, walk};
use super::{certificate, many_caches, polling};
use crate::distributed::checkpoint::OpenCheckpoint;
use crate::distributed::communicator::{Communicator, corrupt_payload};
use crate::engines::result::SearchOutcome;
use crate::engines::zones::{Effort, Inconclusive, ZoneOutcome};
use crate::engines::{bfs, stateright, zones};
use crate::litmus::run_suite;
use crate::litmus::stress::{Stress, stress};
use crate::model::system::System;
use crate::report::{CheckFailure, QueueReport, ShapeReport, SuiteReport};
use crate::settings::{Engine, Halt, Options, ResourceLimits};
use crate::trace::replay::Goal;

/// The random programs at the end of a full check, and the runs of each.
const RANDOM_PROGRAMS: u64 = 64;
const RANDOM_RUNS: u32 = 25;
/// About how many states on integers cost as much as one zone.
const STATES_PER_ZONE: u64 = 10;

#[derive(Default)]
pub struct Stages {
    pub communicator: Communicator,
    pub checkpoint: Option<OpenCheckpoint>,
    pub runs: Vec<ShapeReport>,
    /// The branches that have been taken, for each search.
    pub fired: Vec<Vec<bool>>,
    pub suite: Option<SuiteReport>,
    pub explored: Explored,
    pub generality: Generality,
    pub random_moves: u64,
    pub random_programs: u64,
    pub queues: Option<QueueReport>,
    pub answers: Answers,
    /// The index of the protocol's valuation at which a stage has failed.
    pub failed_at: Option<usize>,
    /// Whether the protocol has the values of a `with`, which are meant for small shapes.
    pub has_other_values: bool,
}

/// What a checkpoint keeps of a search on integers.
#[derive(Default, Serialize, Deserialize)]
struct Counts {
    states: u64,
    transitions: u64,
    depth: usize,
    fired: Vec<bool>,
}

/// Why a stage that has a budget has not passed.
#[derive(Serialize, Deserialize)]
enum Setback {
    /// It has outgrown the budget.
    PutOff,
    Failed(CheckFailure),
}

impl<F: Into<CheckFailure>> From<F> for Setback {
    fn from(failure: F) -> Self {
        Self::Failed(failure.into())
    }
}

impl Stages {
    /// Has the first process run or recall a stage, and gives every process its result or why it has none.
    fn on_first_process<T, E>(
        &mut self,
        name: &str,
        options: &Options,
        run: &dyn Fn() -> Result<T, E>,
    ) -> Result<T, E>
    where
        T: Serialize + DeserializeOwned,
        E: Serialize + DeserializeOwned + From<Halt>,
    {
        let own = (self.communicator.index() == 0).then(|| {
            if let Some(result) = self
                .checkpoint
                .as_mut()
                .and_then(|it| it.passed_result(name))
            {
                return Ok(result);
            }
            let result = run()?;
            (self.checkpoint.iter_mut())
                .try_for_each(|checkpoint| checkpoint.record_pass(name, &result))?;
            Ok(result)
        });
        let received = self
            .communicator
            .broadcast_unless(own, Some(&options.interrupted))?;
        received.ok_or_else(corrupt_payload)?
    }

    /// Searches a shape, and says whether it fits the `budget`. If it does not, nothing of it is kept.
    pub fn shape(
        &mut self,
        system: &Arc<System>,
        budget: Option<u64>,
        options: &Options,
    ) -> Result<bool, CheckFailure> {
        let (shape, has_times) = (system.fabric.shape, system.fabric.protocol.uses.time);
        let _span = tracing::info_span!("shape", %shape).entered();
        let resources = ResourceLimits::new(options, "searching", shape);
        let name = format!("search on {shape}");
        let recalled = self
            .checkpoint
            .as_mut()
            .and_then(|it| it.passed_result(&name));
        let (counts, outcome) = match self.communicator.broadcast(recalled)? {
            Some(counts) => (counts, SearchOutcome::Holds),
            None => self.search(&name, system, resources.within(budget)),
        };
        // What a search took before it was put off needs no further caches to be taken.
        self.fired.push(counts.fired);
        if let SearchOutcome::Halted(Halt::Budget) = outcome {
            return Ok(false);
        }
        tracing::info!(counts.states, counts.transitions, counts.depth, "searched");
        let run = self.runs.len();
        self.runs.push(ShapeReport {
            shape,
            with: None,
            states: counts.states,
            transitions: counts.transitions,
            depth: counts.depth,
            time_bound: has_times.then_some(system.time_bound),
            zones: None,
        });
        let bounded = match outcome {
            SearchOutcome::Halted(halt) => return Err(halt.into()),
            outcome => replayed_search(system, outcome),
        };
        // Where the bounded run does not carry over to the real constants, zones may find one that does.
        if has_times && options.zones && !matches!(bounded, Err(CheckFailure::Violated(_))) {
            let effort = budget.map_or(Effort::Full, |_| Effort::Glance);
            let resources = resources.within(budget.map(|states| states / STATES_PER_ZONE));
            let prove = || match zones::search(
                system,
                resources.doing("proving for all timestamps"),
                effort,
            ) {
                Ok(ZoneOutcome::Safe { states, fired, .. }) => Ok(Some((states, fired))),
                Err(Inconclusive::TooManyTimes) => Ok(None),
                Err(
                    Inconclusive::Halted(Halt::Budget)
                    | Inconclusive::Undecided
                    | Inconclusive::TooLargeToDecide,
                ) if budget.is_some() => Err(Setback::PutOff),
                Ok(ZoneOutcome::Alarm(path)) => {
                    Err(replayed(system, Some(path), &Goal::Failure).into())
                }
                Err(Inconclusive::Undecided | Inconclusive::TooLargeToDecide) => {
                    Err(replayed(system, None, &Goal::Failure).into())
                }
                Err(Inconclusive::Halted(halt)) => Err(halt.into()),
            };
            let proof = self.on_first_process(&format!("zones on {shape}"), options, &prove);
            let (states, fired) = match proof {
                Ok(proof) => proof.unzip(),
                Err(Setback::Failed(failure)) => return Err(failure),
                Err(Setback::PutOff) => {
                    self.runs.pop();
                    return Ok(false);
                }
            };
            self.runs[run].zones = states;
            self.fired.extend(fired);
            tracing::info!(zones = self.runs[run].zones, "searched zones");
        }
        bounded?;
        options.announce_stage(format_args!("{shape}: {} states", grouped(counts.states)));
        Ok(true)
    }

    fn search(
        &mut self,
        name: &str,
        system: &Arc<System>,
        resources: ResourceLimits<'_>,
    ) -> (Counts, SearchOutcome) {
        let searched = match resources.options.engine {
            Engine::Native => bfs::search(
                system,
                resources,
                &self.communicator,
                self.checkpoint.as_mut(),
            ),
            Engine::Stateright => stateright::search(system, resources),
        };
        let counts = Counts {
            states: searched.states,
            transitions: searched.transitions,
            depth: searched.depth,
            fired: searched.fired,
        };
        if !matches!(searched.outcome, SearchOutcome::Holds) {
            return (counts, searched.outcome);
        }
        let saved = (self.checkpoint.iter_mut())
            .try_for_each(|checkpoint| checkpoint.record_pass(name, &counts));
        let saved = self.communicator.broadcast(saved).and_then(|saved| saved);
        (
            counts,
            saved.map_or_else(SearchOutcome::Halted, |()| SearchOutcome::Holds),
        )
    }

    /// Makes a search of progress, and says whether it fits the `budget`.
    pub fn progress(
        &mut self,
        (question, system): &(Question, System),
        budget: Option<u64>,
        options: &Options,
    ) -> Result<bool, CheckFailure> {
        let shape = system.fabric.shape;
        let (name, subject, task) = match question {
            Question::Retries => ("laps", "retries", "checking retries"),
            Question::Spins => ("spins", "spins", "checking spins"),
        };
        let outcome = self.on_first_process(&format!("{name} on {shape}"), options, &|| {
            let resources = ResourceLimits::new(options, task, shape).within(budget);
            match question.answer(system, resources) {
                Err(Halt::Budget) => Err(Setback::PutOff),
                answer => Ok(answer??),
            }
        });
        match outcome {
            Ok(()) => {}
            Err(Setback::PutOff) => return Ok(false),
            Err(Setback::Failed(failure)) => return Err(failure),
        }
        tracing::info!(%shape, "checked {subject}");
        options.announce_stage(format_args!("{subject} on {shape}"));
        Ok(true)
    }

    pub fn fairness(&mut self, system: &System, options: &Options) -> Result<(), CheckFailure> {
        let shape = system.fabric.shape;
        self.on_first_process(&format!("fairness on {shape}"), options, &|| {
            progress::fairness(
                system,
                ResourceLimits::new(options, "checking fairness", shape),
            )
        })?;
        options.announce_stage(format_args!("fairness on {shape}"));
        Ok(())
    }

    /// By branch, whether some search so far has taken it.
    pub fn taken(&self, protocol: &Protocol) -> Vec<bool> {
        let all = || self.fired.iter().chain([&self.explored.taken]);
        let is_taken = |index| all().any(|run| run.get(index) == Some(&true));
        (0..protocol.branch_count()).map(is_taken).collect()
    }

    pub fn any_caches(
        &mut self,
        protocol: &Protocol,
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let name = format!("views of {}", certificate::checker());
        self.generality =
            self.on_first_process(&name, options, &|| any_caches::prove(protocol, options))?;
        let views: u64 = self.generality.proofs.iter().map(|it| it.views).sum();
        if views > 0 {
            options.announce_stage(format_args!(
                "any number of caches: {} views",
                grouped(views)
            ));
        }
        Ok(())
    }

    pub fn many_caches(
        &mut self,
        protocol: &Protocol,
        shapes: &[Shape],
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let (name, generality) = (
            format!("many caches of {}", certificate::checker()),
            self.generality.clone(),
        );
        self.on_first_process(&name, options, &|| {
            many_caches::search(protocol, &generality, shapes, options)
        })
    }

    /// Proves the promise on `shapes`, and if the check `is_whole`, searches the floor too.
    pub fn explore(
        &mut self,
        protocol: &Protocol,
        shapes: &[Shape],
        is_whole: bool,
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let (name, taken) = (
            format!("floor of {}", certificate::checker()),
            self.taken(protocol),
        );
        let proofs = self.generality.proofs.clone();
        let run = || {
            explore(
                protocol,
                (shapes, is_whole),
                (taken.clone(), &proofs),
                options,
            )
        };
        self.explored = self.on_first_process(&name, options, &run)?;
        Ok(())
    }

    pub fn walks(
        &mut self,
        protocol: &Protocol,
        shapes: &[Shape],
        length: Length,
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let name = format!("{length:?} walks of {}", certificate::checker());
        let moves =
            self.on_first_process(&name, options, &|| walk(protocol, shapes, length, options))?;
        self.random_moves += moves;
        options.announce_stage(format_args!("{} random moves", grouped(moves)));
        Ok(())
    }

    /// Makes polling walks on `shapes`, or if the check `is_whole`, on shapes of their own.
    pub fn polling(
        &mut self,
        protocol: &Protocol,
        shapes: &[Shape],
        is_whole: bool,
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let name = format!("polling walks of {}", certificate::checker());
        let walk = || polling::walk(protocol, (shapes, is_whole), options);
        self.random_moves += self.on_first_process(&name, options, &walk)?;
        tracing::info!("made the polling walks");
        options.announce_stage(format_args!("spins with the real leases"));
        Ok(())
    }

    /// Random programs on shapes that no search can exhaust. Runs that are too large to judge prove
    /// nothing either way, and are passed over.
    pub fn stress(&mut self, protocol: &Protocol, options: &Options) -> Result<(), CheckFailure> {
        let settings = Stress {
            programs: RANDOM_PROGRAMS,
            runs: RANDOM_RUNS,
            ..Stress::default()
        };
        let name = format!("stress of {}", certificate::checker());
        self.random_programs = self.on_first_process(&name, options, &|| {
            let report = stress(protocol, settings, options);
            ResourceLimits::new(options, "", Shape::default()).poll(report.steps, 0)?;
            let Some(mut violation) = report.violation else {
                return Ok(report.programs);
            };
            violation.test = report.shrunk.map(|it| it.test.to_string());
            Err(CheckFailure::Violated(Box::new(violation)))
        })?;
        options.announce_stage(format_args!("{} random programs", self.random_programs));
        Ok(())
    }

    pub fn finite_queues(
        &mut self,
        protocol: &Protocol,
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let name = format!("finite queues of {}", certificate::checker());
        let analyse = || finite_queues(protocol, options).ok_or(Halt::Interrupted);
        self.queues = Some(self.on_first_process(&name, options, &analyse)?);
        tracing::info!("checked finite queues");
        options.announce_stage(format_args!("finite queues"));
        Ok(())
    }

    pub fn queries(&mut self, questions: &Questions<'_>) -> Result<(), CheckFailure> {
        let name = format!("queries of {}", certificate::checker());
        self.answers = self.on_first_process(&name, questions.options, &|| questions.answer())?;
        (questions.options).announce_stage(format_args!("queries"));
        Ok(())
    }

    /// A checkpoint keeps the count of the tests that have passed, of this version's suite.
    pub fn litmus(
        &mut self,
        protocol: &Protocol,
        shapes: &[Shape],
        options: &Options,
    ) -> Result<(), CheckFailure> {
        let name = format!("litmus suite of {}", certificate::checker());
        let own = (self.communicator.index() == 0).then(|| {
            let mut suite = SuiteReport::default();
            suite.set_counts(
                self.checkpoint
                    .as_mut()
                    .and_then(|it| it.passed_result(&name))
                    .unwrap_or_default(),
            );
            let outcome = run_suite(protocol, shapes, options, &mut suite, &mut |suite| {
                let mut checkpoint = self.checkpoint.iter_mut();
                Ok(checkpoint
                    .try_for_each(|checkpoint| checkpoint.record_pass(&name, &suite.counts()))?)
            });
            (suite.counts(), outcome)
        });
        let received = self
            .communicator
            .broadcast_unless(own, Some(&options.interrupted))?;
        let (counts, outcome) = received.ok_or_else(corrupt_payload)?;
        tracing::info!("ran the litmus suite");
        self.suite.insert(SuiteReport::default()).set_counts(counts);
        outcome.inspect(|()| options.announce_stage(format_args!("{} litmus tests", counts.0)))
    }
}
