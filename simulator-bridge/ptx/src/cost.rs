//! What instructions cost once they are machine code.
//!
//! The figures are those of the `instructions` microbenchmark on an H100, in units that a system's
//! [`Pipeline`] scales. An instruction that it does not time is given the cost of its nearest kind.

use crate::types::Type;

/// The times of a CU's pipelines, in cycles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pipeline {
    /// How long an instruction occupies the issue port of its SIMD.
    pub issue: u32,
    /// How long one occupies a unit for integers.
    pub integer: u32,
    /// Likewise the unit for double precision.
    pub double: u32,
    /// Likewise the unit for special functions.
    pub special: u32,
    /// From a simple instruction to one that needs its result.
    pub latency: u32,
    /// Likewise from a load of shared or local memory, or a shuffle.
    pub shared_latency: u32,
}

impl Pipeline {
    #[inline(always)]
    pub(crate) fn interval(self, unit: Unit) -> u32 {
        [self.integer, self.integer, self.double, self.special][unit as usize]
    }

    /// The cycles of a latency that is given in [`Cost::latency`]'s unit.
    #[inline(always)]
    pub(crate) fn cycles(self, quarters: u16) -> u64 {
        u64::from(quarters) * u64::from(self.latency) / 4
    }
}

/// A unit of a SIMD that cannot take an instruction in every issue slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Logic, shifts, comparisons and selections.
    Logic,
    /// Products and sums of integers.
    Multiplier,
    Double,
    Special,
}

/// The number of such units in a SIMD.
pub const UNITS: usize = 4;

/// What a predicate takes, beyond its own latency, before it can guard an instruction.
pub(crate) const GUARD_LATENCY: u16 = 9;
/// From a branch that is taken to the instruction at its target.
pub(crate) const JUMP_LATENCY: u16 = 10;
/// The same if the lanes part, since the warp must also change paths and join them again.
pub(crate) const DIVERGENCE_LATENCY: u16 = 3 * JUMP_LATENCY;

/// How the assembler can join an instruction with another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fusion {
    Never,
    /// A product or a left shift, to which one instruction can also add.
    Scale,
    /// A sum, which one instruction can make of three terms.
    Sum,
    /// A bitwise operation, which one instruction can make of three operands.
    Bitwise,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Cost {
    /// The issue slots that it takes.
    pub issues: u8,
    /// The unit that it needs, and for how many instructions.
    pub unit: Option<(Unit, u8)>,
    /// Its latency, in quarters of a simple instruction's.
    pub latency: u16,
    pub fusion: Fusion,
}

impl Cost {
    /// What the assembler removes or folds into an operand, such as a move.
    pub const FREE: Self = Self::new(0, None, 0);
    pub const SIMPLE: Self = Self::new(1, None, 4);
    pub const LOGIC: Self = Self::new(1, Some((Unit::Logic, 1)), 4);
    pub const VOTE: Self = Self::new(1, Some((Unit::Logic, 1)), 13);
    pub const PRODUCT: Self = Self::new(1, Some((Unit::Multiplier, 1)), 4);
    /// A product of words that has 64 bits, or is the upper half of those.
    pub const WIDE_PRODUCT: Self = Self::new(1, Some((Unit::Multiplier, 2)), 8);
    /// A product of 64-bit integers.
    pub const LONG_PRODUCT: Self = Self::new(4, Some((Unit::Multiplier, 5)), 16);
    pub const DOUBLE: Self = Self::new(1, Some((Unit::Double, 1)), 8);
    /// An approximate function, a count of bits, or most conversions of floats.
    pub const SPECIAL: Self = Self::new(1, Some((Unit::Special, 1)), 17);
    /// An approximate function with a test and two products around it, for subnormal numbers.
    pub const SCALED_SPECIAL: Self = Self::new(4, Some((Unit::Special, 1)), 38);
    /// Reading the number of a thread or of a block, which is assumed to be as slow.
    pub const COORDINATE: Self = Self::new(1, None, Self::SPECIAL.latency);

    // Each of these is a routine of many instructions.
    pub const ROOT: Self = Self::new(11, Some((Unit::Special, 1)), 57);
    pub const QUOTIENT: Self = Self::new(10, Some((Unit::Special, 2)), 58);
    pub const DOUBLE_QUOTIENT: Self = Self::new(24, Some((Unit::Double, 8)), 125);
    pub const INTEGER_QUOTIENT: Self = Self::new(29, Some((Unit::Special, 3)), 129);
    pub const LONG_QUOTIENT: Self = Self::new(135, Some((Unit::Special, 3)), 361);

    const fn new(issues: u8, unit: Option<(Unit, u8)>, latency: u16) -> Self {
        let fusion = Fusion::Never;
        Self {
            issues,
            unit,
            latency,
            fusion,
        }
    }

    pub fn fusing(self, fusion: Fusion) -> Self {
        Self { fusion, ..self }
    }

    /// The cost of logic, a shift, a comparison or a selection.
    pub fn of_logic(ty: Type) -> Self {
        match ty.bits {
            64 if ty.is_float() => Self::DOUBLE,
            64 => Self::new(2, Some((Unit::Logic, 2)), 8),
            _ => Self::LOGIC,
        }
    }

    /// The cost of a sum of integers.
    pub fn of_sum(ty: Type) -> Self {
        match ty.bits {
            64 => Self::new(2, Some((Unit::Multiplier, 1)), 5),
            _ => Self::PRODUCT,
        }
    }
}
