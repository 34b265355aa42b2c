//! A run that gave no figures.

use std::collections::BTreeMap;
use std::fmt;

use cohesim_timing::{Error, Simulation};
use cohesim_workloads::Workload;
use serde::{Deserialize, Serialize};

use crate::format::settings;

/// A run in which the protocol went wrong.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The workload's name.
    pub workload: String,
    /// The system's name.
    pub system: String,
    /// The protocol's name.
    pub protocol: String,
    /// In a sweep, the value of each key that it varies.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sweep: BTreeMap<String, String>,
    /// What went wrong.
    pub violation: String,
}

impl Failure {
    /// Of a run that ended with `error`.
    pub fn new(simulation: &Simulation<'_>, workload: &Workload, error: &Error) -> Self {
        Self {
            workload: workload.name().to_owned(),
            system: simulation.system().name().to_owned(),
            protocol: simulation.label().to_owned(),
            sweep: BTreeMap::new(),
            violation: error.to_string(),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, system, protocol) = (&self.workload, &self.system, &self.protocol);
        write!(
            f,
            "violated: {workload} on {system} with {protocol}{}\n{}",
            settings(&self.sweep),
            self.violation
        )
    }
}
