//! The power-law graph of `cliques`, and the reference count against which a run is checked.

use crate::builder::{draw, shuffled};
use crate::graph::Graph;

/// A Chung-Lu random graph. Each end of an edge is the vertex of rank n u^3, for a uniform u, so
/// degrees follow a power law with exponent 2.5. Ids are shuffled, and say nothing of rank.
pub(super) fn power_law(vertices: u64, edges: u64) -> Graph {
    let ids = shuffled(vertices, vertices);
    let end = |edge, side| {
        let uniform = u128::from(draw([side, edge], 1 << 32));
        ids[((uniform.pow(3) * u128::from(vertices)) >> 96) as usize]
    };
    let edges = (0..edges).map(|edge| [0, 1].map(|side| end(edge, side)));
    Graph::from_edges(vertices as usize, edges.collect())
}

/// The number of cliques of `k` vertices among `candidates`, counted with plain vectors.
pub(super) fn count_cliques(graph: &Graph, candidates: &[u32], k: usize) -> u64 {
    if k == 1 {
        return candidates.len() as u64;
    }
    let with = |&vertex: &u32| {
        let row = graph.row(vertex as usize).iter().copied();
        let common: Vec<_> = row
            .filter(|it| candidates.binary_search(it).is_ok())
            .collect();
        count_cliques(graph, &common, k - 1)
    };
    candidates.iter().map(with).sum()
}
