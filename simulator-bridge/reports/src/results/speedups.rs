//! The speed-up of one configuration over the others, as a geometric mean over all workloads.

use std::collections::BTreeMap;

use cohesim_timing::Run;
use indexmap::IndexMap;
use itertools::Itertools;
use serde::Serialize;

use super::published::Published;
use crate::labels::SweepPoint;
use crate::noise::is_within_noise;
use crate::statistics::{geometric_mean, ratio};

/// The speed-up of the first configuration over another, at one point of a sweep.
#[derive(Serialize)]
pub struct Speedup {
    pub system: String,
    pub protocol: String,
    pub over_system: String,
    pub over_protocol: String,
    #[serde(skip_serializing_if = "SweepPoint::is_empty")]
    pub sweep: SweepPoint,
    /// For each workload that both configurations ran, the other's time over the first's.
    pub workloads: BTreeMap<String, f64>,
    /// The workloads whose ratio noise alone could make.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub within_noise: Vec<String>,
    pub geometric_mean: f64,
    /// The geometric mean for the time in kernels, which leaves out copies.
    pub kernel_geometric_mean: f64,
    /// The speed-up that a paper reports for the two systems, if this is its experiment.
    pub published: Option<f64>,
    /// Whether the first configuration, and the other, has an unbounded machine.
    #[serde(skip)]
    pub is_unbounded: [bool; 2],
}

/// `workloads` has the number of each run's workload. There are speed-ups only between systems, or in
/// a sweep.
pub fn over_first(runs: &[Run], workloads: &[usize]) -> Vec<Speedup> {
    if runs.iter().map(|it| &it.system).all_equal() && runs.iter().all(|it| it.sweep.is_empty()) {
        return Vec::new();
    }
    // For each configuration, its first run of each workload.
    let mut configurations = IndexMap::<_, IndexMap<usize, &Run>>::new();
    for (run, &workload) in runs.iter().zip(workloads) {
        let key = (&run.sweep, &run.system, &run.protocol);
        let own = configurations.entry(key).or_default();
        own.entry(workload).or_insert(run);
    }
    let published = Published::built_in();
    let speedup_over = |index: usize| {
        let ((sweep, ..), others) = configurations.get_index(index)?;
        // At a point where the first configuration did not run, no other takes its place.
        let first = configurations.get_index_of(&(*sweep, &runs[0].system, &runs[0].protocol));
        let first = first.filter(|&first| first != index)?;
        let pairs = configurations[first].iter();
        let pairs = Vec::from_iter(pairs.filter_map(|(it, &run)| Some((run, *others.get(it)?))));
        let &(first, other) = pairs.first()?;
        let ratios = |time: fn(&Run) -> f64| {
            Vec::from_iter((pairs.iter()).map(|(first, other)| ratio(time(other), time(first))))
        };
        let names = pairs.iter().map(|(first, _)| first.workload.clone());
        let noisy = pairs
            .iter()
            .filter(|(first, other)| is_within_noise(first, other));
        Some(Speedup {
            system: first.system.clone(),
            protocol: first.protocol.clone(),
            over_system: other.system.clone(),
            over_protocol: other.protocol.clone(),
            sweep: other.sweep.clone(),
            workloads: names.zip(ratios(|run| run.nanoseconds)).collect(),
            geometric_mean: geometric_mean(&ratios(|run| run.nanoseconds)),
            kernel_geometric_mean: geometric_mean(&ratios(|run| run.kernel_nanoseconds)),
            published: published.speedup(&pairs),
            within_noise: noisy.map(|(first, _)| first.workload.clone()).collect(),
            is_unbounded: [first, other].map(|run| !run.unbounded.is_empty()),
        })
    };
    (0..configurations.len()).filter_map(speedup_over).collect()
}
