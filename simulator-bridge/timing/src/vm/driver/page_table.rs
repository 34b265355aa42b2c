//! The two-level page table of unified memory, with the statistics of every move in it.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::binding::address::{HOST, Site};
use crate::config::spec::Spec;
use crate::stats::run::{BufferPaging, Paging};
use crate::vm::buffers::Buffers;

#[derive(Clone, Copy)]
pub(super) struct Page {
    pub site: Site,
    /// Whether the page has been on a GPU, and so has contents to move.
    has_contents: bool,
    /// Whether the page was moved to its site and has not been touched there.
    unused: bool,
    /// The cycle in which the page arrives at its site.
    pub ready: u64,
    /// The GPUs that map the page in another's memory, as a bit mask.
    mapped: u64,
    mapped_until: u64,
    /// The GPUs that the page has ever left, as a bit mask.
    left: u64,
}

const UNTOUCHED: Page = Page {
    site: HOST,
    has_contents: false,
    unused: false,
    ready: 0,
    mapped: 0,
    mapped_until: 0,
    left: 0,
};

/// What a GPU finds when it accesses a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::vm) enum PageStatus {
    Present,
    /// The page is on its way, and comes at this time.
    Arriving(u64),
    Absent,
}

/// The bytes that recent moves have put on each link.
#[derive(Default)]
pub(super) struct Moved {
    pub host: u64,
    /// The bytes that each GPU has sent to its peers.
    pub peers: BTreeMap<u32, u64>,
}

pub(super) struct PageTable<'a> {
    spec: &'a Spec,
    /// The pages of each region that a GPU has touched.
    regions: BTreeMap<u64, Box<[Page]>>,
    /// The logarithm of the pages in a region.
    region_shift: u32,
    /// The number of pages in each GPU.
    resident: Vec<u64>,
    moved: Moved,
    /// The pages that have left a module whose L2 has yet to invalidate them.
    departed: Vec<(u64, Site)>,
    pub stats: Paging,
}

impl<'a> PageTable<'a> {
    pub fn new(spec: &'a Spec, region_pages: u64) -> Self {
        Self {
            spec,
            regions: BTreeMap::new(),
            region_shift: region_pages.ilog2(),
            resident: vec![0; spec.gpus as usize],
            moved: Moved::default(),
            departed: Vec::new(),
            stats: Paging::default(),
        }
    }

    pub fn page(&self, page: u64) -> &Page {
        let region = self.regions.get(&(page >> self.region_shift));
        region.map_or(&UNTOUCHED, |pages| {
            &pages[page as usize & (pages.len() - 1)]
        })
    }

    fn page_mut(&mut self, page: u64) -> &mut Page {
        let pages = self.regions.entry(page >> self.region_shift);
        let pages = pages.or_insert_with(|| vec![UNTOUCHED; 1 << self.region_shift].into());
        &mut pages[page as usize & (pages.len() - 1)]
    }

    pub fn site(&self, page: u64) -> Site {
        self.page(page).site
    }

    pub fn region_of(&self, page: u64) -> u64 {
        page >> self.region_shift
    }

    pub fn pages_of(&self, region: u64) -> Range<u64> {
        region << self.region_shift..(region + 1) << self.region_shift
    }

    pub fn is_full(&self, gpu: u32) -> bool {
        self.resident[gpu as usize] >= self.spec.gpu_memory() / self.spec.page
    }

    pub fn take_moved(&mut self) -> Moved {
        std::mem::take(&mut self.moved)
    }

    pub fn any_moved_over_host_link(&self) -> bool {
        self.moved.host > 0
    }

    pub fn take_departed(&mut self) -> Vec<(u64, Site)> {
        std::mem::take(&mut self.departed)
    }

    pub fn gpu_of(&self, site: Site) -> Option<u32> {
        (site != HOST).then(|| site / self.spec.modules)
    }

    pub fn reaches(&self, gpu: u32, page: u64, now: u64) -> bool {
        self.entry_reaches(gpu, self.page(page), now)
    }

    fn entry_reaches(&self, gpu: u32, page: &Page, now: u64) -> bool {
        self.gpu_of(page.site) == Some(gpu)
            || (page.mapped >> gpu & 1 == 1 && now < page.mapped_until)
    }

    pub fn access(&mut self, page: u64, gpu: u32, now: u64) -> PageStatus {
        let entry = *self.page(page);
        if !self.entry_reaches(gpu, &entry, now) {
            return PageStatus::Absent;
        }
        if now < entry.ready {
            return PageStatus::Arriving(entry.ready);
        }
        if entry.unused {
            self.page_mut(page).unused = false;
        }
        PageStatus::Present
    }

