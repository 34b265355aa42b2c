//! HALCONE's three stress tests, rebuilt from a recollection of the paper: vector additions on one
//! slice for each CU, made to force coherence misses.

use std::ops::Range;

use super::plan::{Array, WORD};
use super::{Generator, Plan, length};
use crate::{
    Error, Kernel, Parameter, Steps, Target, kernel::Split, parameter::Settings, warp::Flow,
};

const PARAMETERS: &[Parameter] = &[
    length("elements in each of the three vectors", 1 << 20),
    Parameter::number(
        "repeats",
        "times that a repeated step runs within its kernel",
        10,
        [1, 1 << 16],
    ),
];

pub(super) const XTREME1: Generator = Generator {
    name: "xtreme1",
    summary: "each CU rewrites its own slice again and again: no sharing",
    parameters: PARAMETERS,
    small_size: Some(48 << 10),
    open: |settings, mut plan| {
        let vectors = Vectors::new(settings, &mut plan);
        let (all, repeats) = (0..vectors.slices, settings.number("repeats"));
        plan.launch([vectors.forward(repeats), vectors.backward(all, repeats)])
    },
};

pub(super) const XTREME2: Generator = Generator {
    name: "xtreme2",
    summary: "one CU rewrites the slice of another on the same GPU",
    parameters: PARAMETERS,
    small_size: Some(288 << 10),
    open: |settings, plan| intrude(settings, 1 % plan.target.cus, plan),
};

pub(super) const XTREME3: Generator = Generator {
    name: "xtreme3",
    summary: "one CU rewrites the slice of a CU on another GPU",
    parameters: PARAMETERS,
    small_size: Some(288 << 10),
    open: |settings, plan| {
        let Target { gpus, cus, .. } = plan.target;
        intrude(settings, 1 % gpus * cus + 1 % cus, plan)
    },
};

/// All CUs add; the first works on the slice of CU `victim`; all add again and must see its values.
fn intrude(settings: &Settings, victim: u32, mut plan: Plan) -> Result<Steps, Error> {
    let vectors = Vectors::new(settings, &mut plan);
    let victim = u64::from(victim);
    let intrusion = vectors.backward(victim..victim + 1, settings.number("repeats"));
    plan.launch([vectors.forward(1), intrusion, vectors.forward(1)])
}

#[derive(Clone, Copy)]
struct Vectors {
    target: Target,
    size: u64,
    slices: u64,
    a: Array,
    b: Array,
    c: Array,
}

impl Vectors {
    fn new(settings: &Settings, plan: &mut Plan) -> Self {
        let (size, target) = (settings.number("size"), plan.target);
        let (a, b, c) = (
            plan.input("A", size),
            plan.input("B", size),
            plan.output("C", size),
        );
        Self {
            target,
            size,
            slices: u64::from(target.gpus * target.cus),
            a,
            b,
            c,
        }
    }

    fn forward(self, repeats: u64) -> Kernel {
        self.add("C = A + B", [self.a, self.c], 0..self.slices, repeats)
    }

    fn backward(self, slices: Range<u64>, repeats: u64) -> Kernel {
        self.add("A = C + B", [self.c, self.a], slices, repeats)
    }

    /// Slices begin on line boundaries, so that no two CUs share a line by accident.
    fn slice_start(&self, slice: u64) -> u64 {
        let line = u64::from(self.target.line_bytes) / WORD;
        let lines =
            u128::from(self.size.div_ceil(line)) * u128::from(slice) / u128::from(self.slices);
        self.size.min(lines as u64 * line)
    }

    /// CUs from the first on take `slices` in turn.
    fn add(self, name: &str, [from, to]: [Array; 2], slices: Range<u64>, repeats: u64) -> Kernel {
        const WARPS: u32 = 8;
        let (blocks, lanes) = (slices.end - slices.start, u64::from(self.target.lanes));
        let kernel = Kernel::new(name, &self.target, blocks, WARPS, move |cursor, out| {
            let [start, end, first, repeat] = &mut cursor.locals;
            if cursor.turn == 0 {
                let slice = slices.start + cursor.block;
                *start = self.slice_start(slice) + u64::from(cursor.warp) * lanes;
                (*first, *end) = (*start, self.slice_start(slice + 1));
                if start >= end {
                    return Flow::Done;
                }
            }
            let count = lanes.min(*end - *first);
            out.compute(4)
                .elements(from, *first, count)
                .load()
                .elements(self.b, *first, count)
                .load();
            out.wait().compute(1).elements(to, *first, count).store();
            *first += u64::from(WARPS) * lanes;
            if first >= end {
                (*first, *repeat) = (*start, *repeat + 1);
            }
            Flow::more_if(*repeat < repeats)
        });
        kernel.split(Split::BlockPerCu)
    }
}
