//! Fibonacci hashing: a key is multiplied by one constant, and the top bits are its hash.

/// 2⁶⁴ divided by the golden ratio, which spreads consecutive keys as evenly as possible.
pub(crate) const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
