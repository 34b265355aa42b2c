//! Symmetry reduction of symbolic states: of the images of a successor, the one with the least hash is kept.

use super::inconclusive::Inconclusive;
use super::state::{OwnedState, Successor, SymbolicState};
use super::symbolic::{SymbolicId, SymbolicTables};
use super::working::WorkingState;
use super::zone::{self, CAPACITY, Var, Zone};
use crate::model::monitors::knowledge::Fact;
use crate::model::system::PartId;

pub struct Representatives {
    /// By permutation, where each fact goes, and where each part comes from.
    permuted_facts: Vec<Vec<Fact>>,
    origins: Vec<Vec<PartId>>,
    /// By permutation, the hash of the image of the state before the move, and of that after it.
    hashes: Vec<u64>,
    moved_hashes: Vec<u64>,
    image: OwnedState,
    /// The variables of the working zone that the image keeps, and where those of each part begin.
    kept: Vec<Var>,
    starts: Vec<usize>,
}

impl Representatives {
    pub fn new(tables: &SymbolicTables<'_>, working: &WorkingState) -> Self {
        let (permutations, knowledge) = (&tables.permutations, tables.system.knowledge.as_ref());
        let inverse = |parts: &[PartId]| {
            let mut origins = vec![0; parts.len()];
            (parts.iter().enumerate()).for_each(|(from, &to)| origins[to] = from);
            origins
        };
        Self {
            permuted_facts: (permutations.iter())
                .map(|it| knowledge.map_or(Vec::new(), |all| all.permuted(&it.warps)))
                .collect(),
            origins: permutations.iter().map(|it| inverse(&it.parts)).collect(),
            hashes: vec![0; permutations.len()],
            moved_hashes: vec![0; permutations.len()],
            image: OwnedState {
                ids: working.ids.clone(),
                rows: Vec::new(),
                facts: working.facts.clone(),
            },
            kept: Vec::new(),
            starts: vec![0; working.ids.len()],
        }
    }

    /// Makes the state before the move one with these `ids`.
    pub fn reset(&mut self, tables: &mut SymbolicTables<'_>, ids: &[SymbolicId]) {
        self.hashes.fill(0);
        for (part, &id) in ids.iter().enumerate() {
            for (hash, image) in self.hashes.iter_mut().zip(tables.images(part, id)) {
                *hash = hash.wrapping_add(image.hash);
            }
        }
    }

    /// Changes one part of the state before the move.
    #[inline]
    pub fn rebase(&mut self, tables: &mut SymbolicTables<'_>, change: Change) {
        rehash(&mut self.hashes, tables, change);
    }

    /// The representative of the working state, whose zone this is.
    #[inline]
    pub fn of<'s>(
        &'s mut self,
        tables: &mut SymbolicTables<'_>,
        working: &'s WorkingState,
        zone: &Zone,
    ) -> Result<Successor<'s>, Inconclusive> {
        for (moved, &hash) in self.moved_hashes.iter_mut().zip(&self.hashes) {
            *moved = hash;
        }
        for &change in &working.changes {
            rehash(&mut self.moved_hashes, tables, change);
        }
        let (mut hash, mut best) = (self.moved_hashes[0], 0);
        for (number, &other) in self.moved_hashes.iter().enumerate().skip(1) {
            best = std::hint::select_unpredictable(other < hash, number, best);
            hash = hash.min(other);
        }
        if best != 0 {
            let count = self.hashes.len();
            for (id, &from) in self.image.ids.iter_mut().zip(&self.origins[best]) {
                *id = tables.by_part[from].images[working.ids[from] as usize * count + best].id;
            }
            for (&to, &lanes) in self.permuted_facts[best].iter().zip(&working.facts) {
                self.image.facts[usize::from(to)] = lanes;
            }
        }
        let has_times = tables.system.fabric.protocol.uses.time;
        if has_times {
            self.project(tables, working, zone, best)?;
        }
        let (ids, facts) = match best {
            0 => (&working.ids, &working.facts),
            _ => (&self.image.ids, &self.image.facts),
        };
        let rows = &mut self.image.rows;
        let clocks = match has_times {
            true => free_clocks(tables, ids, &self.starts, rows),
            false => 0,
        };
        Ok(Successor {
            state: SymbolicState { ids, rows, facts },
            hash,
            permutation: best,
            clocks,
            relation: &[],
        })
    }

    /// Makes the zone of an image, which keeps only the times that the state holds.
    fn project(
        &mut self,
        tables: &SymbolicTables<'_>,
        working: &WorkingState,
        zone: &Zone,
        permutation: usize,
    ) -> Result<(), Inconclusive> {
        self.kept.clear();
        self.kept.push(0);
        for (start, &from) in self.starts.iter_mut().zip(&self.origins[permutation]) {
            *start = self.kept.len();
            if working.times[from].is_empty() {
                continue;
            }
            let times = working.times_of(from);
            let image = working.ids[from] as usize * self.hashes.len() + permutation;
            let numbers = tables.by_part[from].image_times[image].iter();
            (self.kept).extend(numbers.map(|&number| times[usize::from(number) - 1]));
        }
        if self.kept.len() > CAPACITY {
            return Err(Inconclusive::TooManyTimes);
        }
        zone.project(&self.kept, &mut self.image.rows);
        Ok(())
    }
}

/// A part, with its id before and after.
type Change = (PartId, SymbolicId, SymbolicId);

#[inline]
fn rehash(hashes: &mut [u64], tables: &mut SymbolicTables<'_>, (part, old, new): Change) {
    for (hash, image) in hashes.iter_mut().zip(tables.images(part, old)) {
        *hash = hash.wrapping_sub(image.hash);
    }
    for (hash, image) in hashes.iter_mut().zip(tables.images(part, new)) {
        *hash = hash.wrapping_add(image.hash);
    }
}

/// Lets the clocks of a state jump, where they may, and gives the set of those. Each part's times begin at
/// its place in `starts`.
fn free_clocks(
    tables: &SymbolicTables<'_>,
    ids: &[SymbolicId],
    starts: &[usize],
    rows: &mut zone::Rows,
) -> u64 {
    let (system, mut freed) = (tables.system, 0);
    let info = |part: PartId| &tables.by_part[part].infos[ids[part] as usize];
    for own in system.clocks.chunk_by(|a, b| a.controller == b.controller) {
        let id = own[0].controller;
        for (clock, var) in own.iter().zip(zone::members(info(id).clocks << starts[id])) {
            if clock.held_by.is_none_or(|warp| !info(warp).holds_clock) {
                zone::free_upwards(rows, 1 << var);
                freed |= 1 << var;
            }
        }
    }
    if system.fabric.protocol.uses.now {
        let copies = system.fabric.controllers();
        let now = copies.map(|id| 1 << (starts[id] + usize::from(info(id).now)));
        let now = now.sum();
        zone::free_upwards(rows, now);
        freed |= now;
    }
    freed
}
