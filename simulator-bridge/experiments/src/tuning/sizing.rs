//! Counting a workload's requests before anything is timed: to shrink a workload that is too long to
//! search, and to measure its irregularity.

use std::sync::atomic::Ordering;

use cohesim_reports::error::check_interrupt;
use cohesim_reports::results::Irregularity;
use cohesim_timing::{Options, Run};
use cohesim_workloads::{Census, Target, Workload, divergence};

use crate::error::Error;

/// The parameter by which a workload is shrunk.
pub const SIZE: &str = "size";
/// A search makes some twenty runs. At this many requests, each takes about two seconds.
const MAX_REQUESTS: u64 = 1_200_000;

/// Counts the workload's requests, but stops soon after `limit` of them.
fn count_requests(
    workload: &Workload,
    target: &Target,
    limit: u64,
    options: &Options<'_>,
) -> Result<Census, Error> {
    let stop = options.interrupted.cloned().unwrap_or_default();
    let is_done = |so_far: &Census| so_far.requests > limit || stop.load(Ordering::Relaxed);
    let census = (workload.open_until(target, &stop)).and_then(|it| Census::until(it, &is_done));
    check_interrupt(options)?;
    Ok(census?)
}

/// Halves a workload's size until it is short enough to search. Gives the new size, if it changed.
pub fn shrink(
    workload: &mut Workload,
    target: &Target,
    options: &Options<'_>,
) -> Result<Option<u64>, Error> {
    let size = workload.settings().find(|&(key, _)| key == SIZE);
    let Some(mut size) = size.and_then(|(_, size)| size.parse::<u64>().ok()) else {
        return Ok(None);
    };
    let mut reduced = None;
    while count_requests(workload, target, MAX_REQUESTS, options)?.requests > MAX_REQUESTS {
        let mut smaller = workload.clone();
        size /= 2;
        if smaller.set(SIZE, &size.to_string()).is_err() || smaller.open(target).is_err() {
            break;
        }
        (*workload, reduced) = (smaller, Some(size));
    }
    Ok(reduced)
}

/// The irregularity of a workload, of which `run` is a run.
pub fn irregularity(
    workload: &Workload,
    target: &Target,
    run: &Run,
    options: &Options<'_>,
) -> Result<Irregularity, Error> {
    let census = count_requests(workload, target, u64::MAX, options)?;
    let recorded = workload.recorded_divergence(&options.interrupted.cloned().unwrap_or_default());
    check_interrupt(options)?;
    Ok(Irregularity {
        requests: census.requests,
        fewest_requests: census.fewest_requests,
        scatter: census.requests.max(1) as f64 / census.fewest_requests.max(1) as f64,
        divergence: divergence(&run.workload_counts).or(recorded?),
    })
}
