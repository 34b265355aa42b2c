//! Where lines go: into a free way, over a victim, or outside the ways.

use cohesim_protocols::ir::StateId;
use cohesim_protocols::{Line, Word};

use super::tags::{FREE, LANES, NO_WAY, hash};
use super::{CacheArray, EntryId, Location, SetId, copy_words};
use crate::binding::plan::SHORT_RECORD;

impl CacheArray {
    #[inline(always)]
    fn first_free_way(&self, set: SetId) -> Option<EntryId> {
        match self.lanes_with(set, FREE) {
            0 if self.is_wide() && self.taken < self.array => self.free_way_in_wide_set(set),
            0 => None,
            lanes => Some(self.first_way(set) / LANES * LANES + lanes.trailing_zeros()),
        }
    }

    #[cold]
    fn free_way_in_wide_set(&self, set: SetId) -> Option<EntryId> {
        self.way_with(set, FREE, |_| true)
    }

    /// The free way that a set's next line takes, if it has any.
    #[inline(always)]
    pub fn free_way(&self, set: SetId) -> Option<EntryId> {
        let (first, oldest) = (self.first_free_way(set)?, self.oldest_way(set));
        // Ways are first filled in the order in which they would be replaced.
        Some(if self.state(oldest) == 0 {
            oldest
        } else {
            first
        })
    }

    #[inline(always)]
    pub fn has_room(&self, set: SetId) -> bool {
        self.first_free_way(set).is_some() || self.ways == 0
    }

    /// The free ways of a set, or `None` if the array has no ways and so takes any line.
    pub fn vacancies(&self, set: SetId) -> Option<u32> {
        (self.ways != 0).then(|| self.count_in(set, 0))
    }

    /// Inserts an absent line, replacing the least recently used if its set is full. The array must
    /// never have lines outside the ways.
    #[inline(always)]
    pub fn replace_oldest(&mut self, location: Location, state: StateId, fields: &[Word]) {
        let free = self.free_way(location.set);
        let way = free.unwrap_or_else(|| self.oldest_way(location.set));
        self.taken += u32::from(free.is_some());
        self.occupy(location, way);
        copy_words(self.rewrite(way, state), fields);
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
                self.rest.outside.remove(&location.line);
                self.is_scattered = self.is_wide() || !self.rest.outside.is_empty();
                self.rest.free_outside.push(entry);
                self.set_tag(entry, NO_WAY);
            }
            None => {}
        }
        if has_state && self.ways != 0 {
            let way = self
                .free_way(location.set)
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
            let (from, to) = (self.start_of(way), self.start_of(entry));
            let record = from..from + self.stride as usize;
            self.records.copy_within(record, to);
            self.vacate(way);
        }
    }

    /// Gives an entry this hash, and the first state.
    #[inline(always)]
    fn set_tag(&mut self, entry: EntryId, hash: u8) {
        let (group, lane) = (&mut self.tags[entry / LANES], (entry % LANES) as usize);
        (group.hashes[lane], group.states[lane]) = (hash, 0);
    }

    #[inline(always)]
    fn occupy(&mut self, Location { line, set, .. }: Location, way: EntryId) {
        self.touch(set, way);
        self.set_line(way, line);
    }

    #[inline(always)]
    fn set_line(&mut self, entry: EntryId, line: Line) {
        self.set_tag(entry, hash(line));
        let start = self.start_of(entry);
        self.records[start] = line;
    }

    fn outside_entry(&mut self, line: Line) -> EntryId {
        let entry = self.rest.free_outside.pop().unwrap_or_else(|| {
            if self.most_outside.is_multiple_of(LANES) {
                let end = self.array + self.most_outside + LANES;
                self.tags.grow_to((end / LANES) as usize);
                let words = self.start_of(end) + SHORT_RECORD;
                self.records.resize(words.max(self.records.len()), 0);
            }
            self.most_outside += 1;
            self.array + self.most_outside - 1
        });
        self.rest.outside.insert(line, entry);
        self.is_scattered = true;
        self.set_line(entry, line);
        entry
    }
}
