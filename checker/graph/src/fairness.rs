//! Fair cycles under strong fairness, by refining strongly connected components (Emerson and Lei).
//!
//! Each state has obligations: the labels that a run must take again and again if it comes there
//! again and again. A component that takes all the obligations of its states holds a fair cycle. In
//! any other, the states with an unmet obligation are removed, and the rest is decomposed anew.

use foldhash::HashSet;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::graph::{Edge, Graph, Label, NodeId};

/// What a fair run owes to a state that it keeps visiting.
#[derive(Clone, Copy)]
pub enum Obligations<'a> {
    /// The label of each of its edges.
    EveryEdge,
    /// These labels, by node.
    Listed(&'a [Vec<Label>]),
}

impl Obligations<'_> {
    fn of(self, graph: &Graph, node: NodeId) -> Vec<Label> {
        match self {
            Self::EveryEdge => graph.edges(node).iter().map(|edge| edge.label).collect(),
            Self::Listed(labels) => labels[node as usize].clone(),
        }
    }
}

/// A strongly connected set of states that a fair run need never leave.
pub struct Component {
    /// In ascending order.
    pub nodes: Vec<NodeId>,
    /// Whether no edge leaves it, so that no run at all does.
    pub is_terminal: bool,
}

/// Every maximal fair component: the terminal ones first, and otherwise by their least node.
pub fn fair_components(graph: &Graph, obligations: Obligations<'_>) -> Vec<Component> {
    let mut fair = Vec::new();
    let mut regions = vec![graph.nodes().collect::<Vec<_>>()];
    while let Some(region) = regions.pop() {
        for nodes in cyclic_components(graph, &region) {
            let edges = || nodes.iter().flat_map(|&node| graph.edges(node));
            let stays = |edge: &Edge| nodes.binary_search(&edge.to).is_ok();
            let inner = edges().filter(|edge| stays(edge));
            let taken: HashSet<Label> = inner.map(|edge| edge.label).collect();
            let is_served =
                |node: &NodeId| (obligations.of(graph, *node).iter()).all(|it| taken.contains(it));
            let served: Vec<NodeId> = nodes.iter().copied().filter(is_served).collect();
            if served.len() == nodes.len() {
                let is_terminal = edges().all(stays);
                fair.push(Component { nodes, is_terminal });
            } else {
                regions.push(served);
            }
        }
    }
    fair.sort_by_key(|component| (!component.is_terminal, component.nodes[0]));
    fair
}

/// The strongly connected components of `region` that have a cycle. The region is sorted, and so is
/// each component.
fn cyclic_components(graph: &Graph, region: &[NodeId]) -> Vec<Vec<NodeId>> {
    let mut induced = DiGraph::<(), ()>::new();
    for (from, &node) in (0..).zip(region) {
        let targets = graph.edges(node).iter();
        let inner = targets.filter_map(|edge| region.binary_search(&edge.to).ok());
        induced.extend_with_edges(inner.map(|to| (from, to as u32)));
    }
    let mut components = kosaraju_scc(&induced);
    components.retain(|it| it.len() > 1 || induced.contains_edge(it[0], it[0]));
    let nodes = components.into_iter().map(|mut component| {
        component.sort_unstable();
        component.iter().map(|it| region[it.index()]).collect()
    });
    nodes.collect()
}

impl Component {
    /// Whether `node` is in it.
    pub fn contains(&self, node: NodeId) -> bool {
        self.nodes.binary_search(&node).is_ok()
    }

    /// A cycle through `start` that meets the obligations of every state on it.
    pub fn fair_cycle(&self, graph: &Graph, obligations: Obligations, start: NodeId) -> Vec<Edge> {
        let (mut cycle, mut at) = (Vec::<Edge>::new(), start);
        let mut owed: HashSet<Label> = obligations.of(graph, start).into_iter().collect();
        loop {
            owed.retain(|&label| cycle.iter().all(|edge| edge.label != label));
            if owed.is_empty() && at == start && !cycle.is_empty() {
                return cycle;
            }
            let is_wanted = |edge: &&Edge| match owed.is_empty() {
                true => edge.to == start,
                false => self.contains(edge.to) && owed.contains(&edge.label),
            };
            let wanted_edge = |node| graph.edges(node).iter().find(is_wanted).copied();
            let (_, mut path) = graph
                .shortest_path_within(&[at], &|it| self.contains(it), &|it| {
                    wanted_edge(it).is_some()
                })
                .expect("a fair component is strongly connected and meets its obligations");
            path.extend(wanted_edge(path.last().map_or(at, |edge| edge.to)));
            for edge in path {
                at = edge.to;
                owed.extend(obligations.of(graph, at));
                cycle.push(edge);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn graph(edges: &[&[(NodeId, Label)]]) -> Graph {
        let mut graph = Graph::default();
        for (node, edges) in (0..).zip(edges) {
            let edges: Vec<_> = edges
                .iter()
                .map(|&(to, label)| Edge { to, label })
                .collect();
            graph.set_edges(node, &edges);
        }
        graph
    }

    #[test]
    fn a_cycle_is_fair_only_if_it_avoids_the_states_whose_exit_it_never_takes() {
        // 0 and 1 alternate, as do 1 and 2; only 2 offers the exit to 3.
        let graph = graph(&[&[(1, 0)], &[(0, 1), (2, 1)], &[(1, 0), (3, 9)]]);
        let fair = fair_components(&graph, Obligations::EveryEdge);
        assert_eq!(fair.len(), 1);
        assert_eq!(
            (&fair[0].nodes[..], fair[0].is_terminal),
            (&[0, 1][..], false)
        );

        let exit_is_owed_everywhere = [vec![9], vec![9], vec![9]];
        assert!(fair_components(&graph, Obligations::Listed(&exit_is_owed_everywhere)).is_empty());
    }

    #[test]
    fn a_fair_cycle_also_meets_the_obligations_that_it_picks_up_on_the_way() {
        let graph = graph(&[&[(1, 0)], &[(0, 1), (2, 2)], &[(2, 3), (0, 4)]]);
        let fair = fair_components(&graph, Obligations::EveryEdge);
        let cycle = fair[0].fair_cycle(&graph, Obligations::EveryEdge, 0);
        let labels: HashSet<Label> = cycle.iter().map(|edge| edge.label).collect();
        assert_eq!(labels, (0..5).collect());
        assert_eq!((cycle.last().unwrap().to, fair[0].is_terminal), (0, true));
    }
}
