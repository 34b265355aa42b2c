//! A check from start to finish: which stages it has, and the verdict.

use std::sync::Arc;
use std::time::Instant;

use cohesim_protocols::ir::Promise;
use cohesim_protocols::{Dimension, Protocol, Shape};
use itertools::Itertools;

use super::certificate::{self, Certificate};
use super::progress::Question;
use super::queries::Questions;
use super::refutation::RefutationLog;
use super::rung::monitor_of;
use super::simulation::Length;
use super::stages::Stages;
use super::valuations::at_each_valuation;
use super::write_back::with_coherence_order;
use crate::model::monitors::witness::Order;
use crate::model::shapes;
use crate::model::system::System;
use crate::report::{
    Caches, CheckError, CheckFailure, Consistency, ProcessReport, Report, ShapeReport, Timestamps,
    Uncovered, Verdict,
};
use crate::settings::{Engine, Options};

/// The states past which a search is put off until the cheaper stages are done.
const EARLY_STATES: u64 = 300_000;
/// The same for a search of spins in a protocol without times, whose states are far cheaper.
const EARLY_UNTIMED_SPIN_STATES: u64 = 4_000_000;
/// The states past which a quick check leaves a shape out.
const QUICK_STATES: u64 = 200_000;

/// Checks a protocol. One that earns a certificate has it cached, and a failure stays with it.
///
/// ```
/// use cohesim_checker::{Options, Verdict, check};
/// use cohesim_protocols::{Protocol, Shape};
///
/// let mut options = Options::default();
/// options.shape = Shape::default().with("gpus", 2);
/// assert_eq!(check(&Protocol::load("msi")?, &options)?.verdict, Verdict::Holds);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn check(protocol: &Protocol, options: &Options) -> Result<Report, CheckError> {
    run(protocol, options).map(|(report, _)| report)
}

pub(crate) fn run(
    protocol: &Protocol,
    options: &Options,
) -> Result<(Report, Option<Certificate>), CheckError> {
    Ok(CheckPlan::new(protocol, options)?.run(Stages::default()))
}

/// A check whose options and shapes are valid, with the systems of its stages.
pub(crate) struct CheckPlan<'a> {
    protocol: &'a Protocol,
    pub options: Options,
    shapes: Vec<Shape>,
    /// Whether the check answers for the protocol, and not just for one shape.
    is_whole: bool,
    systems: Vec<Arc<System>>,
    questions: Vec<(Question, System)>,
    /// The check of each of the protocol's valuations. If there are any, they replace its own stages.
    valuations: Vec<Self>,
    started: Instant,
}

impl<'a> CheckPlan<'a> {
    pub fn new(protocol: &'a Protocol, options: &Options) -> Result<Self, CheckError> {
        let valuations = (protocol.valuations.iter()).filter(|_| options.shape.is_none());
        let valuations = valuations.map(|it| Self::new(&it.protocol, options));
        let valuations: Vec<Self> = valuations.collect::<Result<_, _>>()?;
        let (started, mut options) = (Instant::now(), with_coherence_order(protocol, options));
        if options.hash_compaction && options.engine != Engine::Native {
            return Err(CheckError::Conflict("hash compaction", "stateright"));
        } else if options.hash_compaction && options.fair {
            return Err(CheckError::Conflict(
                "hash compaction",
                "a check of fairness",
            ));
        }
        options.only_safety |= options.hash_compaction;
        let shapes = match valuations.is_empty() {
            true => shapes::chosen(protocol, &options),
            false => (valuations.iter().flat_map(|it| it.shapes.clone())).collect(),
        };
        let system = |&shape| System::new(protocol, shape, &options).map(Arc::new);
        let systems: Vec<Arc<System>> = shapes.iter().map(system).collect::<Result<_, _>>()?;
        // Under a physical order, safety already says that a load sees every write before it.
        let spins =
            !options.only_safety && systems.iter().any(|system| system.order != Order::Physical);
        let pairs = shapes::pairs(&shapes, &shapes::APART);
        let cores = shapes::with_cores(&shapes);
        // The proof holds each core to the others' writes at once, so a spin needs only one.
        let mut spinning = Vec::from_iter(pairs.iter().chain(cores.first()).copied());
        let is_whole = options.shape.is_none() || shapes::shortfall(protocol, &shapes).is_none();
        if is_whole {
            spinning.extend(shapes::other_pairs(protocol, &pairs));
        }
        let spinning = spinning.iter().filter(|_| spins);
        let spinning = spinning.map(|&shape| {
            Ok((
                Question::Spins,
                System::spinning(protocol, shape, &options)?,
            ))
        });
        let mut retry_systems = [
            pairs.clone(),
            shapes::pairs(&shapes, &[Dimension::Lines]),
            cores,
        ]
        .concat();
        if retry_systems.is_empty() {
            retry_systems.clone_from(&shapes);
        }
        let retry_systems = retry_systems
            .iter()
            .filter(|_| protocol.uses.time && !options.only_safety);
        let retry_systems = retry_systems.map(|&shape| {
            Ok((
                Question::Retries,
                System::unwatched(protocol, shape, &options)?,
            ))
        });
        Ok(Self {
            questions: retry_systems
                .chain(spinning)
                .collect::<Result<_, CheckError>>()?,
            protocol,
            options,
            shapes,
            is_whole,
            systems,
            valuations,
            started,
        })
    }

