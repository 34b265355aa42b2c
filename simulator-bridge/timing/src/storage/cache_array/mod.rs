//! A set-associative array with LRU replacement, for caches and directories.
//!
//! Each entry has a tag and a record. Sets are padded so that one either lies within a group of tags
//! or fills whole groups, and is then *wide*. A hash table beside the ways holds the lines that have
//! state but no way.

mod placement;
mod recency;
mod tags;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;

use super::huge_pages::{self, HugeVec};
use super::prefetch::prefetch_at;
use super::table::Table;
use crate::binding::address::{Geometry, NO_LINE, SetIndex};
use crate::binding::plan::SHORT_RECORD;
use recency::{FIRST_ORDER, Neighbours};
use tags::{FREE, LANES, NO_WAY, TagGroup, hash};

/// The groups of entries outside the ways for which an array has room at first.
const SPARE_GROUPS: u32 = 4;

/// Copies a few words, which is quicker one by one than through a call of `memcpy`.
#[inline(always)]
pub(crate) fn copy_words(to: &mut [Word], from: &[Word]) {
    match *from {
        [] => {}
        [a] => to[0] = a,
        [a, b] => to[..2].copy_from_slice(&[a, b]),
        [a, b, c] => to[..3].copy_from_slice(&[a, b, c]),
        _ => to[..from.len()].copy_from_slice(from),
    }
}

pub(crate) type SetId = u32;
/// The index of an entry: a way, or one of the entries outside the ways.
pub(crate) type EntryId = u32;

/// The result of a lookup: the line's set and its state, and its entry if it has one.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub line: Line,
    pub set: SetId,
    pub entry: Option<EntryId>,
    state: u32,
}

impl Location {
    /// The location of an event that has no line.
    pub const NONE: Self = Self {
        line: NO_LINE,
        set: 0,
        entry: None,
        state: 0,
    };

    #[inline(always)]
    pub fn state(&self) -> StateId {
        self.state as StateId
    }
}

/// It is small, since a run has hundreds and reads a different one in each step.
#[repr(C)]
pub(crate) struct CacheArray {
    tags: Table<TagGroup>,
    /// For each entry, its line and then its fields. A few spare words follow the last.
    records: HugeVec<Word>,
    /// Clears the bits in which the lines of one entry differ.
    entry_mask: Line,
    stride: u32,
    /// The entries from one set to the next.
    span: u16,
    /// The mask of the lanes that a set has in its first group, if it begins that group.
    lanes: u16,
    ways: u16,
    /// Whether a line may be elsewhere than in the first group of its set.
    is_scattered: bool,
    /// The entries from here on are outside the ways.
    array: EntryId,
    /// The ways that hold a line.
    taken: u32,
    most_outside: u32,
    index: SetIndex,
    rest: Box<Rest>,
}

/// The parts that most arrays do without.
struct Rest {
    /// The order of use in wide sets, by entry.
    lists: HugeVec<Neighbours>,
    /// The lines that hold no way: those in state 0 with fields, those being evicted from an MSHR,
    /// and all those of an array that has no ways.
    outside: HashMap<Line, EntryId>,
    free_outside: Vec<EntryId>,
}

