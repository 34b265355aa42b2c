//! Diagnostics: errors and warnings rendered with their line of source, and why a load failed.

use std::path::PathBuf;
use std::{fmt, io};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use cohesim_text::file::LINE_BREAK;

use crate::ir::Origin;
use crate::syntax::problem::Problem;
use crate::syntax::source_map::SourceMap;

/// How many diagnostics are worth showing at once.
const MAX_DIAGNOSTICS: usize = 20;

/// Why there is no protocol.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The name is neither a built-in protocol's nor a file's.
    #[error("`{name}` is neither a built-in protocol nor a file; {hint}")]
    #[non_exhaustive]
    NotFound {
        /// What was asked for.
        name: String,
        /// A likely fix.
        hint: String,
    },
    /// The file cannot be read, or is past the size limit.
    #[error("cannot read {}: {cause}", .path.display())]
    #[non_exhaustive]
    Unreadable {
        /// The file.
        path: PathBuf,
        /// Why it cannot be read.
        cause: io::Error,
    },
    /// The text has errors.
    #[error("{}", .0.iter().map(Diagnostic::to_string).collect::<Vec<_>>().join("\n\n"))]
    Invalid(Vec<Diagnostic>),
    /// A setting names no parameter.
    #[doc(hidden)]
    #[error("the protocol has no parameter `{0}`")]
    UnknownParameter(String),
}

/// An error or a warning. It displays with its source line and a caret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Diagnostic {
    /// The line that the diagnostic points at.
    pub origin: Origin,
    /// What is wrong.
    pub message: String,
    /// A likely fix.
    pub hint: Option<String>,
    rendered: String,
}

impl Diagnostic {
    /// Renders the first few problems in the order of the text.
    pub(super) fn all(sources: &SourceMap, mut problems: Vec<Problem>, level: Level) -> Vec<Self> {
        problems.sort_by_key(|problem| (problem.span.file, problem.span.start));
        // A handler is lowered once for each of its states, and one mistake needs one message.
        problems.dedup_by_key(|problem| problem.span);
        let shown = problems.into_iter().take(MAX_DIAGNOSTICS);
        shown
            .map(|problem| Self::new(sources, problem, level.clone()))
            .collect()
    }

    fn new(sources: &SourceMap, problem: Problem, level: Level) -> Self {
        let (span, origin) = (problem.span, sources.origin(problem.span));
        let file = &sources.files[span.file];
        let start = file.line_starts[origin.line - 1];
        let line = file.text[start..]
            .split(LINE_BREAK)
            .next()
            .unwrap_or_default();
        let caret =
            AnnotationKind::Primary.span(span.start - start..line.len().min(span.end - start));
        let snippet = Snippet::source(line)
            .line_start(origin.line)
            .path(&file.name);
        let group = level
            .primary_title(&problem.message)
            .element(snippet.annotation(caret))
            .elements(problem.hint.iter().map(|hint| Level::HELP.message(hint)));
        Self {
            rendered: Renderer::plain().render(&[group]),
            origin,
            message: problem.message,
            hint: problem.hint,
        }
    }
}

impl LoadError {
    pub(super) fn invalid(sources: &SourceMap, errors: Vec<Problem>) -> Self {
        Self::Invalid(Diagnostic::all(sources, errors, Level::ERROR))
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rendered)
    }
}
