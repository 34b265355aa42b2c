//! Benchmarks whose accesses depend on their data, which is therefore really computed.

use std::{iter, ops::Range, sync::Arc};

use super::plan::{Array, Items};
use super::{Generator, Plan, length, random::draw, size_in_units};
use crate::{Distribution, Error, Parameter, Step, Steps};
use crate::{emitter::Emitter, parameter::Settings, warp::Flow};

pub(super) const BFS: Generator = Generator {
    name: "bfs",
    summary: "breadth-first search of a tree, a launch for each level: racing stores of equal values",
    parameters: &[
        length("vertices", 1 << 20),
        Parameter::number("children", "children of each vertex", 3, [2, 1024]),
    ],
    small_size: None,
    open: breadth_first_search,
};

/// Groups of this many items each scan as many vertices, and share out each vertex's edges.
const GROUP: u64 = 32;

/// A complete tree in compressed rows: edge `e` leads to vertex `e + 1`.
#[derive(Clone, Copy)]
struct Tree {
    vertices: u64,
    children: u64,
    level: Array,
    offset: Array,
    edge: Array,
    flag: Array,
}

fn breadth_first_search(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (vertices, children) = (settings.number("size"), settings.number("children"));
    let tree = Tree {
        vertices,
        children,
        level: plan.input("level", vertices),
        offset: plan.input("offset", vertices + 1),
        edge: plan.input("edge", vertices - 1),
        flag: plan.array("flag", 1, Distribution::Gpu(0)),
    };
    plan.copy_out(tree.level);
    let grid = plan.grid(vertices.next_multiple_of(GROUP), 1024);
    let frontiers = iter::successors(Some(0..1), move |last: &Range<u64>| {
        (last.end < vertices).then(|| last.end..vertices.min(last.end * children + 1))
    });
    plan.run(frontiers.flat_map(move |frontier| {
        let kernel = grid.kernel("bfs level", move |items, cursor, out| {
            out.compute(if cursor.turn == 0 { 50 } else { 0 });
            tree.visit(items, cursor.turn, &frontier, out);
            Flow::more_if(cursor.turn + 1 < GROUP.min(vertices - items.first / GROUP * GROUP))
        });
        [
            tree.flag.copy_in(),
            Step::Kernel(kernel),
            tree.flag.copy_out(),
        ]
    }))
}

impl Tree {
    /// Each group in the warp looks at its `nth` vertex.
    fn visit(&self, items: Items, nth: u64, frontier: &Range<u64>, out: &mut Emitter) {
        let groups = || {
            let all = items
                .rows(GROUP)
                .map(|(group, lane, lanes)| (group * GROUP + nth, lane, lanes));
            all.filter(|&(vertex, ..)| vertex < self.vertices)
        };
        groups().for_each(|(vertex, ..)| _ = out.elements(self.level, vertex, 1));
        out.load().wait().compute(8);
        let active = || groups().filter(|(vertex, ..)| frontier.contains(vertex));
        if active().next().is_none() {
            return;
        }
        active().for_each(|(vertex, ..)| _ = out.elements(self.offset, vertex, 2));
        out.load().wait();
        for pass in (0..self.children).step_by(GROUP as usize) {
            let edges = || {
                active().filter_map(|(vertex, lane, lanes)| {
                    let first = vertex * self.children + pass + lane;
                    let end = ((vertex + 1) * self.children).min(self.vertices - 1);
                    (first < end).then(|| (first, lanes.min(end - first)))
                })
            };
            if edges().next().is_none() {
                return;
            }
            let touch = |out: &mut Emitter, array, shift| {
                edges().for_each(|(first, count)| _ = out.elements(array, first + shift, count));
            };
            touch(out, self.edge, 0);
            touch(out.load().wait(), self.level, 1);
            // In a tree, every child is unvisited.
            touch(out.load().wait().compute(12), self.level, 1);
            out.store().elements(self.flag, 0, 1).store();
        }
    }
}

pub(super) const FWS: Generator = Generator {
    name: "fws",
    summary: "Floyd-Warshall shortest paths: all GPUs read the pivot's row and column",
    parameters: &[
        Parameter::number("size", "vertices", 1024, [1, 1 << 15]),
        Parameter::number(
            "pivots",
            "launches; 0 for all of them up to 320 vertices, falling to 32 from 1024 vertices",
            0,
            [0, 1 << 15],
        ),
    ],
    small_size: None,
    open: floyd_warshall,
};

