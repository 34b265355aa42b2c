//! The grammar of expressions, parsed by precedence climbing.

use super::ast::{Expr, ExprKind, Operator, Quantified};
use super::lexer::TokenKind;
use super::parser::{Parsed, Parser};
use super::source_map::Span;
use crate::ir::Quantifier;

/// `not` binds more loosely than a comparison, and more tightly than `and`.
const NOT_POWER: u8 = 4;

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
        while let Some((operator, binds)) = self.operator_tighter_than(power) {
            self.descend()?;
            self.skip_newlines();
            self.advance();
            self.skip_newlines();
            // `implies` groups to the right.
            let binds = binds - u8::from(operator == Operator::Implies);
            let right = Box::new(self.expr_tighter_than(binds)?);
            left = self.node(start, ExprKind::Binary(operator, Box::new(left), right));
        }
        self.depth = depth;
        Ok(left)
    }

    fn operator_tighter_than(&self, power: u8) -> Option<(Operator, u8)> {
        let next = if self.joins_lines {
            self.peek_past_newlines()
        } else {
            self.peek(0)
        };
        let mut spellings = Operator::SPELLINGS.iter();
        (spellings.find(|it| it.0 == next && it.2 > power)).map(|it| (it.1, it.2))
    }

    pub fn operand(&mut self) -> Parsed<Expr> {
        let (start, depth) = (self.span(), self.depth);
        let kind = self.primary()?;
        let mut subject = self.node(start, kind);
        while self.eat(".") {
            self.descend()?;
            let kind = ExprKind::Attribute(Box::new(subject), self.name("an attribute")?);
            subject = self.node(start, kind);
        }
        if self.eat("is") {
            subject = self.is_test(subject)?;
        }
        self.depth = depth;
        Ok(subject)
    }

    /// Parses what follows `is`: a name or several in braces, maybe after `not`.
    fn is_test(&mut self, subject: Expr) -> Parsed<Expr> {
        let (start, is_negated) = (subject.span, self.eat("not"));
        let is_list = self.eat("{");
        let is = |p: &mut Self| {
            let name = p.name("a kind of operation, or a state")?;
            Ok(p.node(start, ExprKind::Is(Box::new(subject.clone()), name)))
        };
        let mut test = is(self)?;
        while is_list && !self.eat("}") {
            self.expect(",")?;
            self.descend()?;
            let either = ExprKind::Binary(Operator::Or, Box::new(test), Box::new(is(self)?));
            test = self.node(start, either);
        }
        test.span = self.since(start);
        Ok(match is_negated {
            true => self.node(start, ExprKind::Not(Box::new(test))),
            false => test,
        })
    }

    /// Parses `a, b in machine: condition`.
    fn quantified(&mut self, quantifier: Quantifier) -> Parsed<ExprKind> {
        let names = self.separated(|p| p.name("a name"))?;
        self.expect("in")?;
        let machine = self.name("a machine")?;
        self.expect(":")
            .map_err(|problem| problem.hint("write `forall c in cache: CONDITION`"))?;
        self.skip_newlines();
        let body = self.expr()?;
        Ok(ExprKind::Quantified(Box::new(Quantified {
            quantifier,
            names,
            machine,
            body,
        })))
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
        } else if let (keyword @ ("forall" | "exists"), TokenKind::Word, "in" | ",") =
            (self.peek(0), self.token(1).kind, self.peek(2))
        {
            self.advance();
            self.quantified(if keyword == "forall" {
                Quantifier::All
            } else {
                Quantifier::Some
            })
        } else if [0, 1, 3].map(|ahead| self.peek(ahead)) == ["count", "(", "in"] {
            self.advance();
            self.advance();
            let count = self.quantified(Quantifier::Count)?;
            self.skip_newlines();
            self.expect(")").map(|()| count)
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
