//! The cohesim protocol language and its step function.
//!
//! A [`Source`] is parsed text, with whatever it extends written in. Compiling it gives a
//! [`Protocol`], the lowered form in [`ir`]. The [`Interpreter`] runs that form's handlers against
//! a [`Host`], which is all that differs between the checker and the timing model.
//!
//! This crate is a part of `cohesim`. Only what that crate documents is stable.

mod diagnostic;
mod diagrams;
mod host;
mod inherit;
pub mod ir;
mod issue;
mod lower;
mod mutation;
mod network;
mod op;
mod shape;
mod source;
mod step;
mod syntax;
mod topology;

pub use diagnostic::{Diagnostic, nearest};
pub use host::Host;
pub use ir::Protocol;
pub use issue::Issue;
pub use mutation::Mutant;
pub use network::{Delivery, Lane};
pub use op::{ClassSet, OpClass, OpKind, Order, Scope};
pub use shape::Shape;
pub use source::{Compiled, LoadError, Source};
pub use step::{Event, Fault, HeldEvent, Interpreter, Line, Outcome, Word};
pub use topology::{ControllerId, Node, Topology, Unit, UnitId};
