//! The candidates that were seen lately.
//!
//! Moves that commute make the same state again within a few steps of the search. Catching those
//! here spares most visits to the index and the log, which are too large for the processor's cache.

const ENTRIES: usize = 1 << 14;

#[derive(Default)]
pub struct Recent {
    /// Whole candidates, each at a place that its hash picks.
    entries: Vec<u64>,
}

impl Recent {
    /// Drops those of `candidates` that are known to have passed before.
    pub fn sift(&mut self, candidates: &mut Vec<u64>, stride: usize) {
        if self.entries.is_empty() {
            // Each starts with a hash that picks another place, and so matches nothing.
            let unused = |place: usize| std::iter::repeat_n(!(place as u64), stride);
            self.entries = (0..ENTRIES).flat_map(unused).collect();
        }
        // A constant lets the loop over a candidate's words be unrolled.
        let kept = match stride {
            2 => self.sift_each(candidates, 2),
            3 => self.sift_each(candidates, 3),
            _ => self.sift_each(candidates, stride),
        };
        candidates.truncate(kept);
    }

    /// Whether a candidate is kept cannot be predicted, so each is moved up and then counted or not.
    #[inline(always)]
    fn sift_each(&mut self, candidates: &mut [u64], stride: usize) -> usize {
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

    /// Keys of another packing must not be compared.
    pub fn forget(&mut self) {
        self.entries.clear();
    }
}
