//! The errors of forming a cluster.

/// Why a cluster did not form.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[non_exhaustive]
pub enum ClusterError {
    /// Its description is wrong, its processes were given different work or secrets, or this one
    /// may open too few files.
    #[error("{0}")]
    Invalid(String),
    /// A process did not come in time, or the wait was interrupted.
    #[error("{0}")]
    Missing(String),
}
