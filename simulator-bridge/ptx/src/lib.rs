//! A PTX parser and a warp interpreter, which leaves global memory to its caller.
//!
//! A [`Module`] is parsed from text, and lowers one of its kernels to a [`Program`]. A [`Launch`]
//! gives that a grid and arguments. A [`Warp`] then runs until it needs something of the outside,
//! and says what in an [`Event`].
//!
//! | Folder | Job |
//! |---|---|
//! | `syntax` | Text to declarations and instructions, with no meaning attached |
//! | `arithmetic` | What each operation computes, for one lane or for 32 at once |
//! | `lower` | Instructions to operations on register slots. It refuses what is not supported |
//! | `passes` | What the assembler would do: fusion, predication, scheduling and register allocation |
//! | `machine` | Warps, their divergent paths, their memories and their barriers |
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod arithmetic;
mod built_in;
mod cost;
mod error;
mod lower;
mod machine;
mod passes;
mod program;
mod syntax;
mod types;

pub use built_in::{BUILT_IN, BuiltIn};
pub use cost::{Pipeline, UNITS};
pub use error::{Error, Fault};
pub use lower::{Module, Symbol};
pub use machine::{
    Access, AccessKind, Arrival, Change, Event, Extent, Launch, LineRequest, Running, Warp, Work,
};
pub use program::{KernelParameter, Order, Program, Scope, Site};
pub use types::Type;
