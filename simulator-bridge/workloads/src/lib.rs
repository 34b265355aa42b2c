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
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod census;
mod counts;
mod emitter;
mod error;
mod generators;
mod graph;
mod instruction;
mod kernel;
mod packing;
mod parameter;
mod remap;
mod step;
mod target;
pub mod tensors;
mod traces;
mod variant;
mod warp;
mod workload;

pub use census::Census;
pub use counts::Counts;
pub use error::Error;
pub use instruction::{Access, Instruction, Request, Update};
pub use kernel::Kernel;
pub use parameter::Parameter;
pub use remap::{Permutation, divergence};
pub use step::{Buffer, Distribution, Step, Steps, Transfer};
pub use target::Target;
pub use variant::{Overlap, Role, Variant};
pub use warp::Warp;
pub use workload::Workload;
