//! A set of lists of ids, all of one length, numbered in the order of their arrival.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

pub struct Records {
    length: usize,
    ids: Vec<u32>,
    index: HashTable<u32>,
    hasher: RandomState,
}

impl Records {
    pub fn new(length: usize) -> Self {
        Self {
            length,
            ids: Vec::new(),
            index: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    pub fn len(&self) -> usize {
        self.index.len()
    }

    pub fn get(&self, number: u32) -> &[u32] {
        &self.ids[number as usize * self.length..][..self.length]
    }

    /// The number of a record, which is added if it is new.
    #[inline]
    pub fn insert(&mut self, record: &[u32]) -> u32 {
        let (hash, next) = (self.hasher.hash_one(record), self.len() as u32);
        let get = |number: u32| &self.ids[number as usize * self.length..][..self.length];
        let entry = (self.index).entry(
            hash,
            |&it| get(it) == record,
            |&it| self.hasher.hash_one(get(it)),
        );
        let number = *entry.or_insert(next).get();
        if number == next {
            self.ids.extend_from_slice(record);
        }
        number
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.ids[..]) + 5 * self.index.capacity()
    }
}
