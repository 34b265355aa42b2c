//! Reports on cohesim timing runs: the [`Summary`] of one, and the [`Comparison`] of many.

mod comparison;
mod format;
mod paging;
mod spreadsheet;
mod summary;
mod sweep;

pub use comparison::{Comparison, Failure, Point, Standing};
pub use summary::Summary;
pub use sweep::{Axis, SweepError, grid};
