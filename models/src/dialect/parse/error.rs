//! Errors of parsing. The parser points at a slice of the text, which later becomes a line number.

use crate::dialect::macro_file::MAX_TEXT_BYTES;

/// Why a file gave no [`Test`](crate::Test).
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParseError {
    /// The text is not a litmus test, or is past a limit.
    #[error("line {line}: {message}")]
    #[non_exhaustive]
    Malformed {
        /// The line, counted from 1.
        line: usize,
        /// The cause and a likely fix.
        message: String,
    },
    /// The test uses something that is not modelled.
    #[error("line {line}: unsupported {what}")]
    #[non_exhaustive]
    Unsupported {
        /// The line, counted from 1.
        line: usize,
        /// The name on the test's first line.
        test: String,
        /// The instruction or feature, by name.
        what: String,
    },
}

impl ParseError {
    pub(crate) fn too_large() -> Self {
        let message =
            format!("the file is over the limit of {MAX_TEXT_BYTES} bytes; is it a litmus test?");
        Self::Malformed { line: 1, message }
    }
}

pub(super) type Parsed<'a, T> = Result<T, Problem<'a>>;

/// A problem at a slice of the file.
pub(super) enum Problem<'a> {
    Malformed(&'a str, String),
    Unsupported(&'a str, String),
}

impl Problem<'_> {
    pub fn locate(self, text: &str, test: String) -> ParseError {
        let line = |at: &str| line_at(text, offset_in(text, at));
        match self {
            Self::Malformed(at, message) => ParseError::Malformed {
                line: line(at),
                message,
            },
            Self::Unsupported(at, what) => ParseError::Unsupported {
                line: line(at),
                test,
                what,
            },
        }
    }
}

/// Where `part` starts in `text`; past its end if it was cut from something else.
pub(super) fn offset_in(text: &str, part: &str) -> usize {
    part.as_ptr().addr().wrapping_sub(text.as_ptr().addr())
}

pub(super) fn line_at(text: &str, offset: usize) -> usize {
    let above = text.bytes().take(offset);
    1 + above.filter(|&byte| byte == b'\n').count()
}

pub(super) fn malformed<T>(at: &str, message: impl Into<String>) -> Parsed<'_, T> {
    Err(Problem::Malformed(at, message.into()))
}

pub(super) fn expected<'a, T>(at: &'a str, wanted: &str) -> Parsed<'a, T> {
    match excerpt(at).as_str() {
        "" => malformed(at, format!("expected {wanted}, found nothing")),
        found => malformed(at, format!("expected {wanted}, found `{found}`")),
    }
}

/// The error for an instruction whose mnemonic is `word`, and whose operands should be like `form`.
pub(super) fn wrong_operands<'a, T>(at: &'a str, word: &str, form: &str) -> Parsed<'a, T> {
    let cause = format!("`{word}` has the wrong operands; write `{word}{form}`");
    malformed(at, cause)
}

pub(super) fn unsupported<'a, T>(at: &'a str, kind: &str) -> Parsed<'a, T> {
    Err(Problem::Unsupported(
        at,
        format!("{kind} `{}`", excerpt(at)),
    ))
}

pub(super) fn excerpt(text: &str) -> String {
    let line = text.trim().lines().next().unwrap_or_default();
    line.chars()
        .take(60)
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}
