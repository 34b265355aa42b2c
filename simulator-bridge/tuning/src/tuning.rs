//! What a search found. The names are those of the JSON output.

use std::collections::BTreeMap;

use cohesim_timing::Run;
use cohesim_workloads::Permutation;
use serde::Serialize;

/// Every trial of one workload, and the best of them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// The workload's name.
    pub workload: String,
    /// The system's name.
    pub system: String,
    /// The protocol's name.
    pub protocol: String,
    /// The `size` of every trial, if the default was too long to search.
    pub reduced_size: Option<u64>,
    /// Of the original.
    pub irregularity: Irregularity,
    /// The workload as it was given.
    pub original: Trial,
    /// The fastest that can be recommended. It is the original unless it is faster.
    pub best: Trial,
    /// The others, in the order of the search.
    pub trials: Vec<Trial>,
}

/// How far a workload is from coalesced accesses and uniform warps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Irregularity {
    /// Line requests, on ideal memory.
    pub requests: u64,
    /// What they would be if each access's words lay side by side.
    pub fewest_requests: u64,
    /// The first over the second: 1 for a regular workload.
    pub scatter: f64,
    /// The share of lanes that stand idle in branches and loops, if the workload or trace tells.
    pub divergence: Option<f64>,
}

/// What a trial changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// Nothing.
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
    /// Several of those.
    Combination,
    /// The system, so it is never recommended.
    Comparison,
    /// What no program can: it shows the most that could be gained.
    Bound,
}

/// One choice of settings.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Trial {
    /// Its name in reports.
    pub name: String,
    /// What it changes.
    pub kind: Kind,
    /// The keys in which it differs from the original, and their values.
    pub settings: BTreeMap<String, String>,
    /// The arguments of `cohesim` that repeat it.
    pub arguments: Vec<String>,
    /// Its simulated time, with the host's work and the copies.
    pub nanoseconds: Option<f64>,
    /// The original's time over that.
    pub speedup: Option<f64>,
    /// Why it has no time.
    pub failure: Option<String>,
    /// Whether that is because a certified or unchecked protocol went wrong in the run.
    pub violated: bool,
    /// All its figures.
    pub run: Option<Run>,
}

/// How a trial arranges a kernel's jobs and data, for the user's own code.
#[derive(Clone, Debug, Serialize)]
pub struct Permutations {
    /// The version of this format.
    schema: u32,
    workload: String,
    /// The trial's.
    settings: BTreeMap<String, String>,
    permutations: Vec<Arrangement>,
}

#[derive(Clone, Debug, Serialize)]
struct Arrangement {
    round: u64,
    jobs: Vec<u32>,
    elements: Vec<u32>,
    copies: Vec<Option<u32>>,
}

impl Permutations {
    pub(crate) fn new(workload: &str, trial: &Trial, all: Vec<Permutation>) -> Self {
        let stored = |it: Permutation| Arrangement {
            round: it.round,
            jobs: it.jobs,
            elements: it.elements,
            copies: it.copies,
        };
        Self {
            schema: 1,
            workload: workload.to_owned(),
            settings: trial.settings.clone(),
            permutations: all.into_iter().map(stored).collect(),
        }
    }
}
