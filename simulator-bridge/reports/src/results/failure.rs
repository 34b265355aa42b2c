//! A run in which the protocol went wrong, and which therefore has no figures.

use cohesim_timing::{Error, Simulation};
use cohesim_workloads::Workload;
use serde::{Deserialize, Serialize};

use crate::labels::SweepPoint;

/// What ran, and how it went wrong. It displays as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Failure {
    pub(crate) workload: String,
    pub(crate) system: String,
    pub(crate) protocol: String,
    /// The point of the sweep at which the run was made.
    #[serde(default, skip_serializing_if = "SweepPoint::is_empty")]
    pub sweep: SweepPoint,
    /// The seed under which it went wrong.
    #[serde(default)]
    pub(crate) seed: u64,
    pub(crate) violation: RunViolation,
}

/// These are the first two fields of a check's violation too, since `sim` may print either.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RunViolation {
    kind: ViolationKind,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum ViolationKind {
    Fault,
    Audit,
    Stuck,
    /// The workload's own check of its values failed.
    Result,
}

impl Failure {
    /// The failure of a run that ended with `error`.
    pub fn new(simulation: &Simulation<'_>, workload: &Workload, seed: u64, error: &Error) -> Self {
        Self {
            workload: workload.name().to_owned(),
            system: simulation.system().name().to_owned(),
            protocol: simulation.label().to_owned(),
            sweep: SweepPoint::new(),
            seed,
            violation: RunViolation {
                kind: match error {
                    Error::Audit { .. } => ViolationKind::Audit,
                    Error::Stuck { .. } => ViolationKind::Stuck,
                    Error::Workload(_) => ViolationKind::Result,
                    _ => ViolationKind::Fault,
                },
                message: error.to_string(),
            },
        }
    }
}
