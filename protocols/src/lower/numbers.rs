//! Small integers: ranges, tables, and the interval arithmetic that bounds each expression.
//!
//! A number's type is a `count`, of which nothing is known, or a range. A constant is a count whose
//! value is known. A value is checked where it is stored, unless its bounds show that it fits.

use super::constants::fold;
use super::context::{Lowered, Lowering, Namespace};
use super::names::{RESERVED, require_unique};
use super::typed::{Typed, binary, convert, number, unary};
use crate::ir::{Binary, Expr, Limit, Range, Table, Type, Unary};
use crate::syntax::ast::{self, Name, Operator};
use crate::syntax::problem::Problem;
use crate::syntax::source_map::Span;

/// The most entries of a table.
const MAX_ENTRIES: usize = 256;

pub fn is_number(ty: Type) -> bool {
    matches!(ty, Type::Count | Type::Range(_))
}

fn constant(value: &Typed) -> Option<i64> {
    let Expr::Const(word, Type::Count) = value.0 else {
        return None;
    };
    Some(word as i64)
}

/// The least and the greatest value of a number, if they are known.
fn bounds(value: &Typed) -> Option<[i64; 2]> {
    if let Type::Range(Range { low, high }) = value.1 {
        return Some([low.into(), high.into()]);
    }
    constant(value).map(|it| [it, it])
}

fn small(number: i64, at: Span) -> Lowered<i32> {
    i32::try_from(number).map_err(|_| {
        Problem::new(at, format!("this can reach {number}, which is too large"))
            .hint("ranges and tables stay below 2^31")
    })
}

fn range_of([low, high]: [i64; 2], at: Span) -> Lowered<Range> {
    Ok(Range {
        low: small(low, at)?,
        high: small(high, at)?,
    })
}

/// Applies a function of two numbers, with the bounds that follow from theirs.
fn bounded(function: Binary, left: Typed, right: Typed, at: Span) -> Lowered<Typed> {
    let mut ty = Type::Count;
    if let Some((a, b)) = bounds(&left).zip(bounds(&right)) {
        // Each function is monotone in either operand alone, so its extremes lie at the corners.
        let corners = itertools::iproduct!(a, b);
        let corners = corners.filter_map(|(a, b)| function.of_words(a as u64, b as u64));
        let extremes = corners.fold([i64::MAX, i64::MIN], |[low, high], it| {
            [low.min(it as i64), high.max(it as i64)]
        });
        if constant(&left).and(constant(&right)).is_some() {
            return Ok(number(extremes[0]));
        }
        ty = Type::Range(range_of(extremes, at)?);
    }
    Ok((binary(function, left.0, right.0), ty))
}

/// Lowers `+`, `-`, `*` or `/` on two numbers.
pub fn arithmetic(operator: Operator, left: Typed, right: Typed, at: Span) -> Lowered<Typed> {
    if let Some((a, b)) = constant(&left).zip(constant(&right)) {
        return fold(operator, a, b, at).map(number);
    }
    let refuse = |message: &str, hint: &str| Err(Problem::new(at, message).hint(hint));
    let function = match operator {
        Operator::Plus => Binary::Add,
        Operator::Minus => Binary::Subtract,
        Operator::Over if constant(&right).is_some_and(|it| it > 0) => Binary::Divide,
        Operator::Over => {
            return refuse(
                "this divides by no positive constant",
                "divide by a number or a parameter above 0",
            );
        }
        _ if bounds(&left).and(bounds(&right)).is_some() => Binary::Multiply,
        _ => {
            return refuse(
                "a count cannot be multiplied",
                "give it a range for its type, such as `1..64`",
            );
        }
    };
    bounded(function, left, right, at)
}

/// Lowers `min` or `max` of two numbers or of two times.
pub fn extreme(is_min: bool, left: Typed, right: Typed, at: [Span; 2]) -> Lowered<Typed> {
    if is_number(left.1) && is_number(right.1) {
        let function = if is_min {
            Binary::Least
        } else {
            Binary::Greatest
        };
        return bounded(function, left, right, at[0].to(at[1]));
    }
    let (left, right) = (
        convert(left, Type::Time, at[0])?,
        convert(right, Type::Time, at[1])?,
    );
    let function = if is_min { Binary::Min } else { Binary::Max };
    Ok((binary(function, left, right), Type::Time))
}

