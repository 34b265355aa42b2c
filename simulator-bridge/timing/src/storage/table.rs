//! A table that is indexed with a mask in place of a bounds check.
//!
//! An event indexes some table a few dozen times. Each check is cheap, but its way out keeps the compiler
//! from merging two lookups of one item.

use std::ops::{Index, IndexMut};

use super::huge_pages::HugeVec;
use super::prefetch::prefetch_item;

/// Its length is a power of two. Only a build with debug assertions notices an index past that.
pub(crate) struct Table<T> {
    items: HugeVec<T>,
    /// One less than the length.
    mask: u32,
}

impl<T: Default> Table<T> {
    /// A table of at least so many default items.
    pub fn new(count: usize) -> Self {
        Self::of(std::iter::repeat_with(T::default).take(count))
    }

    /// A table that begins with these items.
    pub fn of(items: impl ExactSizeIterator<Item = T>) -> Self {
        let room = items.len().next_power_of_two();
        let mut table = Self {
            items: HugeVec::with_capacity_in(room, Default::default()),
            mask: 0,
        };
        table.items.extend(items);
        table.grow_to(room);
        table
    }

    /// Adds default items until there are at least so many.
    pub fn grow_to(&mut self, count: usize) {
        let length = count.max(self.items.len()).next_power_of_two();
        let mask = u32::try_from(length - 1).expect("an index has 32 bits");
        self.items.resize_with(length, T::default);
        self.mask = mask;
    }
}

impl<T: Default> Default for Table<T> {
    fn default() -> Self {
        Self::new(1)
    }
}

impl<T> Table<T> {
    pub fn items(&self) -> &[T] {
        &self.items
    }

    /// The item at an index modulo the length, as in a ring.
    #[inline(always)]
    pub fn wrapping(&mut self, index: u32) -> &mut T {
        let index = index & self.mask;
        &mut self[index]
    }

    pub fn last_index(&self) -> u32 {
        self.mask
    }

    /// Starts to load an item. The index need not be in range.
    #[inline(always)]
    pub fn prefetch(&self, index: u32) {
        prefetch_item(&self.items, index as usize);
    }
}

#[allow(unsafe_code)]
impl<T> Index<u32> for Table<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, index: u32) -> &T {
        debug_assert!(index <= self.mask);
        // SAFETY: the mask is below the length, which never falls.
        unsafe { self.items.get_unchecked((index & self.mask) as usize) }
    }
}

#[allow(unsafe_code)]
impl<T> IndexMut<u32> for Table<T> {
    #[inline(always)]
    fn index_mut(&mut self, index: u32) -> &mut T {
        debug_assert!(index <= self.mask);
        // SAFETY: the mask is below the length, which never falls.
        unsafe { self.items.get_unchecked_mut((index & self.mask) as usize) }
    }
}
