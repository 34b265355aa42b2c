//! Floyd-Warshall shortest paths. Its stores depend on the data, so the algorithm is really run.

use crate::builder::{Generator, HostProgram, draw};
use crate::parameters::{Parameter, Settings};
use crate::stream::{Error, Flow, Steps};

pub(crate) const FWS: Generator = Generator {
    name: "fws",
    summary: "Floyd-Warshall shortest paths: all GPUs read the pivot's row and column",
    parameters: &[
        Parameter::number("size", 1024, [1, 1 << 15]).about("vertices"),
        Parameter::number("pivots", 0, [0, 1 << 15]).about(
            "launches; 0 for all of them up to 320 vertices, falling to 32 from 1024 vertices",
        ),
    ],
    open: floyd_warshall,
};

fn floyd_warshall(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.multiple_of("size", 8, "the blocks are 8 x 8")?;
    let pivots = size.min(match settings.number("pivots") {
        0 => ((1 << 25) / (size * size)).max(32),
        pivots => pivots,
    });
    let [dist, path] = ["dist", "path"].map(|name| host.in_out(name, size * size));
    let (grid, tiles) = (host.grid(size * size, 64), size / 8);
    let mut distances = Vec::new();
    host.launch((0..pivots).map(move |pivot| {
        if pivot == 0 {
            let weight = |a: u64, b: u64| u8::from(a != b) * draw([a.min(b), a.max(b)], 10) as u8;
            distances = (0..size * size)
                .map(|cell| weight(cell / size, cell % size))
                .collect();
        }
        let shortened = relax(&mut distances, size as usize, pivot as usize);
        grid.kernel("fws pivot", move |items, state, out| {
            let (top, left) = (state.block / tiles * 8, state.block % tiles * 8);
            let items = items.local(64);
            let (y, x) = (top + items.first / 8, left + items.first % 8);
            let (height, width) = (items.count.div_ceil(8), items.count.min(8));
            out.compute(25);
            out.strided(dist.at(y * size + x), 4 * width, 4 * size, height)
                .load();
            out.strided(dist.at(y * size + pivot), 4, 4 * size, height)
                .load();
            out.load_elements(dist, pivot * size + x, width).wait();
            out.compute(2);
            let lanes =
                shortened[state.block as usize] >> items.first & u64::MAX >> (64 - items.count);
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

/// Relaxes every path through one pivot. Returns, for each 8 x 8 tile, a mask of the cells that
/// became shorter.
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
