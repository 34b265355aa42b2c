//! Memory models and litmus tests for cohesim.
//!
//! Every dialect is read into one form, the [`Test`]. A [`Model`] is a few axioms over execution
//! graphs; [`Model::judge`] enumerates the graphs that satisfy them. To run a test on something
//! else, step its threads with a [`Cursor`] and compare each [`FinalState::outcome`] with
//! [`Model::allowed`].
//!
//! ```
//! use cohesim_models::{Limits, Model, Test, Verdict};
//!
//! let test = Test::parse(
//!     r"X86 SB { }
//!        P0          | P1          ;
//!        MOV [x],$1  | MOV [y],$1  ;
//!        MOV EAX,[y] | MOV EAX,[x] ;
//!       exists (0:EAX=0 /\ 1:EAX=0)",
//! )?;
//! assert_eq!(Model::Sc.judge(&test, Limits::default()).verdict, Verdict::Fails);
//! assert_eq!(Model::Tso.judge(&test, Limits::default()).verdict, Verdict::Holds);
//! # Ok::<(), cohesim_models::ParseError>(())
//! ```
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod axioms;
mod condition;
mod explain;
mod file;
mod generate;
mod graph;
mod herd;
mod inquiry;
mod instruction;
mod judge;
mod limits;
mod litmus;
mod mark;
mod meeting;
mod parse;
mod path;
mod properties;
mod prune;
mod race;
mod relation;
mod running;
mod search;
mod spelling;
mod svg;
mod termination;
mod unroll;
mod variants;
mod write;

pub use axioms::{Model, UnknownModel};
pub use condition::{Condition, Quantifier, Side, Variable};
pub use explain::{Edge, Explanation, Explanations};
pub use file::{Macros, ReadError, TestFile};
pub use generate::{CycleError, Generator};
pub use instruction::{
    Alu, Barrier, Comparison, Instruction, Location, Operand, Register, Update, Value,
};
pub use judge::{Judgement, Verdict};
pub use limits::{Incomplete, Limits};
pub use litmus::{Cell, FinalState, Outcome, Placement, Test, Thread};
pub use mark::Mark;
pub use parse::ParseError;
pub use properties::Origin;
pub use relation::MAX_EVENTS;
pub use running::{Arrivals, Cursor};
