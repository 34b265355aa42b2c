//! Results as text for a terminal, and as CSV. Most of this is each result's `Display`.

mod analysis;
pub(crate) mod comparison;
mod csv;
mod gate;
mod litmus;
mod provenance;
mod run;
pub(crate) mod set_up;
mod speedups;
pub(crate) mod transitions;
mod tuning;
mod validation;

pub use litmus::{LitmusResult, LitmusStatus};
pub use run::RunSummary;
