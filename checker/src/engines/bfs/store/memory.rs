//! Huge pages and chunked prefetching, which hide the latency of the large tables.

use memmap2::MmapMut;

use crate::settings::Halt;

/// How many candidates have their buckets prefetched at a time.
pub const CHUNK: usize = 32;

/// Zeroed memory, of which only the pages that are touched count.
pub fn allocate(bytes: usize) -> Result<MmapMut, Halt> {
    let memory = MmapMut::map_anon(bytes).map_err(|_| Halt::Refused)?;
    // Huge pages only make it faster, so a refusal does not matter.
    #[cfg(target_os = "linux")]
    let _ = memory.advise(memmap2::Advice::HugePage);
    Ok(memory)
}

/// One chunk of the candidates, or none if they have no such chunk.
#[inline(always)]
pub fn chunk(candidates: &[u64], stride: usize, number: usize) -> impl Iterator<Item = &[u64]> {
    let chunk = candidates.chunks(CHUNK * stride).nth(number);
    chunk.unwrap_or_default().chunks_exact(stride)
}
