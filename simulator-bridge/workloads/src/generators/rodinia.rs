//! Three programs of the Rodinia suite, with their index arithmetic, blocks and copies. Compute
//! counts are estimates.

use crate::builder::{Array, Generator, Grid, HostProgram, WorkItems};
use crate::parameters::{Parameter, Settings};
use crate::stream::{Emitter, Error, Flow, Step, Steps};

pub(super) const GAUSSIAN: Generator = Generator {
    name: "gaussian",
    summary: "Gaussian elimination, with two launches for each pivot",
    parameters: &[Parameter::number("size", 128, [1, 1 << 16]).about("unknowns")],
    open: gaussian,
};

fn gaussian(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.number("size");
    let [m, a, b] = [("m", size * size), ("a", size * size), ("b", size)]
        .map(|(name, elements)| host.in_out(name, elements));
    let tiles = size.div_ceil(4);
    let (rows, cells) = (host.grid(size, 512), host.grid(tiles * tiles * 16, 16));
    host.launch((0..size - 1).flat_map(move |pivot| {
        let below = size - 1 - pivot;
        let at = move |row: u64, column: u64| row * size + column;
        let multipliers = rows.kernel("gaussian multipliers", move |items, _, out| {
            let count = items.count.min(below.saturating_sub(items.first));
            let first = at(pivot + 1 + items.first, pivot);
            out.compute(6);
            if count > 0 {
                out.strided(a.at(first), 4, 4 * size, count).load();
                out.load_elements(a, at(pivot, pivot), 1).wait();
                out.compute(10);
                out.strided(m.at(first), 4, 4 * size, count).store();
            }
            Flow::Done
        });
        // In a block of 4 x 4, x picks the row and y the column.
        let eliminate = cells.kernel("gaussian elimination", move |items, state, out| {
            let items = items.local(16);
            let (top, left) = (
                pivot + 1 + state.block % tiles * 4,
                pivot + state.block / tiles * 4,
            );
            let lanes = || {
                let all = items.first..items.first + items.count;
                let all = all.map(|lane| (top + lane % 4, left + lane / 4));
                all.filter(|&(row, column)| row < size && column < size)
            };
            out.compute(10);
            if lanes().next().is_none() {
                return Flow::Done;
            }
            let own = || lanes().map(|(row, column)| at(row, column));
            out.gather(m, lanes().map(|(row, _)| at(row, pivot)));
            out.gather(a, lanes().map(|(_, column)| at(pivot, column)));
            out.gather(a, own()).wait().compute(8).scatter(a, own());
            let leading = || lanes().filter(|cell| cell.1 == pivot).map(|(row, _)| row);
            if leading().next().is_some() {
                out.gather(m, leading().map(|row| at(row, pivot)));
                out.load_elements(b, pivot, 1).gather(b, leading());
                out.wait().compute(4).scatter(b, leading());
            }
            Flow::Done
        });
        [multipliers, eliminate]
    }))
}

const TILE: u64 = 16;

pub(super) const NW: Generator = Generator {
    name: "nw",
    summary: "Needleman-Wunsch alignment, with a launch for each anti-diagonal of tiles",
    parameters: &[
        Parameter::number("size", 1024, [1, 1 << 16]).about("the length of the sequences")
    ],
    open: needleman_wunsch,
};

