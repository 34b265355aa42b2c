//! Symmetry reduction by sorting scalarsets, for systems with many permutations.
//!
//! Siblings are sorted by a signature that does not depend on their names. Only those that tie are
//! then permuted, and the least result is the representative, so the reduction is exact.

use foldhash::HashMap;

use super::permutation_table::{PermutationTable, permute_part, target};
use crate::engines::bfs::tables::groups::{Code, CodeChange, GroupId, Groups};
use crate::engines::bfs::tables::key::{mix, rank};
use crate::engines::bfs::tables::parts::{PartTables, ValueId};
use crate::engines::memo::Memo;
use crate::model::symmetry::{self, MOST_LEAVES, Permutation, Tier};
use crate::model::system::System;

/// For each leaf, a hash of how a part, or a whole state, looks from there.
pub type Signature = [u16; MOST_LEAVES];

#[inline(always)]
fn plus(sum: Signature, term: &Signature) -> Signature {
    std::array::from_fn(|leaf| sum[leaf].wrapping_add(term[leaf]))
}

/// A permutation packed as four bits for each leaf's new place.
type PackedPermutation = u64;

fn pack(leaves: usize, index: impl Fn(usize) -> usize) -> PackedPermutation {
    (0..leaves).fold(0, |packed, leaf| {
        packed | (index(leaf) as PackedPermutation) << (4 * leaf)
    })
}

/// Up to this many permutations, all are listed in advance as products of swaps.
const MOST_PRODUCTS: usize = 720;
/// Up to this many permutations, whole groups are permuted. With more, their tables would be too
/// large, so single parts are.
const MOST_FOR_GROUPS: usize = 128;

/// The unit that is permuted: a group if [`Sorter::permutes_groups`], and otherwise a part.
type Component = usize;

/// A table entry that is needed and has not been computed yet.
#[derive(Clone, Copy)]
pub enum MissingEntry {
    Permutation {
        packed: PackedPermutation,
    },
    Permuted {
        permutation: u32,
        component: Component,
        id: ValueId,
    },
    Signature {
        group: GroupId,
    },
}

pub struct Sorter {
    tiers: Vec<Tier>,
    leaves: usize,
    /// For each leaf, the first leaf of its family at the top tier, which no permutation changes.
    fixed: PackedPermutation,
    /// How the system looks from each leaf.
    views: Vec<Permutation>,
    /// The signature of each value of each part.
    of_parts: Vec<Vec<Signature>>,
    /// The signature of each code of each group.
    signatures: Vec<Vec<Signature>>,
    /// The index of each permutation in `permutations`.
    numbers: HashMap<PackedPermutation, u32>,
    permutations: Vec<Permutation>,
    permutes_groups: bool,
    /// By permutation, the component that each component becomes.
    targets: Vec<Vec<Component>>,
    /// For each component, its permuted value by permutation and value.
    permuted: Vec<Memo<ValueId>>,
    part_table: PermutationTable,
    /// For each tier, the permutation that swaps each node with the next; meaningless for a last child.
    swaps: Vec<Vec<u32>>,
    /// A permutation, and the earlier one and the swap that make it.
    products: Vec<[u32; 3]>,
}

/// One thread's buffers, kept from one state to the next.
#[derive(Default)]
pub struct OrbitBuffers {
    least: Vec<ValueId>,
    ties: Vec<u32>,
    /// The states found so far by permuting ties, end to end.
    orbit: Vec<ValueId>,
}

