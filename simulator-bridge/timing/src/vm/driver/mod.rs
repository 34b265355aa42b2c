//! The demand-paging driver of unified memory, which serves each GPU's faults in batches.
//!
//! It moves *blocks* of `paging.migration_size`, and evicts and prefetches within *regions*.

mod eviction;
mod link;
pub(super) mod page_table;
mod prefetch;
mod thrashing;

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use indexmap::IndexMap;

use super::buffers::Buffers;
use super::placement::PagePlacement;
use crate::binding::address::{HOST, Site};
use crate::config::host::Paging;
use crate::config::spec::{Placement, Spec};
use crate::events::packet::PacketId;
use crate::events::{Context, Wakeup};
use crate::stats::run;
use eviction::RegionLru;
use link::LinkSchedule;
use page_table::{Moved, PageStatus, PageTable};
use prefetch::TreePrefetcher;
use thrashing::{Decision, ThrashingDetector};

/// The faults of one GPU on one page.
struct Fault {
    /// The module that faulted first.
    module: u32,
    accesses: Vec<PacketId>,
    /// Whether a batch has counted the fault. That batch may have left it for a later one.
    counted: bool,
}

#[derive(Default)]
struct Gpu {
    /// The fault buffer: the faults by page, oldest first.
    faults: IndexMap<u64, Fault, foldhash::fast::RandomState>,
    batch_is_due: bool,
    /// The cycle in which the GPU's last batch ends.
    free: u64,
    regions: RegionLru,
    /// The link on which the GPU sends pages to its peers. Receiving needs no schedule, because a
    /// GPU has one batch at a time.
    outbound: LinkSchedule,
}

pub(super) struct Driver<'a> {
    spec: &'a Spec,
    config: Paging,
    block_pages: u64,
    page_table: PageTable<'a>,
    prefetcher: TreePrefetcher,
    thrashing: ThrashingDetector,
    gpus: Vec<Gpu>,
    host_link: LinkSchedule,
    /// The pages that the present batch has moved.
    brought: Vec<u64>,
    /// The regions of those pages, which the same batch must not evict.
    busy_regions: HashSet<u64>,
}

impl<'a> Driver<'a> {
    pub fn new(spec: &'a Spec, config: Paging) -> Self {
        let block_pages = (config.migration_size / spec.page).max(1);
        let region_pages = block_pages.max(config.region / spec.page);
        Self {
            spec,
            config,
            block_pages,
            page_table: PageTable::new(spec, region_pages),
            prefetcher: TreePrefetcher::new(block_pages, region_pages, config.prefetch),
            thrashing: ThrashingDetector::new(config.thrashing),
            gpus: (0..spec.gpus).map(|_| Gpu::default()).collect(),
            host_link: LinkSchedule::default(),
            brought: Vec::new(),
            busy_regions: HashSet::default(),
        }
    }

    pub fn site(&self, page: u64) -> Site {
        self.page_table.site(page)
    }

    pub fn take_departed(&mut self) -> Vec<(u64, Site)> {
        self.page_table.take_departed()
    }

    /// Whether a workload may be larger than the GPUs' memory.
    pub fn evicts(&self) -> bool {
        self.config.on_demand
    }

    pub fn access(
        &mut self,
        page: u64,
        gpu: u32,
        now: u64,
        placement: &PagePlacement,
    ) -> PageStatus {
        let table = &mut self.page_table;
        let status = table.access(page, gpu, now);
        if status != PageStatus::Absent || self.config.on_demand {
            return status;
        }
        // Without faults, a page was allocated on one GPU from the start, and the others map it.
        if table.site(page) == HOST {
            table.migrate(page, placement.at_launch(page), &placement.buffers, true);
        }
        table.map(page, gpu, u64::MAX);
        table.access(page, gpu, now)
    }

    /// Queues an access that has faulted. Gives the time of the GPU's next batch, if none was due.
    pub fn fault(&mut self, page: u64, module: u32, access: PacketId, now: u64) -> Option<u64> {
        let gpu = &mut self.gpus[(module / self.spec.modules) as usize];
        let fault = gpu.faults.entry(page).or_insert(Fault {
            module,
            accesses: Vec::new(),
            counted: false,
        });
        fault.accesses.push(access);
        let was_due = std::mem::replace(&mut gpu.batch_is_due, true);
        (!was_due).then(|| now.max(gpu.free) + self.config.fault_latency)
    }

