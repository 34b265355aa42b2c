//! Finds and reads litmus files.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cohesim_specs::{LITMUS, MACROS, TRANSACTIONS};
use walkdir::WalkDir;

use crate::parse::MAX_FILE_BYTES;
use crate::variants::VARIANTS;
use crate::{Instruction, Mark, ParseError, Test};

/// A litmus file, on disk or built in, that has not been read yet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TestFile {
    path: PathBuf,
    built_in: Option<&'static str>,
    /// What it includes, whatever it says.
    macros: Option<Macros>,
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
    /// It is a test of an algorithm for transactions, which lacks this mark.
    #[error("the algorithm never reaches a `{0}`, so it cannot be judged; add that mark")]
    Unmarked(&'static str),
    /// Its text is at fault.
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

    fn of_text((name, text): (&str, &'static str)) -> Self {
        Self {
            path: name.into(),
            built_in: Some(text),
            macros: None,
        }
    }

    /// The file at `path`, every `.litmus` file under it in name order, or else the built-in test
    /// of that name; for [`Macros`], their suite; for `variants`, the built-in ones. Whatever is wrong
    /// is left for [`TestFile::read`] to report.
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
                Err(error) => error
                    .path()
                    .filter(|_| error.depth() > 0)
                    .map(Path::to_owned),
            })
            .map(|path| Self {
                path,
                built_in: None,
                macros: None,
            })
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
        vec![Self {
            path: path.to_owned(),
            built_in,
            macros: None,
        }]
    }

    /// Its path, or its name if it is built in.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its text, as written.
    pub fn text(&self) -> Result<String, ReadError> {
        self.built_in
            .map_or_else(|| read(&self.path), |text| Ok(text.to_owned()))
    }

    /// The test in it. What it includes is looked for in a `.macros` file beside it, and then among
    /// the built-in macros.
    pub fn read(&self) -> Result<Test, ReadError> {
        let text = self.text()?;
        let beside = |name: &str| {
            let mut path = self.path.with_file_name(name);
            if !(path.extension()).is_some_and(|it| it.eq_ignore_ascii_case("macros")) {
                path.as_mut_os_string().push(".macros");
            }
            let built_in = Macros::built_in(name).filter(|_| !path.is_file());
            (built_in.map_or_else(|| Macros::open(&path), Ok))
                .map_err(|error| format!("cannot include {}: {error}", path.display()))
        };
        Ok(match (&self.macros, self.built_in) {
            (Some(macros), _) => return marked(Test::parse_with(&text, macros)?),
            (None, Some(_)) => Test::parse(&text),
            (None, None) => Test::including(&text, &beside),
        }?)
    }
}

/// Each test of an algorithm begins, reads and writes. What is not marked would pass unjudged.
fn marked(test: Test) -> Result<Test, ReadError> {
    let code = test.threads.iter().flat_map(|thread| &thread.code);
    let marks = code.filter_map(|instruction| match instruction {
        Instruction::Mark(Mark::Begin) => Some("tx.begin"),
        Instruction::Mark(Mark::Read(..)) => Some("tx.read"),
        Instruction::Mark(Mark::Write(..)) => Some("tx.write"),
        _ => None,
    });
    let is_lacking = |wanted: &&str| marks.clone().all(|mark| mark != *wanted);
    let lacking = ["tx.begin", "tx.read", "tx.write"]
        .into_iter()
        .find(is_lacking);
    lacking.map_or(Ok(test), |mark| Err(ReadError::Unmarked(mark)))
}

fn variants() -> impl Iterator<Item = (&'static str, &'static str)> {
    VARIANTS.iter().map(|(name, text)| (&name[..], &text[..]))
}

/// A file of macros for litmus tests to include, such as an algorithm for transactions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Macros {
    name: String,
    text: String,
}

impl Macros {
    /// Messages call them `name`. What is wrong with the text shows when a test includes it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }

    /// Those of this name that ship with cohesim.
    pub fn built_in(name: &str) -> Option<Self> {
        Some(Self::new(name.to_lowercase(), MACROS.get(name)?))
    }

    /// The `.macros` file at `path`, or else the built-in macros of that name, if it is either.
    pub fn find(path: &Path) -> Option<Self> {
        match has_extension(path, "macros") {
            true => Self::open(path).ok(),
            false => Self::built_in(path.to_str().filter(|_| !path.exists())?),
        }
    }

    fn open(path: &Path) -> io::Result<Self> {
        Ok(Self::new(
            path.display().to_string(),
            decoded(File::open(path)?)?,
        ))
    }

    /// The built-in name, or the path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As written.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The built-in tests of transactions, with these as `begin`, `read`, `write` and `commit`.
    pub fn suite(&self) -> Vec<TestFile> {
        let file = |(test, text)| TestFile {
            path: format!("{}+{test}", self.name).into(),
            built_in: Some(text),
            macros: Some(self.clone()),
        };
        TRANSACTIONS.iter().map(file).collect()
    }
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn read(path: &Path) -> Result<String, ReadError> {
    let file = File::open(path)?;
    if file.metadata()?.is_dir() {
        return Err(ReadError::EmptyFolder);
    }
    Ok(decoded(file)?)
}

fn decoded(file: File) -> io::Result<String> {
    let mut bytes = Vec::with_capacity(4096);
    // Enough to be over the limit even if two bytes make each character.
    file.take(2 * MAX_FILE_BYTES as u64 + 4)
        .read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
