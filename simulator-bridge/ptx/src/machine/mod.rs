//! The machine that runs a program: warps, their divergent paths, their memories and barriers.

mod banks;
mod block;
mod calls;
mod change;
mod collectives;
mod event;
mod executor;
mod global;
mod launch;
mod on_chip;
mod paths;
mod progress;
mod warp;

pub use change::Change;
pub use event::{Access, AccessKind, Arrival, Event, LineRequest, Work};
pub use launch::{Extent, Launch, Running};
pub use warp::Warp;
