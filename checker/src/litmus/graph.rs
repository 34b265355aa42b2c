//! The states that a search has reached, with the moves between them.

use std::collections::VecDeque;
use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use foldhash::{HashMap, HashSet};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::tables::Id;

pub type NodeId = u32;

#[derive(Clone, Copy)]
pub struct Edge {
    pub to: NodeId,
    /// See [`super::world::World::label`].
    pub label: Id,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Visit {
    Waiting,
    OnPath,
    Done,
}

pub struct Node {
    start: usize,
    first_edge: usize,
    length: u16,
    edges: u16,
    /// The lessons that the reduction had learnt when it chose the edges; 0 before that.
    pub as_of: u32,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    /// By node.
    pub visits: Vec<Visit>,
    words: Vec<Id>,
    edges: Vec<Edge>,
    /// Each node with half of its hash.
    table: HashTable<(NodeId, u32)>,
}

/// A set of states that a fair run need never leave.
pub struct Trap {
    pub nodes: HashSet<NodeId>,
    /// No run at all leaves it.
    pub is_closed: bool,
}

impl Graph {
    pub fn clear(&mut self) {
        self.nodes.clear();
        self.visits.clear();
        self.words.clear();
        self.edges.clear();
        self.table.clear();
    }

    #[inline]
    pub fn state(&self, node: NodeId) -> &[Id] {
        let node = &self.nodes[node as usize];
        &self.words[node.start..][..node.length.into()]
    }

    #[inline]
    pub fn edges(&self, node: NodeId) -> &[Edge] {
        let node = &self.nodes[node as usize];
        &self.edges[node.first_edge..][..node.edges.into()]
    }

    pub fn intern(&mut self, state: &[Id]) -> NodeId {
        let half = FixedState::default().hash_one(state) as u32;
        let whole = |half: u32| u64::from(half) << 32 | u64::from(half);
        let is_same = |&(node, other): &(NodeId, u32)| {
            other == half && {
                let node = &self.nodes[node as usize];
                self.words[node.start..][..node.length.into()] == *state
            }
        };
        match (self.table).entry(whole(half), is_same, |entry| whole(entry.1)) {
            Entry::Occupied(known) => known.get().0,
            Entry::Vacant(place) => {
                let node = self.nodes.len() as NodeId;
                place.insert((node, half));
                self.nodes.push(Node {
                    start: self.words.len(),
                    first_edge: 0,
                    length: state.len() as u16,
                    edges: 0,
                    as_of: 0,
                });
                self.visits.push(Visit::Waiting);
                self.words.extend_from_slice(state);
                node
            }
        }
    }

    /// Makes every node wait for another visit, and keeps its edges.
    pub fn revisit(&mut self) {
        self.visits.fill(Visit::Waiting);
    }

    pub fn unlink(&mut self, from: NodeId) {
        self.nodes[from as usize].edges = 0;
    }

    /// A node's edges must be added one after another.
    #[inline]
    pub fn link(&mut self, from: NodeId, edge: Edge) {
        let node = &mut self.nodes[from as usize];
        if node.edges == 0 {
            node.first_edge = self.edges.len();
        }
        node.edges += 1;
        self.edges.push(edge);
    }

    pub fn bytes(&self) -> usize {
        self.nodes.capacity() * (size_of::<Node>() + size_of::<Visit>())
            + self.words.capacity() * size_of::<Id>()
            + self.edges.capacity() * size_of::<Edge>()
            + self.table.allocation_size()
    }

    /// A shortest path from one of `roots` to a goal, through nodes that are `open`.
    pub fn path(
        &self,
        roots: impl Iterator<Item = NodeId>,
        open: impl Fn(NodeId) -> bool,
        is_goal: impl Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Vec<Edge>)> {
        let mut queue: VecDeque<NodeId> = roots.collect();
        let mut came: HashMap<NodeId, Option<(NodeId, Edge)>> =
            queue.iter().map(|&root| (root, None)).collect();
        while let Some(mut node) = queue.pop_front() {
            if is_goal(node) {
                let mut edges = Vec::new();
                while let Some((from, edge)) = came[&node] {
                    edges.push(edge);
                    node = from;
                }
                edges.reverse();
                return Some((node, edges));
            }
            for &edge in self.edges(node).iter().filter(|edge| open(edge.to)) {
                came.entry(edge.to).or_insert_with(|| {
                    queue.push_back(edge.to);
                    Some((node, edge))
                });
            }
        }
        None
    }

    /// The traps, closed ones first. A run is fair if it makes each move that it keeps being able
    /// to. That can be judged only if the graph `has_every_move`; otherwise only closed traps count.
    pub fn traps(&self, has_every_move: bool) -> Vec<Trap> {
        let mut traps = Vec::new();
        let mut regions = vec![(0..self.nodes.len() as NodeId).collect::<Vec<_>>()];
        while let Some(region) = regions.pop() {
            for nodes in self.cycles_in(&region) {
                let edges = || nodes.iter().flat_map(|&node| self.edges(node));
                let inner = edges().filter(|edge| nodes.contains(&edge.to));
                let made: HashSet<Id> = inner.map(|edge| edge.label).collect();
                let is_fair = |node: &NodeId| {
                    (self.edges(*node).iter()).all(|edge| made.contains(&edge.label))
                };
                let is_closed = edges().all(|edge| nodes.contains(&edge.to));
                if is_closed || has_every_move && nodes.iter().all(is_fair) {
                    traps.push(Trap { nodes, is_closed });
                } else if has_every_move {
                    regions.push(nodes.iter().copied().filter(is_fair).collect());
                }
            }
        }
        traps.sort_by_cached_key(|trap| (!trap.is_closed, trap.nodes.iter().min().copied()));
        traps
    }

    /// The strongly connected parts of `region` that have a cycle.
    fn cycles_in(&self, region: &[NodeId]) -> Vec<HashSet<NodeId>> {
        let mut graph = DiGraph::<NodeId, ()>::new();
        let place: HashMap<_, _> =
            (region.iter().map(|&node| (node, graph.add_node(node)))).collect();
        for node in region {
            for to in (self.edges(*node).iter()).filter_map(|edge| place.get(&edge.to)) {
                graph.add_edge(place[node], *to, ());
            }
        }
        let parts = kosaraju_scc(&graph).into_iter();
        parts
            .filter(|part| part.len() > 1 || graph.contains_edge(part[0], part[0]))
            .map(|part| part.into_iter().map(|index| graph[index]).collect())
            .collect()
    }

    /// A round trip from `start` that makes every kind of move inside the trap.
    pub fn tour(&self, trap: &Trap, start: NodeId) -> Vec<Edge> {
        let inside = |node| trap.nodes.contains(&node);
        let (mut tour, mut at) = (Vec::<Edge>::new(), start);
        loop {
            let is_new =
                |edge: &&Edge| inside(edge.to) && tour.iter().all(|made| made.label != edge.label);
            let new_edge = |node| self.edges(node).iter().find(is_new).copied();
            let Some((_, path)) =
                self.path([at].into_iter(), inside, |node| new_edge(node).is_some())
            else {
                let back = self.path([at].into_iter(), inside, |node| node == start);
                tour.extend(back.into_iter().flat_map(|(_, path)| path));
                return tour;
            };
            let last = new_edge(path.last().map_or(at, |edge| edge.to));
            tour.extend(path.into_iter().chain(last));
            at = tour.last().map_or(at, |edge| edge.to);
        }
    }
}
