//! The operations of atomics and of reductions over a warp.

use super::float::extreme;
use super::modifiers::Modifiers;
use super::rounding::{Format, Rounding, sum};
use crate::types::Type;

/// An mbarrier has the arrivals that its phase still needs in its low bits, those that each phase
/// needs above them, and the parity of its phase in its top bit.
pub(crate) const COUNT_BITS: u32 = 20;
pub(crate) const COUNT_MASK: u64 = (1 << COUNT_BITS) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Combine {
    Exchange,
    CompareAndSwap,
    Add,
    /// An addition of `f32` in global memory, where subnormal numbers count as zero.
    FlushingAdd,
    Least,
    Greatest,
    Increment,
    Decrement,
    And,
    Or,
    Xor,
    /// Arrivals at an mbarrier, by threads that may leave it for good.
    Arrive {
        leaves: bool,
    },
}

impl Combine {
    pub fn read(modifiers: &mut Modifiers<'_>) -> Option<Self> {
        modifiers.choice(&[
            ("exch", Self::Exchange),
            ("cas", Self::CompareAndSwap),
            ("add", Self::Add),
            ("min", Self::Least),
            ("max", Self::Greatest),
            ("inc", Self::Increment),
            ("dec", Self::Decrement),
            ("and", Self::And),
            ("or", Self::Or),
            ("xor", Self::Xor),
        ])
    }

    /// The value that replaces `old`. Only a compare-and-swap has a second operand.
    pub fn apply(self, ty: Type, old: u64, [a, b]: [u64; 2]) -> u64 {
        let key = |bits| ty.width().key(bits);
        match self {
            Self::Add | Self::Least | Self::Greatest if ty.is_float() => {
                let format = ty.format().unwrap_or(Format::Double);
                let half = |shift: u32| self.on_floats(format, old >> shift, a >> shift);
                if ty.is_pair() {
                    half(0) | half(16) << 16
                } else {
                    half(0)
                }
            }
            Self::FlushingAdd => {
                let flush = |bits| Format::Single.flush(bits);
                flush(Self::Add.apply(ty, flush(old), [flush(a), b]))
            }
            Self::Exchange => a,
            Self::CompareAndSwap => {
                if key(old) == key(a) {
                    b
                } else {
                    old
                }
            }
            Self::Add => old.wrapping_add(a),
            Self::Least => {
                if key(a) < key(old) {
                    a
                } else {
                    old
                }
            }
            Self::Greatest => {
                if key(a) > key(old) {
                    a
                } else {
                    old
                }
            }
            Self::Increment => {
                if key(old) >= key(a) {
                    0
                } else {
                    old.wrapping_add(1)
                }
            }
            Self::Decrement => {
                if key(old) == 0 || key(old) > key(a) {
                    a
                } else {
                    old.wrapping_sub(1)
                }
            }
            Self::And => old & a,
            Self::Or => old | a,
            Self::Xor => old ^ a,
            Self::Arrive { leaves } => {
                let expected =
                    (old >> COUNT_BITS).wrapping_sub(if leaves { a } else { 0 }) & COUNT_MASK;
                let (phase, pending) = match old.wrapping_sub(a) & COUNT_MASK {
                    0 => (!old, expected),
                    pending => (old, pending),
                };
                phase & 1 << 63 | expected << COUNT_BITS | pending
            }
        }
    }

    fn on_floats(self, format: Format, a: u64, b: u64) -> u64 {
        let (a, b) = (format.decode(a), format.decode(b));
        let exact = match self == Self::Add {
            true => sum(a, b, Rounding::Nearest),
            false => (extreme(a, b, self == Self::Least), 0.0),
        };
        format.encode(exact, Rounding::Nearest)
    }
}
