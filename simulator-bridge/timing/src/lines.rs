//! The lines of one controller: a set-associative array, and a table for those that hold no way.

use std::cell::Cell;
use std::ops::Range;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;

use crate::address::{Divisor, NO_LINE, Spread};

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

impl Found {
    /// The line in another way of the same set.
    #[inline]
    pub fn neighbour(self, lines: &Lines, slot: Slot) -> Self {
        Self {
            line: lines.line(slot),
            set: self.set,
            slot: Some(slot),
        }
    }
}

pub(crate) struct Lines {
    spread: Spread,
    sets: Divisor,
    ways: usize,
    /// The slots below this are the ways.
    array: usize,
    width: usize,
    tags: Vec<Line>,
    /// The time of last use, above the state in the low byte. A free slot has 0.
    marks: Vec<u64>,
    fields: Vec<Word>,
    uses: u64,
    /// Lines that hold no way: in state 0 with fields, on their way out in an MSHR, or spilled.
    outside: HashMap<Line, Slot>,
    free_outside: Vec<Slot>,
    /// Lines that should hold a way but found their set full. Each takes the next that falls free.
    spilled: HashMap<SetId, Vec<Line>>,
    pub spills: u64,
    /// A step asks for the same line again and again.
    last: Cell<Found>,
}

const NOTHING: Found = Found {
    line: NO_LINE,
    set: 0,
    slot: None,
};

impl Lines {
    pub fn new(geometry: Geometry, width: usize) -> Self {
        let array = geometry.sets as usize * geometry.ways as usize;
        Self {
            spread: geometry.spread,
            sets: Divisor::new(geometry.sets),
            ways: geometry.ways as usize,
            array,
            width,
            tags: vec![NO_LINE; array],
            marks: vec![0; array],
            fields: vec![0; array * width],
            uses: 0,
            outside: HashMap::default(),
            free_outside: Vec::new(),
            spilled: HashMap::default(),
            spills: 0,
            last: Cell::new(NOTHING),
        }
    }

    #[inline]
    pub fn find(&self, line: Line) -> Found {
        let last = self.last.get();
        if last.line == line {
            return last;
        }
        self.search(line)
    }

    fn search(&self, line: Line) -> Found {
        let set = self.sets.divide(self.spread.locate(line).1).1 as SetId;
        let slot = self.way_of(set, line).or_else(|| {
            let any = !self.outside.is_empty();
            any.then(|| self.outside.get(&line).copied())?
        });
        let found = Found { line, set, slot };
        self.last.set(found);
        found
    }

    #[inline]
    fn ways_of(&self, set: SetId) -> Range<Slot> {
        set as usize * self.ways..(set as usize + 1) * self.ways
    }

    #[inline]
    fn way_of(&self, set: SetId, line: Line) -> Option<Slot> {
        let ways = self.ways_of(set);
        let way = self.tags[ways.clone()].iter().position(|&tag| tag == line);
        way.map(|way| ways.start + way)
    }

    #[inline]
    pub fn has_room(&self, set: SetId) -> bool {
        self.ways == 0 || self.way_of(set, NO_LINE).is_some()
    }

    #[inline]
    pub fn line(&self, slot: Slot) -> Line {
        self.tags[slot]
    }

    #[inline]
    pub fn state(&self, slot: Slot) -> StateId {
        (self.marks[slot] & 0xff) as StateId
    }

    #[inline]
    pub fn state_of(&self, line: Line) -> StateId {
        self.find(line).slot.map_or(0, |slot| self.state(slot))
    }

    #[inline]
    pub fn fields(&self, slot: Slot) -> &[Word] {
        &self.fields[slot * self.width..][..self.width]
    }

    #[inline]
    pub fn fields_mut(&mut self, slot: Slot) -> &mut [Word] {
        &mut self.fields[slot * self.width..][..self.width]
    }

    /// Makes a line the most recently used.
    #[inline]
    pub fn touch(&mut self, slot: Slot) {
        self.uses += 1 << 8;
        self.marks[slot] = self.uses | self.marks[slot] & 0xff;
    }

    /// The least recently used line of a set that is in one of `states` and whose rank is above
    /// `above`, with its own rank.
    #[inline]
    pub fn oldest(&self, set: SetId, states: StateSet, above: u64) -> Option<(u64, Slot)> {
        let ways = self.ways_of(set);
        let mut best = (u64::MAX, 0);
        for (&mark, slot) in self.marks[ways.clone()].iter().zip(ways) {
            let eligible = mark > above && states >> (mark & 63) & 1 == 1;
            if eligible && mark < best.0 {
                best = (mark, slot);
            }
        }
        (best.0 != u64::MAX).then_some(best)
    }

    pub fn in_states(&self, states: StateSet) -> impl Iterator<Item = Slot> {
        (0..self.marks.len()).filter(move |&slot| states >> self.state(slot) & 1 == 1)
    }

    /// Moves a line to a state, giving it a way or taking its way as need be. Only a line in a
    /// `settled` state seeks a way again after it has been put outside.
    #[inline]
    pub fn put(&mut self, found: Found, state: StateId, fields: &[Word], settled: bool) {
        let stays = found.slot.filter(|&slot| {
            state != 0
                && (slot < self.array || self.ways == 0 || (!settled && self.state(slot) != 0))
        });
        let slot = match stays {
            Some(slot) => slot,
            None => {
                self.remove(found);
                if state == 0 && fields.iter().all(|&field| field == 0) {
                    return;
                }
                self.insert(found, state != 0)
            }
        };
        self.marks[slot] = self.marks[slot] & !0xff | state as u64;
        for (field, &value) in self.fields_mut(slot).iter_mut().zip(fields) {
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

    fn insert(&mut self, Found { line, set, .. }: Found, wants_way: bool) -> Slot {
        let wants_way = wants_way && self.ways != 0;
        let way = wants_way.then(|| self.way_of(set, NO_LINE)).flatten();
        let slot = way.unwrap_or_else(|| {
            if wants_way {
                self.spills += 1;
                self.spilled.entry(set).or_default().push(line);
            }
            self.outside_slot(line)
        });
        self.tags[slot] = line;
        self.touch(slot);
        self.last.set(Found {
            line,
            set,
            slot: Some(slot),
        });
        slot
    }

    fn outside_slot(&mut self, line: Line) -> Slot {
        let slot = self.free_outside.pop().unwrap_or_else(|| {
            self.tags.push(NO_LINE);
            self.marks.push(0);
            self.fields.resize(self.tags.len() * self.width, 0);
            self.tags.len() - 1
        });
        self.outside.insert(line, slot);
        slot
    }

    #[inline]
    fn remove(&mut self, found: Found) {
        let Some(slot) = found.slot else { return };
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
        self.tags[slot] = NO_LINE;
        self.marks[slot] = 0;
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
        self.tags[to] = self.tags[from];
        self.marks[to] = self.marks[from];
        let fields = from * self.width..(from + 1) * self.width;
        self.fields.copy_within(fields, to * self.width);
    }
}
