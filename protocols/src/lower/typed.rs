//! Typed expressions: their constructors, and the implicit conversions.

use crate::ir::{Binary, Expr, Place, Type, Unary};
use crate::semantics::value::Word;
use crate::syntax::problem::Problem;
use crate::syntax::source_map::Span;

pub type Typed = (Expr, Type);

pub fn unary(function: Unary, operand: Expr) -> Expr {
    Expr::Unary(function, Box::new(operand))
}

pub fn binary(function: Binary, left: Expr, right: Expr) -> Expr {
    Expr::Binary(function, Box::new([left, right]))
}

pub fn number(value: i64) -> Typed {
    (Expr::Const(value as Word, Type::Count), Type::Count)
}

pub fn read(place: &Place) -> Expr {
    match place {
        Place::Local(slot) | Place::Field(slot, _) => Expr::Local(*slot),
        Place::Variable(id, op) => Expr::Variable(*id, op.clone()),
        Place::Memory => Expr::Memory,
    }
}

/// Checks an expression's type. `0` also stands for the first time, `{}` for the empty mask, and a
/// number in a range for a count.
pub fn convert((expr, found): Typed, wanted: Type, at: Span) -> Result<Expr, Problem> {
    let converts = matches!(
        (found, wanted),
        (Type::Count, Type::Time) | (Type::Set, Type::Mask)
    );
    if found == wanted || matches!((found, wanted), (Type::Range(_), Type::Count)) {
        return Ok(expr);
    } else if converts && expr == Expr::Const(0, found) {
        return Ok(Expr::Const(0, wanted));
    }
    let message = format!("expected {wanted}, found {found}");
    let problem = Problem::new(at, message);
    Err(match (found, wanted) {
        (Type::Count | Type::Range(_), Type::Time) => {
            problem.hint("the only constant time is `0`; add to a time, as in `t + 1`")
        }
        (Type::Node, Type::Set) => problem.hint("put it in braces to make a set"),
        _ => problem,
    })
}
