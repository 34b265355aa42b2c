//! Comparisons.

use super::modifiers::Modifiers;
use super::rounding::Format;
use super::{Alu, scalar, vector};
use crate::types::Type;

const LESS: u64 = 1;
const EQUAL: u64 = 2;
const GREATER: u64 = 4;
const UNORDERED: u64 = 8;

/// A comparison, as the set of relations between its operands that it accepts.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    accepted: u64,
    flushes: bool,
    ty: Type,
}

#[inline(always)]
fn holds<T: PartialOrd>(accepted: u64, a: T, b: T) -> u64 {
    let relation =
        (u64::from(a < b) * LESS) | (u64::from(a == b) * EQUAL) | (u64::from(a > b) * GREATER);
    u64::from(accepted & if relation == 0 { UNORDERED } else { relation } != 0)
}

impl Comparison {
    pub const AT_LEAST: u64 = EQUAL | GREATER;

    pub fn new(accepted: u64, ty: Type, modifiers: &mut Modifiers<'_>) -> Self {
        let flushes = modifiers.take("ftz");
        Self {
            accepted,
            flushes,
            ty,
        }
    }

    pub fn read(ty: Type, modifiers: &mut Modifiers<'_>) -> Option<Self> {
        let accepted = modifiers.read(|word| {
            let (word, unordered) = word
                .strip_suffix('u')
                .map_or((word, 0), |it| (it, UNORDERED));
            let ordered = match word {
                "eq" => EQUAL,
                "ne" => LESS | GREATER,
                "lt" | "lo" => LESS,
                "le" | "ls" => LESS | EQUAL,
                "gt" | "hi" => GREATER,
                "ge" | "hs" => Self::AT_LEAST,
                "num" => LESS | EQUAL | GREATER,
                "nan" => UNORDERED,
                _ => return None,
            };
            Some(ordered | unordered)
        })?;
        Some(Self::new(accepted, ty, modifiers))
    }

    pub fn negated(self) -> Self {
        let accepted = !self.accepted;
        Self { accepted, ..self }
    }

    /// Gives 1 or 0. Of pairs, it compares the halves that lie `shift` bits up.
    pub fn alu(self, shift: u32) -> Alu {
        let Self {
            accepted,
            flushes,
            ty,
        } = self;
        let (width, single) = (ty.width(), |bits| f32::from_bits(bits as u32));
        match ty.format() {
            None => vector(move |a, b, _| holds(accepted, width.key(a), width.key(b))),
            Some(Format::Single) if !flushes => {
                vector(move |a, b, _| holds(accepted, single(a), single(b)))
            }
            Some(format) => scalar(move |[a, b, ..]| {
                let read = |bits| format.decode(if flushes { format.flush(bits) } else { bits });
                holds(accepted, read(a >> shift), read(b >> shift))
            }),
        }
    }
}
