//! An estimate of the causes of a change in run time, by Little's law, for traces that have no
//! critical path.
//!
//! Summed latency alone can mislead: a cycle that one lone warp waits costs far more run time than
//! a cycle that one of thousands waits. By Little's law, a kernel's time is its summed latency over
//! the requests in flight. So each cause's change in latency is weighted by the run time per unit of
//! latency, averaged over the two runs, and the change of that weight is the effect of overlap. The
//! effects sum to the whole change.

use indexmap::IndexMap;
use serde::Serialize;

use super::breakdown::{Category, Change, Effect, Phase};
use super::root_cause::RootCause;

/// The totals of all launches of one kernel, in nanoseconds.
#[derive(Default)]
pub struct KernelTotals {
    pub name: String,
    /// The time from each launch's first request to its last response.
    pub time: f64,
    /// The summed latency, in the order of [`RootCause::ALL`].
    pub latency: [f64; RootCause::ALL.len()],
}

/// The mean number of requests in flight, in the kernel where overlap has the largest effect.
#[derive(Serialize)]
pub struct InFlight {
    pub kernel: String,
    pub baseline_requests: f64,
    pub requests: f64,
}

/// `runs` has the baseline's kernels first. The effects that go farthest in the direction of the
/// `whole` change come first.
pub fn attribute(
    runs: [&[KernelTotals]; 2],
    phases: &[Change],
    whole: &Change,
) -> (Vec<Effect>, Option<InFlight>) {
    let (absent, mut kernels) = (KernelTotals::default(), IndexMap::new());
    for (side, run) in runs.into_iter().enumerate() {
        for kernel in run {
            kernels.entry(&kernel.name).or_insert([&absent; 2])[side] = kernel;
        }
    }
    let (mut by_cause, mut overlaps) = ([0.0; RootCause::ALL.len()], Vec::new());
    for (name, pair @ [baseline, run]) in kernels {
        let sums = pair.map(|it| it.latency.iter().sum::<f64>());
        let weights = [0, 1].map(|side| (sums[side] > 0.0).then(|| pair[side].time / sums[side]));
        let known = || weights.iter().flatten();
        let weight = known().sum::<f64>() / known().count().max(1) as f64;
        for (index, effect) in by_cause.iter_mut().enumerate() {
            *effect += weight * (run.latency[index] - baseline.latency[index]);
        }
        let overlap = run.time - baseline.time - weight * (sums[1] - sums[0]);
        let in_flight = weights[0].zip(weights[1]).map(|(baseline, run)| InFlight {
            kernel: name.clone(),
            baseline_requests: 1.0 / baseline,
            requests: 1.0 / run,
        });
        overlaps.push((overlap, in_flight));
    }
    let overlap: f64 = overlaps.iter().map(|it| it.0).sum();
    let largest = (overlaps.into_iter()).max_by(|a, b| (a.0 * overlap).total_cmp(&(b.0 * overlap)));

    // The root causes and the overlap already account for the phase of the requests.
    let phases = (phases.iter()).filter(|it| it.category != Category::Phase(Phase::Requests));
    let effects = (RootCause::ALL.map(Category::RootCause).into_iter())
        .zip(by_cause)
        .chain([(Category::Overlap, overlap)])
        .chain(phases.map(|it| (it.category.clone(), it.change_nanoseconds)));
    let in_flight = largest.and_then(|(_, in_flight)| in_flight);
    (Effect::ranked(effects, whole), in_flight)
}
