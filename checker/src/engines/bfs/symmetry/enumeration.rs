//! Symmetry reduction by enumeration, for systems with few permutations: all are followed at once.
//!
//! A state's hash is a sum over its groups, so the hash of each permutation of a successor follows
//! from the groups that changed. The permutation that ranks first is the representative. If two
//! different ones ever share a hash, both may be kept, which loses no state.

use smallvec::SmallVec;

use super::permutation_table::{PermutationTable, target};
use crate::engines::bfs::tables::expand::SuccessorBuilder;
use crate::engines::bfs::tables::groups::{Code, CodeChange, Group, GroupId, Groups, Tuple};
use crate::engines::bfs::tables::key::{KeyField, KeyLayout, append, rank};
use crate::engines::bfs::tables::parts::PartTables;
use crate::engines::bfs::tables::successors::GroupEdge;
use crate::model::symmetry::{self, Permutation};
use crate::model::system::System;

/// Past this many permutations, sorting is cheaper.
pub const MOST_ENUMERATED: usize = 8;

pub struct Enumeration {
    permutations: Vec<Permutation>,
    /// 2 or [`MOST_ENUMERATED`]. The permutations are repeated to make up that many.
    pub width: usize,
    by_group: Vec<PermutedGroup>,
    of_parts: PermutationTable,
}

struct PermutedGroup {
    /// By permutation, the group that this group becomes.
    targets: [GroupId; MOST_ENUMERATED],
    /// Where those groups are in a key.
    fields: [KeyField; MOST_ENUMERATED],
    /// By code and then permutation.
    codes: Vec<Code>,
    /// Likewise. They lie apart from the codes, since only one permutation's code is needed.
    zobrists: Vec<u64>,
}

impl Enumeration {
    /// `None` if there are too many permutations, or none but the identity.
    pub fn new(system: &System, groups: &Groups) -> Option<Self> {
        let permutations =
            symmetry::permutations_up_to(system, MOST_ENUMERATED).filter(|all| all.len() > 1)?;
        let table = |id| PermutedGroup {
            targets: std::array::from_fn(|at| {
                target(groups, &permutations[at % permutations.len()], id)
            }),
            fields: Default::default(),
            codes: Vec::new(),
            zobrists: Vec::new(),
        };
        Some(Self {
            by_group: (0..groups.all.len()).map(table).collect(),
            width: if permutations.len() == 2 {
                2
            } else {
                MOST_ENUMERATED
            },
            of_parts: PermutationTable::new(system),
            permutations,
        })
    }

    /// Permutes all new codes, and any codes that this makes in turn.
    pub fn catch_up(&mut self, tables: &mut PartTables<'_>, groups: &mut Groups) {
        let width = self.width;
        let is_behind =
            |(table, group): (&PermutedGroup, &Group)| table.codes.len() < width * group.len();
        while let Some(id) = self.by_group.iter().zip(&groups.all).position(is_behind) {
            let start = self.by_group[id].codes.len();
            for at in 0..width {
                let code = match at {
                    0 => (start / width) as Code,
                    _ if at < self.permutations.len() => {
                        let permutation = (at as u32, &self.permutations[at]);
                        (self.of_parts).of_group(
                            (tables, groups),
                            permutation,
                            id,
                            (start / width) as Code,
                        )
                    }
                    _ => self.by_group[id].codes[start + at % self.permutations.len()],
                };
                let table = &mut self.by_group[id];
                let zobrist = groups.all[table.targets[at]].zobrist(code);
                table.codes.push(code);
                table.zobrists.push(zobrist);
            }
        }
    }

    pub fn repack(&mut self, layout: &KeyLayout) {
        for table in &mut self.by_group {
            table.fields = table.targets.map(|group| layout.fields[group]);
        }
    }

    /// Replaces a state by its representative.
    pub fn make_canonical(&self, codes: &mut [Code]) {
        let index = |code: Code, at| code as usize * self.width + at;
        let hash = |at: usize| {
            let zobrists =
                (self.by_group.iter().zip(&*codes)).map(|(it, &code)| it.zobrists[index(code, at)]);
            zobrists.fold(0, u64::wrapping_add)
        };
        let best = (0..self.width)
            .min_by_key(|&at| rank(hash(at)))
            .unwrap_or(0);
        for (table, code) in self.by_group.iter().zip(Tuple::from_slice(codes)) {
            codes[table.targets[best]] = table.codes[index(code, best)];
        }
    }

