//! Constant folding of numbers and parameters.

use super::context::{Lowered, Lowering, Namespace};
use crate::syntax::ast::{Call, Expr, ExprKind, Operator};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

impl Lowering<'_> {
    /// The value of the parameter called `name`, which then counts as used.
    pub fn param(&mut self, name: &str) -> Option<i64> {
        let &(_, value) = self.protocol.params.iter().find(|it| it.0 == name)?;
        self.mark_used(Namespace::Params, name);
        Some(value)
    }

    /// Evaluates arithmetic on numbers and parameters.
    pub fn constant(&mut self, expr: &Expr) -> Lowered<i64> {
        use Operator::{Minus, Over, Plus, Times};
        match &expr.kind {
            ExprKind::Number(value) => Ok(*value),
            ExprKind::Name(name) => (self.param(name))
                .ok_or_else(|| Problem::unknown(expr.span, "parameter", name, self.param_names())),
            ExprKind::Binary(operator @ (Plus | Minus | Times | Over), left, right) => {
                let (left, right) = (self.constant(left)?, self.constant(right)?);
                fold(*operator, left, right, expr.span)
            }
            ExprKind::Call(Call { name, args })
                if matches!(name.text.as_str(), "min" | "max") && args.len() == 2 =>
            {
                let (a, b) = (self.constant(&args[0])?, self.constant(&args[1])?);
                Ok(if name.text == "min" {
                    a.min(b)
                } else {
                    a.max(b)
                })
            }
            ExprKind::Binary(..)
            | ExprKind::Quantified(_)
            | ExprKind::Set(_)
            | ExprKind::Call(_)
            | ExprKind::Index(..)
            | ExprKind::Attribute(..)
            | ExprKind::Is(..)
            | ExprKind::Any(_)
            | ExprKind::Not(_) => error(expr.span, "expected a number or a parameter"),
        }
    }
}

pub fn fold(operator: Operator, left: i64, right: i64, span: Span) -> Lowered<i64> {
    let value = match operator {
        Operator::Plus => left.checked_add(right),
        Operator::Minus => left.checked_sub(right),
        Operator::Over if right == 0 => return error(span, "this divides by 0"),
        Operator::Over => left.checked_div(right),
        _ => left.checked_mul(right),
    };
    in_range(value, span)
}

pub fn in_range(value: Option<i64>, span: Span) -> Lowered<i64> {
    value
        .filter(|value| value.unsigned_abs() <= u32::MAX.into())
        .ok_or_else(|| {
            Problem::new(span, "this number is too large").hint("constants stay below 2^32")
        })
}
