//! The order in which the ways of each set have been used. A way's *rank* is the number of ways that
//! have been used after it.
//!
//! Sets that fit in a group of tags keep their lanes as the hexadecimal digits of one word, each set's
//! from its newest up, in the places of its own lanes. A wider set keeps a circular list, and the word of
//! its first group names the newest way.

use cohesim_protocols::ir::{StateId, StateSet};

use super::tags::{LANES, TagGroup};
use super::{CacheArray, EntryId, SetId};
use crate::hint::rarely;

/// The order of a group in which each way has its own number as its rank.
pub(super) const FIRST_ORDER: u64 = 0xfedc_ba98_7654_3210;
const DIGITS: u64 = u64::MAX / 0xf;

/// The neighbours of a way in a wide set. The newest way's `newer` is the oldest.
#[derive(Clone, Copy)]
pub(super) struct Neighbours {
    older: u16,
    newer: u16,
}

impl Neighbours {
    /// The neighbours of one of so many ways, while each has its own number as its rank.
    pub fn at_first(way: u32, ways: u32) -> Self {
        Self {
            older: ((way + 1) % ways) as u16,
            newer: ((way + ways - 1) % ways) as u16,
        }
    }
}

impl TagGroup {
    /// The lane that is in a place of the order.
    #[inline(always)]
    pub(super) fn lane_at(&self, place: u32) -> u32 {
        (self.order >> (place % LANES * 4)) as u32 % LANES
    }

    /// Moves a lane to the place `first`, and the lanes that it passes one place up.
    #[inline(always)]
    fn promote(&mut self, lane: u32, first: u32) {
        let differences = self.order ^ (u64::from(lane) * DIGITS);
        // The lowest bit that this sets is the top bit of the one digit that does not differ.
        let found = differences.wrapping_sub(DIGITS) & !differences & DIGITS << 3;
        let moved = (found ^ found.wrapping_sub(1)) & u64::MAX << (4 * first);
        let shifted = (self.order & moved) << 4 | u64::from(lane) << (4 * first);
        self.order = self.order & !moved | shifted & moved;
    }
}

impl CacheArray {
    /// Makes a line the most recently used of its set, if it has a way.
    #[inline(always)]
    pub fn touch(&mut self, set: SetId, entry: EntryId) {
        if !self.is_way(entry) {
            rarely();
        } else if self.is_wide() {
            self.touch_in_list(set, entry);
        } else {
            let first = self.first_way(set) % LANES;
            self.tags[entry / LANES].promote(entry % LANES, first);
        }
    }

    #[cold]
    fn touch_in_list(&mut self, set: SetId, entry: EntryId) {
        let first = self.first_way(set);
        let (way, list) = (
            (entry - first) as usize,
            &mut self.rest.lists[first as usize..],
        );
        let order = &mut self.tags[first / LANES].order;
        let newest = std::mem::replace(order, way as u64) as usize;
        let (oldest, Neighbours { older, newer }) = (list[newest].newer, list[way]);
        // For the oldest way to become the newest, the circle need only turn.
        if way != newest && way != usize::from(oldest) {
            list[usize::from(older)].newer = newer;
            list[usize::from(newer)].older = older;
            list[way] = Neighbours {
                older: newest as u16,
                newer: oldest,
            };
            list[newest].newer = way as u16;
            list[usize::from(oldest)].older = way as u16;
        }
    }

    /// The least recently used way of a set, which may be free.
    #[inline(always)]
    pub(super) fn oldest_way(&self, set: SetId) -> EntryId {
        let first = self.first_way(set);
        let group = &self.tags[first / LANES];
        match self.is_wide() {
            true => self.newer_in_list(first, first + group.order as u32),
            false => first / LANES * LANES + group.lane_at(first + self.ways() - 1),
        }
    }

    #[inline(always)]
    fn newer_in_list(&self, first: EntryId, way: EntryId) -> EntryId {
        first + u32::from(self.rest.lists[way as usize].newer)
    }

    /// The rank and the entry of the least recently used line of a set, among those that are in one
    /// of `states` and have a rank below `below`.
    #[inline(always)]
    pub fn oldest(&self, set: SetId, states: StateSet, below: u32) -> Option<(u32, EntryId)> {
        self.oldest_where(set, below, |_, state| states >> state & 1 == 1)
    }

    /// Tries the ways of a set that have a rank below `below`, from the oldest, and gives the rank and
    /// the entry of the first that `accepts`.
    #[inline(always)]
    pub fn oldest_where(
        &self,
        set: SetId,
        below: u32,
        mut accepts: impl FnMut(EntryId, StateId) -> bool,
    ) -> Option<(u32, EntryId)> {
        if self.is_wide() {
            return self.oldest_in_list(set, below, accepts);
        }
        let first = self.first_way(set);
        let group = &self.tags[first / LANES];
        for rank in (0..below.min(self.ways())).rev() {
            let lane = group.lane_at(first + rank);
            let way = first / LANES * LANES + lane;
            if accepts(way, group.states[lane as usize].into()) {
                return Some((rank, way));
            }
        }
        None
    }

    #[cold]
    fn oldest_in_list(
        &self,
        set: SetId,
        below: u32,
        mut accepts: impl FnMut(EntryId, StateId) -> bool,
    ) -> Option<(u32, EntryId)> {
        let (first, mut way) = (self.first_way(set), self.oldest_way(set));
        for rank in (0..self.ways()).rev() {
            if rank < below && accepts(way, self.state(way)) {
                return Some((rank, way));
            }
            way = self.newer_in_list(first, way);
        }
        None
    }
}
