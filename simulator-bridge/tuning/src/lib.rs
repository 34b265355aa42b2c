//! Finds the settings under which a workload runs fastest, by simulating each.
//!
//! A [`Tuner`] tries one change at a time: the workload's own [variants](cohesim_workloads::Variant),
//! the protocol's leases, and the system's placement, scheduling and migration size. It then refines
//! and combines those that helped. Every [`Trial`] is a run that `cohesim sim` can repeat.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod changes;
mod leases;
mod measure;
mod search;
mod survey;
mod tuning;

pub use search::Tuner;
pub use tuning::{Irregularity, Kind, Permutations, Trial, Tuning};
