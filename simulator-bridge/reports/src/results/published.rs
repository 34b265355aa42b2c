//! The speed-ups that a paper reports, and the comparisons beside which they may stand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use cohesim_protocols::Protocol;
use cohesim_timing::{Run, System};
use cohesim_workloads::Workload;
use serde::Deserialize;

/// The relative times that a paper reports for some built-in systems, over the twelve benchmarks.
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

    /// The paper's time for a run's system, if that and its own protocol ran with nothing changed.
    fn time_of(&self, run: &Run) -> Option<f64> {
        let time = *self.times.get(&run.system)?;
        let system = System::open(&run.system).ok()?;
        let parameters = Protocol::load(system.default_protocol()).ok()?.params;
        let is_unchanged = Path::new(&run.protocol) == system.default_protocol()
            && run.design.hierarchy.is_some()
            && run.design.system_settings.is_empty()
            && run.design.protocol_parameters == parameters.into_iter().collect();
        is_unchanged.then_some(time)
    }

    /// The paper's speed-up of the first runs of `pairs` over the second, if those repeat its experiment.
    pub fn speedup(&self, pairs: &[(&Run, &Run)]) -> Option<f64> {
        let ran = BTreeSet::from_iter(pairs.iter().map(|(first, _)| first.workload.clone()));
        let benchmarks = BTreeSet::from_iter(Workload::benchmarks().map(|it| it.name().to_owned()));
        let (first, other) = pairs.first()?;
        if ran != benchmarks || first.system == other.system {
            return None;
        }
        let ratio =
            |&(first, other): &(&Run, &Run)| Some(self.time_of(other)? / self.time_of(first)?);
        pairs.iter().map(ratio).reduce(Option::and)?
    }
}
