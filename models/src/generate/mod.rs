//! Generators of litmus tests: from critical cycles, and as variants of a few patterns.

pub mod build;
mod cycles;
pub mod relaxation;
mod segment;
pub mod variants;
