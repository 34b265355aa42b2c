//! Conversions between types.

use super::float::Mode;
use super::modifiers::Modifiers;
use super::rounding::{Format, Rounding};
use super::{Computation, Cost, scalar, vector};

pub(crate) fn computation(modifiers: &mut Modifiers<'_>) -> Option<Computation> {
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
                Cost::SIMPLE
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
            let convert = move |bits| {
                let value = input.decode(bits);
                output.encode((to_integer.map_or(value, |it| it.to_integer(value)), 0.0))
            };
            if to.is_pair() {
                let alu = scalar(move |[high, low, ..]| convert(high) << 16 | convert(low));
                return Some(Computation::new(alu, &[from; 2], Cost::SPECIAL));
            }
            scalar(move |[a, ..]| convert(a))
        }
    };
    Some(Computation::new(alu, &[from], Cost::SPECIAL))
}