fn needleman_wunsch(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.multiple_of("size", TILE, "the tiles are 16 x 16")?;
    let (width, tiles, target) = (size + 1, size / TILE, host.target);
    let [reference, score] = ["reference", "score"].map(|name| host.input(name, width * width));
    host.copy_out(score);
    host.launch((0..2 * tiles - 1).map(move |diagonal| {
        let leftmost = (diagonal + 1).saturating_sub(tiles);
        let grid = Grid::new(target, (diagonal + 1 - 2 * leftmost) * TILE, TILE);
        let kernel = grid.kernel("nw diagonal", move |items, state, out| {
            let (items, x) = (items.local(TILE), leftmost + state.block);
            let corner = TILE * (width * (diagonal - x) + x);
            let row = |out: &mut Emitter, array: Array, row: u64| {
                out.elements(array, corner + row * width + 1 + items.first, items.count);
            };
            out.compute(20);
            out.load_elements(score, corner, u64::from(items.first == 0));
            for inner in 1..=TILE {
                row(out, reference, inner);
                out.load();
            }
            let west = score.at(corner + width * (items.first + 1));
            out.wait().barrier();
            out.strided(west, 4, 4 * width, items.count).load();
            row(out.wait().barrier(), score, 0);
            out.load().wait().barrier();
            (1..2 * TILE).for_each(|_| _ = out.compute(14).barrier());
            for inner in 1..=TILE {
                row(out, score, inner);
                out.store();
            }
            Flow::Done
        });
        kernel.with_resources(4 * (17 * 17 + 16 * 16), 0)
    }))
}

pub(super) const BACKPROP: Generator = Generator {
    name: "backprop",
    summary: "one training step of a network with 16 hidden units, shared with the host",
    parameters: &[Parameter::number("size", 64 << 10, [1, 1 << 28]).about("input units")],
    open: backprop,
};

/// Thread (x, y) of block b owns the weight in row 16 b + y + 1 and column x + 1.
fn backprop(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const WIDTH: u64 = TILE + 1;
    let size = settings.multiple_of("size", TILE, "a block takes 16 inputs")?;
    let [input, weights] = [("input", size + 1), ("weights", (size + 1) * WIDTH)]
        .map(|(name, elements)| host.in_out(name, elements));
    let [sums, delta, previous] = [
        ("sums", size),
        ("delta", WIDTH),
        ("previous", (size + 1) * WIDTH),
    ]
    .map(|(name, elements)| host.split(name, elements));
    let grid = host.grid(size * TILE, TILE * TILE);
    let own = |out: &mut Emitter, array: Array, items: WorkItems| {
        for (row, x, count) in items.rows(TILE) {
            out.elements(array, (row + 1) * WIDTH + x + 1, count);
        }
    };
    let forward = grid.kernel("backprop forward", move |items, _, out| {
        let leaders = || items.rows(TILE).filter(|it| it.1 == 0).map(|it| it.0);
        out.compute(12).gather(input, leaders().map(|row| row + 1));
        own(out.wait().barrier(), weights, items);
        out.load().wait().barrier().compute(4).barrier();
        (0..TILE.ilog2()).for_each(|_| _ = out.compute(8).barrier());
        own(out, weights, items);
        out.store().barrier().scatter(sums, leaders());
        Flow::Done
    });
    let adjust = grid.kernel("backprop adjust", move |items, _, out| {
        let columns = || items.rows(TILE).flat_map(|(_, x, count)| x + 1..=x + count);
        out.compute(12).gather(delta, columns());
        out.gather(input, items.rows(TILE).map(|piece| piece.0 + 1));
        for array in [previous, weights] {
            own(out, array, items);
            out.load();
        }
        out.wait().compute(10);
        for array in [weights, previous] {
            own(out, array, items);
            out.store();
        }
        out.barrier();
        // The first row of threads also adjusts the biases.
        let biases = || (items.first..TILE.min(items.first + items.count)).map(|x| x + 1);
        if biases().next().is_some() {
            out.gather(previous, biases()).gather(weights, biases());
            out.wait().compute(6).scatter(weights, biases());
            out.scatter(previous, biases());
        }
        Flow::Done
    });
    let forward = forward.with_resources(4 * (TILE * WIDTH) as u32, 0);
    let between = [delta, previous, weights].map(Array::copy_in);
    let first = [Step::Kernel(forward), sums.copy_out()];
    let steps = first.into_iter().chain(between);
    host.run(Box::new(steps.chain([Step::Kernel(adjust)])))
}
