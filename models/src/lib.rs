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
//! Each folder imports only from those above it:
//!
//! | Folder | Job |
//! |---|---|
//! | `test` | The form of a test, and static analyses of it |
//! | `operational` | Running threads: barriers, lockstep, and the SC machine |
//! | `axiomatic` | Execution graphs, the models' axioms, and their enumeration |
//! | `dialect` | Tests as text |
//! | `explain` | The cycle that forbids an outcome |
//! | `generate` | Tests from cycles and from patterns |
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod axiomatic;
mod dialect;
mod explain;
mod generate;
mod load;
mod operational;
mod test;

pub use axiomatic::axioms::model::{Model, UnknownModel};
pub use axiomatic::judge::{Judgement, Verdict};
pub use dialect::macro_file::Macros;
pub use dialect::parse::error::ParseError;
pub use explain::explanation::{Edge, Explanation};
pub use explain::search::Explanations;
pub use generate::build::Generator;
pub use generate::relaxation::CycleError;
pub use load::{ReadError, TestFile};
pub use operational::arrivals::Arrivals;
pub use operational::cursor::Cursor;
pub use operational::lockstep::earliest_lanes;
pub use operational::machine::{Executed, Monitor, ScMachine};
pub use test::limits::{Incomplete, Limits, MAX_EVENTS};
pub use test::{
    Alu, Barrier, Comparison, Condition, Declaration, FinalState, Instruction, Location, Mark,
    Operand, Outcome, Placement, Provenance, PtxScope, Quantifier, Register, Side, Test, Thread,
    Type, Update, Value, Variable,
};
