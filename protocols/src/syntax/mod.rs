//! Text to syntax tree. Parsing always gives a tree, and a list of what was wrong.

pub mod ast;
mod declarations;
mod expressions;
mod lexer;
mod parser;
mod statements;

use crate::diagnostic::Problem;

pub fn parse(file: usize, text: &str, problems: &mut Vec<Problem>) -> ast::File {
    parser::Parser::new(text, lexer::tokens(file, text), problems).file()
}
