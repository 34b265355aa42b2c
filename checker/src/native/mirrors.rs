//! Symmetry where there are few renamings: all are followed at once.
//!
//! A state's hash is a sum over its parts, so the hash of each of a successor's renamings follows
//! from the parts that changed. The renaming that ranks first is the representative. Should two
//! different ones ever share a hash, both may be kept, which loses nothing.

use super::expand::Sink;
use super::key::{Field, Packing, rank};
use super::tables::{Column, Edge, Id, Miss, PRUNED, Tables, Update};
use crate::symmetry::{self, Renaming};
use crate::system::{PartId, System};

/// Past this many renamings, sorting is cheaper.
pub const MOST_MIRRORS: usize = 8;

pub struct Mirrors {
    renamings: Vec<Renaming>,
    /// 2 or [`MOST_MIRRORS`]. The renamings are repeated to make up that many.
    pub width: usize,
    /// By part.
    columns: Vec<Images>,
}

struct Images {
    /// By renaming, the part that this one becomes.
    targets: [PartId; MOST_MIRRORS],
    /// Where those are in a key.
    fields: [Field; MOST_MIRRORS],
    /// By id and then renaming.
    images: Vec<Image>,
}

#[derive(Clone, Copy)]
struct Image {
    id: Id,
    mark: u64,
}

impl Mirrors {
    /// `None` if there are too many renamings, or none but the identity.
    pub fn new(system: &System) -> Option<Self> {
        let renamings =
            symmetry::renamings_up_to(system, MOST_MIRRORS).filter(|all| all.len() > 1)?;
        let images = |part| Images {
            targets: std::array::from_fn(|at| renamings[at % renamings.len()].parts[part]),
            fields: Default::default(),
            images: Vec::new(),
        };
        Some(Self {
            columns: (0..system.roles.len()).map(images).collect(),
            width: if renamings.len() == 2 {
                2
            } else {
                MOST_MIRRORS
            },
            renamings,
        })
    }

    /// Works out the images of all new values, and of those that this makes.
    pub fn catch_up(&mut self, tables: &mut Tables<'_>) {
        let is_behind = |(images, column): (&Images, &Column)| {
            images.images.len() < self.width * column.values.len()
        };
        while let Some(part) = self.columns.iter().zip(&tables.columns).position(is_behind) {
            let images = &mut self.columns[part];
            let (start, id) = (
                images.images.len(),
                (images.images.len() / self.width) as Id,
            );
            for at in 0..self.width {
                let image = match self.renamings.get(at) {
                    _ if at == 0 => id,
                    Some(renaming) => {
                        let value = renaming.part(tables.system, part, tables.value(part, id));
                        tables.intern(images.targets[at], value)
                    }
                    None => images.images[start + at % self.renamings.len()].id,
                };
                let mark = tables.mark(images.targets[at], image);
                images.images.push(Image { id: image, mark });
            }
        }
    }

    pub fn repack(&mut self, packing: &Packing) {
        for images in &mut self.columns {
            images.fields = images.targets.map(|part| packing.fields[part]);
        }
    }

    /// Replaces a state by its representative.
    pub fn make_canonical(&self, ids: &mut [Id]) {
        let parts = || self.columns.iter().zip(&*ids);
        let hash = |at: usize| {
            let marks =
                parts().map(|(images, &id)| images.images[id as usize * self.width + at].mark);
            marks.fold(0, u64::wrapping_add)
        };
        let best = (0..self.width)
            .min_by_key(|&at| rank(hash(at)))
            .unwrap_or(0);
        for (images, id) in self.columns.iter().zip(ids.to_vec()) {
            ids[images.targets[best]] = images.images[id as usize * self.width + best].id;
        }
    }

    pub fn bytes(&self) -> usize {
        self.columns
            .iter()
            .map(|images| size_of_val(&images.images[..]))
            .sum()
    }
}

