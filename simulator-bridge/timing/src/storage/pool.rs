//! Object pools with free lists, so that a run in its steady state does not allocate.

use std::ops::{Index, IndexMut};

use super::huge_pages::{self, HugeVec};
use super::prefetch::prefetch_item;

/// A pool of items, addressed by id. The id 0 is never allocated, so it can mean "none".
pub(crate) struct Pool<T> {
    items: HugeVec<T>,
    free: Vec<u32>,
}

impl<T: Default> Default for Pool<T> {
    fn default() -> Self {
        Self {
            items: huge_pages::collect(std::iter::once(T::default())),
            free: Vec::new(),
        }
    }
}

impl<T: Default> Pool<T> {
    /// Allocates an item without initialising it, so it holds whatever its last user left.
    #[inline(always)]
    pub fn allocate(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| self.grow())
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.items.push(T::default());
        self.items.len() as u32 - 1
    }

    pub fn insert(&mut self, item: T) -> u32 {
        let id = self.allocate();
        self[id] = item;
        id
    }

    pub fn free(&mut self, id: u32) {
        self.free.push(id);
    }

    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        prefetch_item(&self.items, id as usize);
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.peak()
    }

    /// The most items that have been allocated at once.
    pub fn peak(&self) -> usize {
        self.items.len() - 1
    }

    pub fn live(&self) -> impl Iterator<Item = &T> {
        let mut free = vec![false; self.items.len()];
        for &id in self.free.iter().chain(&[0]) {
            free[id as usize] = true;
        }
        let items = self.items.iter().zip(free);
        items.filter_map(|(item, free)| (!free).then_some(item))
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[id as usize]
    }
}

/// A pool with deferred reference counting. A running handler holds values without counting them,
/// so an item whose count is zero is only noted, and is freed by the next [`RefCounted::sweep`].
#[derive(Default)]
pub(crate) struct RefCounted<T: Default> {
    pool: Pool<Counted<T>>,
    zero_counts: Vec<u32>,
}

/// The number of references to an item, and the item. It begins a cache line of the simulating computer.
#[derive(Default)]
#[repr(align(64))]
struct Counted<T>(u32, T);

const FREED: u32 = u32::MAX;

impl<T: Default> RefCounted<T> {
    /// Allocates an item with no references, without initialising it.
    pub fn allocate(&mut self) -> u32 {
        let id = self.pool.allocate();
        self.pool[id].0 = 0;
        self.zero_counts.push(id);
        id
    }

    /// Allocates an item with so many references, which the caller must initialise.
    #[inline(always)]
    pub fn allocate_retained(&mut self, references: u32) -> (u32, &mut T) {
        let id = self.pool.allocate();
        let Counted(count, item) = &mut self.pool[id];
        *count = references;
        (id, item)
    }

    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        self.pool.prefetch(id);
    }

    #[inline(always)]
    pub fn retain(&mut self, id: u32) {
        self.pool[id].0 += 1;
    }

    #[inline(always)]
    pub fn release(&mut self, id: u32) {
        let references = &mut self.pool[id].0;
        *references -= 1;
        if *references == 0 {
            self.zero_counts.push(id);
        }
    }

    #[inline(always)]
    pub fn may_have_garbage(&self) -> bool {
        !self.zero_counts.is_empty()
    }

    #[inline(always)]
    pub fn sweep(&mut self) {
        while let Some(id) = self.zero_counts.pop() {
            if self.pool[id].0 == 0 {
                self.pool[id].0 = FREED;
                self.pool.free(id);
            }
        }
    }

    pub fn peak(&self) -> usize {
        self.pool.peak()
    }

    pub fn live(&self) -> impl Iterator<Item = &T> {
        self.pool.live().map(|item| &item.1)
    }
}

impl<T: Default> Index<u32> for RefCounted<T> {
    type Output = T;

    fn index(&self, id: u32) -> &T {
        &self.pool[id].1
    }
}

impl<T: Default> IndexMut<u32> for RefCounted<T> {
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.pool[id].1
    }
}
