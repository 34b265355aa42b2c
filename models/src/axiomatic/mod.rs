//! Axiomatic semantics: enumerating execution graphs, and keeping those that meet a model's axioms.

pub mod axioms;
pub mod execution;
pub mod judge;
mod race;
pub mod search;
mod termination;
