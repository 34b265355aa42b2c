//! What a warp does next.

use cohesim_protocols::{OpKind, Order, Scope};

/// One step of a warp. A warp runs on past its accesses until it meets a [`Instruction::Wait`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Instruction {
    /// This many vector ALU instructions, at least one.
    Compute(u32),
    /// A pause of this many cycles that uses no ALU: a back-off, or a trace's delay.
    Idle(u32),
    /// A global memory instruction. [`crate::Warp::requests`] has its lines, at least one.
    Memory(Access),
    /// Blocks until the warp's loads and atomics have returned, oldest first.
    Wait {
        /// How many of the youngest load and atomic instructions may still be in flight.
        pending: u32,
    },
    /// A memory fence.
    Fence {
        /// What it orders.
        order: Order,
        /// For whom.
        scope: Scope,
    },
    /// Blocks until every warp of the block has reached a barrier or ended.
    Barrier,
}

/// What the requests of one memory instruction have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Access {
    /// A load, a store or an atomic; never a fence.
    pub kind: OpKind,
    /// How strongly it is ordered.
    pub order: Order,
    /// With whom it synchronises, unless it is weak.
    pub scope: Scope,
    /// Whether values matter. Each request then names one word of a tracked buffer and has an
    /// [`Update`]. For a load or an atomic, every request's result must be given to
    /// [`crate::Warp::deliver`] before the warp advances again.
    pub tracked: bool,
}

/// The part of a memory instruction that falls in one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The virtual address of the line's first byte.
    pub address: u64,
    /// Bit `i` is set if any byte of the line's `i`-th 4-byte word is touched.
    pub words: u64,
}

/// What a tracked request does to its word.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Update {
    /// Leaves it alone, as a load does.
    Keep,
    /// Replaces it: a store, or an atomic exchange.
    Set(u32),
    /// Adds to it, wrapping.
    Add(u32),
    /// Sets these bits of it.
    Or(u32),
    /// Replaces it only if it holds `expected`.
    CompareAndSwap {
        /// The value that it must hold.
        expected: u32,
        /// Its value afterwards, if it does.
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
