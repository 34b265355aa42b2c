//! The built-in suite and the variants, as part of a full check.

use cohesim_models::{Instruction, Test, TestFile};
use cohesim_protocols::{Protocol, Shape};
use rayon::prelude::*;

use super::placements::{crowded, placements};
use super::results::LitmusReport;
use super::runner::{Runner, Trial};
use crate::report::{CheckFailure, SuiteReport};
use crate::settings::{Bounds, Options, on_threads};

/// The allowance for disturbances that a test's placements share, which keeps a check short.
const ALLOWANCE: u64 = 30_000;

impl SuiteReport {
    /// The counts, as a checkpoint keeps them.
    pub(crate) fn counts(&self) -> (usize, usize, usize, u64) {
        (self.tests, self.placements, self.disturbed, self.states)
    }

    pub(crate) fn set_counts(&mut self, counts: (usize, usize, usize, u64)) {
        (self.tests, self.placements, self.disturbed, self.states) = counts;
        self.bounds.allowance = Some(ALLOWANCE);
    }
}

/// The tests of a full check, which are the built-in suite and then the variants, with the index of
/// the first variant.
pub fn suite_files() -> (Vec<TestFile>, usize) {
    let mut files = TestFile::suite();
    let first_variant = files.len();
    files.extend(TestFile::variants());
    (files, first_variant)
}

/// Runs the tests that `summary` does not count yet, and now and then reports to `on_progress`. `listed` are the
/// shapes of the check.
pub fn run_suite(
    protocol: &Protocol,
    listed: &[Shape],
    options: &Options,
    summary: &mut SuiteReport,
    on_progress: &mut dyn FnMut(&SuiteReport) -> Result<(), CheckFailure>,
) -> Result<(), CheckFailure> {
    let (files, first_variant) = suite_files();
    let tests = files.iter().map(TestFile::read);
    let mut tests: Vec<Test> = (tests.collect::<Result<_, _>>()).map_err(|error| {
        CheckFailure::Incomplete(format!("the litmus suite is unreadable: {error}"))
    })?;
    // A test has unbounded queues, so a loop could pile up the messages that finite ones hold back.
    if listed.iter().any(|shape| shape.queue != 0) {
        let variants = tests.split_off(first_variant).into_iter();
        tests.extend(variants.filter(|it| !it.writes_in_a_loop()));
    }
    if protocol.has_cores() {
        tests.extend(with_cores(&tests[..first_variant]));
    }
    if protocol.has_reductions() {
        tests.extend(Vec::from_iter(
            tests[..first_variant].iter().map(Test::with_reductions),
        ));
    }
    let trial = Trial {
        bounds: summary.bounds,
        ..Trial::default()
    };
    let mut runner = Runner::new(protocol, trial, options);
    (runner.stops_early, runner.shares_allowance) = (true, true);
    let run = |&(index, test): &(usize, &Test)| {
        let task = format!("litmus test {}", test.name);
        match index < first_variant {
            true => runner.run(test, &task),
            false => run_variant(&runner, test, &task),
        }
    };
    // A few at a time, so that a failure ends the check soon and always at the same test.
    let rest: Vec<_> = tests.iter().enumerate().skip(summary.tests).collect();
    for tests in rest.chunks(4 * options.threads.max(1)) {
        let reports: Vec<LitmusReport> =
            on_threads(options, || tests.par_iter().map(run).collect());
        for ((_, test), mut report) in tests.iter().zip(reports) {
            if !report.violations.is_empty() {
                return Err(CheckFailure::Violated(Box::new(
                    report.violations.remove(0),
                )));
            } else if let Some(limit) = report.shown.incomplete {
                return Err(CheckFailure::Incomplete(format!(
                    "in the litmus test {}, {limit}",
                    test.name
                )));
            }
            summary.tests += 1;
            summary.placements += report.placements;
            summary.disturbed += report.disturbed;
            summary.states += report.states;
        }
        on_progress(summary)?;
    }
    Ok(())
}

/// The tests whose threads all suit cores, with each thread in turn on a core, and with all.
fn with_cores(suite: &[Test]) -> Vec<Test> {
    let suits_cores = |test: &&Test| test.threads.iter().all(|it| it.suits_a_core());
    let mut all = Vec::new();
    for test in suite.iter().filter(suits_cores) {
        let one_each = (0..test.threads.len())
            .map(|core| (format!("core{core}"), test.on_cores(|it| it == core)));
        for (suffix, mut moved) in one_each.chain([("cores".to_owned(), test.on_cores(|_| true))]) {
            moved.name += &format!("+{suffix}");
            all.push(moved);
        }
    }
    all
}

/// A variant names all that takes part in it, so it needs no disturbance. Many threads that write
/// make many states, and get a shorter warm-up.
fn run_variant(runner: &Runner<'_>, test: &Test, task: &str) -> LitmusReport {
    let writes = |it: &Instruction| it.operation().is_some_and(|(kind, ..)| kind.writes());
    let writers = (test.threads.iter()).filter(|thread| thread.code.iter().any(writes));
    let is_large = test.threads.len() > 2 && writers.count() > 1;
    let bounds = Bounds {
        warm: if is_large { 1 } else { 2 },
        disturbances: 0,
        ..runner.trial.bounds
    };
    let placements = placements(runner.protocol, test, 0).map(|apart| {
        let crowded = crowded(runner.protocol, &apart[0], test.locations.len());
        [apart, crowded].concat()
    });
    runner.run_in(test, placements, bounds, task)
}
