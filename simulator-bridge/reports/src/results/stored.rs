//! A comparison of runs that were recorded earlier, from their traces.

use std::path::Path;

use cohesim_text::name::printable;
use cohesim_timing::{Options, Run};
use itertools::Itertools;

use super::comparison::Comparison;
use crate::check_status::CheckStatus;
use crate::error::Error;
use crate::noise::median_of;
use crate::statistics::in_order;
use crate::trace::reader::Trace;

/// Which trace each trace is compared with.
#[derive(Clone, Copy)]
pub enum Pairing {
    /// The first trace of its own workload. A trace that is alone in its workload is refused.
    SameWorkload,
    /// The first trace, whatever its workload.
    AnyWorkload,
}

/// For each trace, the index of the first trace of its workload.
fn workload_numbers(traces: &[Trace]) -> Result<Vec<usize>, Error> {
    let first = |trace| (traces.iter()).position(|it| it.workload_mismatch(trace).is_none());
    let numbers = traces.iter().filter_map(first).collect_vec();
    let is_alone = |number| numbers.iter().filter(|&it| it == number).count() == 1;
    let Some(alone) = numbers
        .iter()
        .rposition(is_alone)
        .filter(|_| traces.len() > 1)
    else {
        return Ok(numbers);
    };
    let (first, second) = (&traces[0], &traces[alone.max(1)]);
    Err(Error::Invalid(printable(&format!(
        "{} and {} are of different workloads: {}; --different-workloads compares them anyway",
        first.path().display(),
        second.path().display(),
        first.workload_mismatch(second).unwrap_or_default()
    ))))
}

/// Replaces the traces that differ only in their seeds by the one with the median time, whose run gains
/// the interval of them all. If that would leave a trace with nothing to be compared with, its seeds stay
/// apart, each with the range of them all.
fn pool_seeds(traces: Vec<(usize, Trace)>) -> Vec<(usize, Trace, Run)> {
    let mut pools: Vec<(usize, Vec<Trace>)> = Vec::new();
    for (number, trace) in traces {
        let is_sibling =
            |it: &Trace| it.header() == trace.header() && it.run().seed != trace.run().seed;
        match pools
            .iter_mut()
            .find(|(_, pool)| pool.iter().all(is_sibling))
        {
            Some((_, pool)) => pool.push(trace),
            None => pools.push((number, vec![trace])),
        }
    }
    let (pools_by_workload, mut pooled) = (pools.iter().counts_by(|it| it.0), Vec::new());
    for (number, mut pool) in pools {
        let (index, median) = median_of(&pool.iter().map(Trace::run).collect_vec());
        if pools_by_workload[&number] > 1 {
            pooled.push((number, pool.swap_remove(index), median));
            continue;
        }
        let times = pool.iter().map(|it| it.run().nanoseconds);
        let range = times.minmax().into_option().filter(|_| pool.len() > 1);
        pooled.extend(pool.into_iter().map(|trace| {
            let mut run = trace.run().clone();
            run.interval = range.map(Into::into);
            (number, trace, run)
        }));
    }
    pooled
}

/// The distinct statuses. Two protocols of one name are told apart by the paths of their traces.
fn check_statuses(traces: &[Trace]) -> Vec<CheckStatus> {
    let mut distinct: Vec<(&CheckStatus, &Path)> = Vec::new();
    for trace in traces {
        let status = &trace.header().protocol.status;
        if distinct.iter().all(|(seen, _)| *seen != status) {
            distinct.push((status, trace.path()));
        }
    }
    let disambiguated = |&(status, path): &(&CheckStatus, &Path)| {
        let mut status = status.clone();
        if distinct
            .iter()
            .filter(|it| it.0.name == status.name)
            .count()
            > 1
        {
            status.name += &format!(" in {}", path.display());
        }
        status
    };
    distinct.iter().map(disambiguated).collect()
}

/// The paths that tell traces apart. Files of one name are shown by their folders, so that their
/// labels stay the same from workload to workload.
fn distinguishing_paths(traces: &[Trace]) -> Vec<&Path> {
    let paths = traces.iter().map(Trace::path);
    let folders = paths.clone().filter_map(Path::parent);
    let folders = Vec::from_iter(folders.filter(|it| !it.as_os_str().is_empty()));
    match folders.len() == traces.len() && paths.clone().map(Path::file_name).all_equal() {
        true => folders,
        false => paths.collect(),
    }
}

impl Comparison {
    /// Gives the figures of the traces' runs, and explains how each differs from its baseline.
    pub fn of_traces(
        traces: Vec<Trace>,
        pairing: Pairing,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let numbers = match pairing {
            Pairing::SameWorkload => workload_numbers(&traces)?,
            Pairing::AnyWorkload => vec![0; traces.len()],
        };
        let numbered = numbers.into_iter().zip(traces).collect();
        let by_workload = in_order(numbered, |&(number, _)| number);
        let (numbers, traces, runs): (Vec<_>, Vec<_>, Vec<_>) =
            pool_seeds(by_workload).into_iter().multiunzip();
        let runs = numbers.into_iter().zip(runs);
        let statuses = check_statuses(&traces);
        let mut comparison = Self::with_baselines(statuses, runs.collect(), |_, _| true);
        let mut start = 0;
        for group in (comparison.annotations).chunk_by_mut(|a, b| a.workload == b.workload) {
            if !group.iter().map(|it| &it.label).all_unique() {
                let paths = distinguishing_paths(&traces[start..][..group.len()]);
                for (annotation, path) in group.iter_mut().zip(paths) {
                    annotation.label += &printable(&format!(" in {}", path.display()));
                }
            }
            start += group.len();
        }
        comparison.explain(&traces, options)?;
        Ok(comparison)
    }
}
