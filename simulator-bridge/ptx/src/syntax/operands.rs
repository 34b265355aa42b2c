//! Numbers, operands and initialisers.

use super::lexer::{Token, Tokens};
use super::{Initial, Operand};
use crate::error::Error;

/// How deeply brackets may nest.
const MOST_DEPTH: u32 = 16;

fn number(text: &str) -> Option<Operand> {
    let digits = text.strip_suffix('U').unwrap_or(text);
    let radix = |digits, radix| u64::from_str_radix(digits, radix).ok();
    Some(match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => Operand::Integer(radix(rest, 16)?),
        Some(("0b" | "0B", rest)) => Operand::Integer(radix(rest, 2)?),
        Some(("0f" | "0F", rest)) if rest.len() == 8 => Operand::Single(radix(rest, 16)? as u32),
        Some(("0d" | "0D", rest)) if rest.len() == 16 => {
            Operand::Double(f64::from_bits(radix(rest, 16)?))
        }
        _ if text.contains(['.', 'e', 'E']) => Operand::Double(text.parse().ok()?),
        _ => Operand::Integer(radix(digits, if digits.starts_with('0') { 8 } else { 10 })?),
    })
}

impl Tokens<'_> {
    fn constant(&mut self) -> Result<Operand, Error> {
        let is_negative = self.take_mark(b'-');
        let value = match self.peek() {
            Token::Number(text) => number(text),
            _ => None,
        };
        let value = value.ok_or_else(|| self.expected("a number of at most 64 bits"))?;
        self.advance();
        Ok(match value {
            Operand::Integer(bits) if is_negative => Operand::Integer(bits.wrapping_neg()),
            Operand::Single(bits) if is_negative => Operand::Single(bits ^ 1 << 31),
            Operand::Double(value) if is_negative => Operand::Double(-value),
            value => value,
        })
    }

    fn integer(&mut self) -> Result<u64, Error> {
        match self.constant()? {
            Operand::Integer(bits) => Ok(bits),
            _ => Err(Error::new(self.line(), "expected a whole number")),
        }
    }

    /// A count or a size, which must fit 32 bits.
    pub(super) fn count(&mut self) -> Result<u32, Error> {
        let line = self.line();
        let count = self.integer()?.try_into();
        count.map_err(|_| Error::new(line, "expected a count below 2^32"))
    }

    fn offset(&mut self) -> Result<u64, Error> {
        match self.take_mark(b'+') || self.peek() == Token::Mark(b'-') {
            true => self.integer(),
            false => Ok(0),
        }
    }

    fn check_depth(&self, depth: u32) -> Result<(), Error> {
        match depth < MOST_DEPTH {
            true => Ok(()),
            false => Err(Error::new(
                self.line(),
                format!("brackets nest over {MOST_DEPTH} deep"),
            )),
        }
    }

    pub(super) fn operand(&mut self, depth: u32) -> Result<Operand, Error> {
        self.check_depth(depth)?;
        let inner = |tokens: &mut Self| tokens.operand(depth + 1);
        let first = if self.take_mark(b'{') {
            Operand::Vector(self.list(b'}', inner)?)
        } else if self.take_mark(b'(') {
            Operand::List(self.list(b')', inner)?)
        } else if self.take_mark(b'!') {
            Operand::Not(Box::new(inner(self)?))
        } else if self.take_mark(b'[') {
            let address = inner(self)?;
            self.mark(b']')?;
            Operand::Address(Box::new(address))
        } else if let Token::Word(_) = self.peek() {
            let mut name = self.word()?;
            if let Token::Dotted(component) = self.peek() {
                name = format!("{name}.{component}");
                self.advance();
            }
            Operand::Name(name, self.offset()?)
        } else {
            self.constant()?
        };
        Ok(match self.take_mark(b'|') {
            true => Operand::Both(Box::new([first, inner(self)?])),
            false => first,
        })
    }

    /// Adds the elements of an initialiser to `elements`, with nested arrays flattened.
    pub(super) fn initialiser(
        &mut self,
        depth: u32,
        elements: &mut Vec<Initial>,
    ) -> Result<(), Error> {
        self.check_depth(depth)?;
        if self.take_mark(b'{') {
            return self
                .list(b'}', |it| it.initialiser(depth + 1, elements))
                .map(drop);
        }
        let is_generic = self.take(Token::Word("generic"));
        let value = if is_generic {
            self.mark(b'(')?;
            let name = self.word()?;
            self.mark(b')')?;
            Operand::Name(name, self.offset()?)
        } else {
            self.operand(depth)?
        };
        if let Operand::Integer(mask @ 1..) = value
            && self.take_mark(b'(')
        {
            self.initialiser(depth + 1, elements)?;
            if let Some(masked) = elements.last_mut() {
                masked.shift = mask.trailing_zeros();
            }
            return self.mark(b')');
        }
        elements.push(Initial {
            value,
            is_generic,
            shift: 0,
        });
        Ok(())
    }
}
