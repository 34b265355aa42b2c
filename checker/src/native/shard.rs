//! One thread's share of the states, stored exactly.
//!
//! Keys lie in a log in the order in which they were found, so the log is also the breadth-first
//! queue and the means to rebuild a trace. The hash table holds only positions in the log.

use memmap2::MmapMut;
use wide::i32x8;

use super::key::{Packing, add_up, mix};
use crate::options::Halt;

const FIRST_ENTRIES: usize = 1 << 14;
/// Keys are read and written as whole words, so the log runs on past its last one.
const SLACK: usize = 8;
/// How many candidates are prefetched for at a time.
const BATCH: usize = 32;
/// Entries that are compared at once. A bucket fills from the front.
const BUCKET: usize = 8;
type Bucket = [u32; BUCKET];

pub struct Shard {
    log: Vec<u8>,
    len: usize,
    table: MmapMut,
    form: Form,
    /// Where each level of the search starts in the log.
    pub levels: Vec<usize>,
}

/// How keys and entries are laid out. It is copied into the hot loops, to stay in registers.
#[derive(Clone, Copy)]
struct Form {
    key_bytes: usize,
    /// The bits of a key's last word that are stored.
    last_mask: u64,
    /// The number of entries, less 1. These bits of an entry are a position plus 1, or 0 if it is
    /// free; the rest are bits of the hash, which spare most comparisons of keys.
    low: u32,
}

impl Form {
    fn new(packing: &Packing, low: u32) -> Self {
        Self {
            key_bytes: packing.bytes,
            last_mask: u64::MAX >> (8 * (8 * packing.words - packing.bytes)),
            low,
        }
    }

    /// The first bucket to look in, and the hash's bits that go into an entry.
    #[inline(always)]
    fn home(self, hash: u64) -> (usize, u32) {
        (
            (hash as u32 & self.low) as usize / BUCKET,
            (hash >> 20) as u32 & !self.low,
        )
    }

    /// A bit for each entry of a bucket that has this tag.
    #[inline(always)]
    fn tagged(self, bucket: &Bucket, tag: u32) -> u32 {
        let tags = i32x8::from_array(bytemuck::cast(*bucket)) & i32x8::splat(!self.low as i32);
        tags.simd_eq(i32x8::splat(tag as i32)).to_bitmask()
    }

    #[inline(always)]
    fn words(self, log: &[u8], position: usize, words: usize) -> impl Iterator<Item = u64> {
        let stored = log[position * self.key_bytes..][..8 * words]
            .as_chunks()
            .0
            .iter()
            .enumerate();
        stored.map(move |(index, &bytes)| {
            u64::from_le_bytes(bytes)
                & if index + 1 == words {
                    self.last_mask
                } else {
                    u64::MAX
                }
        })
    }

    /// The key's position in the log, or else the bucket and the free entry where it belongs.
    #[inline(always)]
    fn find(
        self,
        buckets: &[Bucket],
        log: &[u8],
        hash: u64,
        key: &[u64],
    ) -> Result<usize, (usize, usize)> {
        let (mut index, tag) = self.home(hash);
        loop {
            let bucket = &buckets[index];
            let free = free(bucket);
            let mut tagged = self.tagged(bucket, tag) & !free;
            while tagged != 0 {
                let position = (bucket[first(tagged)] & self.low) as usize - 1;
                if self
                    .words(log, position, key.len())
                    .zip(key)
                    .fold(0, |difference, (a, b)| difference | a ^ b)
                    == 0
                {
                    return Ok(position);
                }
                tagged &= tagged - 1;
            }
            if free != 0 {
                return Err((index, first(free)));
            }
            index = (index + 1) & (buckets.len() - 1);
        }
    }
}

/// A bit for each free entry.
#[inline(always)]
fn free(bucket: &Bucket) -> u32 {
    i32x8::from_array(bytemuck::cast(*bucket))
        .simd_eq(i32x8::splat(0))
        .to_bitmask()
}

#[inline(always)]
fn first(entries: u32) -> usize {
    entries.trailing_zeros() as usize % BUCKET
}

