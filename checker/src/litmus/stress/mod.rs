//! Random programs under random schedules, on systems too large to search.

mod sample;
mod shrink;
mod sketch;

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use cohesim_models::{Incomplete, Limits, Test};
use cohesim_protocols::{Protocol, Shape};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::{RngSeed, TestRunner};
use rayon::prelude::*;
use serde::{Serialize, Serializer};

pub use sample::Schedule;
pub use sketch::Size;

use super::standard::Standard;
use crate::report::{Verdict, Violation};
use crate::settings::{Bounds, Options, ResourceLimits, on_threads};
use sample::{Sample, sample};
use shrink::Shrinker;
use sketch::{Sketch, sketches};

/// How many programs run between two looks at their results.
const BATCH: u64 = 64;

/// Random loop-free programs of loads, stores, atomics, fences and critical sections, with every
/// order and scope. They shrink by losing threads and operations.
pub fn programs(size: Size) -> impl Strategy<Value = Test> {
    sketches(size, false).prop_map(|sketch| sketch.test())
}

/// Random schedules. They do not shrink, since one seed is no simpler than another.
pub fn schedules() -> impl Strategy<Value = Schedule> {
    any::<u64>().no_shrink().prop_map(Schedule::new)
}

/// Runs a program on a protocol, and holds each run to the protocol's promise.
///
/// It is meant for programs without loops, barriers or marks. A run that spins for ever, waits at a
/// barrier for ever or fails the filter is not judged, and nor is the outcome of a test with marks.
/// [`crate::litmus`] judges those.
///
/// # Panics
/// With the program and the run, if an outcome is forbidden or the protocol faults or hangs; and
/// with the reason, if no run could be judged or a failure could not be replayed.
#[track_caller]
pub fn assert_keeps_promise(protocol: &Protocol, program: &Test, schedule: Schedule) {
    let judge = (Standard::promised_by(protocol), Limits::default());
    let sample = sample(protocol, program, judge, schedule);
    let name = &protocol.name;
    match (sample.failure, sample.unjudged) {
        (Some((violation, _)), _) => {
            panic!("{name} breaks its promise on\n\n{program}\n{violation}")
        }
        (_, (_, Some(reason))) if sample.is_unreplayed => {
            panic!("on {name}, {reason}\n\n{program}")
        }
        (_, (unjudged, limit)) if unjudged == sample.runs => {
            let reason = limit.unwrap_or(Incomplete::Size("the schedule has none"));
            panic!("no run on {name} could be judged: {reason}\n\n{program}")
        }
        _ => {}
    }
}

/// The settings of [`stress`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Stress {
    /// Equal seeds give equal results, on any number of threads.
    pub seed: u64,
    /// How many programs.
    pub programs: u64,
    /// How many runs of each.
    pub runs: u32,
    /// How large a program may be.
    pub size: Size,
    /// What the outcomes are held to, if not the protocol's promise.
    pub standard: Option<Standard>,
}

impl Default for Stress {
    fn default() -> Self {
        Self {
            seed: 0,
            programs: 1000,
            runs: Schedule::new(0).runs,
            size: Size::default(),
            standard: None,
        }
    }
}

/// The result of [`stress`]. It displays as a summary for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StressReport {
    /// The protocol's name.
    pub protocol: String,
    /// What the outcomes were held to.
    #[serde(serialize_with = "as_text")]
    pub model: Standard,
    /// The seed.
    pub seed: u64,
    /// How large a program could be.
    pub size: Size,
    /// `Holds` says only that these runs showed nothing wrong.
    pub verdict: Verdict,
    /// Why some runs were not made or not judged.
    pub reason: Option<String>,
    /// The programs that were run, up to the one that failed.
    pub programs: u64,
    /// Their runs.
    pub runs: u64,
    /// The runs that passed a limit of the machine or of the memory model.
    pub unjudged: u64,
    /// The steps of all runs.
    pub steps: u64,
    /// The time that it took.
    pub seconds: f64,
    /// The failure, on the shrunk test.
    pub violation: Option<Violation>,
    /// The shrunk test.
    pub shrunk: Option<Shrunk>,
}

/// A failure, made small.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shrunk {
    /// It displays as a `.litmus` file.
    #[serde(serialize_with = "as_text")]
    pub test: Test,
    /// Bounds within which [`crate::litmus`] finds the failure, if a short search did.
    pub bounds: Option<Bounds>,
}

fn as_text<S: Serializer>(value: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(value)
}

