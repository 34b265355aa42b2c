//! The tag store of a cache array, laid out so that one SIMD compare searches a set.

use cohesim_protocols::Line;
use wide::u8x16;

use crate::hash::GOLDEN_RATIO;

/// The entries in a group.
pub(super) const LANES: u32 = 16;
/// The hash of a way that holds no line.
pub(super) const FREE: u8 = 0;
/// The hash of an entry that pads a set, or that lies outside the ways and is not in use.
pub(super) const NO_WAY: u8 = 1;

/// The partial tag of a line, which is neither [`FREE`] nor [`NO_WAY`].
#[inline(always)]
pub(super) fn hash(line: Line) -> u8 {
    ((line.wrapping_mul(GOLDEN_RATIO) >> 56) as u8).max(NO_WAY + 1)
}

/// The tags of 16 consecutive entries, in one cache line of the simulating computer.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct TagGroup {
    pub hashes: [u8; LANES as usize],
    pub states: [u8; LANES as usize],
    /// The [order of use](super::recency) of the group's sets.
    pub order: u64,
}

/// The tags of unused entries outside the ways.
impl Default for TagGroup {
    fn default() -> Self {
        Self {
            hashes: [NO_WAY; LANES as usize],
            states: [0; LANES as usize],
            order: 0,
        }
    }
}

impl TagGroup {
    /// The mask of the lanes that have this hash.
    #[inline(always)]
    pub fn with_hash(&self, hash: u8) -> u32 {
        u8x16::from(self.hashes)
            .simd_eq(u8x16::splat(hash))
            .to_bitmask()
    }
}