impl CacheArray {
    pub fn new(geometry: Geometry, width: usize) -> Self {
        let (ways, span) = match geometry.ways {
            ways @ 1..LANES => (ways, ways.next_power_of_two()),
            ways => (ways, ways.next_multiple_of(LANES)),
        };
        let array = (geometry.sets as u32 * span).max(1).next_multiple_of(LANES);
        let (is_wide, period) = (span > LANES, span.max(LANES));
        let is_way = |entry: u32| entry % span.max(1) < ways;
        let group = |first: u32| TagGroup {
            hashes: std::array::from_fn(|lane| match is_way(first + lane as u32) {
                true => FREE,
                false => NO_WAY,
            }),
            order: if is_wide { 0 } else { FIRST_ORDER },
            ..TagGroup::default()
        };
        let pattern = Vec::from_iter((0..period).step_by(LANES as usize).map(group));
        let tags = (0..(array / LANES) as usize).map(|index| pattern[index % pattern.len()]);
        let listed = 0..u32::from(is_wide) * array;
        // Growing would copy all the records, so there is room for a few entries outside its ways.
        let room = (array + SPARE_GROUPS * LANES) as usize;
        Self {
            tags: Table::of(tags),
            records: huge_pages::zeros(room * (1 + width) + SHORT_RECORD),
            entry_mask: Line::MAX << geometry.bank_map.entry_shift,
            stride: 1 + width as u32,
            span: u16::try_from(span).expect("a system's ways are limited"),
            lanes: ((1u32 << span.min(LANES)) - 1) as u16,
            ways: ways as u16,
            is_scattered: is_wide,
            array,
            taken: 0,
            most_outside: 0,
            index: SetIndex::new(geometry),
            rest: Box::new(Rest {
                lists: huge_pages::collect(listed.map(|it| Neighbours::at_first(it % span, ways))),
                outside: HashMap::default(),
                free_outside: Vec::new(),
            }),
        }
    }

    #[inline(always)]
    fn ways(&self) -> u32 {
        self.ways.into()
    }

    #[inline(always)]
    fn is_wide(&self) -> bool {
        self.span > LANES as u16
    }

    #[inline(always)]
    fn first_way(&self, set: SetId) -> EntryId {
        set * u32::from(self.span)
    }

    /// The index of the word at which an entry's record begins.
    #[inline(always)]
    fn start_of(&self, entry: EntryId) -> usize {
        entry as usize * self.stride as usize
    }

    /// The lanes that have a hash, among those of a set in its first group.
    #[inline(always)]
    fn lanes_with(&self, set: SetId, hash: u8) -> u32 {
        let first = self.first_way(set);
        let group = &self.tags[first / LANES];
        group.with_hash(hash) & u32::from(self.lanes) << (first % LANES)
    }

    /// The first way of a set that has a hash, among those that it `accepts`.
    #[inline(always)]
    fn way_with(&self, set: SetId, hash: u8, accepts: impl Fn(EntryId) -> bool) -> Option<EntryId> {
        let (first, end) = (self.first_way(set), self.first_way(set) + self.ways());
        let mut base = first / LANES * LANES;
        while base < end {
            // The groups that fill a word are searched together, so that their loads overlap.
            let groups =
                (base / LANES) as usize..end.min(base + u64::BITS).div_ceil(LANES) as usize;
            let groups = self.tags.items()[groups].iter().rev();
            let mut lanes = groups.fold(0, |all: u64, it| {
                all << LANES | u64::from(it.with_hash(hash))
            });
            if !self.is_wide() {
                lanes &= u64::from(self.lanes) << (first % LANES);
            }
            while lanes != 0 {
                let way = base + lanes.trailing_zeros();
                if accepts(way) {
                    return Some(way);
                }
                lanes &= lanes - 1;
            }
            base += u64::BITS;
        }
        None
    }

    /// Whether it has no ways and no line outside them, as that of a machine with one state.
    #[inline(always)]
    pub fn is_void(&self) -> bool {
        self.ways == 0 && !self.is_scattered
    }

    /// The most lines that have been outside the ways at once.
    pub fn most_outside(&self) -> u64 {
        self.most_outside.into()
    }

    /// The lines that are in the ways or outside them.
    pub fn held(&self) -> u64 {
        u64::from(self.taken) + self.rest.outside.len() as u64
    }

    /// The line under which the array keeps `line`: the first of its region, if those share an entry.
    #[inline(always)]
    pub fn entry_of(&self, line: Line) -> Line {
        line & self.entry_mask
    }

    #[inline(always)]
    pub fn set_of(&self, line: Line) -> SetId {
        self.index.of(line)
    }

    #[inline(always)]
    pub fn find(&self, line: Line) -> Location {
        self.find_in(self.set_of(line), line)
    }