impl Sorter {
    /// `None` if the system has no symmetry.
    pub fn new(system: &System, groups: &Groups) -> Option<Self> {
        let tiers = Some(symmetry::tiers(system)).filter(|tiers| !tiers.is_empty())?;
        let leaves = system.fabric.warps().len();
        let families = |tier: &Tier| leaves / (tier.span * tier.siblings);
        let choices =
            (tiers.iter()).flat_map(|tier| (0..families(tier)).flat_map(|_| 1..=tier.siblings));
        let count = choices.fold(1, usize::saturating_mul);
        let permutes_groups = count <= MOST_FOR_GROUPS;
        let components = if permutes_groups {
            groups.all.len()
        } else {
            system.roles.len()
        };
        let mut sorter = Self {
            tiers: tiers.clone(),
            leaves,
            fixed: 0,
            views: (0..leaves)
                .map(|leaf| Permutation::view_from(system, leaf))
                .collect(),
            of_parts: vec![Vec::new(); system.roles.len()],
            signatures: vec![Vec::new(); groups.all.len()],
            numbers: HashMap::default(),
            permutations: Vec::new(),
            permutes_groups,
            targets: Vec::new(),
            permuted: (0..components).map(|_| Memo::default()).collect(),
            part_table: PermutationTable::new(system),
            swaps: Vec::new(),
            products: Vec::new(),
        };
        let family = tiers[0].siblings * tiers[0].span;
        sorter.fixed = pack(leaves, |leaf| leaf / family * family);
        sorter.number(system, groups, pack(leaves, |leaf| leaf));
        for Tier { siblings, span } in tiers {
            let swap = |node: usize| {
                pack(leaves, |leaf| match (leaf / span).wrapping_sub(node) {
                    _ if node % siblings == siblings - 1 => leaf,
                    0 => leaf + span,
                    1 => leaf - span,
                    _ => leaf,
                })
            };
            let swaps = (0..leaves / span)
                .map(|node| sorter.number(system, groups, swap(node)))
                .collect();
            sorter.swaps.push(swaps);
        }
        if count <= MOST_PRODUCTS {
            sorter.list_products(system, groups);
        }
        Some(sorter)
    }

    pub fn fill(&mut self, tables: &mut PartTables<'_>, groups: &mut Groups, miss: MissingEntry) {
        match miss {
            MissingEntry::Permutation { packed } => _ = self.number(tables.system, groups, packed),
            MissingEntry::Permuted {
                permutation,
                component,
                id,
            } => self.fill_permuted(tables, groups, permutation, component, id),
            MissingEntry::Signature { group } => self.fill_signatures(tables, groups, group),
        }
    }

    fn number(&mut self, system: &System, groups: &Groups, packed: PackedPermutation) -> u32 {
        *self.numbers.entry(packed).or_insert_with(|| {
            let warps = (0..self.leaves)
                .map(|leaf| (packed >> (4 * leaf) & 15) as usize)
                .collect();
            let permutation = Permutation::new(system, warps);
            self.targets.push(match self.permutes_groups {
                true => (0..groups.all.len())
                    .map(|id| target(groups, &permutation, id))
                    .collect(),
                false => permutation.parts.clone(),
            });
            self.permutations.push(permutation);
            self.permutations.len() as u32 - 1
        })
    }

    /// Lists every permutation as a swap after an earlier one.
    fn list_products(&mut self, system: &System, groups: &Groups) {
        let swaps = self.swaps.concat();
        let mut earlier = 0;
        while earlier < self.permutations.len() {
            for &swap in &swaps {
                let (first, then) = (
                    &self.permutations[earlier],
                    &self.permutations[swap as usize],
                );
                let packed = pack(self.leaves, |leaf| then.warps[first.warps[leaf]]);
                if !self.numbers.contains_key(&packed) {
                    let product = self.number(system, groups, packed);
                    self.products.push([product, earlier as u32, swap]);
                }
            }
            earlier += 1;
        }
    }

    /// A value soon meets most permutations, and a miss is costly, so all of its entries are made
    /// at once.
    fn fill_permuted(
        &mut self,
        tables: &mut PartTables<'_>,
        groups: &mut Groups,
        number: u32,
        component: Component,
        id: ValueId,
    ) {
        for index in 0..self.products.len() {
            let [product, earlier, swap] = self.products[index];
            let halfway = self.permuted(tables, groups, earlier, component, id);
            let target = self.targets[earlier as usize][component];
            let permuted = self.permuted(tables, groups, swap, target, halfway);
            self.permuted[component].insert(product, id, permuted);
        }
        self.permuted(tables, groups, number, component, id);
    }

