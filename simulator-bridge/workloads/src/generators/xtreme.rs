//! HALCONE's three stress tests, rebuilt from a recollection of the paper: vector additions on one
//! slice for each CU, made to force coherence misses.

use std::ops::Range;

use crate::builder::{Array, Generator, HostProgram, WORD, length};
use crate::parameters::{Parameter, Settings};
use crate::stream::{BlockMapping, Error, Flow, Kernel, Steps, Target};

const PARAMETERS: &[Parameter] = &[
    length("elements in each of the three vectors", 1 << 20),
    Parameter::number("repeats", 10, [1, 1 << 16])
        .about("times that a repeated step runs within its kernel"),
];

pub(super) const XTREME1: Generator = Generator {
    name: "xtreme1",
    summary: "each CU rewrites its own slice again and again: no sharing",
    parameters: PARAMETERS,
    open: |settings, mut host| {
        let vectors = Vectors::new(settings, &mut host);
        let (all, repeats) = (0..vectors.slices, settings.number("repeats"));
        host.launch([vectors.forward(repeats), vectors.backward(all, repeats)])
    },
};

pub(super) const XTREME2: Generator = Generator {
    name: "xtreme2",
    summary: "one CU rewrites the slice of another on the same GPU",
    parameters: PARAMETERS,
    open: |settings, host| intrude(settings, 1 % host.target.cus, host),
};

pub(super) const XTREME3: Generator = Generator {
    name: "xtreme3",
    summary: "one CU rewrites the slice of a CU on another GPU",
    parameters: PARAMETERS,
    open: |settings, host| {
        let Target { gpus, cus, .. } = host.target;
        intrude(settings, 1 % gpus * cus + 1 % cus, host)
    },
};

/// All CUs add; the first works on the slice of CU `victim`; all add again and must see its values.
fn intrude(settings: &Settings, victim: u32, mut host: HostProgram) -> Result<Steps, Error> {
    let vectors = Vectors::new(settings, &mut host);
    let victim = u64::from(victim);
    let intrusion = vectors.backward(victim..victim + 1, settings.number("repeats"));
    host.launch([vectors.forward(1), intrusion, vectors.forward(1)])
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
    fn new(settings: &Settings, host: &mut HostProgram) -> Self {
        let size = settings.number("size");
        Self {
            target: host.target,
            size,
            slices: host.target.total_cus(),
            a: host.input("A", size),
            b: host.input("B", size),
            c: host.output("C", size),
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

    /// A kernel that computes `to = from + B`, in which CU `i` works on the `i`-th of `slices`.
    fn add(self, name: &str, [from, to]: [Array; 2], slices: Range<u64>, repeats: u64) -> Kernel {
        const WARPS: u32 = 8;
        let (blocks, lanes) = (slices.end - slices.start, u64::from(self.target.lanes));
        let kernel = Kernel::new(name, &self.target, blocks, WARPS, move |state, out| {
            let [start, end, first, repeat] = &mut state.locals;
            if state.iteration == 0 {
                let slice = slices.start + state.block;
                *start = self.slice_start(slice) + u64::from(state.warp) * lanes;
                (*first, *end) = (*start, self.slice_start(slice + 1));
                if start >= end {
                    return Flow::Done;
                }
            }
            let count = lanes.min(*end - *first);
            out.compute(4).load_elements(from, *first, count);
            out.load_elements(self.b, *first, count);
            out.wait().compute(1).store_elements(to, *first, count);
            *first += u64::from(WARPS) * lanes;
            if first >= end {
                (*first, *repeat) = (*start, *repeat + 1);
            }
            Flow::more_if(*repeat < repeats)
        });
        kernel.mapped(BlockMapping::BlockPerCu)
    }
}
