//! All that the process writes, and the ways in which it ends.

pub mod atomic_file;
pub mod junit;
mod log;
pub mod memory;
mod progress;
mod signals;
pub mod status;
#[cfg(target_os = "linux")]
pub mod supervisor;
pub mod terminal;
pub mod watchdog;
