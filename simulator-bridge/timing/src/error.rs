//! The errors of opening a system and of running a workload.

use std::io;
use std::path::PathBuf;

/// Why a system could not be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SystemError {
    /// The name is neither a built-in system nor a file.
    #[error("`{name}` is neither a built-in system nor a file; {hint}")]
    NotFound {
        /// What was asked for.
        name: String,
        /// A likely fix.
        hint: String,
    },
    /// The file cannot be read, or is past the size limit.
    #[error("cannot read {}: {cause}", .path.display())]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// The error from reading it.
        cause: io::Error,
    },
    /// A key is unknown or missing, or its value is impossible.
    #[error("{place}: {cause}")]
    Invalid {
        /// The file and the line, or `--set`.
        place: String,
        /// What is wrong, and a likely fix.
        cause: String,
    },
}

/// Why a run gave no figures.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The workload could not be opened or go on.
    #[error(transparent)]
    Workload(#[from] cohesim_workloads::Error),
    /// The [`Observer`](crate::Observer) failed.
    #[error("{0}")]
    Observer(io::Error),
    /// The workload or the protocol does not fit the system.
    #[error("{0}")]
    Unfit(String),
    /// A handler did something that no protocol may do.
    #[error("at cycle {cycle}, {place}: {cause}")]
    Fault {
        /// The cycle of the fault.
        cycle: u64,
        /// The controller, its event and the line.
        place: String,
        /// What the handler did.
        cause: String,
    },
    /// An access broke the kernel-boundary rule or the order witness.
    #[error("the audit fails at cycle {cycle}: {cause}")]
    Audit {
        /// The cycle in which the access was performed.
        cycle: u64,
        /// The access, and what is wrong with it.
        cause: String,
    },
    /// The run has stopped making progress.
    #[error("no progress at cycle {cycle}: {cause}{}", .waits.iter().map(|wait| format!("\n  {wait}")).collect::<String>())]
    Stuck {
        /// The cycle in which the watchdog gave up.
        cycle: u64,
        /// Whether it is a deadlock or a livelock.
        cause: String,
        /// Who waits for whom.
        waits: Vec<String>,
    },
    /// The caller asked the run to stop.
    #[error("the run was interrupted")]
    Interrupted,
}

impl Error {
    /// Whether the protocol is at fault, rather than the input.
    pub fn is_violation(&self) -> bool {
        use cohesim_workloads::Error::{Failed, Transactions, WrongValue};
        matches!(
            self,
            Self::Fault { .. }
                | Self::Audit { .. }
                | Self::Stuck { .. }
                | Self::Workload(WrongValue { .. } | Transactions(_) | Failed(_))
        )
    }
}
