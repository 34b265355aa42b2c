//! A kernel that diverges, for remapping.

use std::sync::Arc;

use super::{Array, Generator, Plan, random::draw};
use crate::remap::{self, Arrays, Irregular, Jobs, Remapping, VARIANTS, View};
use crate::{Error, Kernel, Parameter, Steps, Target};
use crate::{graph::Graph, parameter::Settings, warp::Flow};

pub(super) const DIVERGENT: Generator = Generator {
    name: "divergent",
    summary: "batches of jobs that each look up a table, and then take one of several long paths",
    parameters: &[
        Parameter::number("size", "jobs in a batch", 32 << 10, [1, 1 << 26]),
        Parameter::number("batches", "launches, each with new jobs", 6, [1, 1 << 16]),
        Parameter::number("paths", "equally likely paths", 8, [1, 256]),
        Parameter::number("work", "instructions on each path", 1000, [1, 1 << 20]),
        // Jobs here have no elements of their own to follow.
        remap::parameter(remap::EVERY_METHOD.split_at(8).0, VARIANTS.split_at(7).0),
        remap::SHARE,
        remap::OVERLAP,
        remap::HOST_COST,
        Parameter::number(
            "depth",
            "batches by which the host works ahead",
            1,
            [1, 1 << 16],
        ),
    ],
    small_size: None,
    open: divergent,
};

#[derive(Clone, Copy)]
struct Batches {
    target: Target,
    size: u64,
    batches: u64,
    paths: u64,
    work: u32,
    table: Array,
    /// Each has an element for every job of every batch.
    keys: Array,
    inputs: Array,
    results: Array,
}

fn divergent(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (size, batches) = (settings.number("size"), settings.number("batches"));
    let program = Batches {
        target: plan.target,
        size,
        batches,
        paths: settings.number("paths"),
        work: settings.number("work") as u32,
        table: plan.input("table", size),
        keys: plan.input("keys", size * batches),
        inputs: plan.input("inputs", size * batches),
        results: plan.output("results", size * batches),
    };
    Remapping::new(settings, &mut plan, [size, size, 1]).run(plan, program)
}

impl Batches {
    fn of_batch(&self, batch: u64) -> [Array; 3] {
        [self.keys, self.inputs, self.results].map(|all| all.part(batch * self.size, self.size))
    }
}

impl Irregular for Batches {
    fn jobs(&mut self, round: u64) -> Option<Arc<Jobs>> {
        (round < self.batches).then(|| {
            let drawn = |stream, bound| (0..self.size).map(move |job| draw([stream, job], bound));
            let keys = drawn(2 * round, self.size).map(|key| key as u32).collect();
            let paths = drawn(2 * round + 1, self.paths)
                .map(|path| path as u8)
                .collect();
            Arc::new(Jobs::branching(
                Graph::regular(1, keys),
                self.size,
                paths,
                &self.target,
            ))
        })
    }

    fn arrays(&self, round: u64) -> Arrays {
        let [keys, inputs, results] = self.of_batch(round);
        Arrays {
            gathered: self.table,
            indices: keys,
            by_job: vec![inputs],
            outputs: vec![results],
            ..Arrays::default()
        }
    }

    fn kernel(&self, round: u64, view: View) -> Kernel {
        let (Self { table, work, .. }, [keys, inputs, results]) = (*self, self.of_batch(round));
        let grid = Plan::grid_on(self.target, view.items(), 256);
        grid.kernel("divergent batch", move |items, _, out| {
            let seats = || view.seats(items);
            let places = || seats().map(|seat| view.place(seat));
            view.find_jobs(seats(), out.compute(8));
            out.each(inputs, places()).load();
            if seats().any(|seat| view.reads_indices(seat, 0)) {
                out.each(keys, places()).load().wait();
            }
            seats().for_each(|seat| view.gather(table, 0, seat, 0, out));
            out.load().wait();
            let mut takers = [0; 256];
            seats().for_each(|seat| takers[usize::from(view.jobs().paths[view.job(seat)])] += 1);
            for busy in takers.into_iter().filter(|&busy| busy > 0) {
                view.compute(work, busy, items, out);
            }
            out.each(results, places()).store();
            Flow::Done
        })
    }
}
