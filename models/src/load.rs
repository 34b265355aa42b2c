//! Finding and reading litmus files, on disk or built in.

use std::io;
use std::path::{Path, PathBuf};

use cohesim_protocols::Protocol;
use cohesim_specs::{LITMUS, TRANSACTIONS};
use cohesim_text::file::read_text;
use walkdir::WalkDir;

use crate::dialect::macro_file::{MAX_FILE_MIB, Macros, has_extension};
use crate::dialect::parse::error::ParseError;
use crate::dialect::parse::has_x86_title;
use crate::generate::variants::VARIANTS;
use crate::test::{Instruction, Mark, Test};

/// A litmus file, on disk or built in, that has not been read yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestFile {
    path: PathBuf,
    built_in: Option<&'static str>,
    /// The macros that stand in for whatever the test includes.
    macros: Option<Macros>,
}

/// Why a [`TestFile`] gave no test.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The file cannot be read.
    #[error("cannot read it: {0}; give a .litmus file, a folder of them or a built-in test's name")]
    Io(#[from] io::Error),
    /// The path is a folder with no tests.
    #[error("the folder has no .litmus files; give one that does")]
    EmptyFolder,
    /// The algorithm for transactions that the test includes lacks this mark.
    #[error("the algorithm never reaches a `{0}`, so it cannot be judged; add that mark")]
    Unmarked(&'static str),
    /// This thread of the test runs on a core, and the protocol of this name has none.
    #[error(
        "P{0} runs on a core, but {1} has no machine `per core`; choose a protocol with one, such as spandex"
    )]
    NoCores(usize, String),
    /// The text is at fault.
    #[error(transparent)]
    Parse(#[from] ParseError),
}

impl TestFile {
    /// The suite that ships with cohesim.
    pub fn suite() -> Vec<Self> {
        LITMUS.iter().map(Self::of_text).collect()
    }

    /// A few patterns at every scope, with every operation that fits.
    #[doc(hidden)]
    pub fn variants() -> Vec<Self> {
        variants().map(Self::of_text).collect()
    }

    fn new(path: PathBuf, built_in: Option<&'static str>) -> Self {
        Self {
            path,
            built_in,
            macros: None,
        }
    }

    fn of_text((name, text): (&str, &'static str)) -> Self {
        Self::new(name.into(), Some(text))
    }

    /// The file at `path`, every `.litmus` file under it in name order, or else the built-in test
    /// of that name; for [`Macros`], their suite; for `variants`, the built-in ones. Whatever is
    /// wrong is left for [`TestFile::read`] to report.
    pub fn find(path: &Path) -> Vec<Self> {
        if let Some(macros) = Macros::find(path) {
            return macros.suite();
        }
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
                Ok(entry) => (!entry.file_type().is_dir() && has_extension(entry.path(), "litmus"))
                    .then(|| entry.into_path()),
                Err(error) if error.depth() > 0 => error.path().map(Path::to_owned),
                Err(_) => None,
            })
            .map(|path| Self::new(path, None))
            .collect();
        if !found.is_empty() {
            return found;
        }
        let name = path.to_str().filter(|_| !path.exists());
        if name == Some("variants") {
            return Self::variants();
        }
        let built_in = name.and_then(|name| {
            let variant = || Some(variants().find(|it| it.0.eq_ignore_ascii_case(name))?.1);
            (LITMUS.get(name).or(TRANSACTIONS.get(name))).or_else(variant)
        });
        vec![Self::new(path.to_owned(), built_in)]
    }

    /// The file's path, or its name if it is built in.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The file's text, as written.
    pub fn text(&self) -> Result<String, ReadError> {
        if let Some(text) = self.built_in {
            return Ok(text.to_owned());
        }
        read_text(&self.path, MAX_FILE_MIB).map_err(|error| match error.kind() {
            io::ErrorKind::FileTooLarge => ParseError::too_large().into(),
            _ if self.path.is_dir() => ReadError::EmptyFolder,
            _ => error.into(),
        })
    }

    /// The test in the file as it runs on a protocol: if that has cores, an x86 test runs on them.
    pub fn read_for(&self, protocol: &Protocol) -> Result<Test, ReadError> {
        let test = self.read()?;
        match test.threads.iter().position(|it| it.is_core) {
            Some(thread) if !protocol.has_cores() => {
                Err(ReadError::NoCores(thread, protocol.name.clone()))
            }
            _ if protocol.has_cores() && has_x86_title(&self.text()?) => {
                Ok(test.on_cores(|_| true))
            }
            _ => Ok(test),
        }
    }

    /// The test in the file. What it includes is looked for in a `.macros` file beside it, and then
    /// among the built-in macros.
    pub fn read(&self) -> Result<Test, ReadError> {
        let text = self.text()?;
        let beside = |name: &str| {
            let mut path = self.path.with_file_name(name);
            if !has_extension(&path, "macros") {
                path.as_mut_os_string().push(".macros");
            }
            let built_in = Macros::built_in(name).filter(|_| !path.is_file());
            (built_in.map_or_else(|| Macros::open(&path), Ok))
                .map_err(|error| format!("cannot include {}: {error}", path.display()))
        };
        Ok(match (&self.macros, self.built_in) {
            (Some(macros), _) => return require_marks(Test::parse_with(&text, macros)?),
            (None, Some(_)) => Test::parse(&text),
            (None, None) => Test::including(&text, &beside),
        }?)
    }
}

/// Refuses a test of an algorithm that never begins, reads or writes, since it would pass unjudged.
fn require_marks(test: Test) -> Result<Test, ReadError> {
    let has = |wanted: fn(&Mark) -> bool| {
        (test.instructions()).any(|it| matches!(it, Instruction::Mark(mark) if wanted(mark)))
    };
    if !has(|mark| *mark == Mark::Begin) {
        Err(ReadError::Unmarked("tx.begin"))
    } else if !has(|mark| matches!(mark, Mark::Read(..))) {
        Err(ReadError::Unmarked("tx.read"))
    } else if !has(|mark| matches!(mark, Mark::Write(..))) {
        Err(ReadError::Unmarked("tx.write"))
    } else {
        Ok(test)
    }
}

fn variants() -> impl Iterator<Item = (&'static str, &'static str)> {
    VARIANTS.iter().map(|(name, text)| (&name[..], &text[..]))
}

impl Macros {
    /// The built-in tests of transactions, with these as `begin`, `read`, `write` and `commit`.
    pub fn suite(&self) -> Vec<TestFile> {
        let file = |(test, text)| TestFile {
            path: format!("{}+{test}", self.name()).into(),
            built_in: Some(text),
            macros: Some(self.clone()),
        };
        TRANSACTIONS.iter().map(file).collect()
    }
}