    pub fn run(&self, mut stages: Stages) -> (Report, Option<Certificate>) {
        let outcome = match self.valuations.is_empty() {
            true => self.run_stages(&mut stages),
            false => at_each_valuation(self.protocol, &mut stages, |index, stages| {
                self.valuations[index].run_stages(stages)
            }),
        };
        let outcome = outcome.and_then(|()| self.run_queries(&mut stages));
        // This last collective call also shows that no process was lost on the way.
        let process_reports = stages.communicator.process_reports();
        let outcome = match (outcome, &process_reports, stages.communicator.loss()) {
            (Err(CheckFailure::Incomplete(_)), _, Some(loss)) => {
                Err(CheckFailure::Incomplete(loss.to_owned()))
            }
            (Ok(()), Err(halt), _) => Err(halt.clone().into()),
            (outcome, ..) => outcome,
        };
        self.conclude(stages, process_reports.unwrap_or_default(), outcome)
    }

    /// The report of a check that never began.
    pub fn abandon(&self, failure: CheckFailure) -> Report {
        self.conclude(Stages::default(), Vec::new(), Err(failure)).0
    }

    fn run_stages(&self, stages: &mut Stages) -> Result<(), CheckFailure> {
        let (protocol, options) = (self.protocol, &self.options);
        // A large shape waits until the cheap stages have had their say. That would gain nothing with
        // one shape, and a checkpoint or a cluster is there for the large ones.
        let is_alone = stages.checkpoint.is_none() && stages.communicator.size() == 1;
        let budget = match options.quick {
            true => Some(QUICK_STATES),
            false => {
                (is_alone && self.systems.len() > 1 && !options.only_safety).then_some(EARLY_STATES)
            }
        };
        // A suspicion waits, since a later stage may show the fault itself.
        let mut suspicion = None;
        let mut or_suspect = |outcome: Result<(), CheckFailure>| match outcome {
            Err(failure) if failure.is_suspicion() && self.is_whole && !options.only_safety => {
                suspicion.get_or_insert(failure);
                Ok(())
            }
            other => other,
        };
        let mut large = Vec::new();
        for system in &self.systems {
            let fits = stages.shape(system, budget.filter(|_| is_alone), options);
            large.extend((matches!(fits, Ok(false)) && !options.quick).then_some(system));
            or_suspect(fits.map(drop))?;
        }
        let is_thorough = !options.only_safety && !options.quick;
        let mut hard = Vec::new();
        let budget = is_alone.then_some(match protocol.uses.time {
            true => EARLY_STATES,
            false => EARLY_UNTIMED_SPIN_STATES,
        });
        for question in self.questions.iter().filter(|_| is_thorough) {
            let fits = stages.progress(question, budget, options);
            hard.extend(matches!(fits, Ok(false)).then_some(question));
            or_suspect(fits.map(drop))?;
        }
        let is_exact = options.engine == Engine::Native && !options.hash_compaction;
        let has_floor = self.is_whole && !options.only_safety;
        let walks = is_exact && has_floor && options.walks;
        if walks {
            or_suspect(stages.walks(protocol, &self.shapes, Length::Short, options))?;
        }
        // Without times, the searches have had the protocol's own constants.
        if is_exact && is_thorough && options.walks && protocol.uses.time {
            or_suspect(stages.polling(protocol, &self.shapes, self.is_whole, options))?;
        }
        if is_thorough && self.is_whole {
            stages.litmus(protocol, &self.shapes, options)?;
        }
        if walks && is_thorough {
            or_suspect(stages.walks(protocol, &self.shapes, Length::Long, options))?;
        }
        let has_views =
            is_exact && is_thorough && self.is_whole && options.views && !stages.has_other_values;
        if has_views {
            stages.any_caches(protocol, options)?;
        }
        if is_exact {
            stages.explore(protocol, &self.shapes, has_floor, options)?;
        }
        if has_views {
            or_suspect(stages.many_caches(protocol, &self.shapes, options))?;
        }
        (large.into_iter()).try_for_each(|system| stages.shape(system, None, options).map(drop))?;
        for question in hard {
            or_suspect(stages.progress(question, None, options).map(drop))?;
        }
        if walks && is_thorough && stages.taken(protocol).contains(&false) {
            or_suspect(stages.walks(protocol, &self.shapes, Length::Longest, options))?;
        }
        for system in self.systems.iter().filter(|_| is_thorough && options.fair) {
            stages.fairness(system, options)?;
        }
        if is_thorough && self.is_whole {
            stages.stress(protocol, options)?;
        }
        (suspicion.or(stages.explored.unconfirmed.take())).map_or(Ok(()), Err)?;
        if is_thorough && self.is_whole {
            stages.finite_queues(protocol, options)?;
        }
        Ok(())
    }

