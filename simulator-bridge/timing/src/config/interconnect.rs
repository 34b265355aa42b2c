//! The interconnect as a graph, with shortest-path routing and equal-cost multipath (ECMP).

use std::ops::Range;
use std::sync::OnceLock;

use cohesim_protocols::Line;
use petgraph::algo::dijkstra;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use super::units::ServiceTime;
use crate::hash::GOLDEN_RATIO;

/// A CU, a bank or a switch. The CUs come first, in their own order.
pub(crate) type NodeId = u32;
/// One direction of a link. The other direction differs in the lowest bit.
pub(crate) type LinkId = u32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub to: NodeId,
    /// The index of the `[links]` section that declared this link.
    pub class: u32,
    /// The latency of the link plus that of the switch that it leads to.
    pub latency: u64,
    /// The time to serialise one byte, or `None` if the bandwidth is unlimited.
    pub byte_time: Option<ServiceTime>,
    /// The bytes that the link adds to each packet.
    pub overhead: u16,
    /// The power of two of bytes to which the link rounds each packet up.
    pub flit: u16,
    /// The bytes of one virtual network that may be on the link or in the switch that it leads to,
    /// or 0 for any number.
    pub window: u32,
}

/// The number of the first node of each kind of endpoint.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Endpoints {
    pub l15: NodeId,
    pub l2: NodeId,
    pub dram: NodeId,
    /// The host's node, which follows the last DRAM bank.
    pub host: NodeId,
}

#[derive(Debug)]
pub(crate) struct Interconnect {
    pub links: Vec<Link>,
    pub classes: Vec<String>,
    pub endpoints: Endpoints,
    /// The graph, whose edges have the same numbers as `links`.
    graph: DiGraph<(), ()>,
    /// For each leaf node, its one incoming link and its neighbour. Most nodes are leaves, and
    /// share their neighbour's routing table.
    only_link: Vec<Option<(LinkId, NodeId)>>,
    /// The routing table for each destination, built on first use.
    tables: Vec<OnceLock<RoutingTable>>,
}

/// For each node, the links that begin a quickest path to one destination.
#[derive(Debug)]
struct RoutingTable {
    /// For each node, the number of links, and then the link itself if there is one, or else the
    /// index of the first in `links`.
    choices: Vec<(u32, u32)>,
    links: Vec<LinkId>,
}

/// The routes from every node to one destination.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    table: &'a RoutingTable,
    /// For a leaf destination, its one link and the neighbour to which `table` leads. Any other
    /// destination has its own node here, from which no link is ever asked for.
    last: (LinkId, NodeId),
}

impl Route<'_> {
    /// Whether every line takes the same link from `at`.
    pub fn is_unique(&self, at: NodeId) -> bool {
        at == self.last.1 || self.table.choices[at as usize].0 == 1
    }

    /// The link to take from `at`. A hash of the line picks among equal paths, so that one line
    /// always takes the same path.
    #[inline(always)]
    pub fn next_link(&self, at: NodeId, line: Line) -> LinkId {
        if at == self.last.1 {
            return self.last.0;
        }
        let (count, first) = self.table.choices[at as usize];
        if count == 1 {
            return first;
        }
        // Each node hashes differently, or a second choice would repeat the first.
        let hash = line.wrapping_mul(GOLDEN_RATIO.wrapping_mul(2 * u64::from(at) + 1));
        let choice = ((hash >> 32) * u64::from(count)) >> 32;
        self.table.links[first as usize + choice as usize]
    }
}

impl Interconnect {
    pub fn new(
        nodes: NodeId,
        links: Vec<Link>,
        classes: Vec<String>,
        endpoints: Endpoints,
    ) -> Self {
        let mut graph = DiGraph::new();
        for _ in 0..nodes {
            graph.add_node(());
        }
        for (id, link) in links.iter().enumerate() {
            graph.add_edge(links[id ^ 1].to.into(), link.to.into(), ());
        }
        let only_link = |node| {
            let mut edges = graph.edges(node).map(|edge| edge.id().index() as LinkId);
            let link = edges.next().filter(|_| edges.next().is_none())?;
            Some((link ^ 1, links[link as usize].to))
        };
        Self {
            only_link: graph.node_indices().map(only_link).collect(),
            tables: (0..nodes).map(|_| OnceLock::new()).collect(),
            links,
            classes,
            endpoints,
            graph,
        }
    }

    /// Finds one of `nodes` that cannot be reached from the first of them.
    pub fn unreachable(&self, mut nodes: Range<NodeId>) -> Option<NodeId> {
        let reached = dijkstra(&self.graph, nodes.start.into(), None, |_| 1);
        nodes.find(|&node| !reached.contains_key(&NodeIndex::from(node)))
    }

    /// The unloaded time from a node to each that it reaches.
    pub fn latencies_from(&self, node: NodeId) -> impl Fn(NodeId) -> u64 + use<> {
        let latencies = dijkstra(&self.graph, node.into(), None, |edge| {
            self.links[edge.id().index()].latency
        });
        move |node| latencies[&NodeIndex::from(node)]
    }

    /// The one link that leaves a node, if it is a leaf.
    #[inline(always)]
    pub fn only_link_from(&self, node: NodeId) -> Option<LinkId> {
        self.only_link[node as usize].map(|(incoming, _)| incoming ^ 1)
    }

    pub fn node_count(&self) -> usize {
        self.tables.len()
    }

    #[inline(never)]
    pub fn route_to(&self, destination: NodeId) -> Route<'_> {
        let last = self.only_link[destination as usize].unwrap_or((0, destination));
        let goal = last.1;
        Route {
            table: self.tables[goal as usize].get_or_init(|| self.routing_table(goal)),
            last,
        }
    }

    fn routing_table(&self, destination: NodeId) -> RoutingTable {
        // Among equal latencies fewer hops win, and so no route has a loop.
        let cost = |link: usize| (self.links[link].latency << 16) + 1;
        let distance = dijkstra(&self.graph, destination.into(), None, |edge| {
            cost(edge.id().index() ^ 1)
        });
        let mut table = RoutingTable {
            choices: Vec::new(),
            links: Vec::new(),
        };
        for node in self.graph.node_indices() {
            let start = table.links.len();
            if let Some(&here) = distance.get(&node) {
                let edges = self.graph.edges(node);
                let best = edges.filter(|e| distance[&e.target()] + cost(e.id().index()) == here);
                table.links.extend(best.map(|e| e.id().index() as LinkId));
            }
            let choice = match table.links[start..] {
                [only] => {
                    table.links.pop();
                    (1, only)
                }
                ref links => (links.len() as u32, start as u32),
            };
            table.choices.push(choice);
        }
        table
    }
}
