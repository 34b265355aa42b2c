//! Bit-packed table entries: sets of moves, and the stop codes of moves that have no successor.

use std::ops::Range;

use crate::report::Kind;

/// The lowest stop code, which a table holds in place of an id when a move has no successor. Above
/// it come the codes of failures, and then [`FULL`]. If several parts stop a move, the highest code
/// is the one that the plain machine meets first.
pub const PRUNED: u32 = u32::MAX - (1 << 24);
pub const FULL: u32 = u32::MAX - 1;
/// An upper bound on the number of kinds of failure.
pub const KINDS: u32 = 16;

// A move can fail in each way that is listed before a deadlock, and a set has a bit for each.
const _: () = assert!(MoveSet::FAILURES_AT + Kind::Deadlock as u32 <= u64::BITS);

/// The flags of a move of this kind that ends in the stop `code`, which is above [`PRUNED`].
#[inline(always)]
pub fn stop_flags(kind_flags: u64, code: u32) -> u64 {
    match code {
        FULL => kind_flags & MoveSet::STALLS,
        _ => kind_flags & MoveSet::INTERNAL | 1 << (MoveSet::FAILURES_AT + (code - PRUNED) % KINDS),
    }
}

/// The moves of one action, for one value of its source and one of its controller, in one word:
/// where its edges start, how many edges and self-loops there are, and flags.
#[derive(Clone, Copy, Default)]
pub struct MoveSet(pub u64);

impl MoveSet {
    pub const EDGE: u64 = 1 << 32;
    pub const MOST_EDGES: usize = u16::MAX as usize;
    pub const SELF_LOOP: u64 = 1 << 48;
    pub const MOST_SELF_LOOPS: u64 = 15;
    /// Some internal move is enabled.
    pub const INTERNAL: u64 = 1 << 52;
    /// An operation stalls.
    pub const STALLS: u64 = 1 << 53;
    /// An internal move is cut by the time bound, or waits for the clock.
    pub const INTERNAL_CUT: u64 = 1 << 54;
    /// A move of any kind is cut, or waits for the clock.
    pub const CUT: u64 = 1 << 55;
    /// From here up, a bit for each kind of failure that a move can have.
    pub const FAILURES_AT: u32 = 56;

    #[inline(always)]
    pub fn first_edge(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub fn edges(self) -> usize {
        (self.0 / Self::EDGE) as u16 as usize
    }

    #[inline(always)]
    pub fn self_loops(self) -> u64 {
        (self.0 / Self::SELF_LOOP) & Self::MOST_SELF_LOOPS
    }

    pub fn range(self) -> Range<usize> {
        self.first_edge() as usize..self.first_edge() as usize + self.edges()
    }

    /// The same self-loops and flags, with other edges.
    pub fn with_edges(self, edges: Range<usize>) -> Self {
        Self(
            self.0 / Self::SELF_LOOP * Self::SELF_LOOP
                + edges.len() as u64 * Self::EDGE
                + edges.start as u64,
        )
    }
}
