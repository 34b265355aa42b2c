//! A calendar queue: a ring of one-cycle buckets, with an overflow heap for the far future.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::storage::huge_pages::{self, HugeVec};

const BUCKETS: usize = 1 << 14;

/// Events come out by time, and those of one cycle in the order in which they went in.
pub(crate) struct Calendar<T> {
    now: u64,
    /// The events of the present cycle, of which the first `taken` have been popped.
    current: HugeVec<T>,
    taken: usize,
    buckets: Box<[HugeVec<T>; BUCKETS]>,
    occupied: [u64; BUCKETS / 64],
    occupied_buckets: usize,
    /// The storage of emptied buckets. Reusing it at once keeps it in the simulating computer's
    /// cache.
    spare: Vec<HugeVec<T>>,
    overflow: BinaryHeap<Reverse<(u64, u64, T)>>,
    overflow_serial: u64,
}

impl<T: Copy + Ord> Calendar<T> {
    pub fn new() -> Self {
        Self {
            now: 0,
            current: huge_pages::empty(),
            taken: 0,
            buckets: (vec![huge_pages::empty(); BUCKETS].try_into().ok())
                .expect("the length is right"),
            occupied: [0; BUCKETS / 64],
            occupied_buckets: 0,
            spare: Vec::new(),
            overflow: BinaryHeap::new(),
            overflow_serial: 0,
        }
    }

    pub fn now(&self) -> u64 {
        self.now
    }

    pub fn is_empty(&self) -> bool {
        self.taken == self.current.len() && self.occupied_buckets == 0 && self.overflow.is_empty()
    }

    pub fn holds_at_most(&self, events: usize) -> bool {
        let in_buckets = || self.buckets.iter().map(HugeVec::len).sum::<usize>();
        self.occupied_buckets <= events
            && self.current.len() - self.taken + self.overflow.len() + in_buckets() <= events
    }

    #[inline(always)]
    pub fn schedule(&mut self, time: u64, event: T) {
        debug_assert!(time >= self.now);
        // An unused bucket has no capacity, and the present cycle's is always unused. So one
        // comparison sends both cases to the slow path.
        let bucket = &mut self.buckets[time as usize % BUCKETS];
        if time - self.now < BUCKETS as u64 && bucket.len() < bucket.capacity() {
            bucket.push(event);
        } else {
            self.schedule_slowly(time, event);
        }
    }

    #[inline(never)]
    fn schedule_slowly(&mut self, time: u64, event: T) {
        let index = time as usize % BUCKETS;
        if time == self.now {
            self.current.push(event);
        } else if time - self.now >= BUCKETS as u64 {
            self.schedule_far(time, event);
        } else {
            let bucket = &mut self.buckets[index];
            if bucket.is_empty() {
                if let Some(storage) = self.spare.pop() {
                    // The bucket has no storage to free.
                    std::mem::forget(std::mem::replace(bucket, storage));
                }
                self.occupied[index / 64] |= 1 << (index % 64);
                self.occupied_buckets += 1;
            }
            bucket.push(event);
        }
    }

    #[cold]
    fn schedule_far(&mut self, time: u64, event: T) {
        self.overflow_serial += 1;
        self.overflow
            .push(Reverse((time, self.overflow_serial, event)));
    }

    /// How many events of the present cycle are left.
    pub fn due(&self) -> usize {
        self.current.len() - self.taken
    }

    /// The event that so many others come before, if it is scheduled for this cycle or the next.
    #[inline(always)]
    pub fn ahead(&self, distance: usize) -> Option<T> {
        let index = self.taken + distance;
        let in_next_cycle =
            || self.buckets[(self.now + 1) as usize % BUCKETS].get(index - self.current.len());
        self.current.get(index).or_else(in_next_cycle).copied()
    }

    /// The next event of the present cycle.
    pub fn pop(&mut self) -> Option<T> {
        let event = *self.current.get(self.taken)?;
        self.taken += 1;
        Some(event)
    }

    /// Moves to the next cycle that has events, or to `limit`. The present cycle must have none
    /// left. Gives the events of the new one, which the caller may reorder.
    #[inline(always)]
    pub fn advance(&mut self, limit: u64) -> &mut [T] {
        debug_assert!(self.taken == self.current.len() && limit > self.now);
        self.now = self.next_time().map_or(limit, |time| time.min(limit));
        self.current.clear();
        self.taken = 0;
        let index = self.now as usize % BUCKETS;
        if !self.buckets[index].is_empty() {
            let events = std::mem::replace(&mut self.buckets[index], huge_pages::empty());
            self.spare
                .push(std::mem::replace(&mut self.current, events));
            self.occupied[index / 64] &= !(1 << (index % 64));
            self.occupied_buckets -= 1;
        }
        if !self.overflow.is_empty() {
            self.bring_near();
        }
        &mut self.current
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
        if self.occupied_buckets == 0 {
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
            loop {
                for (id, delay) in delays.by_ref().take(2) {
                    expected.push((calendar.now() + delay, id));
                    calendar.schedule(calendar.now() + delay, id);
                }
                if calendar.is_empty() {
                    break;
                }
                let id = loop {
                    match calendar.pop() {
                        Some(id) => break id,
                        None => _ = calendar.advance(calendar.now() + 30_000),
                    }
                };
                seen.push((calendar.now(), id));
            }
            expected.sort_unstable();
            prop_assert_eq!(seen, expected);
        }
    }
}
