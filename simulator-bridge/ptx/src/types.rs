//! PTX's fundamental types.

use crate::arithmetic::rounding::{Format, Rounding};

/// The type of an operand, a variable or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub(crate) kind: Kind,
    pub(crate) bits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// Bits with no meaning, which compute as unsigned. A predicate is one such bit.
    Bits,
    Unsigned,
    Signed,
    Float(Format),
    /// Two 16-bit floating-point numbers in one word.
    Pair(Format),
}

impl Type {
    pub(crate) const PREDICATE: Self = Self::bits(1);
    pub(crate) const B32: Self = Self::bits(32);
    pub(crate) const B64: Self = Self::bits(64);

    pub(crate) const fn bits(bits: u32) -> Self {
        let kind = Kind::Bits;
        Self { kind, bits }
    }

    /// The type of this name, such as `u32`, without the dot.
    pub fn named(name: &str) -> Option<Self> {
        let (kind, bits) = match name {
            "pred" => (Kind::Bits, 1),
            "f16" => (Kind::Float(Format::Half), 16),
            "bf16" => (Kind::Float(Format::Brain), 16),
            "f32" => (Kind::Float(Format::Single), 32),
            "f64" => (Kind::Float(Format::Double), 64),
            "f16x2" => (Kind::Pair(Format::Half), 32),
            "bf16x2" => (Kind::Pair(Format::Brain), 32),
            _ => match name.split_at_checked(1)? {
                (kind, bits @ ("8" | "16" | "32" | "64")) => {
                    let kinds = [
                        ("b", Kind::Bits),
                        ("u", Kind::Unsigned),
                        ("s", Kind::Signed),
                    ];
                    (kinds.iter().find(|it| it.0 == kind)?.1, bits.parse().ok()?)
                }
                _ => return None,
            },
        };
        Some(Self { kind, bits })
    }

    /// The size in memory.
    pub fn bytes(self) -> u32 {
        self.bits.div_ceil(8)
    }

    /// Whether it is a signed integer.
    pub fn is_signed(self) -> bool {
        self.kind == Kind::Signed
    }

    /// Whether it says nothing of what its bits mean, as `b32` does.
    pub fn is_untyped(self) -> bool {
        self.kind == Kind::Bits
    }

    /// Whether it is a floating-point type.
    pub fn is_float(self) -> bool {
        self.format().is_some()
    }

    /// The number that `bits` stand for, if this is a floating-point type.
    pub fn decode(self, bits: u64) -> Option<f64> {
        Some(self.format()?.decode(bits))
    }

    /// The bits of the number nearest to `value`, if this is a floating-point type.
    pub fn encode(self, value: f64) -> Option<u64> {
        Some(self.format()?.encode((value, 0.0), Rounding::Nearest))
    }

    /// The integer that the low bits of a register stand for.
    pub fn integer(self, bits: u64) -> i128 {
        match self.is_signed() {
            true => (self.width().extend(bits) as i64).into(),
            false => self.width().extend(bits).into(),
        }
    }

    pub(crate) fn format(self) -> Option<Format> {
        match self.kind {
            Kind::Float(format) | Kind::Pair(format) => Some(format),
            Kind::Bits | Kind::Unsigned | Kind::Signed => None,
        }
    }

    pub(crate) fn is_pair(self) -> bool {
        matches!(self.kind, Kind::Pair(_))
    }

    /// The nearest integer that the type can hold.
    pub(crate) fn saturate(self, value: i128) -> u64 {
        let Width { mask, sign } = self.width();
        value.clamp(-i128::from(sign), (mask - sign).into()) as u64
    }

    pub(crate) fn width(self) -> Width {
        Width {
            mask: u64::MAX >> (64 - self.bits),
            sign: u64::from(self.is_signed()) << (self.bits - 1),
        }
    }
}

/// The masks with which integers of any type are read without a branch. The bits of a register
/// above its type are unspecified, so every reader applies these.
#[derive(Clone, Copy)]
pub(crate) struct Width {
    pub mask: u64,
    /// The sign bit, or 0 for an unsigned type.
    pub sign: u64,
}

impl Width {
    /// Extends a value to 64 bits, with its sign if it has one.
    #[inline(always)]
    pub fn extend(self, bits: u64) -> u64 {
        self.key(bits).wrapping_sub(self.sign)
    }

    /// An unsigned number that sorts as the value does.
    #[inline(always)]
    pub fn key(self, bits: u64) -> u64 {
        bits & self.mask ^ self.sign
    }
}
