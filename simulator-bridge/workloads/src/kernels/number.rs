//! The numbers of a launch file, and their conversion to and from a kernel's types.

use std::fmt;

use cohesim_ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Number {
    Whole(i128),
    Real(f64),
}

impl Number {
    pub fn real(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Real(real) => real,
        }
    }

    pub fn whole(self) -> Result<i128, String> {
        match self {
            Self::Whole(whole) => Ok(whole),
            Self::Real(real) if real.fract() == 0.0 => Ok(real as i128),
            Self::Real(real) => Err(format!("{real} is not a whole number")),
        }
    }

    /// The value of the element at the start of `bytes`.
    pub fn read(ty: Type, bytes: &[u8]) -> Self {
        let (mut all, size) = ([0; 8], ty.bytes() as usize);
        all[..size].copy_from_slice(&bytes[..size]);
        let bits = u64::from_le_bytes(all);
        ty.decode(bits)
            .map_or_else(|| Self::Whole(ty.integer(bits)), Self::Real)
    }

    /// Writes the number at the start of `bytes`. An integer may be given signed or unsigned, since
    /// PTX declares an `int` parameter as `u32`. Some compilers declare a `float` as `b32`.
    pub fn write(self, ty: Type, bytes: &mut [u8]) -> Result<(), String> {
        let size = ty.bytes() as usize;
        let bits = match (self, ty.encode(self.real())) {
            (_, Some(bits)) => bits,
            (Self::Real(real), None) if ty.is_untyped() && size == 4 => {
                (real as f32).to_bits().into()
            }
            (Self::Real(real), None) if ty.is_untyped() && size == 8 => real.to_bits(),
            (_, None) => match self.whole()? {
                whole if (-1 << (8 * size - 1)..1 << (8 * size)).contains(&whole) => whole as u64,
                whole => return Err(format!("{whole} does not fit in {} bits", 8 * size)),
            },
        };
        bytes[..size].copy_from_slice(&bits.to_le_bytes()[..size]);
        Ok(())
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => write!(f, "{whole}"),
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}
