//! A pool whose items can also be found by a line or a page: a hash table with separate chaining.
//!
//! Unlike the entries of a general hash table, an item keeps its id until it is removed. Its storage even
//! outlives it, so a list within it need not be allocated again.

use std::ops::{Index, IndexMut};

use super::pool::Pool;
use super::table::Table;
use crate::hash::GOLDEN_RATIO;

#[derive(Default)]
struct Node<T> {
    key: u64,
    /// The next node of the same bucket, or 0.
    next: u32,
    item: T,
}

pub(crate) struct KeyedPool<T> {
    /// The first node of each bucket, or 0. There are at least four buckets for each node.
    buckets: Table<u32>,
    /// The shift that turns a hash into the number of a bucket.
    shift: u32,
    nodes: Pool<Node<T>>,
}

impl<T: Default> Default for KeyedPool<T> {
    fn default() -> Self {
        Self {
            buckets: Table::new(16),
            shift: u64::BITS - 4,
            nodes: Pool::default(),
        }
    }
}

impl<T: Default> KeyedPool<T> {
    #[inline(always)]
    fn bucket(&self, key: u64) -> u32 {
        (key.wrapping_mul(GOLDEN_RATIO) >> self.shift) as u32
    }

    #[inline(always)]
    pub fn find(&self, key: u64) -> Option<u32> {
        let mut id = self.buckets[self.bucket(key)];
        while id != 0 && self.nodes[id].key != key {
            id = self.nodes[id].next;
        }
        (id != 0).then_some(id)
    }

    /// Allocates an item for a key that has none. It holds whatever its last user left.
    #[inline(always)]
    pub fn insert(&mut self, key: u64) -> u32 {
        let id = self.nodes.allocate();
        if id > self.buckets.last_index() / 4 {
            self.double_buckets();
        }
        self.link(id, key);
        id
    }

    #[inline(always)]
    fn link(&mut self, id: u32, key: u64) {
        let (bucket, node) = (self.bucket(key), &mut self.nodes[id]);
        (node.key, node.next) = (key, std::mem::replace(&mut self.buckets[bucket], id));
    }

    #[cold]
    fn double_buckets(&mut self) {
        let doubled = Table::new(2 * self.buckets.items().len());
        self.shift -= 1;
        for &first in std::mem::replace(&mut self.buckets, doubled).items() {
            let mut id = first;
            while id != 0 {
                let Node { key, next, .. } = self.nodes[id];
                self.link(id, key);
                id = next;
            }
        }
    }

    /// Frees an item, which stays readable until the next is allocated.
    #[inline(always)]
    pub fn remove(&mut self, id: u32) {
        let Node { key, next, .. } = self.nodes[id];
        let bucket = self.bucket(key);
        let mut earlier = self.buckets[bucket];
        if earlier == id {
            self.buckets[bucket] = next;
        } else {
            while self.nodes[earlier].next != id {
                earlier = self.nodes[earlier].next;
            }
            self.nodes[earlier].next = next;
        }
        self.nodes.free(id);
    }

    /// How many items are allocated.
    pub fn len(&self) -> usize {
        self.nodes.len()
    }
}

impl<T> Index<u32> for KeyedPool<T> {
    type Output = T;

    #[inline(always)]
    fn index(&self, id: u32) -> &T {
        &self.nodes[id].item
    }
}

impl<T> IndexMut<u32> for KeyedPool<T> {
    #[inline(always)]
    fn index_mut(&mut self, id: u32) -> &mut T {
        &mut self.nodes[id].item
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn items_are_found_by_their_keys_as_the_pool_grows_and_shrinks() {
        let (mut pool, mut expected) = (KeyedPool::default(), BTreeMap::new());
        let mut rng = fastrand::Rng::with_seed(1);
        for step in 0..5000 {
            let key = rng.u64(..300) << 7;
            assert_eq!(
                pool.find(key).map(|id| pool[id]),
                expected.get(&key).copied()
            );
            if let Some(id) = pool.find(key) {
                pool.remove(id);
                expected.remove(&key);
            } else {
                let id = pool.insert(key);
                pool[id] = step;
                expected.insert(key, step);
            }
            assert_eq!(pool.len(), expected.len());
        }
    }
}
