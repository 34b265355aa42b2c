//! One thread's part of a round: states in, candidate successors out.

use foldhash::HashSet;

use super::Place;
use super::canonical::{Orbits, Scratch};
use super::expand::{Expander, Expansion, Flaw};
use super::key::{MOST_WORDS, Packing, mix};
use super::mirrors::{MOST_MIRRORS, Mirrored, Mirrors};
use super::sinks::{Listed, Patched, Sorted};
use super::store::Shard;
use super::tables::{Id, Miss, Tables, Update};
use crate::system::System;

pub enum Symmetry {
    None,
    Few(Mirrors),
    Many(Box<Orbits>),
}

/// What every worker reads during a round, and what only changes between rounds.
pub struct Shared<'a> {
    pub tables: Tables<'a>,
    pub symmetry: Symmetry,
    pub packing: Packing,
    pub owners: Owners,
    spare: Scratch,
}

/// Who stores which state. It follows from the hash, and so from the state's content.
#[derive(Clone, Copy)]
pub struct Owners {
    pub shards: usize,
    pub processes: usize,
    /// This process.
    pub here: usize,
}

impl Owners {
    /// The state's shard, or if another process has it, that one's number after the last shard's.
    #[inline(always)]
    pub fn of(self, hash: u64) -> usize {
        // The shard's own table does not use these bits.
        let shard = ((hash >> 52) as usize * self.shards) >> 12;
        if self.processes == 1 {
            return shard;
        }
        match (((mix(hash) >> 32) * self.processes as u64) >> 32) as usize {
            process if process == self.here => shard,
            process => self.shards + process,
        }
    }
}

impl<'a> Shared<'a> {
    pub fn new(system: &'a System, uses_symmetry: bool, owners: Owners) -> Self {
        let many = || Some(Symmetry::Many(Box::new(Orbits::new(system)?)));
        let symmetry = uses_symmetry.then(|| Mirrors::new(system).map(Symmetry::Few).or_else(many));
        Self {
            tables: Tables::new(system),
            symmetry: symmetry.flatten().unwrap_or(Symmetry::None),
            packing: Packing::new(&vec![0; system.roles.len()]),
            owners,
            spare: Scratch::default(),
        }
    }

    pub fn fill(&mut self, miss: Miss) {
        match &mut self.symmetry {
            Symmetry::Many(orbits) => orbits.fill(&mut self.tables, miss),
            _ => self.tables.fill(miss),
        }
    }

    pub fn repack(&mut self, packing: Packing) {
        if let Symmetry::Few(mirrors) = &mut self.symmetry {
            mirrors.repack(&packing);
        }
        self.packing = packing;
    }

    /// Must follow any interning, before a worker expands a state.
    pub fn catch_up(&mut self) {
        if let Symmetry::Few(mirrors) = &mut self.symmetry {
            mirrors.catch_up(&mut self.tables);
        }
    }

    /// Replaces a state by its representative, making any table entries that this needs.
    pub fn make_canonical(&mut self, ids: &mut [Id]) {
        match &mut self.symmetry {
            Symmetry::None => {}
            Symmetry::Few(mirrors) => {
                mirrors.catch_up(&mut self.tables);
                mirrors.make_canonical(ids);
            }
            Symmetry::Many(orbits) => loop {
                let scratch = &mut self.spare;
                let least = (orbits.signature(ids))
                    .and_then(|signature| orbits.canonical(&self.tables, ids, &signature, scratch));
                match least {
                    Ok(least) => return ids.copy_from_slice(least),
                    Err(miss) => orbits.fill(&mut self.tables, miss),
                }
            },
        }
    }

    /// Adds a whole state to some candidates.
    #[inline]
    pub fn post(&self, ids: &[Id], candidates: &mut Vec<u64>) {
        self.packing.post(self.tables.hash(ids), ids, candidates);
    }

    pub fn bytes(&self) -> usize {
        self.tables.bytes()
            + match &self.symmetry {
                Symmetry::None => 0,
                Symmetry::Few(mirrors) => mirrors.bytes(),
                Symmetry::Many(orbits) => orbits.bytes(),
            }
    }
}

/// What one worker has found in a level. States are named by their hashes, and the least is
/// chosen, so that the answer does not depend on who found it.
#[derive(Default)]
pub struct Tally {
    pub transitions: u64,
    pub flaw: Option<(Flaw, u64)>,
    pub chosen: Option<u64>,
}

