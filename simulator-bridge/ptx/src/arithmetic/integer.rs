//! Integer, logical and bit-field instructions.

use super::atomic::Combine;
use super::modifiers::Modifiers;
use super::{Alu, Computation, scalar, vector};
use crate::cost::{Cost, Fusion};
use crate::types::{Kind, Type};

const WORD: Type = Type::B32;

/// A mask of the lowest `count` bits.
fn low_bits(count: u64) -> u64 {
    !u64::MAX.unbounded_shl(count.min(64) as u32)
}

pub(crate) fn addition() -> Alu {
    vector(|a, b, _| a.wrapping_add(b))
}

pub(crate) fn copy() -> Alu {
    Box::new(|out, [a, ..], _| *out = *a)
}

pub(crate) fn selection() -> Alu {
    vector(|a, b, c| if c & 1 == 1 { a } else { b })
}

/// `a + b + c` or `a - b - c` for a carry `c`: its result, and the carry or borrow that it gives.
pub(crate) fn with_carry(ty: Type, subtracts: bool) -> [Alu; 2] {
    let mask = ty.width().mask;
    let exact = move |[a, b, carry, _]: [u64; 4]| {
        let (a, rest) = (
            u128::from(a & mask),
            u128::from(b & mask) + u128::from(carry & 1),
        );
        if subtracts {
            a.wrapping_sub(rest)
        } else {
            a + rest
        }
    };
    [
        scalar(move |it| exact(it) as u64),
        scalar(move |it| (exact(it) >> ty.bits) as u64 & 1),
    ]
}

/// `mul` and `mad`. A `mul` has no third operand, which therefore reads as zero.
fn multiplication(ty: Type, count: usize, modifiers: &mut Modifiers<'_>) -> Option<Computation> {
    let (width, bits) = (ty.width(), ty.bits);
    let product = move |a, b| width.extend(a).wrapping_mul(width.extend(b));
    let part = modifiers.one_of(&["lo", "hi", "wide"])?;
    let alu = match part {
        "hi" if count == 3 && bits == 32 && modifiers.take("sat") => {
            scalar(move |[a, b, c, _]| ty.saturate(ty.integer(product(a, b) >> 32) + ty.integer(c)))
        }
        "lo" if bits <= 32 => vector(|a, b, c| {
            (a as u32)
                .wrapping_mul(b as u32)
                .wrapping_add(c as u32)
                .into()
        }),
        "lo" | "wide" => vector(move |a, b, c| product(a, b).wrapping_add(c)),
        _ if bits <= 32 => vector(move |a, b, c| (product(a, b) >> (bits % 64)).wrapping_add(c)),
        _ => scalar(move |[a, b, c, _]| {
            ((ty.integer(a).wrapping_mul(ty.integer(b)) >> 64) as u64).wrapping_add(c)
        }),
    };
    let cost = match (bits, part) {
        (64, _) => Cost::LONG_PRODUCT,
        (32, "hi" | "wide") => Cost::WIDE_PRODUCT,
        _ => Cost::PRODUCT,
    };
    let cost = match (count, part) {
        (2, "lo" | "wide") => cost.fusing(Fusion::Scale),
        _ => cost,
    };
    Some(Computation::new(alu, &[ty; 3][..count], cost))
}

