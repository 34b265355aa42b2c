//! The tag store of a cache array, laid out so that a few SIMD compares search a set.

use wide::{i16x16, u8x16};

/// The entries in a group.
pub(super) const LANES: u32 = 16;
/// The hash of a way that holds no line.
pub(super) const FREE: u8 = 0;
/// The hash of an entry that pads a set, or that lies outside the ways and is not in use.
pub(super) const NO_WAY: u8 = 1;

/// The tags of 16 consecutive entries, in one cache line of the simulating computer.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct TagGroup {
    /// A partial tag: a hash of the entry's line, which is neither [`FREE`] nor [`NO_WAY`].
    pub hashes: [u8; LANES as usize],
    pub states: [u8; LANES as usize],
    /// The LRU ranks, which rise with age. Those of a set count from the lane in which it begins,
    /// so no two sets of a group share a rank.
    pub ranks: [i16; LANES as usize],
}

impl TagGroup {
    pub const OUTSIDE: Self = Self {
        hashes: [NO_WAY; LANES as usize],
        states: [0; LANES as usize],
        ranks: [0; LANES as usize],
    };

    /// The mask of the lanes that have this hash.
    #[inline(always)]
    pub fn with_hash(&self, hash: u8) -> u32 {
        u8x16::from(self.hashes)
            .simd_eq(u8x16::splat(hash))
            .to_bitmask()
    }

    #[inline(always)]
    pub fn with_rank(&self, rank: i16) -> u32 {
        i16x16::from(self.ranks)
            .simd_eq(i16x16::splat(rank))
            .to_bitmask()
    }

    /// Moves each rank from `first` up to but excluding `end` one step towards least recently used.
    #[inline(always)]
    pub fn age(&mut self, first: i16, end: i16) {
        let ranks = i16x16::from(self.ranks);
        let is_aged = ranks.simd_lt(i16x16::splat(end)) & ranks.simd_gt(i16x16::splat(first - 1));
        // A mask is -1 in each lane that it selects.
        self.ranks = (ranks - is_aged).to_array();
    }
}
