//! The set of visited states, in shards that each belong to one thread.
//!
//! States lie in a log in the order of discovery, so the log is also the breadth-first queue and
//! the means to rebuild a trace. An index beside it tells which states are new.

mod fingerprints;
mod log;
mod memory;
mod positions;

use std::ops::Range;

use crate::engines::bfs::shared::SharedTables;
use crate::engines::bfs::tables::groups::Code;
use crate::engines::bfs::tables::key::KeyLayout;
use crate::settings::Halt;
use fingerprints::Fingerprints;
use log::Log;
use positions::Positions;

/// A stored state: its shard and its position there.
pub type StateHandle = (usize, usize);

#[repr(align(128))]
pub struct Shard {
    log: Log,
    index: Index,
    /// Where each level of the search starts in the log. The last is still being filled.
    levels: Vec<usize>,
}

enum Index {
    Exact(Positions),
    /// Hash compaction. Old levels of the log are not needed, and go to a temporary file.
    Compact(Fingerprints),
}

impl Shard {
    pub fn new(layout: &KeyLayout, is_compact: bool) -> Result<Self, Halt> {
        Ok(Self {
            log: Log::new(layout)?,
            index: match is_compact {
                true => Index::Compact(Fingerprints::new()?),
                false => Index::Exact(Positions::new()?),
            },
            levels: vec![0],
        })
    }

    /// The number of states that the shard has stored, even if the log has gone back to an earlier
    /// level.
    pub fn len(&self) -> usize {
        self.log.len().max(self.levels[self.levels.len() - 1])
    }

    /// The most memory that the shard will use while it makes room for `more` states.
    pub fn bytes_with(&self, more: usize) -> usize {
        let log = self.log.bytes_with(more);
        // A log that grows is copied. An exact index grows with it, and is empty until then.
        log + match &self.index {
            Index::Exact(positions) => match positions.bytes_for(self.len() + more) {
                index if index > positions.bytes_for(0) => index.max(log),
                index => index,
            },
            Index::Compact(fingerprints) if self.log.has_room_for(more) => fingerprints.bytes(),
            Index::Compact(fingerprints) => fingerprints.bytes() + log,
        }
    }

    pub fn read(&self, position: usize, key: &mut [u64]) {
        self.log.read(position, key);
    }

    #[inline(always)]
    pub fn holds(&self, position: usize, key: &[u64]) -> bool {
        self.log.holds(position, key)
    }

    /// Writes a stored state's key and codes, and gives its hash.
    #[inline(always)]
    pub fn unpack(
        &self,
        position: usize,
        shared: &SharedTables<'_>,
        key: &mut [u64],
        codes: &mut [Code],
    ) -> u64 {
        self.log.unpack(position, shared, key, codes)
    }

    /// Where a state is, if it is stored exactly.
    #[inline]
    pub fn position(&self, candidate: &[u64]) -> Option<usize> {
        match &self.index {
            Index::Exact(positions) => positions.find(&self.log, candidate).ok(),
            Index::Compact(_) => None,
        }
    }

    /// Lets the exact index grow now to hold this many states.
    pub fn reserve(&mut self, states: usize, shared: &SharedTables<'_>) -> Result<(), Halt> {
        match &mut self.index {
            Index::Exact(positions) => positions.reserve(&mut self.log, states, shared),
            Index::Compact(_) => Ok(()),
        }
    }

    /// Adds those of `candidates` that are new, and gives their positions.
    pub fn insert(
        &mut self,
        candidates: &[u64],
        shared: &SharedTables<'_>,
    ) -> Result<Range<usize>, Halt> {
        let start = self.log.len();
        match &mut self.index {
            Index::Exact(positions) => positions.insert(&mut self.log, candidates, shared),
            Index::Compact(fingerprints) => {
                fingerprints.insert(&mut self.log, candidates, shared.layout.stride())
            }
        }?;
        // A position must fit a packed handle.
        u32::try_from(self.log.len()).map_err(|_| Halt::Refused)?;
        Ok(start..self.log.len())
    }

    /// Follows a widening of the keys. Hashes and positions stay as they are.
    pub fn repack(&mut self, new: &KeyLayout) -> Result<(), Halt> {
        self.log.repack(new)
    }

    /// Ends the level that is being filled, and gives its size.
    pub fn close_level(&mut self) -> usize {
        let start = self.levels[self.levels.len() - 1];
        self.levels.push(self.len());
        self.len() - start
    }

    pub fn level(&self, depth: usize) -> Range<usize> {
        self.levels[depth]..self.levels[depth + 1]
    }

    /// Moves a level out of memory. It must be the oldest that is still there.
    pub fn spill(&mut self, depth: usize) -> Result<(), Halt> {
        self.log.spill(self.level(depth).end)
    }

    /// Makes a level readable. If it was spilled, it takes the place of all the later ones in
    /// memory.
    pub fn reload(&mut self, depth: usize) -> Result<(), Halt> {
        self.log.reload(depth, self.level(depth))
    }
}
