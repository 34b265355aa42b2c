//! The page table of unified memory, and the account of every move in it.

use std::collections::BTreeMap;
use std::ops::Range;

use super::buffers::Buffers;
use super::{HOST, Site};
use crate::run::{BufferPaging, Paging};
use crate::system::Spec;

#[derive(Clone, Copy)]
pub(super) struct Page {
    pub site: Site,
    /// Whether it has been on a GPU, and so has contents.
    filled: bool,
    /// Whether it was moved to its site and has not been touched there.
    unused: bool,
    /// When it has arrived, or its latest mapping has been made.
    pub ready: u64,
    /// The GPUs that reach it in another's memory, as bits, and until when.
    mapped: u64,
    mapped_until: u64,
    /// The GPUs that it has left.
    left: u64,
}

const UNTOUCHED: Page = Page {
    site: HOST,
    filled: false,
    unused: false,
    ready: 0,
    mapped: 0,
    mapped_until: 0,
    left: 0,
};

/// What becomes of a GPU's access to a page.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    Now,
    /// The page is on its way, and comes at this time.
    At(u64),
    Fault,
}

/// Bytes that some moves have put on each kind of link.
#[derive(Default)]
pub(super) struct Moved {
    pub host: u64,
    /// By the GPU that sends them.
    pub peers: BTreeMap<u32, u64>,
}

pub(crate) struct Residency<'a> {
    spec: &'a Spec,
    /// Only regions that a GPU has touched.
    regions: BTreeMap<u64, Box<[Page]>>,
    /// The logarithm of the pages in a region.
    pub(super) region_shift: u32,
    /// Pages in each GPU.
    pub(super) resident: Vec<u64>,
    pub(super) moved: Moved,
    /// Pages that have left a module, whose L2 has yet to drop them.
    pub departed: Vec<(u64, Site)>,
    pub(super) account: Paging,
}

impl<'a> Residency<'a> {
    pub(super) fn new(spec: &'a Spec, region_pages: u64) -> Self {
        Self {
            spec,
            regions: BTreeMap::new(),
            region_shift: region_pages.ilog2(),
            resident: vec![0; spec.gpus as usize],
            moved: Moved::default(),
            departed: Vec::new(),
            account: Paging::default(),
        }
    }

    pub(super) fn page(&self, page: u64) -> &Page {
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

    pub(super) fn gpu_of(&self, site: Site) -> Option<u32> {
        (site != HOST).then(|| site / self.spec.modules)
    }

    pub(super) fn reaches(&self, gpu: u32, page: &Page, now: u64) -> bool {
        self.gpu_of(page.site) == Some(gpu)
            || (page.mapped >> gpu & 1 == 1 && now < page.mapped_until)
    }

    pub(super) fn admit(&mut self, page: u64, gpu: u32, now: u64) -> Admission {
        let entry = *self.page(page);
        if !self.reaches(gpu, &entry, now) {
            return Admission::Fault;
        }
        if now < entry.ready {
            return Admission::At(entry.ready);
        }
        if entry.unused {
            self.page_mut(page).unused = false;
        }
        Admission::Now
    }

    /// Those of `pages` that are on a GPU.
    pub(super) fn on_gpus(&self, pages: Range<u64>) -> Vec<u64> {
        let regions = pages.start >> self.region_shift..=pages.end >> self.region_shift;
        let known = self.regions.range(regions);
        let entries = known.flat_map(|(region, it)| (region << self.region_shift..).zip(it));
        let wanted = entries.filter(|(page, it)| pages.contains(page) && it.site != HOST);
        wanted.map(|(page, _)| page).collect()
    }

    /// The pages that the host has taken from the GPUs, with their contents.
    pub(super) fn taken_by_host(&self) -> Vec<u64> {
        let regions = self.regions.iter();
        let entries = regions.flat_map(|(region, it)| (region << self.region_shift..).zip(it));
        let wanted = entries.filter(|(_, it)| it.site == HOST && it.filled);
        wanted.map(|(page, _)| page).collect()
    }

    pub(super) fn map(&mut self, page: u64, gpu: u32, until: u64) {
        let entry = self.page_mut(page);
        (entry.mapped, entry.mapped_until) = (entry.mapped | 1 << gpu, until);
    }

    pub(super) fn delay(&mut self, page: u64, ready: u64) {
        self.page_mut(page).ready = ready;
    }

    /// The host touches a page that it has.
    pub(super) fn use_on_host(&mut self, pages: Range<u64>) {
        let regions = pages.start >> self.region_shift..=pages.end >> self.region_shift;
        for (region, entries) in self.regions.range_mut(regions) {
            for (page, entry) in (region << self.region_shift..).zip(entries) {
                entry.unused &= !pages.contains(&page);
            }
        }
    }

    /// Gives a page a new site. Its contents go with it, if it has any and they are `charged`.
    pub(super) fn place(&mut self, page: u64, to: Site, buffers: &Buffers, charged: bool) {
        let (old, bytes) = (*self.page(page), self.spec.page);
        let (from_gpu, to_gpu) = (self.gpu_of(old.site), self.gpu_of(to));
        let supplied = || self.spec.host.charged && buffers.is_supplied(page);
        let moves = charged && (old.filled || supplied());
        *self.page_mut(page) = Page {
            site: to,
            filled: charged || to != HOST,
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
            self.account_of(page, buffers).bytes_unused += bytes;
        }
        if moves {
            let (count, link) = match (from_gpu, to_gpu) {
                (None, _) => (&mut self.account.pages_to_gpus, &mut self.moved.host),
                (_, None) => (&mut self.account.pages_to_host, &mut self.moved.host),
                (Some(sender), _) => (
                    &mut self.account.pages_between_gpus,
                    self.moved.peers.entry(sender).or_default(),
                ),
            };
            (*count, *link) = (*count + 1, *link + bytes);
            let returns = to_gpu.is_some_and(|gpu| old.left >> gpu & 1 == 1);
            let account = self.account_of(page, buffers);
            account.pages_moved += 1;
            account.ping_pongs += u64::from(returns);
        }
    }

    pub(super) fn account_of(&mut self, page: u64, buffers: &Buffers) -> &mut BufferPaging {
        let name = buffers
            .in_page(page)
            .map_or("(no buffer)", |buffer| &buffer.name);
        if !self.account.buffers.contains_key(name) {
            self.account
                .buffers
                .insert(name.to_owned(), BufferPaging::default());
        }
        self.account
            .buffers
            .get_mut(name)
            .expect("it has just been put there")
    }

    /// Closes the account.
    pub(super) fn finish(mut self, buffers: &Buffers) -> Paging {
        for (region, entries) in std::mem::take(&mut self.regions) {
            for (page, _) in (region << self.region_shift..)
                .zip(entries)
                .filter(|it| it.1.unused)
            {
                self.account_of(page, buffers).bytes_unused += self.spec.page;
            }
        }
        let sum = |of: fn(&BufferPaging) -> u64| self.account.buffers.values().map(of).sum();
        let pages_moved: u64 = sum(|it| it.pages_moved);
        Paging {
            faults: sum(|it| it.faults),
            pages_moved,
            bytes_moved: pages_moved * self.spec.page,
            bytes_unused: sum(|it| it.bytes_unused),
            ping_pongs: sum(|it| it.ping_pongs),
            ..self.account
        }
    }
}
