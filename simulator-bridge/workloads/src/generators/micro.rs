//! Microbenchmarks that each expose one latency or bandwidth, for calibrating a system file.
//! Their compute counts are estimates of the compiled loops.

use cohesim_protocols::{OpKind, Order, Scope};

use super::plan::{Array, Items, WORD};
use super::{Generator, Plan, length, size_in_units};
use crate::{Distribution, Error, Parameter, Step, Steps, parameter::Settings, warp::Flow};

const THREADS: Parameter = Parameter::number("threads", "threads in a block", 256, [1, 1024]);
const OCCUPANCY: Parameter = Parameter::number("occupancy", "warps for each CU", 32, [1, 256]);
const LAPS: Parameter = Parameter::number(
    "laps",
    "laps of the chain; the first is cold",
    2,
    [1, 1 << 20],
);

pub(super) const EMPTY: Generator = Generator {
    name: "empty",
    summary: "microbenchmark: blocks that do nothing, for the cost of launch and dispatch",
    parameters: &[length("blocks", 16 << 10), THREADS],
    small_size: None,
    open: |settings, plan| {
        let threads = settings.number("threads");
        let grid = plan.grid(settings.number("size") * threads, threads);
        plan.launch([grid.kernel("empty", |_, _, _| Flow::Done)])
    },
};

pub(super) const CHASE: Generator = Generator {
    name: "chase",
    summary: "microbenchmark: one thread follows pointers 128 B apart, for load latency",
    parameters: &[length("bytes", 4 << 20), LAPS],
    small_size: None,
    open: |settings, plan| chase(settings, plan, Distribution::Gpu(0)),
};

pub(super) const HOST_CHASE: Generator = Generator {
    name: "host-chase",
    summary: "microbenchmark: chase in pinned host memory",
    open: |settings, plan| chase(settings, plan, Distribution::Host),
    ..CHASE
};

fn chase(settings: &Settings, mut plan: Plan, place: Distribution) -> Result<Steps, Error> {
    const HOP: u64 = 128;
    let (bytes, laps) = (settings.number("size"), settings.number("laps"));
    let chain = plan.array("chain", bytes.next_multiple_of(8) / WORD, place);
    let hops = bytes.div_ceil(HOP);
    let kernel = plan.grid(1, 1).kernel("chase", move |_, cursor, out| {
        out.span(chain.address + cursor.turn % hops * HOP, 8)
            .load()
            .wait();
        Flow::more_if(cursor.turn + 1 < laps * hops)
    });
    plan.launch([kernel.on_gpu(0)])
}

pub(super) const COPY_TO_GPU: Generator = Generator {
    name: "copy-to-gpu",
    summary: "microbenchmark: one copy from the host",
    parameters: &[length("bytes", 16 << 20)],
    small_size: None,
    open: |settings, plan| copy(settings, plan, Array::copy_in),
};

pub(super) const COPY_TO_HOST: Generator = Generator {
    name: "copy-to-host",
    summary: "microbenchmark: one copy to the host",
    open: |settings, plan| copy(settings, plan, Array::copy_out),
    ..COPY_TO_GPU
};

fn copy(settings: &Settings, mut plan: Plan, direction: fn(Array) -> Step) -> Result<Steps, Error> {
    let bytes = settings.number("size");
    let data = plan.array("data", bytes.div_ceil(WORD), Distribution::Gpu(0));
    plan.run(std::iter::once(direction(Array { bytes, ..data })))
}

pub(super) const STREAM: Generator = Generator {
    name: "stream",
    summary: "microbenchmark: a grid-stride sum past the L1, one load in flight for each warp",
    parameters: &[length("elements", 16 << 20), OCCUPANCY, THREADS],
    small_size: None,
    open: |settings, plan| stream(settings, plan, settings.number("size"), Distribution::Split),
};

pub(super) const HOST_STREAM: Generator = Generator {
    name: "host-stream",
    summary: "microbenchmark: stream over pinned host memory",
    parameters: &[length("elements", 4 << 20), OCCUPANCY, THREADS],
    small_size: None,
    open: |settings, plan| stream(settings, plan, settings.number("size"), Distribution::Host),
};

pub(super) const L2_STREAM: Generator = Generator {
    name: "l2-stream",
    summary: "microbenchmark: stream wrapping over a small buffer, for L2 bandwidth",
    parameters: &[
        length("elements loaded", 64 << 20),
        Parameter::number("span", "elements in the buffer", 1 << 20, [64, 1 << 40]),
        OCCUPANCY,
        THREADS,
    ],
    small_size: None,
    open: |settings, plan| stream(settings, plan, settings.number("span"), Distribution::Split),
};

fn stream(
    settings: &Settings,
    mut plan: Plan,
    span: u64,
    place: Distribution,
) -> Result<Steps, Error> {
    let (size, target) = (settings.number("size"), plan.target);
    let data = plan.array("data", span, place);
    let per_cu = settings.number("occupancy") * u64::from(target.lanes);
    let stride = per_cu * u64::from(target.gpus * target.cus);
    let grid = plan.grid(stride, settings.number("threads").min(per_cu));
    plan.launch([grid.kernel("stream", move |items, cursor, out| {
        let first = items.first + cursor.turn * stride;
        if first >= size {
            return Flow::Done;
        }
        out.compute(4);
        for (_, element, count) in (Items {
            first,
            count: items.count.min(size - first),
        })
        .rows(span)
        {
            out.scatter(data.at(element), WORD * count);
        }
        // A strong load of GPU scope is how a program reads past the L1.
        out.access(OpKind::Load, Order::Relaxed, Scope::Gpu)
            .wait()
            .compute(1);
        Flow::More
    })])
}

pub(super) const COPY16: Generator = Generator {
    name: "copy16",
    summary: "microbenchmark: b[i] = a[i] on 16-byte elements, for DRAM bandwidth",
    parameters: &[length("bytes each way", 64 << 20), THREADS],
    small_size: None,
    open: |settings, mut plan| {
        let items = size_in_units(settings, 16, "an element has 16 bytes")? / 16;
        let [a, b] = ["a", "b"].map(|name| plan.array(name, 4 * items, Distribution::Split));
        let grid = plan.grid(items, settings.number("threads"));
        plan.launch([
            grid.kernel("copy16", move |Items { first, count }, _, out| {
                out.compute(8)
                    .elements(a, 4 * first, 4 * count)
                    .load()
                    .wait();
                out.elements(b, 4 * first, 4 * count).store();
                Flow::Done
            }),
        ])
    },
};

pub(super) const STRIDED: Generator = Generator {
    name: "strided",
    summary: "microbenchmark: b[i] = a[i * stride] + 1, for the cost of poor coalescing",
    parameters: &[
        length("threads in all", 4 << 20),
        Parameter::number(
            "stride",
            "elements from one thread's load to the next",
            4,
            [1, 1 << 16],
        ),
        THREADS,
    ],
    small_size: None,
    open: |settings, mut plan| {
        let (size, stride) = (settings.number("size"), settings.number("stride"));
        let a = plan.array("a", size * stride, Distribution::Split);
        let b = plan.array("b", size, Distribution::Split);
        let grid = plan.grid(size, settings.number("threads"));
        plan.launch([
            grid.kernel("strided", move |Items { first, count }, _, out| {
                out.compute(8)
                    .strided(a.at(first * stride), WORD, WORD * stride, count)
                    .load()
                    .wait();
                out.compute(1).elements(b, first, count).store();
                Flow::Done
            }),
        ])
    },
};