    /// Those of `pages` that are on a GPU.
    pub fn on_gpus(&self, pages: Range<u64>) -> Vec<u64> {
        let regions = pages.start >> self.region_shift..=pages.end >> self.region_shift;
        let known = self.regions.range(regions);
        let entries = known.flat_map(|(region, it)| (region << self.region_shift..).zip(it));
        let wanted = entries.filter(|(page, it)| pages.contains(page) && it.site != HOST);
        wanted.map(|(page, _)| page).collect()
    }

    /// The pages that the host has taken from the GPUs, with their contents.
    pub fn taken_by_host(&self) -> Vec<u64> {
        let regions = self.regions.iter();
        let entries = regions.flat_map(|(region, it)| (region << self.region_shift..).zip(it));
        let wanted = entries.filter(|(_, it)| it.site == HOST && it.has_contents);
        wanted.map(|(page, _)| page).collect()
    }

    pub fn map(&mut self, page: u64, gpu: u32, until: u64) {
        let entry = self.page_mut(page);
        (entry.mapped, entry.mapped_until) = (entry.mapped | 1 << gpu, until);
    }

    pub fn delay(&mut self, page: u64, ready: u64) {
        self.page_mut(page).ready = ready;
    }

    /// Marks pages that the host has touched as used.
    pub fn use_on_host(&mut self, pages: Range<u64>) {
        let regions = pages.start >> self.region_shift..=pages.end >> self.region_shift;
        for (region, entries) in self.regions.range_mut(regions) {
            for (page, entry) in (region << self.region_shift..).zip(entries) {
                entry.unused &= !pages.contains(&page);
            }
        }
    }

    /// Gives a page a new site. That counts as a move if the page has contents and it is `charged`.
    pub fn migrate(&mut self, page: u64, to: Site, buffers: &Buffers, charged: bool) {
        let (old, bytes) = (*self.page(page), self.spec.page);
        let (from_gpu, to_gpu) = (self.gpu_of(old.site), self.gpu_of(to));
        let supplied = || self.spec.host.charged && buffers.is_supplied(page);
        let moves = charged && (old.has_contents || supplied());
        *self.page_mut(page) = Page {
            site: to,
            has_contents: charged || to != HOST,
            unused: moves,
            left: old.left | from_gpu.map_or(0, |gpu| 1 << gpu),
            ..UNTOUCHED
        };
        if let Some(gpu) = from_gpu {
            self.resident[gpu as usize] -= 1;
            self.departed.push((page, old.site));
        }
        if let Some(gpu) = to_gpu {
            self.resident[gpu as usize] += 1;
        }
        if old.unused {
            self.buffer_stats(page, buffers).bytes_unused += bytes;
        }
        if moves {
            let (count, link) = match (from_gpu, to_gpu) {
                (None, _) => (&mut self.stats.pages_to_gpus, &mut self.moved.host),
                (_, None) => (&mut self.stats.pages_to_host, &mut self.moved.host),
                (Some(sender), _) => (
                    &mut self.stats.pages_between_gpus,
                    self.moved.peers.entry(sender).or_default(),
                ),
            };
            (*count, *link) = (*count + 1, *link + bytes);
            let returns = to_gpu.is_some_and(|gpu| old.left >> gpu & 1 == 1);
            let stats = self.buffer_stats(page, buffers);
            stats.pages_moved += 1;
            stats.ping_pongs += u64::from(returns);
        }
    }

    pub fn buffer_stats(&mut self, page: u64, buffers: &Buffers) -> &mut BufferPaging {
        let name = buffers
            .in_page(page)
            .map_or("(no buffer)", |buffer| &buffer.name);
        self.stats.buffers.entry(name.to_owned()).or_default()
    }

    /// Counts the pages that were never used, and gives the totals.
    pub fn finish(mut self, buffers: &Buffers) -> Paging {
        for (region, entries) in std::mem::take(&mut self.regions) {
            for (page, _) in (region << self.region_shift..)
                .zip(entries)
                .filter(|it| it.1.unused)
            {
                self.buffer_stats(page, buffers).bytes_unused += self.spec.page;
            }
        }
        let sum = |of: fn(&BufferPaging) -> u64| self.stats.buffers.values().map(of).sum();
        let pages_moved: u64 = sum(|it| it.pages_moved);
        Paging {
            faults: sum(|it| it.faults),
            pages_moved,
            bytes_moved: pages_moved * self.spec.page,
            bytes_unused: sum(|it| it.bytes_unused),
            ping_pongs: sum(|it| it.ping_pongs),
            ..self.stats
        }
    }
}
