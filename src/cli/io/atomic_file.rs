//! Atomic writing: an output is written under a temporary name and then renamed, so that it is whole
//! or absent. Nothing temporary is left behind.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use anyhow::{Context, Result};
use tempfile::{NamedTempFile, TempDir};

/// Every temporary file and folder so far. They are listed because an abandoned process runs no
/// destructor.
static UNFINISHED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file that lists them too, each with a NUL after it, for a process that outlives this one.
pub(super) static JOURNAL: OnceLock<File> = OnceLock::new();

fn note_temporary(paths: &mut Vec<PathBuf>, path: &Path) {
    paths.push(path.to_owned());
    if let Some(mut journal) = JOURNAL.get() {
        let _ = journal.write_all(&[path.as_os_str().as_encoded_bytes(), &[0]].concat());
    }
}

pub(super) fn remove(path: &Path) {
    let _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
}

fn temporary_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    UNFINISHED.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Removes every temporary path. While the result is held, no other is made or committed.
pub fn remove_temporaries() -> impl Sized {
    let paths = temporary_paths();
    paths.iter().for_each(|path| remove(path));
    paths
}

/// A folder under `TMPDIR`, which vanishes when dropped.
pub fn temporary_folder() -> Result<TempDir> {
    let mut paths = temporary_paths();
    let folder = tempfile::tempdir().context("cannot make a temporary folder; set TMPDIR")?;
    note_temporary(&mut paths, folder.path());
    Ok(folder)
}

pub fn create_folder(folder: &Path) -> Result<()> {
    let created = fs::create_dir_all(folder);
    created.with_context(|| format!("cannot make the folder {}", folder.display()))
}

/// What becomes of a file that already has an output's name.
#[derive(Clone, Copy)]
pub enum Existing {
    Replace,
    Keep,
}

pub fn write_file(path: &Path, contents: &[u8], existing: Existing) -> Result<()> {
    let mut output = AtomicFile::new(path)?;
    let written = output.file().write_all(contents);
    written.with_context(|| unwritable(path))?;
    output.commit(existing)
}

fn unwritable(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A file that takes its name only when it is committed, and vanishes if it is dropped before that.
pub struct AtomicFile<'a> {
    path: &'a Path,
    /// What `path` leads to, so that a symbolic link is written through and not replaced.
    target: PathBuf,
    file: NamedTempFile,
}

impl<'a> AtomicFile<'a> {
    pub fn new(path: &'a Path) -> Result<Self> {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().unwrap_or(Path::new("."));
        let mut paths = temporary_paths();
        let file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path));
        let file = file.with_context(|| unwritable(path))?;
        note_temporary(&mut paths, file.path());
        if let Ok(old) = target.metadata() {
            // Some file systems have no permissions to keep.
            let _ = file.as_file().set_permissions(old.permissions());
        }
        Ok(Self { path, target, file })
    }

    pub fn file(&mut self) -> &mut File {
        self.file.as_file_mut()
    }

    /// Where the file lies until it is committed.
    pub fn temporary_path(&self) -> &Path {
        self.file.path()
    }

    pub fn commit(self, existing: Existing) -> Result<()> {
        // The lock keeps an interruption from removing the file while it is renamed.
        let _lock = temporary_paths();
        let renamed = match existing {
            Existing::Replace => self.file.persist(self.target),
            Existing::Keep => self.file.persist_noclobber(self.target),
        };
        let renamed = renamed.map(drop).map_err(io::Error::from);
        renamed.with_context(|| unwritable(self.path))
    }
}
