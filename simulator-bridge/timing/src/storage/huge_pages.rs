//! Vectors in huge pages of the computer that runs the simulation.
//!
//! A run reads tens of megabytes at random, which in ordinary pages misses the TLB at most accesses.
//! Small vectors, such as the arrays of each cache, share a region so that they can share its pages.

use std::alloc::Layout;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator};
use memmap2::{MmapOptions, MmapRaw};

const HUGE_PAGE: usize = 2 << 20;
/// The size of a shared region. Only the first has huge pages, which bounds the memory that they
/// waste on large caches that a workload hardly uses.
const SHARED_BYTES: usize = 32 << 20;

pub(crate) type HugeVec<T> = allocator_api2::vec::Vec<T, HugePages>;

#[inline(always)]
pub(crate) fn empty<T>() -> HugeVec<T> {
    HugeVec::new_in(HugePages::default())
}

pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> HugeVec<T> {
    let mut vector = HugeVec::with_capacity_in(items.len(), HugePages::default());
    vector.extend(items);
    vector
}

/// So many zeros, which take no memory until they are used.
#[allow(unsafe_code)]
pub(crate) fn zeros<T: bytemuck::Zeroable>(count: usize) -> HugeVec<T> {
    let items = allocator_api2::boxed::Box::new_zeroed_slice_in(count, HugePages::default());
    // SAFETY: zero bytes are a valid `T`, as its bound says.
    unsafe { items.assume_init() }.into_vec()
}

/// A mapping from which blocks are cut in turn. None is reused, so each begins as zeros.
struct Region {
    memory: MmapRaw,
    is_shared: bool,
    /// The offset at which the unused bytes begin.
    used: usize,
    /// The blocks that have not been freed.
    blocks: usize,
}

impl Region {
    fn new(bytes: usize, is_shared: bool, _is_huge: bool) -> Result<Self, AllocError> {
        let length = bytes.next_multiple_of(HUGE_PAGE) + HUGE_PAGE;
        let memory = MmapOptions::new().len(length).map_anon();
        let memory = MmapRaw::from(memory.map_err(|_| AllocError)?);
        #[cfg(target_os = "linux")]
        if _is_huge {
            // Huge pages only make a run faster, so a refusal does not matter.
            let _ = memory.advise(memmap2::Advice::HugePage);
        }
        Ok(Self {
            used: memory.as_ptr().addr().wrapping_neg() % HUGE_PAGE,
            memory,
            is_shared,
            blocks: 0,
        })
    }

    fn cut(&mut self, layout: Layout) -> Option<NonNull<[u8]>> {
        let base = self.memory.as_mut_ptr();
        let start =
            (base.addr() + self.used).next_multiple_of(layout.align().max(64)) - base.addr();
        // Even an empty block takes a byte, so that its address lies within the region.
        let end = Some(start + layout.size().max(1)).filter(|&end| end <= self.memory.len())?;
        (self.used, self.blocks) = (end, self.blocks + 1);
        let block = NonNull::new(base.wrapping_add(start))?;
        Some(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    fn holds(&self, block: NonNull<u8>) -> bool {
        block.addr().get().wrapping_sub(self.memory.as_ptr().addr()) < self.memory.len()
    }
}

thread_local! {
    /// The regions that have blocks. They are never dropped with the thread, in case a block outlives that.
    static REGIONS: std::mem::ManuallyDrop<RefCell<Vec<Region>>> =
        const { std::mem::ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// The allocator of a [`HugeVec`]. It cannot leave its thread, which owns the regions.
#[derive(Clone, Copy, Default)]
pub(crate) struct HugePages(PhantomData<*const ()>);

impl HugePages {
    /// A large block has a region of its own, to be returned when it grows. That has huge pages if the
    /// block `is_dense`, and so will be used all over.
    #[inline(never)]
    fn block(layout: Layout, is_dense: bool) -> Result<NonNull<[u8]>, AllocError> {
        let is_shared = layout.size()
            < if is_dense {
                HUGE_PAGE / 2
            } else {
                SHARED_BYTES / 4
            };
        REGIONS.with(|regions| {
            let mut regions = regions.borrow_mut();
            let shared = regions.iter_mut().rfind(|it| it.is_shared);
            let is_first = shared.is_none();
            if let Some(block) = shared.filter(|_| is_shared).and_then(|it| it.cut(layout)) {
                return Ok(block);
            }
            let mut region = match is_shared {
                true => Region::new(SHARED_BYTES, true, is_first)?,
                false => Region::new(layout.size(), false, is_dense)?,
            };
            let block = region.cut(layout).ok_or(AllocError)?;
            regions.push(region);
            Ok(block)
        })
    }
}

#[allow(unsafe_code)]
// SAFETY: blocks are disjoint and aligned parts of a mapping that stays until the last of them is freed,
// and every copy of the allocator is on the thread that has that mapping.
unsafe impl Allocator for HugePages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Self::block(layout, true)
    }

    fn allocate_zeroed(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        Self::block(layout, false)
    }

    #[inline(never)]
    unsafe fn deallocate(&self, block: NonNull<u8>, _: Layout) {
        REGIONS.with(|regions| {
            let mut regions = regions.borrow_mut();
            if let Some(index) = regions.iter().position(|it| it.holds(block)) {
                regions[index].blocks -= 1;
                if regions[index].blocks == 0 {
                    regions.remove(index);
                    regions.shrink_to_fit();
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn vectors_keep_their_items_as_they_grow_and_leave_no_region_behind() {
        let mut vectors = Vec::from_iter([0, 1, 1000, 1 << 18].map(|count| collect(0..count)));
        let sparse = Vec::from_iter([SHARED_BYTES / 64; 10].map(zeros::<u64>));
        for vector in &mut vectors {
            vector.extend(vector.len()..vector.len() + 3000);
        }
        assert!(vectors.iter().all(|it| it.iter().copied().eq(0..it.len())));
        assert!(sparse.iter().all(|it| it[0] | it[it.len() - 1] == 0));
        drop((vectors, sparse));
        REGIONS.with(|regions| assert!(regions.borrow().is_empty()));
    }
}
