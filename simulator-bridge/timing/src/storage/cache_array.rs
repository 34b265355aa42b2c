//! A set-associative array with LRU replacement, for caches, directories and TLBs.
//!
//! A hash table beside the ways holds the lines that have state but no way.

use std::cell::Cell;
use std::ops::Range;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;
use wide::i32x4;

use super::prefetch::prefetch_at;
use crate::binding::address::{Geometry, NO_LINE, SetIndex};
use crate::hash::GOLDEN_RATIO;

/// A partial tag, small enough that a set of 16 ways is searched in one 64-byte load. From the top
/// bit it has the entry's LRU rank, a hash of its line, and its state, which is 0 for a free way.
type Tag = u32;
const STATE: Tag = (1 << 6) - 1;
const OLDER: Tag = 1 << 22;
const HASH: Tag = (OLDER - 1) & !STATE;
/// Sets whose records have at most this many words are prefetched whole.
const SMALL_SET: usize = 24;

fn hash(line: Line) -> Tag {
    // The lowest bit is set, so that no line matches a free way.
    (line.wrapping_mul(GOLDEN_RATIO) >> 42) as Tag & HASH | (STATE + 1)
}

/// Moves each tag that is more recent than `rank` one step towards least recently used.
#[inline(always)]
fn age(tags: &mut [Tag], rank: Tag) {
    for tag in tags {
        *tag += Tag::from(*tag < rank) * OLDER;
    }
}

/// The first of `tags` that has `value` in the bits of `part`. `N` is a multiple of 4, up to 32.
/// The compares are explicit SIMD because the compiler does not vectorise the plain loop.
#[inline(always)]
fn first_match<const N: usize>(tags: &[Tag; N], part: Tag, value: Tag) -> Option<usize> {
    let mut hits = 0;
    for (index, four) in tags.as_chunks::<4>().0.iter().enumerate() {
        let parts = i32x4::from_array(four.map(|tag| tag as i32)) & i32x4::splat(part as i32);
        hits |= parts.simd_eq(i32x4::splat(value as i32)).to_bitmask() << (4 * index);
    }
    (hits != 0).then(|| hits.trailing_zeros() as usize)
}

#[inline(never)]
fn first_match_among_many(tags: &[Tag], part: Tag, value: Tag) -> Option<usize> {
    let (runs, rest) = tags.as_chunks::<16>();
    let mut runs = runs.iter().enumerate();
    let in_runs = runs.find_map(|(run, tags)| Some(16 * run + first_match(tags, part, value)?));
    in_runs.or_else(|| {
        Some(tags.len() - rest.len() + rest.iter().position(|tag| tag & part == value)?)
    })
}

pub(crate) type SetId = u32;
/// The index of an entry: a way, or one of the entries outside the ways.
pub(crate) type EntryId = usize;

/// The result of a lookup: the line's set, and its entry if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub line: Line,
    pub set: SetId,
    pub entry: Option<EntryId>,
}

pub(crate) struct CacheArray {
    index: SetIndex,
    /// Clears the bits in which the lines of one entry differ.
    entry_mask: Line,
    ways: usize,
    /// The number of ways in all sets. The entries from here on are outside the ways.
    array: usize,
    tags: Vec<Tag>,
    /// The number of free ways in each set.
    vacancies: Vec<u16>,
    /// For each entry, its line and then its fields.
    records: Vec<Word>,
    stride: usize,
    /// The lines that hold no way: those in state 0 with fields, those being evicted from an MSHR,
    /// and all those of an array that has no ways.
    outside: HashMap<Line, EntryId>,
    free_outside: Vec<EntryId>,
    /// The latest lookup, cached because a handler asks for the same line many times.
    last: Cell<Location>,
    /// The latest miss, cached because the line is looked up again after a victim is evicted.
    absent: Cell<Location>,
}

impl Location {
    /// The location of an event that has no line.
    pub const NONE: Self = Self {
        line: NO_LINE,
        set: 0,
        entry: None,
    };
}

