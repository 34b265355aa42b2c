//! Data duplication: a second array that holds the gathered elements in the order of their use.

use std::ops::Range;

use super::jobs::ABSENT;
use super::layout::Layout;

/// Duplication: an array `B` with an element for each reference, in the order of the accesses.
pub(super) struct Copies {
    /// For each reference, its place in `B`, or `ABSENT` if it still goes to `A`.
    pub places: Vec<u32>,
    /// For each place in `B`, the element that it copies, or `ABSENT` for padding.
    pub sources: Vec<u32>,
}

impl Copies {
    /// The most that `B` holds: padding is always shorter than the access that it aligns.
    pub fn capacity(references: u64) -> u64 {
        (2 * references).next_multiple_of(64)
    }

    /// Duplicates for the worst `share` per cent of the warps in `part`, if they touch more lines
    /// than they need.
    pub fn new(layout: &Layout, part: Range<usize>, share: u64) -> Self {
        let (jobs, line_elements) = (&layout.jobs, layout.jobs.line_elements);
        let columns = &jobs.references.columns;
        let (mut places, mut sources) = (vec![ABSENT; columns.len()], Vec::new());
        let saving = |warp: &[u32]| {
            let mut packed = 0;
            jobs.accesses(warp, |edges| {
                packed += edges.len().div_ceil(line_elements) as u64
            });
            layout.lines(warp)[0].saturating_sub(packed)
        };
        for warp in layout.worst(part, share, &saving) {
            jobs.accesses(&layout.order[warp], |edges| {
                let offset = sources.len() % line_elements;
                if !edges.is_empty()
                    && (offset + edges.len()).div_ceil(line_elements)
                        > edges.len().div_ceil(line_elements)
                {
                    sources.resize(sources.len().next_multiple_of(line_elements), ABSENT);
                }
                for &edge in edges {
                    places[edge] = sources.len() as u32;
                    sources.push(columns[edge]);
                }
            });
        }
        Self { places, sources }
    }
}
