//! The expressions of a launch file: C's arithmetic on exact integers and on doubles, with units.

use cohesim_text::name::{nearest, printable, shortened};
use cohesim_text::size::parse_size;

use super::number::Number;

/// The longest expression, in bytes, and its deepest nesting.
const MOST_BYTES: usize = 1000;
const MOST_DEPTH: u32 = 32;

/// The names that every file has, in the order of their values.
pub(super) const BUILT_IN_NAMES: [&str; 8] = [
    "gpus",
    "cus",
    "line",
    "page",
    "gpu",
    "round",
    "iteration",
    "i",
];
pub(super) const GPU: usize = 4;
pub(super) const ROUND: usize = 5;
pub(super) const ITERATION: usize = 6;
pub(super) const INDEX: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operator {
    Or,
    And,
    BitOr,
    BitXor,
    BitAnd,
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    Greater,
    ShiftLeft,
    ShiftRight,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Least,
    Greatest,
    DivideUp,
}

/// Each operator with its precedence. One that begins with another comes before it.
const OPERATORS: [(&str, Operator, u8); 18] = [
    ("||", Operator::Or, 1),
    ("&&", Operator::And, 2),
    ("|", Operator::BitOr, 3),
    ("^", Operator::BitXor, 4),
    ("&", Operator::BitAnd, 5),
    ("==", Operator::Equal, 6),
    ("!=", Operator::Unequal, 6),
    ("<<", Operator::ShiftLeft, 8),
    (">>", Operator::ShiftRight, 8),
    ("<=", Operator::AtMost, 7),
    (">=", Operator::AtLeast, 7),
    ("<", Operator::Less, 7),
    (">", Operator::Greater, 7),
    ("+", Operator::Add, 9),
    ("-", Operator::Subtract, 9),
    ("*", Operator::Multiply, 10),
    ("/", Operator::Divide, 10),
    ("%", Operator::Remainder, 10),
];

#[derive(Debug)]
pub(super) enum Expression {
    Constant(Number),
    Name(usize),
    /// The address of a buffer, in the copy of the given GPU.
    Address(usize, Box<Expression>),
    Binary(Operator, Box<[Expression; 2]>),
    If(Box<[Expression; 3]>),
    Random(Box<Expression>),
}

/// The names that an expression may use.
#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    pub numbers: &'a [String],
    /// Which of the built-in names from `gpu` on have a value here.
    pub varying: &'a [usize],
    pub buffers: &'a [String],
}

/// The values of the names.
#[derive(Clone, Default)]
pub(super) struct Environment {
    pub numbers: Vec<Number>,
    /// The address of each copy of each buffer.
    pub addresses: Vec<Vec<u64>>,
}

impl Environment {
    pub fn set(&mut self, name: usize, value: u64) {
        self.numbers[name] = Number::Whole(value.into());
    }
}

pub(super) fn shown(text: &str) -> String {
    format!("`{}`", shortened(&printable(text), 60))
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

struct Parser<'a> {
    rest: &'a str,
    names: Names<'a>,
}

impl<'a> Parser<'a> {
    fn take(&mut self, mark: &str) -> bool {
        let rest = self.rest.strip_prefix(mark);
        self.rest = rest.unwrap_or(self.rest).trim_start();
        rest.is_some()
    }

    fn expected(&self, what: &str) -> String {
        match self.rest {
            "" => format!("expected {what} at the end of the expression"),
            rest => format!("expected {what} at {}", shown(rest)),
        }
    }

    fn close(&mut self, mark: &str) -> Result<(), String> {
        self.take(mark)
            .then_some(())
            .ok_or_else(|| self.expected(&format!("`{mark}`")))
    }

