//! A check from start to finish: each shape's searches, and the verdict.

use std::sync::Arc;
use std::time::Instant;

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::Promise;

use crate::certificate::{self, Certificate};
use crate::counterexample::Goal;
use crate::litmus::{SuiteReport, run_suite};
use crate::liveness::spin;
use crate::liveness::starvation::{self, Starvation};
use crate::options::{Engine, Halt, Options, Watch};
use crate::report::{
    CheckError, Consistency, Report, ShapeReport, Timestamps, Uncovered, Verdict, Violation,
};
use crate::search::Ending;
use crate::system::{Move, Order, System};
use crate::zones::{Abandon, Finding};
use crate::{counterexample, native, reference, shapes, zones};

/// Checks a protocol. One that earns a certificate has it cached, and one that fails loses it.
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

/// Why a check does not hold.
pub(crate) enum Setback {
    Violated(Box<Violation>),
    Incomplete(String),
}

impl From<Halt> for Setback {
    fn from(halt: Halt) -> Self {
        Self::Incomplete(halt.to_string())
    }
}

pub(crate) fn run(
    protocol: &Protocol,
    options: &Options,
) -> Result<(Report, Option<Certificate>), CheckError> {
    let started = Instant::now();
    let shapes = options
        .shape
        .map_or_else(|| shapes::defaults(protocol), |shape| vec![shape]);
    let systems = shapes
        .iter()
        .map(|&shape| System::new(protocol, shape, options).map(Arc::new));
    let systems: Vec<Arc<System>> = systems.collect::<Result<_, _>>()?;
    let mut check = Check {
        options,
        runs: Vec::new(),
        fired: vec![false; protocol.handlers.len()],
    };
    // Under a physical order, safety already says that a load sees every write before it.
    let spins =
        !options.only_safety && systems.iter().any(|system| system.order != Order::Physical);
    let pairs = spin::pairs(&shapes).into_iter().filter(|_| spins);
    let spinning: Vec<System> = pairs
        .map(|shape| System::spinning(protocol, shape, options))
        .collect::<Result<_, _>>()?;
    let outcome = systems
        .iter()
        .try_for_each(|system| check.shape(system))
        .and_then(|()| spinning.iter().try_for_each(|system| check.spins(system)))
        .and_then(|()| {
            systems
                .iter()
                .filter(|_| options.fair && !options.only_safety)
                .try_for_each(|system| check.fairness(system))
        });
    let Check { runs, fired, .. } = check;
    let is_full = options.shape.is_none() || shapes::lack(protocol, &shapes).is_none();
    let mut suite = (outcome.is_ok() && is_full && !options.only_safety).then(SuiteReport::default);
    let outcome = suite
        .as_mut()
        .map_or(outcome, |suite| run_suite(protocol, options, suite));

    let mut report = Report {
        protocol: protocol.name.clone(),
        promises: protocol.promise.name(),
        verdict: Verdict::Holds,
        certified: false,
        reason: None,
        consistency: Consistency::None,
        timestamps: match protocol.uses.time {
            false => Timestamps::None,
            true if runs.iter().all(|run| run.zones.is_some()) => Timestamps::Unbounded,
            true => Timestamps::Bounded,
        },
        progress: !options.only_safety,
        fair: options.fair && !options.only_safety,
        states: runs.iter().map(|run| run.states).sum(),
        transitions: runs.iter().map(|run| run.transitions).sum(),
        shapes: runs,
        seconds: started.elapsed().as_secs_f64(),
        litmus: suite,
        uncovered: Vec::new(),
        violation: None,
    };
    match outcome {
        Err(Setback::Incomplete(reason)) => {
            (report.verdict, report.reason) = (Verdict::Incomplete, Some(reason))
        }
        Err(Setback::Violated(violation)) => {
            (report.verdict, report.violation) = (Verdict::Violated, Some(*violation));
            certificate::revoke(protocol, options);
        }
        Ok(()) => {
            if protocol.promise == Promise::Sc {
                report.consistency = Consistency::Proved;
            } else if protocol.promise != Promise::None && report.litmus.is_some() {
                report.consistency = Consistency::Tested;
            }
            report.uncovered = uncovered(protocol, &fired);
            report.reason = weakness(protocol, options)
                .map(str::to_owned)
                .or_else(|| shapes::lack(protocol, &shapes));
            report.certified = report.reason.is_none();
        }
    }
    let certificate = report
        .certified
        .then(|| Certificate::issue(protocol, &report, fired, options));
    Ok((report, certificate))
}

