//! Litmus tests on a protocol: every interleaving on the real machines, held to a memory model.
//!
//! A [`world::World`] is one test in one [`placement`], with each step of a controller or a [`warp`]
//! worked out once. [`search`] explores it from cold and warm caches and under disturbances, making
//! only the moves that [`stubborn`] picks.

mod agents;
mod causes;
mod errands;
mod footprint;
mod graph;
mod moves;
mod outlook;
mod placement;
mod program;
mod search;
mod standard;
mod stubborn;
mod suite;
mod tables;
mod times;
mod trace;
mod walk;
mod warp;
mod world;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cohesim_models::{Incomplete, Judgement, Limits, Outcome, Test};
use cohesim_protocols::{Protocol, Shape};
use rayon::prelude::*;
use serde::Serialize;

pub(crate) use graph::{Edge, Graph, NodeId};
pub use standard::{Standard, UnknownStandard};
pub use suite::SuiteReport;
pub(crate) use tables::{Id, Interner};
pub(crate) use {moves::Stop, standard::forbidden, suite::run_suite, walk::Walker};

use crate::options::Options;
use crate::report::Violation;
use crate::transactions::Properties;
use crate::watch::Watch;
use footprint::Footprints;
use placement::Placement;
use search::{Findings, Task};
use standard::Expectation;
use world::World;

/// How much is tried around a test. Within these bounds every interleaving is explored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Bounds {
    /// How many threads may sit closer to another than their scopes demand. Above 0, all are also
    /// put together at each level, and the locations in one line and in one bank.
    pub sharing: usize,
    /// How many accesses may warm the caches before the test starts.
    pub warm: usize,
    /// How many evictions, loads by bystanders and lapses of time may disturb a run.
    pub disturbances: usize,
    /// If disturbances would add more states than about this to a placement, they are tried after
    /// fewer warming accesses, and not at all if even cold caches would take eight times as many.
    pub allowance: Option<u64>,
    /// The states of one search past which a test is incomplete.
    pub states: u64,
}

impl Default for Bounds {
    fn default() -> Self {
        Self {
            sharing: 1,
            warm: 2,
            disturbances: 1,
            allowance: Some(60_000),
            states: 3_000_000,
        }
    }
}

impl Bounds {
    /// The default, but from cold caches and with a smaller allowance if every test
    /// [has properties](Test::has_properties). Those are long, and every warming repeats them.
    #[doc(hidden)]
    pub fn for_tests(tests: &[Test]) -> Self {
        let mut bounds = Self::default();
        if !tests.is_empty() && tests.iter().all(Test::has_properties) {
            (bounds.warm, bounds.allowance) = (0, Some(10_000));
        }
        bounds
    }
}

/// How to run litmus tests on a protocol.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Trial<'a> {
    /// What the outcomes are held to, if not the protocol's promise.
    pub standard: Option<Standard>,
    /// How much is tried.
    pub bounds: Bounds,
    /// The limits on the memory model's own search.
    pub limits: Limits<'a>,
}

/// What a protocol does with one litmus test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LitmusReport {
    /// The outcomes that the protocol shows, and the truth of the test's claim about them.
    pub shown: Judgement,
    /// Those that the standard rules out.
    pub forbidden: BTreeSet<Outcome>,
    /// The outcomes that the standard allows and the protocol does not show.
    pub unseen: BTreeSet<Outcome>,
    /// Whether every fair run ends, if that is known.
    pub terminates: Option<bool>,
    /// What is known of a test with marks, assertions or warps.
    pub properties: Properties,
    /// A run to each forbidden outcome, and then to any fault, deadlock or hang.
    pub violations: Vec<Violation>,
    /// A run that never ends, through no fault of the protocol.
    pub endless: Option<Violation>,
    /// How many placements were tried.
    pub placements: usize,
    /// In how many of them every disturbance was tried.
    pub disturbed: usize,
    /// In how many that was done after every warming, within [`Bounds::allowance`].
    pub disturbed_from_every_start: usize,
    /// The sum over the placements.
    pub states: u64,
    /// The sum over the placements.
    pub time: Duration,
}

