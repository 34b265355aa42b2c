//! The parser's cursor, and its recovery from errors.

use super::ast::{Name, Written};
use super::lexer::{Kind, Token};
use crate::diagnostic::{Problem, Span, nearest};

/// How deep blocks and expressions may nest, which bounds the recursion of every later pass.
const NESTING: usize = 64;
/// Names are copied wherever a procedure is written in, and compared with each other for hints.
const LONGEST_NAME: usize = 128;

pub type Parsed<T> = Result<T, Problem>;

pub fn within_limit(name: Name) -> Parsed<Name> {
    if name.text.len() > LONGEST_NAME {
        let message = format!("this name is longer than {LONGEST_NAME} characters");
        return Err(Problem::new(name.span, message));
    }
    Ok(name)
}

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    position: usize,
    pub depth: usize,
    problems: &'a mut Vec<Problem>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, tokens: Vec<Token>, problems: &'a mut Vec<Problem>) -> Self {
        Self {
            text,
            tokens,
            position: 0,
            depth: 0,
            problems,
        }
    }

    pub fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self, ahead: usize) -> &'a str {
        let span = self.token(ahead).span;
        &self.text[span.start..span.end]
    }

    pub fn span(&self) -> Span {
        self.token(0).span
    }

    /// From `start` to the last token taken.
    pub fn since(&self, start: Span) -> Span {
        start.to(self.tokens[self.position.saturating_sub(1)].span)
    }

    pub fn advance(&mut self) {
        self.position = (self.position + 1).min(self.tokens.len() - 1);
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek(0) == text;
        if found {
            self.advance();
        }
        found
    }

    /// Takes `text` even if it starts a later line.
    pub fn eat_below(&mut self, text: &str) -> bool {
        let start = self.position;
        self.skip_newlines();
        self.eat(text) || {
            self.position = start;
            false
        }
    }

    pub fn skip_newlines(&mut self) {
        while self.eat("\n") {}
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    pub fn expected(&self, what: &str) -> Problem {
        let found = match self.token(0).kind {
            Kind::Newline => "the end of the line".to_owned(),
            Kind::End => "the end of the file".to_owned(),
            _ => format!("`{}`", self.peek(0).escape_debug()),
        };
        let problem = Problem::new(self.span(), format!("expected {what}, found {found}"));
        match self.peek(0) {
            "#" | "/" => problem.hint("a comment starts with `//`"),
            _ => problem,
        }
    }

    /// As [`Parser::expected`], suggesting the keyword that the next word is nearest to.
    pub fn expected_keyword(&self, what: &str, keywords: &[&str]) -> Problem {
        let problem = self.expected(what);
        match nearest(self.peek(0), keywords.iter().copied()) {
            Some(near) if near != self.peek(0) => problem.hint(format!("did you mean `{near}`?")),
            _ if problem.hint.is_some() => problem,
            _ => problem.hint(format!("it can start with `{}`", keywords.join("`, `"))),
        }
    }

    pub fn name(&mut self, what: &str) -> Parsed<Name> {
        if self.token(0).kind != Kind::Word {
            return Err(self.expected(what));
        }
        let name = Name {
            text: self.peek(0).to_owned(),
            span: self.span(),
        };
        self.advance();
        within_limit(name)
    }

    pub fn number(&mut self) -> Parsed<i64> {
        let number: u32 = self
            .peek(0)
            .parse()
            .map_err(|_| self.expected("a whole number below 2^32"))?;
        self.advance();
        Ok(number.into())
    }

    /// One or more of something, with commas between.
    pub fn separated<T>(&mut self, mut one: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.eat(",") {
            self.skip_newlines();
            all.push(one(self)?);
        }
        Ok(all)
    }

    /// The rest of a list whose opening bracket has been taken.
    pub fn until<T>(
        &mut self,
        close: &str,
        mut one: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut all = Vec::new();
        while !self.eat_below(close) {
            self.skip_newlines();
            all.push(one(self)?);
            if self.eat_below(close) {
                break;
            }
            if !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(all)
    }

    /// A list in parentheses, or nothing.
    pub fn arguments<T>(&mut self, one: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat("(") {
            self.until(")", one)
        } else {
            Ok(Vec::new())
        }
    }

    pub fn deeper(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > NESTING {
            let message = format!("this nests more than {NESTING} deep");
            return Err(
                Problem::new(self.span(), message).hint("name the parts with `let` or `proc`")
            );
        }
        Ok(())
    }

    /// Things in braces, one to a line or with `;` between.
    pub fn braced<T>(&mut self, one: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<Written<T>>> {
        if !self.eat_below("{") {
            return Err(self.expected("`{`"));
        }
        let open = self.tokens[self.position - 1].span;
        let all = self.sequence(one);
        if self.eat("}") {
            Ok(all)
        } else {
            Err(Problem::new(open, "this `{` is never closed").hint("add a `}`"))
        }
    }

    /// Things up to a `}` or the end of the file. After a faulty one it goes on with the next.
    pub fn sequence<T>(&mut self, one: fn(&mut Self) -> Parsed<T>) -> Vec<Written<T>> {
        let mut all = Vec::new();
        let depth = self.depth;
        let mut from = if self.position == 0 {
            0
        } else {
            self.past_newline()
        };
        loop {
            while self.eat("\n") || self.eat(";") {}
            if matches!(self.peek(0), "}" | "") {
                return all;
            }
            let (first, start) = (self.position, self.span());
            match one(self).and_then(|item| self.terminator().map(|()| item)) {
                Ok(item) => {
                    let end = self.span().start;
                    all.push(Written {
                        item,
                        text: Span {
                            start: from.min(start.start),
                            end,
                            ..start
                        },
                    });
                }
                Err(problem) => {
                    self.problems.push(problem);
                    self.recover(first);
                }
            }
            self.depth = depth;
            from = self.span().end;
        }
    }

    fn past_newline(&self) -> usize {
        if self.peek(0) == "\n" {
            self.span().end
        } else {
            self.span().start
        }
    }

    fn terminator(&self) -> Parsed<()> {
        match self.peek(0) {
            "\n" | ";" | "}" | "" => Ok(()),
            _ => Err(self.expected("the end of the line")),
        }
    }

    /// Skips the rest of the faulty thing that starts at token `first`, with any blocks it opens.
    fn recover(&mut self, first: usize) {
        let failed_at = self.position;
        self.position = first;
        let mut open = 0_usize;
        loop {
            match self.peek(0) {
                "" => return,
                "}" if open == 0 => return,
                "\n" | ";" if open == 0 && self.position >= failed_at => return,
                "{" => open += 1,
                "}" => open -= 1,
                _ => {}
            }
            self.advance();
        }
    }

    pub fn complain(&mut self, problem: Problem) {
        self.problems.push(problem);
    }
}
