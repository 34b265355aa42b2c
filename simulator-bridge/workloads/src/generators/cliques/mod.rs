//! Counting cliques through the manager of growing tensors. Every vertex that a warp compares
//! comes from the place where the manager put it, and the total is checked against a plain count.

mod host;
mod search;

use super::Generator;
use super::graphs::GRAPH;
use super::random::{draw, shuffled};
use crate::remap::HOST_COST;
use crate::{Parameter, Role, Variant, graph::Graph};

const fn capacity(key: &'static str, summary: &'static str, default: u64) -> Parameter {
    Parameter::number(key, summary, default, [0, 1 << 36])
}

pub(super) const CLIQUES: Generator = Generator {
    name: "cliques",
    summary: "counts the cliques of a power-law graph, with its sets in growing tensors",
    parameters: &[
        Parameter::number("size", "vertices", 1024, [1, 1 << 22]),
        Parameter::number("edges", "edges drawn for each vertex", 16, [1, 1024]),
        GRAPH,
        Parameter::number("k", "vertices in a clique", 4, [3, 16]),
        Parameter::choice(
            "memory",
            "how the tensors are placed",
            &["planned", "worst-case", "host", "unified"],
        )
        .offering(&[
            Variant::new(
                "worst-case reservation",
                &[("memory", "worst-case")],
                Role::Candidate,
            ),
            Variant::new("host memory", &[("memory", "host")], Role::Candidate),
            Variant::new("unified memory", &[("memory", "unified")], Role::Paged),
        ]),
        Parameter::number(
            "shared",
            "bytes of shared memory for each block's sets",
            2048,
            [0, 1 << 30],
        )
        .offering(&[
            Variant::new("no shared memory", &[("shared", "0")], Role::Candidate),
            Variant::new(
                "8 KiB of shared memory",
                &[("shared", "8K")],
                Role::Candidate,
            ),
            Variant::new(
                "48 KiB of shared memory",
                &[("shared", "48K")],
                Role::Candidate,
            ),
        ]),
        capacity(
            "gpu_memory",
            "bytes that the tensors may use on each GPU",
            64 << 20,
        ),
        capacity(
            "peer_memory",
            "bytes that each GPU may borrow from the next",
            64 << 20,
        ),
        capacity("host_memory", "bytes of pinned host memory", 256 << 20),
        Parameter::number(
            "chunk",
            "bytes in a chunk, a multiple of 4",
            128,
            [4, 1 << 16],
        ),
        Parameter::number(
            "pool",
            "per cent of each level that is kept for spills",
            10,
            [0, 100],
        ),
        Parameter::number(
            "sample",
            "per cent of the edges that are profiled",
            2,
            [0, 100],
        ),
        Parameter::number(
            "launches",
            "parts of the edges; chunks move between them",
            2,
            [1, 1 << 10],
        ),
        Parameter::number("blocks", "blocks of four warps for each CU", 2, [1, 16]),
        Parameter::number(
            "grab",
            "edges that a warp takes from the queue at once",
            8,
            [1, 1 << 16],
        ),
        HOST_COST,
    ],
    small_size: None,
    open: host::open,
};

/// Each end of an edge is the vertex of rank n u^3, for a uniform u, so degrees follow a power law
/// with exponent 2.5. Ids say nothing of rank.
fn power_law(vertices: u64, edges: u64) -> Graph {
    let ids = shuffled(vertices, vertices);
    let end = |edge, side| {
        let uniform = u128::from(draw([side, edge], 1 << 32));
        ids[((uniform.pow(3) * u128::from(vertices)) >> 96) as usize]
    };
    let edges = (0..edges).map(|edge| [0, 1].map(|side| end(edge, side)));
    Graph::from_edges(vertices as usize, edges.collect())
}

/// The cliques of `k` more vertices among `candidates`, by plain vectors.
fn count(graph: &Graph, candidates: &[u32], k: usize) -> u64 {
    if k == 1 {
        return candidates.len() as u64;
    }
    let with = |&vertex: &u32| {
        let row = graph.row(vertex as usize).iter().copied();
        let common: Vec<_> = row
            .filter(|it| candidates.binary_search(it).is_ok())
            .collect();
        count(graph, &common, k - 1)
    };
    candidates.iter().map(with).sum()
}
