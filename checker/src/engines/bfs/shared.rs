//! The memoised transition relation, which all workers read during a round without locks.
//!
//! It changes only between rounds.

use super::symmetry::enumeration::Enumeration;
use super::symmetry::sorting::{OrbitBuffers, Sorter};
use super::tables::expand::{Expansion, ListingBuilder, SafetyFailure, SuccessorBuilder, expand};
use super::tables::groups::{Code, Groups};
use super::tables::key::{KeyLayout, mix, width_for};
use super::tables::parts::{PartTables, ValueId};
use super::tables::successors::SuccessorTables;
use crate::model::monitors::witness::Witness;
use crate::model::system::{Part, System};
use crate::report::Kind;

pub enum Reduction {
    None,
    Enumerated(Enumeration),
    Sorted(Box<Sorter>),
}

pub struct SharedTables<'a> {
    pub tables: PartTables<'a>,
    pub groups: Groups,
    pub successors: SuccessorTables,
    pub symmetry: Reduction,
    pub layout: KeyLayout,
    pub partition: Partition,
    has_invariants: bool,
    spare: (OrbitBuffers, Vec<ValueId>),
}

/// Hash partitioning: which process and shard own a state. That depends on the state's content
/// alone.
#[derive(Clone, Copy)]
pub struct Partition {
    pub shards: usize,
    pub processes: usize,
    /// The index of this process.
    pub here: usize,
}

impl Partition {
    /// The state's shard, or if another process owns it, the number of shards plus that process's
    /// index.
    #[inline(always)]
    pub fn owner(self, hash: u64) -> usize {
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

impl<'a> SharedTables<'a> {
    pub fn new(system: &'a System, uses_symmetry: bool, partition: Partition) -> Self {
        let tables = PartTables::new(system);
        let groups = Groups::new(&tables);
        let few = || Enumeration::new(system, &groups).map(Reduction::Enumerated);
        let many = || Some(Reduction::Sorted(Box::new(Sorter::new(system, &groups)?)));
        let symmetry = uses_symmetry.then(|| few().or_else(many));
        Self {
            symmetry: symmetry.flatten().unwrap_or(Reduction::None),
            layout: KeyLayout::new(&vec![0; groups.all.len()]),
            successors: SuccessorTables::new(&tables, &groups),
            tables,
            groups,
            partition,
            has_invariants: !system.fabric.protocol.invariants.is_empty(),
            spare: Default::default(),
        }
    }

    /// As [`expand`], on these tables.
    #[inline(always)]
    pub fn expand(
        &self,
        codes: &[Code],
        only_internal: bool,
        builder: &mut impl SuccessorBuilder,
    ) -> Option<Expansion> {
        let tables = (self.tables.system, &self.groups, &self.successors);
        let mut found = expand(tables, codes, only_internal, builder)?;
        if self.has_invariants && !only_internal && self.breaks_invariant(codes) {
            found.failure = Some(SafetyFailure::State(Kind::Invariant));
        }
        Some(found)
    }

    /// Whether a state breaks one of the protocol's own invariants.
    #[inline(never)]
    pub fn breaks_invariant(&self, codes: &[Code]) -> bool {
        let part = |part| {
            let (group, index) = self.groups.locations[part];
            (self.tables).value(part, self.groups.all[group].tuple(codes[group])[index])
        };
        let system = self.tables.system;
        system
            .broken_invariant(&part, &mut system.bounded_times())
            .is_some()
    }

    /// Makes every table entry that expanding a state needs.
    pub fn prepare(&mut self, codes: &[Code]) {
        self.successors
            .fill(&mut self.tables, &mut self.groups, codes);
        if let Reduction::Sorted(_) = self.symmetry {
            let mut builder = ListingBuilder {
                parent: codes,
                states: codes.to_vec(),
            };
            self.expand(codes, false, &mut builder);
            let mut state = Vec::new();
            for listed in builder.states.chunks_exact(codes.len()) {
                listed.clone_into(&mut state);
                self.make_canonical(&mut state);
            }
        }
    }

    /// Must follow any interning, before a worker expands a state. Gives the layout that the codes
    /// need, if they have outgrown the present one.
    pub fn catch_up(&mut self) -> Option<KeyLayout> {
        if let Reduction::Enumerated(enumeration) = &mut self.symmetry {
            enumeration.catch_up(&mut self.tables, &mut self.groups);
        }
        let (all, fabric) = (&self.groups.all, &self.tables.system.fabric);
        let mut fields = all.iter().zip(&self.layout.fields);
        if fields.all(|(group, field)| group.len() as u64 <= field.mask + 1) {
            return None;
        }
        // Groups of one machine grow alike, so they are widened together rather than one after
        // another.
        let family = |id| (id < fabric.controllers().end).then(|| fabric.machine_id(id));
        let needed = |id| {
            let like = (0..all.len()).filter(|&other| family(other) == family(id));
            like.fold(0, |most, other| width_for(all[other].len()).max(most))
        };
        Some(KeyLayout::new(
            &(0..all.len()).map(needed).collect::<Vec<_>>(),
        ))
    }

    pub fn repack(&mut self, layout: KeyLayout) {
        if let Reduction::Enumerated(enumeration) = &mut self.symmetry {
            enumeration.repack(&layout);
        }
        self.layout = layout;
    }

    /// Replaces a state by its representative, making any table entries that this needs.
    pub fn make_canonical(&mut self, codes: &mut Vec<Code>) {
        let (tables, groups) = (&mut self.tables, &mut self.groups);
        match &mut self.symmetry {
            Reduction::None => {}
            Reduction::Enumerated(enumeration) => {
                enumeration.catch_up(tables, groups);
                enumeration.make_canonical(codes);
            }
            Reduction::Sorted(sorter) => loop {
                let (scratch, ids) = &mut self.spare;
                sorter.split(groups, codes, ids);
                let least = (sorter.signature(codes)).and_then(|signature| {
                    sorter.canonical((tables, groups), ids, &signature, scratch)
                });
                match least {
                    Ok(least) => return sorter.intern((tables, groups), least, codes),
                    Err(miss) => sorter.fill(tables, groups, miss),
                }
            },
        }
    }

    /// Whether a candidate's guessed store has been performed.
    #[inline]
    pub fn has_guessed(&self, candidate: &[u64]) -> bool {
        let witness = self.tables.system.witness_part();
        let (group, index) = self.groups.locations[witness];
        let code = self.layout.fields[group].get(&candidate[1..]);
        let id = self.groups.all[group].tuple(code)[index];
        matches!(
            self.tables.value(witness, id),
            Part::Witness(Witness::After { .. })
        )
    }

    /// Appends a state to a list of candidates.
    #[inline]
    pub fn push_candidate(&self, codes: &[Code], candidates: &mut Vec<u64>) {
        let hash = self.groups.hash(codes.iter().copied());
        self.layout.push_candidate(hash, codes, candidates);
    }

    /// Writes the codes that a key holds, and gives their hash.
    #[inline(always)]
    pub fn unpack(&self, key: &[u64], codes: &mut [Code]) -> u64 {
        let fields = self.layout.fields.iter().zip(codes);
        self.groups.hash(fields.map(|(field, code)| {
            *code = field.get(key);
            *code
        }))
    }

    pub fn bytes(&self) -> usize {
        self.tables.bytes()
            + self.groups.bytes()
            + self.successors.bytes()
            + match &self.symmetry {
                Reduction::None => 0,
                Reduction::Enumerated(enumeration) => enumeration.bytes(),
                Reduction::Sorted(sorter) => sorter.bytes(),
            }
    }
}