/// What makes these options less than a full, exact check.
fn weakness(protocol: &Protocol, options: &Options) -> Option<&'static str> {
    if options.only_safety {
        Some("only safety was checked")
    } else if options.engine != Engine::Native {
        Some("stateright keeps only a fingerprint of each state")
    } else if protocol.uses.time && (!options.zones || options.time_bound.is_some()) {
        Some("the bounds on timestamps were changed")
    } else {
        None
    }
}

fn uncovered(protocol: &Protocol, fired: &[bool]) -> Vec<Uncovered> {
    let idle = protocol
        .handlers
        .iter()
        .zip(fired)
        .filter(|&(_, &fired)| !fired);
    idle.map(|(handler, _)| Uncovered {
        machine: protocol.machines[handler.machine].name.clone(),
        handler: handler.heading.clone(),
        source: handler.origin.to_string(),
    })
    .collect()
}

struct Check<'a> {
    options: &'a Options,
    runs: Vec<ShapeReport>,
    fired: Vec<bool>,
}

impl Check<'_> {
    fn shape(&mut self, system: &Arc<System>) -> Result<(), Setback> {
        let (shape, has_times) = (system.fabric.shape, system.fabric.protocol.uses.time);
        let _span = tracing::info_span!("shape", %shape).entered();
        let watch = Watch::new(self.options, "searching", shape);
        let searched = match self.options.engine {
            Engine::Native => native::search(system, watch),
            Engine::Stateright => reference::search(system, watch),
        };
        tracing::info!(
            searched.states,
            searched.transitions,
            searched.depth,
            "searched"
        );
        self.fired
            .iter_mut()
            .zip(&searched.fired)
            .for_each(|(ever, now)| *ever |= now);
        let (states, transitions, depth) = (searched.states, searched.transitions, searched.depth);
        let mut run = ShapeReport {
            shape,
            states,
            transitions,
            depth,
            time_bound: has_times.then_some(system.time_bound),
            zones: None,
        };
        let mut outcome = match searched.ending {
            Ending::Clean => Ok(()),
            Ending::Halted(halt) => {
                self.runs.push(run);
                return Err(halt.into());
            }
            Ending::Flawed(path) => Err(replayed(
                system,
                path.and_then(|path| counterexample::with_failing_move(system, path)),
                Goal::Failure,
            )),
            Ending::Doomed(path) => Err(replayed(system, path, Goal::Failure)),
        };
        // Where the bounded run does not carry over to the real constants, zones may find one that does.
        if has_times && self.options.zones && !matches!(outcome, Err(Setback::Violated(_))) {
            match zones::search(system, watch.doing("proving for all timestamps")) {
                Ok(Finding::Proved(zones)) => run.zones = Some(zones),
                Err(Abandon::TooManyTimes) => {}
                Ok(Finding::Alarm(path)) => {
                    outcome = Err(replayed(system, Some(path), Goal::Failure))
                }
                Err(Abandon::Undecided) => outcome = Err(replayed(system, None, Goal::Failure)),
                Err(Abandon::Halted(halt)) => outcome = Err(halt.into()),
            }
            tracing::info!(run.zones, "searched zones");
        }
        self.runs.push(run);
        outcome
    }

    fn spins(&self, system: &System) -> Result<(), Setback> {
        let found = spin::search(
            system,
            Watch::new(self.options, "checking spins", system.fabric.shape),
        )?;
        tracing::info!(shape = %system.fabric.shape, "checked spins");
        found.map_or(Ok(()), |(path, load)| {
            Err(replayed(system, Some(path), Goal::Spin(load)))
        })
    }

    fn fairness(&self, system: &System) -> Result<(), Setback> {
        let found = starvation::search(
            system,
            Watch::new(self.options, "checking fairness", system.fabric.shape),
        )?;
        found.map_or(Ok(()), |Starvation { op, moves, cycle }| {
            Err(replayed(system, Some(moves), Goal::Starvation(op, cycle)))
        })
    }
}

fn replayed(system: &System, plan: Option<Vec<Move>>, goal: Goal) -> Setback {
    match plan.and_then(|plan| counterexample::realise(system, &plan, goal)) {
        Some(violation) => Setback::Violated(Box::new(violation)),
        None => Setback::Incomplete(
            "a failure was suspected but could not be replayed with the protocol's own constants; it may need other leases (try `--set`), or rest on how two sums compare, which zones do not know (write `t = max(t, u + k)`)".to_owned(),
        ),
    }
}
