//! Benchmarks on dense matrices.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::builder::{Array, Generator, HostProgram, WORD, WorkItems, side};
use crate::parameters::Settings;
use crate::stream::{Emitter, Error, Flow, Steps};

pub(crate) const ATAX: Generator = Generator {
    name: "atax",
    summary: "y = Aᵀ(Ax): few warps, walking columns and then rows",
    parameters: &[side("the side of the matrix", 2048)],
    open: atax,
};

fn atax(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.number("size");
    let matrix = host.input("A", size * size);
    let x = host.input("x", size);
    let y = host.output("y", size);
    let tmp = host.split("tmp", size);
    let products = [("A x", x, tmp), ("Aᵀ tmp", tmp, y)];
    plain_and_transposed(host, (matrix, size), products, OpKind::Load)
}

pub(crate) const BICG: Generator = Generator {
    name: "bicg",
    summary: "the two matrix-vector products of BiCGStab: no GPU reads what another wrote",
    parameters: &[side("the side of the matrix", 2048)],
    open: bicg,
};

fn bicg(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.number("size");
    let matrix = host.input("A", size * size);
    let [p, r] = ["p", "r"].map(|name| host.input(name, size));
    let [q, s] = ["q", "s"].map(|name| host.output(name, size));
    let products = [("A p", p, q), ("Aᵀ r", r, s)];
    plain_and_transposed(host, (matrix, size), products, OpKind::Store)
}

/// Launches two of PolyBench's matrix-vector products, the second by the transpose. Each has a
/// name, a vector and a result, to which it stores the running sum in every iteration.
/// `first_access` is a load to accumulate into the result, or a store to clear it.
fn plain_and_transposed(
    host: HostProgram,
    (matrix, size): (Array, u64),
    [plain, transposed]: [(&str, Array, Array); 2],
    first_access: OpKind,
) -> Result<Steps, Error> {
    let grid = host.grid(size, 256);
    let kernel = |(name, vector, result), [lane_stride, loop_stride]: [u64; 2], compute| {
        grid.kernel(name, move |WorkItems { first, count }, state, out| {
            if state.iteration == 0 {
                out.elements(result, first, count);
                out.access(first_access, Order::Weak, Scope::Sys);
            }
            let element = matrix.at(first * lane_stride + state.iteration * loop_stride);
            out.strided(element, WORD, WORD * lane_stride, count).load();
            out.load_elements(vector, state.iteration, 1).wait();
            out.compute(compute).store_elements(result, first, count);
            Flow::more_if(state.iteration + 1 < size)
        })
    };
    let kernels = [
        kernel(plain, [size, 1], 7),
        kernel(transposed, [1, size], 6),
    ];
    host.launch(kernels)
}

pub(crate) const MM: Generator = Generator {
    name: "mm",
    summary: "tiled matrix multiplication: every GPU reads all of B",
    parameters: &[side("the side of the matrices", 1024)],
    open: matrix_multiplication,
};

/// A block of 8 x 8 items makes a 32 x 32 tile of C; an item makes 4 x 4 of it, 16 bytes at a time.
fn matrix_multiplication(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const TILE: u64 = 32;
    /// One iteration loads the tile of A into shared memory, and eight use it.
    const ITERATIONS_PER_TILE: u64 = 9;
    let size = settings.multiple_of("size", TILE, "the tiles are 32 x 32")?;
    let [a, b] = ["A", "B"].map(|name| host.input(name, size * size));
    let c = host.output("C", size * size);
    let tiles = size / TILE;
    let grid = host.grid(tiles * tiles * 64, 64);
    let kernel = grid.kernel("mm", move |items, state, out| {
        let (top, left) = (state.block / tiles * TILE, state.block % tiles * TILE);
        let tile = state.iteration / ITERATIONS_PER_TILE;
        let phase = state.iteration % ITERATIONS_PER_TILE;
        let items = items.local(64);
        // Touches row `row` of each item's 4 x 4 piece of the tile that begins at `column`.
        let touch = |out: &mut Emitter, matrix, row, column| {
            for (y, x, count) in items.rows(8) {
                out.elements(
                    matrix,
                    (top + 4 * y + row) * size + column + 4 * x,
                    4 * count,
                );
            }
        };
        if tile == tiles {
            for row in 0..4 {
                touch(out, c, row, left);
                out.store();
            }
            return Flow::Done;
        }
        if phase == 0 {
            for row in 0..4 {
                touch(out, a, row, tile * TILE);
                out.load().wait().compute(5 + 1);
            }
        } else {
            let (x, width) = (items.first % 8, items.count.min(8));
            for row in (0..4).map(|row| tile * TILE + 4 * (phase - 1) + row) {
                out.load_elements(b, row * size + left + 4 * x, 4 * width);
            }
            out.compute(7).wait().compute(105);
        }
        if phase == 0 || phase + 1 == ITERATIONS_PER_TILE {
            out.barrier();
        }
        Flow::More
    });
    host.launch([kernel.with_resources(4096, 0)])
}
