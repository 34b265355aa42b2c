//! The speed-up of one configuration over the others, as a geometric mean over all workloads.

use std::collections::BTreeMap;

use cohesim_timing::Run;
use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::labels::SweepPoint;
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
    pub geometric_mean: f64,
    /// The geometric mean for the time in kernels, which leaves out copies.
    pub kernel_geometric_mean: f64,
    /// The speed-up that a paper reports for the two systems.
    pub published: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Configuration<'a> {
    sweep: &'a SweepPoint,
    system: &'a String,
    protocol: &'a String,
}

impl<'a> Configuration<'a> {
    fn of(run: &'a Run) -> Self {
        Self {
            sweep: &run.sweep,
            system: &run.system,
            protocol: &run.protocol,
        }
    }
}

/// The relative times that a paper reports for some built-in systems.
#[derive(Deserialize)]
pub struct Published {
    /// The paper's citation.
    pub source: String,
    times: BTreeMap<String, f64>,
}

impl Published {
    pub fn built_in() -> Self {
        toml::from_str(cohesim_specs::PUBLISHED).expect("a test reads the built-in file")
    }
}

/// `workloads` has the runs of each. There are speed-ups only between systems, or in a sweep.
pub fn over_first(workloads: &[Vec<&Run>]) -> Vec<Speedup> {
    let runs = || workloads.iter().flatten().copied();
    if runs().map(|run| &run.system).all_equal() && runs().all(|run| run.sweep.is_empty()) {
        return Vec::new();
    }
    let configurations: IndexSet<_> = runs().map(Configuration::of).collect();
    let published = Published::built_in().times;
    let speedup_over = |&other: &Configuration<'_>| {
        let first = configurations.iter().find(|it| it.sweep == other.sweep);
        let first = *first.filter(|&&first| first != other)?;
        let pairs = workloads.iter().filter_map(|runs| {
            let run_of = |wanted| runs.iter().find(|run| Configuration::of(run) == wanted);
            run_of(first).zip(run_of(other))
        });
        let pairs = Some(pairs.collect_vec()).filter(|pairs| !pairs.is_empty())?;
        let ratios = |time: fn(&Run) -> f64| {
            Vec::from_iter((pairs.iter()).map(|(first, other)| ratio(time(other), time(first))))
        };
        let names = pairs.iter().map(|(first, _)| first.workload.clone());
        let published = published.get(other.system).zip(published.get(first.system));
        let published = published.filter(|_| other.system != first.system);
        Some(Speedup {
            system: first.system.clone(),
            protocol: first.protocol.clone(),
            over_system: other.system.clone(),
            over_protocol: other.protocol.clone(),
            sweep: other.sweep.clone(),
            workloads: names.zip(ratios(|run| run.nanoseconds)).collect(),
            geometric_mean: geometric_mean(&ratios(|run| run.nanoseconds)),
            kernel_geometric_mean: geometric_mean(&ratios(|run| run.kernel_nanoseconds)),
            published: published.map(|(other, first)| other / first),
        })
    };
    configurations.iter().filter_map(speedup_over).collect()
}
