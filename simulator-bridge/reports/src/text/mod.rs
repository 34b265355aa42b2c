//! Results as text for a terminal, and as CSV. Most of this is each result's `Display`.

mod analysis;
pub(crate) mod comparison;
mod csv;
mod litmus;
mod provenance;
mod run;
mod speedups;
mod tuning;
mod validation;

pub use litmus::{LitmusResult, LitmusStatus};
pub use run::RunSummary;