/// Runs random programs until one fails, and shrinks it. Of the options, those for threads,
/// interruption and progress apply.
pub fn stress(protocol: &Protocol, settings: Stress, options: &Options) -> StressReport {
    let started = Instant::now();
    let standard = settings.standard.unwrap_or(Standard::promised_by(protocol));
    let mut limits = Limits::default();
    limits.cancel = Some(&options.interrupted);
    let mut report = StressReport {
        protocol: protocol.name.clone(),
        model: standard,
        seed: settings.seed,
        size: settings.size,
        verdict: Verdict::Holds,
        reason: None,
        programs: 0,
        runs: 0,
        unjudged: 0,
        steps: 0,
        seconds: 0.0,
        violation: None,
        shrunk: None,
    };
    let run = |seed: u64| -> Option<(Sketch, Sample)> {
        let mut runner = TestRunner::new(ProptestConfig {
            rng_seed: RngSeed::Fixed(seed),
            ..ProptestConfig::default()
        });
        let sketch = sketches(settings.size, protocol.has_reductions())
            .new_tree(&mut runner)
            .ok()?
            .current();
        let runs = settings.runs;
        let sample = sample(
            protocol,
            &sketch.test_on(protocol),
            (standard, limits),
            Schedule { seed, runs },
        );
        Some((sketch, sample))
    };
    let (mut shape, size) = (Shape::default(), settings.size);
    (shape.gpus, shape.cus, shape.warps) = (size.gpus, size.cus, size.warps);
    let resources = ResourceLimits::new(options, "running random programs", shape);
    let mut rng = fastrand::Rng::with_seed(settings.seed);
    on_threads(options, || {
        for first in (0..settings.programs).step_by(BATCH as usize) {
            if resources.poll(report.steps, 0).is_err() {
                return;
            }
            let seeds = (0..BATCH.min(settings.programs - first)).map(|_| rng.u64(..));
            let seeds: Vec<u64> = seeds.collect();
            // Programs after the first that fails are never reported, and can be slow to judge.
            let failed = AtomicUsize::new(usize::MAX);
            let run_if_needed = |(index, seed)| {
                let ran = (index < failed.load(Ordering::Relaxed)).then(|| run(seed))??;
                if ran.1.failure.is_some() {
                    failed.fetch_min(index, Ordering::Relaxed);
                }
                Some(ran)
            };
            let seeds = seeds.into_par_iter().enumerate();
            let samples: Vec<_> = seeds.filter_map(run_if_needed).collect();
            for (sketch, sample) in samples {
                report.add(&sample);
                if let Some(found) = sample.failure {
                    let shrinker = Shrinker {
                        protocol,
                        options,
                        standard,
                        limits,
                        seed: settings.seed,
                        kind: found.0.kind,
                    };
                    let (test, violation, bounds) = shrinker.shrink(sketch, found);
                    (report.violation, report.shrunk) =
                        (Some(violation), Some(Shrunk { test, bounds }));
                    return;
                }
            }
        }
    });
    if options.interrupted.load(Ordering::Relaxed) {
        report.reason = Some(Incomplete::Cancelled.to_string());
    }
    report.verdict = match (&report.violation, &report.reason) {
        (Some(_), _) => Verdict::Violated,
        (_, Some(_)) => Verdict::Incomplete,
        _ => Verdict::Holds,
    };
    report.seconds = started.elapsed().as_secs_f64();
    report
}

impl StressReport {
    fn add(&mut self, sample: &Sample) {
        self.programs += 1;
        self.runs += sample.runs;
        self.steps += sample.steps;
        self.unjudged += sample.unjudged.0;
        let limit = sample.unjudged.1;
        let reason = limit.map(|limit| match sample.is_unreplayed {
            true => limit.to_string(),
            false => format!("a program is too large, for {limit}"),
        });
        self.reason = self.reason.take().or(reason);
    }
}

impl fmt::Display for StressReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let (Some(violation), Some(shrunk)) = (&self.violation, &self.shrunk) {
            writeln!(f, "{}\n{violation}", shrunk.test)?;
        }
        write!(
            f,
            "{} against {}: {}",
            self.protocol, self.model, self.verdict
        )?;
        match (&self.violation, &self.reason) {
            (Some(violation), _) => writeln!(f, " ({})", violation.kind)?,
            (_, Some(reason)) => writeln!(f, ": {reason}; {} runs were not judged", self.unjudged)?,
            _ => writeln!(f, " on these runs")?,
        }
        writeln!(
            f,
            "  {} programs, {} runs and {} steps from seed {} in {:.2} s",
            self.programs, self.runs, self.steps, self.seed, self.seconds
        )
    }
}
