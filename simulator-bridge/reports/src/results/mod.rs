//! The results of experiments, as plain data. The names of fields are those of the JSON output.

pub(crate) mod comparison;
mod failure;
mod gate;
pub(crate) mod published;
mod repetition;
mod shard;
pub(crate) mod speedups;
mod stored;
mod tuning;
mod validation;

pub use comparison::{Comparison, LabelledRun};
pub use failure::Failure;
pub use gate::{Gate, Regression, RevisionMismatch, UnpairedRun};
pub use repetition::Repetition;
pub use shard::{ShardManifest, ShardOutput};
pub use stored::Pairing;
pub use tuning::{Irregularity, Trial, TrialKind, Tuning};
pub use validation::{Deviation, TimeUnit, Validation, ValidationGroup, ValidationRow};
