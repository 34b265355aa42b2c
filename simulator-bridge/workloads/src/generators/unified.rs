//! The five microbenchmarks of Landaverde et al., "An investigation of Unified Memory access
//! performance in CUDA", 2014, rebuilt from its slides. The host fills a matrix, one kernel runs,
//! and the host uses the result. Compute counts are estimates.

use crate::builder::{Array, Generator, HostProgram, WorkItems, draw};
use crate::parameters::{Parameter, Settings};
use crate::stream::{Emitter, Error, Flow, Kernel, Step, Steps};

const SIZE: Parameter =
    Parameter::number("size", 1024, [1, 1 << 17]).about("the side of the matrix");
const HOST_COST: Parameter = Parameter::number("host_cost", 0, [0, 1 << 20])
    .about("picoseconds for the host to fill or use an element; 0 times only the memory system");
const ELEMENTS: Parameter =
    Parameter::number("elements", 3, [1, 1 << 16]).about("random elements in the subset");

pub(super) const ALL: Generator = Generator {
    name: "um-all",
    summary: "the GPUs add to every element of a matrix, and then the host does",
    parameters: &[SIZE, HOST_COST],
    open: |settings, host| Matrix::new(settings, host).add_to_all(None),
};

pub(super) const ALL_SUBSET: Generator = Generator {
    name: "um-all-subset",
    summary: "the GPUs add to every element of a matrix, and the host uses a few",
    parameters: &[SIZE, ELEMENTS, HOST_COST],
    open: |settings, host| Matrix::new(settings, host).add_to_all(Some(subset(settings))),
};

pub(super) const SUBSET: Generator = Generator {
    name: "um-subset",
    summary: "the GPUs change a few elements of a matrix, and the host uses all",
    parameters: &[SIZE, ELEMENTS, HOST_COST],
    open: |settings, host| {
        let (matrix, chosen) = (Matrix::new(settings, host), subset(settings));
        let a = matrix.a;
        matrix.run(chosen.len() as u64, a, None, move |items, out| {
            let own = &chosen[items.first as usize..][..items.count as usize];
            let own = || own.iter().copied();
            out.gather(a, own()).wait().compute(2).scatter(a, own());
        })
    },
};

pub(super) const SOR: Generator = Generator {
    name: "um-sor",
    summary: "a five-point stencil from one matrix into another, all of which the host uses",
    parameters: &[SIZE, HOST_COST],
    open: |settings, host| {
        let mut matrix = Matrix::new(settings, host);
        let (a, b, side) = (matrix.a, matrix.second(), matrix.side);
        matrix.run(side * side, b, None, move |items, out| {
            // The element itself, and those to its north, south, west and east.
            for [down, right] in [[0, 0], [-1, 0], [1, 0], [0, -1], [0, 1]] {
                for (y, x, count) in items.rows(side) {
                    let moved = |x: u64| x.saturating_add_signed(right).min(side);
                    if let Some(y) = y.checked_add_signed(down).filter(|&y| y < side) {
                        out.elements(a, y * side + moved(x), moved(x + count) - moved(x));
                    }
                }
                out.load();
            }
            out.wait().compute(12);
            out.store_elements(b, items.first, items.count);
        })
    },
};

pub(super) const RAND: Generator = Generator {
    name: "um-rand",
    summary: "the GPUs read a matrix of random values, and write out those below a threshold",
    parameters: &[
        SIZE,
        Parameter::number("threshold", 50, [0, 100])
            .about("per cent of the values that are below it"),
        HOST_COST,
    ],
    open: |settings, host| {
        let mut matrix = Matrix::new(settings, host);
        let (a, b, side) = (matrix.a, matrix.second(), matrix.side);
        let threshold = settings.number("threshold");
        matrix.run(side * side, b, None, move |items, out| {
            out.load_elements(a, items.first, items.count).wait();
            out.compute(2);
            let own = items.first..items.first + items.count;
            for element in own.filter(|&element| draw([1, element], 100) < threshold) {
                out.elements(b, element, 1);
            }
            out.store();
        })
    },
};

fn subset(settings: &Settings) -> Vec<u64> {
    let elements = settings.number("size").pow(2);
    let chosen = (0..settings.number("elements")).map(|nth| draw([0, nth], elements));
    let mut chosen: Vec<_> = chosen.collect();
    chosen.sort_unstable();
    chosen.dedup();
    chosen
}

struct Matrix {
    host: HostProgram,
    side: u64,
    picoseconds: u64,
    a: Array,
}

impl Matrix {
    fn new(settings: &Settings, mut host: HostProgram) -> Self {
        let side = settings.number("size");
        Self {
            a: host.split("a", side * side),
            host,
            side,
            picoseconds: settings.number("host_cost"),
        }
    }

    fn second(&mut self) -> Array {
        self.host.split("b", self.side * self.side)
    }

    fn add_to_all(self, used: Option<Vec<u64>>) -> Result<Steps, Error> {
        let (a, elements) = (self.a, self.side * self.side);
        self.run(elements, a, used, move |items, out| {
            out.load_elements(a, items.first, items.count).wait();
            out.compute(1).store_elements(a, items.first, items.count);
        })
    }

    /// Runs `body` in each warp. The host then uses the elements `used` of `result`, or else all.
    fn run(
        self,
        threads: u64,
        result: Array,
        used: Option<Vec<u64>>,
        body: impl Fn(WorkItems, &mut Emitter) + Send + Sync + 'static,
    ) -> Result<Steps, Error> {
        let grid = self.host.grid(threads, 256);
        let kernel = grid.kernel("process", move |items, _, out| {
            body(items, out.compute(6));
            Flow::Done
        });
        self.around(kernel, result, used)
    }

    /// The host fills the matrix before `kernel`, and uses `result` after it.
    fn around(self, kernel: Kernel, result: Array, used: Option<Vec<u64>>) -> Result<Steps, Error> {
        let all = self.side * self.side;
        let think = |elements: u64| Step::Think(elements * self.picoseconds / 1000);
        let [fetch, afterwards] = match used {
            None => [result.copy_out(), think(all)],
            Some(used) => {
                let touched = Vec::from_iter(used.iter().map(|&it| result.part(it, 1).transfer()));
                let copy = result.transfer();
                [Step::CopyOutFor { copy, touched }, think(used.len() as u64)]
            }
        };
        let steps = [
            think(all),
            self.a.copy_in(),
            Step::Kernel(kernel),
            fetch,
            afterwards,
        ];
        self.host.run(Box::new(steps.into_iter()))
    }
}
