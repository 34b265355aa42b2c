//! Why a model forbids an outcome: the axiom that its execution breaks, and the cycle.

mod cycle;
pub mod explanation;
pub mod search;
mod svg;
