//! Bit-packed state vectors: a key holds a state in as few bits as its groups' codes need.
//!
//! The search passes states around as candidates. A candidate is a hash followed by the words of a
//! key.

use serde::{Deserialize, Serialize};

use super::groups::Code;

/// A shape has at most 65 groups, and any two codes fit in a word.
pub const MOST_WORDS: usize = 33;
/// Keys are read and written as whole words, so a buffer of them has this many spare bytes at its
/// end.
pub const PADDING: usize = 8;

/// Where one group's code is in a key. A field never straddles two words.
#[derive(Clone, Copy, Default)]
pub struct KeyField {
    pub word: u32,
    pub shift: u32,
    pub mask: u64,
}

impl KeyField {
    #[inline(always)]
    pub fn get(&self, key: &[u64]) -> Code {
        let word = match key {
            &[only] => only,
            _ => key[self.word as usize],
        };
        (word >> self.shift & self.mask) as Code
    }

    /// Flips some of the field's bits in a candidate.
    #[inline(always)]
    pub fn flip<const WORDS: usize>(&self, candidate: &mut [u64; WORDS], bits: Code) {
        let bits = u64::from(bits) << self.shift;
        // With no variable index, a short candidate stays in registers.
        match &mut candidate[1..] {
            [only] => *only ^= bits,
            [first, second] => {
                let in_second = bits * u64::from(self.word);
                (*first, *second) = (*first ^ bits ^ in_second, *second ^ in_second);
            }
            key => key[self.word as usize] ^= bits,
        }
    }

    /// Where the field is among the key's bytes.
    pub fn bit_range(&self) -> BitRange {
        BitRange {
            offset: u64::BITS * self.word + self.shift,
            width: self.mask.count_ones(),
        }
    }
}

/// Where a number is in some bytes, counting bits from the lowest of the first.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BitRange {
    pub offset: u32,
    pub width: u32,
}

impl BitRange {
    #[inline(always)]
    pub fn get(self, bytes: &[u8]) -> usize {
        let at = self.offset as usize / 8;
        let word = u64::from_le_bytes(bytes[at..at + PADDING].as_chunks().0[0]);
        (word >> (self.offset % 8) & ((1 << self.width) - 1)) as usize
    }
}

#[derive(Clone)]
pub struct KeyLayout {
    pub fields: Vec<KeyField>,
    pub words: usize,
    /// The bytes of a key without the unused end of its last word.
    pub bytes: usize,
    /// The bits of the last word that those bytes have.
    pub last_word: u64,
}

impl KeyLayout {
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

            fields.push(KeyField {
                word: word as u32,
                shift: used[word] % u64::BITS,
                mask: (1 << width) - 1,
            });
            used[word] += width;
        }
        let last = used.len() - 1;
        let last_bytes = used[last].div_ceil(8).max(1);
        Self {
            fields,
            words: used.len(),
            bytes: 8 * last + last_bytes as usize,
            last_word: u64::MAX >> (u64::BITS - 8 * last_bytes),
        }
    }

    /// The number of words in a candidate.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        1 + self.words
    }

    /// Appends a candidate.
    #[inline]
    pub fn push_candidate(&self, hash: u64, codes: &[Code], candidates: &mut Vec<u64>) {
        if self.words == 1 {
            let fields = self.fields.iter().zip(codes);
            let key = fields.fold(0, |key, (field, &code)| {
                key | u64::from(code) << field.shift
            });
            return candidates.extend_from_slice(&[hash, key]);
        }
        candidates.push(hash);
        let start = candidates.len();
        candidates.resize(start + self.words, 0);
        self.pack(codes.iter().copied(), &mut candidates[start..]);
    }

    /// Writes the codes into a key, which must be all zeros.
    #[inline(always)]
    pub fn pack(&self, codes: impl Iterator<Item = Code>, key: &mut [u64]) {
        let mut first = 0;
        for (field, code) in self.fields.iter().zip(codes) {
            // Most fields are in the first word, which stays in a register.
            match field.word {
                0 => first |= u64::from(code) << field.shift,
                word => key[word as usize] |= u64::from(code) << field.shift,
            }
        }
        key[0] = first;
    }

    #[inline]
    pub fn unpack(&self, key: &[u64], codes: &mut [Code]) {
        for (field, code) in self.fields.iter().zip(codes) {
            *code = field.get(key);
        }
    }

    /// Rewrites candidates in the layout `new`.
    pub fn convert(&self, new: &Self, candidates: &mut Vec<u64>) {
        let mut codes = vec![0; self.fields.len()];
        for candidate in std::mem::take(candidates).chunks_exact(self.stride()) {
            self.unpack(&candidate[1..], &mut codes);
            new.push_candidate(candidate[0], &codes, candidates);
        }
    }
}

/// Appends a candidate of `stride` words. Unless it is long, all `WORDS` are copied, which needs no loop.
#[inline(always)]
pub fn append<const WORDS: usize>(candidates: &mut Vec<u64>, words: &[u64; WORDS], stride: usize) {
    if WORDS > 8 {
        return candidates.extend_from_slice(&words[..stride]);
    }
    candidates.extend_from_slice(words);
    candidates.truncate(candidates.len() - (WORDS - stride));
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

/// Orders the permutations of a state. Choosing by the least hash itself would bias representatives
/// towards low hashes, and so towards the first shard.
#[inline(always)]
pub fn rank(hash: u64) -> u64 {
    hash.wrapping_mul(0x9e37_79b9_7f4a_7c15)
}
