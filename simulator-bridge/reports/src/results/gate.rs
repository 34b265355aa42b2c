//! The result of a performance regression gate.

use serde::Serialize;

/// Which runs are slower than their baselines by more than a limit. It displays as text.
#[derive(Serialize)]
pub struct Gate {
    /// How much slower than its baseline a run may be.
    pub limit_percent: f64,
    /// Whether there is no regression.
    pub passed: bool,
    /// How many runs were compared with a baseline.
    pub judged: u64,
    /// The runs that are past the limit.
    pub regressions: Vec<Regression>,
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
