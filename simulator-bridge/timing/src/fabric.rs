//! The network: a graph of links between CUs, banks and switches, and the routes through it.

use std::ops::Range;
use std::sync::OnceLock;

use cohesim_protocols::Line;
use petgraph::algo::dijkstra;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::EdgeRef;

use crate::server::Cost;

/// A CU, a bank or a switch. The CUs come first, in their own order.
pub(crate) type NodeId = u32;
/// One direction of a link. The other direction differs in the lowest bit.
pub(crate) type LinkId = u32;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub to: NodeId,
    /// Which of the file's `[links]` made it.
    pub class: u32,
    /// Its own, and that of the switch that it leads to.
    pub latency: u64,
    /// The cost of a byte, unless its bandwidth has no limit.
    pub byte: Option<Cost>,
    /// Bytes that it adds to each message.
    pub overhead: u32,
}

/// The first node of each kind of bank.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sites {
    pub l15: NodeId,
    pub l2: NodeId,
    pub dram: NodeId,
    /// It follows the last DRAM bank.
    pub host: NodeId,
}

#[derive(Debug)]
pub(crate) struct Fabric {
    pub links: Vec<Link>,
    pub classes: Vec<String>,
    pub sites: Sites,
    /// Its edges are numbered as `links` is.
    graph: DiGraph<(), ()>,
    /// The one link into a node, and its other end. Most nodes are such, and need no routes.
    only_link: Vec<Option<(LinkId, NodeId)>>,
    /// By destination, each made when it is first needed.
    routes: Vec<OnceLock<Routes>>,
}

/// For each node, the links that begin a quickest path to one destination.
#[derive(Debug)]
struct Routes {
    /// How many there are, and the link itself if there is one, or else its place in `links`.
    choices: Vec<(u32, u32)>,
    links: Vec<LinkId>,
}

/// The way to one destination from anywhere.
pub(crate) struct Approach<'a> {
    routes: &'a Routes,
    /// If the destination has only one link, that link and its other end, where `routes` lead.
    last: Option<(LinkId, NodeId)>,
}

impl Approach<'_> {
    /// The link to take from `at`. Lines spread over equally quick paths, each keeping to its own.
    #[inline(always)]
    pub fn next_link(&self, at: NodeId, line: Line) -> LinkId {
        if let Some((link, gateway)) = self.last
            && gateway == at
        {
            return link;
        }
        let (count, first) = self.routes.choices[at as usize];
        if count == 1 {
            return first;
        }
        // Each node hashes differently, or a second choice would repeat the first.
        let hash = line.wrapping_mul(0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(2 * u64::from(at) + 1));
        let choice = ((hash >> 32) * u64::from(count)) >> 32;
        self.routes.links[first as usize + choice as usize]
    }
}

impl Fabric {
    pub fn new(nodes: NodeId, links: Vec<Link>, classes: Vec<String>, sites: Sites) -> Self {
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
            routes: (0..nodes).map(|_| OnceLock::new()).collect(),
            links,
            classes,
            sites,
            graph,
        }
    }

    /// One of `nodes` that the first cannot reach.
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

    #[inline(always)]
    pub fn approach(&self, destination: NodeId) -> Approach<'_> {
        let last = self.only_link[destination as usize];
        let goal = last.map_or(destination, |(_, gateway)| gateway);
        Approach {
            routes: self.routes[goal as usize].get_or_init(|| self.routes_to(goal)),
            last,
        }
    }

    fn routes_to(&self, destination: NodeId) -> Routes {
        // Among equal latencies fewer hops win, and so no route has a loop.
        let cost = |link: usize| (self.links[link].latency << 16) + 1;
        let distance = dijkstra(&self.graph, destination.into(), None, |edge| {
            cost(edge.id().index() ^ 1)
        });
        let mut routes = Routes {
            choices: Vec::new(),
            links: Vec::new(),
        };
        for node in self.graph.node_indices() {
            let start = routes.links.len();
            if let Some(&here) = distance.get(&node) {
                let edges = self.graph.edges(node);
                let best = edges.filter(|e| distance[&e.target()] + cost(e.id().index()) == here);
                routes.links.extend(best.map(|e| e.id().index() as LinkId));
            }
            let choice = match routes.links[start..] {
                [only] => {
                    routes.links.pop();
                    (1, only)
                }
                ref links => (links.len() as u32, start as u32),
            };
            routes.choices.push(choice);
        }
        routes
    }
}
