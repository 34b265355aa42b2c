//! `--fair`: no operation stays unfinished for ever under fair scheduling.
//!
//! A run is fair if each message or boundary step that can be taken again and again is taken again
//! and again. Warps, evictions and ticks owe nothing. So an operation starves if, among the states
//! in which it is unfinished, some strongly connected set takes every delivery that it enables.
//!
//! A cycle that raises a timestamp on each lap never returns to a state. So the search is made again
//! with the states that differ only in their times taken as one. That finds every such cycle whose
//! lap fits the bounded times, but also some that no run follows, so it can only raise a suspicion.

use std::collections::VecDeque;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use crate::fabric::Op;
use crate::native::{Labelled, Link, Node};
use crate::system::{Move, Part, System};
use crate::watch::{Halt, Watch};

/// A run in which `op` starves: `moves`, which repeat from `cycle` on.
pub struct Starvation {
    pub op: Op,
    pub moves: Vec<Move>,
    pub cycle: usize,
}

pub enum Finding {
    Fair,
    Starves(Starvation),
    /// This operation may starve while the times rise.
    Suspected(Op),
}

/// What fairness is owed to: a route and a stimulus.
type Duty = (usize, u32);

pub fn search(system: &System, watch: Watch<'_>) -> Result<Finding, Halt> {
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
    let mut finding = Finding::Fair;
    for (op, nodes) in unfinished {
        let region = Region::new(&mut graph, &nodes);
        if let Some(set) = region.fair_set(&graph, watch)? {
            return Ok(Finding::Starves(region.lasso(&graph, op, &set)));
        }
        if system.fabric.protocol.uses.time
            && matches!(finding, Finding::Fair)
            && region.timeless(&graph).fair_set(&graph, watch)?.is_some()
        {
            finding = Finding::Suspected(op);
        }
    }
    Ok(finding)
}

/// Some states, each with its moves.
struct Region(HashMap<Node, Moves>);

struct Moves {
    links: Vec<(Link, Option<Duty>)>,
    /// What a fair run must do if it comes here again and again.
    owed: Vec<Duty>,
}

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
            let owed = links.iter().filter_map(|&link| duty(link)).collect();
            let links = links.iter().map(|&link| (link, duty(link))).collect();
            (!cut).then_some((node, Moves { links, owed }))
        };
        Self(nodes.iter().filter_map(|&node| moves(node)).collect())
    }

    /// The same with one state for all that differ only in their times. It has the moves of any of
    /// them, and owes what all of them owe.
    fn timeless(&self, graph: &Labelled<'_>) -> Self {
        let system = graph.system();
        let untimed = |node, id| {
            let mut part = graph.part(node, id).clone();
            system.untime(id, &mut part);
            part
        };
        let (mut firsts, mut stimuli) = (HashMap::default(), HashMap::default());
        let mut first_like = |node: Node| {
            let parts = (0..system.roles.len())
                .map(|id| untimed(node, id))
                .collect_vec();
            *firsts.entry(parts).or_insert(node)
        };
        let like: HashMap<_, _> = self
            .0
            .keys()
            .sorted()
            .map(|&node| (node, first_like(node)))
            .collect();
        let mut merged = HashMap::<Node, Moves>::default();
        for (node, moves) in &self.0 {
            let mut own = Moves {
                links: Vec::new(),
                owed: Vec::new(),
            };
            for &(link, duty) in &moves.links {
                let duty = duty.map(|(route, _)| {
                    let count = stimuli.len() as u32;
                    (
                        route,
                        *stimuli
                            .entry(system.untimed(graph.made(link).offer.stimulus))
                            .or_insert(count),
                    )
                });
                let to = link.to.and_then(|to| like.get(&to).copied());
                own.links.push((Link { to, ..link }, duty));
                own.owed.extend(duty);
            }
            match merged.get_mut(&like[node]) {
                Some(all) => {
                    all.links.extend(own.links);
                    all.owed.retain(|duty| own.owed.contains(duty));
                }
                None => _ = merged.insert(like[node], own),
            }
        }
        Self(merged)
    }

    /// A strongly connected set that does all that it owes.
    fn fair_set(&self, graph: &Labelled<'_>, watch: Watch<'_>) -> Result<Option<Vec<Node>>, Halt> {
        let mut candidates = vec![self.0.keys().copied().collect_vec()];
        while let Some(nodes) = candidates.pop() {
            watch.poll(graph.len() as u64, 200 * self.0.len() as u64)?;
            for component in self.components(&nodes) {
                let fair = self.fair_part(&component);
                if fair.len() == component.len() {
                    return Ok(Some(component));
                }
                candidates.extend((!fair.is_empty()).then_some(fair));
            }
        }
        Ok(None)
    }

    /// The strongly connected sets among `nodes` that have a cycle, each sorted, the nearest first.
    fn components(&self, nodes: &[Node]) -> Vec<Vec<Node>> {
        let mut graph = DiGraph::<Node, ()>::new();
        let indices: HashMap<Node, _> = nodes
            .iter()
            .map(|&node| (node, graph.add_node(node)))
            .collect();
        for node in nodes {
            graph.extend_with_edges(
                self.0[node]
                    .links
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
        self.0[&node].links.iter().filter_map(|&(link, duty)| {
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
            .filter(|node| self.0[node].owed.iter().all(|duty| done.contains(duty)))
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
            owed.extend(self.0[&at].owed.iter().filter(|duty| !done.contains(duty)));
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
