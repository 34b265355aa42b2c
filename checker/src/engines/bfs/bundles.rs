//! A state as one code for each bundle: a controller with its channels and its warps.
//!
//! Those parts change in step, so they have few values together. A state is then a few small codes,
//! and a move changes one or two of them.

use hashbrown::HashTable;
use itertools::Itertools;
use smallvec::SmallVec;

use super::key::mix;
use super::tables::{Id, Tables};
use crate::model::system::{PartId, Role, Summary, System};

/// A value of one bundle. Each bundle's initial value is 0.
pub type Code = u32;
/// A controller's bundle has the controller's id. The last has the witness and the kernel boundary.
pub type BundleId = usize;
/// An id for each part of a bundle.
pub type Tuple = SmallVec<[Id; 8]>;

/// A bundle's code before and after a move. The new one may be a code for a stop.
#[derive(Clone, Copy)]
pub struct Recode {
    pub bundle: u32,
    pub old: Code,
    pub new: Code,
}

#[derive(Default)]
pub struct Bundle {
    pub parts: Vec<PartId>,
    /// By code, end to end.
    tuples: Vec<Id>,
    codes: HashTable<Code>,
    /// By code, the sum of the parts' marks.
    marks: Vec<u64>,
    /// By code, the parts' joint summary as bits.
    summaries: Vec<u32>,
}

impl Bundle {
    pub fn len(&self) -> usize {
        self.marks.len()
    }

    #[inline(always)]
    pub fn tuple(&self, code: Code) -> &[Id] {
        &self.tuples[code as usize * self.parts.len()..][..self.parts.len()]
    }

    #[inline(always)]
    pub fn mark(&self, code: Code) -> u64 {
        self.marks[code as usize]
    }

    #[inline(always)]
    pub fn spread(&self, code: Code, ids: &mut [Id]) {
        (self.parts.iter().zip(self.tuple(code))).for_each(|(&part, &id)| ids[part] = id);
    }

    #[inline(always)]
    fn find(&self, tuple: impl Iterator<Item = Id> + Clone) -> Option<Code> {
        let is_it = |&code: &Code| {
            let pairs = self.tuple(code).iter().zip(tuple.clone());
            pairs.fold(0, |difference, (known, id)| difference | known ^ id) == 0
        };
        self.codes.find(hash(tuple.clone()), is_it).copied()
    }

    pub fn intern(&mut self, tables: &Tables<'_>, tuple: &[Id]) -> Code {
        self.find(tuple.iter().copied()).unwrap_or_else(|| {
            let (code, mut mark, mut summary) = (self.len() as Code, 0_u64, 0);
            for (&part, &id) in self.parts.iter().zip(tuple) {
                mark = mark.wrapping_add(tables.mark(part, id));
                summary |= tables.summary_bits(part, id);
            }
            self.summaries.push(summary);
            self.marks.push(mark);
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
fn hash(tuple: impl Iterator<Item = Id>) -> u64 {
    mix(tuple.fold(0, |hash: u64, id| hash.rotate_left(11) ^ u64::from(id)))
}

pub struct Bundles {
    pub all: Vec<Bundle>,
    /// By part, its bundle and its place in that one's tuples.
    pub seats: Vec<(BundleId, usize)>,
}

impl Bundles {
    pub fn new(tables: &Tables<'_>) -> Self {
        let fabric = &tables.system.fabric;
        let keeper = |&role: &Role| match role {
            Role::Controller(id) | Role::Inbox(id) => id,
            Role::Uplink(child, _) => fabric.topology.units()[child].controllers.start,
            Role::Warp(warp) => fabric.l1_of(warp),
            Role::Witness | Role::Boundary => fabric.controllers().end,
        };
        let mut all = (0..=fabric.controllers().end)
            .map(|_| Bundle::default())
            .collect_vec();
        let mut seats = Vec::new();
        for (part, bundle) in tables.system.roles.iter().map(keeper).enumerate() {
            seats.push((bundle, all[bundle].parts.len()));
            all[bundle].parts.push(part);
        }
        let mut bundles = Self { all, seats };
        bundles.intern(tables, &vec![0; bundles.seats.len()], &mut Vec::new());
        bundles
    }

    /// The codes of a whole state.
    pub fn intern(&mut self, tables: &Tables<'_>, ids: &[Id], codes: &mut Vec<Code>) {
        codes.clear();
        for bundle in &mut self.all {
            let tuple: Tuple = bundle.parts.iter().map(|&part| ids[part]).collect();
            codes.push(bundle.intern(tables, &tuple));
        }
    }

    /// The same, if they are all known.
    #[inline]
    pub fn find(&self, ids: &[Id], codes: &mut [Code]) -> Option<()> {
        for (bundle, code) in self.all.iter().zip(codes) {
            *code = bundle.find(bundle.parts.iter().map(|&part| ids[part]))?;
        }
        Some(())
    }

    /// The ids of a whole state.
    #[inline]
    pub fn spread(&self, codes: &[Code], ids: &mut Vec<Id>) {
        ids.resize(self.seats.len(), 0);
        for (bundle, &code) in self.all.iter().zip(codes) {
            bundle.spread(code, ids);
        }
    }

    /// The same as [`Tables::hash`].
    #[inline(always)]
    pub fn hash(&self, codes: impl IntoIterator<Item = Code>) -> u64 {
        let marks = (self.all.iter().zip(codes)).map(|(bundle, code)| bundle.mark(code));
        marks.fold(0, u64::wrapping_add)
    }

    /// What a change adds to a state's hash; anything, if its new code is one for a stop.
    #[inline(always)]
    pub fn gain(&self, Recode { bundle, old, new }: Recode) -> u64 {
        let marks = &self.all[bundle as BundleId].marks;
        marks[(new as usize).min(marks.len() - 1)].wrapping_sub(marks[old as usize])
    }

    /// The summary of a whole state, and whether it has a writer beside a reader.
    #[inline(always)]
    pub fn survey(&self, system: &System, codes: &[Code]) -> (Summary, bool) {
        let (mut all, mut twice) = (0, 0);
        for (bundle, &code) in self.all.iter().zip(codes) {
            let own = bundle.summaries[code as usize];
            twice |= all & own;
            all |= own;
        }
        let summary = Summary::from_bits(all);
        let is_shared = Summary::from_bits(twice).readable & summary.writable != 0;
        (summary, is_shared && self.has_conflict(system, codes))
    }

    #[inline(never)]
    fn has_conflict(&self, system: &System, codes: &[Code]) -> bool {
        let of = |id: BundleId| Summary::from_bits(self.all[id].summaries[codes[id] as usize]);
        system.sharing_conflict(of).is_some()
    }

    pub fn bytes(&self) -> usize {
        let bytes = |bundle: &Bundle| {
            size_of_val(&bundle.tuples[..]) + 12 * bundle.len() + bundle.codes.allocation_size()
        };
        self.all.iter().map(bytes).sum()
    }
}
