//! One thread's part of a round: states in, candidate successors out.

use super::canonical::{Orbits, Scratch, Signature};
use super::expand::{Expander, Expansion, Sink};
use super::key::{Field, MOST_WORDS, Packing, mix};
use super::shard::Shard;
use super::tables::{Edge, Id, Miss, Tables, Update};

/// What every worker reads during a round, and what only changes between rounds.
pub struct Shared<'a> {
    pub tables: Tables<'a>,
    pub orbits: Option<Orbits>,
    pub packing: Packing,
    pub spare: (Vec<Id>, Scratch),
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
                orbits.fill_images(&mut self.tables, renaming, part, id)
            }
            (Miss::Signature { part }, Some(orbits)) => orbits.fill_signatures(&self.tables, part),
            (_, None) => unreachable!("{miss:?} without symmetry"),
        }
    }

    /// Replaces a state by its representative, making any table entries that this needs.
    pub fn make_canonical(&mut self, ids: &mut [Id]) {
        while let Some(orbits) = &self.orbits {
            let (least, scratch) = &mut self.spare;
            least.resize(ids.len(), 0);
            match orbits
                .signature(ids)
                .and_then(|sum| orbits.canonical(ids, &sum, least, scratch))
            {
                Ok(()) => return ids.copy_from_slice(least),
                Err(miss) => self.fill(miss),
            }
        }
    }
}

/// The shard that owns a state, from bits of its hash that the shard's table does not use.
#[inline]
pub fn owner(hash: u64, shards: usize) -> usize {
    ((hash >> 52) as usize * shards) >> 12
}

#[repr(align(128))]
pub struct Worker {
    /// The successors so far: each a hash followed by a key.
    pub candidates: Vec<u64>,
    /// The same, sorted out by shard.
    pub outboxes: Vec<Vec<u64>>,
    /// The state being expanded.
    pub ids: Vec<Id>,
    key: Vec<u64>,
    updates: Vec<Update>,
    successor: Vec<Id>,
    least: Vec<Id>,
    scratch: Scratch,
    expander: Expander,
}

impl Worker {
    pub fn new(shards: usize, tables: &Tables<'_>) -> Self {
        let ids = vec![0; tables.columns.len()];
        let (candidates, key, updates, successor, scratch) = Default::default();
        Self {
            candidates,
            outboxes: vec![Vec::new(); shards],
            least: ids.clone(),
            ids,
            key,
            updates,
            successor,
            scratch,
            expander: Expander::new(tables),
        }
    }

    /// Moves the candidates to their owners' outboxes.
    pub fn sort_out(&mut self, packing: &Packing) {
        match &mut self.outboxes[..] {
            [only] if only.is_empty() => std::mem::swap(only, &mut self.candidates),
            outboxes => {
                for candidate in self.candidates.chunks_exact(1 + packing.words) {
                    let outbox = &mut outboxes[owner(candidate[0], outboxes.len())];
                    candidate.iter().for_each(|&word| outbox.push(word));
                }
                self.candidates.clear();
            }
        }
    }

    /// Reads a stored state into `ids`, and gives their sum.
    #[inline(always)]
    pub fn load(&mut self, packing: &Packing, shard: &Shard, position: usize) -> u64 {
        self.key.resize(packing.words, 0);
        shard.read(position, &mut self.key);
        packing.unpack(&self.key, &mut self.ids)
    }

    /// The successors of `ids`, end to end, neither renamed nor packed.
    pub fn list(&mut self, tables: &Tables<'_>) -> Result<(Expansion, Vec<Id>), Miss> {
        let mut sink = Listed {
            parent: &self.ids,
            successors: Vec::with_capacity(16 * self.ids.len()),
        };
        Ok((
            self.expander
                .expand::<false>(tables, &self.ids, &mut sink)?,
            sink.successors,
        ))
    }

    /// Adds a stored state's successors to the candidates.
    pub fn expand<const ONLY_INTERNAL: bool>(
        &mut self,
        shared: &Shared<'_>,
        shard: &Shard,
        position: usize,
    ) -> Result<Expansion, Miss> {
        let sum = self.load(&shared.packing, shard, position);
        match (&shared.orbits, shared.packing.words) {
            (Some(orbits), _) => self.expand_canonical::<ONLY_INTERNAL>(shared, orbits),
            (None, ..=2) => self.expand_patched::<ONLY_INTERNAL, 2>(shared, sum),
            (None, ..=6) => self.expand_patched::<ONLY_INTERNAL, 6>(shared, sum),
            (None, _) => self.expand_patched::<ONLY_INTERNAL, MOST_WORDS>(shared, sum),
        }
    }

    #[inline(never)]
    fn expand_patched<const ONLY_INTERNAL: bool, const WORDS: usize>(
        &mut self,
        shared: &Shared<'_>,
        sum: u64,
    ) -> Result<Expansion, Miss> {
        let key: [u64; WORDS] =
            std::array::from_fn(|word| self.key.get(word).copied().unwrap_or(0));
        let mut sink = Patched {
            fields: &shared.packing.fields,
            stride: 1 + shared.packing.words,
            key,
            sum,
            candidates: &mut self.candidates,
        };
        self.expander
            .expand::<ONLY_INTERNAL>(&shared.tables, &self.ids, &mut sink)
    }

