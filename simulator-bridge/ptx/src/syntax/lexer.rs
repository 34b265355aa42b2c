//! The tokens of PTX, and a cursor over them.

use crate::error::{Error, quoted};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    Word(&'a str),
    /// A word after a dot: a directive, a modifier or a component.
    Dotted(&'a str),
    Number(&'a str),
    Text(&'a str),
    Mark(u8),
    End,
}

pub(super) struct Tokens<'a> {
    /// Each token with its line. The last is [`Token::End`].
    tokens: Vec<(Token<'a>, u32)>,
    pub position: usize,
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

/// The first token of `rest`, or `None` for a blank or a comment, and its length.
fn scan(rest: &str) -> Result<(Option<Token<'_>>, usize), String> {
    let bytes = rest.as_bytes();
    let run = |from: usize, goes_on: &dyn Fn(usize) -> bool| {
        (from..bytes.len())
            .find(|&at| !goes_on(at))
            .unwrap_or(bytes.len())
    };
    let word = |from| run(from, &|at| is_word_byte(bytes[at]));
    Ok(match bytes {
        [blank, ..] if blank.is_ascii_whitespace() => (None, 1),
        [b'/', b'/', ..] => (None, rest.find(['\n', '\r']).unwrap_or(rest.len())),
        [b'/', b'*', ..] => (
            None,
            rest[2..].find("*/").ok_or("a comment is not closed")? + 4,
        ),
        [b'"', ..] => match rest[1..].find(['"', '\n']) {
            Some(end) if bytes[end + 1] == b'"' => (Some(Token::Text(&rest[1..=end])), end + 2),
            _ => return Err("a string is not closed".to_owned()),
        },
        [b'0'..=b'9', ..] => {
            let is_decimal = !bytes.get(1).is_some_and(|it| b"xXfFdD".contains(it));
            let end = run(1, &|at| match bytes[at] {
                b'+' | b'-' => is_decimal && bytes[at - 1].eq_ignore_ascii_case(&b'e'),
                byte => byte == b'.' || byte.is_ascii_alphanumeric(),
            });
            (Some(Token::Number(&rest[..end])), end)
        }
        [b'.', next, ..] if is_word_byte(*next) => {
            let mut end = word(1);
            while rest[end..].starts_with("::") {
                end = word(end + 2);
            }
            (Some(Token::Dotted(&rest[1..end])), end)
        }
        [first, ..] if is_word_byte(*first) || *first == b'%' => {
            let end = word(1);
            (Some(Token::Word(&rest[..end])), end)
        }
        [mark, ..] if mark.is_ascii_punctuation() => (Some(Token::Mark(*mark)), 1),
        _ => {
            let shown = quoted(&String::from_iter(rest.chars().take(1)));
            return Err(format!("the character {shown} has no place in PTX"));
        }
    })
}

impl<'a> Tokens<'a> {
    pub fn of(mut text: &'a str) -> Result<Self, Error> {
        let (mut tokens, mut line) = (Vec::new(), 1);
        // NVRTC counts a final NUL in the size of its output, so saved files often have one.
        text = text.trim_end_matches('\0');
        let line_break = if text.contains('\n') { b'\n' } else { b'\r' };
        while !text.is_empty() {
            let (token, length) = scan(text).map_err(|cause| Error::new(line, cause))?;
            match token {
                Some(token) => tokens.push((token, line)),
                None => {
                    line += text
                        .bytes()
                        .take(length)
                        .filter(|&it| it == line_break)
                        .count() as u32
                }
            }
            text = &text[length..];
        }
        tokens.push((Token::End, tokens.last().map_or(1, |last| last.1)));
        Ok(Self {
            tokens,
            position: 0,
        })
    }

    pub fn peek(&self) -> Token<'a> {
        self.tokens[self.position].0
    }

    pub fn line(&self) -> u32 {
        self.tokens[self.position].1
    }

    pub fn advance(&mut self) -> Token<'a> {
        let token = self.peek();
        self.position += usize::from(token != Token::End);
        token
    }

    pub fn take(&mut self, token: Token<'_>) -> bool {
        let is_next = self.peek() == token;
        self.position += usize::from(is_next);
        is_next
    }

    pub fn take_mark(&mut self, mark: u8) -> bool {
        self.take(Token::Mark(mark))
    }

    pub fn mark(&mut self, mark: u8) -> Result<(), Error> {
        match self.take_mark(mark) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{}`", char::from(mark)))),
        }
    }

    pub fn word(&mut self) -> Result<String, Error> {
        let Token::Word(word) = self.peek() else {
            return Err(self.expected("a name"));
        };
        self.advance();
        Ok(word.to_owned())
    }

    /// Skips the tokens that remain on a line.
    pub fn skip_line(&mut self, line: u32) {
        while self.line() == line && self.advance() != Token::End {}
    }

    /// Skips past the next `mark`.
    pub fn skip_past(&mut self, mark: u8) -> Result<(), Error> {
        while ![Token::Mark(mark), Token::End].contains(&self.peek()) {
            self.advance();
        }
        self.mark(mark)
    }

    /// Reads items between commas, up to and including the mark `close`.
    pub fn list<T>(
        &mut self,
        close: u8,
        mut item: impl FnMut(&mut Self) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        while !self.take_mark(close) {
            if !items.is_empty() && !self.take_mark(b',') {
                return Err(self.expected(&format!("`,` or `{}`", char::from(close))));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek() {
            Token::Word(text) | Token::Number(text) | Token::Text(text) => quoted(text),
            Token::Dotted(text) => quoted(&format!(".{text}")),
            Token::Mark(mark) => format!("`{}`", char::from(mark)),
            Token::End => "the end of the file, which may be cut".to_owned(),
        };
        Error::new(self.line(), format!("expected {what}, found {found}"))
    }
}
