//! The secret that the processes of a cluster share.

use std::fmt::{self, Write as _};
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use cohesim_text::file::read_text;
use sha2::{Digest, Sha256};

use crate::error::ClusterError;

/// A shorter secret could be guessed from one recorded handshake.
const LEAST_CHARACTERS: usize = 32;
const SIZE_LIMIT_MIB: u64 = 1;

/// Where a process gets the secret.
pub enum Secret {
    /// A file in the user's configuration folder, which is made on first use.
    Default,
    /// A file that the user has made.
    File(PathBuf),
    /// The secret itself, made for one run on one computer.
    Text(String),
}

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret")
    }
}

impl Secret {
    /// The file that has the secret, if there is one.
    pub fn file(&self) -> Option<PathBuf> {
        match self {
            Self::Default => Some(dirs::config_dir()?.join("cohesim").join("cluster-secret")),
            Self::File(path) => Some(path.clone()),
            Self::Text(_) => None,
        }
    }

    /// The secret, as the key of a handshake.
    pub fn key(&self) -> Result<[u8; 32], ClusterError> {
        let text = match (self, self.file()) {
            (Self::Text(text), _) => text.clone(),
            (_, Some(path)) => read(&path, matches!(self, Self::Default)).map_err(|cause| {
                ClusterError::Invalid(format!("the cluster's secret {} {cause}", path.display()))
            })?,
            (_, None) => {
                let cause = "there is no configuration folder for the cluster's secret; give a file with --secret";
                return Err(ClusterError::Invalid(cause.to_owned()));
            }
        };
        Ok(Sha256::digest(text.trim()).into())
    }
}

/// A new secret of 256 bits, in hexadecimal.
pub fn random_text() -> io::Result<String> {
    let (mut bytes, mut text) = ([0; 32], String::new());
    getrandom::fill(&mut bytes).map_err(io::Error::other)?;
    for byte in bytes {
        write!(text, "{byte:02x}").map_err(io::Error::other)?;
    }
    Ok(text)
}

fn read(path: &Path, may_create: bool) -> Result<String, String> {
    if may_create && !path.exists() {
        create(path)
            .map_err(|cause| format!("cannot be made: {cause}; give a file with --secret"))?;
    }
    let text =
        read_text(path, SIZE_LIMIT_MIB).map_err(|cause| format!("cannot be read: {cause}"))?;
    #[cfg(unix)]
    if (path.metadata()).is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o077 != 0) {
        return Err("is open to other users; make it private with `chmod 600`".to_owned());
    }
    match text.trim().len() < LEAST_CHARACTERS {
        true => Err(format!(
            "must have at least {LEAST_CHARACTERS} random characters"
        )),
        false => Ok(text),
    }
}

/// Processes that share a home start together. The file appears whole, and only the first's counts.
fn create(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    // Only its owner can read a temporary file.
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", random_text()?)?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
