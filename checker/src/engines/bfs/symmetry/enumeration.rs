//! Symmetry reduction by enumeration, for systems with few permutations: all are followed at once.
//!
//! A state's hash is a sum over its groups, so the hash of each permutation of a successor follows
//! from the groups that changed. The permutation that ranks first is the representative. If two
//! different ones ever share a hash, both may be kept, which loses no state.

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
    permuted: Vec<PermutedCode>,
}

#[derive(Clone, Copy)]
struct PermutedCode {
    code: Code,
    zobrist: u64,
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
            permuted: Vec::new(),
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
            |(table, group): (&PermutedGroup, &Group)| table.permuted.len() < width * group.len();
        while let Some(id) = self.by_group.iter().zip(&groups.all).position(is_behind) {
            let start = self.by_group[id].permuted.len();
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
                    _ => self.by_group[id].permuted[start + at % self.permutations.len()].code,
                };
                let table = &mut self.by_group[id];
                let zobrist = groups.all[table.targets[at]].zobrist(code);
                table.permuted.push(PermutedCode { code, zobrist });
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
        let permuted =
            |table: &PermutedGroup, code: Code, at| table.permuted[code as usize * self.width + at];
        let hash = |at: usize| {
            let zobrists = (self.by_group.iter().zip(&*codes))
                .map(|(it, &code)| permuted(it, code, at).zobrist);
            zobrists.fold(0, u64::wrapping_add)
        };
        let best = (0..self.width)
            .min_by_key(|&at| rank(hash(at)))
            .unwrap_or(0);
        for (table, code) in self.by_group.iter().zip(Tuple::from_slice(codes)) {
            codes[table.targets[best]] = permuted(table, code, best).code;
        }
    }

    pub fn bytes(&self) -> usize {
        let permuted = self.by_group.iter().map(|it| size_of_val(&it.permuted[..]));
        permuted.sum::<usize>() + self.of_parts.bytes()
    }
}

/// Makes all `WIDTH` permutations of each successor from those of its parent, as candidates of at
/// most `WORDS` words, and keeps the representative.
pub struct EnumeratingBuilder<'a, const WIDTH: usize, const WORDS: usize> {
    by_group: &'a [PermutedGroup],
    parents: [[u64; WORDS]; WIDTH],
    stride: usize,
    candidates: &'a mut Vec<u64>,
}

impl PermutedGroup {
    /// The permuted forms of a code. They are meaningless for a stop code.
    #[inline(always)]
    fn of<const WIDTH: usize>(&self, code: Code) -> &[PermutedCode; WIDTH] {
        let permuted = self.permuted.as_chunks().0;
        &permuted[(code as usize).min(permuted.len() - 1)]
    }
}

impl<'a, const WIDTH: usize, const WORDS: usize> EnumeratingBuilder<'a, WIDTH, WORDS> {
    #[inline(always)]
    pub fn new(
        enumeration: &'a Enumeration,
        (parent, codes): (&[u64], &[Code]),
        candidates: &'a mut Vec<u64>,
    ) -> Self {
        let mut parents = [[0; WORDS]; WIDTH];
        parents[0] = std::array::from_fn(|word| parent.get(word).copied().unwrap_or(0));
        for (table, &code) in enumeration.by_group.iter().zip(codes) {
            for (at, permuted) in table.of::<WIDTH>(code).iter().enumerate().skip(1) {
                parents[at][0] = parents[at][0].wrapping_add(permuted.zobrist);
                table.fields[at].flip(&mut parents[at], permuted.code);
            }
        }
        Self {
            by_group: &enumeration.by_group,
            parents,
            stride: parent.len(),
            candidates,
        }
    }
}

impl<const WIDTH: usize, const WORDS: usize> SuccessorBuilder
    for EnumeratingBuilder<'_, WIDTH, WORDS>
{
    type Partial = [[u64; WORDS]; WIDTH];

    #[inline(always)]
    fn begin(&mut self, edge: &GroupEdge) -> Self::Partial {
        let mut permutations = self.parents;
        self.update(&mut permutations, edge.own);
        permutations
    }

    #[inline(always)]
    fn update(&mut self, permutations: &mut Self::Partial, change: CodeChange) {
        let table = &self.by_group[change.group as usize];
        let (old, new) = (table.of::<WIDTH>(change.old), table.of::<WIDTH>(change.new));
        for (at, candidate) in permutations.iter_mut().enumerate() {
            candidate[0] =
                (candidate[0].wrapping_add(new[at].zobrist)).wrapping_sub(old[at].zobrist);
            table.fields[at].flip(candidate, old[at].code ^ new[at].code);
        }
    }

    #[inline(always)]
    fn end(&mut self, permutations: Self::Partial) -> Option<()> {
        let (mut best, mut least) = (0, rank(permutations[0][0]));
        for (at, candidate) in permutations.iter().enumerate().skip(1) {
            best = std::hint::select_unpredictable(rank(candidate[0]) < least, at, best);
            least = least.min(rank(candidate[0]));
        }
        append(self.candidates, &permutations[best], self.stride);
        Some(())
    }
}