/// Makes each successor's key by patching that of the right renaming of its parent.
pub struct Mirrored<'a, const WIDTH: usize> {
    columns: &'a [Images],
    /// The parent's renamings as candidates, end to end.
    parents: &'a [u64],
    stride: usize,
    hashes: [u64; WIDTH],
    updates: &'a mut Vec<Update>,
    candidates: &'a mut Vec<u64>,
}

impl Images {
    #[inline(always)]
    fn of<const WIDTH: usize>(&self, id: Id) -> &[Image; WIDTH] {
        &self.images.as_chunks().0[id as usize]
    }
}

impl<'a, const WIDTH: usize> Mirrored<'a, WIDTH> {
    #[inline(always)]
    pub fn new(
        mirrors: &'a Mirrors,
        (parent, ids): (&[u64], &[Id]),
        (parents, updates): (&'a mut Vec<u64>, &'a mut Vec<Update>),
        candidates: &'a mut Vec<u64>,
    ) -> Self {
        let (mut hashes, stride) = ([0_u64; WIDTH], parent.len());
        parent.clone_into(parents);
        parents.resize(WIDTH * stride, 0);
        let parents = &mut parents[..];
        hashes[0] = parent[0];
        for (column, &id) in mirrors.columns.iter().zip(ids) {
            for (at, image) in column.of::<WIDTH>(id).iter().enumerate().skip(1) {
                let field = &column.fields[at];
                parents[at * stride + 1 + field.word as usize] |=
                    u64::from(image.id) << field.shift;
                hashes[at] = hashes[at].wrapping_add(image.mark);
            }
        }
        Self {
            columns: &mirrors.columns,
            parents,
            stride,
            hashes,
            updates,
            candidates,
        }
    }
}

impl<const WIDTH: usize> Sink for Mirrored<'_, WIDTH> {
    type Draft = [u64; WIDTH];

    #[inline(always)]
    fn begin(&mut self, edge: &Edge) -> Self::Draft {
        let mut hashes = self.hashes;
        self.updates.clear();
        self.update(&mut hashes, edge.own[0]);
        self.update(&mut hashes, edge.own[1]);
        hashes
    }

    #[inline(always)]
    fn update(&mut self, hashes: &mut Self::Draft, update: Update) {
        if update.new < PRUNED {
            let column = &self.columns[update.part as usize];
            let (old, new) = (
                column.of::<WIDTH>(update.old),
                column.of::<WIDTH>(update.new),
            );
            for at in 0..WIDTH {
                hashes[at] = hashes[at]
                    .wrapping_add(new[at].mark)
                    .wrapping_sub(old[at].mark);
            }
            self.updates.push(update);
        }
    }

    #[inline(always)]
    fn end(&mut self, hashes: Self::Draft, is_real: bool) -> Result<(), Miss> {
        if !is_real {
            return Ok(());
        }
        let (mut best, mut least) = (0, rank(hashes[0]));
        for (at, &hash) in hashes.iter().enumerate().skip(1) {
            best = std::hint::select_unpredictable(rank(hash) < least, at, best);
            least = least.min(rank(hash));
        }
        let (start, parent) = (
            self.candidates.len(),
            &self.parents[best * self.stride..][..self.stride],
        );
        // A constant lets it be copied at once.
        match self.stride {
            2 => self.candidates.extend_from_slice(&parent[..2]),
            3 => self.candidates.extend_from_slice(&parent[..3]),
            _ => self.candidates.extend_from_slice(parent),
        }
        let candidate = &mut self.candidates[start..];
        candidate[0] = hashes[best];
        for &Update { part, old, new } in self.updates.iter() {
            let column = &self.columns[part as usize];
            let change = column.of::<WIDTH>(old)[best].id ^ column.of::<WIDTH>(new)[best].id;
            let field = &column.fields[best];
            candidate[1 + field.word as usize] ^= u64::from(change) << field.shift;
        }
        Ok(())
    }
}
