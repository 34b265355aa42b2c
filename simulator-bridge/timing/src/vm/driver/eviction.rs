//! LRU order of a GPU's regions. The driver sees no accesses, so only a migration counts as a use.

use std::collections::BTreeMap;

use foldhash::HashMap;

#[derive(Default)]
pub(super) struct RegionLru {
    clock: u64,
    by_age: BTreeMap<u64, u64>,
    ages: HashMap<u64, u64>,
}

impl RegionLru {
    pub fn touch(&mut self, region: u64) {
        self.clock += 1;
        if let Some(age) = self.ages.insert(region, self.clock) {
            self.by_age.remove(&age);
        }
        self.by_age.insert(self.clock, region);
    }

    /// Removes the least recently used region of those that `may_evict`.
    pub fn evict(&mut self, may_evict: impl Fn(u64) -> bool) -> Option<u64> {
        let (&age, &region) = self.by_age.iter().find(|it| may_evict(*it.1))?;
        self.by_age.remove(&age);
        self.ages.remove(&region);
        Some(region)
    }
}
