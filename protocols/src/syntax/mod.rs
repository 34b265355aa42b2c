//! Parsing: text to a syntax tree. It always gives a tree, and a list of what was wrong.

pub mod ast;
mod declarations;
mod expressions;
mod lexer;
mod parser;
pub mod problem;
pub mod source_map;
mod statements;

use lexer::TokenKind;
use problem::Problem;
use source_map::{SourceFile, SourceMap};

/// Parses a file, and adds it to `sources`.
pub fn parse(
    sources: &mut SourceMap,
    name: &str,
    text: &str,
    problems: &mut Vec<Problem>,
) -> ast::File {
    let tokens = lexer::tokens(sources.files.len(), text);
    let breaks = tokens
        .iter()
        .filter(|token| token.kind == TokenKind::Newline);
    sources.files.push(SourceFile {
        name: name.to_owned(),
        text: text.to_owned(),
        line_starts: [0]
            .into_iter()
            .chain(breaks.map(|token| token.span.end))
            .collect(),
    });
    parser::Parser::new(text, tokens, problems).file()
}
