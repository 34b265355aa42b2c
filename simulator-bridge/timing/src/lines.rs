//! The lines of one controller: a set-associative array, and a table for those that hold no way.

use std::cell::Cell;
use std::ops::Range;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;

use crate::address::{NO_LINE, SetIndex, Spread};
use crate::processor::{first_of, prefetch_at};

/// All that a search needs of a slot, so that a set of 16 ways fills one cache line of the host.
/// From the top: its rank by age within the set, a hash of its line, and its state, which for a
/// free way is 0.
type Mark = u32;
const STATE: Mark = (1 << 6) - 1;
const OLDER: Mark = 1 << 22;
const HASH: Mark = (OLDER - 1) & !STATE;
/// Sets whose records have at most this many words are prefetched whole.
const SMALL_SET: usize = 24;

#[inline]
fn hash(line: Line) -> Mark {
    // The lowest bit is set, so that no line matches a free way.
    (line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 42) as Mark & HASH | (STATE + 1)
}

/// Ages the marks that are younger than `rank`.
#[inline(always)]
fn age(marks: &mut [Mark], rank: Mark) {
    for mark in marks {
        *mark += Mark::from(*mark < rank) * OLDER;
    }
}

#[inline(never)]
fn first_of_many(marks: &[Mark], part: Mark, value: Mark) -> Option<usize> {
    let (runs, rest) = marks.as_chunks::<16>();
    let mut runs = runs.iter().enumerate();
    let in_runs = runs.find_map(|(run, marks)| Some(16 * run + first_of(marks, part, value)?));
    in_runs.or_else(|| {
        Some(marks.len() - rest.len() + rest.iter().position(|mark| mark & part == value)?)
    })
}

/// The shape of an array. With no ways it holds any number of lines.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Geometry {
    pub spread: Spread,
    pub sets: u64,
    pub ways: u32,
}

pub(crate) type SetId = u32;
/// A line's place in the store.
pub(crate) type Slot = usize;

/// Where a line is, or would go.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub line: Line,
    pub set: SetId,
    pub slot: Option<Slot>,
}

pub(crate) struct Lines {
    index: SetIndex,
    ways: usize,
    /// The slots below this are the ways.
    array: usize,
    marks: Vec<Mark>,
    /// The free ways of each set.
    vacancies: Vec<u16>,
    /// For each slot, its line and then its fields.
    records: Vec<Word>,
    stride: usize,
    /// Lines that hold no way: in state 0 with fields, on their way out in an MSHR, or spilled.
    outside: HashMap<Line, Slot>,
    free_outside: Vec<Slot>,
    /// Lines that should hold a way but found their set full. Each takes the next that falls free.
    spilled: HashMap<SetId, Vec<Line>>,
    pub spills: u64,
    /// A step asks for the same line again and again.
    last: Cell<Found>,
    /// The latest line that was missed. A miss asks for it again after evicting another.
    absent: Cell<Found>,
}

const NOTHING: Found = Found {
    line: NO_LINE,
    set: 0,
    slot: None,
};

impl Lines {
    pub fn new(geometry: Geometry, width: usize) -> Self {
        let array = geometry.sets as usize * geometry.ways as usize;
        let ranks: Vec<_> = (0..geometry.ways).map(|way| way * OLDER).collect();
        Self {
            index: SetIndex::new(geometry.spread, geometry.sets),
            ways: geometry.ways as usize,
            array,
            marks: ranks.repeat(geometry.sets as usize),
            vacancies: vec![geometry.ways as u16; geometry.sets as usize],
            records: vec![0; array * (1 + width)],
            stride: 1 + width,
            outside: HashMap::default(),
            free_outside: Vec::new(),
            spilled: HashMap::default(),
            spills: 0,
            last: Cell::new(NOTHING),
            absent: Cell::new(NOTHING),
        }
    }

    #[inline(always)]
    pub fn find(&self, line: Line) -> Found {
        if self.last.get().line != line {
            self.search(line);
        }
        self.last.get()
    }

    /// The line in a way, which need then not be searched for.
    #[inline]
    pub fn find_in(&self, set: SetId, way: Slot) -> Found {
        let found = Found {
            line: self.line(way),
            set,
            slot: Some(way),
        };
        self.last.set(found);
        found
    }

    /// Leaves its answer in `last`.
    #[inline(never)]
    fn search(&self, line: Line) {
        if self.absent.get().line == line {
            return self.last.set(self.absent.get());
        }
        let set = self.set_of(line);
        let slot = match self.first_way(self.ways_of(set), HASH, hash(line)) {
            Some(way) if self.line(way) == line => Some(way),
            None if self.outside.is_empty() => None,
            alike => self.search_further(line, set, alike.is_some()),
        };
        let found = Found { line, set, slot };
        self.last.set(found);
        if slot.is_none() {
            self.absent.set(found);
        }
    }

