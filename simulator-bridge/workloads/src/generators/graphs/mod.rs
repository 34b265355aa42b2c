//! PageRank and breadth-first search, on a generated graph or the user's. Both can be remapped.

mod rank;
mod search;

use std::sync::Arc;

pub(super) use rank::PR;
pub(super) use search::BFS;

use super::Plan;
use crate::remap::{BY_WARP, Jobs, WHOLE};
use crate::{Error, Parameter, Role, Target, Variant, graph::Graph, parameter::Settings};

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
