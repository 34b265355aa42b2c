//! Protocols and systems side by side.

use std::ops::Range;

use cohesim_checker::Verdict;
use cohesim_timing::{Options, Run};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::analysis::{self, Difference, Profile};
use crate::format::{UNVERIFIED, printable, settings};
use crate::shards::Part;
use crate::{Error, Failure, Finding, Gate, Speedup, Standing, Trace, speedups};

/// Every workload on every contender, which is a protocol on a system. It displays as tables.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Every protocol that was asked for, timed or not.
    pub protocols: Vec<Standing>,
    /// By workload, by point of the sweep, and then by contender.
    pub runs: Vec<Run>,
    /// With several systems or a sweep: of the first contender, over each of the others.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub speedups: Vec<Speedup>,
    /// The runs that gave no figures.
    pub failures: Vec<Failure>,
    /// Why each run differs from the first of its workload, if the requests were analysed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differences: Option<Vec<Difference>>,
    /// What [`Comparison::judge`] found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    /// If only a shard of the runs was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) shard: Option<Part>,
    /// One for each run.
    #[serde(skip)]
    pub(crate) notes: Vec<Notes>,
    /// The runs that each workload has.
    #[serde(skip)]
    pub(crate) groups: Vec<Range<usize>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Notes {
    /// What tells the run from the others of its workload.
    pub label: String,
    /// The index of the run that it is measured against, which may be itself.
    pub baseline: usize,
    pub profile: Option<Profile>,
}

/// A run, with what the comparison knows of it.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub index: usize,
    pub run: &'a Run,
    pub label: &'a str,
    pub baseline: usize,
    pub profile: Option<&'a Profile>,
}

/// The protocol, and whatever else sets `run` apart.
pub(crate) fn label(run: &Run, all: &[Run]) -> String {
    let mut name = run.protocol.clone();
    if all.iter().any(|other| other.system != run.system) {
        name += &format!(" on {}", run.system);
    }
    name += &settings(&run.sweep);
    if !run.verified {
        name += &format!(" ({UNVERIFIED})");
    }
    printable(&name)
}

/// How many times as long the first time is. Equal times are alike even if both are zero.
pub(crate) fn ratio(time: f64, other: f64) -> f64 {
    if time == other { 1.0 } else { time / other }
}

impl Comparison {
    /// Each run belongs to the group of its number, and those numbers rise.
    pub(crate) fn new(protocols: Vec<Standing>, runs: Vec<(usize, Run)>) -> Self {
        let (numbers, runs): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let (mut groups, mut notes) = (Vec::new(), Vec::new());
        for group in numbers.chunk_by(|a, b| a == b) {
            let group = notes.len()..notes.len() + group.len();
            notes.extend(runs[group.clone()].iter().map(|run| Notes {
                label: label(run, &runs),
                baseline: group.start,
                profile: None,
            }));
            groups.push(group);
        }
        let mut comparison = Self {
            protocols,
            runs,
            speedups: Vec::new(),
            failures: Vec::new(),
            differences: None,
            gate: None,
            shard: None,
            notes,
            groups,
        };
        comparison.speedups = speedups::of(&comparison.workloads());
        comparison
    }

    /// The worst that came of its checks and its runs.
    pub fn verdict(&self) -> Verdict {
        let any = |verdict| self.protocols.iter().any(|it| it.verdict == verdict);
        if any(Finding::Violated) || !self.failures.is_empty() {
            Verdict::Violated
        } else if any(Finding::Incomplete) {
            Verdict::Incomplete
        } else {
            Verdict::Holds
        }
    }

    pub(crate) fn entry(&self, index: usize) -> Entry<'_> {
        let notes = &self.notes[index];
        Entry {
            index,
            run: &self.runs[index],
            label: &notes.label,
            baseline: notes.baseline,
            profile: notes.profile.as_ref(),
        }
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.runs.len()).map(|index| self.entry(index))
    }

    /// The runs of each workload.
    pub(crate) fn workloads(&self) -> Vec<Vec<Entry<'_>>> {
        let entries = |group: &Range<usize>| group.clone().map(|it| self.entry(it)).collect();
        self.groups.iter().map(entries).collect()
    }

    /// Analyses the requests in `traces`, which has one for each run.
    pub(crate) fn explain(&mut self, traces: &[Trace], options: &Options<'_>) -> Result<(), Error> {
        let sets = self.entries().into_group_map_by(|entry| entry.baseline);
        let sets = sets.into_iter().sorted_by_key(|set| set.0).collect_vec();
        let analysed = sets.par_iter().with_max_len(1);
        let analysed = analysed.map(|(_, set)| analysis::of_set(set, traces, options));
        let analysed: Vec<_> = analysed.collect::<Result<_, _>>()?;
        let mut differences = Vec::new();
        let analysed = analysed.into_iter().flatten();
        for (index, profile, difference) in analysed.sorted_by_key(|it| it.0) {
            self.notes[index].profile = Some(profile);
            differences.extend(difference);
        }
        self.differences = Some(differences);
        Ok(())
    }
}