    /// Looks outside the ways, and with `alike`, past another line that has the same hash.
    #[inline(never)]
    fn search_further(&self, line: Line, set: SetId, alike: bool) -> Option<Slot> {
        let holds = |&way: &Slot| self.state(way) != 0 && self.line(way) == line;
        let way = alike.then(|| self.ways_of(set).find(holds)).flatten();
        way.or_else(|| self.outside.get(&line).copied())
    }

    /// Gives the set's first way if [`Self::prefetch_way`] has more to load.
    #[inline(always)]
    pub fn prefetch_set(&self, line: Line) -> Option<Slot> {
        let ways = self.ways_of(self.set_of(line));
        prefetch_at(&self.marks, ways.start);
        prefetch_at(&self.marks, ways.end.wrapping_sub(1));
        if !(1..=SMALL_SET).contains(&(self.ways * self.stride)) {
            return Some(ways.start);
        }
        let (first, last) = (ways.start * self.stride, ways.end * self.stride - 1);
        for word in [first, first + 8, last] {
            prefetch_at(&self.records, word);
        }
        None
    }

    /// Prefetches the slot that a line has, or else the way that it is likely to take.
    #[inline(always)]
    pub fn prefetch_way(&self, line: Line, first: Slot) {
        let slot = if self.ways == 0 {
            let slot = self.outside.get(&line).copied();
            slot.inspect(|&slot| prefetch_at(&self.marks, slot))
        } else {
            let (ways, oldest) = (first..first + self.ways, (self.ways as Mark - 1) * OLDER);
            let way = self.first_way(ways.clone(), HASH, hash(line));
            way.or_else(|| self.first_way(ways, !(OLDER - 1), oldest))
        };
        if let Some(slot) = slot {
            prefetch_at(&self.records, slot * self.stride);
            prefetch_at(&self.records, (slot + 1) * self.stride - 1);
        }
    }

    #[inline(always)]
    fn set_of(&self, line: Line) -> SetId {
        self.index.of(line)
    }

    #[inline]
    fn ways_of(&self, set: SetId) -> Range<Slot> {
        set as usize * self.ways..(set as usize + 1) * self.ways
    }

    /// The first of `ways` whose mark has `value` in the bits of `part`.
    #[inline(always)]
    fn first_way(&self, ways: Range<Slot>, part: Mark, value: Mark) -> Option<Slot> {
        let marks = &self.marks[ways.clone()];
        let way = match (marks.try_into(), marks.try_into()) {
            (Ok(marks), _) => first_of::<4>(marks, part, value),
            (_, Ok(marks)) => first_of::<16>(marks, part, value),
            _ => first_of_many(marks, part, value),
        };
        way.map(|way| ways.start + way)
    }

    #[inline]
    fn free_way(&self, set: SetId) -> Option<Slot> {
        // Ways are first filled in the order in which they would be replaced.
        let oldest = (self.ways as Mark - 1) * OLDER;
        let way = self.first_way(self.ways_of(set), Mark::MAX, oldest);
        way.or_else(|| self.first_way(self.ways_of(set), STATE, 0))
    }

    #[inline]
    pub fn has_room(&self, set: SetId) -> bool {
        self.ways == 0 || self.vacancies[set as usize] > 0
    }

    #[inline]
    pub fn line(&self, slot: Slot) -> Line {
        self.records[slot * self.stride]
    }

    #[inline]
    pub fn state(&self, slot: Slot) -> StateId {
        (self.marks[slot] & STATE) as StateId
    }

    #[inline]
    pub fn state_of(&self, line: Line) -> StateId {
        self.find(line).slot.map_or(0, |slot| self.state(slot))
    }

    #[inline]
    pub fn fields(&self, slot: Slot) -> &[Word] {
        &self.records[slot * self.stride + 1..(slot + 1) * self.stride]
    }

    #[inline]
    pub fn fields_mut(&mut self, slot: Slot) -> &mut [Word] {
        &mut self.records[slot * self.stride + 1..(slot + 1) * self.stride]
    }

    /// Gives an absent line a free way, or else the least recently used. Gives the line that this
    /// drops, with its first field. It is for arrays whose lines are never outside the ways.
    #[inline]
    pub fn replace_oldest(
        &mut self,
        found: Found,
        state: StateId,
        fields: &[Word],
    ) -> Option<(Line, Word)> {
        if self.has_room(found.set) {
            self.put(found, state, fields, true);
            return None;
        }
        let (_, slot) = self.oldest(found.set, StateSet::MAX, u32::MAX)?;
        let victim = (self.line(slot), self.fields(slot)[0]);
        self.marks[slot] = self.marks[slot] & !(OLDER - 1) | hash(found.line) | state as Mark;
        self.records[slot * self.stride] = found.line;
        self.fields_mut(slot).copy_from_slice(fields);
        self.touch(found.set, slot);
        self.absent.set(NOTHING);
        self.last.set(Found {
            slot: Some(slot),
            ..found
        });
        Some(victim)
    }

