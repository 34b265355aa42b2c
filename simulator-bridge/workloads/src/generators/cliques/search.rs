//! One warp's depth-first search for cliques, with every set in a growing tensor.

use std::collections::HashSet;

use cohesim_protocols::{OpKind, Order, Scope as Visibility};

use crate::generators::{Array, WORD};
use crate::tensors::{Level, Machine, Manager, Place, Row, Scope, Tensor};
use crate::{Error, emitter::Emitter, graph::Graph};

/// Words of the spill table for each row.
pub(super) const TABLE_WORDS: u64 = 16;
/// Words from one pool's counter to the next, so that each has a line.
pub(super) const SPACING: u64 = 64;

/// The buffers behind a manager's levels. A search on the host has none.
#[derive(Clone, Default)]
pub(super) struct Buffers {
    /// By level and arena. Shared memory has no addresses.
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
    depths: usize,
    lanes: usize,
    pub spills: u64,
    /// Under unified memory, the page size and the pages of each arena that hold anything.
    pub pages: Option<(u64, HashSet<(usize, u64)>)>,
}

impl Tensors {
    pub fn new(machine: Machine, graph: &Graph, k: usize, lanes: u32) -> Self {
        let mut manager = Manager::new(machine);
        Self {
            adjacent: manager.tensor(&[graph.vertices()], Scope::System),
            sets: manager.tensor(&[k - 2], Scope::Warp),
            manager,
            buffers: Buffers::default(),
            depths: k - 2,
            lanes: lanes as usize,
            spills: 0,
            pages: None,
        }
    }

    /// The host fills `adjacent`. If `exactly`, it first reserves what each row needs.
    pub fn load(&mut self, graph: &Graph, exactly: bool) -> Result<(), Error> {
        for vertex in 0..graph.vertices() {
            let (row, ends) = (self.adjacent(vertex as u32), graph.row(vertex));
            if exactly {
                self.manager.reserve(row, ends.len())?;
            }
            ends.iter()
                .try_for_each(|&end| self.push(row, end).map(drop))?;
        }
        self.manager.forget_heat();
        Ok(())
    }

    fn adjacent(&self, vertex: u32) -> Row {
        self.manager.row(self.adjacent, 0, &[vertex as usize])
    }

    /// Gives the new word's place if it took a chunk from a pool.
    fn push(&mut self, row: Row, value: u32) -> Result<Option<Place>, Error> {
        let spills = self.manager.push(row, value)?;
        let place = self.manager.place(row, self.manager.len(row) - 1);
        self.spills += u64::from(spills);
        if let Some((bytes, pages)) = &mut self.pages {
            pages.insert((place.arena, WORD * place.word as u64 / *bytes));
        }
        Ok(spills.then_some(place))
    }

    fn table_entry(&self, row: Row, index: usize) -> u64 {
        let position = (index / self.manager.chunk_words()) as u64;
        self.buffers
            .table
            .at(TABLE_WORDS * row.0 as u64 + position % TABLE_WORDS)
    }