impl CacheArray {
    pub fn new(geometry: Geometry, width: usize) -> Self {
        let array = geometry.sets as usize * geometry.ways as usize;
        let ranks: Vec<_> = (0..geometry.ways).map(|way| way * OLDER).collect();
        Self {
            index: SetIndex::new(geometry),
            entry_mask: Line::MAX << geometry.bank_map.entry_shift,
            ways: geometry.ways as usize,
            array,
            tags: ranks.repeat(geometry.sets as usize),
            vacancies: vec![geometry.ways as u16; geometry.sets as usize],
            records: vec![0; array * (1 + width)],
            stride: 1 + width,
            outside: HashMap::default(),
            free_outside: Vec::new(),
            last: Cell::new(Location::NONE),
            absent: Cell::new(Location::NONE),
        }
    }

    /// The most lines that have been outside the ways at once.
    pub fn most_outside(&self) -> u64 {
        (self.tags.len() - self.array) as u64
    }

    /// The lines that are in the ways or outside them.
    pub fn held(&self) -> u64 {
        let vacant: usize = self.vacancies.iter().map(|&it| usize::from(it)).sum();
        (self.array - vacant + self.outside.len()) as u64
    }

    /// The line under which the array keeps `line`: the first of its region, if those share an entry.
    #[inline(always)]
    pub fn entry_of(&self, line: Line) -> Line {
        line & self.entry_mask
    }

    #[inline(always)]
    pub fn find(&self, line: Line) -> Location {
        let line = self.entry_of(line);
        if self.last.get().line != line {
            self.search(line);
        }
        self.last.get()
    }

    /// The location of the line in a known way, which saves searching for that line next.
    pub fn find_in(&self, set: SetId, way: EntryId) -> Location {
        let location = Location {
            line: self.line(way),
            set,
            entry: Some(way),
        };
        self.last.set(location);
        location
    }

    /// Searches for a line, and leaves the result in `last`.
    #[inline(never)]
    fn search(&self, line: Line) {
        if self.absent.get().line == line {
            return self.last.set(self.absent.get());
        }
        let set = self.set_of(line);
        let entry = match self.first_way(self.ways_of(set), HASH, hash(line)) {
            Some(way) if self.line(way) == line => Some(way),
            None if self.outside.is_empty() => None,
            collided => self.search_further(line, set, collided.is_some()),
        };
        let location = Location { line, set, entry };
        self.last.set(location);
        if entry.is_none() {
            self.absent.set(location);
        }
    }

    /// Searches outside the ways. If another line `collided` on the hash, first compares whole
    /// lines.
    #[inline(never)]
    fn search_further(&self, line: Line, set: SetId, collided: bool) -> Option<EntryId> {
        let holds = |&way: &EntryId| self.state(way) != 0 && self.line(way) == line;
        let way = collided.then(|| self.ways_of(set).find(holds)).flatten();
        way.or_else(|| self.outside.get(&line).copied())
    }

    /// Prefetches the tags of a line's set, and the records of a small set. For a larger set it
    /// gives the first way, to pass to [`Self::prefetch_way`].
    #[inline(always)]
    pub fn prefetch_set(&self, line: Line) -> Option<EntryId> {
        let ways = self.ways_of(self.set_of(line));
        prefetch_at(&self.tags, ways.start);
        prefetch_at(&self.tags, ways.end.wrapping_sub(1));
        if !(1..=SMALL_SET).contains(&(self.ways * self.stride)) {
            return Some(ways.start);
        }
        let (first, last) = (ways.start * self.stride, ways.end * self.stride - 1);
        for word in [first, first + 8, last] {
            prefetch_at(&self.records, word);
        }
        None
    }

    /// Prefetches the entry that a line has, or else the way that it is likely to take.
    #[inline(always)]
    pub fn prefetch_way(&self, line: Line, first: EntryId) {
        let entry = if self.ways == 0 {
            let entry = self.outside.get(&line).copied();
            entry.inspect(|&entry| prefetch_at(&self.tags, entry))
        } else {
            let (ways, oldest) = (first..first + self.ways, (self.ways as Tag - 1) * OLDER);
            let way = self.first_way(ways.clone(), HASH, hash(line));
            way.or_else(|| self.first_way(ways, !(OLDER - 1), oldest))
        };
        if let Some(entry) = entry {
            prefetch_at(&self.records, entry * self.stride);
            prefetch_at(&self.records, (entry + 1) * self.stride - 1);
        }
    }

