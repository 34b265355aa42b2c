//! A state graph without symmetry reduction, built on demand from the successor tables.
//!
//! Properties that follow one warp need it, since a permutation would lose track of that warp.

use cohesim_graph::{NodeId, StateSet};

use super::levels::{LevelSearch, in_thread_pool};
use super::tables::move_set::{MoveSet, PRUNED};
use super::tables::parts::{PartEdge, PartTables, ValueId};
use crate::distributed::communicator::Communicator;
use crate::model::fabric::Event;
use crate::model::system::{Action, ActionKind, Input, Move, Part, PartId, State, Summary, System};
use crate::settings::{Halt, ResourceLimits};

/// With every lease shrunk to 1, an access takes a time or two at each level.
const SPARE_TIME: u64 = 16;

/// Stands for the state in [`UnreducedGraph::next`], which can then be queried without being added.
const NEXT: NodeId = NodeId::MAX;

/// A move of a state.
#[derive(Clone, Copy)]
pub struct UnreducedEdge {
    /// An index into the system's actions.
    pub action: usize,
    /// The move's event and the value that it writes, as in [`PartEdge::choice`].
    pub choice: u32,
    /// `None` if the witness prunes the move.
    pub to: Option<NodeId>,
    /// Whether the move reads the guessed write.
    pub sees_write: bool,
}

pub struct UnreducedGraph<'a> {
    tables: PartTables<'a>,
    /// The id of each part, by node.
    states: StateSet,
    /// Kept only by [`UnreducedGraph::explore`], whose nodes are in breadth-first order.
    parents: Vec<(NodeId, UnreducedEdge)>,
    /// The state that is being made or asked about.
    next: Vec<ValueId>,
    polls: usize,
}

impl<'a> UnreducedGraph<'a> {
    fn new(tables: PartTables<'a>) -> Self {
        Self {
            next: vec![0; tables.by_part.len()],
            tables,
            states: StateSet::default(),
            polls: 0,
            parents: Vec::new(),
        }
    }

    /// Every state. The system must have passed its safety check: failing moves are left out.
    pub fn explore(system: &'a System, resources: ResourceLimits<'_>) -> Result<Self, Halt> {
        let mut graph = Self::new(PartTables::new(system));
        graph.intern_next();
        let (mut node, mut edges) = (0, Vec::new());
        while graph.nodes().contains(&node) {
            graph.poll(resources)?;
            graph.edges(node, |_| true, |_| true, &mut edges);
            for &edge in &edges {
                if edge.to == Some(graph.parents.len() as NodeId + 1) {
                    graph.parents.push((node, edge));
                }
            }
            node += 1;
        }
        Ok(graph)
    }