    fn word(&self) -> &'a str {
        self.rest
            .split(|it| !is_name_character(it))
            .next()
            .unwrap_or_default()
    }

    /// Precedence climbing, over the operators that bind at least as tightly as `least`.
    fn binary(&mut self, least: u8, depth: u32) -> Result<Expression, String> {
        let mut left = self.operand(depth)?;
        while let Some(&(mark, operator, precedence)) =
            OPERATORS.iter().find(|it| self.rest.starts_with(it.0))
            && precedence >= least
        {
            self.take(mark);
            left = Expression::Binary(
                operator,
                Box::new([left, self.binary(precedence + 1, depth)?]),
            );
        }
        Ok(left)
    }

    fn operand(&mut self, depth: u32) -> Result<Expression, String> {
        let zero = Expression::Constant(Number::Whole(0));
        if depth == MOST_DEPTH {
            Err(format!("the expression nests more than {MOST_DEPTH} deep"))
        } else if self.take("-") {
            Ok(Expression::Binary(
                Operator::Subtract,
                Box::new([zero, self.operand(depth + 1)?]),
            ))
        } else if self.take("(") {
            let inner = self.binary(0, depth + 1)?;
            self.close(")").map(|()| inner)
        } else if self.rest.starts_with(|it: char| it.is_ascii_digit()) {
            self.number().map(Expression::Constant)
        } else if let name @ [_, ..] = self.word().as_bytes() {
            let name = &self.rest[..name.len()];
            self.take(name);
            if self.take("(") {
                self.call(name, depth + 1)
            } else {
                self.name(name, depth + 1)
            }
        } else {
            Err(self.expected("a number or a name"))
        }
    }

    fn number(&mut self) -> Result<Number, String> {
        let word = self.word();
        if let Some(Ok(whole)) = word
            .strip_prefix("0x")
            .map(|it| u64::from_str_radix(it, 16))
        {
            self.take(word);
            return Ok(Number::Whole(whole.into()));
        }
        // The number is the longest start of the text that reads as one.
        let span = self
            .rest
            .bytes()
            .take_while(|it| b"0123456789.eE+-".contains(it))
            .count();
        let mut starts = (1..=span).rev().map(|length| &self.rest[..length]);
        let (text, real) = starts
            .find_map(|it| Some((it, it.parse().ok()?)))
            .ok_or_else(|| self.expected("a number"))?;
        let number = text.parse().map_or(Number::Real(real), Number::Whole);
        self.take(text);
        let unit = self.word();
        if unit.is_empty() {
            return Ok(number);
        }
        let is_bits = unit.contains('b') && unit.contains(char::is_uppercase);
        let factor = parse_size(&format!("1{unit}"))
            .filter(|_| !is_bits && unit.starts_with(char::is_alphabetic));
        let factor = factor.ok_or_else(|| self.expected("an operator, or a unit such as `KiB`"))?;
        self.take(unit);
        Operator::Multiply
            .apply(number, Number::Whole(factor.into()))?
            .whole()
            .map(Number::Whole)
    }

    fn name(&mut self, name: &str, depth: u32) -> Result<Expression, String> {
        let Names {
            numbers,
            varying,
            buffers,
        } = self.names;
        if let Some(buffer) = buffers.iter().position(|it| it == name) {
            let copy = match self.take("[") {
                true => self
                    .binary(0, depth)
                    .and_then(|it| self.close("]").map(|()| it))?,
                false => Expression::Name(GPU),
            };
            return Ok(Expression::Address(buffer, Box::new(copy)));
        }
        match numbers.iter().position(|it| it == name) {
            Some(index @ GPU..=INDEX) if !varying.contains(&index) => {
                Err(format!("`{name}` has no value here"))
            }
            Some(index) => Ok(Expression::Name(index)),
            None => Err(
                match nearest(name, numbers.iter().chain(buffers).map(String::as_str)) {
                    Some(near) => format!(
                        "{} is not defined; did you mean {}?",
                        shown(name),
                        shown(near)
                    ),
                    None => format!("{} is not defined", shown(name)),
                },
            ),
        }
    }

    fn call(&mut self, name: &str, depth: u32) -> Result<Expression, String> {
        let mut arguments = vec![self.binary(0, depth)?];
        while self.take(",") {
            arguments.push(self.binary(0, depth)?);
        }
        self.close(")")?;
        let arguments = arguments.into_boxed_slice();
        let binary = |operator, arguments: Box<[_]>| {
            arguments
                .try_into()
                .map(|it| Expression::Binary(operator, it))
        };
        let call = match name {
            "min" => binary(Operator::Least, arguments),
            "max" => binary(Operator::Greatest, arguments),
            "ceil_div" => binary(Operator::DivideUp, arguments),
            "if" => arguments.try_into().map(Expression::If),
            "random" => Box::<[_; 1]>::try_from(arguments).map(|it| {
                let [seed] = *it;
                Expression::Random(Box::new(seed))
            }),
            _ => Err(arguments),
        };
        call.map_err(|_| format!("the call of {} is none of min(a, b), max(a, b), ceil_div(a, b), if(c, a, b) and random(n)", shown(name)))
    }
}

impl Expression {
    pub fn parse(text: &str, names: Names<'_>) -> Result<Self, String> {
        // A buffer's name need not be one that an expression could spell.
        if let Some(buffer) = names.buffers.iter().position(|it| it == text) {
            return Ok(Self::Address(buffer, Box::new(Self::Name(GPU))));
        } else if text.len() > MOST_BYTES {
            return Err(format!(
                "the expression is longer than {MOST_BYTES} bytes, the limit"
            ));
        }
        let mut parser = Parser {
            rest: text.trim(),
            names,
        };
        let expression = parser.binary(0, 0)?;
        parser
            .rest
            .is_empty()
            .then_some(expression)
            .ok_or_else(|| parser.expected("an operator"))
    }

