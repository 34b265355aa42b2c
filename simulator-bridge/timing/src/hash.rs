//! Fibonacci hashing: a key is multiplied by one constant, and the top bits are its hash.

/// 2⁶⁴ divided by the golden ratio, which spreads consecutive keys as evenly as possible.
pub(crate) const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// A number below `bound`, which is below 2³², that looks random for keys of any stride.
#[inline(always)]
pub(crate) fn scramble(key: u64, bound: u64) -> u64 {
    let mixed = key.wrapping_mul(GOLDEN_RATIO);
    (((mixed ^ mixed >> 32).wrapping_mul(GOLDEN_RATIO) >> 32) * bound) >> 32
}

/// Moves `place` round a circle of `places`, by a distance that depends only on `key`.
#[inline(always)]
pub(crate) fn rotate(place: u64, key: u64, places: u64) -> u64 {
    let moved = place + scramble(key, places);
    moved - u64::from(moved >= places) * places
}