impl Lowering<'_> {
    pub fn range(&mut self, range: &ast::Range) -> Lowered<Range> {
        let (low, high) = (self.constant(&range.low)?, self.constant(&range.high)?);
        if low > high {
            let problem = Problem::new(range.span(), format!("the range {low}..{high} is empty"));
            return Err(problem.hint("put the lower end first; a range has both its ends"));
        }
        range_of([low, high], range.span())
    }

    pub fn table(&mut self, name: &Name, written: &[ast::Expr]) -> Lowered<()> {
        require_unique(name, self.constant_names().chain(RESERVED))?;
        if !(1..=MAX_ENTRIES).contains(&written.len()) {
            let problem = Problem::new(
                name.span,
                format!("this table has {} entries", written.len()),
            );
            return Err(problem.hint(format!("give it from 1 to {MAX_ENTRIES}")));
        }
        let entries = written.iter().map(|it| small(self.constant(it)?, it.span));
        let entries = entries.collect::<Lowered<_>>()?;
        self.protocol.tables.push(Table {
            name: name.text.clone(),
            entries,
        });
        self.declare(Namespace::Params, name, "used");
        Ok(())
    }

    /// The index of the table called `name`, which then counts as used.
    pub fn table_named(&mut self, name: &str) -> Option<usize> {
        let id = self.protocol.tables.iter().position(|it| it.name == name)?;
        self.mark_used(Namespace::Params, name);
        Some(id)
    }

    pub fn table_entry(&mut self, id: usize, index: Typed, at: Span) -> Lowered<Typed> {
        let table = &self.protocol.tables[id];
        let (subject, indices) = (format!("the index of `{}`", table.name), table.indices());
        let index = self.stored(index, Type::Range(indices), &subject, at)?;
        let table = &self.protocol.tables[id];
        if let Expr::Const(index, _) = index {
            return Ok(number(table.entries[index as usize].into()));
        }
        Ok((unary(Unary::Entry(id), index), Type::Range(table.values())))
    }

    /// Checks a value that is stored in a place of type `wanted`, which an overflow calls `subject`.
    pub fn stored(&mut self, value: Typed, wanted: Type, subject: &str, at: Span) -> Lowered<Expr> {
        let (Type::Range(range), true) = (wanted, is_number(value.1)) else {
            return convert(value, wanted, at);
        };
        if bounds(&value).is_some_and(|ends| ends.iter().all(|&it| range.contains(it))) {
            return Ok(value.0);
        } else if let Some(constant) = constant(&value) {
            let message = format!("{subject} cannot be {constant}, since its range is {range}");
            return Err(Problem::new(at, message).hint("use a number in that range, or widen it"));
        }
        let (limit, limits) = (
            Limit {
                subject: subject.to_owned(),
                range,
            },
            &mut self.protocol.limits,
        );
        let id = limits
            .iter()
            .position(|it| *it == limit)
            .unwrap_or_else(|| {
                limits.push(limit);
                limits.len() - 1
            });
        Ok(unary(Unary::Within(id), value.0))
    }

    /// Lowers the sum of a time and a number. Zones need only know whether that is 0, 1 or more, and
    /// each state has its value, so timestamps stay unbounded.
    pub fn later(&mut self, time: Expr, lease: Typed, at: Span) -> Lowered<Expr> {
        let Some([_, most]) = bounds(&lease) else {
            let hint = "give the lease a range for its type, as in `lease: 8..64` or `let lease: 8..64 = 8`";
            return Err(Problem::new(at, "a count cannot be added to a time").hint(hint));
        };
        match (most, constant(&lease)) {
            (..0, _) => Err(Problem::new(
                at,
                format!("this adds {most} to a time, which can only grow"),
            )),
            (0, Some(_)) => Ok(time),
            (_, Some(by)) => Ok(unary(Unary::Later(by as u64), time)),
            (_, None) => {
                let longest = &mut self.protocol.longest_variable_lease;
                *longest = (*longest).max(most as u64);
                let range = Type::Range(range_of([0, most], at)?);
                let lease = self.stored(lease, range, "a number that is added to a time", at)?;
                Ok(binary(Binary::Extend, time, lease))
            }
        }
    }
}
