//! The ways in which a check, or one run within it, ends badly.

use std::path::PathBuf;

use cohesim_cluster::ClusterError;
use cohesim_models::Incomplete;
use cohesim_protocols::Shape;
use serde::{Deserialize, Serialize};

use super::violation::{Failure, Violation};
use crate::settings::Halt;

/// A check that could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The shape is past a limit.
    #[error("the shape `{shape}` cannot be checked: {limit}")]
    #[non_exhaustive]
    Shape {
        /// The shape.
        shape: Shape,
        /// The limit that it passes.
        limit: String,
    },
    /// Two things that were asked for exclude each other.
    #[error("{0} cannot be combined with {1}")]
    Conflict(&'static str, &'static str),
    /// The checkpoint is damaged, of another check, in use, or out of reach. It is left as it was.
    #[doc(hidden)]
    #[error("the checkpoint {} {cause}", .folder.display())]
    Checkpoint {
        /// Its folder.
        folder: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The processes do not make a cluster.
    #[doc(hidden)]
    #[error(transparent)]
    Cluster(ClusterError),
}

/// Why a check does not hold.
#[derive(Serialize, Deserialize)]
pub enum CheckFailure {
    Violated(Box<Violation>),
    /// A search was cut short.
    Incomplete(String),
    /// A failure is suspected, and can be neither shown nor ruled out.
    Unconfirmed(String),
    /// A monitor's alarm that no litmus test confirms, with what to try.
    Alarm(String, Box<Violation>),
}

impl CheckFailure {
    /// Whether a check should go on, since a later stage may show the fault itself.
    pub fn is_suspicion(&self) -> bool {
        matches!(self, Self::Unconfirmed(_) | Self::Alarm(..))
    }
}

impl From<CheckError> for CheckFailure {
    fn from(error: CheckError) -> Self {
        Self::Incomplete(error.to_string())
    }
}

impl From<Halt> for CheckFailure {
    fn from(halt: Halt) -> Self {
        Self::Incomplete(halt.to_string())
    }
}

/// Why a run of a given program cannot go on.
#[derive(Clone, Debug)]
pub enum RunError {
    Failed(Box<Failure>),
    Limit(Incomplete),
}

impl From<Incomplete> for RunError {
    fn from(limit: Incomplete) -> Self {
        Self::Limit(limit)
    }
}

impl From<Failure> for RunError {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}