    pub fn bytes(&self) -> usize {
        let permuted = self
            .by_group
            .iter()
            .map(|it| size_of_val(&it.codes[..]) + size_of_val(&it.zobrists[..]));
        permuted.sum::<usize>() + self.of_parts.bytes()
    }
}

/// Hashes all `WIDTH` permutations of each successor from those of its parent, and makes the representative
/// as a candidate of at most `WORDS` words.
pub struct EnumeratingBuilder<'a, const WIDTH: usize, const WORDS: usize> {
    by_group: &'a [PermutedGroup],
    parent: &'a [Code],
    hashes: [u64; WIDTH],
    /// The permutations of the parent, each made when it is first needed.
    permuted: [Option<[u64; WORDS]>; WIDTH],
    stride: usize,
    changes: &'a mut Changes,
    candidates: &'a mut Vec<u64>,
}

/// The changes of one move.
pub type Changes = SmallVec<[CodeChange; 8]>;

impl PermutedGroup {
    #[inline(always)]
    fn zobrists<const WIDTH: usize>(&self, code: Code) -> &[u64; WIDTH] {
        &self.zobrists.as_chunks().0[code as usize]
    }

    #[inline(always)]
    fn code<const WIDTH: usize>(&self, code: Code, permutation: usize) -> Code {
        self.codes[code as usize * WIDTH + permutation]
    }
}

impl<'a, const WIDTH: usize, const WORDS: usize> EnumeratingBuilder<'a, WIDTH, WORDS> {
    #[inline(always)]
    pub fn new(
        enumeration: &'a Enumeration,
        (candidate, parent): (&[u64], &'a [Code]),
        changes: &'a mut Changes,
        candidates: &'a mut Vec<u64>,
    ) -> Self {
        let mut hashes = [0_u64; WIDTH];
        for (table, &code) in enumeration.by_group.iter().zip(parent) {
            for (hash, &zobrist) in hashes.iter_mut().zip(table.zobrists::<WIDTH>(code)) {
                *hash = hash.wrapping_add(zobrist);
            }
        }
        let mut permuted = [None; WIDTH];
        permuted[0] = Some(std::array::from_fn(|word| {
            candidate.get(word).copied().unwrap_or(0)
        }));
        Self {
            by_group: &enumeration.by_group,
            parent,
            hashes,
            permuted,
            stride: candidate.len(),
            changes,
            candidates,
        }
    }
}

impl<const WIDTH: usize, const WORDS: usize> SuccessorBuilder
    for EnumeratingBuilder<'_, WIDTH, WORDS>
{
    type Partial = [u64; WIDTH];

    #[inline(always)]
    fn begin(&mut self, edge: &GroupEdge) -> Self::Partial {
        let mut hashes = self.hashes;
        self.changes.clear();
        self.update(&mut hashes, edge.own);
        hashes
    }

    #[inline(always)]
    fn update(&mut self, hashes: &mut Self::Partial, change: CodeChange) {
        let table = &self.by_group[change.group as usize];
        let [old, new] = [change.old, change.new].map(|it| table.zobrists::<WIDTH>(it));
        for (at, hash) in hashes.iter_mut().enumerate() {
            *hash = hash.wrapping_add(new[at]).wrapping_sub(old[at]);
        }
        self.changes.push(change);
    }

    #[inline(always)]
    fn end(&mut self, hashes: Self::Partial) -> Option<()> {
        let (mut best, mut least) = (0, rank(hashes[0]));
        for (at, &hash) in hashes.iter().enumerate().skip(1) {
            best = std::hint::select_unpredictable(rank(hash) < least, at, best);
            least = least.min(rank(hash));
        }
        let mut candidate = *self.permuted[best].get_or_insert_with(|| {
            let mut permuted = [0; WORDS];
            for (table, &code) in self.by_group.iter().zip(self.parent) {
                table.fields[best].flip(&mut permuted, table.code::<WIDTH>(code, best));
            }
            permuted
        });
        candidate[0] = hashes[best];
        for change in self.changes.iter() {
            let table = &self.by_group[change.group as usize];
            let [old, new] = [change.old, change.new].map(|it| table.code::<WIDTH>(it, best));
            table.fields[best].flip(&mut candidate, old ^ new);
        }
        append(self.candidates, &candidate, self.stride);
        Some(())
    }
}
