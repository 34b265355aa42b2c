//! Errors and warnings that point into a protocol's source.

use std::fmt;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use crate::ir::Origin;

/// A range of bytes in one of the [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub file: usize,
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self {
            end: last.end.max(self.start),
            ..self
        }
    }
}

/// The files that make up a protocol, as names and texts. The first is the one asked for.
#[derive(Clone, Debug, Default)]
pub(crate) struct Sources(pub Vec<(String, String)>);

impl Sources {
    pub fn text(&self, span: Span) -> &str {
        &self.0[span.file].1[span.start..span.end]
    }

    pub fn origin(&self, span: Span) -> Origin {
        let (name, text) = &self.0[span.file];
        Origin {
            file: name.clone(),
            line: text[..span.start].matches('\n').count() + 1,
        }
    }

    /// As [`Sources::origin`], for very many spans.
    pub fn origins(&self) -> impl Fn(Span) -> Origin {
        let line_ends =
            |(_, text): &(_, String)| text.match_indices('\n').map(|end| end.0).collect();
        let ends: Vec<Vec<usize>> = self.0.iter().map(line_ends).collect();
        move |span| Origin {
            file: self.0[span.file].0.clone(),
            line: ends[span.file].partition_point(|&end| end < span.start) + 1,
        }
    }
}

/// A complaint that has not yet been joined with its source text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Problem {
    pub span: Span,
    pub message: String,
    pub hint: Option<String>,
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

    /// Complains that `name` is no known `what`, and suggests the nearest or lists them all.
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
        Self {
            span,
            message: format!("unknown {what} `{name}`"),
            hint,
        }
    }
}

/// The known name that `name` is most likely a misspelling of, if any is close.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    known
        .into_iter()
        .filter(|known| known.len().abs_diff(name.len()) <= 4)
        .map(|known| (strsim::osa_distance(&name, &known.to_lowercase()), known))
        .filter(|&(distance, _)| distance <= name.len().div_ceil(3).min(3) && distance < name.len())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, known)| known)
}

/// An error or a warning. It displays with its source line and a caret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// Where it is.
    pub origin: Origin,
    /// What is wrong.
    pub message: String,
    /// A likely fix.
    pub hint: Option<String>,
    rendered: String,
}

impl Diagnostic {
    pub(crate) fn new(sources: &Sources, problem: Problem, is_error: bool) -> Self {
        let Problem {
            span,
            message,
            hint,
        } = problem;
        let (name, text) = &sources.0[span.file];
        let first_line = sources.text(span).lines().next().unwrap_or_default();
        let caret = AnnotationKind::Primary.span(span.start..span.start + first_line.len());
        let level = if is_error {
            Level::ERROR
        } else {
            Level::WARNING
        };
        let group = level
            .primary_title(&message)
            .element(Snippet::source(text).path(name).annotation(caret))
            .elements(hint.iter().map(|hint| Level::HELP.message(hint)));
        let rendered = Renderer::plain().render(&[group]);
        Self {
            origin: sources.origin(span),
            message,
            hint,
            rendered,
        }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}
