//! The memory models. Each is a function that states its axioms to a visitor.
//!
//! The axioms are monotone: one that part of an execution breaks stays broken. So the search checks
//! them after every choice.

pub mod model;
pub mod ptx;
mod sc;
mod tso;
pub mod visitor;
