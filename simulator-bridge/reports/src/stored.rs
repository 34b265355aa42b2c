//! Comparing runs from their traces.

use std::path::Path;

use cohesim_timing::Options;
use itertools::Itertools;

use crate::format::printable;
use crate::{Comparison, Error, Standing, Trace};

/// Which traces may be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workloads {
    /// Each with the first of its own workload. One that has no such partner is refused.
    Same,
    /// Each with the first, whatever their workloads.
    Any,
}

fn unlike(trace: &Trace, other: &Trace) -> Option<String> {
    trace.header().workload.unlike(&other.header().workload)
}

/// The number of each trace's workload.
fn groups(traces: &[Trace]) -> Result<Vec<usize>, Error> {
    let first = |trace| traces.iter().position(|it| unlike(it, trace).is_none());
    let groups = traces.iter().filter_map(first).collect_vec();
    let counts = groups.iter().counts();
    let Some(alone) = groups
        .iter()
        .rposition(|it| counts[it] == 1 && counts.len() > 1)
    else {
        return Ok(groups);
    };
    let other = usize::from(alone == 0);
    let [first, second] = [other.min(alone), other.max(alone)].map(|it| &traces[it]);
    Err(Error::Unfit(printable(&format!(
        "{} and {} are of different workloads: {}; --different-workloads compares them anyway",
        first.path().display(),
        second.path().display(),
        unlike(first, second).unwrap_or_default()
    ))))
}

/// Two protocols of one name are told apart by their traces.
fn standings(traces: &[Trace]) -> Vec<Standing> {
    let mut distinct: Vec<(&Standing, &Trace)> = Vec::new();
    for trace in traces {
        let standing = &trace.header().protocol.standing;
        if distinct.iter().all(|it| it.0 != standing) {
            distinct.push((standing, trace));
        }
    }
    let named = |&(standing, trace): &(&Standing, &Trace)| {
        let mut standing = standing.clone();
        if distinct
            .iter()
            .filter(|it| it.0.name == standing.name)
            .count()
            > 1
        {
            standing.name += &format!(" in {}", trace.path().display());
        }
        standing
    };
    distinct.iter().map(named).collect()
}

/// Files of one name are told by their folders, which then stay the same from workload to workload.
fn places(traces: &[Trace]) -> Vec<&Path> {
    let paths = traces.iter().map(Trace::path);
    let folders = paths.clone().filter_map(Path::parent);
    let folders = folders
        .filter(|it| !it.as_os_str().is_empty())
        .collect_vec();
    match folders.len() == traces.len() && paths.clone().map(Path::file_name).all_equal() {
        true => folders,
        false => paths.collect(),
    }
}

impl Comparison {
    /// Gives the figures of the traces' runs, and explains how each differs from its baseline.
    pub fn of_traces(
        traces: Vec<Trace>,
        workloads: Workloads,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let groups = match workloads {
            Workloads::Same => groups(&traces)?,
            Workloads::Any => vec![0; traces.len()],
        };
        let sorted = groups.into_iter().zip(traces).sorted_by_key(|it| it.0);
        let (groups, traces): (Vec<_>, Vec<_>) = sorted.unzip();
        let runs = traces.iter().map(|trace| trace.run().clone());
        let mut comparison = Self::new(standings(&traces), groups.into_iter().zip(runs).collect());
        for group in comparison.groups.clone() {
            let notes = &mut comparison.notes[group.clone()];
            if !notes.iter().map(|it| &it.label).all_unique() {
                for (notes, place) in notes.iter_mut().zip(places(&traces[group])) {
                    notes.label += &printable(&format!(" in {}", place.display()));
                }
            }
        }
        comparison.explain(&traces, options)?;
        Ok(comparison)
    }
}