    /// Makes a line the most recently used of its set.
    #[inline(always)]
    pub fn touch(&mut self, set: SetId, slot: Slot) {
        let rank = self.marks[slot] & !(OLDER - 1);
        if rank != 0 {
            let ways = self.ways_of(set);
            let marks = &mut self.marks[ways];
            // Known lengths become a few vector instructions.
            match marks.len() {
                4 => age(&mut marks[..4], rank),
                16 => age(&mut marks[..16], rank),
                _ => age(marks, rank),
            }
            self.marks[slot] -= rank;
        }
    }

    /// The least recently used line of a set that is in one of `states` and whose rank is below
    /// `below`, with its own rank.
    #[inline]
    pub fn oldest(&self, set: SetId, states: StateSet, below: u32) -> Option<(u32, Slot)> {
        (0..below.min(self.ways as u32)).rev().find_map(|rank| {
            let slot = self.first_way(self.ways_of(set), !(OLDER - 1), rank * OLDER)?;
            (states >> self.state(slot) & 1 == 1).then_some((rank, slot))
        })
    }

    pub fn in_states(&self, states: StateSet) -> impl Iterator<Item = Slot> {
        (0..self.marks.len()).filter(move |&slot| states >> self.state(slot) & 1 == 1)
    }

    /// Moves a line to a state, giving it a way or taking its way as need be. Only a line in a
    /// `settled` state seeks a way again after it has been put outside.
    #[inline(always)]
    pub fn put(&mut self, found: Found, state: StateId, fields: &[Word], settled: bool) {
        let stays = found.slot.filter(|&slot| {
            state != 0
                && (slot < self.array || self.ways == 0 || (!settled && self.state(slot) != 0))
        });
        let slot = match stays {
            Some(slot) => slot,
            None => {
                if let Some(slot) = found.slot {
                    self.remove(found, slot);
                }
                if state == 0 && fields.iter().all(|&field| field == 0) {
                    return self.last.set(Found {
                        slot: None,
                        ..found
                    });
                }
                self.insert(found, state != 0)
            }
        };
        self.marks[slot] = self.marks[slot] & !STATE | state as Mark;
        let record = &mut self.records[slot * self.stride + 1..];
        for (field, &value) in record.iter_mut().zip(fields) {
            *field = value;
        }
    }

    /// Takes away a line's way and keeps the line.
    pub fn put_outside(&mut self, found: Found) {
        if let Some(way) = found.slot.filter(|&slot| slot < self.array) {
            let slot = self.outside_slot(found.line);
            self.copy(way, slot);
            self.vacate(way, found.set);
        }
    }

    #[inline(never)]
    fn insert(&mut self, Found { line, set, .. }: Found, wants_way: bool) -> Slot {
        self.absent.set(NOTHING);
        let wants_way = wants_way && self.ways != 0;
        let way = wants_way.then(|| self.free_way(set)).flatten();
        let slot = way.unwrap_or_else(|| {
            if wants_way {
                self.spills += 1;
                self.spilled.entry(set).or_default().push(line);
            }
            self.outside_slot(line)
        });
        self.vacancies[set as usize] -= u16::from(way.is_some());
        self.records[slot * self.stride] = line;
        self.marks[slot] |= hash(line);
        self.touch(set, slot);
        self.last.set(Found {
            line,
            set,
            slot: Some(slot),
        });
        slot
    }

    fn outside_slot(&mut self, line: Line) -> Slot {
        let slot = self.free_outside.pop().unwrap_or_else(|| {
            self.marks.push(0);
            self.records.resize(self.marks.len() * self.stride, 0);
            self.marks.len() - 1
        });
        self.outside.insert(line, slot);
        slot
    }

    #[inline(never)]
    fn remove(&mut self, found: Found, slot: Slot) {
        if slot >= self.array {
            self.outside.remove(&found.line);
            self.free_outside.push(slot);
            if !self.spilled.is_empty() {
                self.unspill(found.set, |line| line == found.line);
            }
        }
        self.vacate(slot, found.set);
    }

    #[inline]
    fn vacate(&mut self, mut slot: Slot, set: SetId) {
        self.last.set(NOTHING);
        if slot < self.array
            && !self.spilled.is_empty()
            && let Some(line) = self.unspill(set, |_| true)
            && let Some(outside) = self.outside.remove(&line)
        {
            self.copy(outside, slot);
            self.free_outside.push(outside);
            slot = outside;
        }
        self.vacancies[set as usize] += u16::from(slot < self.array);
        self.marks[slot] &= !(OLDER - 1);
    }

    #[cold]
    fn unspill(&mut self, set: SetId, wanted: impl Fn(Line) -> bool) -> Option<Line> {
        let lines = self.spilled.get_mut(&set)?;
        let line = lines.swap_remove(lines.iter().position(|&line| wanted(line))?);
        if lines.is_empty() {
            self.spilled.remove(&set);
        }
        Some(line)
    }

    fn copy(&mut self, from: Slot, to: Slot) {
        self.marks[to] = self.marks[to] & !(OLDER - 1) | self.marks[from] & (OLDER - 1);
        let record = from * self.stride..(from + 1) * self.stride;
        self.records.copy_within(record, to * self.stride);
    }
}
