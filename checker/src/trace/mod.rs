//! Runs of the plain machine: replaying a counterexample, telling it in words, drawing it, and
//! stepping through one by hand.

pub mod chart;
pub mod conformance;
pub mod explorer;
pub mod narration;
pub mod replay;
