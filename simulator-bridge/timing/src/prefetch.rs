//! Asking the processor for memory that will soon be needed.

/// Starts to load each cache line of `item`.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(item: &T) {
    let (start, bytes) = (std::ptr::from_ref(item).cast::<i8>(), size_of_val(item));
    for offset in (0..bytes).step_by(64) {
        prefetch_line(start.wrapping_add(offset));
    }
    if align_of_val(item) < 64 {
        prefetch_line(start.wrapping_add(bytes.saturating_sub(1)));
    }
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
