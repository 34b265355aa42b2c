//! Floating-point instructions. Those that PTX lets be approximate are computed accurately.

use super::modifiers::Modifiers;
use super::rounding::{Exact, Format, Rounding, fused, product, quotient, root, sum};
use super::{Alu, Computation, scalar, vector};
use crate::cost::Cost;
use crate::types::Type;

/// The NaN that NVIDIA's GPUs produce in single precision.
const NAN: u32 = 0x7fff_ffff;
/// Likewise in double precision, if no operand is a NaN.
const DOUBLE_NAN: u64 = 0xfff8 << 48;

/// How an instruction reads its operands and writes its result.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    pub format: Format,
    pub rounding: Rounding,
    /// Whether subnormal numbers count as zero.
    pub flushes: bool,
    /// Whether the result is clamped to between 0 and 1.
    pub saturates: bool,
    /// Whether a negative result becomes 0.
    pub rectifies: bool,
}

impl Mode {
    pub fn read(format: Format, modifiers: &mut Modifiers<'_>) -> Self {
        Self {
            format,
            rounding: modifiers.rounding("").unwrap_or(Rounding::Nearest),
            flushes: modifiers.take("ftz"),
            saturates: modifiers.take("sat"),
            rectifies: modifiers.take("relu"),
        }
    }

