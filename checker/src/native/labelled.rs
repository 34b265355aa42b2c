//! A system's states without symmetry, with what each move is. Questions about one warp need that.

use hashbrown::HashTable;

use super::group::{Group, PRUNED};
use super::tables::{Edge, Id, Tables};
use super::{Search, on_threads};
use crate::system::{
    Input, Move, Offer, Part, PartId, Route, RouteKind, Stimulus, Summary, System,
};
use crate::team::Team;
use crate::watch::{Halt, Watch};

pub type Node = usize;

/// With every lease shrunk to 1, an access takes a time or two at each level.
const SPARE_TIME: u64 = 16;

/// A move of a state.
#[derive(Clone, Copy)]
pub struct Link {
    /// An index into the system's routes.
    pub route: usize,
    /// Which stimulus it is, and which value it writes.
    pub choice: u32,
    /// `None` if it is pruned.
    pub to: Option<Node>,
    /// It reads the guessed write.
    pub sees_write: bool,
}

pub struct Labelled<'a> {
    tables: Tables<'a>,
    /// Each node's ids, end to end.
    states: Vec<Id>,
    /// Each node with half of its hash.
    nodes: HashTable<(u32, u32)>,
    /// Kept only by [`Labelled::explore`], whose nodes are in breadth-first order.
    parents: Vec<(Node, Link)>,
    next: Vec<Id>,
}

impl<'a> Labelled<'a> {
    fn new(tables: Tables<'a>) -> Self {
        Self {
            tables,
            states: Vec::new(),
            nodes: HashTable::new(),
            parents: Vec::new(),
            next: Vec::new(),
        }
    }

    /// Every state. The system must have passed its safety check: failing moves are left out.
    pub fn explore(system: &'a System, watch: Watch<'_>) -> Result<Self, Halt> {
        let mut graph = Self::new(Tables::new(system));
        graph.next = vec![0; system.roles.len()];
        graph.intern_next();
        let (mut node, mut links) = (0, Vec::new());
        while node < graph.len() {
            if node % 1024 == 0 {
                graph.poll(watch)?;
            }
            graph.links(node, |_| true, |_, _| true, &mut links);
            for &link in &links {
                if link.to == Some(graph.parents.len() + 1) {
                    graph.parents.push((node, link));
                }
            }
            node += 1;
        }
        Ok(graph)
    }