    /// A graph whose first nodes are the reachable states that are `likely` by their summary and
    /// their witness, and then `wanted`, with one state for each orbit. `wanted` must add no node.
    /// Other states become nodes as [`UnreducedGraph::edges`] meets them.
    pub fn among(
        system: &'a System,
        resources: ResourceLimits<'_>,
        likely: &(dyn Fn(Summary, &Part) -> bool + Sync),
        wanted: &(dyn Fn(&mut Self, NodeId) -> bool + Sync),
    ) -> Result<Self, Halt> {
        in_thread_pool(resources, || {
            let alone = Communicator::default();
            let mut search = LevelSearch::new(system, resources, &alone)?;
            search.start()?;
            while !search.is_finished() {
                resources.check_budget(search.states())?;
                search.expand_level(false)?;
            }
            let local = &mut search.local;
            let tables = std::mem::replace(&mut local.shared.tables, PartTables::new(system));
            let (mut graph, witness) = (Self::new(tables), system.witness_part());
            let (shared, worker) = (&local.shared, &mut local.workers[0]);
            let (groups, (group, index)) = (&shared.groups, shared.groups.locations[witness]);
            for depth in 0..search.sizes.len() {
                let mut level = Vec::new();
                for shard in &local.shards {
                    for position in shard.level(depth) {
                        graph.poll(resources)?;
                        let (hash, codes) = (worker.load(shared, shard, position), &worker.codes);
                        let id = groups.all[group].tuple(codes[group])[index];
                        if likely(
                            groups.summarise(system, codes).0,
                            graph.tables.value(witness, id),
                        ) {
                            groups.decompress(codes, &mut graph.next);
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
                    groups.decompress(&worker.codes, &mut graph.next);
                    graph.intern_next();
                }
            }
            Ok(graph)
        })
    }

    /// Lets times run on past the system's bound, far enough for the work of any state to finish.
    pub fn lift_time_bound(&mut self) {
        if self.system().fabric.protocol.uses.time {
            (self.tables).set_time_bound(self.system().time_bound.saturating_add(SPARE_TIME));
        }
    }

    /// Checks the resource limits, on one call in many.
    pub fn poll(&mut self, resources: ResourceLimits<'_>) -> Result<(), Halt> {
        self.polls += 1;
        if self.polls % 4096 != 1 {
            return Ok(());
        }
        let bytes = self.states.bytes() + size_of_val(&self.parents[..]) + self.tables.bytes();
        let states = self.states.len() as u64;
        match NodeId::try_from(2 * states) {
            Ok(_) => (resources.poll(states, bytes as u64)).and(resources.check_budget(states)),
            Err(_) => Err(Halt::Refused),
        }
    }

    /// The nodes so far.
    pub fn nodes(&self) -> std::ops::Range<NodeId> {
        0..self.states.len() as NodeId
    }

    fn ids(&self, node: NodeId) -> &[ValueId] {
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

    pub fn move_of(&self, edge: UnreducedEdge) -> Move {
        let (event, picks) = self.tables.events[edge.choice as usize / 2].clone();
        Move {
            action: self.system().actions[edge.action],
            event,
            picks,
            value: (edge.choice % 2) as u8,
        }
    }

    /// A shortest path from the initial state.
    pub fn path_to(&self, node: NodeId) -> Vec<Move> {
        let before = |node: NodeId| self.parents.get(node.checked_sub(1)? as usize);
        let mut moves: Vec<Move> =
            std::iter::successors(before(node), |&&(parent, _)| before(parent))
                .map(|&(_, edge)| self.move_of(edge))
                .collect();
        moves.reverse();
        moves
    }

    /// Lists the `wanted` moves of some `actions`, and gives those actions on which a move is cut.
    pub fn edges(
        &mut self,
        node: NodeId,
        actions: impl Fn(&Action) -> bool,
        wanted: impl Fn(&Event) -> bool,
        edges: &mut Vec<UnreducedEdge>,
    ) -> Vec<Action> {
        edges.clear();
        let (summary, mut cut) = (self.summary(node), Vec::new());
        for (index, action) in self.system().actions.iter().enumerate() {
            let (source, controller) = (
                self.ids(node)[action.source],
                self.ids(node)[action.controller],
            );
            if action.is_empty_at(source) || !summary.allows(action.kind) || !actions(action) {
                continue;
            }
            let moves = self.tables.moves(index, source, controller);
            cut.extend((moves.0 & MoveSet::CUT != 0).then_some(action));
            for edge in moves.range() {
                let edge = self.tables.edges[edge];
                if wanted(&self.tables.events[edge.choice as usize / 2].0) {
                    edges.extend(self.follow(node, index, &edge));
                }
            }
        }
        cut
    }

    /// Lists the internal moves, and the passing of time if one of them may be waiting for it.
    pub fn internal_edges(&mut self, node: NodeId, edges: &mut Vec<UnreducedEdge>) {
        let is_internal = |action: &Action| action.kind.is_internal();
        if !self.edges(node, is_internal, |_| true, edges).is_empty() {
            let helps = |action: &Action| is_internal(action) || action.kind == ActionKind::Elapse;
            self.edges(node, helps, |_| true, edges);
        }
    }

    /// Whether the bound on times, or a wait for the clock, stops a move of some `actions`.
    pub fn is_cut(&mut self, node: NodeId, actions: impl Fn(&Action) -> bool) -> bool {
        !self
            .edges(node, actions, |_| false, &mut Vec::new())
            .is_empty()
    }

    /// Whether no operation is unfinished, and any new one would be taken.
    pub fn is_quiescent(&mut self, node: NodeId) -> bool {
        let (summary, actions) = (self.summary(node), &self.system().actions);
        let stalls = |(index, action): (usize, &Action)| {
            action.kind == ActionKind::Issue && {
                let [source, controller] =
                    [action.source, action.controller].map(|it| self.ids(node)[it]);
                self.tables.moves(index, source, controller).0 & MoveSet::STALLS != 0
            }
        };
        !summary.unfinished && !summary.at_boundary && !actions.iter().enumerate().any(stalls)
    }

    /// `None` if the move stalls or fails.
    fn follow(&mut self, node: NodeId, action: usize, edge: &PartEdge) -> Option<UnreducedEdge> {
        let (tables, next) = (&mut self.tables, &mut self.next);
        next.copy_from_slice(self.states.get(node));
        (edge.own.iter()).for_each(|it| next[it.part as usize] ^= it.old ^ it.new);
        let (mut highest, mut sees_write) = (0, false);
        for remote in edge.remote_inputs() {
            let remote = tables.remote_inputs[remote];
            let id = &mut next[remote.part as PartId];
            *id = tables.apply_input(remote, *id);
            highest = highest.max(*id);
            let mut inputs =
                tables.by_part[remote.part as usize].input_lists[remote.input_list as usize].iter();
            sees_write |= inputs
                .any(|input| matches!(input, Input::Access(access) if access.read == Some(1)));
        }
        (highest <= PRUNED).then(|| UnreducedEdge {
            action,
            choice: edge.choice,
            to: (highest != PRUNED).then(|| self.intern_next()),
            sees_write,
        })
    }
}