/// Runs each test on a protocol. Of the options, those for partial order reduction, threads,
/// memory, interruption and progress apply.
///
/// ```
/// use cohesim_checker::{Options, Trial, litmus};
/// use cohesim_models::{TestFile, Verdict};
/// use cohesim_protocols::Protocol;
///
/// let store_buffering = TestFile::find("SB".as_ref())[0].read()?;
/// let protocol = Protocol::load("mesi-tso")?;
/// let reports = litmus(&protocol, &[store_buffering], Trial::default(), &Options::default());
/// assert_eq!(reports[0].shown.verdict, Verdict::Holds);
/// assert!(reports[0].violations.is_empty());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn litmus(
    protocol: &Protocol,
    tests: &[Test],
    trial: Trial,
    options: &Options,
) -> Vec<LitmusReport> {
    let bench = Bench::new(protocol, trial, options);
    let run = |(index, test): (usize, &Test)| {
        let task = format!("{} ({} of {})", test.name, index + 1, tests.len());
        bench.run(test, &task)
    };
    on_threads(options, || tests.par_iter().enumerate().map(run).collect())
}

/// Where the system refuses new threads, rayon's shared ones do the work.
pub(crate) fn on_threads<T: Send>(options: &Options, work: impl FnOnce() -> T + Send) -> T {
    match (rayon::ThreadPoolBuilder::new().num_threads(options.threads)).build() {
        Ok(pool) => pool.install(work),
        Err(_) => work(),
    }
}

/// What the tests of one call share.
pub(crate) struct Bench<'a> {
    protocol: &'a Protocol,
    footprints: Footprints,
    trial: Trial<'a>,
    watch: Watch<'a>,
    states: AtomicU64,
    /// Whether a placement's search ends at its first forbidden outcome.
    pub stops_early: bool,
    /// The most states of one test, in equal shares for its placements.
    pub budget: u64,
    /// Whether the allowance is for a whole test, and not for each placement.
    shares_allowance: bool,
}

impl<'a> Bench<'a> {
    pub fn new(protocol: &'a Protocol, mut trial: Trial<'a>, options: &'a Options) -> Self {
        trial.limits.cancel = Some(&options.interrupted);
        let mut watch = Watch::new(options, "", Shape::default());
        watch.max_memory /= options.threads.max(1) as u64;
        Self {
            protocol,
            footprints: Footprints::new(protocol),
            trial,
            watch,
            states: AtomicU64::new(0),
            stops_early: false,
            budget: u64::MAX,
            shares_allowance: false,
        }
    }

    pub fn run(&self, test: &Test, task: &str) -> LitmusReport {
        let bounds = self.trial.bounds;
        let placements = placement::placements(self.protocol, test, bounds.sharing);
        self.run_in(test, placements, bounds, task)
    }

    /// Without `placements`, it has too many.
    fn run_in(
        &self,
        test: &Test,
        placements: Option<Vec<Placement>>,
        mut bounds: Bounds,
        task: &str,
    ) -> LitmusReport {
        let standard = (self.trial.standard).unwrap_or(Standard::promised_by(self.protocol));
        let expectation = match test.has_properties() {
            true => Expectation::of_runs(standard, test, bounds.states, self.watch.options),
            false => Expectation::new(standard, test, self.trial.limits),
        };
        let refusal = |limit| Findings {
            incomplete: Some(limit),
            ..Findings::default()
        };
        if let Some(placements) = placements.as_ref().filter(|_| self.shares_allowance) {
            bounds.allowance = bounds
                .allowance
                .map(|states| states / placements.len() as u64);
        }
        let search = |placement| {
            let started = Instant::now();
            let task = Task {
                footprints: &self.footprints,
                expectation: &expectation,
                bounds,
                stops_early: self.stops_early,
                budget: self.budget / placements.as_ref().map_or(1, Vec::len).max(1) as u64,
                watch: self.watch.doing(task),
                tally: &|more| self.states.fetch_add(more, Ordering::Relaxed) + more,
            };
            let attempt = |retries| {
                World::new(self.protocol, test, placement, bounds.disturbances, retries)
                    .map_or_else(refusal, |world| search::search(world, &task))
            };
            let mut findings = attempt(false);
            if findings.incomplete == Some(search::RUNAWAY) && self.protocol.uses.time {
                // What the real leases have shown stands, whatever shrunk ones show.
                let real = std::mem::replace(&mut findings, attempt(true));
                findings.outcomes.extend(real.outcomes);
                findings.endless = real.endless.or(findings.endless);
            }
            tracing::debug!(test.name, ?placement, findings.states, time = ?started.elapsed());
            (findings, started.elapsed())
        };
        let all: Vec<_> = match &placements {
            Some(placements) => placements.par_iter().map(search).collect(),
            None => {
                let limit = Incomplete::Size("it has more than 4096 placements");
                vec![(refusal(limit), Duration::ZERO)]
            }
        };
        self.gather(test, &expectation, all)
    }

