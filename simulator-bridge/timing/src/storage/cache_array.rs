//! A set-associative array with LRU replacement, for caches, directories and TLBs.
//!
//! Each entry has a tag and a record. Sets are padded so that one either lies within a group of tags
//! or fills whole groups. A hash table beside the ways holds the lines that have state but no way.

use std::ops::Range;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;

use super::prefetch::prefetch_at;
use super::tags::{FREE, LANES, NO_WAY, TagGroup};
use crate::binding::address::{Geometry, NO_LINE, SetIndex};
use crate::binding::plan::SHORT_RECORD;
use crate::hash::GOLDEN_RATIO;

/// Sets whose records have at most this many words are prefetched whole.
const SMALL_SET: usize = 24;

#[inline(always)]
fn hash(line: Line) -> u8 {
    ((line.wrapping_mul(GOLDEN_RATIO) >> 56) as u8).max(NO_WAY + 1)
}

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

#[repr(C)]
pub(crate) struct CacheArray {
    tags: Vec<TagGroup>,
    /// For each entry, its line and then its fields. A few spare words follow the last.
    records: Vec<Word>,
    stride: usize,
    /// Clears the bits in which the lines of one entry differ.
    entry_mask: Line,
    ways: u32,
    /// The entries from one set to the next.
    span: u32,
    /// The mask of the lanes that a set has in its first group, if it begins that group.
    lanes: u32,
    /// The entries from here on are outside the ways.
    array: EntryId,
    /// The ways that hold a line.
    taken: u32,
    most_outside: u32,
    index: SetIndex,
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
        let group = |first: u32| {
            let entries: [u32; LANES as usize] = std::array::from_fn(|lane| first + lane as u32);
            TagGroup {
                hashes: entries.map(|it| {
                    if it % span.max(1) < ways {
                        FREE
                    } else {
                        NO_WAY
                    }
                }),
                ranks: entries.map(|it| (it % span.max(LANES)) as i16),
                ..TagGroup::OUTSIDE
            }
        };
        let period = span.max(LANES);
        let pattern = Vec::from_iter((0..period).step_by(LANES as usize).map(group));
        Self {
            tags: pattern.repeat((array / period) as usize),
            records: vec![0; array as usize * (1 + width) + SHORT_RECORD],
            stride: 1 + width,
            entry_mask: Line::MAX << geometry.bank_map.entry_shift,
            ways,
            span,
            lanes: (1 << span.min(LANES)) - 1,
            array,
            taken: 0,
            most_outside: 0,
            index: SetIndex::new(geometry),
            outside: HashMap::default(),
            free_outside: Vec::new(),
        }
    }

    /// The most lines that have been outside the ways at once.
    pub fn most_outside(&self) -> u64 {
        self.most_outside.into()
    }

    /// The lines that are in the ways or outside them.
    pub fn held(&self) -> u64 {
        u64::from(self.taken) + self.outside.len() as u64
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

    /// Looks up a line whose set is known.
    #[inline(always)]
    pub fn find_in(&self, set: SetId, line: Line) -> Location {
        let (line, first) = (self.entry_of(line), set * self.span);
        let group = &self.tags[(first / LANES) as usize];
        let hits = group.with_hash(hash(line)) & self.lanes << (first % LANES);
        let (mut entry, mut state) = (None, 0);
        let lane = hits.trailing_zeros() % LANES;
        let way = first / LANES * LANES + lane;
        if hits != 0 && self.line(way) == line {
            (entry, state) = (Some(way), group.states[lane as usize].into());
        } else if hits != 0
            || self.span > LANES
            || self.most_outside != 0 && !self.outside.is_empty()
        {
            entry = self.search_further(set, line);
            state = entry.map_or(0, |entry| self.state(entry) as u32);
        }
        Location {
            line,
            set,
            entry,
            state,
        }
    }

    /// Searches every way that has the line's hash, and then outside the ways.
    #[inline(never)]
    fn search_further(&self, set: SetId, line: Line) -> Option<EntryId> {
        let (first, hash) = (set * self.span, hash(line));
        let (lanes, mut base) = (self.lanes << (first % LANES), first / LANES * LANES);
        for group in &self.tags[self.groups_of(set)] {
            let mut hits = group.with_hash(hash) & lanes;
            while hits != 0 {
                let way = base + hits.trailing_zeros();
                if self.line(way) == line {
                    return Some(way);
                }
                hits &= hits - 1;
            }
            base += LANES;
        }
        (!self.outside.is_empty()).then(|| self.outside.get(&line).copied())?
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

    /// Prefetches the tags of a set, and the records of a small one. Gives whether it is larger.
    #[inline(always)]
    pub fn prefetch_set(&self, set: SetId) -> bool {
        let (first, words) = (set * self.span, self.span as usize * self.stride);
        prefetch_at(&self.tags, (first / LANES) as usize);
        if words <= SMALL_SET {
            let start = first as usize * self.stride;
            for word in [start, start + 8, (start + words).wrapping_sub(1)] {
                prefetch_at(&self.records, word);
            }
        }
        words > SMALL_SET
    }

    /// Prefetches the record of the way that a line has, or else of the one that it is likely to take.
    #[inline(always)]
    pub fn prefetch_way(&self, set: SetId, line: Line) {
        let first = set * self.span;
        let group = &self.tags[(first / LANES) as usize];
        let oldest = group.with_rank((first % LANES + self.ways) as i16 - 1);
        let hits = group.with_hash(hash(line)) & self.lanes << (first % LANES);
        let lane = (hits | oldest << LANES).trailing_zeros() % LANES;
        let start = (first / LANES * LANES + lane) as usize * self.stride;
        prefetch_at(&self.records, start);
        prefetch_at(&self.records, start + self.stride - 1);
    }

    #[inline(always)]
    fn groups_of(&self, set: SetId) -> Range<usize> {
        let first = (set * self.span / LANES) as usize;
        first..first + self.span.div_ceil(LANES) as usize
    }

    /// The first entry of a set among the lanes that `select` picks from each group.
    #[inline(always)]
    fn first_way(&self, set: SetId, select: impl Fn(&TagGroup) -> u32) -> Option<EntryId> {
        let first = set * self.span;
        let mut group = first / LANES;
        let mut lanes = select(&self.tags[group as usize]) & self.lanes << (first % LANES);
        while lanes == 0 {
            group += 1;
            if group * LANES >= first + self.span {
                return None;
            }
            lanes = select(&self.tags[group as usize]);
        }
        Some(group * LANES + lanes.trailing_zeros())
    }

    /// The way of a set that `rank` others have been used after.
    #[inline(always)]
    fn way_of_rank(&self, set: SetId, rank: u32) -> EntryId {
        let rank = (set * self.span % LANES + rank) as i16;
        let way = self.first_way(set, |group| group.with_rank(rank));
        way.expect("each rank has its way")
    }

    /// The free way that a set's next line takes, or as an error, its oldest way if none is free.
    #[inline(always)]
    pub fn next_way(&self, set: SetId) -> Result<EntryId, EntryId> {
        // Ways are first filled in the order in which they would be replaced.
        match self.way_of_rank(set, self.ways - 1) {
            oldest if self.state(oldest) == 0 => Ok(oldest),
            oldest => (self.first_way(set, |group| group.with_hash(FREE))).ok_or(oldest),
        }
    }

    #[inline(always)]
    pub fn has_room(&self, set: SetId) -> bool {
        self.first_way(set, |group| group.with_hash(FREE)).is_some() || self.ways == 0
    }

    /// The free ways of a set, or `None` if the array has no ways and so takes any line.
    pub fn vacancies(&self, set: SetId) -> Option<u32> {
        (self.ways != 0).then(|| self.count_in(set, 0))
    }

    pub fn is_way(&self, entry: EntryId) -> bool {
        entry < self.array
    }

    /// How many of a set's ways are in `state`.
    pub fn count_in(&self, set: SetId, state: StateId) -> u32 {
        let ways = set * self.span..set * self.span + self.ways;
        ways.map(|way| u32::from(self.state(way) == state)).sum()
    }

    #[inline(always)]
    pub fn line(&self, entry: EntryId) -> Line {
        self.records[entry as usize * self.stride]
    }

    #[inline(always)]
    pub fn state(&self, entry: EntryId) -> StateId {
        self.tags[(entry / LANES) as usize].states[(entry % LANES) as usize].into()
    }

    pub fn state_of(&self, line: Line) -> StateId {
        self.find(line).state()
    }

    #[inline(always)]
    pub fn fields(&self, entry: EntryId) -> &[Word] {
        let start = entry as usize * self.stride;
        &self.records[start + 1..start + self.stride]
    }

    /// An entry's fields and whatever lies after them, which is quicker to give than the fields alone.
    #[inline(always)]
    pub fn fields_onward(&self, entry: EntryId) -> &[Word] {
        &self.records[entry as usize * self.stride + 1..]
    }

    /// The words at which an entry's fields begin, however many it has.
    #[inline(always)]
    pub fn first_fields(&self, entry: EntryId) -> &[Word] {
        let start = entry as usize * self.stride + 1;
        &self.records[start..start + SHORT_RECORD]
    }

    /// The last field of an entry, which may be changed whatever its state.
    #[inline(always)]
    pub fn last_field(&mut self, entry: EntryId) -> &mut Word {
        &mut self.records[(entry as usize + 1) * self.stride - 1]
    }

    /// Changes the state of an entry, from and to one other than the first, and gives its fields.
    #[inline(always)]
    pub fn rewrite(&mut self, entry: EntryId, state: StateId) -> &mut [Word] {
        self.tags[(entry / LANES) as usize].states[(entry % LANES) as usize] = state as u8;
        let start = entry as usize * self.stride;
        &mut self.records[start + 1..start + self.stride]
    }

    /// Inserts an absent line, replacing the least recently used if its set is full. The array must
    /// never have lines outside the ways.
    pub fn replace_oldest(&mut self, location: Location, state: StateId, fields: &[Word]) {
        let next = self.next_way(location.set);
        let (Ok(way) | Err(way)) = next;
        self.taken += u32::from(next.is_ok());
        self.occupy(location, way);
        copy_words(self.rewrite(way, state), fields);
    }

    /// Makes a line the most recently used of its set.
    #[inline(always)]
    pub fn touch(&mut self, set: SetId, entry: EntryId) {
        let (newest, lane) = ((set * self.span % LANES) as i16, (entry % LANES) as usize);
        let group = &mut self.tags[(entry / LANES) as usize];
        // An entry outside the ways has the rank 0.
        let rank = group.ranks[lane];
        if rank <= newest {
        } else if self.span <= LANES {
            group.age(newest, rank);
            group.ranks[lane] = newest;
        } else {
            self.touch_among_many(set, entry, rank);
        }
    }

    #[inline(never)]
    fn touch_among_many(&mut self, set: SetId, entry: EntryId, rank: i16) {
        let groups = self.groups_of(set);
        for group in &mut self.tags[groups] {
            group.age(0, rank);
        }
        self.tags[(entry / LANES) as usize].ranks[(entry % LANES) as usize] = 0;
    }

    /// The rank and the entry of the least recently used line of a set, among those that are in one
    /// of `states` and have a rank below `below`.
    #[inline(always)]
    pub fn oldest(&self, set: SetId, states: StateSet, below: u32) -> Option<(u32, EntryId)> {
        let (first, mut rank) = (set * self.span, below.min(self.ways));
        if self.span == 4 {
            // So few ways are quicker to go through than to search for each rank.
            let (group, base) = (&self.tags[(first / LANES) as usize], first % LANES / 4 * 4);
            let candidate = |lane: u32| {
                let own = group.ranks[lane as usize] as u32 - base;
                let is_in = (own < rank) & (states >> (group.states[lane as usize] % 64) & 1 == 1);
                u32::from(is_in) * ((own + 1) * LANES + lane)
            };
            let best = (candidate(base).max(candidate(base + 1)))
                .max(candidate(base + 2).max(candidate(base + 3)));
            return Some(((best / LANES).checked_sub(1)?, first - base + best % LANES));
        }
        loop {
            rank = rank.checked_sub(1)?;
            let way = self.way_of_rank(set, rank);
            if states >> self.state(way) & 1 == 1 {
                return Some((rank, way));
            }
        }
    }

    /// Calls `visit` with each line that has an entry in one of `states`, in the order of the entries.
    pub fn for_each_in(&self, states: StateSet, mut visit: impl FnMut(Line)) {
        for (first, group) in (0..).step_by(LANES as usize).zip(&self.tags) {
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

    /// Sets a line's state and fields, allocating or freeing its way as the state requires, and gives
    /// where it then is. A line that leaves the first state must find a free way.
    #[inline(always)]
    pub fn put(&mut self, location: Location, state: StateId, fields: &[Word]) -> Location {
        let entry = match location.entry {
            Some(entry) if state != 0 && (self.is_way(entry) || location.state != 0) => Some(entry),
            None if state == 0 && fields.is_empty() => None,
            _ => self.move_entry(location, state != 0, fields),
        };
        if let Some(entry) = entry {
            copy_words(self.rewrite(entry, state), fields);
        }
        Location {
            entry,
            state: state as u32,
            ..location
        }
    }

    /// Gives a free way to an absent line, whose state must be [put](Self::put) next.
    #[inline(always)]
    pub fn claim(&mut self, location: Location, way: EntryId) -> Location {
        self.taken += 1;
        self.occupy(location, way);
        Location {
            entry: Some(way),
            ..location
        }
    }

    /// Frees a line's entry, and gives it the one that it now needs, if any.
    #[inline(never)]
    fn move_entry(
        &mut self,
        location: Location,
        has_state: bool,
        fields: &[Word],
    ) -> Option<EntryId> {
        match location.entry {
            Some(entry) if has_state && self.ways == 0 => return Some(entry),
            Some(way) if self.is_way(way) => self.vacate(way),
            Some(entry) => {
                self.outside.remove(&location.line);
                self.free_outside.push(entry);
                self.set_tag(entry, NO_WAY);
            }
            None => {}
        }
        if has_state && self.ways != 0 {
            let way = self
                .next_way(location.set)
                .expect("admission has made room");
            return self.claim(location, way).entry;
        }
        let is_kept = has_state || fields.iter().any(|&field| field != 0);
        is_kept.then(|| self.outside_entry(location.line))
    }

    /// Frees a way, and so returns its line to the first state.
    #[inline(always)]
    pub fn vacate(&mut self, way: EntryId) {
        self.taken -= 1;
        self.set_tag(way, FREE);
    }

    /// Frees a line's way, and keeps the line outside the ways.
    pub fn put_outside(&mut self, location: Location) {
        if let Some(way) = location.entry.filter(|&entry| self.is_way(entry)) {
            let entry = self.outside_entry(location.line);
            self.rewrite(entry, location.state());
            let (from, to) = (way as usize * self.stride, entry as usize * self.stride);
            self.records.copy_within(from..from + self.stride, to);
            self.vacate(way);
        }
    }

    /// Gives an entry this hash, and the first state.
    #[inline(always)]
    fn set_tag(&mut self, entry: EntryId, hash: u8) {
        let (group, lane) = (
            &mut self.tags[(entry / LANES) as usize],
            (entry % LANES) as usize,
        );
        (group.hashes[lane], group.states[lane]) = (hash, 0);
    }

    #[inline(always)]
    fn occupy(&mut self, Location { line, set, .. }: Location, way: EntryId) {
        self.touch(set, way);
        self.set_tag(way, hash(line));
        self.records[way as usize * self.stride] = line;
    }

    fn outside_entry(&mut self, line: Line) -> EntryId {
        let entry = self.free_outside.pop().unwrap_or_else(|| {
            if self.most_outside.is_multiple_of(LANES) {
                self.tags.push(TagGroup::OUTSIDE);
                self.records.resize(
                    self.tags.len() * LANES as usize * self.stride + SHORT_RECORD,
                    0,
                );
            }
            self.most_outside += 1;
            self.array + self.most_outside - 1
        });
        self.outside.insert(line, entry);
        self.set_tag(entry, hash(line));
        self.records[entry as usize * self.stride] = line;
        entry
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
        for ways in [1, 3, 4, 8, 16, 20, 64] {
            let geometry = Geometry {
                bank_map: BankMap::one_bank(),
                sets: SETS,
                ways,
                hashes_sets: false,
            };
            let (mut array, mut rng) = (CacheArray::new(geometry, 1), fastrand::Rng::with_seed(1));
            // Each set's lines, from the least recently used.
            let mut expected = vec![Vec::new(); SETS as usize];
            for _ in 0..2000 {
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
                assert_eq!(array.vacancies(location.set), Some(ways - set.len() as u32));
                assert_eq!(
                    array.held(),
                    expected.iter().map(|it| it.len() as u64).sum::<u64>()
                );
            }
        }
    }
}
