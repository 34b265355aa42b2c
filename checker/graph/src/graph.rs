//! Adjacency lists with labelled edges, and shortest paths by breadth-first search.

use std::collections::VecDeque;

use foldhash::HashMap;

/// The number of a state.
pub type NodeId = u32;
/// Names a transition across states, so that fairness can ask for it to be taken.
pub type Label = u32;

/// A transition out of some state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// The state that it leads to.
    pub to: NodeId,
    /// Which transition it is.
    pub label: Label,
}

/// The edges of each node. A node that was never given any has none.
#[derive(Default)]
pub struct Graph {
    /// By node, where its edges start and how many there are.
    spans: Vec<(usize, u32)>,
    edges: Vec<Edge>,
}

impl Graph {
    /// The edges out of `node`.
    #[inline]
    pub fn edges(&self, node: NodeId) -> &[Edge] {
        let (first, count) = self.spans.get(node as usize).copied().unwrap_or((0, 0));
        &self.edges[first..][..count as usize]
    }

    /// Replaces the edges out of `node`.
    #[inline]
    pub fn set_edges(&mut self, node: NodeId, edges: &[Edge]) {
        if self.spans.len() <= node as usize {
            self.spans.resize(node as usize + 1, (0, 0));
        }
        self.spans[node as usize] = (self.edges.len(), edges.len() as u32);
        self.edges.extend_from_slice(edges);
    }

    /// Every node that may have an edge.
    pub(crate) fn nodes(&self) -> std::ops::Range<NodeId> {
        0..self.spans.len() as NodeId
    }

    /// Forgets the edges, and keeps their memory for the next search.
    pub fn clear(&mut self) {
        self.spans.clear();
        self.edges.clear();
    }

    /// The memory in use.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.spans[..]) + size_of_val(&self.edges[..])
    }

    /// A shortest path from one of `roots` to a goal, with the root at which it starts.
    pub fn shortest_path(
        &self,
        roots: &[NodeId],
        is_goal: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Vec<Edge>)> {
        self.shortest_path_within(roots, &|_| true, is_goal)
    }

    pub(crate) fn shortest_path_within(
        &self,
        roots: &[NodeId],
        is_inside: &dyn Fn(NodeId) -> bool,
        is_goal: &dyn Fn(NodeId) -> bool,
    ) -> Option<(NodeId, Vec<Edge>)> {
        let mut queue: VecDeque<NodeId> = roots.iter().copied().collect();
        let mut parents: HashMap<NodeId, Option<(NodeId, Edge)>> =
            roots.iter().map(|&root| (root, None)).collect();
        while let Some(mut node) = queue.pop_front() {
            if is_goal(node) {
                let mut path = Vec::new();
                while let Some((parent, edge)) = parents[&node] {
                    path.push(edge);
                    node = parent;
                }
                path.reverse();
                return Some((node, path));
            }
            for &edge in self.edges(node).iter().filter(|edge| is_inside(edge.to)) {
                parents.entry(edge.to).or_insert_with(|| {
                    queue.push_back(edge.to);
                    Some((node, edge))
                });
            }
        }
        None
    }
}