pub(crate) fn computation(
    opcode: &str,
    ty: Type,
    modifiers: &mut Modifiers<'_>,
) -> Option<Computation> {
    let (width, value) = (ty.width(), move |bits| ty.integer(bits));
    let is_saturating = matches!(opcode, "add" | "sub") && modifiers.take("sat");
    let cost = cost(opcode, ty);
    let (alu, count) = match opcode {
        "add" if is_saturating => (
            scalar(move |[a, b, ..]| ty.saturate(value(a) + value(b))),
            2,
        ),
        "sub" if is_saturating => (
            scalar(move |[a, b, ..]| ty.saturate(value(a) - value(b))),
            2,
        ),
        "add" => (addition(), 2),
        "sub" => (vector(|a, b, _| a.wrapping_sub(b)), 2),
        "mul" => return multiplication(ty, 2, modifiers),
        "mad" => return multiplication(ty, 3, modifiers),
        "mul24" | "mad24" => {
            let shift = modifiers.choice(&[("lo", 0), ("hi", 16)])?;
            let narrow = Type { bits: 24, ..ty };
            let product = move |a, b| ((narrow.integer(a) * narrow.integer(b)) >> shift) as u64;
            let count = if opcode == "mad24" { 3 } else { 2 };
            let alu = match modifiers.take("sat") {
                true => scalar(move |[a, b, c, _]| ty.saturate(value(product(a, b)) + value(c))),
                false => scalar(move |[a, b, c, _]| product(a, b).wrapping_add(c)),
            };
            (alu, count)
        }
        "div" | "rem" => {
            let is_quotient = opcode == "div";
            let alu = scalar(move |[a, b, ..]| {
                match (width.extend(a), width.extend(b), ty.is_signed()) {
                    // PTX leaves a division by zero to the machine.
                    (_, 0, _) => u64::MAX,
                    (a, b, true) if is_quotient => (a as i64).wrapping_div(b as i64) as u64,
                    (a, b, true) => (a as i64).wrapping_rem(b as i64) as u64,
                    (a, b, false) if is_quotient => a / b,
                    (a, b, false) => a % b,
                }
            });
            return Some(Computation::new(alu, &[ty; 2], cost));
        }
        "sad" => (
            scalar(move |[a, b, c, _]| (value(a).abs_diff(value(b)) as u64).wrapping_add(c)),
            3,
        ),
        "abs" => (
            vector(move |a, _, _| (width.extend(a) as i64).unsigned_abs()),
            1,
        ),
        "neg" => (vector(|a, _, _| a.wrapping_neg()), 1),
        "min" if modifiers.take("relu") => (
            scalar(move |[a, b, ..]| value(a).min(value(b)).max(0) as u64),
            2,
        ),
        "max" if modifiers.take("relu") => (
            scalar(move |[a, b, ..]| value(a).max(value(b)).max(0) as u64),
            2,
        ),
        "min" => (
            vector(move |a, b, _| if width.key(a) < width.key(b) { a } else { b }),
            2,
        ),
        "max" => (
            vector(move |a, b, _| if width.key(a) > width.key(b) { a } else { b }),
            2,
        ),
        "and" => (vector(|a, b, _| a & b), 2),
        "or" => (vector(|a, b, _| a | b), 2),
        "xor" => (vector(|a, b, _| a ^ b), 2),
        "not" => (vector(|a, _, _| !a), 1),
        "cnot" => (scalar(move |[a, ..]| (a & width.mask == 0).into()), 1),
        "shl" => (vector(|a, b, _| a.unbounded_shl(b as u32)), 2),
        "shr" if ty.is_signed() => (
            vector(move |a, b, _| (width.extend(a) as i64 >> (b as u32).min(63)) as u64),
            2,
        ),
        "shr" => (
            vector(move |a, b, _| (a & width.mask).unbounded_shr(b as u32)),
            2,
        ),
        "vabsdiff4" => (byte_differences(ty, modifiers)?, 3),
        "dp4a" | "dp2a" => (dot_product(opcode == "dp4a", ty, modifiers)?, 3),
        _ => bit_field(opcode, ty, modifiers)?,
    };
    Some(Computation::new(alu, &[ty; 4][..count], cost))
}

