//! What a check found, as data and as text for a terminal.

mod caches;
mod check;
mod error;
mod finite_queues;
mod summary;
mod violation;
mod violation_text;

pub use caches::{Caches, ViewProof};
pub(crate) use check::with_values;
pub use check::{
    Consistency, ProcessReport, Reached, Report, SearchReport, ShapeReport, Subject, SuiteReport,
    Timestamps, Uncovered, Verdict,
};
pub use error::{CheckError, CheckFailure, RunError};
pub use finite_queues::{AssignedNetwork, QueueReport};
pub use violation::{Failure, Kind, TraceStep, Violation};
