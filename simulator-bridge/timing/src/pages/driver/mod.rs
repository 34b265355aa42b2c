//! The driver of unified memory: it serves each GPU's faults in batches.
//!
//! It moves *blocks* of `paging.migration_size`, and evicts and prefetches within *regions*.

mod eviction;
mod host;
mod link;
mod prefetch;

use std::collections::BTreeMap;
use std::ops::Range;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::residency::{Admission, Moved, Residency};
use super::thrashing::{Arbiter, Ruling};
use super::{HOST, Owners};
use crate::run;
use crate::system::{Paging, Placement, Spec};
use link::Link;

/// The faults of one GPU on one page.
struct Fault {
    /// The one that was first.
    module: u32,
    requests: Vec<u32>,
    /// Whether a batch has taken it up. It may have to wait for a later one.
    counted: bool,
}

#[derive(Default)]
struct Gpu {
    /// By page, oldest first.
    faults: IndexMap<u64, Fault, foldhash::fast::RandomState>,
    /// Whether a batch is due.
    called: bool,
    /// When its last batch ends.
    free: u64,
    /// Its regions, by when the driver last brought a page to each. It sees no other use.
    by_age: BTreeMap<u64, u64>,
    ages: HashMap<u64, u64>,
    /// On which its pages go to its peers. It needs none to receive, with one batch at a time.
    outbound: Link,
}

/// What one batch does.
pub(crate) struct Batch {
    /// Each request that may try again, and when.
    pub released: Vec<(u32, u64)>,
    /// When the GPU's next batch is due, if any fault remains.
    pub next: Option<u64>,
}

pub(crate) struct Driver<'a> {
    spec: &'a Spec,
    rules: Paging,
    /// Pages in a block.
    block: u64,
    pub residency: Residency<'a>,
    arbiter: Arbiter,
    gpus: Vec<Gpu>,
    stamp: u64,
    link: Link,
    /// The pages that the present batch has brought or mapped, and their regions.
    brought: Vec<u64>,
    busy_regions: HashSet<u64>,
}

impl<'a> Driver<'a> {
    pub fn new(spec: &'a Spec, rules: Paging) -> Self {
        let block = (rules.migration_size / spec.page).max(1);
        Self {
            spec,
            rules,
            block,
            residency: Residency::new(spec, block.max(rules.region / spec.page)),
            arbiter: Arbiter::new(rules.thrashing),
            gpus: (0..spec.gpus).map(|_| Gpu::default()).collect(),
            stamp: 0,
            link: Link::default(),
            brought: Vec::new(),
            busy_regions: HashSet::default(),
        }
    }

    /// Whether a workload may be larger than the GPUs' memory.
    pub fn evicts(&self) -> bool {
        self.rules.on_demand
    }

    #[inline]
    pub fn admit(&mut self, page: u64, gpu: u32, now: u64, owners: &Owners) -> Admission {
        let admission = self.residency.admit(page, gpu, now);
        if admission != Admission::Fault || self.rules.on_demand {
            return admission;
        }
        // With no faults, a page was allocated on a GPU from the start, and all reach it there.
        if self.residency.site(page) == HOST {
            self.residency
                .place(page, owners.at_launch(page), &owners.buffers, true);
        }
        self.residency.map(page, gpu, u64::MAX);
        self.residency.admit(page, gpu, now)
    }

    /// Queues a request that has faulted. Gives the time of the GPU's next batch, if none was due.
    pub fn fault(&mut self, page: u64, module: u32, request: u32, now: u64) -> Option<u64> {
        let gpu = &mut self.gpus[(module / self.spec.modules) as usize];
        let fault = gpu.faults.entry(page).or_insert(Fault {
            module,
            requests: Vec::new(),
            counted: false,
        });
        fault.requests.push(request);
        (!std::mem::replace(&mut gpu.called, true))
            .then(|| now.max(gpu.free) + self.rules.fault_latency)
    }

