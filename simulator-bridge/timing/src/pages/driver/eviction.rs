//! Making room on a GPU whose memory is full.

use super::Driver;
use crate::pages::{HOST, Owners};

impl Driver<'_> {
    /// Evicts a GPU's oldest regions until it can take a page, unless all are in use by a batch.
    pub(super) fn make_room(&mut self, gpu: u32, page: u64, now: u64, owners: &Owners) -> bool {
        let shift = self.residency.region_shift;
        let state = &mut self.gpus[gpu as usize];
        while self.residency.resident[gpu as usize] >= self.spec.gpu_memory() / self.spec.page {
            let idle = |&(_, region): &(&u64, &u64)| {
                let mut pages = region << shift..(region + 1) << shift;
                !self.busy_regions.contains(region)
                    && pages.all(|it| self.residency.page(it).ready < now)
            };
            let Some((&age, &region)) = state.by_age.iter().find(idle) else {
                return false;
            };
            state.by_age.remove(&age);
            state.ages.remove(&region);
            for page in self
                .residency
                .on_gpus(region << shift..(region + 1) << shift)
            {
                if self.residency.gpu_of(self.residency.site(page)) == Some(gpu) {
                    self.residency.place(page, HOST, &owners.buffers, true);
                    self.residency.account.pages_evicted += 1;
                }
            }
        }
        self.stamp += 1;
        if let Some(age) = state.ages.insert(page >> shift, self.stamp) {
            state.by_age.remove(&age);
        }
        state.by_age.insert(self.stamp, page >> shift);
        self.busy_regions.insert(page >> shift);
        true
    }
}
