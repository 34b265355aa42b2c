//! Which pages move along with one that has faulted.

use std::ops::Range;

use super::Driver;
use crate::pages::Owners;

impl Driver<'_> {
    /// The aligned run of `length` pages around a page, cut to its buffer.
    pub(super) fn around(&self, page: u64, length: u64, owners: &Owners) -> Range<u64> {
        let first = page / length * length;
        let buffer = owners.buffers.in_page(page);
        let all = buffer.map_or(0..u64::MAX, |it| owners.buffers.pages(it.address, it.bytes));
        first.max(all.start)..(first + length).min(all.end)
    }

    /// The largest subtree around a page, within its region, of which enough is `present`.
    pub(super) fn prefetch(
        &self,
        page: u64,
        within: Range<u64>,
        present: impl Fn(u64) -> bool,
    ) -> Option<Range<u64>> {
        let threshold = self.rules.prefetch?;
        let lengths = (self.block.ilog2() + 1..=self.residency.region_shift).rev();
        let subtrees = lengths.map(|shift| {
            let first = page >> shift << shift;
            first.max(within.start)..(first + (1 << shift)).min(within.end)
        });
        subtrees.into_iter().find(|pages| {
            let count = pages.clone().filter(|&page| present(page)).count();
            count as f64 > threshold * (pages.end - pages.start) as f64
        })
    }
}
