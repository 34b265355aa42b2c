//! Storage whose places are used again, so that a run in its steady state does not allocate.

use std::ops::{Index, IndexMut};

/// Items by number. The number 0 is never given out, so it can mean "none".
pub(crate) struct Pool<T> {
    items: Vec<T>,
    free: Vec<u32>,
}

impl<T: Default> Default for Pool<T> {
    fn default() -> Self {
        Self {
            items: vec![T::default()],
            free: Vec::new(),
        }
    }
}

impl<T: Default> Pool<T> {
    /// A place, which still holds whatever its last user left.
    #[inline(always)]
    pub fn take(&mut self) -> u32 {
        self.free.pop().unwrap_or_else(|| self.grow())
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.items.push(T::default());
        self.items.len() as u32 - 1
    }

    #[inline]
    pub fn insert(&mut self, item: T) -> u32 {
        let id = self.take();
        self[id] = item;
        id
    }

    #[inline]
    pub fn give_back(&mut self, id: u32) {
        self.free.push(id);
    }

    pub fn is_empty(&self) -> bool {
        self.free.len() == self.peak()
    }

    /// The most items that it has held at once.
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

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.items[id as usize]
    }
}

impl<T> IndexMut<u32> for Pool<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.items[id as usize]
    }
}

/// A pool whose items count their holders. A handler's frame holds values without counting, so
/// an item with no holders lasts until the next [`Shared::sweep`].
#[derive(Default)]
pub(crate) struct Shared<T: Default> {
    pool: Pool<(u32, T)>,
    doubtful: Vec<u32>,
}

const SWEPT: u32 = u32::MAX;

impl<T: Default> Shared<T> {
    /// A place with no holders, as its last user left it.
    #[inline]
    pub fn take(&mut self) -> u32 {
        let id = self.pool.take();
        self.pool[id].0 = 0;
        self.doubtful.push(id);
        id
    }

    /// Adds an item that has one holder.
    #[inline]
    pub fn insert_held(&mut self, item: T) -> u32 {
        self.pool.insert((1, item))
    }

    #[inline]
    pub fn retain(&mut self, id: u32) {
        self.pool[id].0 += 1;
    }

    #[inline]
    pub fn release(&mut self, id: u32) {
        let holders = &mut self.pool[id].0;
        *holders -= 1;
        if *holders == 0 {
            self.doubtful.push(id);
        }
    }

    #[inline(always)]
    pub fn sweep(&mut self) {
        while let Some(id) = self.doubtful.pop() {
            if self.pool[id].0 == 0 {
                self.pool[id].0 = SWEPT;
                self.pool.give_back(id);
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

impl<T: Default> Index<u32> for Shared<T> {
    type Output = T;

    #[inline]
    fn index(&self, id: u32) -> &T {
        &self.pool[id].1
    }
}

impl<T: Default> IndexMut<u32> for Shared<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.pool[id].1
    }
}
