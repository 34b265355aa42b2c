//! Experiments on the timing model: which runs to make, and making them.
//!
//! Each experiment gives a result that `cohesim-reports` defines and renders. That crate knows
//! nothing of this one.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

pub mod admission;
pub mod error;
mod execution;
pub mod finished;
pub mod gate;
pub mod job;
pub mod plan;
pub mod record;
pub mod repeat;
pub mod scenario;
pub mod settings;
pub mod shards;
pub mod sweep;
pub mod tuning;
pub mod validation;
