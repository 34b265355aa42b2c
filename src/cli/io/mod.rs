//! All that the process writes, and the ways in which it ends.

pub mod atomic_file;
pub mod interrupt;
pub mod junit;
pub mod status;
pub mod terminal;