    pub fn evaluate(&self, environment: &Environment) -> Result<Number, String> {
        match self {
            Self::Constant(number) => Ok(*number),
            Self::Name(index) => Ok(environment.numbers[*index]),
            Self::Address(buffer, gpu) => {
                let (copies, gpu) = (
                    &environment.addresses[*buffer],
                    gpu.evaluate(environment)?.whole()?,
                );
                let copy = if copies.len() == 1 {
                    copies.first()
                } else {
                    usize::try_from(gpu).ok().and_then(|it| copies.get(it))
                };
                copy.map(|&it| Number::Whole(it.into()))
                    .ok_or_else(|| format!("there is no GPU {gpu}"))
            }
            Self::Binary(operator, operands) => operator.apply(
                operands[0].evaluate(environment)?,
                operands[1].evaluate(environment)?,
            ),
            Self::If(parts) => {
                let holds = parts[0].evaluate(environment)?.real() != 0.0;
                parts[if holds { 1 } else { 2 }].evaluate(environment)
            }
            Self::Random(seed) => {
                let seed = seed.evaluate(environment)?.whole()? as u64;
                Ok(Number::Whole(
                    (xxhash_rust::xxh3::xxh3_64(&seed.to_le_bytes()) >> 33).into(),
                ))
            }
        }
    }
}

impl Operator {
    fn apply(self, a: Number, b: Number) -> Result<Number, String> {
        let (a, b) = match (a, b) {
            (Number::Whole(a), Number::Whole(b)) => (a, b),
            _ => match self.on_reals(a.real(), b.real()) {
                Some(result) => return Ok(result),
                None => (a.whole()?, b.whole()?),
            },
        };
        let shift = || u32::try_from(b).ok().filter(|&it| it < 127);
        let result = match self {
            Self::Divide | Self::Remainder | Self::DivideUp if b == 0 => {
                return Err("a division by zero".to_owned());
            }
            Self::Or => Some((a != 0 || b != 0).into()),
            Self::And => Some((a != 0 && b != 0).into()),
            Self::BitOr => Some(a | b),
            Self::BitXor => Some(a ^ b),
            Self::BitAnd => Some(a & b),
            Self::Equal => Some((a == b).into()),
            Self::Unequal => Some((a != b).into()),
            Self::AtMost => Some((a <= b).into()),
            Self::AtLeast => Some((a >= b).into()),
            Self::Less => Some((a < b).into()),
            Self::Greater => Some((a > b).into()),
            Self::ShiftLeft => shift().and_then(|it| a.checked_mul(1 << it)),
            Self::ShiftRight => shift().map(|it| a >> it),
            Self::Add => a.checked_add(b),
            Self::Subtract => a.checked_sub(b),
            Self::Multiply => a.checked_mul(b),
            Self::Divide => a.checked_div(b),
            Self::Remainder => a.checked_rem(b),
            Self::Least => Some(a.min(b)),
            Self::Greatest => Some(a.max(b)),
            Self::DivideUp => a
                .checked_div(b)
                .map(|it| it + i128::from(a % b != 0 && (a < 0) == (b < 0))),
        };
        result
            .map(Number::Whole)
            .ok_or_else(|| "a result does not fit in 128 bits".to_owned())
    }

    /// The result on doubles, unless the operator needs whole numbers.
    fn on_reals(self, a: f64, b: f64) -> Option<Number> {
        let truth = |holds: bool| Some(Number::Whole(holds.into()));
        Some(Number::Real(match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Remainder => a % b,
            Self::Least => a.min(b),
            Self::Greatest => a.max(b),
            Self::Equal => return truth(a == b),
            Self::Unequal => return truth(a != b),
            Self::AtMost => return truth(a <= b),
            Self::AtLeast => return truth(a >= b),
            Self::Less => return truth(a < b),
            Self::Greater => return truth(a > b),
            Self::Or | Self::And | Self::BitOr | Self::BitXor | Self::BitAnd => return None,
            Self::ShiftLeft | Self::ShiftRight | Self::DivideUp => return None,
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn value(text: &str) -> String {
        let names = Names {
            numbers: &[],
            varying: &[],
            buffers: &[],
        };
        let number =
            Expression::parse(text, names).and_then(|it| it.evaluate(&Environment::default()));
        number.map_or_else(|error| error, |it| it.to_string())
    }

    #[test]
    fn expressions_follow_c_and_know_units() {
        for (text, expected) in [
            ("1 + 2 * 3 - 4 - 1", "2"),
            ("1 << 2 + 1 | 1", "9"),
            ("-7 / 2 + 0x10", "13"),
            ("7 / 2.0", "3.5"),
            ("1e3-1", "999.0"),
            ("1.5 KiB + 2K", "3584"),
            ("ceil_div(7, 2) + min(1, 2)", "5"),
            ("if(1 < 2 && 3 != 3, 1 / 0, 4)", "4"),
            ("1 / 0", "a division by zero"),
            ("1 << 126 << 9", "a result does not fit in 128 bits"),
            (
                "1 Gb",
                "expected an operator, or a unit such as `KiB` at `Gb`",
            ),
            ("(1", "expected `)` at the end of the expression"),
        ] {
            assert_eq!(value(text), expected, "{text}");
        }
    }
}
