//! A non-blocking TLB, with an MSHR for each page that it is fetching.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::binding::address::{BankMap, Geometry};
use crate::config::translation;
use crate::events::packet::PacketId;
use crate::storage::cache_array::CacheArray;

pub(super) enum Lookup {
    Hit,
    /// The request has taken an MSHR, and must ask the next level.
    Miss,
    /// The TLB keeps the request, until its page arrives or an MSHR is free.
    Queued,
}

pub(super) struct Tlb {
    entries: CacheArray,
    /// Each page that has an MSHR, with the requests for it.
    fetching: HashMap<u64, SmallVec<[PacketId; 4]>>,
    /// The misses that found no MSHR, oldest first.
    blocked: VecDeque<PacketId>,
    mshrs: usize,
    misses: u64,
}

impl Tlb {
    pub fn new(spec: translation::Tlb) -> Self {
        let geometry = Geometry {
            bank_map: BankMap::one_bank(),
            sets: (spec.entries / spec.ways).into(),
            ways: spec.ways,
        };
        Self {
            entries: CacheArray::new(geometry, 1),
            fetching: HashMap::default(),
            blocked: VecDeque::new(),
            mshrs: spec.mshrs as usize,
            misses: 0,
        }
    }

    pub fn misses(&self) -> u64 {
        self.misses
    }

    #[inline(always)]
    pub fn hits(&mut self, page: u64) -> bool {
        let location = self.entries.find(page);
        if let Some(entry) = location.entry {
            self.entries.touch(location.set, entry);
        }
        location.entry.is_some()
    }

    pub fn look_up(&mut self, page: u64, request: PacketId) -> Lookup {
        if self.hits(page) {
            return Lookup::Hit;
        }
        if let Some(requests) = self.fetching.get_mut(&page) {
            requests.push(request);
        } else if self.fetching.len() == self.mshrs {
            self.blocked.push_back(request);
        } else {
            self.misses += 1;
            self.fetching.insert(page, SmallVec::from_elem(request, 1));
            return Lookup::Miss;
        }
        Lookup::Queued
    }

    /// Enters a page that was missed, and gives the requests for it.
    pub fn fill(&mut self, page: u64) -> SmallVec<[PacketId; 4]> {
        let location = self.entries.find(page);
        self.entries.replace_oldest(location, 1, &[0]);
        self.fetching.remove(&page).unwrap_or_default()
    }

    /// The oldest request that may now be looked up again.
    pub fn next_unblocked(&mut self) -> Option<PacketId> {
        let has_mshr = self.fetching.len() < self.mshrs;
        has_mshr.then(|| self.blocked.pop_front()).flatten()
    }
}
