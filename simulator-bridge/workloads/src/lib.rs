//! Workload generators and trace readers for cohesim.
//!
//! A [`Workload`] is opened for a [`Target`] and streams [`Step`]s. A [`Kernel`] starts any of its
//! warps on demand, and a [`Warp`] streams [`Instruction`]s whose accesses are already coalesced.
//!
//! ```
//! use cohesim_workloads::{Instruction, Step, Target, Warp, Workload};
//!
//! let mut workload = Workload::find("relu")?;
//! workload.set("size", "256")?;
//! let mut requests = 0;
//! let mut warp = Warp::default();
//! for step in workload.open(&Target::new(4, 32, 64, 64, 4096)?)? {
//!     let Step::Kernel(kernel) = step? else { continue };
//!     for block in 0..kernel.blocks() {
//!         for index in 0..kernel.warps_per_block() {
//!             kernel.start(block, index, &mut warp);
//!             while let Some(instruction) = warp.advance()? {
//!                 if let Instruction::Memory(_) = instruction {
//!                     requests += warp.requests().len();
//!                 }
//!             }
//!         }
//!     }
//! }
//! assert_eq!(requests, 32);
//! # Ok::<(), cohesim_workloads::Error>(())
//! ```
//!
//! Generators and trace readers both produce the types of `stream`. Generators are written with
//! `builder`, and some also use `remap` or `tensors`. Traces and graphs are read through `input`.
//! Users' CUDA kernels come in through `kernels`.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod builder;
mod census;
mod file_kind;
mod generators;
mod graph;
mod input;
mod kernels;
mod parameters;
mod remap;
mod stream;
pub mod tensors;
mod traces;
mod workload;

pub use census::Census;
pub use cohesim_ptx::{Pipeline, UNITS, Work};
pub use parameters::{Overlap, Parameter, Role, Variant};
pub use remap::divergence;
pub use stream::{
    Access, Barrier, BarrierRole, Buffer, Contents, Counts, Distribution, Error, Exchange,
    Instruction, Kernel, Permutation, Request, Step, Steps, Target, Transfer, Update, Warp,
};
pub use workload::Workload;
