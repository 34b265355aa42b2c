//! Depth-first search of a given program, with partial order reduction by stubborn sets.
//!
//! The search does not run on the plain machine, but on a memoised form of it, the [`flat`] system:
//! every step of a controller ([`step_table`]) or of a thread ([`thread_table`]) is worked out once by
//! the model, and a state is a short list of numbers. The [`environment`] warms the caches, disturbs
//! the run and reads memory at its end. [`stubborn`] picks the transitions to explore, from what
//! [`dependency`] has learnt. Whatever the search finds is [recorded](recording) and replayed.

mod dependency;
mod environment;
mod findings;
mod flat;
mod footprint;
mod normaliser;
mod random_walk;
mod recording;
mod search;
mod step_table;
mod stubborn;
mod thread_table;
mod transition;

pub use environment::Disturbance;
pub use findings::{Findings, Task};
pub use flat::{FlatSystem, Leases};
pub use footprint::Footprints;
pub use random_walk::RandomWalk;
pub use recording::UNREPLAYED;
pub use search::search;
