//! Tree compression: a state is one code for each group of parts.
//!
//! A group is a controller with its channels and its warps. Those parts change together, so few of
//! their combinations occur. A state is then a few small codes, and a move changes one or two.

use hashbrown::HashTable;
use itertools::Itertools;
use smallvec::SmallVec;

use super::key::mix;
use super::parts::{PartTables, ValueId};
use crate::model::system::{PartId, Role, Summary, System};

/// An interned value of one group. Each group's initial value is 0.
pub type Code = u32;
/// A controller's group has the controller's id. The last group has the witness and the kernel
/// boundary.
pub type GroupId = usize;
/// An id for each part of a group.
pub type Tuple = SmallVec<[ValueId; 8]>;

/// A group's code before and after a move. The new one may be a stop code.
#[derive(Clone, Copy)]
pub struct CodeChange {
    pub group: u32,
    pub old: Code,
    pub new: Code,
}

#[derive(Default)]
pub struct Group {
    pub parts: Vec<PartId>,
    /// The tuple of each code, end to end.
    tuples: Vec<ValueId>,
    codes: HashTable<Code>,
    /// By code, the sum of the parts' Zobrist hashes.
    zobrists: Vec<u64>,
    /// By code, the parts' joint summary as bits.
    summaries: Vec<u32>,
}

impl Group {
    pub fn len(&self) -> usize {
        self.zobrists.len()
    }

    #[inline(always)]
    pub fn tuple(&self, code: Code) -> &[ValueId] {
        &self.tuples[code as usize * self.parts.len()..][..self.parts.len()]
    }

    #[inline(always)]
    pub fn zobrist(&self, code: Code) -> u64 {
        self.zobrists[code as usize]
    }

    #[inline(always)]
    pub fn decompress(&self, code: Code, ids: &mut [ValueId]) {
        (self.parts.iter().zip(self.tuple(code))).for_each(|(&part, &id)| ids[part] = id);
    }

    #[inline(always)]
    fn find(&self, tuple: impl Iterator<Item = ValueId> + Clone) -> Option<Code> {
        let is_it = |&code: &Code| {
            let pairs = self.tuple(code).iter().zip(tuple.clone());
            pairs.fold(0, |difference, (known, id)| difference | known ^ id) == 0
        };
        self.codes.find(hash(tuple.clone()), is_it).copied()
    }

    pub fn intern(&mut self, tables: &PartTables<'_>, tuple: &[ValueId]) -> Code {
        self.find(tuple.iter().copied()).unwrap_or_else(|| {
            let (code, mut zobrist, mut summary) = (self.len() as Code, 0_u64, 0);
            for (&part, &id) in self.parts.iter().zip(tuple) {
                zobrist = zobrist.wrapping_add(tables.zobrist(part, id));
                summary |= tables.summary_bits(part, id);
            }
            self.summaries.push(summary);
            self.zobrists.push(zobrist);
            self.tuples.extend_from_slice(tuple);
            let rehash = |&code: &Code| {
                hash(
                    self.tuples[code as usize * tuple.len()..][..tuple.len()]
                        .iter()
                        .copied(),
                )
            };
            self.codes.insert_unique(rehash(&code), code, rehash);
            code
        })
    }
}

#[inline(always)]
fn hash(tuple: impl Iterator<Item = ValueId>) -> u64 {
    mix(tuple.fold(0, |hash: u64, id| hash.rotate_left(11) ^ u64::from(id)))
}

pub struct Groups {
    pub all: Vec<Group>,
    /// By part, its group and its index in that group's tuples.
    pub locations: Vec<(GroupId, usize)>,
}

impl Groups {
    pub fn new(tables: &PartTables<'_>) -> Self {
        let fabric = &tables.system.fabric;
        let group_of = |&role: &Role| match role {
            Role::Controller(id) | Role::Inbox(id) | Role::Ghosts(id) => id,
            Role::Uplink(child, _) => fabric.topology.units()[child].controllers.start,
            Role::Warp(warp) => fabric.l1_of(warp),
            Role::InFlight | Role::Witness | Role::Boundary => fabric.controllers().end,
        };
        let mut all = (0..=fabric.controllers().end)
            .map(|_| Group::default())
            .collect_vec();
        let mut locations = Vec::new();
        for (part, group) in tables.system.roles.iter().map(group_of).enumerate() {
            locations.push((group, all[group].parts.len()));
            all[group].parts.push(part);
        }
        let mut groups = Self { all, locations };
        groups.intern(tables, &vec![0; groups.locations.len()], &mut Vec::new());
        groups
    }

    /// Compresses a state, and makes any codes that are new.
    pub fn intern(&mut self, tables: &PartTables<'_>, ids: &[ValueId], codes: &mut Vec<Code>) {
        codes.clear();
        for group in &mut self.all {
            let tuple: Tuple = group.parts.iter().map(|&part| ids[part]).collect();
            codes.push(group.intern(tables, &tuple));
        }
    }

    /// Compresses a state. `None` if that needs a new code.
    #[inline]
    pub fn find(&self, ids: &[ValueId], codes: &mut [Code]) -> Option<()> {
        for (group, code) in self.all.iter().zip(codes) {
            *code = group.find(group.parts.iter().map(|&part| ids[part]))?;
        }
        Some(())
    }

    /// Writes the value id of each part of a compressed state.
    #[inline]
    pub fn decompress(&self, codes: &[Code], ids: &mut Vec<ValueId>) {
        ids.resize(self.locations.len(), 0);
        for (group, &code) in self.all.iter().zip(codes) {
            group.decompress(code, ids);
        }
    }

    /// The state's Zobrist hash, which equals [`PartTables::hash`] of its parts.
    #[inline(always)]
    pub fn hash(&self, codes: impl IntoIterator<Item = Code>) -> u64 {
        let zobrists = (self.all.iter().zip(codes)).map(|(group, code)| group.zobrist(code));
        zobrists.fold(0, u64::wrapping_add)
    }

    /// What a change adds to a state's hash. The result is meaningless if the new code is a stop
    /// code.
    #[inline(always)]
    pub fn hash_delta(&self, CodeChange { group, old, new }: CodeChange) -> u64 {
        let zobrists = &self.all[group as GroupId].zobrists;
        zobrists[(new as usize).min(zobrists.len() - 1)].wrapping_sub(zobrists[old as usize])
    }

    /// The summary of a whole state, and whether it has a writer beside a reader.
    #[inline(always)]
    pub fn summarise(&self, system: &System, codes: &[Code]) -> (Summary, bool) {
        let (mut all, mut twice) = (0, 0);
        for (group, &code) in self.all.iter().zip(codes) {
            let own = group.summaries[code as usize];
            twice |= all & own;
            all |= own;
        }
        let summary = Summary::from_bits(all);
        let is_shared = Summary::from_bits(twice).readable & summary.writable != 0;
        (summary, is_shared && self.has_conflict(system, codes))
    }

    #[inline(never)]
    fn has_conflict(&self, system: &System, codes: &[Code]) -> bool {
        let of = |id: GroupId| Summary::from_bits(self.all[id].summaries[codes[id] as usize]);
        system.sharing_conflict(of).is_some()
    }

    pub fn bytes(&self) -> usize {
        let bytes = |group: &Group| {
            size_of_val(&group.tuples[..]) + 12 * group.len() + group.codes.allocation_size()
        };
        self.all.iter().map(bytes).sum()
    }
}