    /// Serves a GPU's oldest faults, once the fixed cost of their batch has been paid.
    pub fn serve(&mut self, gpu: u32, now: u64, owners: &mut Owners) -> Batch {
        let faults = &mut self.gpus[gpu as usize].faults;
        let taken = faults.len().min(self.rules.batch as usize);
        let pages: Vec<_> = faults
            .iter_mut()
            .take(taken)
            .map(|(&page, it)| (page, it.module, std::mem::replace(&mut it.counted, true)))
            .collect();
        self.residency.account.batches += 1;
        let (mut blocks, mut throttled) = (0, HashMap::default());
        for (page, module, counted) in pages {
            self.residency.account_of(page, &owners.buffers).faults += u64::from(!counted);
            let (entry, block) = (*self.residency.page(page), page / self.block);
            // A page that is still on its way to another GPU is left for the next batch.
            if self.residency.reaches(gpu, &entry, now)
                || entry.ready >= now
                || throttled.contains_key(&block)
            {
                continue;
            }
            let ruling = match entry.site {
                HOST => Ruling::Move,
                _ if self.keeps_pages(owners) => Ruling::Map(u64::MAX),
                _ => self.arbiter.rule(block, gpu, now),
            };
            if let Ruling::Wait(until) = ruling {
                throttled.insert(block, until);
                continue;
            }
            blocks += 1;
            let within = self.around(page, 1 << self.residency.region_shift, owners);
            self.bring(
                self.around(page, self.block, owners),
                module,
                ruling,
                now,
                owners,
            );
            let reached = |page| self.residency.reaches(gpu, self.residency.page(page), now);
            let more = self
                .prefetch(page, within, reached)
                .filter(|_| ruling == Ruling::Move);
            for page in more.into_iter().flatten() {
                if !self.arbiter.is_thrashing(page / self.block) {
                    self.bring(page..page + 1, module, ruling, now, owners);
                }
            }
        }
        let end = self.transfer(now, blocks * self.rules.block_latency);
        self.brought
            .drain(..)
            .for_each(|page| self.residency.delay(page, end));
        self.busy_regions.clear();
        let (state, mut released) = (&mut self.gpus[gpu as usize], Vec::new());
        state.faults.retain(|&page, Fault { requests, .. }| {
            let time = match self.residency.reaches(gpu, self.residency.page(page), now) {
                true => Some(end),
                false => throttled.get(&(page / self.block)).copied(),
            };
            released.extend(
                time.into_iter()
                    .flat_map(|time| requests.iter().map(move |&it| (it, time))),
            );
            time.is_none()
        });
        (state.free, state.called) = (end, !state.faults.is_empty());
        Batch {
            released,
            next: state.called.then_some(end + self.rules.fault_latency),
        }
    }

    /// Whether a page that is on a GPU stays there. A placement other than first touch is advice
    /// on where it should be.
    fn keeps_pages(&self, owners: &Owners) -> bool {
        !self.rules.peers_migrate || owners.placement != Placement::FirstTouch
    }

    /// Lets a module reach some pages, as far as there is room.
    fn bring(
        &mut self,
        pages: Range<u64>,
        module: u32,
        ruling: Ruling,
        now: u64,
        owners: &mut Owners,
    ) {
        let gpu = module / self.spec.modules;
        for page in pages {
            let entry = *self.residency.page(page);
            if self.residency.reaches(gpu, &entry, now) || entry.ready >= now {
                continue;
            }
            let stays = entry.site != HOST && (ruling != Ruling::Move || self.keeps_pages(owners));
            if !stays {
                let site = match owners.placement {
                    Placement::FirstTouch => module,
                    _ => owners.of(page, || module),
                };
                if !self.make_room(site / self.spec.modules, page, now, owners) {
                    continue;
                }
                self.residency.place(page, site, &owners.buffers, true);
            }
            if self.residency.gpu_of(self.residency.site(page)) != Some(gpu) {
                let until = if let Ruling::Map(until) = ruling {
                    until
                } else {
                    u64::MAX
                };
                self.residency.map(page, gpu, until);
            }
            // Those who reach a page already are not held up by a new mapping.
            self.brought.extend((!stays).then_some(page));
        }
    }

    /// When the moves since the last call end, if they begin after `delay`.
    fn transfer(&mut self, now: u64, delay: u64) -> u64 {
        let mut start = now + delay;
        self.link.advance(now);
        let Moved { host, peers } = std::mem::take(&mut self.residency.moved);
        if host > 0 {
            start = self.link.book(start, self.spec.host.transfer(host));
        }
        for (sender, bytes) in peers {
            let link = &mut self.gpus[sender as usize].outbound;
            link.advance(now);
            start = link.book(start, self.spec.host.transfer(bytes));
        }
        start
    }

    pub fn finish(self, owners: &Owners) -> run::Paging {
        run::Paging {
            throttles: self.arbiter.throttles,
            pins: self.arbiter.pins,
            ..self.residency.finish(&owners.buffers)
        }
    }
}
