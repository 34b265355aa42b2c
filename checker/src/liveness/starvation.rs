//! `--fair`: no operation stays unfinished for ever under fair scheduling.
//!
//! A run is fair if each message or boundary step that can be taken again and again is taken again
//! and again. Warps, evictions and ticks owe nothing. So an operation starves if, among the states
//! in which it is unfinished, some strongly connected set takes every delivery that it enables.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::fabric::Op;
use crate::native::{Labelled, Link, Node};
use crate::options::{Halt, Watch};
use crate::system::{Move, Part, System};

/// A run in which `op` starves: `moves`, which repeat from `cycle` on.
pub struct Starvation {
    pub op: Op,
    pub moves: Vec<Move>,
    pub cycle: usize,
}

/// What fairness is owed to: a route and a stimulus.
type Duty = (usize, u32);

pub fn search(system: &System, watch: Watch<'_>) -> Result<Option<Starvation>, Halt> {
    let mut graph = Labelled::explore(system, watch)?;
    let mut unfinished: std::collections::BTreeMap<Op, Vec<Node>> = Default::default();
    for (node, warp) in (0..graph.len()).cartesian_product(system.fabric.warps()) {
        // An operation that starves becomes its warp's oldest, unless an older one starves too. With
        // an identical one beside it, one could finish unnoticed.
        if let Part::Warp(warp) = graph.part(node, system.warp_part(warp))
            && let [oldest, younger @ ..] = &warp.0[..]
            && younger.iter().all(|entry| entry.op != oldest.op)
        {
            unfinished.entry(oldest.op).or_default().push(node);
        }
    }
    for (op, nodes) in unfinished {
        let mut candidates = vec![nodes];
        while let Some(nodes) = candidates.pop() {
            watch.poll(graph.len() as u64, 200 * nodes.len() as u64)?;
            let region = Region::new(&mut graph, &nodes);
            for component in region.components() {
                match region.fair_part(&component) {
                    fair if fair.len() < component.len() => {
                        candidates.extend((!fair.is_empty()).then_some(fair))
                    }
                    _ => return Ok(Some(region.lasso(&graph, op, &component))),
                }
            }
        }
    }
    Ok(None)
}

/// Some states, each with its moves and their duties.
struct Region(HashMap<Node, Vec<(Link, Option<Duty>)>>);

impl Region {
    fn new(graph: &mut Labelled<'_>, nodes: &[Node]) -> Self {
        let routes = &graph.system().routes;
        let mut links = Vec::new();
        let mut moves = |node: Node| {
            // A delivery that leaves the bounded times is owed, and can never be made here.
            let cut = graph
                .links(node, |_| true, |_, _| true, &mut links)
                .iter()
                .any(|route| route.kind.is_internal());
            let duty = |link: Link| {
                routes[link.route]
                    .kind
                    .is_internal()
                    .then_some((link.route, link.choice / 2))
            };
            (!cut).then(|| (node, links.iter().map(|&link| (link, duty(link))).collect()))
        };
        Self(nodes.iter().filter_map(|&node| moves(node)).collect())
    }

    /// The strongly connected sets that have a cycle, each sorted, the nearest first.
    fn components(&self) -> Vec<Vec<Node>> {
        let mut graph = DiGraph::<Node, ()>::new();
        let indices: HashMap<Node, _> = self
            .0
            .keys()
            .map(|&node| (node, graph.add_node(node)))
            .collect();
        for (node, moves) in &self.0 {
            graph.extend_with_edges(
                moves
                    .iter()
                    .filter_map(|(link, _)| Some((indices[node], *indices.get(&link.to?)?))),
            );
        }
        let cyclic = kosaraju_scc(&graph)
            .into_iter()
            .filter(|set| set.len() > 1 || graph.contains_edge(set[0], set[0]));
        cyclic
            .map(|set| {
                set.into_iter()
                    .map(|index| graph[index])
                    .sorted()
                    .collect_vec()
            })
            .sorted()
            .collect()
    }

    fn inside<'a>(
        &'a self,
        node: Node,
        set: &'a [Node],
    ) -> impl Iterator<Item = (Link, Option<Duty>, Node)> {
        self.0[&node].iter().filter_map(|&(link, duty)| {
            Some((
                link,
                duty,
                link.to.filter(|to| set.binary_search(to).is_ok())?,
            ))
        })
    }

    /// The states of `set` that owe nothing that is not also done within it.
    fn fair_part(&self, set: &[Node]) -> Vec<Node> {
        let done: HashSet<Duty> = set
            .iter()
            .flat_map(|&node| self.inside(node, set))
            .filter_map(|(_, duty, _)| duty)
            .collect();
        set.iter()
            .copied()
            .filter(|node| {
                self.0[node]
                    .iter()
                    .filter_map(|(_, duty)| *duty)
                    .all(|duty| done.contains(&duty))
            })
            .collect()
    }

    /// A cycle in a fair set that does everything that its own states owe.
    fn lasso(&self, graph: &Labelled<'_>, op: Op, set: &[Node]) -> Starvation {
        let mut moves = graph.path_to(set[0]);
        let cycle = moves.len();
        let (mut at, mut owed, mut done) = (
            set[0],
            HashSet::<Duty>::default(),
            HashSet::<Duty>::default(),
        );
        loop {
            owed.extend(
                self.0[&at]
                    .iter()
                    .filter_map(|(_, duty)| *duty)
                    .filter(|duty| !done.contains(duty)),
            );
            if owed.is_empty() && at == set[0] && moves.len() > cycle {
                return Starvation { op, moves, cycle };
            }
            let is_goal = |duty: Option<Duty>, to: Node| {
                if owed.is_empty() {
                    to == set[0]
                } else {
                    duty.is_some_and(|duty| owed.contains(&duty))
                }
            };
            let (link, duty, to) = self.first_move_towards(at, set, is_goal);
            moves.push(graph.made(link));
            done.extend(duty);
            owed.retain(|duty| !done.contains(duty));
            at = to;
        }
    }

    fn first_move_towards(
        &self,
        from: Node,
        set: &[Node],
        is_goal: impl Fn(Option<Duty>, Node) -> bool,
    ) -> (Link, Option<Duty>, Node) {
        let mut queue: VecDeque<_> = self.inside(from, set).map(|first| (first, first)).collect();
        let mut seen = HashSet::from_iter([from]);
        loop {
            let (first, (_, duty, to)) = queue
                .pop_front()
                .expect("a fair set is strongly connected and does all that it owes");
            if is_goal(duty, to) {
                return first;
            }
            if seen.insert(to) {
                queue.extend(self.inside(to, set).map(|next| (first, next)));
            }
        }
    }
}