#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    /// The successors so far.
    pub candidates: Vec<u64>,
    /// The same, sorted out by [`Owners::of`].
    pub outboxes: Vec<Vec<u64>>,
    /// The state being expanded, as a candidate and as ids.
    pub state: Vec<u64>,
    pub ids: Vec<Id>,
    pub tally: Tally,
    /// The positions of this round's states that need a missing table entry.
    pub postponed: Vec<usize>,
    /// The states on a way to a quiet one, each with how many of the candidates' words came before it.
    pub way: Vec<(Option<Place>, usize)>,
    pub visited: HashSet<u64>,
    keys: Vec<u64>,
    updates: Vec<Update>,
    successor: Vec<Id>,
    scratch: Scratch,
    expander: Expander,
}

impl Worker {
    pub fn new(shared: &Shared<'_>) -> Self {
        Self {
            outboxes: vec![Vec::new(); shared.owners.shards + shared.owners.processes],
            ids: vec![0; shared.tables.columns.len()],
            expander: Expander::new(&shared.tables),
            ..Self::default()
        }
    }

    /// Moves the candidates to their owners' outboxes.
    pub fn sort_out(&mut self, shared: &Shared<'_>) {
        match (&mut self.outboxes[..], shared.packing.stride()) {
            ([only, _], _) if only.is_empty() => std::mem::swap(only, &mut self.candidates),
            // A constant lets each be copied at once.
            (_, 2) => self.deal(shared.owners, 2),
            (_, 3) => self.deal(shared.owners, 3),
            (_, stride) => self.deal(shared.owners, stride),
        }
    }

    #[inline(always)]
    fn deal(&mut self, owners: Owners, stride: usize) {
        for candidate in self.candidates.chunks_exact(stride) {
            self.outboxes[owners.of(candidate[0])].extend_from_slice(&candidate[..stride]);
        }
        self.candidates.clear();
    }

    /// Takes up a stored state, and gives its hash.
    #[inline]
    pub fn load(&mut self, packing: &Packing, shard: &Shard, position: usize) -> u64 {
        self.state.resize(packing.stride(), 0);
        shard.read(position, &mut self.state);
        packing.unpack(&self.state[1..], &mut self.ids);
        self.state[0]
    }

    /// The state's successors, end to end, neither renamed nor packed.
    pub fn list(&mut self, tables: &Tables<'_>) -> Result<Vec<Id>, Miss> {
        let mut sink = Listed {
            parent: &self.ids,
            successors: Vec::with_capacity(16 * self.ids.len()),
        };
        self.expander.expand(tables, &self.ids, false, &mut sink)?;
        Ok(sink.successors)
    }

    /// Adds the state's successors to the candidates.
    pub fn expand(&mut self, shared: &Shared<'_>, only_internal: bool) -> Result<Expansion, Miss> {
        match (&shared.symmetry, shared.packing.words) {
            (Symmetry::None, ..=2) => self.patch::<2>(shared, only_internal),
            (Symmetry::None, ..=6) => self.patch::<6>(shared, only_internal),
            (Symmetry::None, _) => self.patch::<MOST_WORDS>(shared, only_internal),
            (Symmetry::Few(mirrors), _) if mirrors.width == 2 => {
                self.mirror::<2>(shared, mirrors, only_internal)
            }
            (Symmetry::Few(mirrors), _) => {
                self.mirror::<MOST_MIRRORS>(shared, mirrors, only_internal)
            }
            (Symmetry::Many(orbits), _) => self.sort(shared, orbits, only_internal),
        }
    }

    #[inline(never)]
    fn patch<const WORDS: usize>(
        &mut self,
        shared: &Shared<'_>,
        only_internal: bool,
    ) -> Result<Expansion, Miss> {
        let mut sink = Patched::<WORDS>::new(shared, &self.state, &mut self.candidates);
        (self.expander).expand(&shared.tables, &self.ids, only_internal, &mut sink)
    }

    #[inline(never)]
    fn mirror<const WIDTH: usize>(
        &mut self,
        shared: &Shared<'_>,
        mirrors: &Mirrors,
        only_internal: bool,
    ) -> Result<Expansion, Miss> {
        let mut sink = Mirrored::<WIDTH>::new(
            mirrors,
            (&self.state, &self.ids),
            (&mut self.keys, &mut self.updates),
            &mut self.candidates,
        );
        (self.expander).expand(&shared.tables, &self.ids, only_internal, &mut sink)
    }

    #[inline(never)]
    fn sort(
        &mut self,
        shared: &Shared<'_>,
        orbits: &Orbits,
        only_internal: bool,
    ) -> Result<Expansion, Miss> {
        self.successor.clone_from(&self.ids);
        let mut sink = Sorted {
            shared,
            orbits,
            signature: orbits.signature(&self.ids)?,
            updates: &mut self.updates,
            successor: &mut self.successor,
            scratch: &mut self.scratch,
            candidates: &mut self.candidates,
        };
        (self.expander).expand(&shared.tables, &self.ids, only_internal, &mut sink)
    }
}
