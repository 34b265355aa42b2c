//! The pages that move between kernels, for the host's sake or ahead of a launch.

use std::ops::Range;

use super::Driver;
use crate::pages::{HOST, Owners};

impl Driver<'_> {
    /// The host touches these pages in order, one fault at a time. Gives the time at which it ends.
    pub fn touch_on_host(&mut self, pages: Range<u64>, mut now: u64, owners: &Owners) -> u64 {
        let charged = self.spec.host.charged;
        for page in self.residency.on_gpus(pages.clone()) {
            if self.residency.site(page) == HOST {
                continue;
            }
            let take = |driver: &mut Self, pages: Range<u64>| {
                for page in driver.residency.on_gpus(pages) {
                    driver.residency.place(page, HOST, &owners.buffers, charged);
                }
            };
            take(self, self.around(page, self.block, owners));
            let within = self.around(page, 1 << self.residency.region_shift, owners);
            if let Some(more) =
                self.prefetch(page, within, |page| self.residency.site(page) == HOST)
            {
                take(self, more);
            }
            if charged {
                self.residency.account.host_faults += 1;
                now = self.transfer(now, self.rules.host_fault_latency);
            }
        }
        self.residency.use_on_host(pages);
        now
    }

    /// Without GPU faults, a launch first sends all that the host holds. Gives when that ends.
    pub fn before_launch(&mut self, mut now: u64, owners: &Owners) -> u64 {
        if self.rules.on_demand {
            return now;
        }
        for pages in owners.buffers.supplied() {
            now = self.send(pages, now, owners);
        }
        // What is left are outputs that the host has read.
        let buffer = |page: &u64| owners.buffers.in_page(*page).map(|it| it.address);
        let outputs = self.residency.taken_by_host();
        for pages in outputs.chunk_by(|a, b| buffer(a) == buffer(b)) {
            now = self.send(pages.iter().copied(), now, owners);
        }
        now
    }

    /// Sends those of a buffer's pages that the host holds, in one copy. Gives when that ends.
    fn send(&mut self, pages: impl Iterator<Item = u64>, now: u64, owners: &Owners) -> u64 {
        for page in pages {
            if self.residency.site(page) == HOST {
                self.residency
                    .place(page, owners.at_launch(page), &owners.buffers, true);
            }
        }
        match self.residency.moved.host {
            0 => now,
            _ => self.transfer(now, self.spec.host.copy_latency),
        }
    }
}
