//! The lexer: text to tokens. Keywords are contextual, so they are plain words here.

use cohesim_text::file::LINE_BREAK;

use super::source_map::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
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
    pub kind: TokenKind,
    pub span: Span,
}

const TWO_CHARACTER_SYMBOLS: [&str; 9] = ["==", "!=", "<=", ">=", "+=", "-=", "&&", "||", ".."];

pub fn tokens(file: usize, text: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let run = |within: fn(char) -> bool| rest.find(|c| !within(c)).unwrap_or(rest.len());
        let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let (kind, length) = match first {
            '\r' if rest.starts_with("\r\n") => (Some(TokenKind::Newline), 2),
            '\r' | '\n' => (Some(TokenKind::Newline), 1),
            '/' if rest.starts_with("//") => (None, run(|c| !LINE_BREAK.contains(&c))),
            '0'..='9' => (Some(TokenKind::Number), run(in_word)),
            '"' => match rest[1..].find(['"', '\r', '\n']) {
                Some(close) if rest[1 + close..].starts_with('"') => {
                    (Some(TokenKind::Text), close + 2)
                }
                _ => (Some(TokenKind::Symbol), 1),
            },
            _ if in_word(first) => (Some(TokenKind::Word), run(in_word)),
            // U+FEFF is a zero-width space to the lexer.
            _ if first.is_whitespace() || first == '\u{feff}' => (None, first.len_utf8()),
            _ if TWO_CHARACTER_SYMBOLS
                .iter()
                .any(|pair| rest.starts_with(pair)) =>
            {
                (Some(TokenKind::Symbol), 2)
            }
            _ => (Some(TokenKind::Symbol), first.len_utf8()),
        };
        let end = start + length;
        let span = Span { file, start, end };
        tokens.extend(kind.map(|kind| Token { kind, span }));
        start = end;
    }
    let (kind, end) = (TokenKind::End, start);
    let span = Span { file, start, end };
    tokens.push(Token { kind, span });
    tokens
}
