//! Microbenchmarks that each expose one latency or bandwidth, for calibrating a system file.
//! Their compute counts are estimates of the compiled loops.

use cohesim_protocols::{OpKind, Order, Scope};

use crate::builder::{Array, Generator, HostProgram, WORD, WorkItems, length};
use crate::parameters::{Parameter, Settings};
use crate::stream::{Distribution, Error, Flow, Step, Steps};

pub(super) const THREADS: Parameter =
    Parameter::number("threads", 256, [1, 1024]).about("threads in a block");
pub(super) const OCCUPANCY: Parameter =
    Parameter::number("occupancy", 32, [1, 256]).about("warps for each CU");
const LAPS: Parameter =
    Parameter::number("laps", 2, [1, 1 << 20]).about("laps of the chain; the first is cold");

pub(super) const EMPTY: Generator = Generator {
    name: "empty",
    summary: "microbenchmark: blocks that do nothing, for the cost of launch and dispatch",
    parameters: &[length("blocks", 16 << 10), THREADS],
    open: |settings, host| {
        let threads = settings.number("threads");
        let grid = host.grid(settings.number("size") * threads, threads);
        host.launch([grid.kernel("empty", |_, _, _| Flow::Done)])
    },
};

pub(super) const CHASE: Generator = Generator {
    name: "chase",
    summary: "microbenchmark: one thread follows pointers 128 B apart, for load latency",
    parameters: &[length("bytes", 4 << 20), LAPS],
    open: |settings, host| chase(settings, host, Distribution::Gpu(0)),
};

pub(super) const HOST_CHASE: Generator = Generator {
    name: "host-chase",
    summary: "microbenchmark: chase in pinned host memory",
    open: |settings, host| chase(settings, host, Distribution::Host),
    ..CHASE
};

fn chase(settings: &Settings, mut host: HostProgram, place: Distribution) -> Result<Steps, Error> {
    const HOP: u64 = 128;
    let [bytes, laps] = settings.numbers(["size", "laps"]);
    let chain = host.array("chain", bytes.next_multiple_of(8) / WORD, place);
    let hops = bytes.div_ceil(HOP);
    let kernel = host.grid(1, 1).kernel("chase", move |_, state, out| {
        let link = chain.address + state.iteration % hops * HOP;
        out.span(link, 8).load().wait();
        Flow::more_if(state.iteration + 1 < laps * hops)
    });
    host.launch([kernel.on_gpu(0)])
}

pub(super) const COPY_TO_GPU: Generator = Generator {
    name: "copy-to-gpu",
    summary: "microbenchmark: one copy from the host",
    parameters: &[length("bytes", 16 << 20)],
    open: |settings, host| copy(settings, host, Array::copy_in),
};

pub(super) const COPY_TO_HOST: Generator = Generator {
    name: "copy-to-host",
    summary: "microbenchmark: one copy to the host",
    open: |settings, host| copy(settings, host, Array::copy_out),
    ..COPY_TO_GPU
};

fn copy(
    settings: &Settings,
    mut host: HostProgram,
    direction: fn(Array) -> Step,
) -> Result<Steps, Error> {
    let bytes = settings.number("size");
    let data = host.array("data", bytes.div_ceil(WORD), Distribution::Gpu(0));
    let step = direction(Array { bytes, ..data });
    host.run(Box::new(std::iter::once(step)))
}

pub(super) const STREAM: Generator = Generator {
    name: "stream",
    summary: "microbenchmark: a grid-stride sum past the L1, one load in flight for each warp",
    parameters: &[length("elements", 16 << 20), OCCUPANCY, THREADS],
    open: |settings, host| stream(settings, host, settings.number("size"), Distribution::Split),
};

pub(super) const HOST_STREAM: Generator = Generator {
    name: "host-stream",
    summary: "microbenchmark: stream over pinned host memory",
    parameters: &[length("elements", 4 << 20), OCCUPANCY, THREADS],
    open: |settings, host| stream(settings, host, settings.number("size"), Distribution::Host),
};

pub(super) const L2_STREAM: Generator = Generator {
    name: "l2-stream",
    summary: "microbenchmark: stream wrapping over a small buffer, for L2 bandwidth",
    parameters: &[
        length("elements loaded", 64 << 20),
        Parameter::number("span", 1 << 20, [64, 1 << 40]).about("elements in the buffer"),
        OCCUPANCY,
        THREADS,
    ],
    open: |settings, host| stream(settings, host, settings.number("span"), Distribution::Split),
};

fn stream(
    settings: &Settings,
    mut host: HostProgram,
    span: u64,
    place: Distribution,
) -> Result<Steps, Error> {
    let (size, target) = (settings.number("size"), host.target);
    let data = host.array("data", span, place);
    let per_cu = settings.number("occupancy") * u64::from(target.lanes);
    let stride = per_cu * target.total_cus();
    let grid = host.grid(stride, settings.number("threads").min(per_cu));
    host.launch([grid.kernel("stream", move |items, state, out| {
        let first = items.first + state.iteration * stride;
        if first >= size {
            return Flow::Done;
        }
        // The compiled loop has six instructions, and its branch lasts as long as two more.
        out.compute(7);
        let count = items.count.min(size - first);
        for (_, element, count) in (WorkItems { first, count }).rows(span) {
            out.span_anywhere(data.at(element), WORD * count);
        }
        // A strong load of GPU scope is how a program reads past the L1.
        out.access(OpKind::Load, Order::Relaxed, Scope::Gpu).wait();
        out.compute(1);
        Flow::More
    })])
}

pub(super) const COPY16: Generator = Generator {
    name: "copy16",
    summary: "microbenchmark: b[i] = a[i] on 16-byte elements, for DRAM bandwidth",
    parameters: &[length("bytes each way", 64 << 20), THREADS],
    open: |settings, mut host| {
        let items = settings.multiple_of("size", 16, "an element has 16 bytes")? / 16;
        let [a, b] = ["a", "b"].map(|name| host.split(name, 4 * items));
        let grid = host.grid(items, settings.number("threads"));
        let kernel = grid.kernel("copy16", move |WorkItems { first, count }, _, out| {
            out.compute(8).load_elements(a, 4 * first, 4 * count);
            out.wait().store_elements(b, 4 * first, 4 * count);
            Flow::Done
        });
        host.launch([kernel])
    },
};

pub(super) const STRIDED: Generator = Generator {
    name: "strided",
    summary: "microbenchmark: b[i] = a[i * stride] + 1, for the cost of poor coalescing",
    parameters: &[
        length("threads in all", 4 << 20),
        Parameter::number("stride", 4, [1, 1 << 16])
            .about("elements from one thread's load to the next"),
        THREADS,
    ],
    open: |settings, mut host| {
        let [size, stride] = settings.numbers(["size", "stride"]);
        let a = host.split("a", size * stride);
        let b = host.split("b", size);
        let grid = host.grid(size, settings.number("threads"));
        let kernel = grid.kernel("strided", move |WorkItems { first, count }, _, out| {
            out.compute(8)
                .strided(a.at(first * stride), WORD, WORD * stride, count);
            out.load().wait();
            out.compute(1).store_elements(b, first, count);
            Flow::Done
        });
        host.launch([kernel])
    },
};
