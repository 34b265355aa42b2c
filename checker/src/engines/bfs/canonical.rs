//! Symmetry where there are many permutations: one state stands for all that differ only in names.
//!
//! Siblings are sorted by a signature that is free of names. Only those that tie are then
//! permuted, and the least result is taken, so the reduction is exact.

use foldhash::HashMap;

use super::bundles::{BundleId, Bundles, Code, Recode};
use super::images::{Images, renamed, target};
use super::key::{mix, rank};
use super::tables::{Id, Tables};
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
type Places = u64;

fn pack(leaves: usize, place: impl Fn(usize) -> usize) -> Places {
    (0..leaves).fold(0, |places, leaf| {
        places | (place(leaf) as Places) << (4 * leaf)
    })
}

const MOST_PRODUCTS: usize = 720;
/// Up to this many permutations, whole bundles are renamed. They have too many values for more.
const MOST_FOR_BUNDLES: usize = 128;

/// A part with its id, or where [`Orbits::renames_bundles`], a bundle with its code.
type Piece = usize;

/// An entry that is yet to be worked out.
#[derive(Clone, Copy)]
pub enum Miss {
    Permutation {
        places: Places,
    },
    Image {
        permutation: u32,
        piece: Piece,
        id: Id,
    },
    Signature {
        bundle: BundleId,
    },
}

pub struct Orbits {
    tiers: Vec<Tier>,
    leaves: usize,
    /// What no permutation changes of each leaf's place: the first leaf of its top family.
    fixed: Places,
    views: Vec<Permutation>,
    /// By part and id.
    of_parts: Vec<Vec<Signature>>,
    /// By bundle and code.
    signatures: Vec<Vec<Signature>>,
    numbers: HashMap<Places, u32>,
    permutations: Vec<Permutation>,
    renames_bundles: bool,
    /// By permutation, the piece that each becomes.
    targets: Vec<Vec<Piece>>,
    /// For each piece, its new value by permutation and value.
    images: Vec<Memo<Id>>,
    part_images: Images,
    /// For each tier, the permutation that swaps each node with the next; meaningless for a last child.
    swaps: Vec<Vec<u32>>,
    /// A permutation, and the earlier one and the swap that make it.
    products: Vec<[u32; 3]>,
}

/// Room for one thread's work.
#[derive(Default)]
pub struct Scratch {
    least: Vec<Id>,
    ties: Vec<u32>,
    /// The states found so far by permuting ties, end to end.
    orbit: Vec<Id>,
}

