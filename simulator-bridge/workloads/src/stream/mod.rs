//! The instruction stream that every workload gives the timing model: the host's steps, their
//! kernels, and the coalesced instructions of each warp.

mod counts;
mod emitter;
mod error;
mod execution;
mod instruction;
mod kernel;
mod permutation;
mod step;
mod target;
mod warp;

pub use counts::Counts;
pub(crate) use emitter::{Emitter, Operation};
pub use error::Error;
pub(crate) use execution::Threads;
pub use execution::{Contents, Exchange};
pub use instruction::{Access, Barrier, BarrierRole, Instruction, Request, Update};
pub(crate) use instruction::{fewest_lines, words_touched};
pub use kernel::Kernel;
pub(crate) use kernel::{BlockMapping, contiguous_share};
pub use permutation::Permutation;
pub use step::{Buffer, Distribution, Step, Steps, Transfer};
pub use target::Target;
pub use warp::Warp;
pub(crate) use warp::{Flow, WarpState};
