//! Unbounded retries: livelock that the bound on times hides from the main search.
//!
//! The search on integers takes a state whose messages would pass the bound as one that can finish.
//! A retry that raises a timestamp on each lap always gets there. So from each such state quiescence
//! must be reachable once it is given more time. If it is not, that is only a suspicion, since it
//! might be with more time still.

use cohesim_graph::{NodeId, first_trapped};
use itertools::Itertools;

use crate::engines::bfs::UnreducedGraph;
use crate::model::fabric::Event;
use crate::model::system::System;
use crate::settings::{Halt, ResourceLimits};

/// How far a suspect is followed to learn which messages keep coming.
const STEPS_SHOWN: usize = 200;

/// The messages that keep coming in work that does not finish. The system is [`System::unwatched`].
pub fn search(system: &System, resources: ResourceLimits<'_>) -> Result<Option<Vec<String>>, Halt> {
    let is_cut =
        |graph: &mut UnreducedGraph<'_>, node| graph.is_cut(node, |it| it.kind.is_internal());
    let mut graph = UnreducedGraph::among(system, resources, &|_, _| true, &is_cut)?;
    graph.lift_time_bound();
    let mut links = Vec::new();
    let suspect = first_trapped(graph.nodes(), |node, successors| {
        graph.poll(resources)?;
        if graph.is_quiescent(node) {
            return Ok(true);
        }
        graph.internal_edges(node, &mut links);
        successors.extend(links.iter().filter_map(|link| link.to));
        Ok(false)
    })?;
    Ok(suspect.map(|node| recurring_messages(&mut graph, node)))
}

fn recurring_messages(graph: &mut UnreducedGraph<'_>, mut node: NodeId) -> Vec<String> {
    let messages = &graph.system().fabric.protocol.messages;
    let (mut links, mut names) = (Vec::new(), Vec::new());
    for _ in 0..STEPS_SHOWN {
        graph.internal_edges(node, &mut links);
        let Some(&link) = links.last() else {
            break;
        };
        if let Event::Deliver(packet) = graph.move_of(link).event {
            names.push(messages[packet.message].name.clone());
        }
        node = link.to.unwrap_or(node);
    }
    names.into_iter().duplicates().collect()
}
