//! A state packed into as few bits as its parts' ids need.

use super::tables::Id;

/// A shape has at most 258 parts, and any two ids fit in a word.
pub const MOST_WORDS: usize = 129;

/// Where one part's id is in a key. It never straddles two words.
#[derive(Clone, Copy)]
pub struct Field {
    pub word: u32,
    pub shift: u32,
    pub mask: u64,
    /// A state's hash is the sum of its ids times their weights. That is cheap to update, and it
    /// does not change when fields are widened.
    pub weight: u64,
}

#[derive(Clone)]
pub struct Packing {
    pub fields: Vec<Field>,
    pub words: usize,
    /// The bytes of a stored key, which leaves out the unused end of its last word.
    pub bytes: usize,
}

impl Packing {
    pub fn new(widths: &[u32]) -> Self {
        let mut used: Vec<u32> = vec![0];
        let mut fields = Vec::new();
        for (part, &width) in widths.iter().enumerate() {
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
                weight: weight(part),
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

    pub fn widths(&self) -> impl Iterator<Item = u32> {
        self.fields.iter().map(|field| field.mask.count_ones())
    }

    /// Tables for [`add_up`] that give a stored key's sum.
    pub fn sums(&self) -> ByteTables {
        self.by_bytes(|ids| self.pack(ids, &mut vec![0; self.words]))
    }

    /// For each word of a key under `new`, tables for [`add_up`] that give it from a stored key.
    pub fn conversion_to(&self, new: &Self) -> Vec<ByteTables> {
        let word_of = |word: usize, ids: &[Id]| {
            let mut key = vec![0; new.words];
            new.pack(ids, &mut key);
            key[word]
        };
        (0..new.words)
            .map(|word| self.by_bytes(|ids| word_of(word, ids)))
            .collect()
    }

    /// Tabulates a linear function of the ids by each byte of a stored key and each value of it.
    fn by_bytes(&self, function: impl Fn(&[Id]) -> u64) -> ByteTables {
        let mut tables = vec![[0_u64; 256]; self.bytes];
        let mut ids = vec![0; self.fields.len()];
        for bit in 0..8 * self.bytes {
            let mut key = vec![0; self.words];
            key[bit / 64] = 1 << (bit % 64);
            self.unpack(&key, &mut ids);
            let (table, step, gain) = (&mut tables[bit / 8], 1 << (bit % 8), function(&ids));
            (0..step).for_each(|byte| table[step + byte] = table[byte].wrapping_add(gain));
        }
        tables
    }

    /// Writes `ids` into a zeroed key, and gives their sum.
    #[inline]
    pub fn pack(&self, ids: &[Id], key: &mut [u64]) -> u64 {
        let (mut sum, mut word, mut bits) = (0_u64, 0, 0);
        for (field, &id) in self.fields.iter().zip(ids) {
            // Neighbours mostly share a word, which then stays in a register.
            if field.word != word {
                key[word as usize] |= std::mem::take(&mut bits);
                word = field.word;
            }
            bits |= u64::from(id) << field.shift;
            sum = sum.wrapping_add(u64::from(id).wrapping_mul(field.weight));
        }
        key[word as usize] |= bits;
        sum
    }

    /// Reads the ids of a key, and gives their sum.
    #[inline]
    pub fn unpack(&self, key: &[u64], ids: &mut [Id]) -> u64 {
        let mut sum = 0_u64;
        for (field, id) in self.fields.iter().zip(ids) {
            let value = key[field.word as usize] >> field.shift & field.mask;
            *id = value as Id;
            sum = sum.wrapping_add(value.wrapping_mul(field.weight));
        }
        sum
    }
}

pub type ByteTables = Vec<[u64; 256]>;

/// A function of a stored key, without unpacking it.
#[inline(always)]
pub fn add_up(key: &[u8], tables: &ByteTables) -> u64 {
    key.iter().zip(tables).fold(0, |sum, (&byte, table)| {
        sum.wrapping_add(table[usize::from(byte)])
    })
}

pub fn weight(part: usize) -> u64 {
    mix(mix(part as u64 + 1) ^ 0x2545_f491_4f6c_dd1d) | 1
}

/// Spreads a sum over all the bits of a hash.
#[inline]
pub fn mix(sum: u64) -> u64 {
    let once = (sum ^ sum >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    let twice = (once ^ once >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93);
    twice ^ twice >> 32
}