    /// One access by the lanes to these words of a row.
    fn access(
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
            tabled.for_each(|(index, _)| _ = out.scatter(self.table_entry(row, index), WORD));
            out.load().wait();
        }
        let mut shared = 0;
        for (_, place) in places {
            match self.buffers.address(place) {
                Some(address) => _ = out.scatter(address, WORD),
                None => shared = shared.max(1 + u32::from(place.spilled)),
            }
        }
        out.access(kind, Order::Weak, Visibility::Sys)
            .compute(shared);
    }

    /// The one atomic that takes a chunk from its pool, or gives it back.
    fn use_pool(&self, place: Place, out: &mut Emitter) {
        if self.buffers.address(place).is_none() {
            out.compute(2);
            return;
        }
        let pool = 3 * place.arena as u64 + place.level as u64 - 1;
        out.elements(self.buffers.pools, SPACING * pool, 1);
        out.access(OpKind::Atomic, Order::Relaxed, Visibility::Sys)
            .wait();
    }

    fn clear(&mut self, row: Row, out: &mut Emitter) {
        for place in self.manager.clear(row) {
            self.use_pool(place, out);
        }
    }

    /// Each lane searches a sorted row for its candidate, in step with the others.
    fn keep_members(&mut self, candidates: Vec<u32>, row: Row, out: &mut Emitter) -> Vec<u32> {
        let mut lanes: Vec<_> = candidates
            .iter()
            .map(|_| (0..self.manager.len(row), false))
            .collect();
        while lanes.iter().any(|lane| !lane.0.is_empty()) {
            let ranges = lanes
                .iter()
                .map(|lane| &lane.0)
                .filter(|range| !range.is_empty());
            self.access(
                OpKind::Load,
                row,
                ranges.map(|it| it.start.midpoint(it.end)),
                out,
            );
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

/// The set being made: what `source` has from `next` on, and `against` has too.
#[derive(Clone, Copy)]
struct Intersection {
    source: Row,
    next: usize,
    against: Row,
}

/// Edges lead upwards, so each clique is found once, from its two lowest vertices.
#[derive(Clone, Default)]
pub(super) struct Search {
    /// In each finished set, the next vertex to extend the clique by. These stay in registers.
    cursors: Vec<usize>,
    making: Option<Intersection>,
    pub found: u64,
}

impl Search {
    pub fn begin(&mut self, tensors: &Tensors, graph: &Graph, edge: usize, out: &mut Emitter) {
        let from = graph
            .offsets
            .partition_point(|&start| start as usize <= edge)
            - 1;
        out.elements(tensors.buffers.offsets, from as u64, 2).load();
        let (source, next) = (
            tensors.adjacent(from as u32),
            edge + 1 - graph.span(from).start,
        );
        self.intersect(tensors, source, next, graph.columns[edge], out);
    }

    fn intersect(
        &mut self,
        tensors: &Tensors,
        source: Row,
        next: usize,
        vertex: u32,
        out: &mut Emitter,
    ) {
        out.elements(tensors.buffers.offsets, vertex.into(), 2)
            .load()
            .wait()
            .compute(6);
        let against = tensors.adjacent(vertex);
        self.making = Some(Intersection {
            source,
            next,
            against,
        });
    }

    /// Does a warp's worth of work, and gives whether there was any.
    pub fn step(
        &mut self,
        tensors: &mut Tensors,
        warp: usize,
        out: &mut Emitter,
    ) -> Result<bool, Error> {
        let depth = self.cursors.len();
        if let Some(making) = self.making.take() {
            let set = tensors.manager.row(tensors.sets, warp, &[depth]);
            self.making = extend(tensors, set, making, out)?;
            if self.making.is_none() && depth + 1 == tensors.depths {
                self.found += tensors.manager.len(set) as u64;
                tensors.clear(set, out);
            } else if self.making.is_none() {
                self.cursors.push(0);
            }
        } else if let Some(cursor) = self.cursors.pop() {
            let set = tensors.manager.row(tensors.sets, warp, &[depth - 1]);
            if cursor + 1 < tensors.manager.len(set) {
                self.cursors.push(cursor + 1);
                tensors.access(OpKind::Load, set, cursor..cursor + 1, out);
                let vertex = tensors.manager.get(set, cursor);
                self.intersect(tensors, set, cursor + 1, vertex, out.wait());
            } else {
                tensors.clear(set, out);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// The lanes load consecutive candidates and push the hits. Gives what is left to do.
fn extend(
    tensors: &mut Tensors,
    set: Row,
    making: Intersection,
    out: &mut Emitter,
) -> Result<Option<Intersection>, Error> {
    let Intersection {
        source,
        next,
        against,
    } = making;
    let end = tensors.manager.len(source);
    if next == end || tensors.manager.len(against) == 0 {
        return Ok(None);
    }
    let batch = next..end.min(next + tensors.lanes);
    tensors.access(OpKind::Load, source, batch.clone(), out);
    let candidates = batch
        .clone()
        .map(|index| tensors.manager.get(source, index))
        .collect();
    let hits = tensors.keep_members(candidates, against, out.wait());
    let before = tensors.manager.len(set);
    for hit in hits {
        if let Some(place) = tensors.push(set, hit)? {
            tensors.use_pool(place, out);
            let entry = tensors.table_entry(set, tensors.manager.len(set) - 1);
            out.span(
                entry,
                if place.level == Level::Shared {
                    0
                } else {
                    WORD
                },
            )
            .store();
        }
    }
    tensors.access(
        OpKind::Store,
        set,
        before..tensors.manager.len(set),
        out.compute(4),
    );
    Ok((batch.end < end).then_some(Intersection {
        next: batch.end,
        ..making
    }))
}
