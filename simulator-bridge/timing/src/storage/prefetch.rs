//! Software prefetching into the caches of the computer that runs the simulation.

/// Starts to load each cache line of `item`.
#[inline(always)]
pub(crate) fn prefetch<T>(item: &T) {
    prefetch_item(std::slice::from_ref(item), 0);
}

/// Starts to load each cache line of one of some items. The index need not be in range.
#[inline(always)]
pub(crate) fn prefetch_item<T>(items: &[T], index: usize) {
    let start = items.as_ptr().wrapping_add(index).cast::<i8>();
    for line in 0..size_of::<T>().div_ceil(64) {
        prefetch_line(start.wrapping_add(64 * line));
    }
    if align_of::<T>() < 64 {
        prefetch_line(start.wrapping_add(size_of::<T>() - 1));
    }
}

/// Starts to load the first so many cache lines of `item`.
#[inline(always)]
pub(crate) fn prefetch_start<T>(item: &T, lines: usize) {
    for line in 0..lines {
        prefetch_line(
            std::ptr::from_ref(item)
                .cast::<i8>()
                .wrapping_add(64 * line),
        );
    }
}

/// Starts to load the cache line in which an item begins. The index need not be in range.
#[inline(always)]
pub(crate) fn prefetch_at<T>(items: &[T], index: usize) {
    prefetch_line(items.as_ptr().wrapping_add(index).cast());
}

#[inline(always)]
#[allow(unsafe_code)]
fn prefetch_line(_address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the instruction is only a hint, which reads and writes nothing that the program can
    // see, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch(_address, std::arch::x86_64::_MM_HINT_T0);
    }
}
