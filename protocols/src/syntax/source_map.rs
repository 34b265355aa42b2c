//! The source map, which turns spans of bytes back into text, files and lines.

use cohesim_text::file::LINE_BREAK;
use itertools::Itertools;

use crate::ir::Origin;

/// A range of bytes in one file of a [`SourceMap`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Span {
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

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub name: String,
    pub text: String,
    /// The offset at which each line begins.
    pub line_starts: Vec<usize>,
}

/// The files that make up a protocol. The first is the one asked for, and it extends the others.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    pub files: Vec<SourceFile>,
}

impl SourceMap {
    pub fn text(&self, span: Span) -> &str {
        &self.files[span.file].text[span.start..span.end]
    }

    /// The text without its comments and line breaks.
    pub fn one_line(&self, span: Span) -> String {
        let lines = self.text(span).split(LINE_BREAK);
        let code = lines.filter_map(|line| line.split("//").next());
        code.flat_map(str::split_whitespace).join(" ")
    }

    pub fn origin(&self, span: Span) -> Origin {
        let file = &self.files[span.file];
        let line = file
            .line_starts
            .partition_point(|&start| start <= span.start);
        Origin::new(&file.name, line)
    }
}
