//! What PageRank and breadth-first search share: a generated graph or the user's, whose vertices
//! are the jobs that are remapped.

use std::sync::Arc;

use crate::builder::HostProgram;
use crate::graph::Graph;
use crate::parameters::{Parameter, Settings, Variant, choice_names};
use crate::remap::{BY_WARP, Jobs, WHOLE};
use crate::stream::{Error, Target};

const BOTH_WAYS: [(&str, bool); 2] = [("listed", false), ("both", true)];
pub(super) const DIRECTION: Parameter = Parameter::choice("direction", &choice_names(&BOTH_WAYS))
    .about("the ways in which an edge of that file leads");

/// Swapping needs several jobs in a warp, so those variants give each vertex one thread.
const THREAD: (&str, &str) = ("team", "1");
const THREADS: Variant = Variant::candidate("a thread for each vertex", &[THREAD]);
pub(super) const SWAPPING: Variant =
    Variant::new("swapping", &[("remap", "swapping"), THREAD], BY_WARP);
pub(super) const HYBRID: Variant = Variant::new("hybrid", &[("remap", "hybrid"), THREAD], WHOLE);
pub(super) const LABELS: Variant = Variant::new(
    "label-assign-move",
    &[("remap", "label-assign-move"), THREAD],
    BY_WARP,
);

pub(super) const fn team(default: u64) -> Parameter {
    let summary = "lanes that share the edges of a vertex, a power of two";
    Parameter::number("team", default, [1, 64])
        .about(summary)
        .offering(&[THREADS])
}

/// A graph whose vertices are jobs. A generated graph is built at the first launch, so that a size
/// too large for the simulated system is refused before that work.
pub(super) struct Vertices {
    pub count: u64,
    pub edges: u64,
    pub team: u64,
    pub target: Target,
    build: Box<dyn Fn() -> Arc<Graph> + Send>,
    jobs: Option<Arc<Jobs>>,
}

impl Vertices {
    pub fn new(
        settings: &Settings,
        host: &HostProgram,
        [count, edges]: [u64; 2],
        generate: Box<dyn Fn() -> Graph + Send>,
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
            target: host.target,
            build: Box::new(move || Arc::new(generate())),
            jobs: None,
        };
        if let Some(file) = settings.graph() {
            let mut graph = file.read(&host.stop)?;
            if settings.choice("direction", &BOTH_WAYS) {
                graph = Arc::new(graph.symmetric());
            }
            (vertices.count, vertices.edges) =
                (graph.vertices() as u64, graph.columns.len() as u64);
            host.counts.add("vertices", vertices.count);
            host.counts.add("edges", vertices.edges);
            vertices.build = Box::new(move || Arc::clone(&graph));
        } else if edges > u32::MAX.into() {
            let cause =
                format!("{edges} edges overflow the 32-bit row offsets; use fewer rows or edges");
            return Err(settings.refuse("size", cause));
        }
        Ok(vertices)
    }

    pub fn jobs(&mut self) -> Arc<Jobs> {
        let jobs = || Arc::new(Jobs::of_vertices((self.build)(), self.team, &self.target));
        Arc::clone(self.jobs.get_or_insert_with(jobs))
    }
}
