//! Floyd-Warshall. Its stores depend on the data, which is therefore really computed.

use super::{Generator, Plan, random::draw, size_in_units};
use crate::{Error, Parameter, Steps, parameter::Settings, warp::Flow};

pub(super) const FWS: Generator = Generator {
    name: "fws",
    summary: "Floyd-Warshall shortest paths: all GPUs read the pivot's row and column",
    parameters: &[
        Parameter::number("size", "vertices", 1024, [1, 1 << 15]),
        Parameter::number(
            "pivots",
            "launches; 0 for all of them up to 320 vertices, falling to 32 from 1024 vertices",
            0,
            [0, 1 << 15],
        ),
    ],
    small_size: None,
    open: floyd_warshall,
};

fn floyd_warshall(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = size_in_units(settings, 8, "the blocks are 8 x 8")?;
    let pivots = size.min(match settings.number("pivots") {
        0 => ((1 << 25) / (size * size)).max(32),
        pivots => pivots,
    });
    let [dist, path] = ["dist", "path"].map(|name| plan.input(name, size * size));
    plan.copy_out(dist);
    plan.copy_out(path);
    let (grid, tiles) = (plan.grid(size * size, 64), size / 8);
    let mut distances = Vec::new();
    plan.launch((0..pivots).map(move |pivot| {
        if pivot == 0 {
            let weight = |a: u64, b: u64| {
                if a == b {
                    0
                } else {
                    draw([a.min(b), a.max(b)], 10) as u8
                }
            };
            distances = (0..size * size)
                .map(|cell| weight(cell / size, cell % size))
                .collect();
        }
        let shortened = relax(&mut distances, size as usize, pivot as usize);
        grid.kernel("fws pivot", move |items, cursor, out| {
            let (top, left) = (cursor.block / tiles * 8, cursor.block % tiles * 8);
            let items = items.local(64);
            let (y, x) = (top + items.first / 8, left + items.first % 8);
            let (height, width) = (items.count.div_ceil(8), items.count.min(8));
            out.compute(25)
                .strided(dist.at(y * size + x), 4 * width, 4 * size, height)
                .load();
            out.strided(dist.at(y * size + pivot), 4, 4 * size, height)
                .load();
            out.elements(dist, pivot * size + x, width)
                .load()
                .wait()
                .compute(2);
            let lanes =
                shortened[cursor.block as usize] >> items.first & u64::MAX >> (64 - items.count);
            if lanes != 0 {
                for array in [dist, path] {
                    for lane in (0..items.count).filter(|lane| lanes >> lane & 1 == 1) {
                        out.elements(array, (y + lane / 8) * size + x + lane % 8, 1);
                    }
                    out.store();
                }
                out.compute(5);
            }
            Flow::Done
        })
    }))
}

/// One pivot of the algorithm. Gives, for each 8 x 8 tile, a mask of the cells that it shortened.
fn relax(distances: &mut [u8], size: usize, pivot: usize) -> Vec<u64> {
    let from_pivot = distances[pivot * size..][..size].to_vec();
    let mut shortened = vec![0; size * size / 64];
    for (y, row) in distances.chunks_exact_mut(size).enumerate() {
        let to_pivot = row[pivot];
        for (x, (distance, onward)) in row.iter_mut().zip(&from_pivot).enumerate() {
            if to_pivot + onward < *distance {
                *distance = to_pivot + onward;
                shortened[y / 8 * (size / 8) + x / 8] |= 1 << (y % 8 * 8 + x % 8);
            }
        }
    }
    shortened
}
