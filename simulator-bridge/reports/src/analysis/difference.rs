//! How a run differs from its baseline.

use cohesim_timing::Options;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::effects::{self, Effect, InFlight};
use super::lines::{self, Line};
use super::matching::{self, Matching};
use super::profile::Part;
use super::tally::{Sum, by_name};
use super::{Side, sentences};
use crate::Error;

/// Where the difference between a run and its baseline comes from. It displays as sentences and
/// the tables behind them.
#[derive(Clone, Debug, Serialize)]
pub struct Difference {
    pub(crate) workload: String,
    pub(crate) contender: String,
    pub(crate) baseline: String,
    /// These two are indices of the comparison's runs.
    pub(crate) run: usize,
    pub(crate) baseline_run: usize,
    pub(crate) sentences: Vec<String>,
    /// The run time, which the next three split.
    pub(crate) time: Change,
    pub(crate) time_by_cause: Vec<Effect>,
    pub(crate) time_by_phase: Vec<Change>,
    pub(crate) time_by_kernel: Vec<Change>,
    pub(crate) in_flight: Option<InFlight>,
    /// The sum over all requests, which the next three split.
    pub(crate) latency: Change,
    pub(crate) latency_by_cause: Vec<Change>,
    pub(crate) latency_by_stage: Vec<Change>,
    pub(crate) latency_by_buffer: Vec<Change>,
    pub(crate) worst_lines: Vec<Line>,
    pub(crate) all_lines_followed: bool,
    pub(crate) matching: Option<Matching>,
    /// Why there is no matching.
    pub(crate) not_matched: Option<&'static str>,
}

/// A part on both sides.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Change {
    pub name: String,
    #[serde(skip)]
    pub label: String,
    pub baseline_count: u64,
    pub count: u64,
    pub baseline_nanoseconds: f64,
    pub nanoseconds: f64,
    pub change_nanoseconds: f64,
}

/// Pairs parts by name, and puts first those that go farthest in `direction`.
fn changes(sides: [&[Part]; 2], direction: f64) -> Vec<Change> {
    let mut changes = IndexMap::<&str, Change>::new();
    for (side, parts) in sides.into_iter().enumerate() {
        for part in parts {
            let it = changes.entry(&part.name).or_default();
            (it.name, it.label) = (part.name.clone(), part.label.clone());
            *[&mut it.baseline_count, &mut it.count][side] = part.count;
            *[&mut it.baseline_nanoseconds, &mut it.nanoseconds][side] = part.nanoseconds;
            it.change_nanoseconds = it.nanoseconds - it.baseline_nanoseconds;
        }
    }
    let size = |it: &Change| direction * it.change_nanoseconds + 0.0;
    let changes = changes.into_values();
    changes
        .sorted_by(|a, b| size(b).total_cmp(&size(a)))
        .collect()
}

fn part(name: &str, label: &str, count: u64, nanoseconds: f64) -> Part {
    Part {
        name: name.to_owned(),
        label: label.to_owned(),
        count,
        nanoseconds,
    }
}

/// The phase in which requests are in flight.
pub const BODY: &str = "requests";

impl Side<'_> {
    fn phases(&self) -> Vec<Part> {
        let (run, [start, body, end]) = (self.entry.run, self.profile.phases);
        let host = run.nanoseconds - run.kernel_nanoseconds;
        let phases = [
            ("host", "copies and host work", host),
            ("launch", "kernel start", start),
            (BODY, "requests", body),
            ("finish", "kernel end", end),
        ];
        let parts = phases.map(|(name, label, time)| part(name, label, run.kernels, time));
        parts.into()
    }

    fn kernels(&self) -> Vec<Part> {
        let launches = self.trace.launches.iter().enumerate().map(|(index, it)| {
            let cycles = it.ended - it.began;
            (self.trace.kernel_name(index), Sum { count: 1, cycles })
        });
        by_name(self.trace, launches)
    }
}

