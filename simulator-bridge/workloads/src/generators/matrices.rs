//! Benchmarks on dense matrices.

use super::plan::{Array, Items, WORD};
use super::{Generator, Plan, side, size_in_units};
use crate::{Distribution, Error, Kernel, Steps, parameter::Settings, warp::Flow};

pub(super) const ATAX: Generator = Generator {
    name: "atax",
    summary: "y = Aᵀ(Ax): few warps, walking columns and then rows",
    parameters: &[side("the side of the matrix", 2048)],
    small_size: None,
    open: atax,
};

fn atax(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = settings.number("size");
    let matrix = plan.input("A", size * size);
    let x = plan.input("x", size);
    let y = plan.output("y", size);
    let tmp = plan.array("tmp", size, Distribution::Split);
    let product = Product {
        matrix,
        size,
        accumulates: true,
    };
    let kernels = [
        product.plain(&plan, "A x", x, tmp),
        product.transposed(&plan, "Aᵀ tmp", tmp, y),
    ];
    plan.launch(kernels)
}

pub(super) const BICG: Generator = Generator {
    name: "bicg",
    summary: "the two matrix-vector products of BiCGStab: no GPU reads what another wrote",
    parameters: &[side("the side of the matrix", 2048)],
    small_size: None,
    open: bicg,
};

fn bicg(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = settings.number("size");
    let matrix = plan.input("A", size * size);
    let [p, r] = ["p", "r"].map(|name| plan.input(name, size));
    let [q, s] = ["q", "s"].map(|name| plan.output(name, size));
    let product = Product {
        matrix,
        size,
        accumulates: false,
    };
    let kernels = [
        product.plain(&plan, "A p", p, q),
        product.transposed(&plan, "Aᵀ r", r, s),
    ];
    plan.launch(kernels)
}

/// PolyBench's matrix-vector product, which stores the running sum on every turn of its loop.
#[derive(Clone, Copy)]
struct Product {
    matrix: Array,
    size: u64,
    /// Whether it starts by loading the result, or by clearing it.
    accumulates: bool,
}

impl Product {
    fn plain(self, plan: &Plan, name: &str, vector: Array, result: Array) -> Kernel {
        self.kernel(plan, name, [vector, result], [self.size, 1], 7)
    }

    fn transposed(self, plan: &Plan, name: &str, vector: Array, result: Array) -> Kernel {
        self.kernel(plan, name, [vector, result], [1, self.size], 6)
    }

    fn kernel(
        self,
        plan: &Plan,
        name: &str,
        [vector, result]: [Array; 2],
        [lane_stride, turn_stride]: [u64; 2],
        compute: u32,
    ) -> Kernel {
        plan.grid(self.size, 256)
            .kernel(name, move |Items { first, count }, cursor, out| {
                if cursor.turn == 0 {
                    out.elements(result, first, count);
                    if self.accumulates {
                        out.load()
                    } else {
                        out.store()
                    };
                }
                let element = self
                    .matrix
                    .at(first * lane_stride + cursor.turn * turn_stride);
                out.strided(element, WORD, WORD * lane_stride, count).load();
                out.elements(vector, cursor.turn, 1).load().wait();
                out.compute(compute).elements(result, first, count).store();
                Flow::more_if(cursor.turn + 1 < self.size)
            })
    }
}

pub(super) const MM: Generator = Generator {
    name: "mm",
    summary: "tiled matrix multiplication: every GPU reads all of B",
    parameters: &[side("the side of the matrices", 1024)],
    small_size: None,
    open: matrix_multiplication,
};

/// A block of 8 x 8 items makes a 32 x 32 tile of C; an item makes 4 x 4 of it, 16 bytes at a time.
fn matrix_multiplication(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const TILE: u64 = 32;
    /// One turn fills the tile of A, and eight use it.
    const TURNS_PER_TILE: u64 = 9;
    let size = size_in_units(settings, TILE, "the tiles are 32 x 32")?;
    let [a, b] = ["A", "B"].map(|name| plan.input(name, size * size));
    let c = plan.output("C", size * size);
    let tiles = size / TILE;
    let kernel = plan
        .grid(tiles * tiles * 64, 64)
        .kernel("mm", move |items, cursor, out| {
            let (top, left) = (cursor.block / tiles * TILE, cursor.block % tiles * TILE);
            let (tile, phase) = (cursor.turn / TURNS_PER_TILE, cursor.turn % TURNS_PER_TILE);
            let items = items.local(64);
            // Row `row` of each item's 4 x 4 piece of the tile that begins at `column`.
            let pieces = |row, column| {
                items
                    .rows(8)
                    .map(move |(y, x, n)| ((top + 4 * y + row) * size + column + 4 * x, 4 * n))
            };
            if tile == tiles {
                for row in 0..4 {
                    pieces(row, left).for_each(|(first, count)| _ = out.elements(c, first, count));
                    out.store();
                }
                return Flow::Done;
            }
            if phase == 0 {
                for row in 0..4 {
                    pieces(row, tile * TILE)
                        .for_each(|(first, count)| _ = out.elements(a, first, count));
                    out.load().wait().compute(5 + 1);
                }
            } else {
                let (x, width) = (items.first % 8, items.count.min(8));
                for row in (0..4).map(|row| tile * TILE + 4 * (phase - 1) + row) {
                    out.elements(b, row * size + left + 4 * x, 4 * width).load();
                }
                out.compute(7).wait().compute(105);
            }
            if phase == 0 || phase + 1 == TURNS_PER_TILE {
                out.barrier();
            }
            Flow::More
        });
    plan.launch([kernel.using(4096, 0)])
}
