//! Microbenchmarks of access patterns, in which each thread moves one element. Their compute counts
//! are estimates of the compiled kernels.

use super::micro::{STRIDED, THREADS};
use crate::builder::{Array, Generator, HostProgram, WORD, WorkItems, length, side};
use crate::parameters::{Parameter, Settings};
use crate::stream::{Emitter, Error, Flow, Steps};

/// The multiplier of Knuth's multiplicative hash.
pub(super) const MULTIPLIER: u64 = 2_654_435_761;
/// The instructions that find a thread's number, test it and form its addresses.
pub(super) const PREAMBLE: u32 = 8;
/// Those and an integer division.
pub(super) const WITH_DIVISION: u32 = PREAMBLE + 22;

/// Launches a kernel with a thread for each of `items`.
pub(super) fn each_thread(
    settings: &Settings,
    host: HostProgram,
    items: u64,
    code: impl Fn(WorkItems, &mut Emitter) + Send + Sync + 'static,
) -> Result<Steps, Error> {
    let grid = host.grid(items, settings.number("threads"));
    host.launch([grid.kernel(&settings.workload, move |items, _, out| {
        code(items, out);
        Flow::Done
    })])
}

pub(super) const STRIDED_OUT: Generator = Generator {
    name: "strided-out",
    summary: "microbenchmark: a[i * stride] = b[i] + 1, for writes of parts of sectors",
    open: |settings, mut host| {
        let [size, stride] = settings.numbers(["size", "stride"]);
        let (a, b) = (host.split("a", size * stride), host.split("b", size));
        each_thread(
            settings,
            host,
            size,
            move |WorkItems { first, count }, out| {
                out.compute(PREAMBLE).load_elements(b, first, count).wait();
                out.compute(1);
                out.strided(a.at(first * stride), WORD, WORD * stride, count);
                out.store();
            },
        )
    },
    ..STRIDED
};

pub(super) const ADD: Generator = Generator {
    name: "add",
    summary: "microbenchmark: c[i] = a[i] + b[i]",
    parameters: &[length("elements", 16 << 20), THREADS],
    open: |settings, mut host| {
        let size = settings.number("size");
        let [a, b, c] = ["a", "b", "c"].map(|name| host.split(name, size));
        each_thread(
            settings,
            host,
            size,
            move |WorkItems { first, count }, out| {
                out.compute(PREAMBLE).load_elements(a, first, count);
                out.load_elements(b, first, count).wait();
                out.compute(1).store_elements(c, first, count);
            },
        )
    },
};

pub(super) const FILL: Generator = Generator {
    name: "fill",
    summary: "microbenchmark: b[i] = f(i), which only writes",
    open: |settings, mut host| {
        let size = settings.number("size");
        let b = host.split("b", size);
        each_thread(
            settings,
            host,
            size,
            move |WorkItems { first, count }, out| {
                out.compute(PREAMBLE).store_elements(b, first, count);
            },
        )
    },
    ..ADD
};

/// The side of a copy that is out of order.
#[derive(Clone, Copy)]
enum Side {
    Load,
    Store,
}

/// Copies between consecutive elements of `dense`, and the bytes that `touch` names.
fn copy(
    side: Side,
    (dense, WorkItems { first, count }): (Array, WorkItems),
    out: &mut Emitter,
    touch: impl Fn(&mut Emitter),
) {
    match side {
        Side::Load => {
            touch(out);
            out.load().wait().store_elements(dense, first, count);
        }
        Side::Store => {
            touch(out.load_elements(dense, first, count).wait());
            out.store();
        }
    }
}

pub(super) const TRANSPOSE: Generator = Generator {
    name: "transpose",
    summary: "microbenchmark: b[i] = a[i % n * n + i / n], which reads down columns",
    parameters: &[side("the side of the matrix", 2048), THREADS],
    open: |settings, host| transpose(settings, host, Side::Load),
};

pub(super) const TRANSPOSE_OUT: Generator = Generator {
    name: "transpose-out",
    summary: "microbenchmark: b[i % n * n + i / n] = a[i], which writes down columns",
    open: |settings, host| transpose(settings, host, Side::Store),
    ..TRANSPOSE
};

fn transpose(settings: &Settings, mut host: HostProgram, side: Side) -> Result<Steps, Error> {
    let n = settings.number("size");
    let [by_rows, by_columns] = ["rows", "columns"].map(|name| host.split(name, n * n));
    each_thread(settings, host, n * n, move |items, out| {
        copy(side, (by_rows, items), out.compute(WITH_DIVISION), |out| {
            for i in items.first..items.first + items.count {
                out.span_anywhere(by_columns.at(i % n * n + i / n), WORD);
            }
        });
    })
}

pub(super) const GATHER: Generator = Generator {
    name: "gather",
    summary: "microbenchmark: b[i] = a[index[i]], for scattered reads",
    parameters: &[
        length("threads in all", 2 << 20),
        Parameter::number("span", 16 << 20, [0, 1 << 40])
            .about("the elements over which the indices are hashed, or 0 to keep them in order"),
        THREADS,
    ],
    open: |settings, host| indexed(settings, host, Side::Load),
};

pub(super) const SCATTER: Generator = Generator {
    name: "scatter",
    summary: "microbenchmark: b[index[i]] = a[i], for scattered writes",
    open: |settings, host| indexed(settings, host, Side::Store),
    ..GATHER
};

fn indexed(settings: &Settings, mut host: HostProgram, side: Side) -> Result<Steps, Error> {
    let [size, span] = settings.numbers(["size", "span"]);
    let (multiplier, span) = if span == 0 {
        (1, size)
    } else {
        (MULTIPLIER, span)
    };
    let [index, dense] = ["index", "dense"].map(|name| host.split(name, size));
    let sparse = host.split("sparse", span);
    each_thread(settings, host, size, move |items, out| {
        out.compute(PREAMBLE);
        out.load_elements(index, items.first, items.count);
        if let Side::Load = side {
            out.wait().compute(1);
        }
        copy(side, (dense, items), out, |out| {
            for i in items.first..items.first + items.count {
                out.span_anywhere(sparse.at(i.wrapping_mul(multiplier) % span), WORD);
            }
        });
    })
}
