//! Address translation: a TLB in each CU, one in each GPU, and page walkers behind them.
//!
//! A miss takes its entry at once, marked with the time at which it is filled. So later requests
//! for the page wait for that one walk, and translation needs no events.

use crate::address::Spread;
use crate::binding::Binding;
use crate::lines::{Geometry, Lines};
use crate::system;

/// A few things that each serve one request at a time, and are taken in turn.
struct Turns {
    free: Box<[u64]>,
    next: usize,
}

impl Turns {
    fn new(count: u32) -> Self {
        Self {
            free: vec![0; count as usize].into(),
            next: 0,
        }
    }

    /// `work` is given the time at which it starts, and gives that at which it ends.
    #[inline]
    fn serve(&mut self, time: u64, work: impl FnOnce(u64) -> u64) -> u64 {
        self.next = if self.next + 1 < self.free.len() {
            self.next + 1
        } else {
            0
        };
        let free = &mut self.free[self.next];
        *free = work(time.max(*free));
        *free
    }
}

struct Tlb {
    /// Each page has one field: the time at which it is filled.
    entries: Lines,
    misses: Turns,
    latency: u64,
}

impl Tlb {
    fn new(spec: system::Tlb) -> Self {
        let geometry = Geometry {
            spread: Spread::one_bank(),
            sets: (spec.entries / spec.ways).into(),
            ways: spec.ways,
        };
        Self {
            entries: Lines::new(geometry, 1),
            misses: Turns::new(spec.mshrs),
            latency: spec.latency,
        }
    }

    #[inline(always)]
    fn look_up(&mut self, page: u64, time: u64, miss: impl FnOnce(u64) -> u64) -> u64 {
        let (found, time) = (self.entries.find(page), time + self.latency);
        if let Some(slot) = found.slot {
            self.entries.touch(found.set, slot);
            return time.max(self.entries.fields(slot)[0]);
        }
        let filled = self.misses.serve(time, miss);
        self.entries.replace_oldest(found, 1, &[filled]);
        filled
    }
}

pub(crate) struct Tlbs {
    l1: Vec<Tlb>,
    /// Each with the time of a trip to its walkers.
    l2: Vec<(Tlb, u64)>,
    /// Those of the host, or of each GPU.
    walkers: Vec<Turns>,
    walk: u64,
    cus: u32,
    pub l1_misses: u64,
    pub walks: u64,
}

impl Tlbs {
    pub fn new(binding: &Binding<'_>) -> Option<Self> {
        let (spec, fabric) = (binding.spec, binding.fabric);
        let translation = spec.translation?;
        let from_host = translation
            .at_host
            .then(|| fabric.latencies_from(fabric.sites.host));
        let trip = |gpu| {
            from_host
                .as_ref()
                .map_or(0, |latency| latency(gpu * spec.cus))
        };
        let walkers = if translation.at_host { 1 } else { spec.gpus };
        Some(Self {
            l1: (0..spec.gpus * spec.cus)
                .map(|_| Tlb::new(translation.l1))
                .collect(),
            l2: (0..spec.gpus)
                .map(|gpu| (Tlb::new(translation.l2), trip(gpu)))
                .collect(),
            walkers: (0..walkers)
                .map(|_| Turns::new(translation.walkers))
                .collect(),
            walk: translation.walk,
            cus: spec.cus,
            l1_misses: 0,
            walks: 0,
        })
    }

    /// When a request that comes to a CU's TLB at `time` has its translation.
    #[inline]
    pub fn translate(&mut self, cu: u32, page: u64, time: u64) -> u64 {
        self.l1[cu as usize].look_up(page, time, |time| {
            self.l1_misses += 1;
            let gpu = (cu / self.cus) as usize;
            let (l2, trip) = &mut self.l2[gpu];
            l2.look_up(page, time, |time| {
                self.walks += 1;
                let nearest = gpu.min(self.walkers.len() - 1);
                self.walkers[nearest].serve(time + *trip, |start| start + self.walk) + *trip
            })
        })
    }
}
