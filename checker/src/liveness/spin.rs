//! "A repeated strong load comes to see a strong write when each one's scope covers the other."
//!
//! From every state in which the guessed write is done and all warps are idle, each warp repeats
//! one load. Only deliveries and the passing of time may help it to see the write. Clocks can always
//! run to the bound on times, so reaching it excuses nothing; the spin is given more time instead, and so
//! is a write that the bound cuts off.

use cohesim_protocols::{OpKind, Word};
use indexmap::IndexSet;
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

pub enum Finding {
    Ends,
    /// After this path, repeating this load never shows the write.
    Stuck(Vec<Move>, Word),
    /// The same after a write that passes the bound on times, to which no path is kept.
    StuckLater,
}

/// The system is [`System::spinning`].
pub fn search(system: &System, watch: Watch<'_>) -> Result<Finding, Halt> {
    let has_times = system.fabric.protocol.uses.time;
    let likely = |summary, witness: &Part| has_times || is_start(summary, witness);
    let wanted = |graph: &mut Labelled<'_>, node| starts_at(graph, node) || is_cut_off(graph, node);
    // Every warp spins, so one start stands for all its renamings. Only a path needs them all.
    let mut graph = Labelled::among(system, watch, &likely, &wanted)?;
    let first = starts(&graph, 0..graph.len());
    let cut_off = (0..graph.len()).filter(|&node| has_times && is_cut_off(&mut graph, node));
    let cut_off = cut_off.collect_vec();
    graph.lift_time_bound();
    if first_stuck(&mut graph, &first, watch)?.is_none() {
        let later = finish(&mut graph, &cut_off, watch)?;
        let later = starts(&graph, later.into_iter());
        return Ok(
            first_stuck(&mut graph, &later, watch)?.map_or(Finding::Ends, |_| Finding::StuckLater)
        );
    }
    drop(graph);
    let mut graph = Labelled::explore(system, watch)?;
    let first = starts(&graph, 0..graph.len());
    graph.lift_time_bound();
    let stuck = first_stuck(&mut graph, &first, watch)?;
    Ok(stuck.map_or(Finding::StuckLater, |(node, load)| {
        Finding::Stuck(graph.path_to(node), load)
    }))
}

fn is_start(summary: Summary, witness: &Part) -> bool {
    !summary.unfinished
        && !summary.at_boundary
        && matches!(witness, Part::Witness(Witness::After { .. }))
}

fn starts_at(graph: &Labelled<'_>, node: Node) -> bool {
    let witness = graph.part(node, graph.system().witness_part());
    is_start(graph.summary(node), witness)
}

fn starts(graph: &Labelled<'_>, nodes: impl Iterator<Item = Node>) -> Vec<Node> {
    nodes.filter(|&node| starts_at(graph, node)).collect()
}

/// Whether the bound on times cuts off the only operation, at its issue or later.
fn is_cut_off(graph: &mut Labelled<'_>, node: Node) -> bool {
    let system = graph.system();
    let unfinished = |warp| match graph.part(node, system.warp_part(warp)) {
        Part::Warp(warp) => warp.0.len(),
        _ => 0,
    };
    match system.fabric.warps().map(unfinished).sum() {
        0_usize => graph.is_cut(node, |route| route.kind == RouteKind::Issue),
        1 => graph.is_cut(node, |route| route.kind.is_internal()),
        _ => false,
    }
}

/// The states that `cut_off` lead to by themselves, an idle one after the issue of a write.
fn finish(
    graph: &mut Labelled<'_>,
    cut_off: &[Node],
    watch: Watch<'_>,
) -> Result<IndexSet<Node>, Halt> {
    let writes = |_: &Route, stimulus: &Stimulus| matches!(*stimulus, Stimulus::Issue(op) if Op::decode(op).class.kind.writes());
    let (mut reached, mut links) = (IndexSet::new(), Vec::new());
    for &node in cut_off {
        if graph.summary(node).unfinished {
            reached.insert(node);
        } else {
            graph.links(
                node,
                |route| route.kind == RouteKind::Issue,
                writes,
                &mut links,
            );
            reached.extend(links.iter().filter_map(|link| link.to));
        }
    }
    let mut done = 0;
    while let Some(&node) = reached.get_index(done) {
        if done % 4096 == 0 {
            graph.poll(watch)?;
        }
        graph.unaided_links(node, &mut links);
        reached.extend(links.iter().filter_map(|link| link.to));
        done += 1;
    }
    Ok(reached)
}

fn first_stuck(
    graph: &mut Labelled<'_>,
    starts: &[Node],
    watch: Watch<'_>,
) -> Result<Option<(Node, Word)>, Halt> {
    let system = graph.system();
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