    #[inline(always)]
    fn set_of(&self, line: Line) -> SetId {
        self.index.of(line)
    }

    fn ways_of(&self, set: SetId) -> Range<EntryId> {
        set as usize * self.ways..(set as usize + 1) * self.ways
    }

    /// The first of `ways` whose tag has `value` in the bits of `part`.
    #[inline(always)]
    fn first_way(&self, ways: Range<EntryId>, part: Tag, value: Tag) -> Option<EntryId> {
        let tags = &self.tags[ways.clone()];
        let way = match (tags.try_into(), tags.try_into()) {
            (Ok(tags), _) => first_match::<4>(tags, part, value),
            (_, Ok(tags)) => first_match::<16>(tags, part, value),
            _ => first_match_among_many(tags, part, value),
        };
        way.map(|way| ways.start + way)
    }

    fn free_way(&self, set: SetId) -> Option<EntryId> {
        // Ways are first filled in the order in which they would be replaced.
        let oldest = (self.ways as Tag - 1) * OLDER;
        let way = self.first_way(self.ways_of(set), Tag::MAX, oldest);
        way.or_else(|| self.first_way(self.ways_of(set), STATE, 0))
    }

    pub fn has_room(&self, set: SetId) -> bool {
        self.ways == 0 || self.vacancies[set as usize] > 0
    }

    /// The free ways of a set, or `None` if the array has no ways and so takes any line.
    pub fn vacancies(&self, set: SetId) -> Option<u32> {
        (self.ways != 0).then(|| self.vacancies[set as usize].into())
    }

    pub fn is_way(&self, entry: EntryId) -> bool {
        entry < self.array
    }

    /// How many of a set's ways are in `state`.
    pub fn count_in(&self, set: SetId, state: StateId) -> u32 {
        let tags = self.tags[self.ways_of(set)].iter();
        tags.map(|tag| u32::from(tag & STATE == state as Tag)).sum()
    }

    pub fn line(&self, entry: EntryId) -> Line {
        self.records[entry * self.stride]
    }

    pub fn state(&self, entry: EntryId) -> StateId {
        (self.tags[entry] & STATE) as StateId
    }

    pub fn state_of(&self, line: Line) -> StateId {
        self.find(line).entry.map_or(0, |entry| self.state(entry))
    }

    pub fn fields(&self, entry: EntryId) -> &[Word] {
        &self.records[entry * self.stride + 1..(entry + 1) * self.stride]
    }

    /// Changes the state of an entry, from and to one other than the first, and gives its fields.
    pub fn rewrite(&mut self, entry: EntryId, state: StateId) -> &mut [Word] {
        self.tags[entry] = self.tags[entry] & !STATE | state as Tag;
        &mut self.records[entry * self.stride + 1..(entry + 1) * self.stride]
    }

    /// Inserts an absent line, replacing the least recently used if its set is full. The array must
    /// never have lines outside the ways.
    pub fn replace_oldest(&mut self, location: Location, state: StateId, fields: &[Word]) {
        let victim = (!self.has_room(location.set))
            .then(|| self.oldest(location.set, StateSet::MAX, u32::MAX))
            .flatten();
        let Some((_, entry)) = victim else {
            return self.put(location, state, fields);
        };
        self.tags[entry] = self.tags[entry] & !(OLDER - 1) | hash(location.line);
        self.records[entry * self.stride] = location.line;
        self.rewrite(entry, state).copy_from_slice(fields);
        self.touch(location.set, entry);
        self.absent.set(Location::NONE);
        self.last.set(Location {
            entry: Some(entry),
            ..location
        });
    }

