//! Level-synchronous breadth-first search, with a launch for each level.

use std::sync::Arc;

use super::vertices::{DIRECTION, HYBRID, LABELS, SWAPPING, Vertices, team};
use crate::builder::{Array, GRAPH, Generator, Grid, HostProgram, WorkItems};
use crate::graph::Graph;
use crate::parameters::{Parameter, Settings};
use crate::remap::{self, Arrays, Irregular, Jobs, RELOCATION, RENUMBERING, TeamLanes, View};
use crate::stream::{Distribution, Emitter, Error, Flow, Kernel, Step, Steps};

pub(crate) const BFS: Generator = Generator {
    name: "bfs",
    summary: "breadth-first search of a tree, a launch for each level: racing stores of equal values",
    parameters: &[
        Parameter::number("size", 1 << 20, [1, 1 << 28]).about("vertices"),
        Parameter::number("children", 3, [2, 1024]).about("children of each vertex"),
        GRAPH,
        DIRECTION,
        team(32),
        // The kernel writes the array that it gathers from, which rules out duplication.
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
    open: breadth_first_search,
};

const UNREACHED: u32 = u32::MAX;

struct BreadthFirstSearch {
    vertices: Vertices,
    arrays: SearchArrays,
    /// Each vertex's distance from the first vertex that has an edge, and the greatest distance.
    levels: Option<(Arc<[u32]>, u32)>,
}

#[derive(Clone, Copy)]
struct SearchArrays {
    level: Array,
    offset: Array,
    edge: Array,
    flag: Array,
}

fn breadth_first_search(settings: &Settings, mut host: HostProgram) -> Result<Steps, Error> {
    let [size, children] = settings.numbers(["size", "children"]);
    let tree = move || Graph {
        offsets: (0..=size)
            .map(|vertex| (vertex * children).min(size - 1) as u32)
            .collect(),
        columns: (1..size as u32).collect(),
    };
    let vertices = Vertices::new(settings, &host, [size, size - 1], Box::new(tree))?;
    let arrays = SearchArrays {
        level: host.in_out("level", vertices.count),
        offset: host.input("offset", vertices.count + 1),
        edge: host.input("edge", vertices.edges),
        flag: host.array("flag", 1, Distribution::Gpu(0)),
    };
    let sizes = [vertices.count, vertices.edges, 1];
    let program = BreadthFirstSearch {
        vertices,
        arrays,
        levels: None,
    };
    remap::run(settings, host, sizes, Box::new(program))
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

impl Irregular for BreadthFirstSearch {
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
        let flag = self.arrays.flag;
        [vec![flag.copy_in()], vec![flag.copy_out()]]
    }

    /// Each team scans as many vertices as it has lanes, and shares out each vertex's edges.
    fn kernel(&self, round: u64, view: View) -> Kernel {
        let (arrays, Vertices { count, team, .. }) = (self.arrays, &self.vertices);
        let (count, team) = (*count, *team);
        let (levels, _) = self.levels.clone().unwrap_or_default();
        let grid = Grid::new(self.vertices.target, count.next_multiple_of(team), 1024);
        grid.kernel("bfs level", move |items, state, out| {
            out.compute(if state.iteration == 0 { 50 } else { 0 });
            arrays.visit(&view, items, state.iteration, (&levels, round as u32), out);
            Flow::more_if(state.iteration + 1 < team.min(count - items.first / team * team))
        })
    }
}

impl SearchArrays {
    /// Each team in the warp looks at its `nth` vertex.
    fn visit(
        &self,
        view: &View,
        items: WorkItems,
        nth: u64,
        (levels, level): (&[u32], u32),
        out: &mut Emitter,
    ) {
        let teams = || {
            let all = view.teams(items).map(|team| TeamLanes {
                position: team.position * view.jobs().team as u64 + nth,
                ..team
            });
            all.filter(|team| team.position < levels.len() as u64)
        };
        view.find_jobs(teams(), out);
        out.gather(self.level, teams().map(|team| view.own(team)));
        out.wait().compute(8);
        let active = || teams().filter(|&team| levels[view.job(team)] == level);
        if active().next().is_none() {
            return;
        }
        active().for_each(|team| _ = out.span_anywhere(self.offset.at(view.place(team)), 8));
        out.load().wait();
        for iteration in 0.. {
            let edges = || active().flat_map(|team| view.references(team, iteration));
            if edges().next().is_none() {
                return;
            }
            active().for_each(|team| view.row_entries(self.edge, team, iteration, out));
            out.load().wait();
            active().for_each(|team| view.gathered_elements(self.level, 0, team, iteration, out));
            view.compute(12, edges().count(), items, out.load().wait());
            // Every lane that reaches a vertex of the next level finds it unvisited, and writes it.
            let ends = edges().filter_map(|edge| view.element(edge));
            let mut found = ends.filter(|&end| levels[end] == level + 1).peekable();
            if found.peek().is_some() {
                out.scatter(self.level, found.map(|end| view.slot(end)))
                    .store_elements(self.flag, 0, 1);
            }
        }
    }
}