fn floyd_warshall(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let size = size_in_units(settings, 8, "the blocks are 8 x 8")?;
    let pivots = size.min(match settings.number("pivots") {
        0 => ((1 << 25) / (size * size)).max(32),
        pivots => pivots,
    });
    let [dist, path] = ["dist", "path"].map(|name| plan.input(name, size * size));
    plan.copy_out(dist);
    plan.copy_out(path);
    let (grid, tiles) = (plan.grid(size * size, 64), size / 8);
    let mut distances = Vec::new();
    plan.launch((0..pivots).map(move |pivot| {
        if pivot == 0 {
            let weight = |a: u64, b: u64| {
                if a == b {
                    0
                } else {
                    draw([a.min(b), a.max(b)], 10) as u8
                }
            };
            distances = (0..size * size)
                .map(|cell| weight(cell / size, cell % size))
                .collect();
        }
        let shortened = relax(&mut distances, size as usize, pivot as usize);
        grid.kernel("fws pivot", move |items, cursor, out| {
            let (top, left) = (cursor.block / tiles * 8, cursor.block % tiles * 8);
            let items = items.local(64);
            let (y, x) = (top + items.first / 8, left + items.first % 8);
            let (height, width) = (items.count.div_ceil(8), items.count.min(8));
            out.compute(25)
                .strided(dist.at(y * size + x), 4 * width, 4 * size, height)
                .load();
            out.strided(dist.at(y * size + pivot), 4, 4 * size, height)
                .load();
            out.elements(dist, pivot * size + x, width)
                .load()
                .wait()
                .compute(2);
            let lanes =
                shortened[cursor.block as usize] >> items.first & u64::MAX >> (64 - items.count);
            if lanes != 0 {
                for array in [dist, path] {
                    for lane in (0..items.count).filter(|lane| lanes >> lane & 1 == 1) {
                        out.elements(array, (y + lane / 8) * size + x + lane % 8, 1);
                    }
                    out.store();
                }
                out.compute(5);
            }
            Flow::Done
        })
    }))
}

/// One pivot of the algorithm. Gives, for each 8 x 8 tile, a mask of the cells that it shortened.
fn relax(distances: &mut [u8], size: usize, pivot: usize) -> Vec<u64> {
    let from_pivot = distances[pivot * size..][..size].to_vec();
    let mut shortened = vec![0; size * size / 64];
    for (y, row) in distances.chunks_exact_mut(size).enumerate() {
        let to_pivot = row[pivot];
        for (x, (distance, onward)) in row.iter_mut().zip(&from_pivot).enumerate() {
            if to_pivot + onward < *distance {
                *distance = to_pivot + onward;
                shortened[y / 8 * (size / 8) + x / 8] |= 1 << (y % 8 * 8 + x % 8);
            }
        }
    }
    shortened
}

pub(super) const PR: Generator = Generator {
    name: "pr",
    summary: "PageRank on a random graph: every GPU gathers from ranks that all of them wrote",
    parameters: &[
        Parameter::number("size", "rows", 1 << 16, [1, 1 << 28]),
        Parameter::number("edges", "mean edges in a row", 16, [1, 1024]),
        Parameter::number("iterations", "launches", 2, [1, 1 << 16]),
    ],
    small_size: None,
    open: page_rank,
};

fn page_rank(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    /// The items that share a row.
    const TEAM: u64 = 64;
    let (rows, iterations) = (settings.number("size"), settings.number("iterations"));
    let edges = rows * settings.number("edges").min(rows);
    if edges > u32::MAX.into() {
        let cause =
            format!("{edges} edges overflow the 32-bit row offsets; use fewer rows or edges");
        return Err(settings.refuse("size", cause));
    }
    let row = plan.input("row", rows + 1);
    let [col, val] = ["col", "val"].map(|name| plan.input(name, edges));
    let ranks = [
        plan.input("rank0", rows),
        plan.array("rank1", rows, Distribution::Split),
    ];
    plan.copy_out(ranks[iterations as usize % 2]);
    let grid = plan.grid(rows * TEAM, TEAM);
    // Built at the first launch, so that a size too large for the machine is refused before.
    let mut graph = None;
    plan.launch((0..iterations as usize).map(move |iteration| {
        let graph = Arc::clone(graph.get_or_insert_with(|| Arc::new(Graph::random(rows, edges))));
        let (x, y) = (ranks[iteration % 2], ranks[1 - iteration % 2]);
        let kernel = grid.kernel("pr iteration", move |items, cursor, out| {
            let (own, lane) = (cursor.block, items.first % TEAM);
            if cursor.turn == 0 {
                out.compute(16)
                    .elements(y, own, 1)
                    .store()
                    .elements(row, own, 2)
                    .load()
                    .wait();
            }
            let end = u64::from(graph.offsets[own as usize + 1]);
            let first = u64::from(graph.offsets[own as usize]) + cursor.turn * TEAM + lane;
            if first < end {
                let count = items.count.min(end - first);
                out.elements(col, first, count)
                    .load()
                    .wait()
                    .elements(val, first, count)
                    .load();
                for &column in &graph.columns[first as usize..][..count as usize] {
                    out.elements(x, column.into(), 1);
                }
                out.load().wait().compute(12);
                return Flow::More;
            }
            out.barrier()
                .compute(37 + 13)
                .elements(y, own, u64::from(lane == 0))
                .store();
            Flow::Done
        });
        kernel.using(256, 0)
    }))
}

/// Compressed sparse rows, with each row's columns distinct and sorted.
struct Graph {
    offsets: Vec<u32>,
    columns: Vec<u32>,
}

impl Graph {
    fn random(rows: u64, edges: u64) -> Self {
        let mut degrees = vec![0u32; rows as usize];
        let owners = (0..).map(|edge| draw([u64::MAX, edge], rows) as usize);
        let placed = owners.filter(|&row| {
            let has_room = u64::from(degrees[row]) < rows;
            degrees[row] += u32::from(has_room);
            has_room
        });
        placed.take(edges as usize).for_each(drop);

        let mut graph = Self {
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
}
