//! A run that gave no figures.

use std::collections::BTreeMap;
use std::fmt;

use cohesim_timing::{Error, Simulation};
use cohesim_workloads::Workload;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::format::{printable, settings};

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
    violation: Violation,
}

/// It has the first two fields of a check's violation, since `sim` may print either.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Violation {
    kind: Kind,
    message: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Fault,
    Audit,
    Stuck,
    /// The workload's own check of its values.
    Result,
}

impl Failure {
    /// Of a run that ended with `error`.
    pub fn new(simulation: &Simulation<'_>, workload: &Workload, error: &Error) -> Self {
        Self {
            workload: workload.name().to_owned(),
            system: simulation.system().name().to_owned(),
            protocol: simulation.label().to_owned(),
            sweep: BTreeMap::new(),
            violation: Violation {
                kind: match error {
                    Error::Audit { .. } => Kind::Audit,
                    Error::Stuck { .. } => Kind::Stuck,
                    Error::Workload(_) => Kind::Result,
                    _ => Kind::Fault,
                },
                message: error.to_string(),
            },
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, system, protocol) = (&self.workload, &self.system, &self.protocol);
        let title = format!(
            "{workload} on {system} with {protocol}{}",
            settings(&self.sweep)
        );
        let message = self.violation.message.lines().map(printable);
        write!(
            f,
            "violated: {}\n{}",
            printable(&title),
            message.format("\n")
        )
    }
}
