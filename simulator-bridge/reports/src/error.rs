//! Why there is no report.

use std::io;
use std::path::PathBuf;

/// Why there is no report.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A run gave no figures, or the work was interrupted.
    #[error(transparent)]
    Run(#[from] cohesim_timing::Error),
    /// A protocol cannot be opened or compiled.
    #[error(transparent)]
    Protocol(#[from] cohesim_protocols::LoadError),
    /// A system cannot be opened, or does not take a setting.
    #[error(transparent)]
    System(#[from] cohesim_timing::SystemError),
    /// A sweep makes no grid.
    #[error(transparent)]
    Sweep(#[from] crate::SweepError),
    /// A file cannot be read.
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why.
        cause: io::Error,
    },
    /// A latency trace is cut, corrupt, of another version, or no such trace.
    #[error("{}, byte {offset}: {cause}", .path.display())]
    BadTrace {
        /// The file.
        path: PathBuf,
        /// Where the fault is, or the frame that has it begins.
        offset: u64,
        /// What is wrong, and a likely fix.
        cause: String,
    },
    /// An output or a temporary file cannot be written.
    #[error("cannot write the output: {0}")]
    Unwritable(io::Error),
    /// What was asked does not fit the runs.
    #[error("{0}")]
    Unfit(String),
}

impl Error {
    /// Whether the caller asked for the work to stop.
    pub fn is_interruption(&self) -> bool {
        matches!(self, Self::Run(cohesim_timing::Error::Interrupted))
    }
}

impl From<cohesim_workloads::Error> for Error {
    fn from(error: cohesim_workloads::Error) -> Self {
        Self::Run(error.into())
    }
}

/// Fails once the caller has asked for the work to stop.
pub(crate) fn go_on(options: &cohesim_timing::Options<'_>) -> Result<(), Error> {
    match options.interrupted {
        Some(stop) if stop.load(std::sync::atomic::Ordering::Relaxed) => {
            Err(cohesim_timing::Error::Interrupted.into())
        }
        _ => Ok(()),
    }
}