    fn run_queries(&self, stages: &mut Stages) -> Result<(), CheckFailure> {
        if self.protocol.queries.is_empty() || self.options.quick {
            return Ok(());
        }
        let valuations = self.valuations.iter().zip(&self.protocol.valuations);
        let valuations = valuations.map(|(it, at)| (it.protocol, &it.shapes[..], at.written()));
        let mut listed = valuations.collect_vec();
        listed.extend(
            listed
                .is_empty()
                .then(|| (self.protocol, &self.shapes[..], None)),
        );
        stages.queries(&Questions {
            listed,
            has_floor: self.is_whole && !self.options.only_safety,
            options: &self.options,
        })
    }

    fn conclude(
        &self,
        stages: Stages,
        processes: Vec<ProcessReport>,
        outcome: Result<(), CheckFailure>,
    ) -> (Report, Option<Certificate>) {
        let fired = stages.taken(self.protocol);
        let (protocol, options, mut runs) = (self.protocol, &self.options, stages.runs);
        let position = |run: &ShapeReport| {
            let mut valuations = protocol.valuations.iter();
            let valuation = valuations.position(|it| it.written() == run.with);
            (
                valuation,
                self.shapes.iter().position(|&it| it == run.shape),
            )
        };
        runs.sort_by_key(position);
        let has_gap = stages.explored.has_gap;
        let searched: u64 = processes.iter().map(|share| share.states).sum();
        let sent: u64 = processes.iter().map(|share| share.bytes_sent).sum();
        // Any two states of a search share a hash once in 2^64.
        let pairs = runs.iter().map(|run| (run.states as f64).powi(2) / 2.0);
        let collisions = pairs.sum::<f64>() / 2_f64.powi(64);
        let mut report = Report {
            protocol: protocol.name.clone(),
            promises: protocol.promise.name(),
            verdict: Verdict::Holds,
            certified: false,
            reason: None,
            consistency: Consistency::None,
            timestamps: match protocol.uses.time {
                false => Timestamps::None,
                true if !has_gap
                    && !runs.is_empty()
                    && runs.iter().all(|run| run.zones.is_some()) =>
                {
                    Timestamps::Unbounded
                }
                true => Timestamps::Bounded,
            },
            caches: Caches::Bounded,
            caches_proofs: Vec::new(),
            caches_reason: None,
            progress: !options.only_safety && !options.quick,
            fair: options.fair && !options.only_safety && !options.quick,
            finite_queues: stages.queues.as_ref().map(|it| it.is_deadlock_free()),
            queues: stages.queues,
            states: runs.iter().map(|run| run.states).sum(),
            transitions: runs.iter().map(|run| run.transitions).sum(),
            shapes: runs,
            seconds: self.started.elapsed().as_secs_f64(),
            miss_probability: options.hash_compaction.then(|| -(-collisions).exp_m1()),
            resumed: stages
                .checkpoint
                .is_some_and(|checkpoint| checkpoint.has_resumed),
            bytes_sent_per_state: (searched != 0).then(|| sent as f64 / searched as f64),
            processes,
            litmus: stages.suite,
            uncovered: Vec::new(),
            violation: None,
            alarm: None,
            searches: stages.explored.searches,
            too_large: stages.explored.too_large,
            checked_at: protocol.checked_at().filter(|_| options.shape.is_none()),
            reached: stages.answers.reached,
            unreached: stages.answers.unreached,
            random_moves: stages.random_moves,
            random_programs: stages.random_programs,
        };
        match outcome {
            Err(CheckFailure::Incomplete(reason) | CheckFailure::Unconfirmed(reason)) => {
                (report.verdict, report.reason) = (Verdict::Incomplete, Some(reason))
            }
            Err(CheckFailure::Alarm(advice, trace)) => {
                (report.verdict, report.reason) = (Verdict::Incomplete, Some(advice));
                report.alarm = Some(*trace);
                certificate::revoke(protocol, options.cache.as_deref());
            }
            Err(CheckFailure::Violated(violation)) => {
                let culprit = match self.valuations.is_empty() {
                    true => Some(protocol),
                    false => stages.failed_at.map(|it| self.valuations[it].protocol),
                };
                let log = RefutationLog::new(options);
                (culprit.iter()).for_each(|it| log.record_check(it, &violation, &report.shapes));
                if culprit.is_some_and(|it| log.find(it).is_some()) {
                    certificate::revoke(protocol, options.cache.as_deref());
                }
                (report.verdict, report.violation) = (Verdict::Violated, Some(*violation));
            }
            Ok(()) => {
                if !has_gap && is_proved(protocol, options, &report) {
                    report.consistency = Consistency::Proved;
                } else if protocol.promise != Promise::None && report.litmus.is_some() {
                    report.consistency = Consistency::Tested;
                }
                report.uncovered = uncovered(protocol, &fired);
                let refutation = RefutationLog::new(options).find(protocol);
                if refutation.is_none() && !stages.generality.proofs.is_empty() {
                    (report.caches, report.caches_proofs) = (Caches::Any, stages.generality.proofs);
                }
                report.caches_reason = stages.generality.reason;
                report.reason = refutation
                    .map(|refutation| refutation.to_string())
                    .or_else(|| why_inexact(protocol, options, &report).map(str::to_owned))
                    .or_else(|| shapes::shortfall(protocol, &self.shapes));
                report.certified = report.reason.is_none();
            }
        }
        let certificate = report
            .certified
            .then(|| Certificate::issue(protocol, &report, fired, options));
        (report, certificate)
    }
}