    /// Serves a GPU's oldest faults, once the fixed cost of their batch has been paid, and wakes
    /// their accesses for when the pages will have arrived.
    pub fn serve_batch(
        &mut self,
        gpu: u32,
        placement: &mut PagePlacement,
        context: &mut Context<'_>,
    ) {
        let (now, faults) = (context.now(), self.gpus[gpu as usize].faults.iter_mut());
        let batch: Vec<_> = faults
            .take(self.config.batch as usize)
            .map(|(&page, it)| (page, it.module, std::mem::replace(&mut it.counted, true)))
            .collect();
        self.page_table.stats.batches += 1;
        let (mut blocks, mut throttled) = (0, HashMap::default());
        for (page, module, counted) in batch {
            self.page_table
                .buffer_stats(page, &placement.buffers)
                .faults += u64::from(!counted);
            let block = page / self.block_pages;
            if !self.may_bring(page, gpu, now) || throttled.contains_key(&block) {
                continue;
            }
            let decision = match self.page_table.site(page) {
                HOST => Decision::Move,
                _ if self.keeps_pages() => Decision::Map(u64::MAX),
                _ => self.thrashing.decide(block, gpu, now),
            };
            if let Decision::Wait(until) = decision {
                throttled.insert(block, until);
                continue;
            }
            blocks += 1;
            for page in self.prefetcher.block(page, &placement.buffers) {
                self.bring(page, module, decision, now, placement);
            }
            let reached = |page| self.page_table.reaches(gpu, page, now);
            let subtree = self
                .prefetcher
                .dense_subtree(page, &placement.buffers, reached);
            for page in subtree
                .filter(|_| decision == Decision::Move)
                .unwrap_or(0..0)
            {
                if !self.thrashing.is_thrashing(page / self.block_pages, now) {
                    self.bring(page, module, decision, now, placement);
                }
            }
        }
        let end = self.transfer(now, blocks * self.config.block_latency);
        for page in self.brought.drain(..) {
            self.page_table.delay(page, end);
        }
        self.busy_regions.clear();
        let state = &mut self.gpus[gpu as usize];
        state.faults.retain(|&page, fault| {
            let time = match self.page_table.reaches(gpu, page, now) {
                true => Some(end),
                false => throttled.get(&(page / self.block_pages)).copied(),
            };
            let Some(time) = time else { return true };
            for &id in &fault.accesses {
                context.calendar.schedule(time, Wakeup::Packet(id));
            }
            false
        });
        (state.free, state.batch_is_due) = (end, !state.faults.is_empty());
        if state.batch_is_due {
            let next = end + self.config.fault_latency;
            context.calendar.schedule(next, Wakeup::FaultBatch(gpu));
        }
    }

    /// Whether a GPU lacks a page that is at rest. One that is in transit waits for a later batch.
    fn may_bring(&self, page: u64, gpu: u32, now: u64) -> bool {
        !self.page_table.reaches(gpu, page, now) && self.page_table.page(page).ready < now
    }

    /// Whether a page stays on the first GPU that gets it. A placement other than first touch is
    /// taken as advice on where each page should be.
    fn keeps_pages(&self) -> bool {
        !self.config.peers_migrate || self.spec.placement != Placement::FirstTouch
    }

    /// Lets a module reach a page, by moving it if there is room, or by mapping it where it is.
    fn bring(
        &mut self,
        page: u64,
        module: u32,
        decision: Decision,
        now: u64,
        placement: &mut PagePlacement,
    ) {
        let gpu = module / self.spec.modules;
        if !self.may_bring(page, gpu, now) {
            return;
        }
        if self.site(page) == HOST || (decision == Decision::Move && !self.keeps_pages()) {
            let site = match self.spec.placement {
                Placement::FirstTouch => module,
                Placement::Interleave | Placement::Split => placement.owner_of(page, || module),
            };
            if !self.make_room(site / self.spec.modules, page, now, &placement.buffers) {
                return;
            }
            self.page_table
                .migrate(page, site, &placement.buffers, true);
            let (block, region) = (page / self.block_pages, self.page_table.region_of(page));
            self.thrashing
                .note_move(block, region, site / self.spec.modules, now);
            // Only a page that moves is unavailable until the batch ends. A mapping holds up nobody.
            self.brought.push(page);
        }
        if self.page_table.gpu_of(self.site(page)) != Some(gpu) {
            let until = match decision {
                Decision::Map(until) => until,
                Decision::Move | Decision::Wait(_) => u64::MAX,
            };
            self.page_table.map(page, gpu, until);
        }
    }

