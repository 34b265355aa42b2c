//! The result of a performance regression gate.

use serde::Serialize;

/// Which runs are slower than their baselines by more than a limit. It displays as text.
#[derive(Serialize)]
pub struct Gate {
    /// How much slower than its baseline a run may be.
    pub limit_percent: f64,
    /// Whether there is no regression, and no run without a baseline.
    pub passed: bool,
    /// How many runs were compared with a baseline.
    pub judged: u64,
    /// The runs that are past the limit.
    pub regressions: Vec<Regression>,
    /// The runs that are past the limit, but by no more than noise can explain.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub within_noise: Vec<Regression>,
    /// The runs that have no baseline, and are the baseline of none.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub without_baseline: Vec<UnpairedRun>,
    /// The runs that were not judged, since their baselines are of another revision of the model.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub other_revisions: Vec<RevisionMismatch>,
}

/// A run that the gate could hold against no other.
#[derive(Serialize)]
pub struct UnpairedRun {
    /// The workload's name.
    pub workload: String,
    /// The run's label.
    pub contender: String,
}

/// A run whose time cannot be held against its baseline's.
#[derive(Serialize)]
pub struct RevisionMismatch {
    /// The workload's name.
    pub workload: String,
    /// The run's label.
    pub contender: String,
    /// The baseline's label.
    pub baseline: String,
    /// The revision of the timing model that made the run.
    pub revision: u32,
    /// The revision that made the baseline.
    pub baseline_revision: u32,
}

/// A run that is too much slower than its baseline.
#[derive(Serialize)]
pub struct Regression {
    /// The workload's name.
    pub workload: String,
    /// The run's label.
    #[serde(rename = "contender")]
    pub configuration: String,
    /// The baseline's label.
    pub baseline: String,
    /// How much slower the run is.
    pub percent: f64,
}