/// Lines of different sizes cannot be paired.
fn have_same_lines([old, new]: [Side<'_>; 2]) -> bool {
    old.trace.header().system.line_bytes == new.trace.header().system.line_bytes
}

fn worst_lines(
    sides @ [old, new]: [Side<'_>; 2],
    direction: f64,
    options: &Options<'_>,
) -> Result<Vec<Line>, Error> {
    if !have_same_lines(sides) {
        return Ok(Vec::new());
    }
    let before = |address| Some(old.trace.nanoseconds(old.lines.of(address)?));
    let worst = new.lines.worst(|address, cycles| {
        Some(direction * (new.trace.nanoseconds(cycles) - before(address)?))
    });
    let mut lines = lines::describe(&new.trace.all(), &worst, options)?;
    for line in &mut lines {
        line.baseline_nanoseconds = before(line.address);
    }
    Ok(lines)
}

fn matching(
    sides @ [old, new]: [Side<'_>; 2],
    options: &Options<'_>,
) -> Result<Result<Matching, &'static str>, Error> {
    let [ours, theirs] = sides.map(|it| &it.trace.header().workload);
    if ours.unlike(theirs).is_some() {
        return Ok(Err("the workloads differ"));
    } else if !have_same_lines(sides) {
        return Ok(Err("the lines differ in size"));
    }
    let matching = matching::of([old.trace, new.trace], options)?;
    // After one more turn of a spin loop, a warp's instructions would pair with the wrong ones.
    let has_parted = matching.unmatched + matching.baseline_unmatched > 0;
    Ok(
        match has_parted && new.trace.buffers.iter().any(|it| it.tracked) {
            true => Err("the workload's path depends on the values that it reads"),
            false => Ok(matching),
        },
    )
}

impl Difference {
    /// The baseline comes first.
    pub(super) fn new(
        sides @ [old, new]: [Side<'_>; 2],
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let split = |parts: fn(&Side<'_>) -> Vec<Part>, direction| {
            changes([&parts(&old), &parts(&new)], direction)
        };
        let whole = |whole: fn(&Side<'_>) -> Vec<Part>| split(whole, 1.0).remove(0);
        let time = whole(|it| {
            let run = it.entry.run;
            vec![part("time", "run time", run.kernels, run.nanoseconds)]
        });
        let latency = whole(|it| {
            let (count, sum) = (it.profile.requests, it.profile.summed_nanoseconds);
            vec![part("latency", "summed latency", count, sum)]
        });
        let [longer, later] = [&time, &latency].map(Change::direction);
        let matching = matching(sides, options)?;
        let time_by_phase = split(|it| it.phases(), longer);
        let kernels = sides.map(|it| &it.profile.kernels[..]);
        let (time_by_cause, in_flight) = effects::of(kernels, &time_by_phase, longer);
        let mut difference = Self {
            workload: new.entry.run.workload.clone(),
            contender: new.entry.label.to_owned(),
            baseline: old.entry.label.to_owned(),
            run: new.entry.index,
            baseline_run: old.entry.index,
            sentences: Vec::new(),
            time,
            time_by_cause,
            time_by_phase,
            time_by_kernel: split(|it| it.kernels(), longer),
            in_flight,
            latency,
            latency_by_cause: split(|it| it.profile.by_cause.clone(), later),
            latency_by_stage: split(|it| it.profile.by_stage.clone(), later),
            latency_by_buffer: split(|it| it.profile.by_buffer.clone(), later),
            worst_lines: worst_lines(sides, later, options)?,
            all_lines_followed: old.lines.is_whole() && new.lines.is_whole(),
            not_matched: matching.as_ref().err().copied(),
            matching: matching.ok(),
        };
        difference.sentences = sentences::of(&difference, sides);
        Ok(difference)
    }
}

impl Change {
    /// 1 or -1.
    pub fn direction(&self) -> f64 {
        self.change_nanoseconds.signum()
    }
}
