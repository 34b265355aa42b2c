//! Reports as text, JSON or a web page: the [`Summary`] of a timing run, its latency [`Trace`], the
//! [`Comparison`] that a [`Plan`] makes of many, and each litmus test's [`LitmusEntry`].
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod analysis;
mod comparison;
mod error;
mod failure;
mod format;
mod gate;
mod html;
mod litmus;
mod live;
mod paging;
mod plan;
mod settings;
mod shards;
mod speedups;
mod spreadsheet;
mod standing;
mod stored;
mod summary;
mod sweep;
mod tables;
mod trace;
mod tuning;
mod validation;

pub use analysis::{Difference, Profile};
pub use comparison::Comparison;
pub use error::Error;
pub use failure::Failure;
pub use gate::Gate;
pub use html::check_to_html;
pub use litmus::{LitmusEntry, LitmusStatus};
pub use live::Depth;
pub use plan::{Checked, Lineup, Plan};
pub use settings::Settings;
pub use shards::Shard;
pub use speedups::Speedup;
pub use standing::{Certificate, Finding, Standing};
pub use stored::Workloads;
pub use summary::Summary;
pub use sweep::{Axis, SweepError};
pub use trace::{
    Filter, Format, Header, ProtocolRecord, Rebuilt, Repetition, Selection, SystemRecord, Trace,
    WorkloadRecord, record,
};
pub use tuning::Advice;
pub use validation::{Figure, Measurements, Validation, ValidationRow};
