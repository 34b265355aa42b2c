//! Starvation under strong fairness (`--fair`): no operation stays unfinished for ever.
//!
//! A run is fair if each message or boundary step that can be taken again and again is taken again
//! and again. Warps, evictions and ticks owe nothing. So an operation starves if the states in which
//! it is unfinished have a fair cycle.
//!
//! A cycle that raises a timestamp on each lap never returns to a state. So the search is made again
//! with the states that differ only in their times taken as one. That finds every such cycle whose
//! lap fits the bounded times, but also some that no run follows, so it can only raise a suspicion.

use std::collections::BTreeMap;

use cohesim_graph::{Component, Edge, Graph, Label, NodeId, Obligations, fair_components};
use foldhash::HashMap;
use indexmap::IndexSet;
use itertools::Itertools;

use crate::engines::bfs::{UnreducedEdge, UnreducedGraph};
use crate::model::fabric::Op;
use crate::model::system::{Part, System};
use crate::report::{Failure, Kind};
use crate::settings::{Halt, ResourceLimits};
use crate::trace::narration::Narrator;
use crate::trace::replay::PlanStep;

pub enum Finding {
    Fair,
    /// A lasso, and the failure that it is.
    Starves(Vec<PlanStep>, Failure),
    /// This operation may starve while the times rise.
    Suspected(Op),
}

pub fn search(system: &System, resources: ResourceLimits<'_>) -> Result<Finding, Halt> {
    let mut graph = UnreducedGraph::explore(system, resources)?;
    let mut unfinished = BTreeMap::<Op, Vec<NodeId>>::new();
    for (node, warp) in graph.nodes().cartesian_product(system.fabric.warps()) {
        // An operation that starves becomes its warp's oldest, unless an older one starves too. With
        // an identical one beside it, one could finish unnoticed.
        if let Part::Warp(warp) = graph.part(node, system.warp_part(warp))
            && let [oldest, younger @ ..] = &warp.0[..]
            && younger.iter().all(|entry| entry.op != oldest.op)
        {
            unfinished.entry(oldest.op).or_default().push(node);
        }
    }
    let mut finding = Finding::Fair;
    for (op, nodes) in unfinished {
        let region = Region::new(&mut graph, &nodes, resources)?;
        let exact = region.quotient(&graph, Times::Kept);
        if let Some(component) = exact.first_fair() {
            let op = Narrator::new(system).op_at_l1(op);
            let message =
                format!("{op} never finishes, although every message that can be taken is");
            let plan = region.lasso(&graph, &exact, &component);
            return Ok(Finding::Starves(
                plan,
                Failure::new(Kind::Starvation, message),
            ));
        }
        if system.fabric.protocol.uses.time
            && matches!(finding, Finding::Fair)
            && region
                .quotient(&graph, Times::Ignored)
                .first_fair()
                .is_some()
        {
            finding = Finding::Suspected(op);
        }
    }
    Ok(finding)
}

/// Some states in ascending order, each with its moves.
struct Region(Vec<(NodeId, Vec<UnreducedEdge>)>);

#[derive(Clone, Copy, PartialEq)]
enum Times {
    Kept,
    Ignored,
}

/// A region as a graph of its own. Each node is the index in the region of its first state.
struct Quotient {
    graph: Graph,
    obligations: Vec<Vec<Label>>,
    /// By state of the region, the edge of each of its links that stays inside.
    edges: Vec<Vec<Option<Edge>>>,
}

impl Quotient {
    fn first_fair(&self) -> Option<Component> {
        let fair = fair_components(&self.graph, Obligations::Listed(&self.obligations));
        fair.into_iter().min_by_key(|component| component.nodes[0])
    }
}

impl Region {
    fn new(
        graph: &mut UnreducedGraph<'_>,
        nodes: &[NodeId],
        resources: ResourceLimits<'_>,
    ) -> Result<Self, Halt> {
        let mut states = Vec::new();
        for &node in nodes {
            graph.poll(resources)?;
            let mut links = Vec::new();
            let cut = graph.edges(node, |_| true, |_| true, &mut links);
            // A delivery that leaves the bounded times is owed, and can never be made here.
            if !cut.iter().any(|action| action.kind.is_internal()) {
                states.push((node, links));
            }
        }
        Ok(Self(states))
    }

    /// With times ignored, one node stands for all the states that differ only in them. It has the
    /// moves of any of those, and owes what all of them owe.
    fn quotient(&self, graph: &UnreducedGraph<'_>, times: Times) -> Quotient {
        let (system, mut firsts) = (graph.system(), HashMap::default());
        let class = |(index, (node, _)): (NodeId, &(NodeId, _))| match times {
            Times::Kept => index,
            Times::Ignored => *(firsts.entry(system.untimed(&graph.state(*node)))).or_insert(index),
        };
        let classes = (0..).zip(&self.0).map(class).collect_vec();
        let class_of = |node| Some(classes[self.0.binary_search_by_key(&node, |it| it.0).ok()?]);
        let mut labels = IndexSet::new();
        let mut merged = vec![(Vec::new(), None::<Vec<Label>>); self.0.len()];
        let mut all_edges = Vec::new();
        for ((_, links), &class) in self.0.iter().zip(&classes) {
            let (mut edges, mut owed) = (Vec::new(), Vec::new());
            for &link in links {
                let mut made = graph.move_of(link);
                if times == Times::Ignored {
                    made.event = system.fabric.untimed(&made.event);
                }
                let label = labels.insert_full((link.action, made.event)).0 as Label;
                owed.extend(made.action.kind.is_internal().then_some(label));
                edges.push(link.to.and_then(class_of).map(|to| Edge { to, label }));
            }
            let (class_edges, class_owed) = &mut merged[class as usize];
            class_edges.extend(edges.iter().flatten());
            (class_owed.get_or_insert_with(|| owed.clone())).retain(|it| owed.contains(it));
            all_edges.push(edges);
        }
        let mut quotient = Quotient {
            graph: Graph::default(),
            obligations: Vec::new(),
            edges: all_edges,
        };
        for (node, (edges, owed)) in (0..).zip(merged) {
            quotient.graph.set_edges(node, &edges);
            quotient.obligations.push(owed.unwrap_or_default());
        }
        quotient
    }

    /// A shortest path to a fair component of the exact quotient, and a fair cycle in it.
    fn lasso(
        &self,
        graph: &UnreducedGraph<'_>,
        exact: &Quotient,
        fair: &Component,
    ) -> Vec<PlanStep> {
        let mut at = fair.nodes[0];
        let stem = graph.path_to(self.0[at as usize].0).into_iter();
        let mut plan = (stem.map(PlanStep::from).chain([PlanStep::CycleStart])).collect_vec();
        for edge in fair.fair_cycle(&exact.graph, Obligations::Listed(&exact.obligations), at) {
            let mut links = self.0[at as usize].1.iter().zip(&exact.edges[at as usize]);
            let link = links.find(|(_, own)| **own == Some(edge));
            plan.extend(link.map(|(&link, _)| PlanStep::from(graph.move_of(link))));
            at = edge.to;
        }
        plan
    }
}
