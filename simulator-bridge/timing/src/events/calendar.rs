//! A calendar queue: a ring of one-cycle buckets, with an overflow heap for the far future.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::hint::rarely;
use crate::storage::pool::Pool;
use crate::storage::table::Table;

const BUCKETS: usize = 1 << 14;

/// The most events that are taken at once, and so those in a chunk.
pub(crate) const BATCH: usize = 16;
const CHUNK: u32 = BATCH as u32;

/// The events of one cycle, as a linked list of chunks. Those are reused at once, so they stay in the
/// simulating computer's cache however many or few events a cycle has.
#[derive(Clone, Copy, Default)]
struct Bucket {
    first: u32,
    /// The place after the latest event, counted over all chunks, or 0 if there is none.
    end: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Chunk<T>([T; BATCH]);

/// Some events that are due, which stay in their chunk while they run.
pub(crate) struct Batch {
    chunk: u32,
    pub length: usize,
}

/// Events come out by time, and those of one cycle in the order in which they went in.
pub(crate) struct Calendar<T> {
    now: u64,
    chunks: Pool<Chunk<T>>,
    /// For each chunk that is full, the next of its bucket.
    links: Table<u32>,
    buckets: Box<[Bucket; BUCKETS]>,
    occupied: [u64; BUCKETS / 64],
    overflow: BinaryHeap<Reverse<(u64, u64, T)>>,
    overflow_serial: u64,
}

impl<T: Copy + Default + Ord> Calendar<T> {
    pub fn new() -> Self {
        Self {
            now: 0,
            chunks: Pool::default(),
            links: Table::default(),
            buckets: (vec![Bucket::default(); BUCKETS].try_into().ok())
                .expect("the length is right"),
            occupied: [0; BUCKETS / 64],
            overflow: BinaryHeap::new(),
            overflow_serial: 0,
        }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn is_empty(&self) -> bool {
        self.chunks.is_empty() && self.overflow.is_empty()
    }

    pub fn holds_at_most(&self, events: usize) -> bool {
        let unused = |bucket: &Bucket| (bucket.end.wrapping_neg() % CHUNK) as usize;
        let in_buckets =
            || self.chunks.len() * BATCH - self.buckets.iter().map(unused).sum::<usize>();
        self.chunks.len() <= events && self.overflow.len() + in_buckets() <= events
    }

    #[inline(always)]
    pub fn schedule(&mut self, time: u64, event: T) {
        debug_assert!(time >= self.now);
        let bucket = &mut self.buckets[time as usize % BUCKETS];
        if time - self.now >= BUCKETS as u64 || bucket.end.is_multiple_of(CHUNK) {
            return self.schedule_in_new_chunk(time, event);
        }
        self.chunks[bucket.end / CHUNK].0[(bucket.end % CHUNK) as usize] = event;
        bucket.end += 1;
    }

    #[inline(never)]
    fn schedule_in_new_chunk(&mut self, time: u64, event: T) {
        if time - self.now >= BUCKETS as u64 {
            return self.schedule_far(time, event);
        }
        let (index, id) = (time as usize % BUCKETS, self.chunks.allocate());
        self.chunks[id].0[0] = event;
        match std::mem::replace(&mut self.buckets[index].end, id * CHUNK + 1) {
            0 => {
                self.buckets[index].first = id;
                self.occupied[index / 64] |= 1 << (index % 64);
            }
            end => self.link(end / CHUNK - 1, id),
        }
    }

    #[inline(always)]
    fn link(&mut self, full: u32, next: u32) {
        if full > self.links.last_index() {
            rarely();
            self.links.grow_to(full as usize + 1);
        }
        self.links[full] = next;
    }

    #[cold]
    fn schedule_far(&mut self, time: u64, event: T) {
        self.overflow_serial += 1;
        (self.overflow).push(Reverse((time, self.overflow_serial, event)));
    }

    /// Takes the first events of the present cycle, which must later be [released](Self::release).
    #[inline(always)]
    pub fn take(&mut self) -> Option<Batch> {
        let index = self.now as usize % BUCKETS;
        let Bucket { first: chunk, end } = self.buckets[index];
        let last = end.checked_sub(1)?;
        if chunk != last / CHUNK {
            self.buckets[index].first = self.links[chunk];
            return Some(Batch {
                chunk,
                length: BATCH,
            });
        }
        self.buckets[index].end = 0;
        self.occupied[index / 64] &= !(1 << (index % 64));
        Some(Batch {
            chunk,
            length: last as usize % BATCH + 1,
        })
    }

    #[inline(always)]
    pub fn events(&self, batch: &Batch) -> &[T] {
        &self.chunks[batch.chunk].0[..batch.length]
    }

    /// A hint of the events that the next batch will have. It may also have some that are past.
    #[inline(always)]
    pub fn upcoming(&self) -> &[T; BATCH] {
        let [present, next] =
            [self.now, self.now + 1].map(|it| self.buckets[it as usize % BUCKETS]);
        &self.chunks[if present.end != 0 { present } else { next }.first].0
    }

    #[inline(always)]
    pub fn release(&mut self, batch: Batch) {
        self.chunks.free(batch.chunk);
    }

    /// Lets `reorder` permute the events of the present cycle.
    #[cold]
    pub fn reorder(&mut self, reorder: impl FnOnce(&mut [T])) {
        let mut events = Vec::new();
        while let Some(batch) = self.take() {
            events.extend_from_slice(self.events(&batch));
            self.release(batch);
        }
        reorder(&mut events);
        (events.into_iter()).for_each(|event| self.schedule(self.now, event));
    }

    /// Moves to the next cycle that has events, or to `limit`. The present cycle must have none left.
    #[inline(always)]
    pub fn advance(&mut self, limit: u64) {
        debug_assert!(self.buckets[self.now as usize % BUCKETS].end == 0 && limit > self.now);
        self.now = self.next_time().map_or(limit, |time| time.min(limit));
        if !self.overflow.is_empty() {
            self.bring_near();
        }
    }

    /// Moves the events that have come within reach of the ring out of the overflow heap.
    #[cold]
    fn bring_near(&mut self) {
        while let Some(&Reverse((time, _, event))) = self.overflow.peek()
            && time - self.now < BUCKETS as u64
        {
            self.overflow.pop();
            self.schedule(time, event);
        }
    }

    #[inline(always)]
    fn next_time(&self) -> Option<u64> {
        if self.chunks.is_empty() {
            return self.overflow.peek().map(|first| first.0.0);
        }
        let mut time = self.now + 1;
        loop {
            let index = time as usize % BUCKETS;
            match self.occupied[index / 64] >> (index % 64) {
                0 => time += 64 - index as u64 % 64,
                bits => return Some(time + u64::from(bits.trailing_zeros())),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Each event that comes out schedules two more.
        #[test]
        fn events_come_out_by_time_and_then_by_age(
            delays in prop::collection::vec(
                prop_oneof![0..3u64, 16_382..16_387u64, 0..100_000u64], 1..200)
        ) {
            let mut calendar = Calendar::new();
            let mut delays = delays.into_iter().enumerate();
            let (mut expected, mut seen) = (Vec::new(), Vec::new());
            let mut room = 2;
            loop {
                for (id, delay) in delays.by_ref().take(room) {
                    expected.push((calendar.now() + delay, id));
                    calendar.schedule(calendar.now() + delay, id);
                }
                let waiting = expected.len() - seen.len();
                prop_assert!(calendar.holds_at_most(waiting));
                if calendar.is_empty() {
                    break;
                }
                prop_assert!(!calendar.holds_at_most(waiting - 1));
                room = 0;
                let Some(batch) = calendar.take() else {
                    calendar.advance(calendar.now() + 30_000);
                    continue;
                };
                seen.extend(calendar.events(&batch).iter().map(|&id| (calendar.now(), id)));
                room = 2 * batch.length;
                calendar.release(batch);
            }
            expected.sort_unstable();
            prop_assert_eq!(seen, expected);
        }
    }
}