    fn permuted(
        &mut self,
        tables: &mut PartTables<'_>,
        groups: &mut Groups,
        number: u32,
        component: Component,
        id: ValueId,
    ) -> ValueId {
        self.permuted[component].get(number, id).unwrap_or_else(|| {
            let permutation = &self.permutations[number as usize];
            let permuted = if self.permutes_groups {
                (self.part_table).of_group((tables, groups), (number, permutation), component, id)
            } else {
                permute_part(tables, permutation, component, id)
            };
            self.permuted[component].insert(number, id, permuted);
            permuted
        })
    }

    fn fill_signatures(&mut self, tables: &PartTables<'_>, groups: &Groups, id: GroupId) {
        let group = &groups.all[id];
        for &part in &group.parts {
            for value in &tables.by_part[part].values[self.of_parts[part].len()..] {
                let seen = |leaf| {
                    self.views.get(leaf).map_or(0, |view: &Permutation| {
                        view.signature(tables.system, part, value) as u16
                    })
                };
                self.of_parts[part].push(std::array::from_fn(seen));
            }
        }
        for code in self.signatures[id].len()..group.len() {
            let parts = group.parts.iter().zip(group.tuple(code as Code));
            let terms = parts.map(|(&part, &id)| &self.of_parts[part][id as usize]);
            self.signatures[id].push(terms.fold(Signature::default(), plus));
        }
    }

    #[inline(always)]
    fn signature_of(&self, group: GroupId, code: Code) -> Result<&Signature, MissingEntry> {
        (self.signatures[group].get(code as usize)).ok_or(MissingEntry::Signature { group })
    }

    pub fn signature(&self, codes: &[Code]) -> Result<Signature, MissingEntry> {
        let mut sum = Signature::default();
        for (group, &code) in codes.iter().enumerate() {
            sum = plus(sum, self.signature_of(group, code)?);
        }
        Ok(sum)
    }

    /// Applies the change of one group to a state's components and to its signature.
    #[inline(always)]
    pub fn update(
        &self,
        groups: &Groups,
        change: CodeChange,
        ids: &mut [ValueId],
        sum: &mut Signature,
    ) -> Result<(), MissingEntry> {
        let group = change.group as GroupId;
        match self.permutes_groups {
            true => ids[group] = change.new,
            false => groups.all[group].decompress(change.new, ids),
        }
        let (old, new) = (
            self.signature_of(group, change.old)?,
            self.signature_of(group, change.new)?,
        );
        *sum =
            std::array::from_fn(|leaf| sum[leaf].wrapping_add(new[leaf]).wrapping_sub(old[leaf]));
        Ok(())
    }

