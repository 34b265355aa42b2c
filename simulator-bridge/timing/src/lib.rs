//! The cohesim timing model: a protocol's own handlers, run on a [`System`] by a workload.
//!
//! It is a deterministic discrete-event simulation, at the level of warps and cache lines. Each
//! module imports only from those in the rows below it:
//!
//! | Modules | Job |
//! |---|---|
//! | `simulation`, `engine` | Run the host's program, and dispatch events to the components |
//! | `gpu`, `cache`, `cpu` | Warps; coherence controllers; the CPU's traffic |
//! | `memory` | The memory-side L2 and DRAM |
//! | `network`, `vm` | Links and FIFOs; page placement, TLBs and the paging driver |
//! | `events` | The event queue, packets, credits and the watchdog |
//! | `values`, `observe` | The heap behind a protocol's values; tracing |
//! | `audit`, `storage` | The run-time consistency checker; pools and cache arrays |
//! | `binding` | Tables that place a protocol's machines in a system |
//! | `stats` | Latency breakdowns, and the figures of a run |
//! | `config` | System files |
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod audit;
mod binding;
mod cache;
mod config;
mod cpu;
mod engine;
mod error;
mod events;
mod gpu;
mod hash;
mod hint;
mod memory;
mod network;
mod observe;
mod operation;
mod options;
mod simulation;
mod stats;
mod storage;
mod values;
mod vm;

pub use config::System;
pub use error::{Error, SystemError};
pub use observe::observer::{Completed, Delay, Dependence, Miss, Observer, WarpSpan};
pub use options::Options;
pub use simulation::Simulation;
pub use stats::breakdown::{Cause, Served};
pub use stats::design::{CacheLevel, Design, Hierarchy, HomePlace, Storage};
pub use stats::run::{
    BufferPaging, Entries, HitRates, Latencies, Latency, LinkUse, MODEL_REVISION, Paging, Run,
    SeededTime, TlbMisses, Traffic, TrafficClass, Transition, first_revision,
};