    /// Makes a line the most recently used of its set.
    #[inline(always)]
    pub fn touch(&mut self, set: SetId, entry: EntryId) {
        let rank = self.tags[entry] & !(OLDER - 1);
        if rank != 0 {
            let ways = self.ways_of(set);
            let tags = &mut self.tags[ways];
            // With a constant length, the loop compiles to a few vector instructions.
            match tags.len() {
                4 => age(&mut tags[..4], rank),
                16 => age(&mut tags[..16], rank),
                _ => age(tags, rank),
            }
            self.tags[entry] -= rank;
        }
    }

    /// The rank and the entry of the least recently used line of a set, among those that are in one
    /// of `states` and have a rank below `below`.
    pub fn oldest(&self, set: SetId, states: StateSet, below: u32) -> Option<(u32, EntryId)> {
        (0..below.min(self.ways as u32)).rev().find_map(|rank| {
            let entry = self.first_way(self.ways_of(set), !(OLDER - 1), rank * OLDER)?;
            (states >> self.state(entry) & 1 == 1).then_some((rank, entry))
        })
    }

    pub fn in_states(&self, states: StateSet) -> impl Iterator<Item = EntryId> {
        (0..self.tags.len()).filter(move |&entry| states >> self.state(entry) & 1 == 1)
    }

    /// Sets a line's state and fields, allocating or freeing its way as the state requires. A line
    /// that leaves the first state must find a free way.
    #[inline(always)]
    pub fn put(&mut self, location: Location, state: StateId, fields: &[Word]) {
        let stays = location.entry.filter(|&entry| {
            state != 0 && (entry < self.array || self.ways == 0 || self.state(entry) != 0)
        });
        let entry = match stays {
            Some(entry) => entry,
            None => {
                if let Some(entry) = location.entry {
                    self.remove(location, entry);
                }
                if state == 0 && fields.iter().all(|&field| field == 0) {
                    return self.last.set(Location {
                        entry: None,
                        ..location
                    });
                }
                self.insert(location, state != 0)
            }
        };
        self.tags[entry] = self.tags[entry] & !STATE | state as Tag;
        let record = &mut self.records[entry * self.stride + 1..];
        for (field, &value) in record.iter_mut().zip(fields) {
            *field = value;
        }
    }

    /// Frees a line's way, and keeps the line outside the ways.
    pub fn put_outside(&mut self, location: Location) {
        if let Some(way) = location.entry.filter(|&entry| entry < self.array) {
            let entry = self.outside_entry(location.line);
            self.copy(way, entry);
            self.vacate(way, location.set);
        }
    }

    #[inline(never)]
    fn insert(&mut self, Location { line, set, .. }: Location, wants_way: bool) -> EntryId {
        self.absent.set(Location::NONE);
        let entry = if wants_way && self.ways != 0 {
            self.vacancies[set as usize] -= 1;
            self.free_way(set).expect("admission has made room")
        } else {
            self.outside_entry(line)
        };
        self.records[entry * self.stride] = line;
        self.tags[entry] |= hash(line);
        self.touch(set, entry);
        self.last.set(Location {
            line,
            set,
            entry: Some(entry),
        });
        entry
    }

    fn outside_entry(&mut self, line: Line) -> EntryId {
        let entry = self.free_outside.pop().unwrap_or_else(|| {
            self.tags.push(0);
            self.records.resize(self.tags.len() * self.stride, 0);
            self.tags.len() - 1
        });
        self.outside.insert(line, entry);
        entry
    }

    #[inline(never)]
    fn remove(&mut self, location: Location, entry: EntryId) {
        if entry >= self.array {
            self.outside.remove(&location.line);
            self.free_outside.push(entry);
        }
        self.vacate(entry, location.set);
    }

    fn vacate(&mut self, entry: EntryId, set: SetId) {
        self.last.set(Location::NONE);
        self.vacancies[set as usize] += u16::from(entry < self.array);
        self.tags[entry] &= !(OLDER - 1);
    }

    fn copy(&mut self, from: EntryId, to: EntryId) {
        self.tags[to] = self.tags[to] & !(OLDER - 1) | self.tags[from] & (OLDER - 1);
        let record = from * self.stride..(from + 1) * self.stride;
        self.records.copy_within(record, to * self.stride);
    }
}
