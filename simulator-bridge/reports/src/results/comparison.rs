//! A comparison: each workload, timed on several configurations.
//!
//! A configuration is a protocol on a system, at one point of a sweep.

use std::hash::Hash;

use cohesim_checker::Verdict;
use cohesim_text::name::printable;
use cohesim_timing::{Options, Run};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::failure::Failure;
use super::gate::Gate;
use super::shard::ShardManifest;
use super::speedups::{self, Speedup};
use crate::analysis::difference::{Difference, ProfiledRun};
use crate::analysis::profile::Profile;
use crate::analysis::sentences;
use crate::check_status::{CheckStatus, CheckVerdict};
use crate::error::Error;
use crate::labels::{SweepPoint, UNBOUNDED, UNVERIFIED, settings_suffix};
use crate::parallel;
use crate::trace::reader::Trace;

/// The runs of every workload on every configuration. It displays as tables.
#[derive(Serialize)]
pub struct Comparison {
    /// Every protocol that was asked for, whether or not it was timed.
    pub(crate) protocols: Vec<CheckStatus>,
    /// The runs are in order of workload, then of sweep point, system and protocol.
    pub(crate) runs: Vec<Run>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) speedups: Vec<Speedup>,
    pub(crate) failures: Vec<Failure>,
    /// Why each run differs from its baseline, if the runs' traces were analysed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub differences: Option<Vec<Difference>>,
    /// The result of the regression gate, if one was applied.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<Gate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<ShardManifest>,
    /// If the comparison was cut short, how many runs it was to have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) planned_runs: Option<usize>,
    /// There is one annotation for each run.
    #[serde(skip)]
    pub(super) annotations: Vec<Annotation>,
    /// Whether the user has allowed runs that no certificate covers.
    #[serde(skip)]
    pub allows_unverified: bool,
}

/// What the comparison knows of a run beyond its figures.
pub(super) struct Annotation {
    /// The runs of one workload share this number.
    pub workload: usize,
    pub label: String,
    baseline: usize,
    profile: Option<Profile>,
    protocol_source: Option<String>,
}

/// A run, with its place in the comparison.
#[derive(Clone, Copy)]
pub struct LabelledRun<'a> {
    /// The run's index in the comparison.
    pub index: usize,
    /// The run's figures.
    pub run: &'a Run,
    /// The name of its configuration, which tells it from the other runs of its workload.
    pub label: &'a str,
    /// The index of the run that it is measured against, which may be its own.
    pub baseline: usize,
    /// This field and the next are known only from a trace.
    pub(crate) profile: Option<&'a Profile>,
    pub(crate) protocol_source: Option<&'a str>,
}

/// The protocol's name, and whatever else sets `run` apart, of which `sweep` has the swept values.
pub(crate) fn label(run: &Run, sweep: &SweepPoint, has_several_systems: bool) -> String {
    let mut label = run.protocol.clone();
    if has_several_systems {
        label += &format!(" on {}", run.system);
    }
    label += &settings_suffix(sweep);
    if run.is_incomplete() {
        label += " (incomplete)";
    } else if !run.verified {
        label += &format!(" ({UNVERIFIED})");
    }
    if !run.unbounded.is_empty() {
        label += &format!(" ({UNBOUNDED})");
    }
    printable(&label)
}

impl Comparison {
    /// Each run comes with the number of its workload, and those numbers must not fall.
    pub fn new(
        protocols: Vec<CheckStatus>,
        runs: Vec<(usize, Run)>,
        failures: Vec<Failure>,
    ) -> Self {
        // A sweep of a workload's own parameter gives each of its values a baseline of its own.
        let has_same_input = |a: &Run, b: &Run| a.workload_parameters == b.workload_parameters;
        Self {
            failures,
            ..Self::with_baselines(protocols, runs, has_same_input)
        }
    }

    /// The baseline of a run is the first run of its workload that `is_comparable` with it.
    pub(super) fn with_baselines(
        protocols: Vec<CheckStatus>,
        runs: Vec<(usize, Run)>,
        is_comparable: fn(&Run, &Run) -> bool,
    ) -> Self {
        let (workloads, runs): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let has_several_systems = !runs.iter().map(|run| &run.system).all_equal();
        let annotate = |(index, run): (usize, &Run)| {
            let first = workloads.partition_point(|&it| it < workloads[index]);
            let baseline = (first..index).find(|&it| is_comparable(&runs[it], run));
            Annotation {
                workload: workloads[index],
                label: label(run, &run.sweep, has_several_systems),
                baseline: baseline.unwrap_or(index),
                profile: None,
                protocol_source: None,
            }
        };
        Self {
            protocols,
            speedups: speedups::over_first(&runs, &workloads),
            annotations: runs.iter().enumerate().map(annotate).collect(),
            runs,
            failures: Vec::new(),
            differences: None,
            gate: None,
            shard: None,
            planned_runs: None,
            allows_unverified: false,
        }
    }

