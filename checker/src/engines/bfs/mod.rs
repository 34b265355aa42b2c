//! Explicit-state breadth-first search on memoised successor tables, in parallel and distributed.
//!
//! From the bottom up:
//!
//! - [`tables`] compress states and memoise moves, [`symmetry`] chooses representatives, and
//!   [`shared`] joins the two into the transition relation that all threads read.
//! - [`store`] is the set of visited states.
//! - [`levels`] expands one level after another, on all threads of all processes.
//! - [`checkpointer`], [`livelock`] and [`paths`] work on those levels, and [`search`](mod@search)
//!   runs them in order.
//! - [`unreduced`] offers the same tables as a graph, for the checks of liveness.

mod checkpointer;
mod levels;
mod livelock;
mod paths;
mod search;
mod shared;
mod store;
mod symmetry;
mod tables;
mod unreduced;

pub use search::search;
pub use unreduced::{UnreducedEdge, UnreducedGraph};
