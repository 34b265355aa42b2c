//! Running litmus tests on a protocol: one search for each placement, and one report of them all.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use cohesim_models::{Incomplete, Judgement, Limits, Outcome, Test};
use cohesim_protocols::{Protocol, Shape};
use rayon::prelude::*;

use super::oracle::Oracle;
use super::placements::placements;
use super::properties::Properties;
use super::results::LitmusReport;
use super::standard::Standard;
use crate::engines::por::{
    self, Disturbance, Findings, FlatSystem, Footprints, Leases, Task, UNREPLAYED,
};
use crate::model::drivers::given_program::Placement;
use crate::report::Kind;
use crate::settings::{Bounds, Options, ResourceLimits, on_threads};

/// The states in which real leases may show a failure that shrunk ones only suggest.
const STATES_TO_CONFIRM: u64 = 500_000;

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
    let runner = Runner::new(protocol, trial, options);
    let run = |(index, test): (usize, &Test)| {
        let task = format!("{} ({} of {})", test.name, index + 1, tests.len());
        runner.run(test, &task)
    };
    on_threads(options, || tests.par_iter().enumerate().map(run).collect())
}

/// Runs tests, and holds what those of one call share.
pub struct Runner<'a> {
    pub protocol: &'a Protocol,
    footprints: Footprints,
    pub trial: Trial<'a>,
    resources: ResourceLimits<'a>,
    states: AtomicU64,
    /// Whether a placement's search ends at its first forbidden outcome.
    pub stops_early: bool,
    /// The most states of one test, in equal shares for its placements.
    pub budget: u64,
    /// Whether the allowance is for a whole test, and not for each placement.
    pub shares_allowance: bool,
    /// The disturbances of every run.
    pub disturbances: Vec<Disturbance>,
}

impl<'a> Runner<'a> {
    pub fn new(protocol: &'a Protocol, mut trial: Trial<'a>, options: &'a Options) -> Self {
        trial.limits.cancel = Some(&options.interrupted);
        let mut resources = ResourceLimits::new(options, "", Shape::default());
        resources.max_memory /= options.threads.max(1) as u64;
        Self {
            protocol,
            footprints: Footprints::new(protocol),
            trial,
            resources,
            states: AtomicU64::new(0),
            stops_early: false,
            budget: u64::MAX,
            shares_allowance: false,
            disturbances: Vec::new(),
        }
    }

    pub fn run(&self, test: &Test, task: &str) -> LitmusReport {
        let bounds = self.trial.bounds;
        let placements = placements(self.protocol, test, bounds.sharing);
        self.run_in(test, placements, bounds, task)
    }

    /// Searches a test in some placements, which are `None` if it has more than the limit.
    pub fn run_in(
        &self,
        test: &Test,
        placements: Option<Vec<Placement>>,
        mut bounds: Bounds,
        task: &str,
    ) -> LitmusReport {
        let standard = (self.trial.standard).unwrap_or(Standard::promised_by(self.protocol));
        let oracle = match test.has_properties() {
            true => Oracle::of_runs(standard, test, bounds.states, self.resources.options),
            false => Oracle::new(standard, test, self.trial.limits),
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
                observed: &oracle.observed,
                suspect: &|outcome| oracle.suspect(test, outcome),
                bounds,
                disturbances: &self.disturbances,
                stops_early: self.stops_early,
                budget: self.budget / placements.as_ref().map_or(1, Vec::len).max(1) as u64,
                resources: self.resources.doing(task),
                count_states: &|more| self.states.fetch_add(more, Ordering::Relaxed) + more,
            };
            let findings = self.search(test, placement, task);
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
        self.gather(test, &oracle, all)
    }

    fn search(&self, test: &Test, placement: &Placement, mut task: Task<'_>) -> Findings {
        let attempt = |leases, task: &Task<'_>| {
            FlatSystem::new(
                self.protocol,
                test,
                placement,
                task.bounds.disturbances,
                leases,
            )
            .map_or_else(refusal, |flat| por::search(flat, task))
        };
        let mut findings = attempt(Leases::for_test(test), &task);
        if findings.ran_away && self.protocol.uses.time {
            // What the real leases have shown stands, whatever shrunk ones show.
            let mut exact = std::mem::replace(&mut findings, attempt(Leases::Shrunk, &task));
            exact.states = 0;
            findings.add_runs(exact);
        }
        if findings.has_unreplayed && self.protocol.uses.time {
            (task.stops_early, task.budget) = (true, task.budget.min(STATES_TO_CONFIRM));
            findings.add_runs(attempt(Leases::Normalised, &task));
        }
        findings
    }

    fn gather(&self, test: &Test, oracle: &Oracle, all: Vec<(Findings, Duration)>) -> LitmusReport {
        let (placements, time) = (all.len(), all.iter().map(|it| it.1).sum());
        let warm_ups = || all.iter().filter_map(|it| it.0.disturbed_after);
        let disturbed = warm_ups().count();
        let disturbed_from_every_start = warm_ups()
            .filter(|&it| it == self.trial.bounds.warm)
            .count();
        let mut sum = Findings {
            has_all_undisturbed: true,
            ..Findings::default()
        };
        for (findings, _) in all {
            sum.suspects_endless |= findings.suspects_endless;
            sum.incomplete = sum.incomplete.or(findings.incomplete);
            sum.has_all_undisturbed &= findings.has_all_undisturbed;
            sum.add_runs(findings);
        }
        if sum.failure.is_some() {
            let cause = match test.has_properties() {
                true => "the search ended at a violation",
                false => "the protocol failed",
            };
            sum.incomplete = sum.incomplete.or(Some(Incomplete::Size(cause)));
        }

        let outcomes: BTreeSet<Outcome> = sum.outcomes.keys().cloned().collect();
        let (mut forbidden, mut violations) = (BTreeSet::new(), Vec::new());
        for (outcome, run) in std::mem::take(&mut sum.outcomes) {
            match oracle.allows(test, &outcome, self.trial.limits) {
                Ok(true) => {}
                Ok(false) => {
                    forbidden.insert(outcome);
                    violations.extend(run);
                }
                Err(limit) => sum.incomplete = sum.incomplete.or(Some(limit)),
            }
        }
        let hangs = (sum.failure.as_ref())
            .is_some_and(|it| matches!(it.kind, Kind::Deadlock | Kind::Livelock));
        let terminates = match hangs || sum.endless.is_some() {
            true => Some(false),
            false => (sum.has_all_undisturbed && !sum.suspects_endless).then_some(true),
        };
        violations.extend(sum.failure);
        let may_not_end = sum.endless.is_some() || sum.suspects_endless;
        match may_not_end.then(|| oracle.must_end(test, self.trial.limits)) {
            Some(Ok(true)) if sum.endless.is_some() => violations.extend(sum.endless.take()),
            Some(Ok(true)) => sum.incomplete = sum.incomplete.or(Some(UNREPLAYED)),
            Some(Err(limit)) => sum.incomplete = sum.incomplete.or(Some(limit)),
            _ => {}
        }
        LitmusReport {
            unseen: match sum.incomplete {
                None => &oracle.allowed - &outcomes,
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

/// The findings of a search that a limit keeps from starting.
fn refusal(limit: Incomplete) -> Findings {
    Findings {
        incomplete: Some(limit),
        ..Findings::default()
    }
}
