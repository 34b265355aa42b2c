//! The exact index: a hash table of positions in the log, with linear probing over SIMD buckets.

use memmap2::MmapMut;
use prefetch_index::prefetch_index;
use wide::i32x8;

use super::log::Log;
use super::memory::{CHUNK, allocate, chunk};
use crate::engines::bfs::shared::SharedTables;
use crate::settings::Halt;

const FIRST_ENTRIES: usize = 1 << 14;
/// Entries that are compared at once. A bucket fills from the front.
const BUCKET: usize = 8;
type Bucket = [u32; BUCKET];

pub struct Positions {
    table: MmapMut,
    /// The number of entries, less 1. These bits of an entry are a position plus 1, or 0 if it is
    /// free; the rest are bits of the hash, which spare most comparisons of keys.
    low: u32,
}

impl Positions {
    pub fn new() -> Result<Self, Halt> {
        Self::with_entries(FIRST_ENTRIES)
    }

    fn with_entries(entries: usize) -> Result<Self, Halt> {
        Ok(Self {
            low: u32::try_from(entries - 1).map_err(|_| Halt::Refused)?,
            table: allocate(4 * entries)?,
        })
    }

    /// The table is at most four fifths full.
    pub fn bytes_for(&self, states: usize) -> usize {
        (self.table.len()).max(4 * (states / 4 * 5 + 5).next_power_of_two())
    }

    #[inline(always)]
    fn buckets(&self) -> &[Bucket] {
        bytemuck::cast_slice(&self.table)
    }

    #[inline(always)]
    fn set(&mut self, (bucket, entry): (usize, usize), hash: u64, position: usize) {
        let value = self.home(hash).1 | (position + 1) as u32;
        bytemuck::cast_slice_mut::<_, Bucket>(&mut self.table)[bucket][entry] = value;
    }

    /// The first bucket to look in, and the hash's bits that go into an entry.
    #[inline(always)]
    fn home(&self, hash: u64) -> (usize, u32) {
        (
            (hash as u32 & self.low) as usize / BUCKET,
            (hash >> 20) as u32 & !self.low,
        )
    }

    /// A bit for each entry of a bucket that has this tag.
    #[inline(always)]
    fn tagged(&self, bucket: &Bucket, tag: u32) -> u32 {
        let tags = i32x8::from_array(bytemuck::cast(*bucket)) & i32x8::splat(!self.low as i32);
        tags.simd_eq(i32x8::splat(tag as i32)).to_bitmask()
    }

    /// A state's position in the log, or else the bucket and the free entry where it belongs.
    #[inline(always)]
    pub fn find(&self, log: &Log, candidate: &[u64]) -> Result<usize, (usize, usize)> {
        self.probe(
            candidate[0],
            #[inline(always)]
            |position| log.holds(position, &candidate[1..]),
        )
    }

    #[inline(always)]
    fn probe(&self, hash: u64, is_it: impl Fn(usize) -> bool) -> Result<usize, (usize, usize)> {
        let ((mut index, tag), buckets) = (self.home(hash), self.buckets());
        loop {
            let bucket = &buckets[index];
            let free = free(bucket);
            let mut tagged = self.tagged(bucket, tag) & !free;
            while tagged != 0 {
                let position = (bucket[first(tagged)] & self.low) as usize - 1;
                if is_it(position) {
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

    pub fn reserve(
        &mut self,
        log: &mut Log,
        states: usize,
        shared: &SharedTables<'_>,
    ) -> Result<(), Halt> {
        match self.bytes_for(states) {
            bytes if bytes > self.table.len() => self.rebuild(log, bytes / 4, shared),
            _ => Ok(()),
        }
    }

    pub fn insert(
        &mut self,
        log: &mut Log,
        candidates: &[u64],
        shared: &SharedTables<'_>,
    ) -> Result<(), Halt> {
        let stride = shared.layout.stride();
        self.reserve(log, log.len() + candidates.len() / stride, shared)?;
        // A constant lets the loops over a key's words be unrolled.
        match stride {
            2 => self.insert_each(log, candidates, 2),
            3 => self.insert_each(log, candidates, 3),
            _ => self.insert_each(log, candidates, stride),
        }
    }

    /// A software pipeline of three chunks: one's buckets are prefetched, one's records, and one is
    /// inserted.
    #[inline(always)]
    fn insert_each(
        &mut self,
        log: &mut Log,
        candidates: &[u64],
        stride: usize,
    ) -> Result<(), Halt> {
        for number in 0..candidates.len().div_ceil(CHUNK * stride) + 2 {
            for candidate in chunk(candidates, stride, number) {
                prefetch_index(self.buckets(), self.home(candidate[0]).0);
            }
            for candidate in chunk(candidates, stride, number.wrapping_sub(1)) {
                let (home, tag) = self.home(candidate[0]);
                let bucket = &self.buckets()[home];
                let tagged = self.tagged(bucket, tag);
                let entry = bucket[first(tagged)] & self.low;
                log.prefetch(entry.saturating_sub(1) as usize * usize::from(tagged != 0));
            }
            for candidate in chunk(candidates, stride, number.wrapping_sub(2)) {
                if let Err(slot) = self.find(log, &candidate[..stride]) {
                    log.push(&candidate[1..stride])?;
                    self.set(slot, candidate[0], log.len() - 1);
                }
            }
        }
        Ok(())
    }

    /// The old table is freed first, and the log moves before a page of the new table is touched.
    /// So growing takes no more memory than there is in use afterwards.
    #[cold]
    fn rebuild(
        &mut self,
        log: &mut Log,
        entries: usize,
        shared: &SharedTables<'_>,
    ) -> Result<(), Halt> {
        *self = Self::with_entries(entries)?;
        log.reserve_for(entries / 5 * 4)?;
        let (mut hashes, mut key) = (Vec::new(), vec![0; shared.layout.words]);
        let mut codes = vec![0; shared.layout.fields.len()];
        for start in (0..log.len()).step_by(4 * CHUNK) {
            for position in start..log.len().min(start + 4 * CHUNK) {
                let hash = log.unpack(position, shared, &mut key, &mut codes);
                prefetch_index(self.buckets(), self.home(hash).0);
                hashes.push(hash);
            }
            for (position, hash) in (start..).zip(hashes.drain(..)) {
                if let Err(slot) = self.probe(hash, |_| false) {
                    self.set(slot, hash, position);
                }
            }
        }
        Ok(())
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
