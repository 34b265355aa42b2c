//! Input data that is the same in every run, on every platform and in every release.

use xxhash_rust::xxh3::xxh3_64;

/// A number below `bound` that depends only on `key`.
#[inline]
pub(super) fn draw(key: [u64; 2], bound: u64) -> u64 {
    let hash = xxh3_64(key.map(u64::to_le_bytes).as_flattened());
    ((u128::from(hash) * u128::from(bound)) >> 64) as u64
}

/// The numbers below `count`, shuffled within each run of `window`.
pub(super) fn shuffled(count: u64, window: u64) -> Vec<u32> {
    let mut numbers: Vec<_> = (0..count as u32).collect();
    for last in 0..count {
        let first = last / window * window;
        let other = first + draw([u64::MAX - 1, last], last - first + 1);
        numbers.swap(last as usize, other as usize);
    }
    numbers
}
