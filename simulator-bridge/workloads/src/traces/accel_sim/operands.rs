//! The end of an instruction line: its immediates, and any values of its registers.

use crate::input::tokens::{Tokens, decimal, hexadecimal};
use crate::stream::{Barrier, BarrierRole};

/// A block has the barriers below this. The ids from here on are ours.
const BARRIERS: u64 = 16;
/// Stands for a barrier whose number the trace does not give.
const UNNAMED: u8 = BARRIERS as u8;
const CLUSTER: u8 = UNNAMED + 1;

/// The first two operands of each kind. Whatever a tracer leaves out is 0 or `None`.
pub(super) struct Operands {
    pub immediates: [u64; 2],
    /// The registers' values in their first lane.
    values: [Option<u64>; 2],
}

impl Operands {
    pub fn read(mut tokens: Tokens) -> Self {
        let mut immediates = [0; 2];
        let mut word = tokens.word();
        for immediate in &mut immediates {
            let Some(number) = decimal(word) else { break };
            (*immediate, word) = (number, tokens.word());
        }
        // A register has one value, or one for each lane if they differ.
        let mut value = || {
            let lanes = decimal(tokens.word()).filter(|&lanes| word == b"Val" && lanes <= 32)?;
            let first = hexadecimal(tokens.word());
            (1..lanes).for_each(|_| _ = tokens.word());
            first
        };
        Self {
            immediates,
            values: [value(), value()],
        }
    }

    /// The barrier of a `BAR`, whose operands are a number and perhaps a count of threads.
    ///
    /// Either may be a register, and older tracers keep only the last immediate. But a number is
    /// below 16 and a count is a multiple of 32, so each operand shows which it is.
    pub fn barrier(&self, role: BarrierRole, warps_in_block: u64) -> Barrier {
        let known = self
            .immediates
            .into_iter()
            .chain(self.values.into_iter().flatten());
        let threads = (known.clone()).find(|&it| (32..=2048).contains(&it) && it % 32 == 0);
        let warps = threads.map(|it| it / 32).filter(|&it| it < warps_in_block);
        // A missing immediate reads as 0, so any other number takes precedence.
        let number = known.filter(|&it| it < BARRIERS).max().unwrap_or(0);
        let is_unnamed = self.immediates[0] >= BARRIERS && self.values[0].is_none();
        Barrier {
            id: if is_unnamed { UNNAMED } else { number as u8 },
            quorum: warps.map(|warps| warps as u8),
            role,
        }
    }
}

/// A cluster's barrier, as far as it holds the warps of one block.
pub(super) fn cluster_barrier(role: BarrierRole) -> Barrier {
    Barrier {
        id: CLUSTER,
        quorum: None,
        role,
    }
}