    /// Evicts a GPU's oldest regions until it can take `page`. Gives `false` if all are in use.
    fn make_room(&mut self, gpu: u32, page: u64, now: u64, buffers: &Buffers) -> bool {
        let (table, regions) = (&mut self.page_table, &mut self.gpus[gpu as usize].regions);
        while table.is_full(gpu) {
            let is_idle = |region| {
                !self.busy_regions.contains(&region)
                    && table.pages_of(region).all(|it| table.page(it).ready < now)
            };
            let Some(region) = regions.evict(is_idle) else {
                return false;
            };
            for page in table.on_gpus(table.pages_of(region)) {
                if table.gpu_of(table.site(page)) == Some(gpu) {
                    table.migrate(page, HOST, buffers, true);
                    table.stats.pages_evicted += 1;
                }
            }
        }
        regions.touch(table.region_of(page));
        self.busy_regions.insert(table.region_of(page));
        true
    }

    /// Lets the host touch some pages in order, one fault at a time, and gives the time that it ends.
    pub fn touch_on_host(&mut self, pages: Range<u64>, mut now: u64, buffers: &Buffers) -> u64 {
        let charged = self.spec.host.charged;
        let take = |table: &mut PageTable<'_>, pages| {
            for page in table.on_gpus(pages) {
                table.migrate(page, HOST, buffers, charged);
            }
        };
        for page in self.page_table.on_gpus(pages.clone()) {
            if self.site(page) == HOST {
                continue;
            }
            take(&mut self.page_table, self.prefetcher.block(page, buffers));
            let on_host = |page| self.site(page) == HOST;
            if let Some(subtree) = self.prefetcher.dense_subtree(page, buffers, on_host) {
                take(&mut self.page_table, subtree);
            }
            if charged {
                self.page_table.stats.host_faults += 1;
                now = self.transfer(now, self.config.host_fault_latency);
            }
        }
        self.page_table.use_on_host(pages);
        now
    }

    /// Sends all that the host holds to GPUs that cannot fault, and gives the time that this ends.
    pub fn before_launch(&mut self, mut now: u64, placement: &PagePlacement) -> u64 {
        if self.config.on_demand {
            return now;
        }
        for pages in placement.buffers.supplied() {
            now = self.send_to_gpus(pages, now, placement);
        }
        // The pages that remain are outputs that the host has read.
        let buffer = |page: &u64| placement.buffers.in_page(*page).map(|it| it.address);
        let outputs = self.page_table.taken_by_host();
        for pages in outputs.chunk_by(|a, b| buffer(a) == buffer(b)) {
            now = self.send_to_gpus(pages.iter().copied(), now, placement);
        }
        now
    }

    /// Sends those of a buffer's pages that the host holds in one copy, and gives the time it ends.
    fn send_to_gpus(
        &mut self,
        pages: impl Iterator<Item = u64>,
        now: u64,
        placement: &PagePlacement,
    ) -> u64 {
        for page in pages {
            if self.site(page) == HOST {
                self.page_table
                    .migrate(page, placement.at_launch(page), &placement.buffers, true);
            }
        }
        match self.page_table.any_moved_over_host_link() {
            true => self.transfer(now, self.spec.host.copy_latency),
            false => now,
        }
    }

    /// Reserves links for the moves since the last call, from `delay` on, and gives when they end.
    fn transfer(&mut self, now: u64, delay: u64) -> u64 {
        let mut time = now + delay;
        self.host_link.advance(now);
        let Moved { host, peers } = self.page_table.take_moved();
        if host > 0 {
            time = self
                .host_link
                .reserve(time, self.spec.host.copy_cycles(host));
        }
        for (sender, bytes) in peers {
            let link = &mut self.gpus[sender as usize].outbound;
            link.advance(now);
            time = link.reserve(time, self.spec.host.copy_cycles(bytes));
        }
        time
    }

    pub fn finish(self, buffers: &Buffers) -> run::Paging {
        let mut paging = self.page_table.finish(buffers);
        (paging.throttles, paging.pins) = self.thrashing.totals();
        paging
    }
}
