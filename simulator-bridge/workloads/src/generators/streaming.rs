//! Benchmarks that sweep over vectors and images.

use super::{Generator, Plan, length, plan::Items, plan::WORD, side, size_in_units};
use crate::{
    Distribution, Error, Parameter, Steps, emitter::Emitter, parameter::Settings, warp::Flow,
};

pub(super) const RELU: Generator = Generator {
    name: "relu",
    summary: "rectified linear unit: pure streaming, no sharing",
    parameters: &[length("elements", 1 << 20)],
    small_size: Some(1 << 20),
    open: relu,
};

fn relu(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = settings.number("size");
    let input = plan.input("input", size);
    let output = plan.output("output", size);
    let kernel = plan
        .grid(size, 64)
        .kernel("relu", move |Items { first, count }, _, out| {
            out.compute(8).elements(input, first, count).load().wait();
            out.compute(5).elements(output, first, count).store();
            Flow::Done
        });
    plan.launch([kernel])
}

pub(super) const FIR: Generator = Generator {
    name: "fir",
    summary: "16-tap filter: overlapping reads that mostly hit in the L1",
    parameters: &[length("samples", 1 << 20)],
    small_size: Some(96 << 10),
    open: fir,
};

fn fir(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    const TAPS: u64 = 16;
    let size = settings.number("size");
    let input = plan.input("input", size);
    let output = plan.output("output", size);
    let history = plan.array("history", TAPS, Distribution::Gpu(0));
    // Read by scalar loads, which are not modelled; the copies still cost time.
    plan.replicated("coefficients", TAPS);
    let kernel = plan
        .grid(size, 256)
        .kernel("fir", move |Items { first, count }, cursor, out| {
            let tap = cursor.turn;
            // Lanes that reach back past the first sample take the other branch.
            let early = tap.saturating_sub(first).min(count);
            out.elements(input, (first + early).saturating_sub(tap), count - early)
                .load();
            out.elements(history, TAPS + first - tap, early).load();
            out.wait().compute(18);
            if tap + 1 == TAPS {
                out.elements(output, first, count).store();
            }
            Flow::more_if(tap + 1 < TAPS)
        });
    plan.launch([kernel])
}

pub(super) const BS: Generator = Generator {
    name: "bs",
    summary: "bitonic sort: each pass reads what other CUs and GPUs wrote in the last",
    parameters: &[
        length("elements, a power of two", 2 << 20),
        Parameter::number(
            "passes",
            "run only the last so many; 0 for all up to 256K elements, and then 2^26 / size",
            0,
            [0, 1 << 10],
        ),
    ],
    small_size: Some(8 << 10),
    open: bitonic_sort,
};

fn bitonic_sort(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = settings.number("size");
    if size < 2 || !size.is_power_of_two() {
        let next = size.next_power_of_two().max(2);
        let cause = format!("bitonic sort needs a power of two from 2 up, such as {next}");
        return Err(settings.refuse("size", cause));
    }
    let array = plan.input("array", size);
    plan.copy_out(array);
    let mut distances: Vec<u64> = (0..size.ilog2())
        .flat_map(|stage| (0..=stage).rev().map(|bit| 1 << bit))
        .collect();
    let passes = match settings.number("passes") {
        // The last merge has every distance, so it is always kept.
        0 => ((1 << 26) / size).max(size.ilog2().into()),
        passes => passes,
    };
    distances.drain(..distances.len().saturating_sub(passes as usize));
    let grid = plan.grid(size / 2, 64);
    plan.launch(distances.into_iter().map(move |distance| {
        grid.kernel("bitonic pass", move |Items { first, count }, _, out| {
            let left = 2 * first - (first & (distance - 1));
            let run = distance.min(count);
            let side = |out: &mut Emitter, offset| {
                out.strided(
                    array.at(left + offset),
                    WORD * run,
                    2 * WORD * distance,
                    count / run,
                );
            };
            out.compute(22);
            for offset in [0, distance] {
                side(out, offset);
                out.load();
            }
            out.wait().compute(5);
            for offset in [0, distance] {
                side(out, offset);
                out.store();
            }
            Flow::Done
        })
    }))
}

pub(super) const CONV: Generator = Generator {
    name: "conv",
    summary: "2-D convolution: neighbouring GPUs read the same halo rows",
    parameters: &[
        side("the side of the output", 1024),
        Parameter::number("mask", "the side of the mask", 3, [1, 64]),
    ],
    small_size: None,
    open: convolution,
};

fn convolution(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (width, mask) = (settings.number("size"), settings.number("mask"));
    let padded = width + mask - 1;
    let input = plan.input("input", padded * padded);
    let output = plan.output("output", padded * padded);
    plan.copy_in(output);
    plan.replicated("mask", mask * mask);
    let kernel = plan
        .grid(padded * padded, 64)
        .kernel("conv", move |items, cursor, out| {
            let count = items.count.min((width * width).saturating_sub(items.first));
            if count == 0 {
                return Flow::Done;
            } else if cursor.turn == 0 {
                out.compute(40);
            }
            for right in 0..mask {
                for (y, x, length) in (Items { count, ..items }).rows(width) {
                    out.elements(input, (y + cursor.turn) * padded + x + right, length);
                }
                out.load().wait().compute(13);
            }
            if cursor.turn + 1 == mask {
                out.compute(7).elements(output, items.first, count).store();
            }
            Flow::more_if(cursor.turn + 1 < mask)
        });
    plan.launch([kernel])
}

pub(super) const MP: Generator = Generator {
    name: "mp",
    summary: "2 x 2 max pooling: strided reads, no sharing",
    parameters: &[side("the side of the input", 2048)],
    small_size: None,
    open: max_pooling,
};

fn max_pooling(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let width = size_in_units(settings, 2, "the window is 2 x 2")?;
    let pooled = width / 2;
    let input = plan.input("input", width * width);
    let output = plan.output("output", pooled * pooled);
    let kernel = plan
        .grid(pooled * pooled, 64)
        .kernel("max pooling", move |items, _, out| {
            out.compute(90);
            for offset in [0, 1, width, width + 1] {
                for (y, x, length) in items.rows(pooled) {
                    out.strided(
                        input.at(2 * (y * width + x) + offset),
                        WORD,
                        2 * WORD,
                        length,
                    );
                }
                out.load().wait().compute(11);
            }
            out.compute(7)
                .elements(output, items.first, items.count)
                .store();
            Flow::Done
        });
    plan.launch([kernel])
}
