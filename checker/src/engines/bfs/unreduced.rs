//! A state graph without symmetry reduction, built on demand from the successor tables.
//!
//! Properties that follow one warp need it, since a permutation would lose track of that warp.

use cohesim_graph::{NodeId, StateSet};

use super::group::{Group, PRUNED};
use super::tables::{Edge, Id, Tables};
use super::{Search, on_threads};
use crate::distributed::communicator::Team;
use crate::model::fabric::Event;
use crate::model::system::{Action, ActionKind, Input, Move, Part, PartId, State, Summary, System};
use crate::settings::{Halt, ResourceLimits};

/// With every lease shrunk to 1, an access takes a time or two at each level.
const SPARE_TIME: u64 = 16;

/// Stands for the state in [`UnreducedGraph::next`], so that it can be asked about without being added.
const NEXT: NodeId = NodeId::MAX;

/// A move of a state.
#[derive(Clone, Copy)]
pub struct Link {
    /// An index into the system's actions.
    pub action: usize,
    /// Which event it is, and which value it writes.
    pub choice: u32,
    /// `None` if it is pruned.
    pub to: Option<NodeId>,
    /// It reads the guessed write.
    pub sees_write: bool,
}

pub struct UnreducedGraph<'a> {
    tables: Tables<'a>,
    /// The id of each part, by node.
    states: StateSet,
    /// Kept only by [`UnreducedGraph::explore`], whose nodes are in breadth-first order.
    parents: Vec<(NodeId, Link)>,
    /// The state that is being made or asked about.
    next: Vec<Id>,
    polls: usize,
}

impl<'a> UnreducedGraph<'a> {
    fn new(tables: Tables<'a>) -> Self {
        Self {
            next: vec![0; tables.columns.len()],
            tables,
            states: StateSet::default(),
            polls: 0,
            parents: Vec::new(),
        }
    }

    /// Every state. The system must have passed its safety check: failing moves are left out.
    pub fn explore(system: &'a System, resources: ResourceLimits<'_>) -> Result<Self, Halt> {
        let mut graph = Self::new(Tables::new(system));
        graph.intern_next();
        let (mut node, mut links) = (0, Vec::new());
        while graph.nodes().contains(&node) {
            graph.poll(resources)?;
            graph.links(node, |_| true, |_| true, &mut links);
            for &link in &links {
                if link.to == Some(graph.parents.len() as NodeId + 1) {
                    graph.parents.push((node, link));
                }
            }
            node += 1;
        }
        Ok(graph)
    }

    /// The reachable states that are `likely` by their summary and their witness, and then `wanted`,
    /// one of each set that differ only in names. `wanted` must make no link. Other states become
    /// nodes as [`UnreducedGraph::links`] meets them.
    pub fn among(
        system: &'a System,
        resources: ResourceLimits<'_>,
        likely: &(dyn Fn(Summary, &Part) -> bool + Sync),
        wanted: &(dyn Fn(&mut Self, NodeId) -> bool + Sync),
    ) -> Result<Self, Halt> {
        on_threads(resources, || {
            let alone = Team::default();
            let mut search = Search::new(system, resources, &alone, None)?;
            search.start()?;
            while !search.is_finished() {
                search.expand_level(false)?;
            }
            let tables = std::mem::replace(&mut search.shared.tables, Tables::new(system));
            let (mut graph, witness) = (Self::new(tables), system.witness_part());
            let (shared, worker) = (&search.shared, &mut search.workers[0]);
            let (bundles, (bundle, place)) = (&shared.bundles, shared.bundles.seats[witness]);
            for depth in 0..search.sizes.len() {
                let mut level = Vec::new();
                for shard in &search.shards {
                    for position in shard.level(depth) {
                        graph.poll(resources)?;
                        let (hash, codes) = (worker.load(shared, shard, position), &worker.codes);
                        let id = bundles.all[bundle].tuple(codes[bundle])[place];
                        if likely(
                            bundles.survey(system, codes).0,
                            graph.tables.value(witness, id),
                        ) {
                            bundles.spread(codes, &mut graph.next);
                            level.extend(
                                wanted(&mut graph, NEXT).then_some((hash, shard, position)),
                            );
                        }
                    }
                }
                // Their order in the shards depends on the threads.
                level.sort_unstable_by_key(|state| state.0);
                for (_, shard, position) in level {
                    worker.load(shared, shard, position);
                    bundles.spread(&worker.codes, &mut graph.next);
                    graph.intern_next();
                }
            }
            Ok(graph)
        })
    }

    /// Lets times run on past the system's bound, far enough for the work of any state to finish.
    pub fn lift_time_bound(&mut self) {
        if self.system().fabric.protocol.uses.time {
            (self.tables).rebound(self.system().time_bound.saturating_add(SPARE_TIME));
        }
    }

    /// Looks at the limits, on one call in many.
    pub fn poll(&mut self, resources: ResourceLimits<'_>) -> Result<(), Halt> {
        self.polls += 1;
        if self.polls % 4096 != 1 {
            return Ok(());
        }
        let bytes = self.states.bytes() + size_of_val(&self.parents[..]) + self.tables.bytes();
        match NodeId::try_from(2 * self.states.len()) {
            Ok(_) => resources.poll(self.states.len() as u64, bytes as u64),
            Err(_) => Err(Halt::Refused),
        }
    }

