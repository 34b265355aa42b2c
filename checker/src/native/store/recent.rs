//! The candidates that were seen lately.
//!
//! Moves that commute make the same state again within a few steps of the search. Catching those
//! here spares most visits to the index and the log, which are too large for the processor's cache.

const ENTRIES: usize = 1 << 14;

#[derive(Default)]
pub struct Recent {
    /// Whole candidates, each at a place that its hash picks.
    entries: Vec<u64>,
    fresh: Vec<u64>,
}

impl Recent {
    /// Those of `candidates` that are not known to have passed before.
    pub fn sift(&mut self, candidates: &[u64], stride: usize) -> &[u64] {
        if self.entries.is_empty() {
            // Each starts with a hash that picks another place, and so matches nothing.
            let unused = |place: usize| std::iter::repeat_n(!(place as u64), stride);
            self.entries = (0..ENTRIES).flat_map(unused).collect();
        }
        self.fresh.resize(self.fresh.len().max(candidates.len()), 0);
        // A constant lets the loop over a candidate's words be unrolled.
        let kept = match stride {
            2 => self.sift_each(candidates, 2),
            3 => self.sift_each(candidates, 3),
            _ => self.sift_each(candidates, stride),
        };
        &self.fresh[..kept]
    }

    /// Whether a candidate is kept cannot be predicted, so each is written and then counted or not.
    #[inline(always)]
    fn sift_each(&mut self, candidates: &[u64], stride: usize) -> usize {
        let (mut kept, entries, fresh) = (
            0,
            &mut self.entries[..ENTRIES * stride],
            &mut self.fresh[..],
        );
        for candidate in candidates.chunks_exact(stride) {
            let entry = &mut entries[candidate[0] as usize % ENTRIES * stride..][..stride];
            let (copy, mut difference) = (&mut fresh[kept..kept + stride], 0);
            for at in 0..stride {
                difference |= entry[at] ^ candidate[at];
                (entry[at], copy[at]) = (candidate[at], candidate[at]);
            }
            kept += stride * usize::from(difference != 0);
        }
        kept
    }

    /// Keys of another packing must not be compared.
    pub fn forget(&mut self) {
        self.entries.clear();
    }
}
