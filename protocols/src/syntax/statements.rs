//! The grammar of statements.

use super::ast::{Alternative, Call, Candidates, Operator, Range, Send, Stmt, StmtKind, Value};
use super::lexer::TokenKind;
use super::parser::{Parsed, Parser};
use super::source_map::Span;
use crate::ir::Reach;

const STATEMENTS: [&str; 15] = [
    "send", "goto", "perform", "complete", "stall", "let", "if", "each", "patch", "assert", "park",
    "retry", "requeue", "either", "choose",
];

impl Parser<'_> {
    pub fn block(&mut self) -> Parsed<Vec<Stmt>> {
        self.descend()?;
        let block = self.braced(Self::statement)?;
        self.depth -= 1;
        Ok(block.into_iter().map(|spanned| spanned.item).collect())
    }

    fn statement(&mut self) -> Parsed<Stmt> {
        let start = self.span();
        let keyword = self.peek(0);
        let kind = if matches!(self.peek(1), "=" | "+=" | "-=" | "[") {
            self.assignment()?
        } else if STATEMENTS.contains(&keyword)
            // A procedure may have one of these names.
            && !matches!((keyword, self.peek(1)), ("either" | "choose", "("))
        {
            self.advance();
            self.after_keyword(keyword, start)?
        } else if self.peek(1) == "(" {
            StmtKind::Call(self.call("a procedure")?)
        } else {
            return Err(self.expected_keyword("a statement", &STATEMENTS));
        };
        Ok(Stmt {
            kind,
            span: self.since(start),
        })
    }

    fn after_keyword(&mut self, keyword: &str, start: Span) -> Parsed<StmtKind> {
        Ok(match keyword {
            "send" => StmtKind::Send(self.send()?),
            "goto" => StmtKind::Goto(self.call("a state")?),
            "perform" => {
                let op = self.expr()?;
                self.expect("on")
                    .map_err(|problem| problem.hint("name the data, as in `perform r on d`"))?;
                StmtKind::Perform {
                    op,
                    on: self.expr()?,
                    at: self.clause("at", Self::expr)?,
                }
            }
            "complete" => StmtKind::Complete(self.expr()?),
            "stall" => StmtKind::Stall(self.clause("until", Self::expr)?),
            "let" => {
                let name = self.name("a name")?;
                let ty = self.clause(":", Self::ty)?;
                self.expect("=")?;
                StmtKind::Let(name, ty, self.value()?)
            }
            "if" => StmtKind::If(self.expr()?, self.block()?, self.else_block()?),
            "either" => StmtKind::Either(self.alternatives(start)?),
            "choose" => self.choose()?,
            "each" => self.each()?,
            "patch" => {
                let place = self.expr()?;
                self.expect("with")?;
                StmtKind::Patch {
                    place,
                    op: self.expr()?,
                }
            }
            "assert" => StmtKind::Assert(self.expr()?, self.clause(",", Self::quoted)?),
            "park" => {
                self.expect("in")?;
                StmtKind::Park(self.name("a queue")?)
            }
            "retry" => StmtKind::Retry(self.name("a queue or an operation")?),
            _ => StmtKind::Requeue,
        })
    }

    fn alternatives(&mut self, mut keyword: Span) -> Parsed<Vec<Alternative>> {
        let (mut all, depth) = (Vec::new(), self.depth);
        loop {
            let weight = self.clause("weight", Self::expr)?;
            all.push(Alternative {
                keyword,
                weight,
                body: self.block()?,
            });
            if self.peek_past_newlines() != "or" {
                break;
            }
            // Each alternative is lowered inside the one before it.
            self.descend()?;
            self.skip_newlines();
            keyword = self.span();
            self.advance();
        }
        self.depth = depth;
        match all.len() {
            1 => Err(self
                .expected("`or`")
                .hint("add `or { … }`; the block may be empty")),
            _ => Ok(all),
        }
    }

    fn choose(&mut self) -> Parsed<StmtKind> {
        let name = self.name("a name")?;
        self.expect("in")
            .map_err(|problem| problem.hint("write `choose n in sharers`"))?;
        let first = self.expr()?;
        let candidates = match self.clause("..", Self::expr)? {
            Some(high) => Candidates::Range(Range { low: first, high }),
            None => Candidates::Members(first),
        };
        let scope = (self.peek_past_newlines() == "{").then(|| self.block());
        Ok(StmtKind::Choose(name, candidates, scope.transpose()?))
    }

    fn each(&mut self) -> Parsed<StmtKind> {
        let states = self.separated(|p| p.name("a state"))?;
        let in_region = self.clause("in", |p| p.expect("region"))?;
        let body = self.block()?;
        Ok(match (&states[..], in_region) {
            ([only], Some(())) if only.text == "line" => StmtKind::EachLine(body),
            (_, Some(())) => StmtKind::Each(states, Reach::Region, body),
            (_, None) => StmtKind::Each(states, Reach::Controller, body),
        })
    }

    fn else_block(&mut self) -> Parsed<Vec<Stmt>> {
        if !self.eat_past_newlines("else") {
            Ok(Vec::new())
        } else if self.peek(0) == "if" {
            self.descend()?;
            Ok(vec![self.statement()?])
        } else {
            self.block()
        }
    }

    fn quoted(&mut self) -> Parsed<String> {
        if self.token(0).kind != TokenKind::Text {
            return Err(self.expected("a message in double quotes"));
        }
        let text = self.peek(0).trim_matches('"').to_owned();
        self.advance();
        Ok(text)
    }

    fn assignment(&mut self) -> Parsed<StmtKind> {
        let place = self.operand()?;
        let operator = if self.eat("+=") {
            Some(Operator::Plus)
        } else if self.eat("-=") {
            Some(Operator::Minus)
        } else {
            self.expect("=")?;
            None
        };
        Ok(StmtKind::Assign(place, operator, self.value()?))
    }

    fn value(&mut self) -> Parsed<Value> {
        if self.peek(0) == "send" && self.token(1).kind == TokenKind::Word {
            self.advance();
            Ok(Value::Send(Box::new(self.send()?)))
        } else {
            self.expr().map(Value::Expr)
        }
    }

    fn send(&mut self) -> Parsed<Send> {
        let message = self.call("a message")?;
        self.expect("to")
            .map_err(|problem| problem.hint("name the receiver, as in `send Ack to sender`"))?;
        Ok(Send {
            message,
            to: self.expr()?,
        })
    }

    pub fn call(&mut self, what: &str) -> Parsed<Call> {
        Ok(Call {
            name: self.name(what)?,
            args: self.arguments(Self::expr)?,
        })
    }
}
