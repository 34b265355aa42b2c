//! What a running warp tells its caller.

use crate::cost::UNITS;
use crate::program::{Order, Scope};

/// Why a warp has stopped running for the moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Other warps should have a turn.
    Yield,
    /// The warp accesses global memory, in the lines of [`crate::Warp::requests`]. It may run on
    /// before they are answered.
    Access(Access),
    /// The warp needs the result of a load or an atomic.
    Wait {
        /// How many younger ones may still be in flight.
        pending: u32,
    },
    /// A fence has to order shared memory, so all the warp's operations must complete.
    Drain,
    /// A memory fence.
    Fence(Order, Scope),
    /// The warp has reached a barrier of its block.
    Barrier(Arrival),
    /// The warp was run although its barrier has not opened.
    Held,
    /// The warp sleeps for this many nanoseconds.
    Sleep(u32),
    /// Every thread of the warp has ended.
    Exit,
}

/// What the warp did before an event, apart from global accesses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Work {
    /// The issue slots that it took.
    pub issues: u32,
    /// The cycles for which it occupied each of the slower units of its SIMD.
    pub units: [u32; UNITS],
    /// The cycles that it takes alone on a CU, waits for results included.
    pub cycles: u32,
    /// Its passes through the banks of shared memory.
    pub passes: u32,
    /// Whether it shows that the warp is getting further: it changed shared memory, or went on
    /// computing long after its last poll.
    pub is_progress: bool,
}

/// What the line requests of one instruction have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// What the instruction does.
    pub kind: AccessKind,
    /// How strongly it is ordered.
    pub order: Order,
    /// With whom it synchronises, unless it is weak.
    pub scope: Scope,
    /// The number to give [`crate::Warp::deliver`] with each line, for a load or an atomic.
    pub ticket: u32,
    /// Whether the lanes of an atomic have combined their operands, so that memory serves only one.
    pub is_combined: bool,
}

/// What an access does to global memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccessKind {
    /// Reads words.
    Load,
    /// Replaces whole words.
    Store,
    /// Changes words, and returns what they held.
    Atomic,
    /// Changes words, and returns nothing. A store to part of a word is one.
    Reduction,
}

/// The part of an access that falls in one line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LineRequest {
    /// The line's first byte.
    pub address: u64,
    /// Bit `i` is set if the line's `i`-th 4-byte word is touched.
    pub words: u64,
    pub(super) lanes: u32,
}

/// A warp's arrival at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// Which of the block's barriers it is.
    pub id: u8,
    /// How many warps open it, or `None` for all that have not ended.
    pub warps: Option<u8>,
    /// Whether the warp waits until it opens.
    pub waits: bool,
}
