//! The growing tensors of `cliques`, and the instructions with which a warp reaches their rows.

use std::collections::HashSet;

use cohesim_protocols::{OpKind, Order, Scope};

use crate::builder::{Array, WORD};
use crate::graph::Graph;
use crate::stream::{Emitter, Error};
use crate::tensors::{Hierarchy, Level, Manager, Owner, Place, Row, Tensor};

/// Words of the spill table for each row.
pub(super) const TABLE_WORDS: u64 = 16;
/// Words from one pool's counter to the next, so that each has a line of its own.
pub(super) const SPACING: u64 = 64;

/// The buffers behind a manager's levels. A search on the host has none.
#[derive(Clone, Default)]
pub(super) struct Buffers {
    /// The buffer of each arena, by level. Shared memory has no addresses, and so no buffers.
    pub arenas: [Vec<Array>; 4],
    /// Each vertex's length and first chunk.
    pub offsets: Array,
    pub table: Array,
    pub pools: Array,
}

impl Buffers {
    pub fn address(&self, place: Place) -> Option<u64> {
        let arena = self.arenas[place.level as usize].get(place.arena)?;
        Some(arena.at(place.word as u64))
    }
}

/// The tensors of a count: `adjacent[vertex][*]` and `sets[warp][depth][*]`.
pub(super) struct Tensors {
    pub manager: Manager,
    pub buffers: Buffers,
    adjacent: Tensor,
    pub sets: Tensor,
    pub depths: usize,
    pub lanes: usize,
    pub spills: u64,
    /// Under unified memory, the page size and the pages of each arena that hold anything.
    pub pages: Option<(u64, HashSet<(usize, u64)>)>,
}

impl Tensors {
    pub fn new(hierarchy: Hierarchy, graph: &Graph, k: usize, lanes: u32) -> Self {
        let mut manager = Manager::new(hierarchy);
        Self {
            adjacent: manager.tensor(&[graph.vertices()], Owner::System),
            sets: manager.tensor(&[k - 2], Owner::Warp),
            manager,
            buffers: Buffers::default(),
            depths: k - 2,
            lanes: lanes as usize,
            spills: 0,
            pages: None,
        }
    }

    /// Fills `adjacent`, as the host does. If `exactly`, it first reserves what each row needs.
    pub fn load(&mut self, graph: &Graph, exactly: bool) -> Result<(), Error> {
        for vertex in 0..graph.vertices() {
            let (row, ends) = (self.adjacent(vertex as u32), graph.row(vertex));
            if exactly {
                self.manager.reserve(row, ends.len())?;
            }
            ends.iter()
                .try_for_each(|&end| self.push(row, end).map(drop))?;
        }
        self.manager.reset_accesses();
        Ok(())
    }

    pub fn adjacent(&self, vertex: u32) -> Row {
        self.manager.row(self.adjacent, 0, &[vertex as usize])
    }

    /// Appends a word to a row, and returns its place if that took a chunk from a pool.
    pub fn push(&mut self, row: Row, value: u32) -> Result<Option<Place>, Error> {
        let spills = self.manager.push(row, value)?;
        let place = self.manager.place(row, self.manager.len(row) - 1);
        self.spills += u64::from(spills);
        if let Some((bytes, pages)) = &mut self.pages {
            pages.insert((place.arena, WORD * place.word as u64 / *bytes));
        }
        Ok(spills.then_some(place))
    }

    pub fn table_entry(&self, row: Row, index: usize) -> u64 {
        let position = (index / self.manager.chunk_words()) as u64;
        self.buffers
            .table
            .at(TABLE_WORDS * row.0 as u64 + position % TABLE_WORDS)
    }

    /// Emits one access to these words of a row, after any look-ups in the spill table.
    pub fn access(
        &self,
        kind: OpKind,
        row: Row,
        indices: impl Iterator<Item = usize> + Clone,
        out: &mut Emitter,
    ) {
        let places = indices.map(|index| (index, self.manager.place(row, index)));
        let mut tabled = places
            .clone()
            .filter(|it| it.1.spilled && it.1.level != Level::Shared)
            .peekable();
        if tabled.peek().is_some() {
            tabled.for_each(|(index, _)| _ = out.span_anywhere(self.table_entry(row, index), WORD));
            out.load().wait();
        }
        let mut shared = 0;
        for (_, place) in places {
            match self.buffers.address(place) {
                Some(address) => _ = out.span_anywhere(address, WORD),
                None => shared = shared.max(1 + u32::from(place.spilled)),
            }
        }
        out.access(kind, Order::Weak, Scope::Sys).compute(shared);
    }

    /// Emits the atomic that takes a chunk from its pool, or gives it back.
    pub fn use_pool(&self, place: Place, out: &mut Emitter) {
        if self.buffers.address(place).is_none() {
            out.compute(2);
            return;
        }
        let pool = 3 * place.arena as u64 + place.level as u64 - 1;
        out.elements(self.buffers.pools, SPACING * pool, 1);
        out.access(OpKind::Atomic, Order::Relaxed, Scope::Sys);
        out.wait();
    }

    pub fn clear(&mut self, row: Row, out: &mut Emitter) {
        for place in self.manager.clear(row) {
            self.use_pool(place, out);
        }
    }

    /// Returns the candidates that a sorted row holds. Each lane makes a binary search for one, in
    /// lockstep with the others.
    pub fn keep_members(&mut self, candidates: Vec<u32>, row: Row, out: &mut Emitter) -> Vec<u32> {
        let mut lanes = vec![(0..self.manager.len(row), false); candidates.len()];
        while lanes.iter().any(|lane| !lane.0.is_empty()) {
            let searching = lanes.iter().filter(|lane| !lane.0.is_empty());
            let middles = searching.map(|(range, _)| range.start.midpoint(range.end));
            self.access(OpKind::Load, row, middles, out);
            out.wait().compute(5);
            for ((range, found), candidate) in lanes.iter_mut().zip(&candidates) {
                if range.start < range.end {
                    let middle = range.start.midpoint(range.end);
                    match self.manager.get(row, middle).cmp(candidate) {
                        std::cmp::Ordering::Less => range.start = middle + 1,
                        std::cmp::Ordering::Greater => range.end = middle,
                        std::cmp::Ordering::Equal => (*range, *found) = (0..0, true),
                    }
                }
            }
        }
        let hits = candidates.into_iter().zip(lanes).filter(|(_, lane)| lane.1);
        hits.map(|(candidate, _)| candidate).collect()
    }
}
