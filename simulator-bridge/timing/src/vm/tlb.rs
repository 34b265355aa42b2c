//! A non-blocking TLB, with an MSHR for each page that it is fetching.

use crate::binding::address::{BankMap, Geometry};
use crate::config::arrays::Index;
use crate::config::translation;
use crate::events::packet::PacketId;
use crate::storage::cache_array::CacheArray;
use crate::storage::mshr::{Lookup, MshrFile, Requests};

pub(super) struct Tlb {
    entries: CacheArray,
    /// The most recently used page, which most accesses want again.
    latest: Option<u64>,
    pub mshrs: MshrFile,
    misses: u64,
}

impl Tlb {
    pub fn new(config: translation::Tlb) -> Self {
        let geometry = Geometry {
            bank_map: BankMap::one_bank(),
            sets: (config.entries / config.ways).into(),
            ways: config.ways,
            index: Index::Linear,
        };
        Self {
            entries: CacheArray::new(geometry, 0),
            latest: None,
            mshrs: MshrFile::new(config.mshrs),
            misses: 0,
        }
    }

    /// The number of primary misses.
    pub fn misses(&self) -> u64 {
        self.misses
    }

    #[inline(always)]
    pub fn hits(&mut self, page: u64) -> bool {
        self.latest == Some(page) || self.search(page)
    }

    fn search(&mut self, page: u64) -> bool {
        let set = self.entries.set_of(page);
        let way = self.entries.way_of(set, page);
        if let Some(way) = way {
            self.entries.touch(set, way);
            self.latest = Some(page);
        }
        way.is_some()
    }

    pub fn look_up(&mut self, page: u64, access: PacketId) -> Lookup {
        if self.hits(page) {
            return Lookup::Hit;
        }
        let lookup = self.mshrs.miss(page, access);
        self.misses += u64::from(matches!(lookup, Lookup::Miss));
        lookup
    }

    /// Enters the page that a primary miss has fetched, and gives the other accesses that missed it.
    pub fn fill(&mut self, page: u64) -> Requests {
        self.entries
            .replace_oldest(self.entries.absent(page), 1, &[]);
        self.latest = Some(page);
        self.mshrs.end_miss(page)
    }
}
