//! The built-in functions and the literals of sets, which handlers and properties share.

use super::context::{Lowered, MAX_FIELDS};
use super::names::resolve_keyword;
use super::numbers::extreme;
use super::typed::{Typed, binary, convert, unary};
use crate::ir::{Binary, Expr, Type, Unary};
use crate::syntax::ast::{self, Call};
use crate::syntax::problem::{Problem, error};
use crate::syntax::source_map::Span;

/// Lowers an operand in the scope where it is written.
type Operand<'a> = &'a mut dyn FnMut(&ast::Expr) -> Lowered<Typed>;

pub fn set(members: &[ast::Expr], at: Span, operand: Operand<'_>) -> Lowered<Typed> {
    if members.len() > MAX_FIELDS {
        return error(at, format!("more than {MAX_FIELDS} members are listed"));
    }
    let singletons = members.iter().map(|member| {
        let node = convert(operand(member)?, Type::Node, member.span)?;
        Ok(unary(Unary::Singleton, node))
    });
    let singletons: Vec<Expr> = singletons.collect::<Lowered<_>>()?;
    let union = (singletons.into_iter()).reduce(|left, right| binary(Binary::Union, left, right));
    Ok((union.unwrap_or(Expr::Const(0, Type::Set)), Type::Set))
}

pub fn call(Call { name, args }: &Call, operand: Operand<'_>) -> Lowered<Typed> {
    const FUNCTIONS: [(&str, &str); 5] = [
        ("max", "max(a, b)"),
        ("min", "min(a, b)"),
        ("size", "size(set)"),
        ("merge", "merge(data, data)"),
        ("only", "only(data, mask)"),
    ];
    let usage = resolve_keyword(name, "function", &FUNCTIONS)?;
    let mut of_type = |arg: &ast::Expr, ty| convert(operand(arg)?, ty, arg.span);
    Ok(match (name.text.as_str(), args.as_slice()) {
        (which @ ("max" | "min"), [first, rest @ ..]) if (1..MAX_FIELDS).contains(&rest.len()) => {
            let mut so_far = operand(first)?;
            for next in rest {
                so_far = extreme(
                    which == "min",
                    so_far,
                    operand(next)?,
                    [first.span, next.span],
                )?;
            }
            so_far
        }
        ("size", [set]) => (unary(Unary::Size, of_type(set, Type::Set)?), Type::Count),
        ("merge", [under, over]) => {
            let (under, over) = (of_type(under, Type::Data)?, of_type(over, Type::Data)?);
            (binary(Binary::Merge, under, over), Type::Data)
        }
        ("only", [data, mask]) => {
            let (data, mask) = (of_type(data, Type::Data)?, of_type(mask, Type::Mask)?);
            (binary(Binary::Only, data, mask), Type::Data)
        }
        _ => {
            let message = format!("`{}` cannot take {} values", name.text, args.len());
            return Err(Problem::new(name.span, message).hint(format!("write `{usage}`")));
        }
    })
}
