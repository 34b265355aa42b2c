//! Counting a workload before anything is timed.

use std::sync::{Arc, atomic::AtomicBool, atomic::Ordering};

use cohesim_timing::Error;
use cohesim_workloads::{Census, Target, Workload};

/// A search makes some twenty runs. At this many requests, each takes about two seconds.
const MOST_REQUESTS: u64 = 1_200_000;

pub(crate) fn census(
    workload: &Workload,
    target: &Target,
    stop: &Arc<AtomicBool>,
    most: u64,
) -> Result<Census, Error> {
    let stopped = || stop.load(Ordering::Relaxed);
    let steps = workload.open_until(target, stop);
    let census =
        steps.and_then(|steps| Census::until(steps, &|it| it.requests > most || stopped()));
    unless_stopped(census, stop)
}

pub(crate) fn unless_stopped<T>(
    result: Result<T, cohesim_workloads::Error>,
    stop: &AtomicBool,
) -> Result<T, Error> {
    match stop.load(Ordering::Relaxed) {
        true => Err(Error::Interrupted),
        false => Ok(result?),
    }
}

/// Halves a workload's `size` until it is short enough to search, and gives that if it had to.
pub(crate) fn reduce(
    workload: &mut Workload,
    target: &Target,
    stop: &Arc<AtomicBool>,
) -> Result<Option<u64>, Error> {
    let size = workload.settings().find(|setting| setting.0 == "size");
    let Some(mut size) = size.and_then(|size| size.1.parse::<u64>().ok()) else {
        return Ok(None);
    };
    let mut reduced = None;
    while census(workload, target, stop, MOST_REQUESTS)?.requests > MOST_REQUESTS {
        let mut smaller = workload.clone();
        size /= 2;
        if smaller.set("size", &size.to_string()).is_err() || smaller.open(target).is_err() {
            break;
        }
        (*workload, reduced) = (smaller, Some(size));
    }
    Ok(reduced)
}
