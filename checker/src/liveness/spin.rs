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
use crate::system::{Move, Part, Route, RouteKind, Stimulus, System, Witness};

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
    let mut graph = Labelled::explore(system, watch)?;
    let is_start = |&node: &Node| {
        let summary = graph.summary(node);
        !summary.unfinished
            && !summary.at_boundary
            && matches!(
                graph.part(node, system.witness_part()),
                Part::Witness(Witness::After { .. })
            )
    };
    let starts: Vec<Node> = (0..graph.len()).filter(is_start).collect();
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
            graph: &mut graph,
            load,
            links: Vec::new(),
        };
        let doomed = progress::first_doomed(&mut spin, starts.iter().copied(), watch)?;
        first = first
            .into_iter()
            .chain(doomed.map(|node| (node, load)))
            .min();
    }
    Ok(first.map(|(node, load)| (graph.path_to(node), load)))
}

struct Spin<'a, 'b> {
    graph: &'a mut Labelled<'b>,
    load: Word,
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
        let (system, load) = (self.graph.system(), self.load);
        let warp = system.warp_part(Op::decode(load).warp.into());
        let wanted =
            |route: &Route| route.source == warp || is_part_of(load, route.kind, &Stimulus::Tick);
        let cut = self.graph.links(node, wanted, &mut self.links);
        let links = self.links.iter().filter(|&&link| {
            is_part_of(
                load,
                system.routes[link.route].kind,
                self.graph.stimulus(link),
            )
        });
        // Clocks can always run to the bound, so that alone excuses nothing.
        let escapes = |route: &Route| {
            !matches!(route.kind, RouteKind::Tick | RouteKind::Elapse) || self.holds_last_time(node)
        };
        successors.extend(links.clone().filter_map(|link| link.to));
        Ok(links.into_iter().any(|link| link.sees_write) || cut.iter().any(escapes))
    }
}
