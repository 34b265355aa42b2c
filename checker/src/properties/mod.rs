//! Liveness properties that follow one warp or one operation, and so are checked without symmetry.
//!
//! The property that names no warp, that quiescence stays reachable, is part of the main search.
//! Freedom from deadlock with finite queues is argued from the rules alone, in [`queue_graph`].

mod destinations;
pub mod polling;
pub mod queue_graph;
pub mod retries;
pub mod spins;
mod stalls;
pub mod starvation;
