//! Symmetry where there are few permutations: all are followed at once.
//!
//! A state's hash is a sum over its bundles, so the hash of each of a successor's permutations follows
//! from the bundles that changed. The permutation that ranks first is the representative. Should two
//! different ones ever share a hash, both may be kept, which loses nothing.

use super::bundles::{Bundle, BundleId, Bundles, Code, Recode, Tuple};
use super::expand::Sink;
use super::images::{Images, target};
use super::key::{Field, Packing, rank};
use super::menus::Edge;
use super::sinks::append;
use super::tables::Tables;
use crate::model::symmetry::{self, Permutation};
use crate::model::system::System;

/// Past this many permutations, sorting is cheaper.
pub const MOST_MIRRORS: usize = 8;

pub struct Mirrors {
    permutations: Vec<Permutation>,
    /// 2 or [`MOST_MIRRORS`]. The permutations are repeated to make up that many.
    pub width: usize,
    /// By bundle.
    columns: Vec<Column>,
    of_parts: Images,
}

struct Column {
    /// By permutation, the bundle that this one becomes.
    targets: [BundleId; MOST_MIRRORS],
    /// Where those are in a key.
    fields: [Field; MOST_MIRRORS],
    /// By code and then permutation.
    images: Vec<Image>,
}

#[derive(Clone, Copy)]
struct Image {
    code: Code,
    mark: u64,
}

impl Mirrors {
    /// `None` if there are too many permutations, or none but the identity.
    pub fn new(system: &System, bundles: &Bundles) -> Option<Self> {
        let permutations =
            symmetry::permutations_up_to(system, MOST_MIRRORS).filter(|all| all.len() > 1)?;
        let column = |id| Column {
            targets: std::array::from_fn(|at| {
                target(bundles, &permutations[at % permutations.len()], id)
            }),
            fields: Default::default(),
            images: Vec::new(),
        };
        Some(Self {
            columns: (0..bundles.all.len()).map(column).collect(),
            width: if permutations.len() == 2 {
                2
            } else {
                MOST_MIRRORS
            },
            of_parts: Images::new(system),
            permutations,
        })
    }

    /// Works out the images of all new codes, and of those that this makes.
    pub fn catch_up(&mut self, tables: &mut Tables<'_>, bundles: &mut Bundles) {
        let width = self.width;
        let is_behind =
            |(column, bundle): (&Column, &Bundle)| column.images.len() < width * bundle.len();
        while let Some(id) = self.columns.iter().zip(&bundles.all).position(is_behind) {
            let start = self.columns[id].images.len();
            for at in 0..width {
                let code = match at {
                    0 => (start / width) as Code,
                    _ if at < self.permutations.len() => {
                        let permutation = (at as u32, &self.permutations[at]);
                        (self.of_parts).of_bundle(
                            (tables, bundles),
                            permutation,
                            id,
                            (start / width) as Code,
                        )
                    }
                    _ => self.columns[id].images[start + at % self.permutations.len()].code,
                };
                let column = &mut self.columns[id];
                let mark = bundles.all[column.targets[at]].mark(code);
                column.images.push(Image { code, mark });
            }
        }
    }

    pub fn repack(&mut self, packing: &Packing) {
        for column in &mut self.columns {
            column.fields = column.targets.map(|bundle| packing.fields[bundle]);
        }
    }

    /// Replaces a state by its representative.
    pub fn make_canonical(&self, codes: &mut [Code]) {
        let image =
            |column: &Column, code: Code, at| column.images[code as usize * self.width + at];
        let hash = |at: usize| {
            let marks =
                (self.columns.iter().zip(&*codes)).map(|(it, &code)| image(it, code, at).mark);
            marks.fold(0, u64::wrapping_add)
        };
        let best = (0..self.width)
            .min_by_key(|&at| rank(hash(at)))
            .unwrap_or(0);
        for (column, code) in self.columns.iter().zip(Tuple::from_slice(codes)) {
            codes[column.targets[best]] = image(column, code, best).code;
        }
    }

    pub fn bytes(&self) -> usize {
        let images = self.columns.iter().map(|it| size_of_val(&it.images[..]));
        images.sum::<usize>() + self.of_parts.bytes()
    }
}

/// Makes all `WIDTH` permutations of each successor from those of its parent, as candidates of at most
/// `WORDS` words, and keeps one.
pub struct Mirrored<'a, const WIDTH: usize, const WORDS: usize> {
    columns: &'a [Column],
    parents: [[u64; WORDS]; WIDTH],
    stride: usize,
    candidates: &'a mut Vec<u64>,
}

impl Column {
    /// Any, for a code that stands for a stop.
    #[inline(always)]
    fn of<const WIDTH: usize>(&self, code: Code) -> &[Image; WIDTH] {
        let images = self.images.as_chunks().0;
        &images[(code as usize).min(images.len() - 1)]
    }
}

impl<'a, const WIDTH: usize, const WORDS: usize> Mirrored<'a, WIDTH, WORDS> {
    #[inline(always)]
    pub fn new(
        mirrors: &'a Mirrors,
        (parent, codes): (&[u64], &[Code]),
        candidates: &'a mut Vec<u64>,
    ) -> Self {
        let mut parents = [[0; WORDS]; WIDTH];
        parents[0] = std::array::from_fn(|word| parent.get(word).copied().unwrap_or(0));
        for (column, &code) in mirrors.columns.iter().zip(codes) {
            for (at, image) in column.of::<WIDTH>(code).iter().enumerate().skip(1) {
                parents[at][0] = parents[at][0].wrapping_add(image.mark);
                column.fields[at].flip(&mut parents[at], image.code);
            }
        }
        Self {
            columns: &mirrors.columns,
            parents,
            stride: parent.len(),
            candidates,
        }
    }
}

impl<const WIDTH: usize, const WORDS: usize> Sink for Mirrored<'_, WIDTH, WORDS> {
    type Draft = [[u64; WORDS]; WIDTH];

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) -> Self::Draft {
        let mut permutations = self.parents;
        self.update(&mut permutations, edge.own);
        permutations
    }

    #[inline(always)]
    fn update(&mut self, permutations: &mut Self::Draft, change: Recode) {
        let column = &self.columns[change.bundle as usize];
        let (old, new) = (
            column.of::<WIDTH>(change.old),
            column.of::<WIDTH>(change.new),
        );
        for (at, candidate) in permutations.iter_mut().enumerate() {
            candidate[0] = (candidate[0].wrapping_add(new[at].mark)).wrapping_sub(old[at].mark);
            column.fields[at].flip(candidate, old[at].code ^ new[at].code);
        }
    }

    #[inline(always)]
    fn end(&mut self, permutations: Self::Draft) -> Option<()> {
        let (mut best, mut least) = (0, rank(permutations[0][0]));
        for (at, candidate) in permutations.iter().enumerate().skip(1) {
            best = std::hint::select_unpredictable(rank(candidate[0]) < least, at, best);
            least = least.min(rank(candidate[0]));
        }
        append(self.candidates, &permutations[best], self.stride);
        Some(())
    }
}
