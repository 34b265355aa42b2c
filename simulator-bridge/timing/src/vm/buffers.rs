//! The buffers that a workload has allocated, as an interval map by address.

use std::collections::BTreeMap;
use std::ops::Range;

use cohesim_workloads::{Buffer, Transfer};

struct Entry {
    buffer: Buffer,
    pinned: bool,
    /// Whether the host has written to the buffer.
    supplied: bool,
}

pub(super) struct Buffers {
    entries: BTreeMap<u64, Entry>,
    page: u64,
    any_pinned: bool,
    any_tracked: bool,
}

impl Buffers {
    pub fn new(page: u64) -> Self {
        Self {
            entries: BTreeMap::new(),
            page,
            any_pinned: false,
            any_tracked: false,
        }
    }

    pub fn add(&mut self, buffer: Buffer, pinned: bool) {
        self.any_pinned |= pinned;
        self.any_tracked |= buffer.tracked;
        let entry = Entry {
            buffer,
            pinned,
            supplied: false,
        };
        self.entries.insert(entry.buffer.address, entry);
    }

    /// Notes that the host has written these bytes.
    pub fn supply(&mut self, bytes: Transfer) {
        let before_end = self
            .entries
            .range_mut(..bytes.address.saturating_add(bytes.bytes));
        let entries = before_end.rev().map(|(_, entry)| entry);
        for entry in entries.take_while(|it| it.buffer.address + it.buffer.bytes > bytes.address) {
            entry.supplied = true;
        }
    }

    pub fn at(&self, address: u64) -> Option<&Buffer> {
        self.last_in(address..address + 1)
            .map(|entry| &entry.buffer)
    }

    /// The buffer that has a page. A trace's buffers may share a page, which then counts as the
    /// last's.
    pub fn in_page(&self, page: u64) -> Option<&Buffer> {
        self.entry(page).map(|entry| &entry.buffer)
    }

    pub fn is_supplied(&self, page: u64) -> bool {
        self.entry(page).is_some_and(|entry| entry.supplied)
    }

    pub fn is_pinned(&self, page: u64) -> bool {
        self.any_pinned && self.entry(page).is_some_and(|entry| entry.pinned)
    }

    /// Whether each GPU may have its own copy of a page. Warps synchronise through tracked buffers,
    /// so those must stay single.
    pub fn may_be_copied(&self, page: u64) -> bool {
        !self.any_tracked || self.in_page(page).is_none_or(|buffer| !buffer.tracked)
    }

    pub fn pages(&self, address: u64, bytes: u64) -> Range<u64> {
        address / self.page..address.saturating_add(bytes).div_ceil(self.page)
    }

    /// The pages of the buffer that has `page`, or every page if none does.
    pub fn extent(&self, page: u64) -> Range<u64> {
        let buffer = self.in_page(page);
        buffer.map_or(0..u64::MAX, |it| self.pages(it.address, it.bytes))
    }

    /// The pages of each buffer that the host has supplied and that may move.
    pub fn supplied(&self) -> impl Iterator<Item = Range<u64>> {
        let entries = self.entries.values().filter(|it| it.supplied && !it.pinned);
        entries.map(|it| self.pages(it.buffer.address, it.buffer.bytes))
    }

    fn entry(&self, page: u64) -> Option<&Entry> {
        self.last_in(page * self.page..(page + 1) * self.page)
    }

    fn last_in(&self, addresses: Range<u64>) -> Option<&Entry> {
        let (start, entry) = self.entries.range(..addresses.end).next_back()?;
        (start + entry.buffer.bytes > addresses.start).then_some(entry)
    }
}
