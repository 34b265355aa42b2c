//! Floating-point formats, and correct rounding in every mode.
//!
//! The host rounds only to the nearest. So an operation is done in double precision, and the sign
//! of its error, which is found exactly, settles the rounding.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Half,
    Brain,
    Single,
    Double,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

/// The double nearest to a result, and a number with the sign of the result minus that double.
pub(crate) type Exact = (f64, f64);

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl Format {
    /// The bits of the exponent and of the fraction.
    fn fields(self) -> (u32, u32) {
        match self {
            Self::Half => (5, 10),
            Self::Brain => (8, 7),
            Self::Single => (8, 23),
            Self::Double => (11, 52),
        }
    }

    pub fn sign(self) -> u64 {
        let (exponent, fraction) = self.fields();
        1 << (exponent + fraction)
    }

    fn infinity(self) -> u64 {
        self.sign() - (1 << self.fields().1)
    }

    /// The NaN of this format that has the sign and the leading payload of a NaN of another.
    pub fn carry_nan(self, from: Self, bits: u64) -> u64 {
        let payload = bits << (64 - from.fields().1) | 1 << 63;
        let sign = if bits & from.sign() == 0 {
            0
        } else {
            self.sign()
        };
        sign | self.infinity() | payload >> (64 - self.fields().1)
    }

    /// Whether a result is below the normal numbers once it is rounded to full precision, which is
    /// when a GPU flushes it. Rounding it as a subnormal number could lift it to the least normal one.
    pub fn is_tiny(self, (value, error): Exact, rounding: Rounding) -> bool {
        self.encode((2.0 * value, error), rounding) & !self.sign() < 2 << self.fields().1
    }

    /// Replaces a subnormal number by a zero of its sign.
    pub fn flush(self, bits: u64) -> u64 {
        if bits & self.infinity() == 0 {
            bits & self.sign()
        } else {
            bits
        }
    }

    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::Double => f64::from_bits(bits),
            Self::Single => f32::from_bits(bits as u32).into(),
            Self::Brain => f32::from_bits((bits as u32) << 16).into(),
            Self::Half => {
                let magnitude = match (bits >> 10 & 31, bits & 1023) {
                    (31, 0) => f64::INFINITY,
                    (31, _) => f64::NAN,
                    (0, fraction) => fraction as f64 * power_of_two(-24),
                    (exponent, fraction) => {
                        (fraction + 1024) as f64 * power_of_two(exponent as i32 - 25)
                    }
                };
                if bits & self.sign() == 0 {
                    magnitude
                } else {
                    -magnitude
                }
            }
        }
    }

    pub fn encode(self, (value, error): Exact, rounding: Rounding) -> u64 {
        let neighbour = match error {
            _ if error > 0.0 => value.next_up(),
            _ if error < 0.0 => value.next_down(),
            _ => value,
        };
        if self == Self::Double {
            let moves = match rounding {
                Rounding::Nearest => false,
                Rounding::Zero => neighbour.abs() < value.abs(),
                Rounding::Down => neighbour < value,
                Rounding::Up => neighbour > value,
            };
            return if moves { neighbour } else { value }.to_bits();
        } else if value.is_nan() {
            return self.sign() - 1;
        }
        // Rounding to odd first makes the second rounding give what a single one would.
        let value = if value.to_bits() & 1 == 0 {
            neighbour
        } else {
            value
        };
        let sign = if value.is_sign_negative() {
            self.sign()
        } else {
            0
        };
        if value.is_infinite() {
            return sign | self.infinity();
        }
        let (exponent_bits, fraction_bits) = self.fields();
        let least = 2 - (1 << (exponent_bits - 1));
        let exponent = ((value.abs().to_bits() >> 52) as i32 - 1023).max(least);
        let units = rounding.to_integer(value / power_of_two(exponent - fraction_bits as i32));
        let magnitude = (((exponent - least) as u64) << fraction_bits) + units.abs() as u64;
        let stays_finite = match rounding {
            Rounding::Nearest => false,
            Rounding::Zero => true,
            Rounding::Down => sign == 0,
            Rounding::Up => sign != 0,
        };
        sign | magnitude.min(self.infinity() - u64::from(stays_finite))
    }
}

/// Gives an overflow its error: the true result of finite operands is short of infinity.
fn bounded((value, error): Exact, operands: &[f64]) -> Exact {
    match value.is_finite() {
        true => (value, error),
        false if operands.iter().all(|it| it.is_finite()) => (value, -value),
        false => (value, 0.0),
    }
}

/// Knuth's TwoSum.
pub(crate) fn sum(a: f64, b: f64, rounding: Rounding) -> Exact {
    // Terms that cancel give a negative zero when rounding down, and only then.
    let value = if rounding == Rounding::Down {
        -(-a - b)
    } else {
        a + b
    };
    let share = value - a;
    bounded((value, (a - (value - share)) + (b - share)), &[a, b])
}

/// A finite number as an integer, and the power of two that scales it.
fn parts(value: f64) -> (i128, i32) {
    let (exponent, fraction) = (
        (value.to_bits() >> 52 & 0x7ff) as i32,
        value.to_bits() % (1 << 52),
    );
    let magnitude = i128::from(fraction | u64::from(exponent > 0) << 52);
    (
        if value < 0.0 { -magnitude } else { magnitude },
        exponent.max(1) - 1075,
    )
}

/// The sign of `a * b + c - d`, for finite numbers. In floating point that could underflow.
fn residue(a: f64, b: f64, c: f64, d: f64) -> f64 {
    let [a, b, c, d] = [a, b, c, -d].map(parts);
    let mut terms = [(a.0 * b.0, a.1 + b.1), c, d];
    terms.sort_unstable_by_key(|it| it.1);
    // The sum is rounded down to each term's scale in turn, so what it loses is never negative.
    let (mut sum, mut scale, mut has_lost) = (0i128, terms[0].1, false);
    for (term, exponent) in terms {
        let shift = (exponent - scale).min(120);
        has_lost |= sum & ((1 << shift) - 1) != 0;
        (sum, scale) = ((sum >> shift) + term, exponent);
    }
    (2 * sum + i128::from(has_lost)).signum() as f64
}

pub(crate) fn product(a: f64, b: f64) -> Exact {
    bounded((a * b, residue(a, b, 0.0, a * b)), &[a, b])
}

pub(crate) fn fused(a: f64, b: f64, c: f64, rounding: Rounding) -> Exact {
    let value = match rounding {
        Rounding::Down => -(-a).mul_add(b, -c),
        Rounding::Nearest | Rounding::Zero | Rounding::Up => a.mul_add(b, c),
    };
    bounded((value, residue(a, b, c, value)), &[a, b, c])
}

pub(crate) fn quotient(a: f64, b: f64) -> Exact {
    let value = a / b;
    match b == 0.0 || b.is_infinite() {
        true => (value, 0.0),
        false => bounded((value, residue(-value, b, a, 0.0) * b.signum()), &[a, b]),
    }
}

pub(crate) fn root(a: f64) -> Exact {
    let value = a.sqrt();
    bounded((value, residue(-value, value, a, 0.0)), &[a])
}
