//! One thread's share of the states, stored exactly.
//!
//! Keys lie in a log in the order in which they were found, so the log is also the breadth-first
//! queue and the means to rebuild a trace. The hash table holds only positions in the log.

use memmap2::MmapMut;

use super::key::{Packing, mix};
use crate::options::Halt;

const FIRST_BITS: u32 = 12;
/// Keys are read and written as whole words, so the log runs on past its last one.
const SLACK: usize = 8;
/// How many candidates ahead the table is prefetched; the log is prefetched half as far.
const LOOKAHEAD: usize = 16;

pub struct Shard {
    log: Vec<u8>,
    len: usize,
    key_bytes: usize,
    /// The bits of a key's last word that are stored.
    last_mask: u64,
    /// `1 << bits` entries. An entry's low `bits` are a position plus 1, or 0 if it is free; the
    /// rest are bits of the hash, which spare most comparisons of keys.
    table: MmapMut,
    bits: u32,
    /// Where each level of the search starts in the log.
    pub levels: Vec<usize>,
}

impl Shard {
    pub fn new(packing: &Packing) -> Result<Self, Halt> {
        let (table, key_bytes) = (allocate(FIRST_BITS)?, packing.bytes);
        Ok(Self {
            log: vec![0; SLACK],
            len: 0,
            key_bytes,
            last_mask: last_mask(packing),
            table,
            bits: FIRST_BITS,
            levels: vec![0],
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The memory that it will use once it has room for `more` states.
    pub fn bytes_with(&self, more: usize) -> usize {
        (self.len + more) * self.key_bytes + (4 << self.bits_with(more))
    }

    fn bits_with(&self, more: usize) -> u32 {
        self.bits.max(
            ((self.len + more) / 3 * 4 + 4)
                .next_power_of_two()
                .trailing_zeros(),
        )
    }

    #[inline]
    fn word(&self, at: usize) -> u64 {
        self.log[at..]
            .first_chunk()
            .map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    #[inline]
    pub fn read(&self, position: usize, key: &mut [u64]) {
        for (index, word) in key.iter_mut().enumerate() {
            *word = self.word(position * self.key_bytes + 8 * index);
        }
        key[key.len() - 1] &= self.last_mask;
    }

    #[inline]
    fn holds(&self, position: usize, key: &[u64]) -> bool {
        let (at, last) = (position * self.key_bytes, key.len() - 1);
        let tail = (self.word(at + 8 * last) & self.last_mask) ^ key[last];
        (0..last).fold(tail, |difference, index| {
            difference | self.word(at + 8 * index) ^ key[index]
        }) == 0
    }

    #[inline]
    fn entries(&self) -> &[u32] {
        bytemuck::cast_slice(&self.table)
    }

    /// The first entry to look at, and the hash's bits that go into an entry.
    #[inline]
    fn home(&self, hash: u64) -> (usize, u32) {
        let low = (1_u64 << self.bits) - 1;
        ((hash & low) as usize, (hash >> 20 & !low) as u32)
    }

    /// The key's position in the log, or else the free entry where it belongs.
    #[inline]
    pub fn find(&self, hash: u64, key: &[u64]) -> Result<usize, usize> {
        let entries = self.entries();
        let low = entries.len() - 1;
        let (mut index, tag) = self.home(hash);
        loop {
            let entry = entries[index & low];
            if entry == 0 {
                return Err(index & low);
            }
            let position = ((entry ^ tag) as usize).wrapping_sub(1);
            if position < low && self.holds(position, key) {
                return Ok(position);
            }
            index += 1;
        }
    }

    /// Adds those of `candidates` that are new. Each is a hash followed by a key.
    pub fn insert(&mut self, candidates: &[u64], packing: &Packing) -> Result<(), Halt> {
        let stride = 1 + packing.words;
        self.reserve(candidates.len() / stride, packing)?;
        for (index, candidate) in candidates.chunks_exact(stride).enumerate() {
            if let Some(&hash) = candidates.get((index + LOOKAHEAD) * stride) {
                prefetch(self.entries(), self.home(hash).0);
            }
            if let Some(&hash) = candidates.get((index + LOOKAHEAD / 2) * stride) {
                let (home, tag) = self.home(hash);
                let position = ((self.entries()[home] ^ tag) as usize).wrapping_sub(1);
                prefetch(&self.log, position.min(self.len) * self.key_bytes);
            }
            let (hash, key) = (candidate[0], &candidate[1..]);
            if let Err(free) = self.find(hash, key) {
                self.write(self.len, key);
                self.len += 1;
                bytemuck::cast_slice_mut::<u8, u32>(&mut self.table[4 * free..4 * free + 4])[0] =
                    self.home(hash).1 | self.len as u32;
            }
        }
        Ok(())
    }

    /// Writes whole words, and so may overwrite the start of the next key.
    #[inline]
    fn write(&mut self, position: usize, key: &[u64]) {
        let bytes = &mut self.log[position * self.key_bytes..][..8 * key.len()];
        for (place, word) in bytes.chunks_exact_mut(8).zip(key) {
            place.copy_from_slice(&word.to_le_bytes());
        }
    }

    fn extend_log(&mut self, bytes: usize) -> Result<(), Halt> {
        if let Some(more) = (bytes + SLACK).checked_sub(self.log.len()) {
            self.log.try_reserve(more).map_err(|_| Halt::Refused)?;
            self.log.resize(bytes + SLACK, 0);
        }
        Ok(())
    }

    fn reserve(&mut self, more: usize, packing: &Packing) -> Result<(), Halt> {
        self.extend_log((self.len + more) * self.key_bytes)?;
        let bits = self.bits_with(more);
        if bits == self.bits {
            return Ok(());
        }
        // The new table is rebuilt from the log, so the old one goes before a page of it is touched.
        (self.table, self.bits) = (allocate(bits)?, bits);
        let (mut key, mut ids) = (vec![0; packing.words], vec![0; packing.fields.len()]);
        let mut pending = [(0, 0); LOOKAHEAD];
        for position in 0..self.len + LOOKAHEAD {
            let (mut index, entry) = std::mem::take(&mut pending[position % LOOKAHEAD]);
            if position < self.len {
                self.read(position, &mut key);
                let (home, tag) = self.home(mix(packing.unpack(&key, &mut ids)));
                prefetch(self.entries(), home);
                pending[position % LOOKAHEAD] = (home, tag | (position as u32 + 1));
            }
            if entry != 0 {
                let entries: &mut [u32] = bytemuck::cast_slice_mut(&mut self.table);
                while entries[index] != 0 {
                    index = (index + 1) & (entries.len() - 1);
                }
                entries[index] = entry;
            }
        }
        Ok(())
    }

    /// Rewrites every key with wider fields, in place. Hashes and positions stay as they are.
    pub fn repack(&mut self, old: &Packing, new: &Packing) -> Result<(), Halt> {
        self.extend_log(self.len * new.bytes)?;
        let (mut from, mut to, mut ids) = (
            vec![0; old.words],
            vec![0; new.words],
            vec![0; old.fields.len()],
        );
        for step in 0..self.len {
            let position = if new.bytes > old.bytes {
                self.len - 1 - step
            } else {
                step
            };
            self.read(position, &mut from);
            old.unpack(&from, &mut ids);
            to.fill(0);
            new.pack(&ids, &mut to);
            to.iter_mut().for_each(|word| *word = word.to_le());
            self.log[position * new.bytes..][..new.bytes]
                .copy_from_slice(&bytemuck::cast_slice(&to)[..new.bytes]);
        }
        (self.key_bytes, self.last_mask) = (new.bytes, last_mask(new));
        Ok(())
    }
}

fn last_mask(packing: &Packing) -> u64 {
    u64::MAX >> (8 * (8 * packing.words - packing.bytes))
}

fn allocate(bits: u32) -> Result<MmapMut, Halt> {
    if bits > u32::BITS {
        return Err(Halt::Refused);
    }
    let table = MmapMut::map_anon(4 << bits).map_err(|_| Halt::Refused)?;
    // Huge pages only make it faster, so a refusal does not matter.
    #[cfg(target_os = "linux")]
    let _ = table.advise(memmap2::Advice::HugePage);
    Ok(table)
}

#[inline(always)]
#[allow(unsafe_code)]
fn prefetch<T>(items: &[T], index: usize) {
    let _address = items.as_ptr().wrapping_add(index);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults and changes no memory, whatever its address, and every
    // x86-64 processor has SSE.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
}
