//! A recursive-descent parser's cursor and combinators, with panic-mode recovery from errors.

use cohesim_text::name::nearest;

use super::ast::{Name, Spanned};
use super::lexer::{Token, TokenKind};
use super::problem::Problem;
use super::source_map::Span;

/// How deep blocks and expressions may nest, which bounds the recursion of every later pass.
const MAX_NESTING: usize = 64;
/// Names are bounded because inlining copies them, and hints take their edit distances.
const MAX_NAME_BYTES: usize = 128;

pub type Parsed<T> = Result<T, Problem>;

pub fn check_name_length(name: Name) -> Parsed<Name> {
    if name.text.len() > MAX_NAME_BYTES {
        let message = format!("this name is longer than {MAX_NAME_BYTES} characters");
        return Err(Problem::new(name.span, message));
    }
    Ok(name)
}

pub struct Parser<'a> {
    text: &'a str,
    tokens: Vec<Token>,
    position: usize,
    pub depth: usize,
    /// Whether a line that begins with an operator goes on with the expression above it.
    pub joins_lines: bool,
    problems: &'a mut Vec<Problem>,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, tokens: Vec<Token>, problems: &'a mut Vec<Problem>) -> Self {
        Self {
            text,
            tokens,
            position: 0,
            depth: 0,
            joins_lines: false,
            problems,
        }
    }

    pub fn token(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    /// A token's text, which is `\n` for any line break and empty at the end of the file.
    pub fn peek(&self, ahead: usize) -> &'a str {
        let Token { kind, span } = self.token(ahead);
        match kind {
            TokenKind::Newline => "\n",
            _ => &self.text[span.start..span.end],
        }
    }

    pub fn span(&self) -> Span {
        self.token(0).span
    }

    /// The span from `start` to the last token taken.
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
    pub fn eat_past_newlines(&mut self, text: &str) -> bool {
        let start = self.position;
        self.skip_newlines();
        self.eat(text) || {
            self.position = start;
            false
        }
    }

    /// The text of the next token that is not a line break.
    pub fn peek_past_newlines(&self) -> &'a str {
        let mut texts = (0..).map(|ahead| self.peek(ahead));
        texts.find(|&text| text != "\n").unwrap_or_default()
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
            TokenKind::Newline => "the end of the line".to_owned(),
            TokenKind::End => "the end of the file".to_owned(),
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
        if self.token(0).kind != TokenKind::Word {
            return Err(self.expected(what));
        }
        let name = Name {
            text: self.peek(0).to_owned(),
            span: self.span(),
        };
        self.advance();
        check_name_length(name)
    }

    pub fn number(&mut self) -> Parsed<i64> {
        let number: u32 = self
            .peek(0)
            .parse()
            .map_err(|_| self.expected("a whole number below 2^32"))?;
        self.advance();
        Ok(number.into())
    }

    /// Parses an optional clause that begins with `keyword`.
    pub fn clause<T>(
        &mut self,
        keyword: &str,
        one: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        self.eat(keyword).then(|| one(self)).transpose()
    }

    /// Parses one or more items, with commas between.
    pub fn separated<T>(&mut self, mut one: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut all = vec![one(self)?];
        while self.eat(",") {
            self.skip_newlines();
            all.push(one(self)?);
        }
        Ok(all)
    }

    /// Parses the rest of a list whose opening bracket has been taken.
    pub fn list_until<T>(
        &mut self,
        close: &str,
        mut one: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut all = Vec::new();
        while !self.eat_past_newlines(close) {
            self.skip_newlines();
            all.push(one(self)?);
            if self.eat_past_newlines(close) {
                break;
            }
            if !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            }
        }
        Ok(all)
    }

    /// Parses a list in parentheses, if there is one.
    pub fn arguments<T>(&mut self, one: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if self.eat("(") {
            self.list_until(")", one)
        } else {
            Ok(Vec::new())
        }
    }

    pub fn descend(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let message = format!("this nests more than {MAX_NESTING} deep");
            return Err(
                Problem::new(self.span(), message).hint("name the parts with `let` or `proc`")
            );
        }
        Ok(())
    }

    /// Parses items in braces, one to a line or with `;` between.
    pub fn braced<T>(&mut self, one: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<Spanned<T>>> {
        if !self.eat_past_newlines("{") {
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

    /// Parses items up to a `}` or the end of the file. After a faulty one it goes on with the
    /// next.
    pub fn sequence<T>(&mut self, one: fn(&mut Self) -> Parsed<T>) -> Vec<Spanned<T>> {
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
                    let (file, start, end) = (start.file, from.min(start.start), self.span().start);
                    let span = Span { file, start, end };
                    all.push(Spanned { item, span });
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

    /// Skips the rest of the faulty item that starts at token `first`, with any blocks it opens.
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

    pub fn report(&mut self, problem: Problem) {
        self.problems.push(problem);
    }
}
