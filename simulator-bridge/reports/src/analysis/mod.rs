//! Latency analysis: where the time of a run goes, and why two runs differ.
//!
//! The analysis always reads traces, so a live comparison and a stored one cannot disagree.

pub(crate) mod breakdown;
pub(crate) mod critical_path;
pub(crate) mod difference;
mod effects;
pub(crate) mod lines;
mod matching;
mod path_difference;
pub(crate) mod profile;
mod profiler;
pub(crate) mod root_cause;
pub(crate) mod sentences;

pub use profile::Profile;