    /// The codes of a state that is given as components. `None` if one of them is not interned yet.
    #[inline(always)]
    pub fn join<'c>(
        &self,
        groups: &Groups,
        ids: &'c [ValueId],
        buffer: &'c mut [Code],
    ) -> Option<&'c [Code]> {
        match self.permutes_groups {
            true => Some(ids),
            false => groups.find(ids, buffer).map(|()| &*buffer),
        }
    }

    /// As [`Sorter::join`], but interns any codes that are new.
    pub fn intern(
        &self,
        (tables, groups): (&PartTables<'_>, &mut Groups),
        ids: &[ValueId],
        codes: &mut Vec<Code>,
    ) {
        match self.permutes_groups {
            true => ids.clone_into(codes),
            false => groups.intern(tables, ids, codes),
        }
    }

    /// Writes the values of a state's components.
    #[inline]
    pub fn split(&self, groups: &Groups, codes: &[Code], ids: &mut Vec<ValueId>) {
        match self.permutes_groups {
            true => codes.clone_into(ids),
            false => groups.decompress(codes, ids),
        }
    }

    /// The representative of a state that is given as components. The choice depends on the state's
    /// content alone, so all processes agree on it.
    pub fn canonical<'s>(
        &self,
        (tables, groups): (&PartTables<'_>, &Groups),
        ids: &[ValueId],
        signature: &Signature,
        scratch: &'s mut OrbitBuffers,
    ) -> Result<&'s [ValueId], MissingEntry> {
        scratch.least.resize(ids.len(), 0);
        let least = &mut scratch.least[..];
        let packed = self.sort(signature, &mut scratch.ties);
        match *self
            .numbers
            .get(&packed)
            .ok_or(MissingEntry::Permutation { packed })?
        {
            0 => least.copy_from_slice(ids),
            number => self.permute(number, ids, least)?,
        }
        // Swaps of tied neighbours generate every order of the ties, and most change nothing.
        if scratch.ties.iter().all(|&swap| self.keeps(swap, least)) {
            return Ok(least);
        }
        let (orbit, len) = (&mut scratch.orbit, ids.len());
        orbit.clear();
        orbit.extend_from_slice(least);
        let mut next = 0;
        while next < orbit.len() {
            for &swap in &scratch.ties {
                self.permute(swap, &orbit[next..next + len], least)?;
                if orbit.chunks_exact(len).all(|known| known != least) {
                    orbit.extend_from_slice(least);
                }
            }
            next += len;
        }
        let first = orbit
            .chunks_exact(len)
            .min_by_key(|ids| match self.permutes_groups {
                true => rank(groups.hash(ids.iter().copied())),
                false => rank(tables.hash(ids)),
            });
        Ok(first.unwrap_or(least))
    }

    /// The permutation that sorts all siblings, and the swaps of neighbours that then tie.
    #[inline]
    fn sort(&self, signature: &Signature, ties: &mut Vec<u32>) -> PackedPermutation {
        let mut keys: [u64; MOST_LEAVES] = signature.map(u64::from);
        let mut packed = self.fixed;
        // For each tier, a bit at the first leaf of every node that ties with the one before it.
        let mut tied = [0_u64; 4];
        for (depth, &Tier { siblings, span }) in self.tiers.iter().enumerate().rev() {
            // Adding this to a packed permutation moves each leaf of the first node on by one node.
            let step =
                span as PackedPermutation * ((PackedPermutation::MAX / 15) >> (64 - 4 * span));
            for family in 0..self.leaves / (span * siblings) {
                let (first, members) = (family * siblings, &keys[family * siblings..][..siblings]);
                for (index, &key) in members.iter().enumerate().skip(1) {
                    let (leaf, mut other_step) =
                        ((first + index) * span, step << (4 * first * span));
                    let (own_step, mut is_tied) = (step << (4 * leaf), false);
                    for &other in &members[..index] {
                        packed +=
                            std::hint::select_unpredictable(other <= key, own_step, other_step);
                        is_tied |= other == key;
                        other_step <<= 4 * span;
                    }
                    tied[depth] |= u64::from(is_tied) << leaf;
                }
                if depth > 0 {
                    let terms = members.iter().map(|key| mix(key ^ 0x9e37_79b9_7f4a_7c15));
                    keys[family] = terms.fold(0, u64::wrapping_add);
                }
            }
        }
        ties.clear();
        for ((tier, swaps), mut leaves) in self.tiers.iter().zip(&self.swaps).zip(tied) {
            while leaves != 0 {
                let index = (packed >> (4 * leaves.trailing_zeros()) & 15) as usize;
                ties.push(swaps[index / tier.span - 1]);
                leaves &= leaves - 1;
            }
        }
        packed
    }

    /// Whether a permutation is known to leave a state as it is.
    #[inline]
    fn keeps(&self, permutation: u32, ids: &[ValueId]) -> bool {
        let targets = &self.targets[permutation as usize];
        ids.iter()
            .zip(&self.permuted)
            .zip(targets)
            .all(|((&id, permuted), &target)| permuted.get(permutation, id) == Some(ids[target]))
    }

    #[inline]
    fn permute(
        &self,
        permutation: u32,
        ids: &[ValueId],
        result: &mut [ValueId],
    ) -> Result<(), MissingEntry> {
        let targets = &self.targets[permutation as usize];
        for (component, ((&id, permuted), &target)) in
            ids.iter().zip(&self.permuted).zip(targets).enumerate()
        {
            result[target] = permuted
                .get(permutation, id)
                .ok_or(MissingEntry::Permuted {
                    permutation,
                    component,
                    id,
                })?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        (self.signatures.iter().chain(&self.of_parts))
            .map(|values| size_of_val(&values[..]))
            .sum::<usize>()
            + self.permuted.iter().map(Memo::bytes).sum::<usize>()
            + self.part_table.bytes()
            + self.permutations.len() * 24 * self.of_parts.len()
    }
}