    /// The location of a line that is known not to be in the array.
    #[inline(always)]
    pub fn absent(&self, line: Line) -> Location {
        self.absent_from(self.set_of(line), line)
    }

    #[inline(always)]
    pub fn absent_from(&self, set: SetId, line: Line) -> Location {
        Location {
            line: self.entry_of(line),
            set,
            ..Location::NONE
        }
    }

    /// Looks up a line whose set is known.
    #[inline(always)]
    pub fn find_in(&self, set: SetId, line: Line) -> Location {
        let line = self.entry_of(line);
        let hits = self.lanes_with(set, hash(line));
        let way = self.first_way(set) / LANES * LANES + hits.trailing_zeros() % LANES;
        let (entry, state) = if hits != 0 && self.line(way) == line {
            (Some(way), self.state(way))
        } else if hits != 0 || self.is_scattered {
            let entry = self.search_further(set, line);
            (entry, entry.map_or(0, |entry| self.state(entry)))
        } else {
            (None, 0)
        };
        Location {
            line,
            set,
            entry,
            state: state as u32,
        }
    }

    /// Searches the whole set, and then outside the ways.
    #[cold]
    fn search_further(&self, set: SetId, line: Line) -> Option<EntryId> {
        let way = self.way_with(set, hash(line), |way| self.line(way) == line);
        way.or_else(|| (self.most_outside != 0).then(|| self.rest.outside.get(&line).copied())?)
    }

    /// The location of the line that is in a way.
    #[inline(always)]
    pub fn locate_way(&self, set: SetId, way: EntryId) -> Location {
        Location {
            line: self.line(way),
            set,
            entry: Some(way),
            state: self.state(way) as u32,
        }
    }

    #[inline(always)]
    pub fn prefetch_tags(&self, set: SetId) {
        self.tags.prefetch(self.first_way(set) / LANES);
    }

    /// Prefetches the tags of a set, and its records if those are few.
    #[inline(always)]
    pub fn prefetch_set(&self, set: SetId) {
        self.prefetch_tags(set);
        let (start, words) = (
            self.start_of(self.first_way(set)),
            self.start_of(self.span.into()),
        );
        if words <= 32 {
            for word in [0, words / 3, words * 2 / 3, words.wrapping_sub(1)] {
                prefetch_at(&self.records, start.wrapping_add(word));
            }
        }
    }

    /// Prefetches the record of the way that a line has, or else of the one that it is likely to take.
    #[inline(always)]
    pub fn prefetch_way(&self, set: SetId, line: Line) {
        let (first, hits) = (self.first_way(set), self.lanes_with(set, hash(line)));
        let oldest = self.tags[first / LANES].lane_at(first + self.ways() + LANES - 1);
        let lane = (hits | 1 << (LANES + oldest)).trailing_zeros() % LANES;
        let start = self.start_of(first / LANES * LANES + lane);
        prefetch_at(&self.records, start);
        prefetch_at(&self.records, start + SHORT_RECORD);
    }

    pub fn is_way(&self, entry: EntryId) -> bool {
        entry < self.array
    }

    /// How many of a set's ways are in `state`.
    pub fn count_in(&self, set: SetId, state: StateId) -> u32 {
        let ways = self.first_way(set)..self.first_way(set) + self.ways();
        ways.map(|way| u32::from(self.state(way) == state)).sum()
    }

    #[inline(always)]
    pub fn line(&self, entry: EntryId) -> Line {
        self.records[self.start_of(entry)]
    }

    #[inline(always)]
    pub fn state(&self, entry: EntryId) -> StateId {
        self.tags[entry / LANES].states[(entry % LANES) as usize].into()
    }

    pub fn state_of(&self, line: Line) -> StateId {
        self.find(line).state()
    }

    #[inline(always)]
    pub fn fields(&self, entry: EntryId) -> &[Word] {
        let start = self.start_of(entry);
        &self.records[start + 1..start + self.stride as usize]
    }

