//! Litmus tests on a protocol: every interleaving on the real machines, held to a memory model.
//!
//! The [`runner`] searches a test in each of its [`placements`], and asks the [`oracle`] about the
//! outcomes. A full check runs the built-in [`suite`]. [`stress`] samples random programs instead, and
//! [`sc_memory`] runs a transactional algorithm on ideal memory.

mod alarm;
mod fences;
mod oracle;
mod placements;
mod plain;
mod properties;
mod results;
mod runner;
mod sc_memory;
mod standard;
pub mod stress;
mod suite;

pub use alarm::confirm;
pub use fences::{FenceReport, drop_fences};
pub use plain::registers_on_plain_machine;
pub use properties::Properties;
pub use results::LitmusReport;
pub use runner::{Trial, litmus};
pub use sc_memory::litmus_on_sc;
pub use standard::{Standard, UnknownStandard};
pub use suite::{run_suite, suite_files};
