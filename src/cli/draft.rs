//! Writing a file whole or not at all, and leaving nothing temporary behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

/// Every temporary file and folder so far, since a process that is abandoned drops nothing.
static TEMPORARY: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn temporary() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes what is temporary. No more is made or kept while the result is held.
pub fn remove_all() -> impl Sized {
    let paths = temporary();
    for path in paths.iter() {
        let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    paths
}

/// A folder under `TMPDIR`, which vanishes when dropped.
pub fn scratch_folder() -> Result<TempDir> {
    let mut paths = temporary();
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    paths.push(folder.path().to_owned());
    Ok(folder)
}

/// Whether [`write_file`] may replace a file.
#[derive(Clone, Copy)]
pub enum Existing {
    Replace,
    Keep,
}

pub fn write_file(path: &Path, contents: &[u8], existing: Existing) -> Result<()> {
    let mut draft = Draft::new(path)?;
    let written = draft.file().write_all(contents);
    written.with_context(|| unwritable(path))?;
    draft.keep(existing)
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file that takes its name only when it is whole, and vanishes if it is dropped before.
pub struct Draft<'a> {
    path: &'a Path,
    /// What `path` leads to, so that a symbolic link is written through and not replaced.
    target: PathBuf,
    file: NamedTempFile,
}

impl<'a> Draft<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().unwrap_or(Path::new("."));
        let mut paths = temporary();
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        let file = file.with_context(|| unwritable(path))?;
        paths.push(file.path().to_owned());
        if let Ok(old) = target.metadata() {
            // Some file systems have no permissions to keep.
            let _ = file.as_file().set_permissions(old.permissions());
        }
        Ok(Self { path, target, file })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Where it lies until it is kept.
    pub fn place(&self) -> &Path {
        self.file.path()
    }

    pub fn keep(self, existing: Existing) -> Result<()> {
        let _not_removed = temporary();
        let kept = match existing {
            Existing::Replace => self.file.persist(self.target),
            Existing::Keep => self.file.persist_noclobber(self.target),
        };
        let kept = kept.map(drop).map_err(io::Error::from);
        kept.with_context(|| unwritable(self.path))
    }
}
