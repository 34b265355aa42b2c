//! Object pools with free lists, so that a run in its steady state does not allocate.

use std::ops::{Index, IndexMut};

use super::table::Table;

/// A pool of items, addressed by id. The id 0 is never allocated, so it can mean "none".
pub(crate) struct Pool<T> {
    items: Table<T>,
    /// A stack of the ids that have been freed, with room for all.
    free: Table<u32>,
    free_count: u32,
    /// The highest id that has been allocated.
    peak: u32,
}

impl<T: Default> Default for Pool<T> {
    fn default() -> Self {
        Self {
            items: Table::new(1),
            free: Table::new(1),
            free_count: 0,
            peak: 0,
        }
    }
}

impl<T: Default> Pool<T> {
    /// Allocates an item without initialising it, so it holds whatever its last user left.
    #[inline(always)]
    pub fn allocate(&mut self) -> u32 {
        if self.free_count == 0 {
            return self.grow();
        }
        self.free_count -= 1;
        self.free[self.free_count]
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.peak += 1;
        self.items.grow_to(self.peak() + 1);
        self.free.grow_to(self.peak() + 1);
        self.peak
    }

    pub fn insert(&mut self, item: T) -> u32 {
        let id = self.allocate();
        self[id] = item;
        id
    }

    #[inline(always)]
    pub fn free(&mut self, id: u32) {
        self.free[self.free_count] = id;
        self.free_count += 1;
    }

    #[inline(always)]
    pub fn prefetch(&self, id: u32) {
        self.items.prefetch(id);
    }

    /// How many items are allocated.
    pub fn len(&self) -> usize {
        (self.peak - self.free_count) as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most items that have been allocated at once.
    pub fn peak(&self) -> usize {
        self.peak as usize
    }

    pub fn live(&self) -> impl Iterator<Item = &T> {
        let mut free = vec![false; self.peak() + 1];
        for &id in self.free.items()[..self.free_count as usize]
            .iter()
            .chain(&[0])
        {
            free[id as usize] = true;
        }
        let items = self.items.items().iter().zip(free);
        items.filter_map(|(item, free)| (!free).then_some(item))
    }
}

impl<T> Index<u32> for Pool<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        &self.items[id]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[id]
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

    /// Drops a reference, if it `is_held`, that is known not to be the last.
    #[inline(always)]
    pub fn release_spare(&mut self, id: u32, is_held: bool) {
        self.pool[id].0 -= u32::from(is_held);
    }

    /// Frees an item at once if this was its last reference, which is only right if no handler holds it.
    #[inline(always)]
    pub fn release_between_steps(&mut self, id: u32) {
        let references = &mut self.pool[id].0;
        *references -= 1;
        if *references == 0 {
            *references = FREED;
            self.pool.free(id);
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
