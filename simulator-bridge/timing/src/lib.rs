//! The cohesim timing model: a protocol's own handlers, run on a [`System`] by a workload.
//!
//! It is deterministic and event-driven, at the level of warps and cache lines, and it only
//! chooses among the moves that the checker has.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod address;
mod arrays;
mod binding;
mod calendar;
mod engine;
mod error;
mod fabric;
mod journey;
mod lines;
mod needs;
mod observe;
mod pages;
mod pool;
mod processor;
mod run;
mod server;
mod simulation;
mod system;
mod tally;
mod tlb;
mod values;

pub use error::{Error, SystemError};
pub use journey::{Cause, Served};
pub use observe::{Completed, Miss, Observer};
pub use run::{
    BufferPaging, HitRates, Latencies, Latency, LinkUse, Paging, Run, TlbMisses, Traffic,
};
pub use simulation::{Options, Simulation};
pub use system::System;
