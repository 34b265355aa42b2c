//! Eventual visibility, as reachability: a repeated strong load comes to see a strong write when each
//! one's scope covers the other.
//!
//! From every state in which the guessed write is done and all warps are idle, each warp repeats
//! one load. Only deliveries and the passing of time may help it to see the write. Clocks can always
//! run to the bound on times, so reaching it excuses nothing; the spin is given more time instead, and so
//! is a write that the bound cuts off.

use cohesim_graph::{NodeId, first_trapped};
use cohesim_protocols::{OpKind, Word};
use indexmap::IndexSet;
use itertools::Itertools;

use crate::engines::bfs::UnreducedGraph;
use crate::model::fabric::{Event, Op};
use crate::model::monitors::witness::Witness;
use crate::model::system::{Action, ActionKind, Move, Part, Summary, System};
use crate::settings::{Halt, ResourceLimits};
use crate::trace::replay::is_part_of_spin;

pub enum Finding {
    Ends,
    /// After this path, repeating this load never shows the write.
    Stuck(Vec<Move>, Word),
    /// The same after a write that passes the bound on times, to which no path is kept.
    StuckLater,
}

/// The system is [`System::spinning`].
pub fn search(system: &System, resources: ResourceLimits<'_>) -> Result<Finding, Halt> {
    let has_times = system.fabric.protocol.uses.time;
    let likely = |summary, witness: &Part| has_times || is_start(summary, witness);
    let wanted =
        |graph: &mut UnreducedGraph<'_>, node| starts_at(graph, node) || is_cut_off(graph, node);
    // Every warp spins, so one start stands for all its permutations. Only a path needs them all.
    let mut graph = UnreducedGraph::among(system, resources, &likely, &wanted)?;
    let first = starts(&graph, graph.nodes());
    let cut_off = graph
        .nodes()
        .filter(|&node| has_times && is_cut_off(&mut graph, node));
    let cut_off = cut_off.collect_vec();
    graph.lift_time_bound();
    if first_stuck(&mut graph, &first, resources)?.is_none() {
        let later = finish(&mut graph, &cut_off, resources)?;
        let later = starts(&graph, later.into_iter());
        return Ok(first_stuck(&mut graph, &later, resources)?
            .map_or(Finding::Ends, |_| Finding::StuckLater));
    }
    drop(graph);
    let mut graph = UnreducedGraph::explore(system, resources)?;
    let first = starts(&graph, graph.nodes());
    graph.lift_time_bound();
    let stuck = first_stuck(&mut graph, &first, resources)?;
    Ok(stuck.map_or(Finding::StuckLater, |(node, load)| {
        Finding::Stuck(graph.path_to(node), load)
    }))
}

fn is_start(summary: Summary, witness: &Part) -> bool {
    !summary.unfinished
        && !summary.at_boundary
        && matches!(witness, Part::Witness(Witness::After { .. }))
}

fn starts_at(graph: &UnreducedGraph<'_>, node: NodeId) -> bool {
    let witness = graph.part(node, graph.system().witness_part());
    is_start(graph.summary(node), witness)
}

fn starts(graph: &UnreducedGraph<'_>, nodes: impl Iterator<Item = NodeId>) -> Vec<NodeId> {
    nodes.filter(|&node| starts_at(graph, node)).collect()
}

/// Whether the bound on times cuts off the only operation, at its issue or later.
fn is_cut_off(graph: &mut UnreducedGraph<'_>, node: NodeId) -> bool {
    let system = graph.system();
    let unfinished = |warp| match graph.part(node, system.warp_part(warp)) {
        Part::Warp(warp) => warp.0.len(),
        _ => 0,
    };
    match system.fabric.warps().map(unfinished).sum() {
        0_usize => graph.is_cut(node, |action| action.kind == ActionKind::Issue),
        1 => graph.is_cut(node, |action| action.kind.is_internal()),
        _ => false,
    }
}

/// The states that `cut_off` lead to by themselves, an idle one after the issue of a write.
fn finish(
    graph: &mut UnreducedGraph<'_>,
    cut_off: &[NodeId],
    resources: ResourceLimits<'_>,
) -> Result<IndexSet<NodeId>, Halt> {
    let writes =
        |event: &Event| matches!(*event, Event::Issue(op) if Op::decode(op).class.kind.writes());
    let (mut reached, mut links) = (IndexSet::new(), Vec::new());
    for &node in cut_off {
        if graph.summary(node).unfinished {
            reached.insert(node);
        } else {
            graph.edges(
                node,
                |action| action.kind == ActionKind::Issue,
                writes,
                &mut links,
            );
            reached.extend(links.iter().filter_map(|link| link.to));
        }
    }
    let mut done = 0;
    while let Some(&node) = reached.get_index(done) {
        graph.poll(resources)?;
        graph.internal_edges(node, &mut links);
        reached.extend(links.iter().filter_map(|link| link.to));
        done += 1;
    }
    Ok(reached)
}

/// The first of `starts` from which some spin never sees the write, with that spin's load.
fn first_stuck(
    graph: &mut UnreducedGraph<'_>,
    starts: &[NodeId],
    resources: ResourceLimits<'_>,
) -> Result<Option<(NodeId, Word)>, Halt> {
    let system = graph.system();
    let loads = system
        .alphabet
        .iter()
        .filter(|op| op.class.kind == OpKind::Load && system.spans_shape(op.class));
    let mut first: Option<(NodeId, Word)> = None;
    let spins = loads.cartesian_product(system.configuration.active_warps());
    for load in spins
        .map(|(&load, warp)| system.fabric.issued_by(warp, load))
        .unique()
    {
        let (warp, load) = (usize::from(load.warp), load.encode());
        let (part, mut links) = (system.warp_part(warp), Vec::new());
        let may_help = |it: &Action| {
            it.source == part
                || matches!(
                    it.kind,
                    ActionKind::Deliver | ActionKind::Tick | ActionKind::Elapse
                )
        };
        let stuck = first_trapped(starts.iter().copied(), |node, successors| {
            graph.poll(resources)?;
            graph.edges(
                node,
                may_help,
                |event| is_part_of_spin(load, event),
                &mut links,
            );
            successors.extend(links.iter().filter_map(|link| link.to));
            Ok(links.iter().any(|link| link.sees_write))
        })?;
        first = first
            .into_iter()
            .chain(stuck.map(|node| (node, load)))
            .min();
    }
    Ok(first)
}
