//! What a caller asks of a search: its options, its bounds, and the resources that it may use.

mod bounds;
mod configuration;
mod options;
mod resources;

pub use bounds::Bounds;
pub use configuration::{Cap, Configuration, WarpRole};
pub use options::{Engine, Listener, Options, Progress};
pub use resources::{Halt, ResourceLimits, most_of_free_memory, on_threads, thread_pool};
