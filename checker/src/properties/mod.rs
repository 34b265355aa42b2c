//! Liveness properties that follow one warp or one operation, and so are checked without symmetry.
//!
//! The property that names no warp, that quiescence stays reachable, is part of the main search.

pub mod retries;
pub mod spins;
pub mod starvation;
