//! The result of auto-tuning: every trial of one workload, and the best of them.

use std::collections::BTreeMap;

use cohesim_timing::Run;
use serde::Serialize;

/// What a search for the fastest settings found. It displays as text.
#[derive(Serialize)]
pub struct Tuning {
    /// The workload's name.
    pub workload: String,
    /// The system's name.
    pub system: String,
    /// The protocol's name.
    pub protocol: String,
    /// The `size` of every trial, if the default was too long to search.
    pub reduced_size: Option<u64>,
    /// How irregular the original workload is.
    pub irregularity: Irregularity,
    /// The workload as it was given.
    pub original: Trial,
    /// The fastest trial that can be recommended. It is the original if none is faster.
    pub best: Trial,
    /// The trials after the original, in the order of the search.
    pub trials: Vec<Trial>,
}

/// How far a workload is from coalesced accesses and uniform warps.
#[derive(Serialize)]
pub struct Irregularity {
    /// The number of line requests, on ideal memory.
    pub requests: u64,
    /// The number of line requests if each access's words lay side by side.
    pub fewest_requests: u64,
    /// `requests` over `fewest_requests`, which is 1 for a regular workload.
    pub scatter: f64,
    /// The share of lanes that stand idle in branches and loops, if the workload or trace tells.
    pub divergence: Option<f64>,
}

/// What a trial changes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum TrialKind {
    /// The trial changes nothing.
    Original,
    /// How the workload does its work.
    Workload,
    /// A lease of the protocol.
    Lease,
    /// Where pages go.
    Placement,
    /// Where blocks go.
    Scheduling,
    /// How much a page fault brings.
    Migration,
    /// Several of the above at once.
    Combination,
    /// The system itself, so the trial is never recommended.
    Comparison,
    /// Something that no program can change. The trial shows the most that could be gained.
    Bound,
}

impl TrialKind {
    /// Whether a user can adopt such a trial, on the system that they have.
    pub fn can_be_recommended(self) -> bool {
        !matches!(self, Self::Comparison | Self::Bound)
    }
}

/// One choice of settings, and the run that it gave.
#[derive(Clone, Serialize)]
pub struct Trial {
    /// The trial's name in reports.
    pub name: String,
    /// What the trial changes.
    pub kind: TrialKind,
    /// The keys in which the trial differs from the original, and their values.
    pub settings: BTreeMap<String, String>,
    /// The arguments of `cohesim` that repeat the trial.
    pub arguments: Vec<String>,
    /// The simulated time, with the host's work and the copies.
    pub nanoseconds: Option<f64>,
    /// The original's time over the trial's.
    pub speedup: Option<f64>,
    /// Why the trial has no time.
    pub failure: Option<String>,
    /// Whether the failure is that the protocol went wrong during the run.
    pub violated: bool,
    /// All figures of the run.
    pub run: Option<Run>,
}
