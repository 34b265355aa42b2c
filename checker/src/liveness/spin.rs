//! "A repeated strong load comes to see a strong write when each one's scope covers the other."
//!
//! From every state in which the guessed write is done and all warps are idle, each warp repeats
//! one load. Only deliveries and the passing of time may help it to see the write. Clocks can always
//! run to the bound on times, so reaching it excuses nothing; the spin is given more time instead.

use cohesim_protocols::{OpKind, Word};
use itertools::Itertools;

use crate::fabric::Op;
use crate::native::{Labelled, Link, Node};
use crate::progress::{self, Graph};
use crate::system::{Move, Part, Route, RouteKind, Stimulus, Summary, System, Witness};
use crate::watch::{Halt, Watch};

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
    graph.lift_time_bound();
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
        self.graph.links(node, routes, wanted, &mut self.links);
        successors.extend(self.links.iter().filter_map(|link| link.to));
        Ok(self.links.iter().any(|link| link.sees_write))
    }
}
