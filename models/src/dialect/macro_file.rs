//! Files of macros, on disk or built in.

use std::io;
use std::path::Path;

use cohesim_specs::MACROS;
use cohesim_text::file::read_text;

/// The most bytes of UTF-8 in a litmus test or a file of macros.
pub(crate) const MAX_TEXT_BYTES: usize = 1 << 20;
/// The largest such file on disk, where a character may take two bytes.
pub(crate) const MAX_FILE_MIB: u64 = 2;

/// A file of macros for litmus tests to include, such as an algorithm for transactions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Macros {
    name: String,
    text: String,
}

impl Macros {
    /// Macros that messages call `name`. What is wrong with the text shows when a test includes it.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            text: text.into(),
        }
    }

    /// The macros of this name that ship with cohesim.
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

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let text = read_text(path, MAX_FILE_MIB)?;
        Ok(Self::new(path.display().to_string(), text))
    }

    /// The built-in name, or the path.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, as written.
    pub fn text(&self) -> &str {
        &self.text
    }
}

pub(crate) fn has_extension(path: &Path, wanted: &str) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}
