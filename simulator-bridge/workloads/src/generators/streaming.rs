//! Benchmarks that pass once over a vector.

use super::{Generator, Plan, length, plan::Items};
use crate::{Distribution, Error, Steps, parameter::Settings, warp::Flow};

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
