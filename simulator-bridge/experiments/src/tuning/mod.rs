//! Auto-tuning by one-factor-at-a-time search: finding the settings under which a workload runs
//! fastest, by simulating each.
//!
//! The search tries the workload's own [variants](cohesim_workloads::Variant), the protocol's leases,
//! and the system's placement, scheduling and migration size. It then refines and combines the changes
//! that helped. Every trial is a run that `cohesim sim` can repeat.

mod candidates;
mod leases;
mod permutations;
pub(crate) mod protocol;
mod search;
mod sizing;
mod trials;

pub use permutations::Permutations;
pub use search::tune;