    fn gather(
        &self,
        test: &Test,
        expectation: &Expectation,
        all: Vec<(Findings, Duration)>,
    ) -> LitmusReport {
        let (placements, time) = (all.len(), all.iter().map(|it| it.1).sum());
        let warmths = || all.iter().filter_map(|it| it.0.disturbed_after);
        let disturbed = warmths().count();
        let disturbed_from_every_start =
            warmths().filter(|&it| it == self.trial.bounds.warm).count();
        let mut sum = Findings {
            has_all_undisturbed: true,
            ..Findings::default()
        };
        let mut runs = BTreeMap::new();
        for (findings, _) in all {
            for (outcome, run) in findings.outcomes {
                runs.entry(outcome).or_insert(run);
            }
            sum.failure = sum.failure.or(findings.failure);
            sum.endless = sum.endless.or(findings.endless);
            sum.incomplete = sum.incomplete.or(findings.incomplete);
            sum.has_all_undisturbed &= findings.has_all_undisturbed;
            sum.states += findings.states;
        }
        if sum.failure.is_some() {
            let cause = match test.has_properties() {
                true => "the search ended at a violation",
                false => "the protocol failed",
            };
            sum.incomplete = sum.incomplete.or(Some(Incomplete::Size(cause)));
        }

        let outcomes: BTreeSet<Outcome> = runs.keys().cloned().collect();
        let (mut forbidden, mut violations) = (BTreeSet::new(), Vec::new());
        for (outcome, run) in runs {
            match expectation.allows(test, &outcome, self.trial.limits) {
                Ok(true) => {}
                Ok(false) => {
                    forbidden.insert(outcome);
                    violations.extend(run);
                }
                Err(limit) => sum.incomplete = sum.incomplete.or(Some(limit)),
            }
        }
        let hangs = (sum.failure.as_ref())
            .is_some_and(|it| matches!(it.kind, crate::Kind::Deadlock | crate::Kind::Livelock));
        let terminates = match hangs || sum.endless.is_some() {
            true => Some(false),
            false => sum.has_all_undisturbed.then_some(true),
        };
        violations.extend(sum.failure);
        let is_to_blame = sum
            .endless
            .as_ref()
            .map(|_| expectation.must_end(test, self.trial.limits));
        match is_to_blame {
            Some(Ok(true)) => violations.extend(sum.endless.take()),
            Some(Err(limit)) => sum.incomplete = sum.incomplete.or(Some(limit)),
            _ => {}
        }
        LitmusReport {
            unseen: match sum.incomplete {
                None => &expectation.allowed - &outcomes,
                Some(_) => BTreeSet::new(),
            },
            shown: Judgement::of_outcomes(test, outcomes, sum.incomplete),
            forbidden,
            terminates,
            properties: Properties::new(test, &violations, sum.incomplete.is_none(), false),
            violations,
            endless: sum.endless,
            placements,
            disturbed,
            disturbed_from_every_start,
            states: sum.states,
            time,
        }
    }
}
