//! The five microbenchmarks of Landaverde et al., "An investigation of Unified Memory access
//! performance in CUDA", 2014, rebuilt from its slides. The host fills a matrix, one kernel runs,
//! and the host uses the result. Compute counts are estimates.

use super::plan::{Array, Items};
use super::{Generator, Plan, random::draw};
use crate::{Distribution, Error, Parameter, Step, Steps};
use crate::{emitter::Emitter, parameter::Settings, warp::Flow};

const SIZE: Parameter = Parameter::number("size", "the side of the matrix", 1024, [1, 1 << 17]);
const HOST_COST: Parameter = Parameter::number(
    "host_cost",
    "picoseconds for the host to fill or use an element; 0 times only the memory system",
    0,
    [0, 1 << 20],
);
const ELEMENTS: Parameter =
    Parameter::number("elements", "random elements in the subset", 3, [1, 1 << 16]);

pub(super) const ALL: Generator = Generator {
    name: "um-all",
    summary: "the GPUs add to every element of a matrix, and then the host does",
    parameters: &[SIZE, HOST_COST],
    small_size: None,
    open: |settings, plan| Matrix::new(settings, plan).add_to_all(None),
};

pub(super) const ALL_SUBSET: Generator = Generator {
    name: "um-all-subset",
    summary: "the GPUs add to every element of a matrix, and the host uses a few",
    parameters: &[SIZE, ELEMENTS, HOST_COST],
    small_size: None,
    open: |settings, plan| Matrix::new(settings, plan).add_to_all(Some(subset(settings))),
};

pub(super) const SUBSET: Generator = Generator {
    name: "um-subset",
    summary: "the GPUs change a few elements of a matrix, and the host uses all",
    parameters: &[SIZE, ELEMENTS, HOST_COST],
    small_size: None,
    open: |settings, plan| {
        let (matrix, chosen) = (Matrix::new(settings, plan), subset(settings));
        let a = matrix.a;
        matrix.run(chosen.len() as u64, a, None, move |items, out| {
            let own = || {
                chosen[items.first as usize..][..items.count as usize]
                    .iter()
                    .copied()
            };
            out.each(a, own())
                .load()
                .wait()
                .compute(2)
                .each(a, own())
                .store();
        })
    },
};

pub(super) const SOR: Generator = Generator {
    name: "um-sor",
    summary: "a five-point stencil from one matrix into another, all of which the host uses",
    parameters: &[SIZE, HOST_COST],
    small_size: None,
    open: |settings, plan| {
        let mut matrix = Matrix::new(settings, plan);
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
            out.wait()
                .compute(12)
                .elements(b, items.first, items.count)
                .store();
        })
    },
};

pub(super) const RAND: Generator = Generator {
    name: "um-rand",
    summary: "the GPUs read a matrix of random values, and write out those below a threshold",
    parameters: &[
        SIZE,
        Parameter::number(
            "threshold",
            "per cent of the values that are below it",
            50,
            [0, 100],
        ),
        HOST_COST,
    ],
    small_size: None,
    open: |settings, plan| {
        let mut matrix = Matrix::new(settings, plan);
        let (a, b, side) = (matrix.a, matrix.second(), matrix.side);
        let threshold = settings.number("threshold");
        matrix.run(side * side, b, None, move |items, out| {
            out.elements(a, items.first, items.count)
                .load()
                .wait()
                .compute(2);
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
    plan: Plan,
    side: u64,
    picoseconds: u64,
    a: Array,
}

impl Matrix {
    fn new(settings: &Settings, mut plan: Plan) -> Self {
        let side = settings.number("size");
        Self {
            a: plan.array("a", side * side, Distribution::Split),
            plan,
            side,
            picoseconds: settings.number("host_cost"),
        }
    }

    fn second(&mut self) -> Array {
        self.plan
            .array("b", self.side * self.side, Distribution::Split)
    }

    fn add_to_all(self, used: Option<Vec<u64>>) -> Result<Steps, Error> {
        let (a, elements) = (self.a, self.side * self.side);
        self.run(elements, a, used, move |items, out| {
            out.elements(a, items.first, items.count).load().wait();
            out.compute(1).elements(a, items.first, items.count).store();
        })
    }

    /// The host then uses these elements of `result`, or else all.
    fn run(
        self,
        threads: u64,
        result: Array,
        used: Option<Vec<u64>>,
        body: impl Fn(Items, &mut Emitter) + Send + Sync + 'static,
    ) -> Result<Steps, Error> {
        let kernel = self
            .plan
            .grid(threads, 256)
            .kernel("process", move |items, _, out| {
                body(items, out.compute(6));
                Flow::Done
            });
        let all = self.side * self.side;
        let think = |elements: u64| Step::Think(elements * self.picoseconds / 1000);
        let [fetch, afterwards] = match used {
            None => [result.copy_out(), think(all)],
            Some(used) => {
                let touched = used
                    .iter()
                    .map(|&it| result.part(it, 1).transfer())
                    .collect();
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
        self.plan.run(steps.into_iter())
    }
}
