//! Execution graphs: events, and the relations between them.

pub mod barriers;
pub mod graph;
pub mod path;
pub mod relation;
