//! Tree-based prefetching, which chooses the pages that move along with one that has faulted.
//!
//! A region is a binary tree whose leaves are blocks. Every range is cut to the page's buffer.

use std::ops::Range;

use crate::vm::buffers::Buffers;

pub(super) struct TreePrefetcher {
    /// The logarithms of the pages in a block and in a region.
    shifts: [u32; 2],
    threshold: Option<f64>,
}

impl TreePrefetcher {
    pub fn new(block_pages: u64, region_pages: u64, threshold: Option<f64>) -> Self {
        let shifts = [block_pages.ilog2(), region_pages.ilog2()];
        Self { shifts, threshold }
    }

    /// The pages that always move with `page`.
    pub fn block(&self, page: u64, buffers: &Buffers) -> Range<u64> {
        subtree(page, self.shifts[0], &buffers.extent(page))
    }

    /// The largest subtree around `page` of which more than the threshold is `present`.
    pub fn dense_subtree(
        &self,
        page: u64,
        buffers: &Buffers,
        present: impl Fn(u64) -> bool,
    ) -> Option<Range<u64>> {
        let (threshold, extent) = (self.threshold?, buffers.extent(page));
        let shifts = (self.shifts[0] + 1..=self.shifts[1]).rev();
        shifts
            .map(|shift| subtree(page, shift, &extent))
            .find(|pages| {
                let count = pages.clone().filter(|&page| present(page)).count();
                count as f64 > threshold * (pages.end - pages.start) as f64
            })
    }
}

/// The aligned run of `1 << shift` pages around `page`, cut to `extent`.
fn subtree(page: u64, shift: u32, extent: &Range<u64>) -> Range<u64> {
    let first = page >> shift << shift;
    first.max(extent.start)..(first + (1 << shift)).min(extent.end)
}
