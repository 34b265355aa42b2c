//! The cohesim protocol language: its compiler and its interpreter.
//!
//! A [`Source`] is parsed text, merged with whatever it extends. Compiling it gives a [`Protocol`],
//! the lowered form in [`ir`]. The [`Interpreter`] runs that form's handlers against an
//! [`Environment`], which is all that differs between the checker and the timing model.
//!
//! Each folder imports only from those above it:
//!
//! | Folder | Job |
//! |---|---|
//! | `semantics` | Operations, values, shapes, and the rules of issue and of networks |
//! | `ir` | The lowered form |
//! | `step` | The interpreter, its environment, and the topology of controllers |
//! | `diagrams` | A protocol as tables and pictures |
//! | `syntax` | The lexer, the parser and the syntax tree |
//! | `lower` | Name resolution, type checking and code generation |
//! | `load` | Files, `extends`, diagnostics and mutants |
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod diagrams;
pub mod ir;
mod load;
mod lower;
mod semantics;
mod step;
mod syntax;

pub use diagrams::tables::Span as RuleSpan;
pub use ir::Protocol;
pub use load::diagnostic::{Diagnostic, LoadError};
pub use load::mutation::Mutant;
pub use load::source::{Compiled, Source};
pub use semantics::issue::Issue;
pub use semantics::network::{Delivery, Fifo};
pub use semantics::operation::{ClassSet, OpClass, OpKind, Order, Scope};
pub use semantics::qualifiers::{Misfit, PtxScope, Qualifiers};
pub use semantics::shape::{Dimension, Shape};
pub use semantics::value::{ControllerId, Line, Node, UnitId, Word};
pub use step::abstraction::Abstraction;
pub use step::environment::{Candidates, Environment};
pub use step::event::{Event, Fault, HeldEvent, Outcome};
pub use step::interpreter::Interpreter;
pub use step::topology::{Topology, Unit};