    fn flush(self, bits: u64) -> u64 {
        if self.flushes {
            self.format.flush(bits)
        } else {
            bits
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        self.format.decode(self.flush(bits))
    }

    pub fn encode(self, exact: Exact) -> u64 {
        let exact = match exact.0 {
            value if self.saturates && (value.is_nan() || value <= 0.0) => (0.0, 0.0),
            value if self.saturates && (value, exact.1) >= (1.0, 0.0) => (1.0, 0.0),
            value if self.rectifies && value <= 0.0 => (0.0, 0.0),
            _ => exact,
        };
        let bits = self.format.encode(exact, self.rounding);
        match self.flushes && self.format.is_tiny(exact, self.rounding) {
            true => bits & self.format.sign(),
            false => bits,
        }
    }
}

/// Applies an operation to each half of its operands if they are pairs, and otherwise to the whole.
pub(super) fn by_element(
    ty: Type,
    operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static,
) -> Alu {
    scalar(move |operands| match ty.is_pair() {
        true => operation(operands) & 0xffff | operation(operands.map(|it| it >> 16)) << 16,
        false => operation(operands),
    })
}

fn single(
    flushes: bool,
    operation: impl Fn(f32, f32, f32) -> f32 + Copy + Send + Sync + 'static,
) -> Alu {
    let kept = if flushes { 1 << 31 } else { u32::MAX };
    let flush = move |bits: u32| {
        if bits & 0x7f80_0000 == 0 {
            bits & kept
        } else {
            bits
        }
    };
    let read = move |bits: u64| f32::from_bits(flush(bits as u32));
    vector(
        #[inline(always)]
        move |a, b, c| {
            let result = operation(read(a), read(b), read(c));
            u64::from(if result.is_nan() {
                NAN
            } else {
                flush(result.to_bits())
            })
        },
    )
}

/// As [`single`], for an operation that doubles when its first and third operands do. That tells
/// whether a result has reached the least normal number only by being rounded as a subnormal one.
fn scaling_single(
    flushes: bool,
    operation: impl Fn(f32, f32, f32) -> f32 + Copy + Send + Sync + 'static,
) -> Alu {
    if !flushes {
        return single(false, operation);
    }
    single(true, move |a, b, c| {
        let result = operation(a, b, c);
        let is_tiny = result.abs() == f32::MIN_POSITIVE
            && operation(2.0 * a, b, 2.0 * c).abs() < 2.0 * f32::MIN_POSITIVE;
        if is_tiny { 0.0 * result } else { result }
    })
}

/// Gives a result in double precision the NaN that a GPU would, whichever the host has made.
#[inline(always)]
fn with_double_nan(result: u64, operands: [u64; 3]) -> u64 {
    let is_nan = |bits: &u64| f64::from_bits(*bits).is_nan();
    match is_nan(&result) {
        true => operands
            .into_iter()
            .find(is_nan)
            .map_or(DOUBLE_NAN, |it| it | 1 << 51),
        false => result,
    }
}

fn double(operation: impl Fn(f64, f64, f64) -> f64 + Copy + Send + Sync + 'static) -> Alu {
    vector(move |a, b, c| {
        let result = operation(f64::from_bits(a), f64::from_bits(b), f64::from_bits(c));
        with_double_nan(result.to_bits(), [a, b, c])
    })
}

/// The common instructions in the host's own rounding, on all lanes at once.
fn native(opcode: &str, mode: Mode) -> Option<Alu> {
    if mode.rounding != Rounding::Nearest || mode.saturates || mode.rectifies {
        return None;
    }
    Some(match (opcode, mode.format, mode.flushes) {
        ("add", Format::Single, flushes) => single(flushes, |a, b, _| a + b),
        ("sub", Format::Single, flushes) => single(flushes, |a, b, _| a - b),
        ("mul", Format::Single, flushes) => scaling_single(flushes, |a, b, _| a * b),
        ("div", Format::Single, flushes) => scaling_single(flushes, |a, b, _| a / b),
        ("sqrt", Format::Single, flushes) => single(flushes, |a, _, _| a.sqrt()),
        ("fma" | "mad", Format::Single, flushes) => scaling_single(flushes, f32::mul_add),
        ("abs", Format::Single, flushes) => single(flushes, |a, _, _| a.abs()),
        ("neg", Format::Single, flushes) => single(flushes, |a, _, _| -a),
        ("add", Format::Double, false) => double(|a, b, _| a + b),
        ("sub", Format::Double, false) => double(|a, b, _| a - b),
        ("mul", Format::Double, false) => double(|a, b, _| a * b),
        ("fma" | "mad", Format::Double, false) => double(f64::mul_add),
        ("abs", Format::Double, false) => double(|a, _, _| a.abs()),
        ("neg", Format::Double, false) => double(|a, _, _| -a),
        _ => return None,
    })
}

/// The lesser or the greater of two numbers. A NaN yields to a number, and -0 is less than +0.
pub(super) fn extreme(a: f64, b: f64, is_least: bool) -> f64 {
    if b.is_nan() || (!a.is_nan() && a.total_cmp(&b).is_lt() == is_least) {
        a
    } else {
        b
    }
}

pub(crate) fn computation(
    opcode: &str,
    ty: Type,
    modifiers: &mut Modifiers<'_>,
) -> Option<Computation> {
    let mode = Mode::read(ty.format()?, modifiers);
    let format = mode.format;
    let is_approximate = modifiers.one_of(&["approx", "full"]).is_some();
    let simple = match format {
        Format::Double => Cost::DOUBLE,
        Format::Half | Format::Brain | Format::Single => Cost::SIMPLE,
    };
    let slow = match opcode {
        "sin" | "cos" | "tanh" => Cost::SPECIAL,
        _ if is_approximate && (mode.flushes || ty.bits == 16) => Cost::SPECIAL,
        _ if format == Format::Double => Cost::DOUBLE_QUOTIENT,
        _ if is_approximate => Cost::SCALED_SPECIAL,
        "div" => Cost::QUOTIENT,
        _ => Cost::ROOT,
    };
    let (operation, count, cost): (fn([f64; 3], Rounding) -> Exact, _, _) = match opcode {
        "add" => (|[a, b, _], rounding| sum(a, b, rounding), 2, simple),
        "sub" => (|[a, b, _], rounding| sum(a, -b, rounding), 2, simple),
        "mul" => (|[a, b, _], _| product(a, b), 2, simple),
        "fma" | "mad" => (|[a, b, c], rounding| fused(a, b, c, rounding), 3, simple),
        "div" => (|[a, b, _], _| quotient(a, b), 2, slow),
        "rcp" => (|[a, ..], _| quotient(1.0, a), 1, slow),
        "sqrt" => (|[a, ..], _| root(a), 1, slow),
        "rsqrt" => (|[a, ..], _| (a.sqrt().recip(), 0.0), 1, slow),
        "sin" => (|[a, ..], _| (a.sin(), 0.0), 1, slow),
        "cos" => (|[a, ..], _| (a.cos(), 0.0), 1, slow),
        "lg2" => (|[a, ..], _| (a.log2(), 0.0), 1, slow),
        "ex2" => (|[a, ..], _| (a.exp2(), 0.0), 1, slow),
        "tanh" => (|[a, ..], _| (a.tanh(), 0.0), 1, slow),
        "abs" => (|[a, ..], _| (a.abs(), 0.0), 1, Cost::FREE),
        "neg" => (|[a, ..], _| (-a, 0.0), 1, Cost::FREE),
        "min" | "max" => return Some(least_or_greatest(opcode == "min", ty, mode, modifiers)),
        "copysign" => {
            let sign = format.sign();
            let alu = vector(move |a, b, _| a & sign | b & !sign);
            return Some(Computation::new(alu, &[ty; 2], Cost::LOGIC));
        }
        "testp" => return classify(ty, format, modifiers),
        _ => return None,
    };
    let alu = native(opcode, mode).unwrap_or_else(|| {
        by_element(ty, move |[a, b, c, _]| {
            let result = mode.encode(operation(
                [a, b, c].map(|it| mode.decode(it)),
                mode.rounding,
            ));
            match format {
                Format::Double => with_double_nan(result, [a, b, c]),
                Format::Half | Format::Brain | Format::Single => result,
            }
        })
    });
    Some(Computation::new(alu, &[ty; 3][..count], cost))
}

fn least_or_greatest(
    is_least: bool,
    ty: Type,
    mode: Mode,
    modifiers: &mut Modifiers<'_>,
) -> Computation {
    let keeps_nan = modifiers.take("NaN");
    let compares_sizes = modifiers.take("xorsign") && modifiers.take("abs");
    let alu = by_element(ty, move |[a, b, ..]| {
        let (differ, a, b) = (
            (a ^ b) & mode.format.sign() != 0,
            mode.decode(a),
            mode.decode(b),
        );
        let result = match compares_sizes {
            _ if keeps_nan && (a.is_nan() || b.is_nan()) => f64::NAN,
            true if differ => -extreme(a.abs(), b.abs(), is_least),
            true => extreme(a.abs(), b.abs(), is_least),
            false => extreme(a, b, is_least),
        };
        mode.encode((result, 0.0))
    });
    Computation::new(alu, &[ty; 2], Cost::of_logic(ty))
}

fn classify(ty: Type, format: Format, modifiers: &mut Modifiers<'_>) -> Option<Computation> {
    /// A test sees the number, and whether it is subnormal. Zero counts as normal.
    type Test = fn(f64, bool) -> bool;
    let tests: [(&str, Test); 6] = [
        ("finite", |value, _| value.is_finite()),
        ("infinite", |value, _| value.is_infinite()),
        ("number", |value, _| !value.is_nan()),
        ("notanumber", |value, _| value.is_nan()),
        ("normal", |value, is_subnormal| {
            value.is_finite() && !is_subnormal
        }),
        ("subnormal", |_, is_subnormal| is_subnormal),
    ];
    let test = modifiers.choice(&tests)?;
    let alu = scalar(move |[a, ..]| {
        let value = format.decode(a);
        test(value, value != 0.0 && format.decode(format.flush(a)) == 0.0).into()
    });
    Some(Computation::new(alu, &[ty], Cost::LOGIC))
}
