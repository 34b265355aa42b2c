//! Hash consing of states: each distinct list of words gets the next number.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::graph::NodeId;

/// States as lists of words, stored end to end and numbered in the order of their arrival.
pub struct StateSet {
    words: Vec<u32>,
    /// Where each state starts in `words`, and last where the next one will.
    starts: Vec<usize>,
    /// Each state's number with half of its hash, so that growing the table reads no state.
    index: HashTable<(NodeId, u32)>,
}

impl Default for StateSet {
    fn default() -> Self {
        Self {
            words: Vec::new(),
            starts: vec![0],
            index: HashTable::new(),
        }
    }
}

impl StateSet {
    /// The number of `state`, which is added if it is new.
    #[inline]
    pub fn intern(&mut self, state: &[u32]) -> NodeId {
        let half = FixedState::default().hash_one(state) as u32;
        let whole = |half: u32| u64::from(half) << 32 | u64::from(half);
        let (words, starts) = (&mut self.words, &mut self.starts);
        let is_same = |&(node, other): &(NodeId, u32)| {
            other == half && words[starts[node as usize]..starts[node as usize + 1]] == *state
        };
        match self.index.entry(whole(half), is_same, |it| whole(it.1)) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(place) => {
                let node = (starts.len() - 1) as NodeId;
                place.insert((node, half));
                words.extend_from_slice(state);
                starts.push(words.len());
                node
            }
        }
    }

    /// The state with this number.
    #[inline]
    pub fn get(&self, node: NodeId) -> &[u32] {
        &self.words[self.starts[node as usize]..self.starts[node as usize + 1]]
    }

    /// How many states there are.
    #[inline]
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Forgets the states, and keeps their memory for the next search.
    pub fn clear(&mut self) {
        self.words.clear();
        self.starts.truncate(1);
        self.index.clear();
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.words[..]) + size_of_val(&self.starts[..]) + self.index.allocation_size()
    }
}