    /// Marks the comparison as one shard of a larger one, whose speed-ups it cannot know.
    pub fn mark_as_shard(&mut self, manifest: ShardManifest) {
        self.shard = Some(manifest);
        self.speedups.clear();
    }

    /// Marks the comparison as the part of one that had finished when it was stopped. Means over
    /// whichever runs those are would mislead, so it has none.
    pub fn mark_as_cut_short(&mut self, planned_runs: usize) {
        self.planned_runs = Some(planned_runs);
        self.speedups.clear();
    }

    /// The worst verdict of the checks and the runs.
    pub fn verdict(&self) -> Verdict {
        let any = |verdict| self.protocols.iter().any(|it| it.verdict == verdict);
        if any(CheckVerdict::Violated) || !self.failures.is_empty() {
            Verdict::Violated
        } else if any(CheckVerdict::Incomplete)
            || self.planned_runs.is_some()
            || !self.allows_unverified && self.runs.iter().any(Run::is_incomplete)
        {
            Verdict::Incomplete
        } else {
            Verdict::Holds
        }
    }

    pub(crate) fn labelled_runs(&self) -> Vec<LabelledRun<'_>> {
        let runs = self.runs.iter().zip(&self.annotations).enumerate();
        let runs = runs.map(|(index, (run, annotation))| LabelledRun {
            index,
            run,
            label: &annotation.label,
            baseline: annotation.baseline,
            profile: annotation.profile.as_ref(),
            protocol_source: annotation.protocol_source.as_deref(),
        });
        runs.collect()
    }

    fn grouped_by<'a, K: Hash + Eq>(
        &'a self,
        key: fn(&'a Annotation) -> K,
    ) -> Vec<Vec<LabelledRun<'a>>> {
        let mut groups = IndexMap::<_, Vec<_>>::new();
        for (run, annotation) in self.labelled_runs().into_iter().zip(&self.annotations) {
            groups.entry(key(annotation)).or_default().push(run);
        }
        groups.into_values().collect()
    }

    pub(crate) fn by_workload(&self) -> Vec<Vec<LabelledRun<'_>>> {
        self.grouped_by(|it| it.workload)
    }

    /// The runs that share each label, which are those of one configuration.
    pub(crate) fn by_configuration(&self) -> Vec<Vec<LabelledRun<'_>>> {
        self.grouped_by(|it| &it.label)
    }

    /// The runs that share each baseline, with the baseline first.
    pub fn by_baseline(&self) -> Vec<Vec<LabelledRun<'_>>> {
        self.grouped_by(|it| it.baseline)
    }

    /// Profiles each run, and finds how it differs from its baseline. `traces` has one for each run.
    pub fn explain(&mut self, traces: &[Trace], options: &Options<'_>) -> Result<(), Error> {
        let analysed = parallel::try_map(&self.by_baseline(), |group| {
            let profile = |it: usize| {
                let (label, run) = (&self.annotations[it].label, &self.runs[it]);
                ProfiledRun::new(it, label, run, &traces[it], options)
            };
            let baseline = profile(group[0].index)?;
            let mut analysed = parallel::try_map(&group[1..], |other| {
                let run = profile(other.index)?;
                let mut difference = Difference::new([&baseline, &run], options)?;
                difference.sentences = sentences::describe(&difference, [&baseline, &run]);
                Ok::<_, Error>((run.index, run.profile, Some(difference)))
            })?;
            analysed.push((baseline.index, baseline.profile, None));
            Ok::<_, Error>(analysed)
        })?;
        let mut differences = Vec::from_iter(self.runs.iter().map(|_| None));
        for (index, profile, difference) in analysed.into_iter().flatten() {
            let annotation = &mut self.annotations[index];
            annotation.protocol_source = Some(traces[index].header().protocol.source.clone());
            (annotation.profile, differences[index]) = (Some(profile), difference);
        }
        self.differences = Some(differences.into_iter().flatten().collect());
        Ok(())
    }
}
