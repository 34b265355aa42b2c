//! A memory manager for tensors with one growing dimension, over shared, GPU, peer and host memory.
//!
//! A row is a list of equal chunks, each of which may be at any level. Run a sample of the input
//! through one [`Manager`], and give its [`Profile`] to another, which reserves the fastest memory
//! for the hottest chunks. A row that outgrows them spills into what was kept back.
//!
//! ```
//! use cohesim_workloads::tensors::{Hierarchy, Level, Manager, Owner};
//!
//! let mut hierarchy = Hierarchy::new(1, 1, 1);
//! hierarchy.bytes = [128, 4096, 0, 0];
//! let mut manager = Manager::new(hierarchy);
//! let sets = manager.tensor(&[2], Owner::Warp);
//! let row = manager.row(sets, 0, &[1]);
//! for value in 0..40 {
//!     manager.push(row, value)?;
//! }
//! assert_eq!((manager.len(row), manager.get(row, 39)), (40, 39));
//! assert_eq!([0, 39].map(|at| manager.place(row, at).level), [Level::Shared, Level::Gpu]);
//! # Ok::<(), cohesim_workloads::Error>(())
//! ```

mod arena;
mod manager;
mod placement;

pub use arena::{Hierarchy, Level, Place};
pub use manager::{Manager, Owner, Row, Tensor};
pub use placement::Profile;
