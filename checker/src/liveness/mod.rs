//! Progress properties that follow one warp, and so run without symmetry.

pub mod laps;
pub mod spin;
pub mod starvation;