    /// An entry's fields and whatever lies after them, which is quicker to give than the fields alone.
    #[inline(always)]
    pub fn fields_onward(&self, entry: EntryId) -> &[Word] {
        &self.records[self.start_of(entry) + 1..]
    }

    /// The words at which an entry's fields begin, however many it has.
    #[inline(always)]
    pub fn first_fields(&self, entry: EntryId) -> &[Word] {
        let start = self.start_of(entry) + 1;
        &self.records[start..start + SHORT_RECORD]
    }

    #[inline(always)]
    pub fn last_field(&self, entry: EntryId) -> Word {
        self.records[self.start_of(entry + 1) - 1]
    }

    /// Changes the last field of an entry, whatever its state.
    #[inline(always)]
    pub fn set_last_field(&mut self, entry: EntryId, value: Word) {
        let index = self.start_of(entry + 1) - 1;
        self.records[index] = value;
    }

    /// Changes the state of an entry, from and to one other than the first, and gives its fields.
    #[inline(always)]
    pub fn rewrite(&mut self, entry: EntryId, state: StateId) -> &mut [Word] {
        self.tags[entry / LANES].states[(entry % LANES) as usize] = state as u8;
        let start = self.start_of(entry);
        &mut self.records[start + 1..start + self.stride as usize]
    }

    /// Calls `visit` with each line that has an entry in one of `states`, in the order of the entries.
    pub fn for_each_in(&self, states: StateSet, mut visit: impl FnMut(Line)) {
        let firsts = (0..self.array + self.most_outside).step_by(LANES as usize);
        for (first, group) in firsts.zip(self.tags.items()) {
            let mut held = !(group.with_hash(FREE) | group.with_hash(NO_WAY)) as u16;
            while held != 0 {
                let lane = held.trailing_zeros() % LANES;
                if states >> group.states[lane as usize] & 1 == 1 {
                    visit(self.line(first + lane));
                }
                held &= held - 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::binding::address::BankMap;

    /// The ways include fewer than a group, a whole one, and several, with and without padding.
    #[test]
    fn an_array_of_any_shape_keeps_its_sets_in_lru_order() {
        const SETS: u64 = 3;
        for ways in [1, 3, 4, 8, 16, 20, 64, 70] {
            let geometry = Geometry {
                bank_map: BankMap::one_bank(),
                sets: SETS,
                ways,
                index: crate::config::arrays::Index::Linear,
            };
            let (mut array, mut rng) = (CacheArray::new(geometry, 1), fastrand::Rng::with_seed(1));
            // Each set's lines, from the least recently used.
            let mut expected = vec![Vec::new(); SETS as usize];
            for _ in 0..1000 {
                let line = rng.u64(..2 * SETS * u64::from(ways));
                let (location, set) = (array.find(line), &mut expected[(line % SETS) as usize]);
                assert_eq!(
                    location.entry.map(|it| array.fields(it)[0]),
                    set.contains(&line).then_some(!line)
                );
                set.retain(|&it| it != line);
                match location.entry {
                    Some(_) if rng.u8(..4) == 0 => _ = array.put(location, 0, &[]),
                    Some(entry) => {
                        array.touch(location.set, entry);
                        set.push(line);
                    }
                    None => {
                        array.replace_oldest(location, 1, &[!line]);
                        set.push(line);
                        set.drain(..set.len().saturating_sub(ways as usize));
                    }
                }
                let oldest = array.oldest(location.set, 1 << 1, u32::MAX);
                assert_eq!(oldest.map(|it| array.line(it.1)), set.first().copied());
                // Each search below the rank of the last finds the next line.
                let older_first = std::iter::successors(oldest, |&(rank, _)| {
                    array.oldest(location.set, 1 << 1, rank)
                });
                assert!(
                    older_first
                        .map(|it| array.line(it.1))
                        .eq(set.iter().copied())
                );
                assert_eq!(array.vacancies(location.set), Some(ways - set.len() as u32));
                assert_eq!(
                    array.held(),
                    expected.iter().map(|it| it.len() as u64).sum::<u64>()
                );
            }
        }
    }
}
