//! The grammar of expressions, parsed by precedence climbing.

use super::ast::{Expr, ExprKind, Operator};
use super::lexer::TokenKind;
use super::parser::{Parsed, Parser};
use super::source_map::Span;

/// `not` binds more loosely than a comparison, and more tightly than `and`.
const NOT_POWER: u8 = 3;

impl Parser<'_> {
    pub fn expr(&mut self) -> Parsed<Expr> {
        self.expr_tighter_than(0)
    }

    fn expr_tighter_than(&mut self, power: u8) -> Parsed<Expr> {
        let (start, depth) = (self.span(), self.depth);
        self.descend()?;
        let mut left = if self.eat("not") || self.eat("!") {
            let operand = Box::new(self.expr_tighter_than(NOT_POWER)?);
            self.node(start, ExprKind::Not(operand))
        } else {
            self.operand()?
        };
        while let Some(&(_, operator, binds)) = Operator::SPELLINGS
            .iter()
            .find(|entry| entry.0 == self.peek(0) && entry.2 > power)
        {
            self.descend()?;
            self.advance();
            self.skip_newlines();
            let right = Box::new(self.expr_tighter_than(binds)?);
            left = self.node(start, ExprKind::Binary(operator, Box::new(left), right));
        }
        self.depth = depth;
        Ok(left)
    }

    pub fn operand(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = self.primary()?;
        let subject = self.node(start, kind);
        let kind = if self.eat(".") {
            ExprKind::Attribute(Box::new(subject), self.name("an attribute")?)
        } else if self.eat("is") {
            ExprKind::Is(Box::new(subject), self.name("a kind of operation")?)
        } else {
            return Ok(subject);
        };
        Ok(self.node(start, kind))
    }

    /// An expression that reaches from `start` to the last token taken.
    fn node(&self, start: Span, kind: ExprKind) -> Expr {
        let span = self.since(start);
        Expr { kind, span }
    }

    fn primary(&mut self) -> Parsed<ExprKind> {
        let start = self.span();
        if self.token(0).kind == TokenKind::Number {
            self.number().map(ExprKind::Number)
        } else if self.eat("-") {
            let zero = Box::new(self.node(start, ExprKind::Number(0)));
            let operand = Box::new(self.expr_tighter_than(u8::MAX)?);
            Ok(ExprKind::Binary(Operator::Minus, zero, operand))
        } else if self.eat("(") {
            self.skip_newlines();
            let inner = self.expr()?;
            self.skip_newlines();
            self.expect(")")?;
            Ok(inner.kind)
        } else if self.eat("{") {
            self.list_until("}", Self::expr).map(ExprKind::Set)
        } else if self.peek(0) == "any" && self.token(1).kind == TokenKind::Word {
            self.advance();
            self.name("a state").map(ExprKind::Any)
        } else if self.peek(1) == "(" {
            self.call("a value").map(ExprKind::Call)
        } else {
            let name = self.name("a value")?;
            if !self.eat("[") {
                return Ok(ExprKind::Name(name.text));
            }
            let index = self.expr()?;
            self.expect("]")?;
            Ok(ExprKind::Index(name, Box::new(index)))
        }
    }
}
