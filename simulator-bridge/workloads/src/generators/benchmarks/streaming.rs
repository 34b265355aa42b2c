//! Benchmarks that sweep over vectors and images.

use crate::builder::{Generator, HostProgram, WORD, WorkItems, length, side};
use crate::parameters::{Parameter, Settings};
use crate::stream::{Distribution, Emitter, Error, Flow, Steps};

pub(crate) const RELU: Generator = Generator {
    name: "relu",
    summary: "rectified linear unit: pure streaming, no sharing",
    parameters: &[length("elements", 1 << 20)],
    open: relu,
};

fn relu(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.number("size");
    let input = host.input("input", size);
    let output = host.output("output", size);
    let grid = host.grid(size, 64);
    let kernel = grid.kernel("relu", move |WorkItems { first, count }, _, out| {
        out.compute(8).load_elements(input, first, count).wait();
        out.compute(5).store_elements(output, first, count);
        Flow::Done
    });
    host.launch([kernel])
}

pub(crate) const FIR: Generator = Generator {
    name: "fir",
    summary: "16-tap filter: overlapping reads that mostly hit in the L1",
    parameters: &[length("samples", 1 << 20)],
    open: fir,
};

fn fir(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    const TAPS: u64 = 16;
    let size = settings.number("size");
    let input = host.input("input", size);
    let output = host.output("output", size);
    let history = host.array("history", TAPS, Distribution::Gpu(0));
    // Scalar loads of the coefficients are not modelled, but copying them in still costs time.
    host.replicated("coefficients", TAPS);
    let grid = host.grid(size, 256);
    let kernel = grid.kernel("fir", move |WorkItems { first, count }, state, out| {
        let tap = state.iteration;
        if tap == 0 {
            out.compute(11);
        }
        // Lanes that reach back past the first sample take the other branch.
        let early = tap.saturating_sub(first).min(count);
        out.load_elements(input, (first + early).saturating_sub(tap), count - early);
        out.load_elements(history, TAPS + first - tap, early);
        out.wait().compute(15);
        if tap + 1 == TAPS {
            out.store_elements(output, first, count);
        }
        Flow::more_if(tap + 1 < TAPS)
    });
    host.launch([kernel])
}

pub(crate) const BS: Generator = Generator {
    name: "bs",
    summary: "bitonic sort: each pass reads what other CUs and GPUs wrote in the last",
    parameters: &[
        length("elements, a power of two", 2 << 20),
        Parameter::number("passes", 0, [0, 1 << 10]).about(
            "run only the last so many; 0 for all up to 256K elements, and then 2^26 / size",
        ),
    ],
    open: bitonic_sort,
};

fn bitonic_sort(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let size = settings.number("size");
    if size < 2 || !size.is_power_of_two() {
        let next = size.next_power_of_two().max(2);
        let cause = format!("bitonic sort needs a power of two from 2 up, such as {next}");
        return Err(settings.refuse("size", cause));
    }
    let array = host.in_out("array", size);
    let mut distances: Vec<u64> = (0..size.ilog2())
        .flat_map(|stage| (0..=stage).rev().map(|bit| 1 << bit))
        .collect();
    let passes = match settings.number("passes") {
        // The last merge has every distance, so it is always kept.
        0 => ((1 << 26) / size).max(size.ilog2().into()),
        passes => passes,
    };
    distances.drain(..distances.len().saturating_sub(passes as usize));
    let grid = host.grid(size / 2, 64);
    host.launch(distances.into_iter().map(move |distance| {
        grid.kernel("bitonic pass", move |WorkItems { first, count }, _, out| {
            let left = 2 * first - (first & (distance - 1));
            let run = distance.min(count);
            let touch = |out: &mut Emitter, offset| {
                let start = array.at(left + offset);
                out.strided(start, WORD * run, 2 * WORD * distance, count / run);
            };
            out.compute(22);
            for offset in [0, distance] {
                touch(out, offset);
                out.load();
            }
            out.wait().compute(5);
            for offset in [0, distance] {
                touch(out, offset);
                out.store();
            }
            Flow::Done
        })
    }))
}

pub(crate) const CONV: Generator = Generator {
    name: "conv",
    summary: "2-D convolution: neighbouring GPUs read the same halo rows",
    parameters: &[
        side("the side of the output", 1024),
        Parameter::number("mask", 3, [1, 64]).about("the side of the mask"),
    ],
    open: convolution,
};

fn convolution(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let [width, mask] = settings.numbers(["size", "mask"]);
    let padded = width + mask - 1;
    let input = host.input("input", padded * padded);
    let output = host.output("output", padded * padded);
    host.copy_in(output);
    host.replicated("mask", mask * mask);
    let grid = host.grid(padded * padded, 64);
    let kernel = grid.kernel("conv", move |items, state, out| {
        let count = items.count.min((width * width).saturating_sub(items.first));
        if count == 0 {
            return Flow::Done;
        } else if state.iteration == 0 {
            out.compute(40);
        }
        for right in 0..mask {
            for (y, x, length) in (WorkItems { count, ..items }).rows(width) {
                out.elements(input, (y + state.iteration) * padded + x + right, length);
            }
            out.load().wait().compute(20);
        }
        if state.iteration + 1 == mask {
            out.compute(6).store_elements(output, items.first, count);
        }
        Flow::more_if(state.iteration + 1 < mask)
    });
    host.launch([kernel])
}

pub(crate) const MP: Generator = Generator {
    name: "mp",
    summary: "2 x 2 max pooling: strided reads, no sharing",
    parameters: &[side("the side of the input", 2048)],
    open: max_pooling,
};

fn max_pooling(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let width = settings.multiple_of("size", 2, "the window is 2 x 2")?;
    let pooled = width / 2;
    let input = host.input("input", width * width);
    let output = host.output("output", pooled * pooled);
    let grid = host.grid(pooled * pooled, 64);
    let kernel = grid.kernel("max pooling", move |items, _, out| {
        out.compute(90);
        for offset in [0, 1, width, width + 1] {
            for (y, x, length) in items.rows(pooled) {
                let start = input.at(2 * (y * width + x) + offset);
                out.strided(start, WORD, 2 * WORD, length);
            }
            out.load().wait().compute(11);
        }
        out.compute(7);
        out.store_elements(output, items.first, items.count);
        Flow::Done
    });
    host.launch([kernel])
}
