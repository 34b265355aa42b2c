//! Breadth-first search, with a launch for each level.

use std::sync::Arc;

use super::{DIRECTION, GRAPH, HYBRID, LABELS, RELOCATION, RENUMBERING, SWAPPING, Vertices, team};
use crate::generators::{Array, Generator, Items, Plan};
use crate::remap::{self, Arrays, Irregular, Jobs, Remapping, View};
use crate::{Distribution, Error, Kernel, Parameter, Step, Steps};
use crate::{emitter::Emitter, graph::Graph, parameter::Settings, warp::Flow};

pub(in crate::generators) const BFS: Generator = Generator {
    name: "bfs",
    summary: "breadth-first search of a tree, a launch for each level: racing stores of equal values",
    parameters: &[
        Parameter::number("size", "vertices", 1 << 20, [1, 1 << 28]),
        Parameter::number("children", "children of each vertex", 3, [2, 1024]),
        GRAPH,
        DIRECTION,
        team(32),
        // The kernel writes what it gathers, so that cannot be duplicated.
        remap::parameter(
            &[
                "none",
                "relocation",
                "swapping",
                "redirection",
                "hybrid",
                "label-assign-move",
                "renumbering",
            ],
            &[RELOCATION, SWAPPING, HYBRID, LABELS, RENUMBERING],
        ),
        remap::SHARE,
        remap::OVERLAP,
        remap::HOST_COST,
    ],
    small_size: None,
    open: breadth_first_search,
};

const UNREACHED: u32 = u32::MAX;

struct Search {
    vertices: Vertices,
    arrays: SearchArrays,
    /// Each vertex's distance from the first that has an edge, and the greatest of them.
    levels: Option<(Arc<[u32]>, u32)>,
}

#[derive(Clone, Copy)]
struct SearchArrays {
    level: Array,
    offset: Array,
    edge: Array,
    flag: Array,
}

fn breadth_first_search(settings: &Settings, mut plan: Plan) -> Result<Steps, Error> {
    let (size, children) = (settings.number("size"), settings.number("children"));
    let tree = move || Graph {
        offsets: (0..=size)
            .map(|vertex| (vertex * children).min(size - 1) as u32)
            .collect(),
        columns: (1..size as u32).collect(),
    };
    let vertices = Vertices::new(settings, &plan, [size, size - 1], tree)?;
    let arrays = SearchArrays {
        level: plan.input("level", vertices.count),
        offset: plan.input("offset", vertices.count + 1),
        edge: plan.input("edge", vertices.edges),
        flag: plan.array("flag", 1, Distribution::Gpu(0)),
    };
    plan.copy_out(arrays.level);
    let remapping = Remapping::new(settings, &mut plan, [vertices.count, vertices.edges, 1]);
    remapping.run(
        plan,
        Search {
            vertices,
            arrays,
            levels: None,
        },
    )
}

fn levels(graph: &Graph) -> (Arc<[u32]>, u32) {
    let mut levels = vec![UNREACHED; graph.vertices()];
    let source = graph.edges().next().map_or(0, |[from, _]| from);
    levels[source as usize] = 0;
    let (mut reached, mut visited) = (vec![source], 0);
    while let Some(&vertex) = reached.get(visited) {
        visited += 1;
        for &next in graph.row(vertex as usize) {
            if levels[next as usize] == UNREACHED {
                levels[next as usize] = levels[vertex as usize] + 1;
                reached.push(next);
            }
        }
    }
    let deepest = levels[reached[visited - 1] as usize];
    (levels.into(), deepest)
}

impl Irregular for Search {
    fn jobs(&mut self, round: u64) -> Option<Arc<Jobs>> {
        let jobs = self.vertices.jobs();
        let (_, deepest) = self.levels.get_or_insert_with(|| levels(&jobs.references));
        (round <= u64::from(*deepest)).then_some(jobs)
    }

    fn arrays(&self, _: u64) -> Arrays {
        Arrays {
            gathered: self.arrays.level,
            written: true,
            indices: self.arrays.edge,
            by_job: vec![self.arrays.offset],
            ..Arrays::default()
        }
    }

    fn around(&self, _: u64, _: View) -> [Vec<Step>; 2] {
        [
            vec![self.arrays.flag.copy_in()],
            vec![self.arrays.flag.copy_out()],
        ]
    }

    /// Each team scans as many vertices as it has lanes, and shares out each vertex's edges.
    fn kernel(&self, round: u64, view: View) -> Kernel {
        let (arrays, Vertices { count, team, .. }) = (self.arrays, &self.vertices);
        let (count, team) = (*count, *team);
        let (levels, _) = self.levels.clone().unwrap_or_default();
        let grid = Plan::grid_on(self.vertices.target, count.next_multiple_of(team), 1024);
        grid.kernel("bfs level", move |items, cursor, out| {
            out.compute(if cursor.turn == 0 { 50 } else { 0 });
            arrays.visit(&view, items, cursor.turn, (&levels, round as u32), out);
            Flow::more_if(cursor.turn + 1 < team.min(count - items.first / team * team))
        })
    }
}

impl SearchArrays {
    /// Each team in the warp looks at its `nth` vertex.
    fn visit(
        &self,
        view: &View,
        items: Items,
        nth: u64,
        (levels, level): (&[u32], u32),
        out: &mut Emitter,
    ) {
        let seats = || {
            let all = view.seats(items).map(|seat| remap::Seat {
                position: seat.position * view.jobs().team as u64 + nth,
                ..seat
            });
            all.filter(|seat| seat.position < levels.len() as u64)
        };
        view.find_jobs(seats(), out);
        out.each(self.level, seats().map(|seat| view.own(seat)));
        out.load().wait().compute(8);
        let active = || seats().filter(|&seat| levels[view.job(seat)] == level);
        if active().next().is_none() {
            return;
        }
        active().for_each(|seat| _ = out.scatter(self.offset.at(view.place(seat)), 8));
        out.load().wait();
        for turn in 0.. {
            let edges = || active().flat_map(|seat| view.references(seat, turn));
            if edges().next().is_none() {
                return;
            }
            active().for_each(|seat| view.row_entries(self.edge, seat, turn, out));
            out.load().wait();
            active().for_each(|seat| view.gather(self.level, 0, seat, turn, out));
            view.compute(12, edges().count(), items, out.load().wait());
            // Every lane that reaches a vertex in the launch that first does finds it unvisited.
            let ends = edges().filter_map(|edge| view.element(edge));
            let mut found = ends.filter(|&end| levels[end] == level + 1).peekable();
            if found.peek().is_some() {
                out.each(self.level, found.map(|end| view.slot(end)));
                out.store().elements(self.flag, 0, 1).store();
            }
        }
    }
}