impl Orbits {
    /// `None` if the system has no symmetry.
    pub fn new(system: &System, bundles: &Bundles) -> Option<Self> {
        let tiers = Some(symmetry::tiers(system)).filter(|tiers| !tiers.is_empty())?;
        let leaves = system.fabric.warps().len();
        let families = |tier: &Tier| leaves / (tier.span * tier.siblings);
        let choices =
            (tiers.iter()).flat_map(|tier| (0..families(tier)).flat_map(|_| 1..=tier.siblings));
        let count = choices.fold(1, usize::saturating_mul);
        let renames_bundles = count <= MOST_FOR_BUNDLES;
        let pieces = if renames_bundles {
            bundles.all.len()
        } else {
            system.roles.len()
        };
        let mut orbits = Self {
            tiers: tiers.clone(),
            leaves,
            fixed: 0,
            views: (0..leaves)
                .map(|leaf| Permutation::view_from(system, leaf))
                .collect(),
            of_parts: vec![Vec::new(); system.roles.len()],
            signatures: vec![Vec::new(); bundles.all.len()],
            numbers: HashMap::default(),
            permutations: Vec::new(),
            renames_bundles,
            targets: Vec::new(),
            images: (0..pieces).map(|_| Memo::default()).collect(),
            part_images: Images::new(system),
            swaps: Vec::new(),
            products: Vec::new(),
        };
        let family = tiers[0].siblings * tiers[0].span;
        orbits.fixed = pack(leaves, |leaf| leaf / family * family);
        orbits.number(system, bundles, pack(leaves, |leaf| leaf));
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
                .map(|node| orbits.number(system, bundles, swap(node)))
                .collect();
            orbits.swaps.push(swaps);
        }
        if count <= MOST_PRODUCTS {
            orbits.list_products(system, bundles);
        }
        Some(orbits)
    }

    pub fn fill(&mut self, tables: &mut Tables<'_>, bundles: &mut Bundles, miss: Miss) {
        match miss {
            Miss::Permutation { places } => drop(self.number(tables.system, bundles, places)),
            Miss::Image {
                permutation,
                piece,
                id,
            } => self.fill_images(tables, bundles, permutation, piece, id),
            Miss::Signature { bundle } => self.fill_signatures(tables, bundles, bundle),
        }
    }

    fn number(&mut self, system: &System, bundles: &Bundles, places: Places) -> u32 {
        *self.numbers.entry(places).or_insert_with(|| {
            let warps = (0..self.leaves)
                .map(|leaf| (places >> (4 * leaf) & 15) as usize)
                .collect();
            let permutation = Permutation::new(system, warps);
            self.targets.push(match self.renames_bundles {
                true => (0..bundles.all.len())
                    .map(|id| target(bundles, &permutation, id))
                    .collect(),
                false => permutation.parts.clone(),
            });
            self.permutations.push(permutation);
            self.permutations.len() as u32 - 1
        })
    }

    /// Lists every permutation as a swap after an earlier one.
    fn list_products(&mut self, system: &System, bundles: &Bundles) {
        let swaps = self.swaps.concat();
        let mut earlier = 0;
        while earlier < self.permutations.len() {
            for &swap in &swaps {
                let (first, then) = (
                    &self.permutations[earlier],
                    &self.permutations[swap as usize],
                );
                let places = pack(self.leaves, |leaf| then.warps[first.warps[leaf]]);
                if !self.numbers.contains_key(&places) {
                    let product = self.number(system, bundles, places);
                    self.products.push([product, earlier as u32, swap]);
                }
            }
            earlier += 1;
        }
    }

    /// A value soon meets most permutations, and a miss is dear, so all its images are made at once.
    fn fill_images(
        &mut self,
        tables: &mut Tables<'_>,
        bundles: &mut Bundles,
        number: u32,
        piece: Piece,
        id: Id,
    ) {
        for index in 0..self.products.len() {
            let [product, earlier, swap] = self.products[index];
            let halfway = self.image(tables, bundles, earlier, piece, id);
            let target = self.targets[earlier as usize][piece];
            let image = self.image(tables, bundles, swap, target, halfway);
            self.images[piece].insert(product, id, image);
        }
        self.image(tables, bundles, number, piece, id);
    }

    fn image(
        &mut self,
        tables: &mut Tables<'_>,
        bundles: &mut Bundles,
        number: u32,
        piece: Piece,
        id: Id,
    ) -> Id {
        self.images[piece].get(number, id).unwrap_or_else(|| {
            let permutation = &self.permutations[number as usize];
            let image = if self.renames_bundles {
                (self.part_images).of_bundle((tables, bundles), (number, permutation), piece, id)
            } else {
                renamed(tables, permutation, piece, id)
            };
            self.images[piece].insert(number, id, image);
            image
        })
    }

    fn fill_signatures(&mut self, tables: &Tables<'_>, bundles: &Bundles, id: BundleId) {
        let bundle = &bundles.all[id];
        for &part in &bundle.parts {
            for value in &tables.columns[part].values[self.of_parts[part].len()..] {
                let seen = |leaf| {
                    self.views.get(leaf).map_or(0, |view: &Permutation| {
                        view.signature(tables.system, part, value) as u16
                    })
                };
                self.of_parts[part].push(std::array::from_fn(seen));
            }
        }
        for code in self.signatures[id].len()..bundle.len() {
            let parts = bundle.parts.iter().zip(bundle.tuple(code as Code));
            let terms = parts.map(|(&part, &id)| &self.of_parts[part][id as usize]);
            self.signatures[id].push(terms.fold(Signature::default(), plus));
        }
    }

    #[inline(always)]
    fn signature_of(&self, bundle: BundleId, code: Code) -> Result<&Signature, Miss> {
        (self.signatures[bundle].get(code as usize)).ok_or(Miss::Signature { bundle })
    }

    pub fn signature(&self, codes: &[Code]) -> Result<Signature, Miss> {
        let mut sum = Signature::default();
        for (bundle, &code) in codes.iter().enumerate() {
            sum = plus(sum, self.signature_of(bundle, code)?);
        }
        Ok(sum)
    }

    /// Changes one bundle in a state's pieces and in its signature.
    #[inline(always)]
    pub fn update(
        &self,
        bundles: &Bundles,
        change: Recode,
        ids: &mut [Id],
        sum: &mut Signature,
    ) -> Result<(), Miss> {
        let bundle = change.bundle as BundleId;
        match self.renames_bundles {
            true => ids[bundle] = change.new,
            false => bundles.all[bundle].spread(change.new, ids),
        }
        let (old, new) = (
            self.signature_of(bundle, change.old)?,
            self.signature_of(bundle, change.new)?,
        );
        *sum =
            std::array::from_fn(|leaf| sum[leaf].wrapping_add(new[leaf]).wrapping_sub(old[leaf]));
        Ok(())
    }

    /// The codes of a state given as the values of its pieces, if all are known.
    #[inline(always)]
    pub fn join<'c>(
        &self,
        bundles: &Bundles,
        ids: &'c [Id],
        room: &'c mut [Code],
    ) -> Option<&'c [Code]> {
        match self.renames_bundles {
            true => Some(ids),
            false => bundles.find(ids, room).map(|()| &*room),
        }
    }

    /// The same, making any codes that are new.
    pub fn intern(
        &self,
        (tables, bundles): (&Tables<'_>, &mut Bundles),
        ids: &[Id],
        codes: &mut Vec<Code>,
    ) {
        match self.renames_bundles {
            true => ids.clone_into(codes),
            false => bundles.intern(tables, ids, codes),
        }
    }

    /// Writes the values of a state's pieces.
    #[inline]
    pub fn split(&self, bundles: &Bundles, codes: &[Code], ids: &mut Vec<Id>) {
        match self.renames_bundles {
            true => codes.clone_into(ids),
            false => bundles.spread(codes, ids),
        }
    }

    /// The representative of a state, given as the values of its pieces. It
    /// depends on their values alone, so all processes agree on it.
    pub fn canonical<'s>(
        &self,
        (tables, bundles): (&Tables<'_>, &Bundles),
        ids: &[Id],
        signature: &Signature,
        scratch: &'s mut Scratch,
    ) -> Result<&'s [Id], Miss> {
        scratch.least.resize(ids.len(), 0);
        let least = &mut scratch.least[..];
        let places = self.sort(signature, &mut scratch.ties);
        match *self
            .numbers
            .get(&places)
            .ok_or(Miss::Permutation { places })?
        {
            0 => least.copy_from_slice(ids),
            number => self.rename(number, ids, least)?,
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
                self.rename(swap, &orbit[next..next + len], least)?;
                if orbit.chunks_exact(len).all(|known| known != least) {
                    orbit.extend_from_slice(least);
                }
            }
            next += len;
        }
        let first = orbit
            .chunks_exact(len)
            .min_by_key(|ids| match self.renames_bundles {
                true => rank(bundles.hash(ids.iter().copied())),
                false => rank(tables.hash(ids)),
            });
        Ok(first.unwrap_or(least))
    }

    /// The permutation that sorts all siblings, and the swaps of neighbours that then tie.
    #[inline]
    fn sort(&self, signature: &Signature, ties: &mut Vec<u32>) -> Places {
        let mut keys: [u64; MOST_LEAVES] = signature.map(u64::from);
        let mut places = self.fixed;
        // For each tier, a bit at the first leaf of every node that ties with the one before it.
        let mut tied = [0_u64; 4];
        for (depth, &Tier { siblings, span }) in self.tiers.iter().enumerate().rev() {
            // What moves each leaf of the first node one node on.
            let step = span as Places * ((Places::MAX / 15) >> (64 - 4 * span));
            for family in 0..self.leaves / (span * siblings) {
                let (first, members) = (family * siblings, &keys[family * siblings..][..siblings]);
                for (index, &key) in members.iter().enumerate().skip(1) {
                    let (leaf, mut other_step) =
                        ((first + index) * span, step << (4 * first * span));
                    let (own_step, mut is_tied) = (step << (4 * leaf), false);
                    for &other in &members[..index] {
                        places +=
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
                let place = (places >> (4 * leaves.trailing_zeros()) & 15) as usize;
                ties.push(swaps[place / tier.span - 1]);
                leaves &= leaves - 1;
            }
        }
        places
    }

    /// Whether a permutation is known to leave a state as it is.
    #[inline]
    fn keeps(&self, permutation: u32, ids: &[Id]) -> bool {
        let targets = &self.targets[permutation as usize];
        ids.iter()
            .zip(&self.images)
            .zip(targets)
            .all(|((&id, images), &target)| images.get(permutation, id) == Some(ids[target]))
    }

    #[inline]
    fn rename(&self, permutation: u32, ids: &[Id], renamed: &mut [Id]) -> Result<(), Miss> {
        let targets = &self.targets[permutation as usize];
        for (piece, ((&id, images), &target)) in
            ids.iter().zip(&self.images).zip(targets).enumerate()
        {
            renamed[target] = images.get(permutation, id).ok_or(Miss::Image {
                permutation,
                piece,
                id,
            })?;
        }
        Ok(())
    }

    pub fn bytes(&self) -> usize {
        (self.signatures.iter().chain(&self.of_parts))
            .map(|column| size_of_val(&column[..]))
            .sum::<usize>()
            + self.images.iter().map(Memo::bytes).sum::<usize>()
            + self.part_images.bytes()
            + self.permutations.len() * 24 * self.of_parts.len()
    }
}
