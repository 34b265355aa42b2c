//! The third-party tools and corpora that a part needs, and without which it is skipped.

use std::path::{Path, PathBuf};

/// The tool or file for lack of which a part cannot run. Any other error is a failure.
#[derive(Debug, thiserror::Error)]
#[error("{0} is missing")]
pub struct Missing(pub String);

/// Finds a file or folder of the public corpora.
pub fn corpus(path: &str) -> Result<PathBuf, Missing> {
    let corpora = std::env::var_os("COHESIM_CORPORA");
    let found = corpora.and_then(|folder| Path::new(&folder).join(path).canonicalize().ok());
    found.ok_or_else(|| Missing(format!("$COHESIM_CORPORA/{path}")))
}
