//! "A repeated strong load comes to see a strong write when each one's scope covers the other."
//!
//! From every state in which the guessed write is done and all warps are idle, each warp repeats
//! one load. Only deliveries and the passing of time may help it to see the write.

use cohesim_protocols::ir::Type;
use cohesim_protocols::{OpKind, Shape, Word};
use itertools::Itertools;

use crate::fabric::Op;
use crate::native::{Labelled, Link, Node};
use crate::options::{Halt, Watch};
use crate::progress::{self, Graph};
use crate::system::{Move, Part, Route, RouteKind, Stimulus, Summary, System, Witness};

/// The writer and the reader are all that matter: one shape for each way in which two warps of
/// `shapes` can lie apart, on one word.
pub fn pairs(shapes: &[Shape]) -> Vec<Shape> {
    let grown = shapes.iter().flat_map(|shape| {
        shape
            .dimensions()
            .map(|(key, size)| (key, size, shape.queue))
    });
    let apart = grown
        .filter(|&(key, size, _)| size > 1 && matches!(key, "gpus" | "modules" | "cus" | "warps"));
    apart
        .filter_map(|(key, _, queue)| Shape::default().with(key, 2)?.with("queue", queue))
        .unique()
        .collect()
}

/// Whether a move belongs to a spin on `load`.
pub fn is_part_of(load: Word, kind: RouteKind, stimulus: &Stimulus) -> bool {
    matches!(
        kind,
        RouteKind::Deliver | RouteKind::Tick | RouteKind::Elapse
    ) || *stimulus == Stimulus::Issue(load)
}

/// A path after which repeating the load never shows the write. The system is [`System::spinning`].
pub fn search(system: &System, watch: Watch<'_>) -> Result<Option<(Vec<Move>, Word)>, Halt> {
    // Every warp spins, so one start stands for all its renamings. Only a path needs them all.
    let mut graph = Labelled::among(system, watch, &is_start)?;
    if first_stuck(&mut graph, watch)?.is_none() {
        return Ok(None);
    }
    drop(graph);
    let mut graph = Labelled::explore(system, watch)?;
    Ok(first_stuck(&mut graph, watch)?.map(|(node, load)| (graph.path_to(node), load)))
}

fn is_start(summary: Summary, witness: &Part) -> bool {
    !summary.unfinished
        && !summary.at_boundary
        && matches!(witness, Part::Witness(Witness::After { .. }))
}

fn first_stuck(graph: &mut Labelled<'_>, watch: Watch<'_>) -> Result<Option<(Node, Word)>, Halt> {
    let system = graph.system();
    let starts: Vec<Node> = (0..graph.len())
        .filter(|&node| is_start(graph.summary(node), graph.part(node, system.witness_part())))
        .collect();
    let loads = system
        .alphabet
        .iter()
        .filter(|op| op.class.kind == OpKind::Load && system.spans_shape(op.class));
    let mut first: Option<(Node, Word)> = None;
    for (&load, warp) in loads.cartesian_product(system.fabric.warps()) {
        let load = Op {
            warp: warp as u8,
            ..load
        }
        .encode();
        let mut spin = Spin {
            graph,
            load,
            watch,
            steps: 0,
            links: Vec::new(),
        };
        let doomed = progress::first_doomed(&mut spin, starts.iter().copied(), watch)?;
        first = first
            .into_iter()
            .chain(doomed.map(|node| (node, load)))
            .min();
    }
    Ok(first)
}

struct Spin<'a, 'b> {
    graph: &'a mut Labelled<'b>,
    load: Word,
    watch: Watch<'a>,
    steps: usize,
    links: Vec<Link>,
}

impl Spin<'_, '_> {
    /// Whether a line holds the last time there is, which no clock can pass.
    fn holds_last_time(&self, node: Node) -> bool {
        let system = self.graph.system();
        let fabric = &system.fabric;
        fabric.controllers().any(|id| {
            let Part::Controller(controller) = self.graph.part(node, id) else {
                return false;
            };
            let (state, values) = fabric.line(id, controller, 0);
            let mut fields = fabric.machine(id).states[state].fields.iter().zip(values);
            id + 1 < fabric.controllers().end
                && fields
                    .any(|(field, &value)| field.ty == Type::Time && value >= system.time_bound)
        })
    }
}

impl Graph for Spin<'_, '_> {
    fn settles(&mut self, node: Node, successors: &mut Vec<Node>) -> Result<bool, Halt> {
        self.steps += 1;
        if self.steps.is_multiple_of(4096) {
            self.graph.poll(self.watch)?;
        }
        let (system, load) = (self.graph.system(), self.load);
        let warp = system.warp_part(Op::decode(load).warp.into());
        let routes =
            |route: &Route| route.source == warp || is_part_of(load, route.kind, &Stimulus::Tick);
        let wanted = |route: &Route, stimulus: &Stimulus| is_part_of(load, route.kind, stimulus);
        let cut = self.graph.links(node, routes, wanted, &mut self.links);
        // Clocks can always run to the bound, so that alone excuses nothing.
        let escapes = |route: &Route| {
            !matches!(route.kind, RouteKind::Tick | RouteKind::Elapse) || self.holds_last_time(node)
        };
        successors.extend(self.links.iter().filter_map(|link| link.to));
        Ok(self.links.iter().any(|link| link.sees_write) || cut.iter().any(escapes))
    }
}
