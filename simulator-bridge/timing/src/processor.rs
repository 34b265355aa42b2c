//! The two things that the hot path asks of the host processor by name.

/// Starts to load each cache line of `item`.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(item: &T) {
    let (start, bytes) = (std::ptr::from_ref(item).cast::<i8>(), size_of_val(item));
    let mut offset = 0;
    while offset < bytes {
        prefetch_line(start.wrapping_add(offset));
        offset += 64;
    }
    if align_of_val(item) < 64 {
        prefetch_line(start.wrapping_add(bytes).wrapping_sub(1));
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

/// The first of `words` that has `value` in the bits of `part`. `N` is a multiple of 4, up to 32.
/// The compiler does not turn the plain loop into vector compares.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn first_of<const N: usize>(words: &[u32; N], part: u32, value: u32) -> Option<usize> {
    let mut hits = 0;
    for (index, four) in words.chunks_exact(4).enumerate() {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: SSE2 is part of x86-64, and the unaligned load reads the 16 bytes of `four`.
        let bits = unsafe {
            use std::arch::x86_64::*;
            let four = _mm_loadu_si128(four.as_ptr().cast());
            let parts = _mm_and_si128(four, _mm_set1_epi32(part as i32));
            let equal = _mm_cmpeq_epi32(parts, _mm_set1_epi32(value as i32));
            _mm_movemask_ps(_mm_castsi128_ps(equal)) as u32
        };
        #[cfg(not(target_arch = "x86_64"))]
        let bits = (0..4).fold(0, |bits, i| bits | u32::from(four[i] & part == value) << i);
        hits |= bits << (4 * index);
    }
    (hits != 0).then(|| hits.trailing_zeros() as usize)
}
