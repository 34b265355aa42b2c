//! How the tables say what some moves come to, in few bits.

use std::ops::Range;

use crate::report::Kind;

/// What a table holds in place of an id when the move leads nowhere: this, above it a failure, or
/// [`FULL`]. If several parts stop a move, the highest is the one that the plain system meets first.
pub const PRUNED: u32 = u32::MAX - (1 << 24);
pub const FULL: u32 = u32::MAX - 1;
/// More than there are kinds of failure.
pub const KINDS: u32 = 16;

// A move can fail in each way that comes before a deadlock, and a group has a bit for each.
const _: () = assert!(Group::FAILURES_AT + Kind::Deadlock as u32 <= u64::BITS);

/// The flags of a move with this role, if it ends in `code`, which is above [`PRUNED`].
#[inline(always)]
pub fn stopped(role: u64, code: u32) -> u64 {
    match code {
        FULL => role & Group::REFUSES,
        _ => role & Group::MOVES_ON | 1 << (Group::FAILURES_AT + (code - PRUNED) % KINDS),
    }
}

/// The moves of one action, for one value of its source and one of its controller, in one word:
/// where its edges start, how many there are, how many moves change nothing, and flags.
#[derive(Clone, Copy, Default)]
pub struct Group(pub u64);

impl Group {
    pub const EDGE: u64 = 1 << 32;
    pub const IDLE: u64 = 1 << 48;
    pub const MOST_IDLE: u64 = 15;
    /// An internal move is made.
    pub const MOVES_ON: u64 = 1 << 52;
    /// An operation stalls.
    pub const REFUSES: u64 = 1 << 53;
    /// An internal move is cut by the time bound, or waits for the clock.
    pub const ESCAPES: u64 = 1 << 54;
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
    pub fn idle(self) -> u64 {
        (self.0 / Self::IDLE) & Self::MOST_IDLE
    }

    pub fn range(self) -> Range<usize> {
        self.first_edge() as usize..self.first_edge() as usize + self.edges()
    }

    /// The same idle moves and flags, with other edges.
    pub fn with_edges(self, edges: Range<usize>) -> Self {
        Self(
            self.0 / Self::IDLE * Self::IDLE + edges.len() as u64 * Self::EDGE + edges.start as u64,
        )
    }
}
