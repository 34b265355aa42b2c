//! The result of validation: simulated figures beside measurements of what a system models.

use serde::Serialize;

/// How near one system comes to its measurements. Errors are shares of the measured value.
#[derive(Serialize)]
pub struct Validation {
    /// The system's name.
    pub system: String,
    /// The hardware or the simulator that was measured.
    pub peer: String,
    /// Whether every target is met.
    pub passed: bool,
    /// The most that `mean_traced_error` may be, and the `mean_error` of a group with no target of its own.
    pub target: f64,
    /// The most that the `worst_error` of such a group may be.
    pub worst_target: Option<f64>,
    /// The mean absolute error in time.
    pub mean_error: f64,
    /// The mean absolute error of the rows from which no parameter was calibrated.
    pub mean_uncalibrated_error: f64,
    /// The mean absolute error of the rows that were also read from a trace.
    pub mean_traced_error: Option<f64>,
    /// The most that `worst_request_error` may be.
    pub request_target: Option<f64>,
    /// The largest absolute error in the number of requests.
    pub worst_request_error: Option<f64>,
    /// The errors of each group that has rows from which no parameter was calibrated.
    pub groups: Vec<ValidationGroup>,
    /// There is one row for each measurement.
    pub rows: Vec<ValidationRow>,
}

/// The errors in time of one kind of run, without the rows from which a parameter was calibrated.
#[derive(Serialize)]
pub struct ValidationGroup {
    /// What the runs have in common, such as `synchronisation`.
    pub name: String,
    /// How many rows count.
    pub rows: usize,
    /// Their mean absolute error.
    pub mean_error: f64,
    /// Their largest absolute error.
    pub worst_error: f64,
    /// The most that `mean_error` may be.
    pub target: f64,
    /// The most that `worst_error` may be.
    pub worst_target: Option<f64>,
}

/// One measurement, and the model's figures for it.
#[derive(Serialize)]
pub struct ValidationRow {
    /// The workload and its settings.
    pub run: String,
    /// The name of the row's group.
    pub group: String,
    /// The unit of both times.
    pub unit: TimeUnit,
    /// The key of the system file that was calibrated from this row.
    pub calibrates: Option<String>,
    /// The time of the generated workload.
    pub time: Deviation,
    /// The time of the same kernel, read from an Accel-Sim trace.
    pub traced_time: Option<Deviation>,
    /// The number of line requests at the L1s.
    pub requests: Option<Deviation>,
}

/// What a measured time covers, and its unit.
#[derive(Clone, Copy, Serialize)]
pub enum TimeUnit {
    /// Microseconds for a whole run.
    #[serde(rename = "us")]
    Microseconds,
    /// Cycles for one step, such as a load.
    #[serde(rename = "cycles")]
    Cycles,
}

/// How far a simulated value is from the measured one.
#[derive(Clone, Copy, Serialize)]
pub struct Deviation {
    pub(crate) measured: f64,
    pub(crate) simulated: f64,
    /// The relative error, which is positive if the simulated value is the larger.
    pub error: f64,
}

impl Deviation {
    /// The deviation of `simulated` from `measured`.
    pub fn new(measured: f64, simulated: f64) -> Self {
        Self {
            measured,
            simulated,
            error: simulated / measured - 1.0,
        }
    }
}
