//! Finds and reads litmus files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cohesim_specs::LITMUS;
use walkdir::WalkDir;

use crate::parse::MAX_FILE_BYTES;
use crate::{ParseError, Test};

/// A litmus file, on disk or built in, that has not been read yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestFile {
    path: PathBuf,
    built_in: Option<&'static str>,
}

/// Why a [`TestFile`] gave no test.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// It cannot be opened.
    #[error("cannot read it: {0}; give a .litmus file, a folder of them or a built-in test's name")]
    Io(#[from] io::Error),
    /// It is a folder with no tests.
    #[error("the folder has no .litmus files; give one that does")]
    EmptyFolder,
    /// Its text is at fault.
    #[error(transparent)]
    Parse(#[from] ParseError),
}

impl TestFile {
    /// The suite that ships with cohesim.
    pub fn suite() -> Vec<Self> {
        LITMUS
            .iter()
            .map(|(name, text)| Self {
                path: name.into(),
                built_in: Some(text),
            })
            .collect()
    }

    /// The file at `path`, every `.litmus` file under it in name order, or else the built-in test
    /// of that name. Whatever is wrong is left for [`TestFile::read`] to report.
    pub fn find(path: &Path) -> Vec<Self> {
        let is_litmus = |path: &Path| {
            path.extension()
                .is_some_and(|extension| extension.eq_ignore_ascii_case("litmus"))
        };
        let is_hidden = |entry: &walkdir::DirEntry| {
            entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
        };
        let entries = WalkDir::new(path)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(|entry| !is_hidden(entry));
        let found: Vec<_> = entries
            .filter_map(|entry| match entry {
                Ok(entry) => (!entry.file_type().is_dir() && is_litmus(entry.path()))
                    .then(|| entry.into_path()),
                Err(error) => error
                    .path()
                    .filter(|_| error.depth() > 0)
                    .map(Path::to_owned),
            })
            .map(|path| Self {
                path,
                built_in: None,
            })
            .collect();
        if !found.is_empty() {
            return found;
        }
        let built_in = path
            .to_str()
            .filter(|_| !path.exists())
            .and_then(|name| LITMUS.get(name));
        vec![Self {
            path: path.to_owned(),
            built_in,
        }]
    }

    /// Its path, or its name if it is built in.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The test in it.
    pub fn read(&self) -> Result<Test, ReadError> {
        if let Some(text) = self.built_in {
            return Ok(Test::parse(text)?);
        }
        let file = File::open(&self.path)?;
        if file.metadata()?.is_dir() {
            return Err(ReadError::EmptyFolder);
        }
        let mut bytes = Vec::with_capacity(4096);
        // Enough to be over the limit even if two bytes make each character.
        file.take(2 * MAX_FILE_BYTES as u64 + 4)
            .read_to_end(&mut bytes)?;
        Ok(Test::parse(&encoding_rs::UTF_8.decode(&bytes).0)?)
    }
}
