//! Text to tokens. Keywords are contextual, so they are plain words here.

use crate::diagnostic::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// Text in double quotes.
    Text,
    /// An operator, a bracket, or any character that the language has no use for.
    Symbol,
    Newline,
    End,
}

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

const PAIRS: [&str; 8] = ["==", "!=", "<=", ">=", "+=", "-=", "&&", "||"];

pub fn tokens(file: usize, text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let run = |within: fn(char) -> bool| rest.find(|c| !within(c)).unwrap_or(rest.len());
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (kind, length) = match first {
            '\n' => (Some(Kind::Newline), 1),
            '/' if rest.starts_with("//") => (None, run(|c| c != '\n')),
            '0'..='9' => (Some(Kind::Number), run(in_word)),
            '"' => match rest[1..].find(['"', '\n']) {
                Some(close) if rest[1 + close..].starts_with('"') => (Some(Kind::Text), close + 2),
                _ => (Some(Kind::Symbol), 1),
            },
            _ if in_word(first) => (Some(Kind::Word), run(in_word)),
            _ if first.is_whitespace() => (None, first.len_utf8()),
            _ if PAIRS.iter().any(|pair| rest.starts_with(pair)) => (Some(Kind::Symbol), 2),
            _ => (Some(Kind::Symbol), first.len_utf8()),
        };
        let span = Span {
            file,
            start,
            end: start + length,
        };
        tokens.extend(kind.map(|kind| Token { kind, span }));
        start = span.end;
    }
    tokens.push(Token {
        kind: Kind::End,
        span: Span {
            file,
            start,
            end: start,
        },
    });
    tokens
}
