//! PageRank and breadth-first search, on a generated graph or the user's. Both can be remapped.

use std::sync::Arc;

use super::plan::{Array, Items};
use super::{Generator, Plan, random::draw};
use crate::remap::{self, Arrays, BY_WARP, Irregular, Jobs, Remapping, View, WHOLE};
use crate::{Distribution, Error, Kernel, Parameter, Role, Step, Steps, Target, Variant};
use crate::{emitter::Emitter, graph::Graph, parameter::Settings, warp::Flow};

pub(super) const GRAPH: Parameter = Parameter::graph(
    "graph",
    "a Matrix Market file or an edge list, in place of the generated graph",
);
const DIRECTION: Parameter = Parameter::choice(
    "direction",
    "the ways in which an edge of that file leads",
    &["listed", "both"],
);

/// Jobs can be swapped only where a warp has several.
const THREAD: (&str, &str) = ("team", "1");
const THREADS: Variant = Variant::new("a thread for each vertex", &[THREAD], Role::Candidate);
const RELOCATION: Variant = Variant::new("relocation", &[("remap", "relocation")], WHOLE);
const RENUMBERING: Variant = Variant::new("renumbering", &[("remap", "renumbering")], WHOLE);
const SWAPPING: Variant = Variant::new("swapping", &[("remap", "swapping"), THREAD], BY_WARP);
const HYBRID: Variant = Variant::new("hybrid", &[("remap", "hybrid"), THREAD], WHOLE);
const LABELS: Variant = Variant::new(
    "label-assign-move",
    &[("remap", "label-assign-move"), THREAD],
    BY_WARP,
);

const fn team(default: u64) -> Parameter {
    let summary = "lanes that share the edges of a vertex, a power of two";
    Parameter::number("team", summary, default, [1, 64]).offering(&[THREADS])
}

/// A graph, whose vertices are jobs. A generated one is built at the first launch, so that a size
/// too large for the machine is refused before.
struct Vertices {
    count: u64,
    edges: u64,
    team: u64,
    target: Target,
    build: Box<dyn Fn() -> Arc<Graph> + Send>,
    jobs: Option<Arc<Jobs>>,
}

impl Vertices {
    fn new(
        settings: &Settings,
        plan: &Plan,
        [count, edges]: [u64; 2],
        generate: impl Fn() -> Graph + Send + 'static,
    ) -> Result<Self, Error> {
        let team = settings.number("team");
        if !team.is_power_of_two() {
            let cause = format!("use a power of two, such as {}", team.next_power_of_two());
            return Err(settings.refuse("team", cause));
        }
        let mut vertices = Self {
            count,
            edges,
            team,
            target: plan.target,
            build: Box::new(move || Arc::new(generate())),
            jobs: None,
        };
        if let Some(file) = settings.graph() {
            let mut graph = file.read(&plan.stop)?;
            if settings.text("direction") == "both" {
                graph = Arc::new(graph.symmetric());
            }
            (vertices.count, vertices.edges) =
                (graph.vertices() as u64, graph.columns.len() as u64);
            plan.counts.add("vertices", vertices.count);
            plan.counts.add("edges", vertices.edges);
            vertices.build = Box::new(move || Arc::clone(&graph));
        } else if edges > u32::MAX.into() {
            let cause =
                format!("{edges} edges overflow the 32-bit row offsets; use fewer rows or edges");
            return Err(settings.refuse("size", cause));
        }
        Ok(vertices)
    }

    fn jobs(&mut self) -> Arc<Jobs> {
        let jobs = || Arc::new(Jobs::of_vertices((self.build)(), self.team, &self.target));
        Arc::clone(self.jobs.get_or_insert_with(jobs))
    }
}

pub(super) const BFS: Generator = Generator {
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

pub(super) const PR: Generator = Generator {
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
