//! A synthetic kernel with branch divergence, for remapping to remove.

use std::sync::Arc;

use crate::builder::{Array, Generator, Grid, HostProgram, draw};
use crate::graph::Graph;
use crate::parameters::{Parameter, Settings};
use crate::remap::{self, Arrays, Irregular, Jobs, VARIANTS, View};
use crate::stream::{Error, Flow, Kernel, Steps, Target};

pub(crate) const DIVERGENT: Generator = Generator {
    name: "divergent",
    summary: "batches of jobs that each look up a table, and then take one of several long paths",
    parameters: &[
        Parameter::number("size", 32 << 10, [1, 1 << 26]).about("jobs in a batch"),
        Parameter::number("batches", 6, [1, 1 << 16]).about("launches, each with new jobs"),
        Parameter::number("paths", 8, [1, 256]).about("equally likely paths"),
        Parameter::number("work", 1000, [1, 1 << 20]).about("instructions on each path"),
        // Renumbering, the last method, is left out: it needs each job to own an element.
        remap::parameter(remap::EVERY_METHOD.split_at(8).0, VARIANTS.split_at(7).0),
        remap::SHARE,
        remap::OVERLAP,
        remap::HOST_COST,
        Parameter::number("depth", 1, [1, 1 << 16]).about("batches by which the host works ahead"),
    ],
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
    /// This array and the next two have an element for every job of every batch.
    keys: Array,
    inputs: Array,
    results: Array,
}

fn divergent(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let [size, batches] = settings.numbers(["size", "batches"]);
    let program = Batches {
        target: host.target,
        size,
        batches,
        paths: settings.number("paths"),
        work: settings.number("work") as u32,
        table: host.input("table", size),
        keys: host.input("keys", size * batches),
        inputs: host.input("inputs", size * batches),
        results: host.output("results", size * batches),
    };
    remap::run(settings, host, [size, size, 1], Box::new(program))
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
            let keys = Graph::regular(1, keys);
            Arc::new(Jobs::branching(keys, self.size, paths, &self.target))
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
        let grid = Grid::new(self.target, view.items(), 256);
        grid.kernel("divergent batch", move |items, _, out| {
            let teams = || view.teams(items);
            let places = || teams().map(|team| view.place(team));
            view.find_jobs(teams(), out.compute(8));
            out.gather(inputs, places());
            if teams().any(|team| view.reads_indices(team, 0)) {
                out.gather(keys, places()).wait();
            }
            teams().for_each(|team| view.gathered_elements(table, 0, team, 0, out));
            out.load().wait();
            let mut takers = [0; 256];
            teams().for_each(|team| takers[usize::from(view.jobs().paths[view.job(team)])] += 1);
            for busy in takers.into_iter().filter(|&busy| busy > 0) {
                view.compute(work, busy, items, out);
            }
            out.scatter(results, places());
            Flow::Done
        })
    }
}
