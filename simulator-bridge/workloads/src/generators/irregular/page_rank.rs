//! PageRank, as repeated sparse matrix-vector multiplication (SpMV).

use std::sync::Arc;

use super::vertices::{DIRECTION, HYBRID, LABELS, SWAPPING, Vertices, team};
use crate::builder::{Array, GRAPH, Generator, Grid, HostProgram, draw};
use crate::graph::Graph;
use crate::parameters::{Parameter, Settings};
use crate::remap::{self, Arrays, DUPLICATION, Irregular, Jobs, RELOCATION, RENUMBERING, View};
use crate::stream::{Error, Flow, Kernel, Steps};

pub(crate) const PR: Generator = Generator {
    name: "pr",
    summary: "PageRank on a random graph: every GPU gathers from ranks that all of them wrote",
    parameters: &[
        Parameter::number("size", 1 << 16, [1, 1 << 28]).about("rows"),
        Parameter::number("edges", 16, [1, 1024]).about("mean edges in a row"),
        GRAPH,
        DIRECTION,
        Parameter::number("iterations", 2, [1, 1 << 16]).about("launches"),
        team(64),
        remap::parameter(
            remap::EVERY_METHOD,
            &[
                DUPLICATION,
                RELOCATION,
                SWAPPING,
                HYBRID,
                LABELS,
                RENUMBERING,
            ],
        ),
        remap::SHARE,
        remap::OVERLAP,
        remap::HOST_COST,
    ],
    open: page_rank,
};

struct PageRank {
    vertices: Vertices,
    iterations: u64,
    /// Row offsets, columns and values.
    matrix: [Array; 3],
    ranks: [Array; 2],
}

fn page_rank(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let [size, iterations] = settings.numbers(["size", "iterations"]);
    let edges = size * settings.number("edges").min(size);
    let generate = Box::new(move || random_graph(size, edges));
    let vertices = Vertices::new(settings, &host, [size, edges], generate)?;
    let (rows, edges) = (vertices.count, vertices.edges);
    let matrix = [("row", rows + 1), ("col", edges), ("val", edges)];
    let matrix = matrix.map(|(name, elements)| host.input(name, elements));
    let ranks = [host.input("rank0", rows), host.split("rank1", rows)];
    host.copy_out(ranks[iterations as usize % 2]);
    let program = PageRank {
        vertices,
        iterations,
        matrix,
        ranks,
    };
    remap::run(settings, host, [rows, edges, 1], Box::new(program))
}

impl Irregular for PageRank {
    fn jobs(&mut self, round: u64) -> Option<Arc<Jobs>> {
        (round < self.iterations).then(|| self.vertices.jobs())
    }

    fn arrays(&self, round: u64) -> Arrays {
        let [row, col, val] = self.matrix;
        Arrays {
            gathered: self.ranks[round as usize % 2],
            written: true,
            indices: col,
            by_reference: vec![val],
            by_job: vec![row],
            ..Arrays::default()
        }
    }

    fn kernel(&self, round: u64, view: View) -> Kernel {
        let ([row, col, val], team_lanes) = (self.matrix, self.vertices.team);
        let [x, y] = [round, round + 1].map(|round| self.ranks[round as usize % 2]);
        // A team of 64 sums its lanes in six steps, through shared memory.
        let reduction = (37 + 13) * team_lanes.ilog2() / 6;
        let grid = Grid::new(self.vertices.target, view.items(), 64);
        let kernel = grid.kernel("pr iteration", move |items, state, out| {
            let (teams, iteration) = (|| view.teams(items), state.iteration);
            if iteration == 0 {
                view.find_jobs(teams(), out.compute(16));
                out.scatter(y, teams().map(|team| view.own(team)));
                teams().for_each(|team| _ = out.span_anywhere(row.at(view.place(team)), 8));
                out.load().wait();
            }
            let references = teams().map(|team| view.references(team, iteration));
            let busy = references.map(|range| range.len()).sum();
            if busy > 0 {
                if teams().any(|team| view.reads_indices(team, iteration)) {
                    teams().for_each(|team| view.row_entries(col, team, iteration, out));
                    out.load().wait();
                }
                teams().for_each(|team| view.row_entries(val, team, iteration, out));
                out.load();
                teams().for_each(|team| view.gathered_elements(x, 0, team, iteration, out));
                view.compute(12, busy, items, out.load().wait());
                return Flow::More;
            }
            if team_lanes > 1 {
                out.barrier().compute(reduction);
            }
            let leaders = teams().filter(|team| team.lane == 0);
            out.scatter(y, leaders.map(|team| view.own(team)));
            Flow::Done
        });
        kernel.with_resources(256, 0)
    }
}

/// A graph whose edges are distinct and uniformly random.
fn random_graph(rows: u64, edges: u64) -> Graph {
    let mut degrees = vec![0u32; rows as usize];
    let owners = (0..).map(|edge| draw([u64::MAX, edge], rows) as usize);
    let placed = owners.filter(|&row| {
        let has_room = u64::from(degrees[row]) < rows;
        degrees[row] += u32::from(has_room);
        has_room
    });
    placed.take(edges as usize).for_each(drop);

    let mut graph = Graph {
        offsets: vec![0],
        columns: Vec::with_capacity(edges as usize),
    };
    for (row, degree) in (0..).zip(degrees) {
        // Floyd's sampling: `top` is larger than every column so far.
        let start = graph.columns.len();
        for top in rows - u64::from(degree)..rows {
            let column = draw([row, top], top + 1) as u32;
            match graph.columns[start..].binary_search(&column) {
                Ok(_) => graph.columns.push(top as u32),
                Err(place) => graph.columns.insert(start + place, column),
            }
        }
        graph.offsets.push(graph.columns.len() as u32);
    }
    graph
}
