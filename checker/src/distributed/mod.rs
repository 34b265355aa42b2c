//! Searches that span several processes, or several runs of one.

pub mod checkpoint;
pub mod communicator;
