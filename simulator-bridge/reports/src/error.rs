//! Errors in reading, analysing and writing stored results.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use cohesim_timing::Options;

/// Why a stored result cannot be read, analysed or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file cannot be read.
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The operating system's error.
        cause: io::Error,
    },
    /// A latency trace is truncated, corrupt, of another version, or not a latency trace.
    #[error("{}, byte {offset}: {cause}", .path.display())]
    BadTrace {
        /// The file.
        path: PathBuf,
        /// Where the fault is, or where the frame that has it begins.
        offset: u64,
        /// What is wrong, and a likely fix.
        cause: String,
    },
    /// An output or a temporary file cannot be written.
    #[error("cannot write the output: {0}")]
    Unwritable(io::Error),
    /// The request does not fit the stored results.
    #[error("{0}")]
    Invalid(String),
    /// The caller asked for the work to stop.
    #[error("{}", cohesim_timing::Error::Interrupted)]
    Interrupted,
}

impl Error {
    /// The error for a file that cannot be read.
    pub fn unreadable(path: &Path, cause: io::Error) -> Self {
        let path = path.to_owned();
        Self::Unreadable { path, cause }
    }
}

/// Fails once the caller has asked for the work to stop.
pub fn check_interrupt(options: &Options<'_>) -> Result<(), Error> {
    match options.interrupted {
        Some(flag) if flag.load(Ordering::Relaxed) => Err(Error::Interrupted),
        _ => Ok(()),
    }
}
