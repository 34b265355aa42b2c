//! Conversions between types.

use super::float::Mode;
use super::modifiers::Modifiers;
use super::rounding::{Format, Rounding};
use super::{Computation, scalar, vector};
use crate::cost::Cost;
use crate::types::Type;

pub(crate) fn computation(modifiers: &mut Modifiers<'_>) -> Option<Computation> {
    if modifiers.take("pack") {
        return packing(modifiers);
    }
    let (to, from) = (modifiers.ty()?, modifiers.ty().filter(|it| !it.is_pair())?);
    let to_integer = modifiers.rounding("i");
    let mode = Mode::read(to.format().unwrap_or(Format::Double), modifiers);
    // Flushing applies to single precision alone.
    let on = |format| Mode {
        format,
        flushes: mode.flushes && format == Format::Single,
        ..mode
    };
    let (width, result) = (from.width(), to.width());
    let alu = match (from.format().map(on), to.format().map(on)) {
        (None, None) if mode.saturates => scalar(move |[a, ..]| to.saturate(from.integer(a))),
        (None, None) => {
            let alu = vector(move |a, _, _| result.extend(width.extend(a)));
            let cost = if from.is_signed() || to.bits < 32 {
                Cost::LOGIC
            } else {
                Cost::FREE
            };
            return Some(Computation::new(alu, &[from], cost));
        }
        (
            None,
            Some(Mode {
                format: Format::Single,
                rounding: Rounding::Nearest,
                saturates: false,
                ..
            }),
        ) if from.bits <= 32 => {
            vector(move |a, _, _| (width.extend(a) as i64 as f32).to_bits().into())
        }
        (None, Some(output)) => scalar(move |[a, ..]| {
            let exact = from.integer(a);
            let nearest = exact as f64;
            output.encode((nearest, (exact - nearest as i128) as f64))
        }),
        (Some(input), None) => {
            let rounding = to_integer?;
            // A NaN becomes zero, unless either type has 64 bits.
            let of_nan = if from.bits == 64 || to.bits == 64 {
                result.extend(1 << (to.bits - 1))
            } else {
                0
            };
            scalar(move |[a, ..]| match input.decode(a) {
                value if value.is_nan() => of_nan,
                value => to.saturate(rounding.to_integer(value) as i128),
            })
        }
        (Some(input), Some(output)) => {
            let convert = move |bits| match (input.decode(bits), input.format, output.format) {
                (value, ..) if !value.is_nan() || mode.saturates => {
                    output.encode((to_integer.map_or(value, |it| it.to_integer(value)), 0.0))
                }
                // A NaN keeps its payload to and from double precision, and where it is only shifted.
                (_, from, Format::Double) if input.flushes => {
                    Format::Double.carry_nan(from, from.sign() - 1)
                }
                (_, from @ Format::Double, to) | (_, from, to @ Format::Double) => {
                    to.carry_nan(from, bits)
                }
                (_, Format::Brain, Format::Single) => bits << 16,
                (nan, ..) => output.encode((nan, 0.0)),
            };
            if to.is_pair() {
                let alu = scalar(move |[high, low, ..]| convert(high) << 16 | convert(low));
                return Some(Computation::new(alu, &[from; 2], Cost::LOGIC));
            }
            scalar(move |[a, ..]| convert(a))
        }
    };
    // The unit for logic makes the narrow floats, unless they are to be whole numbers.
    let is_narrow = to.bits.max(from.bits) <= 32 && to_integer.is_none();
    let cost = if is_narrow {
        Cost::LOGIC
    } else {
        Cost::SPECIAL
    };
    Some(Computation::new(alu, &[from], cost))
}

/// A `cvt.pack`: two saturated fields, above which narrow ones keep the low bits of a third operand.
fn packing(modifiers: &mut Modifiers<'_>) -> Option<Computation> {
    let field = modifiers.read(|word| match word.split_at_checked(1)? {
        (kind @ ("s" | "u"), bits @ ("2" | "4" | "8" | "16")) => Some(Type {
            bits: bits.parse().ok()?,
            ..Type::named(&format!("{kind}8"))?
        }),
        _ => None,
    })?;
    let source = modifiers.ty().filter(|_| modifiers.take("sat"))?;
    let count = 2 + usize::from(modifiers.take("b32"));
    let part = move |bits| field.saturate(source.integer(bits)) & field.width().mask;
    let alu = scalar(move |[a, b, c, _]| (c << field.bits | part(a)) << field.bits | part(b));
    Some(Computation::new(alu, &[source; 3][..count], Cost::LOGIC))
}
