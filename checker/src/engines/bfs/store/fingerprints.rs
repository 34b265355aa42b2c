//! Hash compaction: an index that keeps each state's 64-bit hash, and nothing else of it.

use memmap2::MmapMut;
use prefetch_index::prefetch_index;

use super::log::Log;
use super::memory::{CHUNK, allocate, chunk};
use crate::settings::Halt;

/// Segments grow one at a time, so that little is ever held twice.
const SEGMENTS: usize = 16;
const FIRST_BUCKETS: usize = 64;
/// One line of the processor's cache. It fills from the front, and 0 marks a free entry.
type Bucket = [u64; 8];

pub struct Fingerprints(Vec<Segment>);

struct Segment {
    table: MmapMut,
    len: usize,
}

impl Fingerprints {
    pub fn new() -> Result<Self, Halt> {
        let segments = (0..SEGMENTS).map(|_| Segment::new(FIRST_BUCKETS));
        segments.collect::<Result<_, _>>().map(Self)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|segment| segment.table.len()).sum()
    }

    #[inline(always)]
    fn segment(&mut self, hash: u64) -> &mut Segment {
        &mut self.0[(hash >> 32) as usize % SEGMENTS]
    }

    pub fn insert(&mut self, log: &mut Log, candidates: &[u64], stride: usize) -> Result<(), Halt> {
        for number in 0..candidates.len().div_ceil(CHUNK * stride) + 1 {
            for candidate in chunk(candidates, stride, number) {
                let segment = self.segment(candidate[0]);
                prefetch_index(segment.buckets(), segment.home(candidate[0]));
            }
            for candidate in chunk(candidates, stride, number.wrapping_sub(1)) {
                let segment = self.segment(candidate[0]);
                if segment.add(candidate[0].max(1)) {
                    log.push(&candidate[1..])?;
                    segment.keep_room()?;
                }
            }
        }
        Ok(())
    }
}

impl Segment {
    fn new(buckets: usize) -> Result<Self, Halt> {
        Ok(Self {
            table: allocate(buckets * size_of::<Bucket>())?,
            len: 0,
        })
    }

    #[inline(always)]
    fn buckets(&self) -> &[Bucket] {
        bytemuck::cast_slice(&self.table)
    }

    /// The first bucket to probe. It rises with the hash's low half, so growing goes through the
    /// tables in order.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u64::from(hash as u32) * self.buckets().len() as u64) >> 32) as usize
    }

    /// Adds a hash, and says whether it is new.
    #[inline(always)]
    fn add(&mut self, hash: u64) -> bool {
        let mut index = self.home(hash);
        let buckets: &mut [Bucket] = bytemuck::cast_slice_mut(&mut self.table);
        loop {
            let bucket = &mut buckets[index];
            if bucket.contains(&hash) {
                return false;
            } else if let Some(free) = bucket.iter_mut().find(|entry| **entry == 0) {
                *free = hash;
                self.len += 1;
                return true;
            }
            index = (index + 1) % buckets.len();
        }
    }

    /// Grows the segment by a quarter when it is nine tenths full.
    #[inline(always)]
    fn keep_room(&mut self) -> Result<(), Halt> {
        if 10 * self.len > 9 * self.buckets().as_flattened().len() {
            let mut larger = Self::new(self.buckets().len() / 4 * 5)?;
            let hashes = self.buckets().as_flattened().iter();
            for &hash in hashes.filter(|&&hash| hash != 0) {
                larger.add(hash);
            }
            *self = larger;
        }
        Ok(())
    }
}
