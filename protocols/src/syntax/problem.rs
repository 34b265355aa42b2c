//! Errors and warnings as the compiler's passes raise them.

use cohesim_text::name::nearest;

use super::source_map::Span;

/// An error or a warning that has not yet been rendered with its source text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub span: Span,
    pub message: String,
    pub hint: Option<String>,
}

/// Fails with an error that has no hint.
pub fn error<T>(span: Span, message: impl Into<String>) -> Result<T, Problem> {
    Err(Problem::new(span, message))
}

impl Problem {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self {
            span,
            message: message.into(),
            hint: None,
        }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self {
            hint: Some(hint.into()),
            ..self
        }
    }

    /// The error that `name` is no known `what`. Its hint is the nearest known name, or all of
    /// them.
    pub fn unknown<'a>(
        span: Span,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let known: Vec<&str> = known.into_iter().collect();
        let hint = match nearest(name, known.iter().copied()) {
            Some(near) => Some(format!("did you mean `{near}`?")),
            None if known.is_empty() || known.len() > 16 => None,
            None => Some(format!("expected one of `{}`", known.join("`, `"))),
        };
        let message = format!("unknown {what} `{name}`");
        Self {
            span,
            message,
            hint,
        }
    }
}
