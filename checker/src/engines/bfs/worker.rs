//! One thread's part of a round: states in, candidate successors out.

use foldhash::HashSet;
use smallvec::{SmallVec, smallvec};

use super::Place;
use super::bundles::Code;
use super::canonical::Orbits;
use super::expand::{Expansion, Flaw, expand};
use super::key::MOST_WORDS;
use super::mirrors::{MOST_MIRRORS, Mirrored, Mirrors};
use super::queue::Finds;
use super::recent::Recent;
use super::shared::{Owners, Shared, Symmetry};
use super::sinks::{Patched, Sorted, Sorting};
use super::store::Shard;

/// The most words of a candidate.
const LONGEST: usize = 1 + MOST_WORDS;

/// What one worker has found in a level. States are named by their hashes, and the least is
/// chosen, so that the answer does not depend on who found it.
#[derive(Default)]
pub struct Tally {
    pub transitions: u64,
    pub flaw: Option<(Flaw, u64)>,
    pub chosen: Option<u64>,
}

/// What it writes for each state lies within it. On the heap, that would share cache lines with
/// another worker's.
#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    /// The successors so far.
    pub candidates: Vec<u64>,
    /// Earlier ones, sifted and sorted out by [`Owners::of`].
    pub outboxes: SmallVec<[Vec<u64>; 16]>,
    pub recent: Recent,
    /// Only with several threads.
    pub finds: Finds,
    /// The state being expanded, as a candidate and as codes.
    pub state: SmallVec<[u64; LONGEST]>,
    pub codes: SmallVec<[Code; 2 * MOST_WORDS]>,
    pub tally: Tally,
    /// How many states it has taken in this round, and those that need a missing table entry.
    pub taken: usize,
    pub postponed: Vec<Place>,
    /// The states on a way to a quiet one, each with how many of the candidates' words came before it.
    pub way: Vec<(Option<Place>, usize)>,
    pub visited: HashSet<u64>,
    sorting: Sorting,
}

impl Worker {
    pub fn new(shared: &Shared<'_>) -> Self {
        Self {
            outboxes: smallvec![Vec::new(); shared.owners.shards + shared.owners.processes],
            codes: smallvec![0; shared.bundles.all.len()],
            ..Self::default()
        }
    }

    /// The memory of its finds and its candidates, which are held when made and when sorted out.
    pub fn bytes(&self) -> usize {
        let words: usize = self.outboxes.iter().map(Vec::len).sum();
        2 * size_of::<u64>() * words + self.finds.bytes()
    }

    /// Moves the candidates to their owners' outboxes, except those that have gone there lately.
    pub fn sort_out(&mut self, shared: &Shared<'_>) {
        if self.candidates.is_empty() {
            return;
        }
        (self.recent).sift(&mut self.candidates, shared.packing.stride());
        match (&mut self.outboxes[..], shared.packing.stride()) {
            ([only, _], _) => only.append(&mut self.candidates),
            // A constant lets each be copied at once.
            (_, 2) => self.deal(shared.owners, 2),
            (_, 3) => self.deal(shared.owners, 3),
            (_, stride) => self.deal(shared.owners, stride),
        }
    }

    #[inline(always)]
    fn deal(&mut self, owners: Owners, stride: usize) {
        let outboxes = &mut self.outboxes[..];
        for candidate in self.candidates.chunks_exact(stride) {
            let owner = owners.of(candidate[0]);
            outboxes[owner].extend_from_slice(&candidate[..stride]);
            if owners.shards > 1 && owner < owners.shards {
                self.finds.dealt.push(owner as u8);
            }
        }
        self.candidates.clear();
    }

    /// Takes up a stored state, and gives its hash.
    #[inline]
    pub fn load(&mut self, shared: &Shared<'_>, shard: &Shard, position: usize) -> u64 {
        self.state.resize(shared.packing.stride(), 0);
        self.state[0] = shard.unpack(position, shared, &mut self.state[1..], &mut self.codes);
        self.state[0]
    }

    /// Adds the state's successors to the candidates. `None` if it needs a missing table entry.
    #[inline]
    pub fn expand(&mut self, shared: &Shared<'_>, only_internal: bool) -> Option<Expansion> {
        match (&shared.symmetry, shared.packing.stride()) {
            (Symmetry::None, 2) => self.patch::<2>(shared, only_internal),
            (Symmetry::None, 3) => self.patch::<3>(shared, only_internal),
            (Symmetry::None, ..=8) => self.patch::<8>(shared, only_internal),
            (Symmetry::None, _) => self.patch::<LONGEST>(shared, only_internal),
            (Symmetry::Few(mirrors), stride) => {
                let mirror = match (mirrors.width, stride) {
                    (2, 2) => Self::mirror::<2, 2>,
                    (2, 3) => Self::mirror::<2, 3>,
                    (2, ..=8) => Self::mirror::<2, 8>,
                    (2, _) => Self::mirror::<2, LONGEST>,
                    (_, 2) => Self::mirror::<MOST_MIRRORS, 2>,
                    (_, ..=4) => Self::mirror::<MOST_MIRRORS, 4>,
                    _ => Self::mirror::<MOST_MIRRORS, LONGEST>,
                };
                mirror(self, shared, mirrors, only_internal)
            }
            (Symmetry::Many(orbits), _) => self.sort(shared, orbits, only_internal),
        }
    }

    #[inline(never)]
    fn patch<const WORDS: usize>(
        &mut self,
        shared: &Shared<'_>,
        only_internal: bool,
    ) -> Option<Expansion> {
        let mut sink = Patched::<WORDS>::new(shared, &self.state, &mut self.candidates);
        expand(shared, &self.codes, only_internal, &mut sink)
    }

    #[inline(never)]
    fn mirror<const WIDTH: usize, const WORDS: usize>(
        &mut self,
        shared: &Shared<'_>,
        mirrors: &Mirrors,
        only_internal: bool,
    ) -> Option<Expansion> {
        let parent = (&self.state[..], &self.codes[..]);
        let mut sink = Mirrored::<WIDTH, WORDS>::new(mirrors, parent, &mut self.candidates);
        expand(shared, &self.codes, only_internal, &mut sink)
    }

    #[inline(never)]
    fn sort(
        &mut self,
        shared: &Shared<'_>,
        orbits: &Orbits,
        only_internal: bool,
    ) -> Option<Expansion> {
        let (room, candidates) = (&mut self.sorting, &mut self.candidates);
        let mut sink = Sorted::new((shared, orbits), &self.codes, room, candidates)?;
        expand(shared, &self.codes, only_internal, &mut sink)
    }
}
