//! What each operation computes. An operation is a function of one lane's operands, which
//! [`vector`] or [`scalar`] turns into one of a warp's registers.

pub(crate) mod atomic;
pub(crate) mod compare;
pub(crate) mod convert;
pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod modifiers;
pub(crate) mod rounding;

use crate::cost::Cost;
use crate::types::Type;

/// The threads of a warp.
pub(crate) const LANES: usize = 32;

/// One register of a warp.
pub(crate) type Lanes = [u64; LANES];

/// Computes a result from up to four operands, in at least the lanes of the mask.
pub(crate) type Alu = Box<dyn Fn(&mut Lanes, [&Lanes; 4], u32) + Send + Sync>;

/// The numbers of the bits that are set in a mask, from the lowest.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % LANES);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// An operation with the types of its operands.
pub(crate) struct Computation {
    pub alu: Alu,
    pub operands: Vec<Type>,
    pub cost: Cost,
}

impl Computation {
    pub fn new(alu: Alu, operands: &[Type], cost: Cost) -> Self {
        let operands = operands.to_vec();
        Self {
            alu,
            operands,
            cost,
        }
    }
}

/// An operation that runs lane by lane, which suits one that is rare or has branches.
pub(crate) fn scalar(operation: impl Fn([u64; 4]) -> u64 + Send + Sync + 'static) -> Alu {
    // The loop is outside the generic function, so that it is compiled once.
    fn each_lane(operation: Box<dyn Fn([u64; 4]) -> u64 + Send + Sync>) -> Alu {
        Box::new(move |out, [a, b, c, d], mask| {
            for lane in lanes_of(mask) {
                out[lane] = operation([a[lane], b[lane], c[lane], d[lane]]);
            }
        })
    }
    each_lane(Box::new(operation))
}

#[inline(always)]
fn all_lanes(operation: impl Fn(u64, u64, u64) -> u64, out: &mut Lanes, [a, b, c, _]: [&Lanes; 4]) {
    for lane in 0..LANES {
        out[lane] = operation(a[lane], b[lane], c[lane]);
    }
}

/// An operation that runs on all lanes with vector instructions. Idle lanes hold anything, so it
/// must accept any operands.
#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
pub(crate) fn vector(
    operation: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static,
) -> Alu {
    // The baseline of x86-64 has no 64-bit comparison or variable shift, and no fused multiply-add.
    #[target_feature(enable = "avx2,fma")]
    fn wide(operation: impl Fn(u64, u64, u64) -> u64, out: &mut Lanes, operands: [&Lanes; 4]) {
        all_lanes(operation, out, operands);
    }
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        // SAFETY: the processor has just been found to have both features.
        return Box::new(move |out, operands, _| unsafe { wide(operation, out, operands) });
    }
    scalar(move |[a, b, c, _]| operation(a, b, c))
}

/// An operation that runs on all lanes with vector instructions. Idle lanes hold anything, so it
/// must accept any operands.
#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn vector(
    operation: impl Fn(u64, u64, u64) -> u64 + Copy + Send + Sync + 'static,
) -> Alu {
    Box::new(move |out, operands, _| all_lanes(operation, out, operands))
}
