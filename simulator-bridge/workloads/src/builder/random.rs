//! Counter-based random numbers, which are the same in every run, on every platform and in every
//! release.

use xxhash_rust::xxh3::xxh3_64;

use crate::stream::Instruction;

/// A number below `bound` that depends only on `key`.
#[inline]
pub(crate) fn draw(key: [u64; 2], bound: u64) -> u64 {
    let hash = xxh3_64(key.map(u64::to_le_bytes).as_flattened());
    ((u128::from(hash) * u128::from(bound)) >> 64) as u64
}

/// The numbers below `count`, under a Fisher-Yates shuffle within each run of `window`.
pub(crate) fn shuffled(count: u64, window: u64) -> Vec<u32> {
    let mut numbers: Vec<_> = (0..count as u32).collect();
    for last in 0..count {
        let first = last / window * window;
        let other = first + draw([u64::MAX - 1, last], last - first + 1);
        numbers.swap(last as usize, other as usize);
    }
    numbers
}

/// A pause of `mean` cycles on average, so that warps do not retry in step.
pub(crate) fn random_backoff(key: [u64; 2], mean: u64) -> Instruction {
    Instruction::Idle(1 + draw(key, 2 * mean - 1) as u32)
}
