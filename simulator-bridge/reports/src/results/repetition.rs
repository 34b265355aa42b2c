//! The result of repeating a recorded run.

use cohesim_timing::Run;
use serde::Serialize;

/// A run that was made again, and how it agrees with its trace. It displays as text.
#[derive(Serialize)]
pub struct Repetition {
    /// Whether every request and every simulated figure is the same.
    pub identical: bool,
    /// How many requests and fences, from the first, are the same in every field.
    pub same_requests: u64,
    /// The fields of the run that differ.
    pub different_figures: Vec<String>,
    /// The revision of the timing model that made the trace.
    pub recorded_revision: u32,
    /// The new run.
    pub run: Run,
}

impl Repetition {
    /// Whether the two runs come from different revisions of the model, and so need not agree.
    pub fn spans_revisions(&self) -> bool {
        self.recorded_revision != self.run.model_revision
    }
}