    /// The reachable states that are `likely` by their summary and their witness, and then `wanted`,
    /// one of each set that differ only in names. `wanted` must make no link. Other states become
    /// nodes as [`Labelled::links`] meets them.
    pub fn among(
        system: &'a System,
        watch: Watch<'_>,
        likely: &(dyn Fn(Summary, &Part) -> bool + Sync),
        wanted: &(dyn Fn(&mut Self, Node) -> bool + Sync),
    ) -> Result<Self, Halt> {
        on_threads(watch, || {
            let alone = Team::default();
            let mut search = Search::new(system, watch, &alone, None)?;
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
                        if position % 4096 == 0 {
                            graph.poll(watch)?;
                        }
                        let (hash, codes) = (worker.load(shared, shard, position), &worker.codes);
                        let id = bundles.all[bundle].tuple(codes[bundle])[place];
                        if likely(
                            bundles.survey(system, codes).0,
                            graph.tables.value(witness, id),
                        ) {
                            bundles.spread(codes, &mut graph.next);
                            level.extend(graph.next_is(wanted).then_some((hash, shard, position)));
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

    /// Asks about the next state as if it were a node.
    fn next_is(&mut self, wanted: impl Fn(&mut Self, Node) -> bool) -> bool {
        let (node, end) = (self.len(), self.states.len());
        self.states.extend_from_slice(&self.next);
        let answer = wanted(self, node);
        assert_eq!(self.len(), node, "a question must make no node");
        self.states.truncate(end);
        answer
    }

    /// Lets times run on past the system's bound, far enough for the work of any state to finish.
    pub fn lift_time_bound(&mut self) {
        if self.system().fabric.protocol.uses.time {
            (self.tables).rebound(self.system().time_bound.saturating_add(SPARE_TIME));
        }
    }

    pub fn poll(&self, watch: Watch<'_>) -> Result<(), Halt> {
        let bytes = size_of_val(&self.states[..])
            + size_of_val(&self.parents[..])
            + self.nodes.allocation_size()
            + self.tables.bytes();
        match u32::try_from(2 * self.len()) {
            Ok(_) => watch.poll(self.len() as u64, bytes as u64),
            Err(_) => Err(Halt::Refused),
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    fn ids(&self, node: Node) -> &[Id] {
        &self.states[node * self.next.len()..][..self.next.len()]
    }

    fn intern_next(&mut self) -> Node {
        let (half, parts) = (self.tables.hash(&self.next) as u32, self.next.len());
        let whole = |half: u32| u64::from(half) << 32 | u64::from(half);
        let is_same = |&(node, other): &(u32, u32)| {
            other == half && self.states[node as Node * parts..][..parts] == self.next
        };
        let new = self.nodes.len();
        let entry = self.nodes.entry(whole(half), is_same, |it| whole(it.1));
        let node = entry.or_insert((new as u32, half)).get().0 as Node;
        if node == new {
            self.states.extend_from_slice(&self.next);
        }
        node
    }

    pub fn system(&self) -> &'a System {
        self.tables.system
    }

    pub fn part(&self, node: Node, part: PartId) -> &Part {
        self.tables.value(part, self.ids(node)[part])
    }

    pub fn summary(&self, node: Node) -> Summary {
        let ids = self.ids(node).iter().enumerate();
        Summary::from_bits(ids.fold(0, |all, (part, &id)| {
            all | self.tables.summary_bits(part, id)
        }))
    }

    fn stimulus(&self, link: Link) -> &Stimulus {
        &self.tables.stimuli[link.choice as usize / 2]
    }

    pub fn made(&self, link: Link) -> Move {
        let offer = Offer {
            stimulus: self.stimulus(link).clone(),
            rest: None,
        };
        Move {
            route: self.system().routes[link.route],
            offer,
            value: (link.choice % 2) as u8,
        }
    }

    /// A shortest path from the initial state.
    pub fn path_to(&self, node: Node) -> Vec<Move> {
        let before = |node: Node| self.parents.get(node.checked_sub(1)?);
        let mut moves: Vec<Move> =
            std::iter::successors(before(node), |&&(parent, _)| before(parent))
                .map(|&(_, link)| self.made(link))
                .collect();
        moves.reverse();
        moves
    }

    /// Lists the `wanted` moves of some `routes`, and gives those routes on which a move is cut.
    pub fn links(
        &mut self,
        node: Node,
        routes: impl Fn(&Route) -> bool,
        wanted: impl Fn(&Route, &Stimulus) -> bool,
        links: &mut Vec<Link>,
    ) -> Vec<Route> {
        links.clear();
        let (summary, mut cut) = (self.summary(node), Vec::new());
        for (index, route) in self.system().routes.iter().enumerate() {
            let (source, controller) = (
                self.ids(node)[route.source],
                self.ids(node)[route.controller],
            );
            if route.is_empty_at(source) || !summary.allows(route.kind) || !routes(route) {
                continue;
            }
            let group = self.tables.group(index, source, controller);
            cut.extend((group.0 & Group::CUT != 0).then_some(route));
            for edge in group.range() {
                let edge = self.tables.edges[edge];
                if wanted(route, &self.tables.stimuli[edge.choice as usize / 2]) {
                    links.extend(self.follow(node, index, &edge));
                }
            }
        }
        cut
    }

    /// Lists the internal moves, and the passing of time if one of them may be waiting for it.
    pub fn unaided_links(&mut self, node: Node, links: &mut Vec<Link>) {
        let is_internal = |route: &Route| route.kind.is_internal();
        if !self.links(node, is_internal, |_, _| true, links).is_empty() {
            let helps = |route: &Route| is_internal(route) || route.kind == RouteKind::Elapse;
            self.links(node, helps, |_, _| true, links);
        }
    }

    /// Whether the bound on times, or a wait for the clock, stops a move of some `routes`.
    pub fn is_cut(&mut self, node: Node, routes: impl Fn(&Route) -> bool) -> bool {
        !self
            .links(node, routes, |_, _| false, &mut Vec::new())
            .is_empty()
    }

    /// Whether no operation is unfinished, and any new one would be taken.
    pub fn is_quiet(&mut self, node: Node) -> bool {
        let (summary, routes) = (self.summary(node), &self.system().routes);
        let refuses = |(index, route): (usize, &Route)| {
            route.kind == RouteKind::Issue && {
                let [source, controller] =
                    [route.source, route.controller].map(|it| self.ids(node)[it]);
                self.tables.group(index, source, controller).0 & Group::REFUSES != 0
            }
        };
        !summary.unfinished && !summary.at_boundary && !routes.iter().enumerate().any(refuses)
    }

    /// `None` if the move stalls or fails.
    fn follow(&mut self, node: Node, route: usize, edge: &Edge) -> Option<Link> {
        let (tables, next) = (&mut self.tables, &mut self.next);
        let ids = &self.states[node * next.len()..][..next.len()];
        next.copy_from_slice(ids);
        (edge.own.iter()).for_each(|it| next[it.part as usize] ^= it.old ^ it.new);
        let (mut highest, mut sees_write) = (0, false);
        for feed in edge.feeds() {
            let feed = tables.feeds[feed];
            let id = &mut next[feed.part as PartId];
            *id = tables.absorb(feed, *id);
            highest = highest.max(*id);
            let mut inputs = tables.columns[feed.part as usize].batches[feed.batch as usize].iter();
            sees_write |= inputs
                .any(|input| matches!(input, Input::Access(access) if access.read == Some(1)));
        }
        (highest <= PRUNED).then(|| Link {
            route,
            choice: edge.choice,
            to: (highest != PRUNED).then(|| self.intern_next()),
            sees_write,
        })
    }
}
