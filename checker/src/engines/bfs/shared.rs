//! What every worker reads during a round, and what only changes between rounds.

use super::bundles::{Bundles, Code};
use super::canonical::{Orbits, Scratch};
use super::expand::expand;
use super::key::{Packing, mix, width_for};
use super::menus::Menus;
use super::mirrors::Mirrors;
use super::sinks::Listed;
use super::tables::{Id, Tables};
use crate::model::monitors::witness::Witness;
use crate::model::system::{Part, System};

pub enum Symmetry {
    None,
    Few(Mirrors),
    Many(Box<Orbits>),
}

pub struct Shared<'a> {
    pub tables: Tables<'a>,
    pub bundles: Bundles,
    pub menus: Menus,
    pub symmetry: Symmetry,
    pub packing: Packing,
    pub owners: Owners,
    spare: (Scratch, Vec<Id>),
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
        let tables = Tables::new(system);
        let bundles = Bundles::new(&tables);
        let few = || Mirrors::new(system, &bundles).map(Symmetry::Few);
        let many = || Some(Symmetry::Many(Box::new(Orbits::new(system, &bundles)?)));
        let symmetry = uses_symmetry.then(|| few().or_else(many));
        Self {
            symmetry: symmetry.flatten().unwrap_or(Symmetry::None),
            packing: Packing::new(&vec![0; bundles.all.len()]),
            menus: Menus::new(&tables, &bundles),
            tables,
            bundles,
            owners,
            spare: Default::default(),
        }
    }

    /// Makes every table entry that expanding a state needs.
    pub fn prepare(&mut self, codes: &[Code]) {
        self.menus.fill(&mut self.tables, &mut self.bundles, codes);
        if let Symmetry::Many(_) = self.symmetry {
            let mut sink = Listed {
                parent: codes,
                states: codes.to_vec(),
            };
            expand(self, codes, false, &mut sink);
            let mut state = Vec::new();
            for listed in sink.states.chunks_exact(codes.len()) {
                listed.clone_into(&mut state);
                self.make_canonical(&mut state);
            }
        }
    }

    /// Must follow any interning, before a worker expands a state. Gives the packing that the codes
    /// now need, if they have outgrown this one.
    pub fn catch_up(&mut self) -> Option<Packing> {
        if let Symmetry::Few(mirrors) = &mut self.symmetry {
            mirrors.catch_up(&mut self.tables, &mut self.bundles);
        }
        let (all, fabric) = (&self.bundles.all, &self.tables.system.fabric);
        let mut fields = all.iter().zip(&self.packing.fields);
        if fields.all(|(bundle, field)| bundle.len() as u64 <= field.mask + 1) {
            return None;
        }
        // Like bundles grow alike, so they are widened together rather than one after another.
        let family = |id| (id < fabric.controllers().end).then(|| fabric.machine_id(id));
        let needed = |id| {
            let like = (0..all.len()).filter(|&other| family(other) == family(id));
            like.fold(0, |most, other| width_for(all[other].len()).max(most))
        };
        Some(Packing::new(
            &(0..all.len()).map(needed).collect::<Vec<_>>(),
        ))
    }

    pub fn repack(&mut self, packing: Packing) {
        if let Symmetry::Few(mirrors) = &mut self.symmetry {
            mirrors.repack(&packing);
        }
        self.packing = packing;
    }

    /// Replaces a state by its representative, making any table entries that this needs.
    pub fn make_canonical(&mut self, codes: &mut Vec<Code>) {
        let (tables, bundles) = (&mut self.tables, &mut self.bundles);
        match &mut self.symmetry {
            Symmetry::None => {}
            Symmetry::Few(mirrors) => {
                mirrors.catch_up(tables, bundles);
                mirrors.make_canonical(codes);
            }
            Symmetry::Many(orbits) => loop {
                let (scratch, ids) = &mut self.spare;
                orbits.split(bundles, codes, ids);
                let least = (orbits.signature(codes)).and_then(|signature| {
                    orbits.canonical((tables, bundles), ids, &signature, scratch)
                });
                match least {
                    Ok(least) => return orbits.intern((tables, bundles), least, codes),
                    Err(miss) => orbits.fill(tables, bundles, miss),
                }
            },
        }
    }

    /// Whether a candidate's guessed store has been performed.
    #[inline]
    pub fn has_guessed(&self, candidate: &[u64]) -> bool {
        let witness = self.tables.system.witness_part();
        let (bundle, place) = self.bundles.seats[witness];
        let code = self.packing.fields[bundle].get(&candidate[1..]);
        let id = self.bundles.all[bundle].tuple(code)[place];
        matches!(
            self.tables.value(witness, id),
            Part::Witness(Witness::After { .. })
        )
    }

    /// Adds a whole state to some candidates.
    #[inline]
    pub fn post(&self, codes: &[Code], candidates: &mut Vec<u64>) {
        let hash = self.bundles.hash(codes.iter().copied());
        self.packing.post(hash, codes, candidates);
    }

    /// Writes the codes that a key holds, and gives their hash.
    #[inline(always)]
    pub fn unpack(&self, key: &[u64], codes: &mut [Code]) -> u64 {
        let fields = self.packing.fields.iter().zip(codes);
        self.bundles.hash(fields.map(|(field, code)| {
            *code = field.get(key);
            *code
        }))
    }

    pub fn bytes(&self) -> usize {
        self.tables.bytes()
            + self.bundles.bytes()
            + self.menus.bytes()
            + match &self.symmetry {
                Symmetry::None => 0,
                Symmetry::Few(mirrors) => mirrors.bytes(),
                Symmetry::Many(orbits) => orbits.bytes(),
            }
    }
}