fn cost(opcode: &str, ty: Type) -> Cost {
    match opcode {
        "add" | "sub" | "neg" => Cost::of_sum(ty).fusing(Fusion::Sum),
        "shl" => Cost::of_logic(ty).fusing(Fusion::Scale),
        "and" | "or" | "xor" | "not" => Cost::of_logic(ty).fusing(Fusion::Bitwise),
        "mul24" | "mad24" | "dp4a" | "dp2a" => Cost::PRODUCT,
        "popc" | "clz" | "brev" | "bfind" => Cost::SPECIAL,
        "div" | "rem" if ty.bits == 64 => Cost::LONG_QUOTIENT,
        "div" | "rem" => Cost::INTEGER_QUOTIENT,
        _ => Cost::of_logic(ty),
    }
}

/// An instruction on two 16-bit integers in one word.
pub(crate) fn on_halves(
    opcode: &str,
    half: Type,
    modifiers: &mut Modifiers<'_>,
) -> Option<Computation> {
    let combine = match (opcode, half.bits) {
        ("add", 16) => Combine::Add,
        ("min", 16) => Combine::Least,
        ("max", 16) => Combine::Greatest,
        _ => return None,
    };
    let least = if modifiers.take("relu") { 0 } else { i128::MIN };
    let part = move |a, b| half.integer(combine.apply(half, a, [b, 0])).max(least) as u64 & 0xffff;
    let alu = scalar(move |[a, b, ..]| part(a, b) | part(a >> 16, b >> 16) << 16);
    Some(Computation::new(alu, &[WORD; 2], Cost::LOGIC))
}

/// An instruction on single bits or fields of them, with the number of its operands.
fn bit_field(opcode: &str, ty: Type, modifiers: &mut Modifiers<'_>) -> Option<(Alu, usize)> {
    let (width, bits) = (ty.width(), u64::from(ty.bits));
    let clamps =
        |modifiers: &mut Modifiers<'_>| modifiers.choice(&[("clamp", true), ("wrap", false)]);
    let amount = |clamps: bool, count: u64| {
        if clamps {
            (count as u32).min(32).into()
        } else {
            count & 31
        }
    };
    Some(match opcode {
        "popc" => (
            scalar(move |[a, ..]| (a & width.mask).count_ones().into()),
            1,
        ),
        "clz" => (
            scalar(move |[a, ..]| u64::from((a & width.mask).leading_zeros()) + bits - 64),
            1,
        ),
        "brev" => (scalar(move |[a, ..]| a.reverse_bits() >> (64 - bits)), 1),
        "bfind" => {
            let gives_shift = modifiers.take("shiftamt");
            let alu = scalar(move |[a, ..]| {
                let value = ty.integer(a);
                match value.max(!value).checked_ilog2().map(u64::from) {
                    Some(position) if gives_shift => bits - 1 - position,
                    position => position.unwrap_or(u64::MAX),
                }
            });
            (alu, 1)
        }
        "bfe" => {
            let alu = scalar(move |[a, start, length, _]| {
                let (start, length) = (start & 255, length & 255);
                let field = (ty.integer(a) >> start.min(64)) as u64 & low_bits(length);
                let is_negative =
                    ty.is_signed() && length > 0 && field >> (length.min(64) - 1) == 1;
                if is_negative {
                    field | !low_bits(length)
                } else {
                    field
                }
            });
            (alu, 3)
        }
        "bfi" => {
            let alu = scalar(|[field, base, start, length]| {
                let start = start as u32 & 255;
                let mask = low_bits(length & 255).unbounded_shl(start);
                base & !mask | field.unbounded_shl(start) & mask
            });
            (alu, 4)
        }
        "bmsk" => {
            let clamps = clamps(modifiers)?;
            (
                scalar(move |[start, length, ..]| {
                    low_bits(amount(clamps, length)) << amount(clamps, start)
                }),
                2,
            )
        }
        "szext" => {
            let clamps = clamps(modifiers)?;
            let alu = scalar(move |[a, length, ..]| match amount(clamps, length) as u32 {
                0 => 0,
                bits => Type { bits, ..ty }.width().extend(a),
            });
            (alu, 2)
        }
        "shf" => {
            let (is_left, clamps) = (
                modifiers.choice(&[("l", true), ("r", false)])?,
                clamps(modifiers)?,
            );
            let alu = vector(move |low, high, count| {
                let count = if is_left {
                    32u64.wrapping_sub(amount(clamps, count))
                } else {
                    amount(clamps, count)
                };
                (high << 32 | low & 0xffff_ffff) >> (count % 64)
            });
            (alu, 3)
        }
        "lop3" => {
            let alu = scalar(|[a, b, c, table]| {
                let pick = |row: u64, bit: u64, of: u64| if row & bit != 0 { of } else { !of };
                let rows = (0..8).filter(|row| table >> row & 1 == 1);
                rows.fold(0, |result, row| {
                    result | pick(row, 4, a) & pick(row, 2, b) & pick(row, 1, c)
                })
            });
            (alu, 4)
        }
        "prmt" => (permutation(modifiers), 3),
        "fns" => (scalar(nth_set_bit), 3),
        _ => return None,
    })
}