    /// The nodes so far.
    pub fn nodes(&self) -> std::ops::Range<NodeId> {
        0..self.states.len() as NodeId
    }

    fn ids(&self, node: NodeId) -> &[Id] {
        match node {
            NEXT => &self.next,
            _ => self.states.get(node),
        }
    }

    fn intern_next(&mut self) -> NodeId {
        self.states.intern(&self.next)
    }

    pub fn state(&self, node: NodeId) -> State {
        let parts = 0..self.system().roles.len();
        parts.map(|part| self.part(node, part).clone()).collect()
    }

    pub fn system(&self) -> &'a System {
        self.tables.system
    }

    pub fn part(&self, node: NodeId, part: PartId) -> &Part {
        self.tables.value(part, self.ids(node)[part])
    }

    pub fn summary(&self, node: NodeId) -> Summary {
        let ids = self.ids(node).iter().enumerate();
        Summary::from_bits(ids.fold(0, |all, (part, &id)| {
            all | self.tables.summary_bits(part, id)
        }))
    }

    pub fn made(&self, link: Link) -> Move {
        Move {
            action: self.system().actions[link.action],
            event: self.tables.events[link.choice as usize / 2].clone(),
            value: (link.choice % 2) as u8,
        }
    }

    /// A shortest path from the initial state.
    pub fn path_to(&self, node: NodeId) -> Vec<Move> {
        let before = |node: NodeId| self.parents.get(node.checked_sub(1)? as usize);
        let mut moves: Vec<Move> =
            std::iter::successors(before(node), |&&(parent, _)| before(parent))
                .map(|&(_, link)| self.made(link))
                .collect();
        moves.reverse();
        moves
    }

    /// Lists the `wanted` moves of some `actions`, and gives those actions on which a move is cut.
    pub fn links(
        &mut self,
        node: NodeId,
        actions: impl Fn(&Action) -> bool,
        wanted: impl Fn(&Event) -> bool,
        links: &mut Vec<Link>,
    ) -> Vec<Action> {
        links.clear();
        let (summary, mut cut) = (self.summary(node), Vec::new());
        for (index, action) in self.system().actions.iter().enumerate() {
            let (source, controller) = (
                self.ids(node)[action.source],
                self.ids(node)[action.controller],
            );
            if action.is_empty_at(source) || !summary.allows(action.kind) || !actions(action) {
                continue;
            }
            let group = self.tables.group(index, source, controller);
            cut.extend((group.0 & Group::CUT != 0).then_some(action));
            for edge in group.range() {
                let edge = self.tables.edges[edge];
                if wanted(&self.tables.events[edge.choice as usize / 2]) {
                    links.extend(self.follow(node, index, &edge));
                }
            }
        }
        cut
    }

    /// Lists the internal moves, and the passing of time if one of them may be waiting for it.
    pub fn unaided_links(&mut self, node: NodeId, links: &mut Vec<Link>) {
        let is_internal = |action: &Action| action.kind.is_internal();
        if !self.links(node, is_internal, |_| true, links).is_empty() {
            let helps = |action: &Action| is_internal(action) || action.kind == ActionKind::Elapse;
            self.links(node, helps, |_| true, links);
        }
    }

    /// Whether the bound on times, or a wait for the clock, stops a move of some `actions`.
    pub fn is_cut(&mut self, node: NodeId, actions: impl Fn(&Action) -> bool) -> bool {
        !self
            .links(node, actions, |_| false, &mut Vec::new())
            .is_empty()
    }

    /// Whether no operation is unfinished, and any new one would be taken.
    pub fn is_quiescent(&mut self, node: NodeId) -> bool {
        let (summary, actions) = (self.summary(node), &self.system().actions);
        let refuses = |(index, action): (usize, &Action)| {
            action.kind == ActionKind::Issue && {
                let [source, controller] =
                    [action.source, action.controller].map(|it| self.ids(node)[it]);
                self.tables.group(index, source, controller).0 & Group::REFUSES != 0
            }
        };
        !summary.unfinished && !summary.at_boundary && !actions.iter().enumerate().any(refuses)
    }

    /// `None` if the move stalls or fails.
    fn follow(&mut self, node: NodeId, action: usize, edge: &Edge) -> Option<Link> {
        let (tables, next) = (&mut self.tables, &mut self.next);
        next.copy_from_slice(self.states.get(node));
        (edge.own.iter()).for_each(|it| next[it.part as usize] ^= it.old ^ it.new);
        let (mut highest, mut sees_write) = (0, false);
        for feed in edge.feeds() {
            let feed = tables.feeds[feed];
            let id = &mut next[feed.part as PartId];
            *id = tables.apply_input(feed, *id);
            highest = highest.max(*id);
            let mut inputs = tables.columns[feed.part as usize].batches[feed.batch as usize].iter();
            sees_write |= inputs
                .any(|input| matches!(input, Input::Access(access) if access.read == Some(1)));
        }
        (highest <= PRUNED).then(|| Link {
            action,
            choice: edge.choice,
            to: (highest != PRUNED).then(|| self.intern_next()),
            sees_write,
        })
    }
}
