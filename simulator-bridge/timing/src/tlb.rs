//! Address translation: a TLB in each CU, one in each GPU, and page walkers behind them.
//!
//! A miss reaches each of these by an event at its own time, so that they serve in order of arrival.

use std::collections::VecDeque;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::address::Spread;
use crate::binding::Binding;
use crate::lines::{Geometry, Lines};
use crate::system;

/// The caller's number for an access.
type Request = u32;

pub(crate) enum Lookup {
    Hit,
    /// It has taken an MSHR, and must ask the next level.
    Miss,
    /// The TLB keeps it, until its page comes or an MSHR is free.
    Waits,
}

pub(crate) struct Tlb {
    entries: Lines,
    /// Each page that has an MSHR, with the requests for it.
    fetching: HashMap<u64, SmallVec<[Request; 4]>>,
    /// Misses that found no MSHR, oldest first.
    held: VecDeque<Request>,
    mshrs: usize,
    pub misses: u64,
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
            fetching: HashMap::default(),
            held: VecDeque::new(),
            mshrs: spec.mshrs as usize,
            misses: 0,
        }
    }

    #[inline(always)]
    pub fn hits(&mut self, page: u64) -> bool {
        let found = self.entries.find(page);
        if let Some(slot) = found.slot {
            self.entries.touch(found.set, slot);
        }
        found.slot.is_some()
    }

    pub fn look_up(&mut self, page: u64, request: Request) -> Lookup {
        if self.hits(page) {
            return Lookup::Hit;
        }
        if let Some(requests) = self.fetching.get_mut(&page) {
            requests.push(request);
        } else if self.fetching.len() == self.mshrs {
            self.held.push_back(request);
        } else {
            self.misses += 1;
            self.fetching.insert(page, SmallVec::from_elem(request, 1));
            return Lookup::Miss;
        }
        Lookup::Waits
    }

    /// Enters a page that was missed, and gives the requests for it.
    pub fn fill(&mut self, page: u64) -> SmallVec<[Request; 4]> {
        let found = self.entries.find(page);
        self.entries.replace_oldest(found, 1, &[0]);
        self.fetching.remove(&page).unwrap_or_default()
    }

    /// The oldest request that may now be looked up again.
    pub fn next_held(&mut self) -> Option<Request> {
        let has_mshr = self.fetching.len() < self.mshrs;
        has_mshr.then(|| self.held.pop_front()).flatten()
    }
}

pub(crate) struct Tlbs {
    pub spec: system::Translation,
    pub l1: Vec<Tlb>,
    pub l2: Vec<Tlb>,
    /// By GPU, the time from its TLB to its walkers.
    pub trips: Vec<u64>,
    /// For the host or for each GPU, when each walker is next free, the soonest first.
    walkers: Vec<VecDeque<u64>>,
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
        let places = if translation.at_host { 1 } else { spec.gpus };
        Some(Self {
            spec: translation,
            l1: (0..spec.gpus * spec.cus)
                .map(|_| Tlb::new(translation.l1))
                .collect(),
            l2: (0..spec.gpus).map(|_| Tlb::new(translation.l2)).collect(),
            trips: (0..spec.gpus).map(trip).collect(),
            walkers: vec![vec![0; translation.walkers as usize].into(); places as usize],
        })
    }

    /// When a walk that reaches the walkers `now` is back at its GPU.
    pub fn walk(&mut self, gpu: usize, now: u64) -> u64 {
        let nearest = gpu.min(self.walkers.len() - 1);
        let walkers = &mut self.walkers[nearest];
        let end = walkers.pop_front().map_or(now, |free| free.max(now)) + self.spec.walk;
        walkers.push_back(end);
        end + self.trips[gpu]
    }
}
