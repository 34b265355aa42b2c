//! The symbolic states that a search has reached, with subsumption among those of one control state.

use std::collections::VecDeque;

use hashbrown::HashTable;
use prefetch_index::prefetch_index;

use super::batch::Batch;
use super::state::{Successor, SymbolicState};
use super::zone;
use crate::model::monitors::knowledge::Lanes;

/// What becomes of an arrival at a known control state that no stored state covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrivals {
    /// It is joined with the stored one: the zones to their convex hull, and the facts by OR.
    Joined,
    /// It is joined with a stored one in which the same leases have expired, and perhaps the same warps know
    /// of the store. That is trace partitioning, which keeps the cases that a hull would confuse.
    Partitioned { by_facts: bool },
    /// It is stored as a state of its own, joined only with the other outcomes of the same move. So a
    /// state has one path, but a `max` does not split it in two.
    PerPath,
    /// It is stored as a state of its own.
    Kept,
}

impl Arrivals {
    /// Whether each stored state has one path that leads to it.
    pub fn has_paths(self) -> bool {
        matches!(self, Self::PerPath | Self::Kept)
    }
}

/// As `!=`, but with no call and no branch, which is quicker for slices that are short and mostly equal.
#[inline]
fn differ(a: &[u32], b: &[u32]) -> bool {
    a.iter().zip(b).fold(0, |all, (a, b)| all | a ^ b) != 0
}

/// The least of several hashes has a bias in its high bits, and each sum has a known parity.
fn half_of(hash: u64) -> u32 {
    (hash >> 8) as u32
}

fn whole(half: u32) -> u64 {
    u64::from(half) << 32 | u64::from(half)
}

pub struct Store {
    arrivals: Arrivals,
    parts: usize,
    facts: usize,
    /// For each state its ids, and then its facts, two to a word. They share a cache line or two.
    records: Vec<u32>,
    /// The zones end to end, and where each starts.
    rows: Vec<[u64; 2]>,
    row_starts: Vec<usize>,
    /// Each state's number, with half of the hash of its control state.
    index: HashTable<(u32, u32)>,
    /// The arrivals that are yet to be taken in.
    batch: Batch,
    queue: VecDeque<u32>,
    is_queued: Vec<bool>,
    /// Where arrivals are kept, the search is breadth first, and this is the first state of the next level.
    next_level: u32,
    /// How many pairs of states have been compared, which can grow with the square of their number.
    pub comparisons: u64,
}

impl Store {
    pub fn new(arrivals: Arrivals, first: &Successor<'_>) -> Self {
        let mut store = Self {
            arrivals,
            parts: first.state.ids.len(),
            facts: first.state.facts.len(),
            records: Vec::new(),
            rows: Vec::new(),
            row_starts: vec![0],
            index: HashTable::new(),
            batch: Batch::default(),
            queue: VecDeque::new(),
            is_queued: Vec::new(),
            next_level: 0,
            comparisons: 0,
        };
        store.add(first);
        store
    }

    pub fn len(&self) -> usize {
        self.is_queued.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.records[..]) + size_of_val(&self.rows[..]) + 24 * self.len()
    }

    fn record_width(&self) -> usize {
        self.parts + self.facts.div_ceil(2)
    }

    #[inline]
    pub fn get(&self, number: u32) -> SymbolicState<'_> {
        let (number, width) = (number as usize, self.record_width());
        let (ids, facts) = self.records[number * width..][..width].split_at(self.parts);
        SymbolicState {
            ids,
            rows: match self.rows.is_empty() {
                true => &[],
                false => &self.rows[self.row_starts[number]..self.row_starts[number + 1]],
            },
            facts: &bytemuck::cast_slice(facts)[..self.facts],
        }
    }

    /// The next state that is new, or has grown, since it was last expanded.
    pub fn pop(&mut self) -> Option<u32> {
        loop {
            if self.batch.is_full() || self.queue.is_empty() {
                self.add_batch();
            }
            let number = self.queue.pop_front()?;
            if number >= self.next_level {
                self.next_level = self.len() as u32;
            }
            if std::mem::take(&mut self.is_queued[number as usize]) {
                return Some(number);
            }
        }
    }

    /// Takes in an arrival before the search runs out of states.
    #[inline]
    pub fn add_soon(&mut self, next: &Successor<'_>) {
        self.batch.push(next);
    }

    fn add_batch(&mut self) {
        let (mut batch, width) = (std::mem::take(&mut self.batch), self.record_width());
        for half in batch.hashes().map(half_of) {
            if let Some(&(number, _)) = self.index.find(whole(half), |it| it.1 == half) {
                let start = number as usize * width;
                for word in (start..start + width)
                    .step_by(16)
                    .chain([start + width - 1])
                {
                    prefetch_index(&self.records, word);
                }
            }
        }
        batch.drain([self.parts, self.facts], |next| _ = self.add(next));
        self.batch = batch;
    }

    /// Takes in an arrival, and says whether it has become a state of its own.
    #[inline]
    pub fn add(
        &mut self,
        &Successor {
            state: new,
            hash,
            clocks,
            ..
        }: &Successor<'_>,
    ) -> bool {
        let half = half_of(hash);
        let (mut same_control, mut covered) = (None, Vec::new());
        for &(number, _) in self.index.iter_hash(whole(half)).filter(|it| it.1 == half) {
            self.comparisons += 1;
            let old = self.get(number);
            if differ(old.ids, new.ids) {
                continue;
            } else if old.subsumes(new) {
                return false;
            } else if self.arrivals == Arrivals::Joined
                || matches!(self.arrivals, Arrivals::Partitioned { by_facts } if old.is_in_partition_of(new, clocks, by_facts))
            {
                same_control = Some(number);
            } else if self.arrivals.has_paths() && new.subsumes(old) {
                covered.push(number);
            }
        }
        if let Some(number) = same_control {
            self.join(number as usize, new);
            return false;
        }
        for number in covered {
            if let Ok(entry) = self.index.find_entry(whole(half), |it| it.0 == number) {
                entry.remove();
            }
            // A covered state that lies nearer the start is still expanded, to keep traces shortest.
            self.is_queued[number as usize] &= number < self.next_level;
        }
        let (number, start) = (self.len() as u32, self.records.len());
        self.index
            .insert_unique(whole(half), (number, half), |it| whole(it.1));
        self.records.extend_from_slice(new.ids);
        self.records.resize(start + self.record_width(), 0);
        let facts: &mut [Lanes] = bytemuck::cast_slice_mut(&mut self.records[start + self.parts..]);
        facts[..self.facts].copy_from_slice(new.facts);
        self.rows.extend_from_slice(new.rows);
        self.row_starts.push(self.rows.len());
        self.is_queued.push(true);
        self.queue.push_back(number);
        true
    }

    fn join(&mut self, number: usize, new: SymbolicState<'_>) {
        let start = number * self.record_width() + self.parts;
        let facts: &mut [Lanes] = bytemuck::cast_slice_mut(&mut self.records[start..]);
        (facts.iter_mut().zip(new.facts)).for_each(|(old, new)| *old |= new);
        zone::join(&mut self.rows[self.row_starts[number]..], new.rows);
        if !std::mem::replace(&mut self.is_queued[number], true) {
            self.queue.push_back(number as u32);
        }
    }
}
