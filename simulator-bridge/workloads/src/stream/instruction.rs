//! The instructions of a warp, and the line requests of its memory accesses.

use cohesim_protocols::{OpKind, Order, Scope};

/// One instruction of a warp. Accesses do not block: the warp runs on until it meets an
/// [`Instruction::Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// This many vector ALU instructions, at least one.
    Compute(u32),
    /// Instructions of executed code, whose cost [`crate::Warp::work`] has.
    Execute,
    /// Blocks until all the warp's operations have completed, its stores and fences too.
    Drain,
    /// A pause of this many cycles that uses no ALU: a back-off, or a trace's delay.
    Idle(u32),
    /// A pause of this many nanoseconds, which a traced program asked for.
    Sleep(u32),
    /// A global memory instruction. [`crate::Warp::requests`] has its lines, at least one.
    Memory(Access),
    /// Blocks until the warp's loads and atomics have returned, oldest first.
    Wait {
        /// How many of the youngest load and atomic instructions may still be in flight.
        pending: u32,
    },
    /// A memory fence.
    Fence {
        /// The strength of the fence.
        order: Order,
        /// The threads with which the fence synchronises.
        scope: Scope,
    },
    /// A meeting with other warps of the block.
    Barrier(Barrier),
}

/// One warp's part in a barrier. Warps meet if they give the same `id` and `quorum`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Barrier {
    /// Which of the block's barriers this is.
    pub id: u8,
    /// How many warps must arrive, or `None` for all of the block that have not ended.
    pub quorum: Option<u8>,
    /// Whether the warp arrives, waits, or does both.
    pub role: BarrierRole,
}

impl Barrier {
    /// The barrier of the whole block, as in `__syncthreads`.
    pub const BLOCK: Self = Self {
        id: 0,
        quorum: None,
        role: BarrierRole::Sync,
    };
}

/// What a warp does at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierRole {
    /// Arrives, and waits until the barrier opens.
    Sync,
    /// Arrives and goes on.
    Arrive,
    /// Waits until the barrier has opened for the warp's earlier arrivals.
    Wait,
}

impl BarrierRole {
    /// Every role, in the order of its declaration.
    pub(crate) const ALL: [Self; 3] = [Self::Sync, Self::Arrive, Self::Wait];
}

/// What the requests of one memory instruction have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// A load, a store or an atomic; never a fence.
    pub kind: OpKind,
    /// The memory order of the access.
    pub order: Order,
    /// The threads with which the access synchronises, unless it is weak.
    pub scope: Scope,
    /// Whether the access carries values. Each request then names one word of a tracked buffer and
    /// has an [`Update`]. For a load or an atomic, every request's result must be given to
    /// [`crate::Warp::deliver`] before the warp advances again.
    pub tracked: bool,
    /// Whether the access is an atomic that returns nothing. No [`Instruction::Wait`] counts it.
    pub is_reduction: bool,
}

/// The part of a memory instruction that falls in one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The virtual address of the line's first byte.
    pub address: u64,
    /// Bit `i` is set if any byte of the line's `i`-th 4-byte word is touched.
    pub words: u64,
}

pub(crate) fn words_touched(access: &[Request]) -> u32 {
    access.iter().map(|it| it.words.count_ones()).sum()
}

/// The fewest lines that could hold the words of one access.
pub(crate) fn fewest_lines(access: &[Request], line_bytes: u32) -> u64 {
    words_touched(access).div_ceil(line_bytes / 4).into()
}

/// What a tracked request does to its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// Leaves the word alone, as a load does.
    Keep,
    /// Replaces the word, as a store or an atomic exchange does.
    Set(u32),
    /// Adds to the word, wrapping.
    Add(u32),
    /// Sets these bits of the word.
    Or(u32),
    /// Replaces the word only if it holds `expected`.
    CompareAndSwap {
        /// The value that the word must hold.
        expected: u32,
        /// The word's value after a successful swap.
        new: u32,
    },
}

impl Update {
    /// The word's value afterwards.
    pub fn apply(self, old: u32) -> u32 {
        match self {
            Self::Set(new) => new,
            Self::Add(amount) => old.wrapping_add(amount),
            Self::Or(bits) => old | bits,
            Self::CompareAndSwap { expected, new } if old == expected => new,
            Self::Keep | Self::CompareAndSwap { .. } => old,
        }
    }
}
