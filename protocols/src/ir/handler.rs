//! What is kept of a handler's text, for coverage and traces.

use std::fmt;
use std::hash::{Hash, Hasher};

use super::ids::MachineId;

/// A handler as it was written.
#[derive(Clone, Debug, Hash)]
pub struct Handler {
    /// The machine that has the handler.
    pub machine: MachineId,
    /// The states and events, such as `I, S on store, atomic`.
    pub heading: String,
    /// Where the handler begins.
    pub origin: Origin,
    pub(crate) guard: Option<SourceText>,
}

/// A condition as it was written. It does not count towards a protocol's hash.
#[derive(Clone, Debug)]
pub(crate) struct SourceText(pub String);

impl Hash for SourceText {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

/// A line of a source file. It does not count towards a protocol's hash.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Origin {
    /// The file's name as the user gave it.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
}

impl Origin {
    /// The line of this number in the file of this name.
    #[doc(hidden)]
    pub fn new(file: &str, line: usize) -> Self {
        let file = file.to_owned();
        Self { file, line }
    }
}

impl Hash for Origin {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}