fn is_proved(protocol: &Protocol, options: &Options, report: &Report) -> bool {
    monitor_of(protocol, options).is_some()
        && !options.quick
        && options.engine == Engine::Native
        && !options.hash_compaction
        && report.timestamps != Timestamps::Bounded
}

/// Why this is less than a full, exact check, if it is.
fn why_inexact(protocol: &Protocol, options: &Options, report: &Report) -> Option<&'static str> {
    if options.hash_compaction {
        Some("hash compaction keeps only a hash of each state")
    } else if options.quick {
        Some("a quick check leaves the larger searches out")
    } else if options.only_safety {
        Some("only safety was checked")
    } else if options.engine != Engine::Native {
        Some("stateright keeps only a fingerprint of each state")
    } else if protocol.uses.time && (!options.zones || options.time_bound.is_some()) {
        Some("the bounds on timestamps were changed")
    } else if report.timestamps == Timestamps::Bounded {
        Some(
            "a state or a handler has too many times for zones, so the real leases were not checked",
        )
    } else {
        None
    }
}

fn uncovered(protocol: &Protocol, fired: &[bool]) -> Vec<Uncovered> {
    let untaken = protocol.branches().zip(fired).filter(|&(_, &fired)| !fired);
    let untaken = untaken.sorted_by_key(|(branch, _)| (branch.machine, branch.origin));
    untaken
        .map(|(branch, _)| Uncovered {
            machine: protocol.machines[branch.machine].name.clone(),
            handler: branch.heading.to_owned(),
            source: branch.origin.to_string(),
        })
        .collect()
}
