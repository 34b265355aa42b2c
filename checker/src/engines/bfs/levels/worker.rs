//! A worker thread: it expands states, and routes their successors to the shards that own them.

use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};

use super::builders::{PatchingBuilder, SortingBuffers, SortingBuilder};
use super::duplicate_filter::DuplicateFilter;
use super::frontier::Discoveries;
use crate::engines::bfs::shared::{Partition, Reduction, SharedTables};
use crate::engines::bfs::store::{Shard, StateHandle};
use crate::engines::bfs::symmetry::enumeration::{
    Changes, EnumeratingBuilder, Enumeration, MOST_ENUMERATED,
};
use crate::engines::bfs::symmetry::sorting::Sorter;
use crate::engines::bfs::tables::expand::{Expansion, SafetyFailure};
use crate::engines::bfs::tables::groups::Code;
use crate::engines::bfs::tables::key::MOST_WORDS;

/// The most words of a candidate.
const LONGEST: usize = 1 + MOST_WORDS;

/// What one worker has found in a level. States are named by their hashes, and the least is chosen,
/// so that the answer does not depend on which worker found it.
#[derive(Default)]
pub struct LevelTotals {
    pub transitions: u64,
    pub failure: Option<(SafetyFailure, u64)>,
    pub chosen: Option<u64>,
}

/// One thread's working memory. The buffers that it writes for each state are inline, to avoid
/// false sharing between workers.
#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    /// The successors so far.
    pub candidates: Vec<u64>,
    /// Earlier successors, without recent duplicates, by [`Partition::owner`].
    pub outboxes: SmallVec<[Vec<u64>; 16]>,
    pub recent: DuplicateFilter,
    /// The order of discovery is recorded only if there are several threads.
    pub discoveries: Discoveries,
    /// The state being expanded, as a candidate and as codes.
    pub state: SmallVec<[u64; LONGEST]>,
    pub codes: SmallVec<[Code; 2 * MOST_WORDS]>,
    pub totals: LevelTotals,
    /// How many states the worker has taken in this round, and those that need a missing table
    /// entry.
    pub taken: usize,
    pub postponed: Vec<StateHandle>,
    /// The stack of the livelock check: each state, with the length of `candidates` before its
    /// successors.
    pub stack: Vec<(Option<StateHandle>, usize)>,
    pub visited: HashSet<u64>,
    changes: Changes,
    sorting: SortingBuffers,
}

impl Worker {
    pub fn new(shared: &SharedTables<'_>) -> Self {
        Self {
            outboxes: smallvec![Vec::new(); shared.partition.shards + shared.partition.processes],
            codes: smallvec![0; shared.groups.all.len()],
            ..Self::default()
        }
    }

    /// The memory of the worker's discoveries and candidates. Each candidate is held twice on its
    /// way.
    pub fn bytes(&self) -> usize {
        let words: usize = self.outboxes.iter().map(Vec::len).sum();
        2 * size_of::<u64>() * words + self.discoveries.bytes()
    }

    /// Moves the candidates to their owners' outboxes, except those that have gone there lately.
    pub fn route_candidates(&mut self, shared: &SharedTables<'_>) {
        if self.candidates.is_empty() {
            return;
        }
        (self.recent).filter(&mut self.candidates, shared.layout.stride());
        match (&mut self.outboxes[..], shared.layout.stride()) {
            ([only, _], _) => only.append(&mut self.candidates),
            // A constant stride lets each candidate be copied at once.
            (_, 2) => self.route(shared.partition, 2),
            (_, 3) => self.route(shared.partition, 3),
            (_, stride) => self.route(shared.partition, stride),
        }
    }

    #[inline(always)]
    fn route(&mut self, partition: Partition, stride: usize) {
        let outboxes = &mut self.outboxes[..];
        for candidate in self.candidates.chunks_exact(stride) {
            let owner = partition.owner(candidate[0]);
            outboxes[owner].extend_from_slice(&candidate[..stride]);
            if partition.shards > 1 && owner < partition.shards {
                self.discoveries.owners.push(owner as u8);
            }
        }
        self.candidates.clear();
    }

    /// Makes a stored state the worker's current one, and gives its hash.
    #[inline]
    pub fn load(&mut self, shared: &SharedTables<'_>, shard: &Shard, position: usize) -> u64 {
        self.state.resize(shared.layout.stride(), 0);
        self.state[0] = shard.unpack(position, shared, &mut self.state[1..], &mut self.codes);
        self.state[0]
    }

    /// Adds the current state's successors to the candidates. `None` if that needs a missing table
    /// entry.
    #[inline]
    pub fn expand(&mut self, shared: &SharedTables<'_>, only_internal: bool) -> Option<Expansion> {
        match (&shared.symmetry, shared.layout.stride()) {
            (Reduction::None, 2) => self.expand_patching::<2>(shared, only_internal),
            (Reduction::None, 3) => self.expand_patching::<3>(shared, only_internal),
            (Reduction::None, ..=8) => self.expand_patching::<8>(shared, only_internal),
            (Reduction::None, _) => self.expand_patching::<LONGEST>(shared, only_internal),
            (Reduction::Enumerated(enumeration), stride) => {
                let expand = match (enumeration.width, stride) {
                    (2, 2) => Self::expand_enumerating::<2, 2>,
                    (2, 3) => Self::expand_enumerating::<2, 3>,
                    (2, ..=8) => Self::expand_enumerating::<2, 8>,
                    (2, _) => Self::expand_enumerating::<2, LONGEST>,
                    (_, 2) => Self::expand_enumerating::<MOST_ENUMERATED, 2>,
                    (_, 3) => Self::expand_enumerating::<MOST_ENUMERATED, 3>,
                    (_, ..=8) => Self::expand_enumerating::<MOST_ENUMERATED, 8>,
                    _ => Self::expand_enumerating::<MOST_ENUMERATED, LONGEST>,
                };
                expand(self, shared, enumeration, only_internal)
            }
            (Reduction::Sorted(sorter), _) => self.expand_sorting(shared, sorter, only_internal),
        }
    }

    #[inline(never)]
    fn expand_patching<const WORDS: usize>(
        &mut self,
        shared: &SharedTables<'_>,
        only_internal: bool,
    ) -> Option<Expansion> {
        let mut builder = PatchingBuilder::<WORDS>::new(shared, &self.state, &mut self.candidates);
        shared.expand(&self.codes, only_internal, &mut builder)
    }

    #[inline(never)]
    fn expand_enumerating<const WIDTH: usize, const WORDS: usize>(
        &mut self,
        shared: &SharedTables<'_>,
        enumeration: &Enumeration,
        only_internal: bool,
    ) -> Option<Expansion> {
        let parent = (&self.state[..], &self.codes[..]);
        let mut builder = EnumeratingBuilder::<WIDTH, WORDS>::new(
            enumeration,
            parent,
            &mut self.changes,
            &mut self.candidates,
        );
        shared.expand(&self.codes, only_internal, &mut builder)
    }

    #[inline(never)]
    fn expand_sorting(
        &mut self,
        shared: &SharedTables<'_>,
        sorter: &Sorter,
        only_internal: bool,
    ) -> Option<Expansion> {
        let (buffers, candidates) = (&mut self.sorting, &mut self.candidates);
        let mut builder = SortingBuilder::new((shared, sorter), &self.codes, buffers, candidates)?;
        shared.expand(&self.codes, only_internal, &mut builder)
    }
}
