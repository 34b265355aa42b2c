//! The errors of reading PTX and of running it.

/// PTX that is malformed, past a limit, or not supported.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Error {
    /// The line of the PTX, from 1.
    pub line: u32,
    /// What is wrong.
    pub cause: String,
}

impl Error {
    pub(crate) fn new(line: u32, cause: impl Into<String>) -> Self {
        let cause = cause.into();
        Self { line, cause }
    }
}

/// Why a running kernel cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {who} {cause}")]
pub struct Fault {
    /// The line of the source, if the PTX names it, and of the PTX.
    pub place: String,
    /// The thread or warp, with its block and kernel.
    pub who: String,
    /// What it does, as the rest of a sentence.
    pub cause: String,
}

/// A user's word, cut to a length that suits a message.
pub(crate) fn quoted(word: &str) -> String {
    const MOST: usize = 120;
    let shown = String::from_iter(word.escape_debug().take(MOST));
    format!("`{shown}{}`", if word.len() > MOST { "…" } else { "" })
}
