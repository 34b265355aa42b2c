//! One warp's depth-first search for cliques, with every set in a growing tensor.

use cohesim_protocols::OpKind;

use super::rows::Tensors;
use crate::builder::WORD;
use crate::graph::Graph;
use crate::stream::{Emitter, Error};
use crate::tensors::{Level, Row};

/// The set being built: the vertices of `source` from index `next` on that are also in `against`.
#[derive(Clone, Copy)]
struct Intersection {
    source: Row,
    next: usize,
    against: Row,
}

/// The search of one warp. Edges lead to higher ids, so each clique is found once, from its two
/// lowest vertices.
#[derive(Clone, Default)]
pub(super) struct CliqueSearch {
    /// For each finished set, the index of the next vertex by which to extend the clique. A GPU
    /// would keep these in registers.
    next_indices: Vec<usize>,
    intersection: Option<Intersection>,
    pub found: u64,
}

impl CliqueSearch {
    pub fn begin(&mut self, tensors: &Tensors, graph: &Graph, edge: usize, out: &mut Emitter) {
        let from = graph.offsets.partition_point(|&it| it as usize <= edge) - 1;
        out.load_elements(tensors.buffers.offsets, from as u64, 2);
        let source = tensors.adjacent(from as u32);
        let next = edge + 1 - graph.span(from).start;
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
        out.load_elements(tensors.buffers.offsets, vertex.into(), 2);
        out.wait().compute(6);
        let against = tensors.adjacent(vertex);
        self.intersection = Some(Intersection {
            source,
            next,
            against,
        });
    }

    /// Emits the next few instructions of the search, and returns false once it has ended.
    pub fn step(
        &mut self,
        tensors: &mut Tensors,
        warp: usize,
        out: &mut Emitter,
    ) -> Result<bool, Error> {
        let depth = self.next_indices.len();
        if let Some(intersection) = self.intersection.take() {
            let set = tensors.manager.row(tensors.sets, warp, &[depth]);
            self.intersection = extend(tensors, set, intersection, out)?;
            if self.intersection.is_none() && depth + 1 == tensors.depths {
                self.found += tensors.manager.len(set) as u64;
                tensors.clear(set, out);
            } else if self.intersection.is_none() {
                self.next_indices.push(0);
            }
        } else if let Some(index) = self.next_indices.pop() {
            let set = tensors.manager.row(tensors.sets, warp, &[depth - 1]);
            if index + 1 < tensors.manager.len(set) {
                self.next_indices.push(index + 1);
                tensors.access(OpKind::Load, set, index..index + 1, out);
                let vertex = tensors.manager.get(set, index);
                self.intersect(tensors, set, index + 1, vertex, out.wait());
            } else {
                tensors.clear(set, out);
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}

/// Extends `set`: the lanes load consecutive candidates and push the hits. Returns what is left of
/// the intersection.
fn extend(
    tensors: &mut Tensors,
    set: Row,
    intersection: Intersection,
    out: &mut Emitter,
) -> Result<Option<Intersection>, Error> {
    let Intersection {
        source,
        next,
        against,
    } = intersection;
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
            if place.level != Level::Shared {
                out.span(entry, WORD).store();
            }
        }
    }
    let added = before..tensors.manager.len(set);
    tensors.access(OpKind::Store, set, added, out.compute(4));
    Ok((batch.end < end).then_some(Intersection {
        next: batch.end,
        ..intersection
    }))
}
