//! PageRank, as a product of a sparse matrix and a vector.

use std::sync::Arc;

use super::{DIRECTION, GRAPH, HYBRID, LABELS, RELOCATION, RENUMBERING, SWAPPING, Vertices, team};
use crate::generators::{Array, Generator, Plan, random::draw};
use crate::remap::{self, Arrays, BY_WARP, Irregular, Jobs, Remapping, View};
use crate::{Distribution, Error, Kernel, Parameter, Steps, Variant};
use crate::{graph::Graph, parameter::Settings, warp::Flow};

pub(in crate::generators) const PR: Generator = Generator {
    name: "pr",
    summary: "PageRank on a random graph: every GPU gathers from ranks that all of them wrote",
    parameters: &[
        Parameter::number("size", "rows", 1 << 16, [1, 1 << 28]),
        Parameter::number("edges", "mean edges in a row", 16, [1, 1024]),
        GRAPH,
        DIRECTION,
        Parameter::number("iterations", "launches", 2, [1, 1 << 16]),
        team(64),
        remap::parameter(
            remap::EVERY_METHOD,
            &[
                Variant::new("duplication", &[("remap", "duplication")], BY_WARP),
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
    small_size: None,
    open: page_rank,
};

struct PageRank {
    vertices: Vertices,
    iterations: u64,
    /// Row offsets, columns and values.
    matrix: [Array; 3],
    ranks: [Array; 2],
}

fn page_rank(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (size, iterations) = (settings.number("size"), settings.number("iterations"));
    let edges = size * settings.number("edges").min(size);
    let vertices = Vertices::new(settings, &plan, [size, edges], move || {
        random_graph(size, edges)
    })?;
    let (rows, edges) = (vertices.count, vertices.edges);
    let matrix = [("row", rows + 1), ("col", edges), ("val", edges)];
    let matrix = matrix.map(|(name, elements)| plan.input(name, elements));
    let ranks = [
        plan.input("rank0", rows),
        plan.array("rank1", rows, Distribution::Split),
    ];
    plan.copy_out(ranks[iterations as usize % 2]);
    let remapping = Remapping::new(settings, &mut plan, [rows, edges, 1]);
    remapping.run(
        plan,
        PageRank {
            vertices,
            iterations,
            matrix,
            ranks,
        },
    )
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
        let ([row, col, val], team) = (self.matrix, self.vertices.team);
        let [x, y] = [round, round + 1].map(|round| self.ranks[round as usize % 2]);
        // A team of 64 sums its lanes in six steps, through shared memory.
        let reduction = (37 + 13) * team.ilog2() / 6;
        let grid = Plan::grid_on(self.vertices.target, view.items(), 64);
        let kernel = grid.kernel("pr iteration", move |items, cursor, out| {
            let (seats, turn) = (|| view.seats(items), cursor.turn);
            if turn == 0 {
                view.find_jobs(seats(), out.compute(16));
                out.each(y, seats().map(|seat| view.own(seat))).store();
                seats().for_each(|seat| _ = out.scatter(row.at(view.place(seat)), 8));
                out.load().wait();
            }
            let busy = seats().map(|seat| view.references(seat, turn).len()).sum();
            if busy > 0 {
                if seats().any(|seat| view.reads_indices(seat, turn)) {
                    seats().for_each(|seat| view.row_entries(col, seat, turn, out));
                    out.load().wait();
                }
                seats().for_each(|seat| view.row_entries(val, seat, turn, out));
                out.load();
                seats().for_each(|seat| view.gather(x, 0, seat, turn, out));
                view.compute(12, busy, items, out.load().wait());
                return Flow::More;
            }
            if team > 1 {
                out.barrier().compute(reduction);
            }
            let leaders = seats().filter(|seat| seat.lane == 0);
            out.each(y, leaders.map(|seat| view.own(seat))).store();
            Flow::Done
        });
        kernel.using(256, 0)
    }
}

/// Edges at uniformly random, distinct places.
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
