//! Differential profiling: how a run differs from its baseline.
//!
//! Every pair in this module has the baseline first.

use cohesim_timing::{Options, Run};
use serde::Serialize;

use super::breakdown::{Category, Change, Component, Effect};
use super::effects::{self, InFlight};
use super::lines::{self, LineLatencies, LineProfile};
use super::matching::{self, Matching};
use super::path_difference::PathDifference;
use super::profile::Profile;
use super::profiler;
use crate::error::Error;
use crate::noise::is_within_noise;
use crate::prose::Prose;
use crate::trace::reader::Trace;

/// A run of a comparison, whose trace has been profiled.
pub struct ProfiledRun<'a> {
    /// The run's index in the comparison.
    pub index: usize,
    label: &'a str,
    /// The figures of the trace's run, with those of its other seeds.
    pub run: &'a Run,
    pub trace: &'a Trace,
    pub profile: Profile,
    lines: LineLatencies,
}

impl<'a> ProfiledRun<'a> {
    pub fn new(
        index: usize,
        label: &'a str,
        run: &'a Run,
        trace: &'a Trace,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let (profile, lines) = profiler::profile(&trace.select_all(), options)?;
        Ok(Self {
            index,
            label,
            run,
            trace,
            profile,
            lines,
        })
    }
}

/// Where the difference between a run and its baseline comes from. It displays as sentences and
/// the tables behind them.
#[derive(Serialize)]
pub struct Difference {
    pub(crate) workload: String,
    /// The run's label.
    #[serde(rename = "contender")]
    pub(crate) configuration: String,
    /// The baseline's label.
    pub(crate) baseline: String,
    /// The run's index in the comparison.
    pub(crate) run: usize,
    baseline_run: usize,
    /// The other fields in plain words. [`super::sentences::describe`] gives them.
    pub(crate) sentences: Vec<Prose>,
    /// The run time, which the fields that begin with its name split.
    pub(crate) time: Change,
    /// Whether noise alone could make that change, which then has no causes.
    pub(crate) within_noise: bool,
    pub(crate) time_by_cause: Vec<Effect>,
    pub(crate) time_by_phase: Vec<Change>,
    pub(crate) time_by_kernel: Vec<Change>,
    /// It is absent if a trace is of version 1, and `time_by_cause` is then an estimate.
    pub(crate) critical_path: Option<PathDifference>,
    pub(crate) in_flight: Option<InFlight>,
    /// The summed latency of all requests, which the next three fields split.
    pub(crate) latency: Change,
    pub(crate) latency_by_cause: Vec<Change>,
    latency_by_stage: Vec<Change>,
    pub(crate) latency_by_buffer: Vec<Change>,
    pub(crate) worst_lines: Vec<LineProfile>,
    pub(crate) all_lines_followed: bool,
    pub(crate) matching: Option<Matching>,
    /// Why the requests could not be matched.
    pub(crate) not_matched: Option<&'static str>,
}

impl Difference {
    pub(crate) fn new(
        pair @ [baseline, run]: [&ProfiledRun<'_>; 2],
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let (runs, profiles) = (pair.map(|it| it.run), pair.map(|it| &it.profile));
        let time = Change::new(
            Category::RunTime,
            runs.map(|it| it.kernels),
            runs.map(|it| it.nanoseconds),
        );
        let latency = Change::new(
            Category::Latency,
            profiles.map(|it| it.requests),
            profiles.map(|it| it.summed_nanoseconds),
        );
        let split = |whole: &Change, breakdown: fn(&Profile) -> &[Component]| {
            whole.split(profiles.map(breakdown))
        };
        let matching = match_requests(pair.map(|it| it.trace), options)?;
        let time_by_phase = split(&time, |it| &it.time_by_phase);
        let kernels = profiles.map(|it| &it.kernels[..]);
        let (mut time_by_cause, in_flight) = effects::attribute(kernels, &time_by_phase, &time);
        let mut critical_path = None;
        if let [Some(old), Some(new)] = profiles.map(|it| it.critical_path.as_ref()) {
            let rules = pair.map(|it| it.trace.header().protocol.issue);
            let difference = critical_path.insert(PathDifference::new([old, new], &time));
            time_by_cause = difference.effects([old, new], profiles, rules, &time);
        }
        let within_noise = is_within_noise(runs[0], runs[1]);
        if within_noise {
            time_by_cause.clear();
        }
        // Requests may get faster while the run gets slower, and those that do explain nothing.
        let has_changed = time.change_nanoseconds != 0.0;
        let direction = if has_changed { &time } else { &latency }.direction();
        Ok(Self {
            workload: runs[1].workload.clone(),
            configuration: run.label.to_owned(),
            baseline: baseline.label.to_owned(),
            run: run.index,
            baseline_run: baseline.index,
            sentences: Vec::new(),
            within_noise,
            time_by_cause,
            critical_path,
            time_by_phase,
            time_by_kernel: split(&time, |it| &it.time_by_kernel),
            time,
            in_flight,
            latency_by_cause: split(&latency, |it| &it.by_cause),
            latency_by_stage: split(&latency, |it| &it.by_stage),
            latency_by_buffer: split(&latency, |it| &it.by_buffer),
            worst_lines: worst_lines(pair, direction, options)?,
            latency,
            all_lines_followed: profiles.iter().all(|it| it.all_lines_followed),
            not_matched: matching.as_ref().err().copied(),
            matching: matching.ok(),
        })
    }
}

/// Cache lines of different sizes cannot be paired.
fn have_same_line_size([baseline, run]: [&Trace; 2]) -> bool {
    baseline.header().system.line_bytes == run.header().system.line_bytes
}

/// The cache lines whose summed latency changes most in `direction`.
fn worst_lines(
    [baseline, run]: [&ProfiledRun<'_>; 2],
    direction: f64,
    options: &Options<'_>,
) -> Result<Vec<LineProfile>, Error> {
    if !have_same_line_size([baseline.trace, run.trace]) {
        return Ok(Vec::new());
    }
    let before = |address| Some(baseline.trace.nanoseconds(baseline.lines.cycles(address)?));
    let worst = run.lines.worst(&|address, cycles| {
        Some(direction * (run.trace.nanoseconds(cycles) - before(address)?))
    });
    let mut lines = lines::profile(&run.trace.select_all(), &worst, options)?;
    for line in &mut lines {
        line.baseline_nanoseconds = before(line.address);
    }
    Ok(lines)
}

/// The inner error is the reason why the requests of these traces have no meaningful pairing.
fn match_requests(
    traces @ [baseline, run]: [&Trace; 2],
    options: &Options<'_>,
) -> Result<Result<Matching, &'static str>, Error> {
    if baseline.workload_mismatch(run).is_some() {
        return Ok(Err("the workloads differ"));
    } else if !have_same_line_size(traces) {
        return Ok(Err("the lines differ in size"));
    }
    let matching = matching::join(traces, options)?;
    // After one more turn of a spin loop, a warp's instructions would pair with the wrong ones.
    let has_diverged = matching.unmatched + matching.baseline_unmatched > 0;
    if has_diverged && run.buffers.iter().any(|buffer| buffer.tracked) {
        return Ok(Err(
            "the workload's path depends on the values that it reads",
        ));
    }
    Ok(Ok(matching))
}
