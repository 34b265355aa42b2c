//! Three programs of the Rodinia suite, with their index arithmetic, blocks and copies. Compute
//! counts are estimates.

use super::plan::Array;
use super::{Generator, Plan, size_in_units};
use crate::{Distribution, Error, Parameter, Step, Steps};
use crate::{emitter::Emitter, parameter::Settings, warp::Flow};

pub(super) const GAUSSIAN: Generator = Generator {
    name: "gaussian",
    summary: "Gaussian elimination, with two launches for each pivot",
    parameters: &[Parameter::number("size", "unknowns", 128, [1, 1 << 16])],
    small_size: None,
    open: gaussian,
};

fn gaussian(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = settings.number("size");
    let [m, a, b] =
        [("m", size * size), ("a", size * size), ("b", size)].map(|(name, elements)| {
            let array = plan.input(name, elements);
            plan.copy_out(array)
        });
    let tiles = size.div_ceil(4);
    let (rows, cells) = (plan.grid(size, 512), plan.grid(tiles * tiles * 16, 16));
    plan.launch((0..size - 1).flat_map(move |pivot| {
        let (below, at) = (size - 1 - pivot, move |row: u64, column: u64| {
            row * size + column
        });
        let multipliers = rows.kernel("gaussian multipliers", move |items, _, out| {
            let count = items.count.min(below.saturating_sub(items.first));
            let first = at(pivot + 1 + items.first, pivot);
            out.compute(6);
            if count > 0 {
                out.strided(a.at(first), 4, 4 * size, count).load();
                out.elements(a, at(pivot, pivot), 1)
                    .load()
                    .wait()
                    .compute(10);
                out.strided(m.at(first), 4, 4 * size, count).store();
            }
            Flow::Done
        });
        // In a block of 4 x 4, x picks the row and y the column.
        let eliminate = cells.kernel("gaussian elimination", move |items, cursor, out| {
            let (items, tile) = (
                items.local(16),
                [cursor.block % tiles, cursor.block / tiles],
            );
            let lanes = || {
                let all = items.first..items.first + items.count;
                let all = all.map(|lane| {
                    (
                        pivot + 1 + 4 * tile[0] + lane % 4,
                        pivot + 4 * tile[1] + lane / 4,
                    )
                });
                all.filter(|&(row, column)| row < size && column < size)
            };
            out.compute(10);
            if lanes().next().is_none() {
                return Flow::Done;
            }
            let own = || lanes().map(|(row, column)| at(row, column));
            out.each(m, lanes().map(|(row, _)| at(row, pivot))).load();
            out.each(a, lanes().map(|(_, column)| at(pivot, column)))
                .load();
            out.each(a, own())
                .load()
                .wait()
                .compute(8)
                .each(a, own())
                .store();
            let leading = || lanes().filter(|cell| cell.1 == pivot).map(|(row, _)| row);
            if leading().next().is_some() {
                out.each(m, leading().map(|row| at(row, pivot))).load();
                out.elements(b, pivot, 1).load().each(b, leading()).load();
                out.wait().compute(4).each(b, leading()).store();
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
    parameters: &[Parameter::number(
        "size",
        "the length of the sequences",
        1024,
        [1, 1 << 16],
    )],
    small_size: None,
    open: needleman_wunsch,
};

fn needleman_wunsch(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = size_in_units(settings, TILE, "the tiles are 16 x 16")?;
    let (width, tiles, target) = (size + 1, size / TILE, plan.target);
    let [reference, score] = ["reference", "score"].map(|name| plan.input(name, width * width));
    plan.copy_out(score);
    plan.launch((0..2 * tiles - 1).map(move |diagonal| {
        let leftmost = (diagonal + 1).saturating_sub(tiles);
        let grid = Plan::grid_on(target, (diagonal + 1 - 2 * leftmost) * TILE, TILE);
        let kernel = grid.kernel("nw diagonal", move |items, cursor, out| {
            let (items, x) = (items.local(TILE), leftmost + cursor.block);
            let corner = TILE * (width * (diagonal - x) + x);
            let row = |out: &mut Emitter, array: Array, row: u64| {
                out.elements(array, corner + row * width + 1 + items.first, items.count);
            };
            out.compute(20)
                .elements(score, corner, u64::from(items.first == 0))
                .load();
            for inner in 1..=TILE {
                row(out, reference, inner);
                out.load();
            }
            let west = score.at(corner + width * (items.first + 1));
            out.wait()
                .barrier()
                .strided(west, 4, 4 * width, items.count)
                .load();
            row(out.wait().barrier(), score, 0);
            out.load().wait().barrier();
            (1..2 * TILE).for_each(|_| _ = out.compute(14).barrier());
            for inner in 1..=TILE {
                row(out, score, inner);
                out.store();
            }
            Flow::Done
        });
        kernel.using(4 * (17 * 17 + 16 * 16), 0)
    }))
}

pub(super) const BACKPROP: Generator = Generator {
    name: "backprop",
    summary: "one training step of a network with 16 hidden units, shared with the host",
    parameters: &[Parameter::number(
        "size",
        "input units",
        64 << 10,
        [1, 1 << 28],
    )],
    small_size: None,
    open: backprop,
};

/// Thread (x, y) of block b owns the weight in row 16 b + y + 1 and column x + 1.
fn backprop(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const WIDTH: u64 = TILE + 1;
    let size = size_in_units(settings, TILE, "a block takes 16 inputs")?;
    let [input, weights] =
        [("input", size + 1), ("weights", (size + 1) * WIDTH)].map(|(name, elements)| {
            let array = plan.input(name, elements);
            plan.copy_out(array)
        });
    let [sums, delta, previous] = [
        ("sums", size),
        ("delta", WIDTH),
        ("previous", (size + 1) * WIDTH),
    ]
    .map(|(name, elements)| plan.array(name, elements, Distribution::Split));
    let grid = plan.grid(size * TILE, TILE * TILE);
    let own = |out: &mut Emitter, array: Array, items: super::Items| {
        for (row, x, count) in items.rows(TILE) {
            out.elements(array, (row + 1) * WIDTH + x + 1, count);
        }
    };
    let forward = grid.kernel("backprop forward", move |items, _, out| {
        let leaders = || {
            items
                .rows(TILE)
                .filter(|piece| piece.1 == 0)
                .map(|piece| piece.0)
        };
        out.compute(12)
            .each(input, leaders().map(|row| row + 1))
            .load();
        own(out.wait().barrier(), weights, items);
        out.load().wait().barrier().compute(4).barrier();
        (0..TILE.ilog2()).for_each(|_| _ = out.compute(8).barrier());
        own(out, weights, items);
        out.store().barrier().each(sums, leaders()).store();
        Flow::Done
    });
    let adjust = grid.kernel("backprop adjust", move |items, _, out| {
        let columns = || items.rows(TILE).flat_map(|(_, x, count)| x + 1..=x + count);
        out.compute(12).each(delta, columns()).load();
        out.each(input, items.rows(TILE).map(|piece| piece.0 + 1))
            .load();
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
            out.each(previous, biases())
                .load()
                .each(weights, biases())
                .load();
            out.wait().compute(6).each(weights, biases()).store();
            out.each(previous, biases()).store();
        }
        Flow::Done
    });
    let forward = forward.using(4 * (TILE * WIDTH) as u32, 0);
    let between = [delta, previous, weights].map(Array::copy_in);
    let first = [Step::Kernel(forward), sums.copy_out()];
    plan.run(
        first
            .into_iter()
            .chain(between)
            .chain([Step::Kernel(adjust)]),
    )
}
