//! A direct-mapped cache of recent candidates, which filters out duplicates.
//!
//! Moves that commute make the same state again within a few steps of the search. Catching those
//! here spares most visits to the index and the log, which are too large for the processor's cache.

const ENTRIES: usize = 1 << 14;

#[derive(Default)]
pub struct DuplicateFilter {
    /// Whole candidates, each at an index that its hash picks.
    entries: Vec<u64>,
}

impl DuplicateFilter {
    /// Drops those of `candidates` that are in the cache, and caches the rest.
    pub fn filter(&mut self, candidates: &mut Vec<u64>, stride: usize) {
        if self.entries.is_empty() {
            // Each entry starts with a hash that picks another index, and so matches nothing.
            let unused = |index: usize| std::iter::repeat_n(!(index as u64), stride);
            self.entries = (0..ENTRIES).flat_map(unused).collect();
        }
        // A constant lets the loop over a candidate's words be unrolled.
        let kept = match stride {
            2 => self.filter_each(candidates, 2),
            3 => self.filter_each(candidates, 3),
            _ => self.filter_each(candidates, stride),
        };
        candidates.truncate(kept);
    }

    /// Whether a candidate is kept cannot be predicted, so each is moved up and then counted or not.
    #[inline(always)]
    fn filter_each(&mut self, candidates: &mut [u64], stride: usize) -> usize {
        let (mut kept, entries) = (0, &mut self.entries[..ENTRIES * stride]);
        for start in (0..candidates.len()).step_by(stride) {
            let candidate = &candidates[start..start + stride];
            let entry = &mut entries[candidate[0] as usize % ENTRIES * stride..][..stride];
            let mut difference = 0;
            for at in 0..stride {
                difference |= entry[at] ^ candidate[at];
            }
            entry.copy_from_slice(candidate);
            candidates[kept..kept + stride].copy_from_slice(entry);
            kept += stride * usize::from(difference != 0);
        }
        kept
    }

    /// Empties the cache, as is needed when the layout of keys changes.
    pub fn clear(&mut self) {
        self.entries.clear();
    }
}