    #[inline(never)]
    fn expand_canonical<const ONLY_INTERNAL: bool>(
        &mut self,
        shared: &Shared<'_>,
        orbits: &Orbits,
    ) -> Result<Expansion, Miss> {
        let Self {
            candidates,
            ids,
            updates,
            successor,
            least,
            scratch,
            expander,
            ..
        } = self;
        successor.clone_from(ids);
        let (packing, signature) = (&shared.packing, orbits.signature(ids)?);
        let mut sink = Canonical {
            packing,
            orbits,
            signature,
            updates,
            successor,
            least,
            scratch,
            candidates,
        };
        expander.expand::<ONLY_INTERNAL>(&shared.tables, ids, &mut sink)
    }
}

/// Makes each successor's key, of at most `WORDS` words, by patching its parent's.
struct Patched<'a, const WORDS: usize> {
    fields: &'a [Field],
    stride: usize,
    key: [u64; WORDS],
    sum: u64,
    candidates: &'a mut Vec<u64>,
}

impl<const WORDS: usize> Patched<'_, WORDS> {
    #[inline(always)]
    fn patch(&self, key: &mut [u64; WORDS], update: Update) -> &Field {
        let field = &self.fields[update.part as usize];
        key[field.word as usize % WORDS] ^= u64::from(update.old ^ update.new) << field.shift;
        field
    }
}

impl<const WORDS: usize> Sink for Patched<'_, WORDS> {
    type Draft = ([u64; WORDS], u64);

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) -> Self::Draft {
        let mut key = self.key;
        self.patch(&mut key, edge.own[0]);
        self.patch(&mut key, edge.own[1]);
        (key, self.sum.wrapping_add(edge.gain))
    }

    #[inline(always)]
    fn update(&mut self, (key, sum): &mut Self::Draft, update: Update) {
        *sum = sum.wrapping_add(update.gain(self.patch(key, update).weight));
    }

    #[inline(always)]
    fn end(&mut self, (key, sum): Self::Draft, is_real: bool) -> Result<(), Miss> {
        let difference = key
            .iter()
            .zip(&self.key)
            .fold(0, |difference, (new, old)| difference | new ^ old);
        let end = self.candidates.len() + usize::from(is_real & (difference != 0)) * self.stride;
        self.candidates.push(mix(sum));
        key.iter().for_each(|&word| self.candidates.push(word));
        self.candidates.truncate(end);
        Ok(())
    }
}

/// Packs each successor's representative.
struct Canonical<'a> {
    packing: &'a Packing,
    orbits: &'a Orbits,
    signature: Signature,
    updates: &'a mut Vec<Update>,
    successor: &'a mut [Id],
    least: &'a mut [Id],
    scratch: &'a mut Scratch,
    candidates: &'a mut Vec<u64>,
}

impl Sink for Canonical<'_> {
    type Draft = ();

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) {
        self.updates.clear();
        edge.own
            .iter()
            .for_each(|&update| self.update(&mut (), update));
    }

    #[inline(always)]
    fn update(&mut self, (): &mut (), update: Update) {
        if update.old != update.new {
            self.updates.push(update);
        }
    }

    #[inline(always)]
    fn end(&mut self, (): (), is_real: bool) -> Result<(), Miss> {
        if !is_real || self.updates.is_empty() {
            return Ok(());
        }
        let mut signature = self.signature;
        for &Update { part, old, new } in self.updates.iter() {
            signature = self.orbits.updated(signature, part as usize, old, new)?;
            self.successor[part as usize] = new;
        }
        self.orbits
            .canonical(self.successor, &signature, self.least, self.scratch)?;
        self.updates
            .iter()
            .for_each(|update| self.successor[update.part as usize] = update.old);
        post(self.packing, self.least, self.candidates);
        Ok(())
    }
}

struct Listed<'a> {
    parent: &'a [Id],
    successors: Vec<Id>,
}

impl Sink for Listed<'_> {
    /// Where the successor starts.
    type Draft = usize;

    fn begin(&mut self, edge: &Edge) -> usize {
        let mut start = self.successors.len();
        self.successors.extend_from_slice(self.parent);
        edge.own
            .iter()
            .for_each(|&update| self.update(&mut start, update));
        start
    }

    fn update(&mut self, start: &mut usize, update: Update) {
        self.successors[*start + update.part as usize] ^= update.old ^ update.new;
    }

    fn end(&mut self, start: usize, is_real: bool) -> Result<(), Miss> {
        if !is_real {
            self.successors.truncate(start);
        }
        Ok(())
    }
}

/// Adds a whole state to the candidates.
#[inline]
pub fn post(packing: &Packing, ids: &[Id], candidates: &mut Vec<u64>) {
    let start = candidates.len();
    (0..=packing.words).for_each(|_| candidates.push(0));
    candidates[start] = mix(packing.pack(ids, &mut candidates[start + 1..]));
}