impl Shard {
    pub fn new(packing: &Packing) -> Result<Self, Halt> {
        let (table, low) = allocate(FIRST_ENTRIES)?;
        Ok(Self {
            log: vec![0; SLACK],
            len: 0,
            table,
            form: Form::new(packing, low),
            levels: vec![0],
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The memory that it will use once it has room for `more` states.
    pub fn bytes_with(&self, more: usize) -> usize {
        (self.len + more) * self.form.key_bytes + 4 * self.entries_with(more)
    }

    /// The table is at most four fifths full.
    fn entries_with(&self, more: usize) -> usize {
        (self.table.len() / 4).max(((self.len + more) / 4 * 5 + 5).next_power_of_two())
    }

    #[inline(always)]
    pub fn read(&self, position: usize, key: &mut [u64]) {
        let words = self.form.words(&self.log, position, key.len());
        key.iter_mut()
            .zip(words)
            .for_each(|(place, word)| *place = word);
    }

    pub fn position(&self, hash: u64, key: &[u64]) -> Option<usize> {
        self.form
            .find(bytemuck::cast_slice(&self.table), &self.log, hash, key)
            .ok()
    }

    /// Adds those of `candidates` that are new. Each is a hash followed by a key.
    pub fn insert(&mut self, candidates: &[u64], packing: &Packing) -> Result<(), Halt> {
        self.reserve(candidates.len() / (1 + packing.words), packing)?;
        // A constant lets the loops over a key's words be unrolled.
        match packing.words {
            1 => self.insert_keys(candidates, 1),
            2 => self.insert_keys(candidates, 2),
            words => self.insert_keys(candidates, words),
        }
        Ok(())
    }

    /// Three batches are under way: one's buckets are fetched, one's keys, and one is inserted.
    #[inline(always)]
    fn insert_keys(&mut self, candidates: &[u64], words: usize) {
        let (form, mut len, stride) = (self.form, self.len, 1 + words);
        let (buckets, log): (&mut [Bucket], &mut [u8]) =
            (bytemuck::cast_slice_mut(&mut self.table), &mut self.log);
        let batch = |number: usize| {
            candidates
                .chunks(BATCH * stride)
                .nth(number)
                .unwrap_or_default()
                .chunks_exact(stride)
        };
        for number in 0..candidates.len().div_ceil(BATCH * stride) + 2 {
            batch(number).for_each(|candidate| prefetch(buckets, form.home(candidate[0]).0));
            for candidate in batch(number.wrapping_sub(1)) {
                let (home, tag) = form.home(candidate[0]);
                let tagged = form.tagged(&buckets[home], tag);
                let entry = buckets[home][first(tagged)] & form.low;
                let position = entry.saturating_sub(1) as usize * usize::from(tagged != 0);
                prefetch(log, position * form.key_bytes);
            }
            for candidate in batch(number.wrapping_sub(2)) {
                let (hash, key) = (candidate[0], &candidate[1..stride]);
                if let Err((bucket, entry)) = form.find(buckets, log, hash, key) {
                    let place = log[len * form.key_bytes..][..8 * words].as_chunks_mut().0;
                    place
                        .iter_mut()
                        .zip(key)
                        .for_each(|(place, word)| *place = word.to_le_bytes());
                    len += 1;
                    buckets[bucket][entry] = form.home(hash).1 | len as u32;
                }
            }
        }
        self.len = len;
    }

    fn extend_log(&mut self, bytes: usize) -> Result<(), Halt> {
        if let Some(more) = (bytes + SLACK).checked_sub(self.log.len()) {
            self.log.try_reserve(more).map_err(|_| Halt::Refused)?;
            self.log.resize(bytes + SLACK, 0);
        }
        Ok(())
    }

    fn reserve(&mut self, more: usize, packing: &Packing) -> Result<(), Halt> {
        self.extend_log((self.len + more) * self.form.key_bytes)?;
        if self.entries_with(more) == self.table.len() / 4 {
            return Ok(());
        }
        // The new table is rebuilt from the log, so the old one goes before a page of it is touched.
        (self.table, self.form.low) = allocate(self.entries_with(more))?;
        let (form, sums) = (self.form, packing.sums());
        let buckets: &mut [Bucket] = bytemuck::cast_slice_mut(&mut self.table);
        let (mut homes, mut entry) = (Vec::new(), 0);
        for keys in self.log[..self.len * form.key_bytes].chunks(4 * BATCH * form.key_bytes) {
            homes.extend(
                keys.chunks_exact(form.key_bytes)
                    .map(|key| form.home(mix(add_up(key, &sums))))
                    .inspect(|home| prefetch(buckets, home.0)),
            );
            for (mut index, tag) in homes.drain(..) {
                while free(&buckets[index]) == 0 {
                    index = (index + 1) & (buckets.len() - 1);
                }
                entry += 1;
                let place = first(free(&buckets[index]));
                buckets[index][place] = tag | entry;
            }
        }
        Ok(())
    }

    /// Rewrites every key with wider fields, in place. Hashes and positions stay as they are.
    pub fn repack(&mut self, old: &Packing, new: &Packing) -> Result<(), Halt> {
        self.extend_log(self.len * new.bytes)?;
        let (tables, mut key) = (old.conversion_to(new), vec![0_u64; new.words]);
        for step in 0..self.len {
            let position = if new.bytes > old.bytes {
                self.len - 1 - step
            } else {
                step
            };
            let bytes = &self.log[position * old.bytes..][..old.bytes];
            key.iter_mut()
                .zip(&tables)
                .for_each(|(word, tables)| *word = add_up(bytes, tables).to_le());
            self.log[position * new.bytes..][..new.bytes]
                .copy_from_slice(&bytemuck::cast_slice(&key)[..new.bytes]);
        }
        self.form = Form::new(new, self.form.low);
        Ok(())
    }
}

/// A table of this many free entries, and the largest index in it.
fn allocate(entries: usize) -> Result<(MmapMut, u32), Halt> {
    let low = u32::try_from(entries - 1).map_err(|_| Halt::Refused)?;
    let table = MmapMut::map_anon(4 * entries).map_err(|_| Halt::Refused)?;
    // Huge pages only make it faster, so a refusal does not matter.
    #[cfg(target_os = "linux")]
    let _ = table.advise(memmap2::Advice::HugePage);
    Ok((table, low))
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
