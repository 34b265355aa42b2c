//! One thread's part of a round: states in, candidate successors out.

use super::canonical::{Orbits, Scratch, Signature};
use super::expand::{Expander, Expansion, Sink};
use super::key::{Packing, mix};
use super::shard::Shard;
use super::tables::{Id, Miss, Tables};

/// What every worker reads during a round, and what only changes between rounds.
pub struct Shared<'a> {
    pub tables: Tables<'a>,
    pub orbits: Option<Orbits>,
    pub packing: Packing,
}

impl Shared<'_> {
    pub fn fill(&mut self, miss: Miss) {
        match (miss, &mut self.orbits) {
            (
                Miss::Group {
                    route,
                    source,
                    controller,
                },
                _,
            ) => self.tables.fill_group(route, source, controller),
            (Miss::Absorb { part, id, batch }, _) => self.tables.fill_absorb(part, id, batch),
            (Miss::Renaming { places }, Some(orbits)) => {
                orbits.number(self.tables.system, places);
            }
            (Miss::Image { renaming, part, id }, Some(orbits)) => {
                orbits.fill_image(&mut self.tables, renaming, part, id)
            }
            (Miss::Signature { part }, Some(orbits)) => orbits.fill_signatures(&self.tables, part),
            (_, None) => unreachable!("{miss:?} without symmetry"),
        }
    }

    /// The representative of a state that the search need not have met.
    pub fn canonical(&mut self, ids: Vec<Id>) -> Vec<Id> {
        let mut least = ids.clone();
        while let Some(orbits) = &self.orbits {
            match orbits
                .signature(&ids)
                .and_then(|sum| orbits.canonical(&ids, &sum, &mut least, &mut Scratch::default()))
            {
                Ok(()) => break,
                Err(miss) => self.fill(miss),
            }
        }
        least
    }
}

/// The shard that owns a state, from bits of its hash that the shard's table does not use.
#[inline]
pub fn owner(hash: u64, shards: usize) -> usize {
    ((hash >> 52) as usize * shards) >> 12
}

#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    /// For each shard, its candidates: each a hash followed by a key.
    pub outboxes: Vec<Vec<u64>>,
    /// The state being expanded.
    pub ids: Vec<Id>,
    key: Vec<u64>,
    successor: Vec<Id>,
    least: Vec<Id>,
    scratch: Scratch,
    expander: Expander,
}

impl Worker {
    pub fn new(shards: usize, parts: usize) -> Self {
        Self {
            outboxes: vec![Vec::new(); shards],
            ids: vec![0; parts],
            least: vec![0; parts],
            ..Self::default()
        }
    }

    /// Reads a stored state into `ids`, and gives their sum.
    #[inline]
    pub fn load(&mut self, packing: &Packing, shard: &Shard, position: usize) -> u64 {
        self.key.resize(packing.words, 0);
        shard.read(position, &mut self.key);
        packing.unpack(&self.key, &mut self.ids)
    }

    /// Puts a stored state's successors in the outboxes.
    #[inline]
    pub fn expand<const ONLY_INTERNAL: bool>(
        &mut self,
        shared: &Shared<'_>,
        shard: &Shard,
        position: usize,
    ) -> Result<Expansion, Miss> {
        let Shared {
            tables,
            orbits,
            packing,
        } = shared;
        let sum = self.load(packing, shard, position);
        let Self {
            outboxes,
            ids,
            key,
            successor,
            least,
            scratch,
            expander,
        } = self;
        match orbits {
            None => expander.expand::<ONLY_INTERNAL>(
                tables,
                ids,
                &mut Patched {
                    packing,
                    ids,
                    key,
                    sum,
                    outboxes,
                },
            ),
            Some(orbits) => {
                successor.clone_from(ids);
                let signature = orbits.signature(ids)?;
                let mut sink = Canonical {
                    packing,
                    orbits,
                    ids,
                    signature,
                    successor,
                    least,
                    scratch,
                    outboxes,
                };
                expander.expand::<ONLY_INTERNAL>(tables, ids, &mut sink)
            }
        }
    }
}

/// Makes each successor's key by patching its parent's.
struct Patched<'a> {
    packing: &'a Packing,
    ids: &'a [Id],
    key: &'a [u64],
    sum: u64,
    outboxes: &'a mut [Vec<u64>],
}

impl Sink for Patched<'_> {
    #[inline]
    fn successor(&mut self, changes: &[(u32, Id)]) -> Result<(), Miss> {
        let sum = changes.iter().fold(self.sum, |sum, &(part, id)| {
            let difference = u64::from(id).wrapping_sub(self.ids[part as usize].into());
            sum.wrapping_add(difference.wrapping_mul(self.packing.fields[part as usize].weight))
        });
        if sum == self.sum
            && changes
                .iter()
                .all(|&(part, id)| self.ids[part as usize] == id)
        {
            return Ok(());
        }
        let hash = mix(sum);
        let outbox = &mut self.outboxes[owner(hash, self.outboxes.len())];
        outbox.push(hash);
        let start = outbox.len();
        for &word in self.key {
            outbox.push(word);
        }
        for &(part, id) in changes {
            let field = &self.packing.fields[part as usize];
            outbox[start + field.word as usize] ^=
                u64::from(id ^ self.ids[part as usize]) << field.shift;
        }
        Ok(())
    }
}

/// Packs each successor's representative.
struct Canonical<'a> {
    packing: &'a Packing,
    orbits: &'a Orbits,
    ids: &'a [Id],
    signature: Signature,
    successor: &'a mut [Id],
    least: &'a mut [Id],
    scratch: &'a mut Scratch,
    outboxes: &'a mut [Vec<u64>],
}

impl Sink for Canonical<'_> {
    #[inline]
    fn successor(&mut self, changes: &[(u32, Id)]) -> Result<(), Miss> {
        if changes
            .iter()
            .all(|&(part, id)| self.ids[part as usize] == id)
        {
            return Ok(());
        }
        let mut signature = self.signature;
        for &(part, id) in changes {
            signature =
                self.orbits
                    .updated(signature, part as usize, self.ids[part as usize], id)?;
            self.successor[part as usize] = id;
        }
        self.orbits
            .canonical(self.successor, &signature, self.least, self.scratch)?;
        for &(part, _) in changes {
            self.successor[part as usize] = self.ids[part as usize];
        }
        post(self.packing, self.least, self.outboxes);
        Ok(())
    }
}

/// Puts a whole state in its owner's outbox.
#[inline]
pub fn post(packing: &Packing, ids: &[Id], outboxes: &mut [Vec<u64>]) {
    let mut key: smallvec::SmallVec<[u64; 8]> = smallvec::smallvec![0; packing.words];
    let hash = mix(packing.pack(ids, &mut key));
    let outbox = &mut outboxes[owner(hash, outboxes.len())];
    outbox.push(hash);
    outbox.extend_from_slice(&key);
}
