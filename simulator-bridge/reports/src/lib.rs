//! Reports on cohesim timing runs: the [`Summary`] of one, and the [`Comparison`] of many.

mod comparison;
mod format;
mod summary;

pub use comparison::{Comparison, Failure, Standing};
pub use summary::Summary;
