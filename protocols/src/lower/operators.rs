//! Overload resolution: what each operator means for each type.

use super::context::{Lowered, Lowering};
use super::numbers::{self, is_number};
use super::typed::{Typed, binary, convert, number, unary};
use crate::ir::{Binary, Expr, Type, Unary};
use crate::syntax::ast::Operator;
use crate::syntax::problem::Problem;
use crate::syntax::source_map::Span;

pub fn apply_operator(
    lowering: &mut Lowering,
    operator: Operator,
    left: Typed,
    right: Typed,
    at: Span,
) -> Lowered<Typed> {
    let (left_type, right_type) = (left.1, right.1);
    let lowered = match operator {
        Operator::Plus | Operator::Minus | Operator::Times | Operator::Over => {
            arithmetic(lowering, operator, left, right, at)?
        }
        Operator::In if (left_type, right_type) == (Type::Node, Type::Set) => {
            Some((binary(Binary::Member, left.0, right.0), Type::Bool))
        }
        _ => unify(left, right, at)
            .and_then(|(ty, a, b)| predicate(operator, ty, a, b))
            .map(|test| (test, Type::Bool)),
    };
    lowered.ok_or_else(|| {
        let operator = operator.spelling();
        let message = format!("`{operator}` does not apply to {left_type} and {right_type}");
        let problem = Problem::new(at, message);
        match (left_type, right_type) {
            (Type::Time, _) | (_, Type::Time) => {
                problem.hint("times allow only comparison, `max`, `min` and `+ lease`")
            }
            (Type::Data, _) | (_, Type::Data) => {
                problem.hint("data is opaque: copy it, `merge` it or `perform` on it")
            }
            (Type::Op, Type::Op) => {
                problem.hint("compare what they ask for, such as their `words`")
            }
            (Type::Node, Type::Node) => problem.hint("nodes are only compared with `==` and `!=`"),
            _ => problem,
        }
    })
}

/// Converts both operands to the type of one of them.
fn unify(left: Typed, right: Typed, at: Span) -> Option<(Type, Expr, Expr)> {
    if is_number(left.1) && is_number(right.1) {
        return Some((Type::Count, left.0, right.0));
    }
    [left.1, right.1].into_iter().find_map(|ty| {
        Some((
            ty,
            convert(left.clone(), ty, at).ok()?,
            convert(right.clone(), ty, at).ok()?,
        ))
    })
}

fn arithmetic(
    lowering: &mut Lowering,
    operator: Operator,
    left: Typed,
    right: Typed,
    at: Span,
) -> Lowered<Option<Typed>> {
    let adds = operator == Operator::Plus;
    let (function, ty, left, right) = match (left, right) {
        (left, right) if is_number(left.1) && is_number(right.1) => {
            return numbers::arithmetic(operator, left, right, at).map(Some);
        }
        _ if matches!(operator, Operator::Times | Operator::Over) => return Ok(None),
        ((time, Type::Time), lease) | (lease, (time, Type::Time)) if adds && is_number(lease.1) => {
            return Ok(Some((lowering.later(time, lease, at)?, Type::Time)));
        }
        ((set, Type::Set), (node, Type::Node)) => (
            [Binary::Without, Binary::Union],
            Type::Set,
            set,
            unary(Unary::Singleton, node),
        ),
        (left, right) => match unify(left, right, at) {
            Some((ty @ Type::Set, a, b)) => ([Binary::Without, Binary::Union], ty, a, b),
            Some((ty @ Type::Mask, a, b)) => ([Binary::MaskWithout, Binary::MaskUnion], ty, a, b),
            _ => return Ok(None),
        },
    };
    Ok(Some((binary(function[usize::from(adds)], left, right), ty)))
}

/// Lowers a comparison or a connective, if it applies to two values of type `ty`.
fn predicate(operator: Operator, ty: Type, a: Expr, b: Expr) -> Option<Expr> {
    let not = |test: Expr| unary(Unary::Not, test);
    let is_empty = |set: Expr| binary(Binary::Equal, unary(Unary::Size, set), number(0).0);
    Some(match (operator, ty) {
        (Operator::And, Type::Bool) => binary(Binary::And, a, b),
        (Operator::Or, Type::Bool) => binary(Binary::Or, a, b),
        (Operator::Implies, Type::Bool) => binary(Binary::Or, not(a), b),
        (Operator::AtMost, Type::Count) => binary(Binary::AtMost, a, b),
        (Operator::AtMost, Type::Time) => binary(Binary::NotAfter, a, b),
        (Operator::AtLeast, _) => predicate(Operator::AtMost, ty, b, a)?,
        (Operator::Less, _) => not(predicate(Operator::AtMost, ty, b, a)?),
        (Operator::Greater, _) => not(predicate(Operator::AtMost, ty, a, b)?),
        (Operator::In, Type::Set) => is_empty(binary(Binary::Without, a, b)),
        (Operator::In, Type::Mask) => binary(
            Binary::Equal,
            binary(Binary::MaskWithout, a, b),
            Expr::Const(0, ty),
        ),
        (Operator::Equal, Type::Set) if b == Expr::Const(0, ty) => is_empty(a),
        // An environment may represent equal times or sets by different words.
        (Operator::Equal, Type::Time | Type::Set) => {
            let within = if ty == Type::Set {
                Operator::In
            } else {
                Operator::AtMost
            };
            binary(
                Binary::And,
                predicate(within, ty, a.clone(), b.clone())?,
                predicate(within, ty, b, a)?,
            )
        }
        (Operator::Equal, _) if !matches!(ty, Type::Data | Type::Op) => binary(Binary::Equal, a, b),
        (Operator::NotEqual, _) => not(predicate(Operator::Equal, ty, a, b)?),
        _ => return None,
    })
}