fn nth_set_bit([mask, base, offset, _]: [u64; 4]) -> u64 {
    let (base, offset) = (base & 31, offset as i32);
    let is_set = |position: &u64| mask >> position & 1 == 1;
    let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
    let found = match offset {
        0 => Some(base).filter(is_set),
        1.. => (base..32).filter(is_set).nth(skipped),
        _ => (0..=base).rev().filter(is_set).nth(skipped),
    };
    found.unwrap_or(u64::MAX)
}

fn permutation(modifiers: &mut Modifiers<'_>) -> Alu {
    // Each mode is the selectors that the two low bits of the third operand stand for.
    let modes: [(&str, [u64; 4]); 6] = [
        ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
        ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
        ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
        ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
        ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
        ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
    ];
    let mode = modifiers.choice(&modes);
    scalar(move |[low, high, selectors, _]| {
        let bytes = (high << 32 | low & WORD.width().mask).to_le_bytes();
        let selectors = mode.map_or(selectors, |mode| mode[selectors as usize % 4]);
        let pick = |place: u64| {
            let selector = selectors >> (4 * place);
            let byte = bytes[selector as usize % 8];
            if selector & 8 == 0 {
                byte
            } else {
                (byte as i8 >> 7) as u8
            }
        };
        u32::from_le_bytes([0, 1, 2, 3].map(pick)).into()
    })
}

/// The one video instruction that CUDA's intrinsics still use, on whole unsigned words.
fn byte_differences(ty: Type, modifiers: &mut Modifiers<'_>) -> Option<Alu> {
    let is_unsigned = ty.kind == Kind::Unsigned && modifiers.take("u32") && modifiers.take("u32");
    let sums = modifiers.take("add");
    is_unsigned.then(|| {
        scalar(move |[a, b, c, _]| {
            let differences =
                [0, 8, 16, 24].map(|shift| ((a >> shift) as u8).abs_diff((b >> shift) as u8));
            match sums {
                true => differences
                    .iter()
                    .fold(c, |sum, &it| sum.wrapping_add(it.into())),
                false => u32::from_le_bytes(differences).into(),
            }
        })
    })
}

fn dot_product(has_four: bool, first: Type, modifiers: &mut Modifiers<'_>) -> Option<Alu> {
    let second = modifiers
        .ty()
        .filter(|it| matches!(it.kind, Kind::Signed | Kind::Unsigned))?;
    let (terms, skipped) = match has_four {
        true => (4, 0),
        false => (2, modifiers.choice(&[("lo", 0), ("hi", 2)])?),
    };
    let (first, second) = (
        Type {
            bits: 32 / terms,
            ..first
        },
        Type { bits: 8, ..second },
    );
    Some(scalar(move |[a, b, c, _]| {
        let term =
            |at| first.integer(a >> (at * first.bits)) * second.integer(b >> (8 * (at + skipped)));
        ((0..terms).map(term).sum::<i128>() as u64).wrapping_add(c)
    }))
}
