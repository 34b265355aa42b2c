//! A state packed into as few bits as its parts' ids need.
//!
//! The search passes states around as candidates: a hash, followed by the words of a key.

use serde::{Deserialize, Serialize};

use super::tables::Id;

/// A shape has at most 258 parts, and any two ids fit in a word.
pub const MOST_WORDS: usize = 129;
/// Bytes are read and written as whole words, so they run on this far past their end.
pub const SLACK: usize = 8;

/// Where one part's id is in a key. It never straddles two words.
#[derive(Clone, Copy, Default)]
pub struct Field {
    pub word: u32,
    pub shift: u32,
    pub mask: u64,
}

impl Field {
    #[inline(always)]
    pub fn get(&self, key: &[u64]) -> Id {
        (key[self.word as usize] >> self.shift & self.mask) as Id
    }

    /// Where it is among the key's bytes.
    pub fn slot(&self) -> Slot {
        Slot {
            offset: u64::BITS * self.word + self.shift,
            width: self.mask.count_ones(),
        }
    }
}

/// Where a number is in some bytes, counting bits from the lowest of the first.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Slot {
    pub offset: u32,
    pub width: u32,
}

impl Slot {
    #[inline(always)]
    pub fn get(self, bytes: &[u8]) -> usize {
        let at = self.offset as usize / 8;
        let word = u64::from_le_bytes(bytes[at..at + SLACK].as_chunks().0[0]);
        (word >> (self.offset % 8) & ((1 << self.width) - 1)) as usize
    }
}

#[derive(Clone)]
pub struct Packing {
    pub fields: Vec<Field>,
    pub words: usize,
    /// The bytes of a key without the unused end of its last word.
    pub bytes: usize,
}

impl Packing {
    pub fn new(widths: &[u32]) -> Self {
        let mut used: Vec<u32> = vec![0];
        let mut fields = Vec::new();
        for &width in widths {
            let word = used
                .iter()
                .position(|&bits| bits + width <= u64::BITS)
                .unwrap_or_else(|| {
                    used.push(0);
                    used.len() - 1
                });

            fields.push(Field {
                word: word as u32,
                shift: used[word] % u64::BITS,
                mask: (1 << width) - 1,
            });
            used[word] += width;
        }
        let last = used.len() - 1;
        Self {
            fields,
            words: used.len(),
            bytes: 8 * last + used[last].div_ceil(8).max(1) as usize,
        }
    }

    /// The words of a candidate.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        1 + self.words
    }

    /// Appends a candidate.
    #[inline]
    pub fn post(&self, hash: u64, ids: &[Id], candidates: &mut Vec<u64>) {
        candidates.push(hash);
        let start = candidates.len();
        (0..self.words).for_each(|_| candidates.push(0));
        let (key, mut word, mut bits) = (&mut candidates[start..], 0, 0);
        for (field, &id) in self.fields.iter().zip(ids) {
            // Neighbours mostly share a word, which then stays in a register.
            if field.word != word {
                key[word as usize] |= std::mem::take(&mut bits);
                word = field.word;
            }
            bits |= u64::from(id) << field.shift;
        }
        key[word as usize] |= bits;
    }

    #[inline]
    pub fn unpack(&self, key: &[u64], ids: &mut [Id]) {
        for (field, id) in self.fields.iter().zip(ids) {
            *id = field.get(key);
        }
    }

    /// Rewrites candidates as `new` packs them.
    pub fn convert(&self, new: &Self, candidates: &mut Vec<u64>) {
        let mut ids = vec![0; self.fields.len()];
        for candidate in std::mem::take(candidates).chunks_exact(self.stride()) {
            self.unpack(&candidate[1..], &mut ids);
            new.post(candidate[0], &ids, candidates);
        }
    }
}

/// The bits that this many different numbers need.
pub fn width_for(count: usize) -> u32 {
    count.next_power_of_two().trailing_zeros()
}

/// Spreads a number over all the bits of a hash.
#[inline]
pub fn mix(number: u64) -> u64 {
    let once = (number ^ number >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let twice = (once ^ once >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    twice ^ twice >> 32
}

/// Orders the renamings of a state. The least hash itself would lean towards its low values, and
/// so towards the first shard.
#[inline(always)]
pub fn rank(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
