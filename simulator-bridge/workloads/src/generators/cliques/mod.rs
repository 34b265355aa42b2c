//! k-clique counting on growing tensors. Every vertex that a warp compares comes from where the
//! tensor manager put it, and the total is checked against a reference count.

mod graph;
mod host;
mod rows;
mod search;

use crate::builder::{GRAPH, Generator};
use crate::parameters::{Parameter, Role, Variant, choice_names};
use crate::remap::HOST_COST;

const CAPACITY: [u64; 2] = [0, 1 << 36];

pub(super) const CLIQUES: Generator = Generator {
    name: "cliques",
    summary: "counts the cliques of a power-law graph, with its sets in growing tensors",
    parameters: &[
        Parameter::number("size", 1024, [1, 1 << 22]).about("vertices"),
        Parameter::number("edges", 16, [1, 1024]).about("edges drawn for each vertex"),
        GRAPH,
        Parameter::number("k", 4, [3, 16]).about("vertices in a clique"),
        Parameter::choice("memory", &choice_names(&host::POLICIES))
            .about("how the tensors are placed")
            .offering(&[
                Variant::candidate("worst-case reservation", &[("memory", "worst-case")]),
                Variant::candidate("host memory", &[("memory", "host")]),
                Variant::new("unified memory", &[("memory", "unified")], Role::Paged),
            ]),
        Parameter::number("shared", 2048, [0, 1 << 30])
            .about("bytes of shared memory for each block's sets")
            .offering(&[
                Variant::candidate("no shared memory", &[("shared", "0")]),
                Variant::candidate("8 KiB of shared memory", &[("shared", "8K")]),
                Variant::candidate("48 KiB of shared memory", &[("shared", "48K")]),
            ]),
        Parameter::number("gpu_memory", 64 << 20, CAPACITY)
            .about("bytes that the tensors may use on each GPU"),
        Parameter::number("peer_memory", 64 << 20, CAPACITY)
            .about("bytes that each GPU may borrow from the next"),
        Parameter::number("host_memory", 256 << 20, CAPACITY).about("bytes of pinned host memory"),
        Parameter::number("chunk", 128, [4, 1 << 16]).about("bytes in a chunk, a multiple of 4"),
        Parameter::number("pool", 10, [0, 100])
            .about("per cent of each level that is kept for spills"),
        Parameter::number("sample", 2, [0, 100]).about("per cent of the edges that are profiled"),
        Parameter::number("launches", 2, [1, 1 << 10])
            .about("parts of the edges; chunks move between them"),
        Parameter::number("blocks", 2, [1, 16]).about("blocks of four warps for each CU"),
        Parameter::number("grab", 8, [1, 1 << 16])
            .about("edges that a warp takes from the queue at once"),
        HOST_COST,
    ],
    open: host::open,
};
