//! Errors in setting up and running an experiment.

use cohesim_reports::error::Error as ReportError;
use cohesim_reports::results::Failure;
use cohesim_timing::Error as RunError;

/// Why an experiment gave no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A run gave no figures.
    #[error(transparent)]
    Run(#[from] RunError),
    /// A protocol cannot be opened or compiled.
    #[error(transparent)]
    Protocol(#[from] cohesim_protocols::LoadError),
    /// A system cannot be opened, or does not take a setting.
    #[error(transparent)]
    System(#[from] cohesim_timing::SystemError),
    /// A trace or a shard cannot be read, analysed or written.
    #[error(transparent)]
    Report(#[from] ReportError),
    /// A protocol went wrong in one of the runs of a comparison.
    #[error("{0}")]
    Violated(Box<Failure>),
    /// The experiment is impossible as it was asked for.
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    /// Whether the caller asked for the work to stop.
    pub fn is_interruption(&self) -> bool {
        matches!(
            self,
            Self::Run(RunError::Interrupted) | Self::Report(ReportError::Interrupted)
        )
    }

    pub(crate) fn unwritable(cause: std::io::Error) -> Self {
        ReportError::Unwritable(cause).into()
    }
}

impl From<cohesim_workloads::Error> for Error {
    fn from(error: cohesim_workloads::Error) -> Self {
        Self::Run(error.into())
    }
}
