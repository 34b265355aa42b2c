//! A system's states without symmetry, with what each move is. Questions about one warp need that.

use foldhash::fast::RandomState;
use indexmap::IndexSet;

use super::tables::{FULL, Group, Id, Miss, PRUNED, Tables};
use crate::options::{Halt, Watch};
use crate::system::{Input, Move, Offer, Part, PartId, Route, Stimulus, Summary, System};

pub type Node = usize;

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
    /// In breadth-first order.
    states: IndexSet<Box<[Id]>, RandomState>,
    parents: Vec<(Node, Link)>,
}

impl<'a> Labelled<'a> {
    /// The system must have passed its safety check: failing moves are left out.
    pub fn explore(system: &'a System, watch: Watch<'_>) -> Result<Self, Halt> {
        let initial = vec![0; system.roles.len()].into();
        let mut graph = Self {
            tables: Tables::new(system),
            states: IndexSet::from_iter([initial]),
            parents: Vec::new(),
        };
        let mut links = Vec::new();
        let mut node = 0;
        while node < graph.len() {
            if node % 1024 == 0 {
                let bytes = graph.len() * (120 + 4 * system.roles.len()) + graph.tables.bytes();
                watch.poll(graph.len() as u64, bytes as u64)?;
            }
            graph.links(node, |_| true, &mut links);
            node += 1;
        }
        Ok(graph)
    }

    pub fn len(&self) -> usize {
        self.states.len()
    }

    pub fn system(&self) -> &'a System {
        self.tables.system
    }

    pub fn part(&self, node: Node, part: PartId) -> &Part {
        self.tables.value(part, self.states[node][part])
    }

    pub fn summary(&self, node: Node) -> Summary {
        self.tables.survey(&self.states[node]).0
    }

    pub fn stimulus(&self, link: Link) -> &Stimulus {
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

    /// Lists the moves of the `wanted` routes, and gives those of them on which a move is cut.
    pub fn links(
        &mut self,
        node: Node,
        wanted: impl Fn(&Route) -> bool,
        links: &mut Vec<Link>,
    ) -> Vec<Route> {
        loop {
            links.clear();
            match self.try_links(node, &wanted, links) {
                Ok(cut) => return cut,
                Err(Miss::Group {
                    route,
                    source,
                    controller,
                }) => self.tables.fill_group(route, source, controller),
                Err(Miss::Absorb { part, id, batch }) => self.tables.fill_absorb(part, id, batch),
                Err(miss) => unreachable!("{miss:?} without symmetry"),
            }
        }
    }

    fn try_links(
        &mut self,
        node: Node,
        wanted: impl Fn(&Route) -> bool,
        links: &mut Vec<Link>,
    ) -> Result<Vec<Route>, Miss> {
        let (tables, summary, ids) = (&self.tables, self.summary(node), self.states[node].to_vec());
        let (mut next, mut cut) = (ids.clone(), Vec::new());
        for (index, lookup) in tables.lookups.iter().enumerate() {
            let (route, source, controller) = (
                lookup.route,
                ids[lookup.route.source],
                ids[lookup.route.controller],
            );
            if route.kind.is_internal() && source == 0
                || !summary.allows(route.kind)
                || !wanted(&route)
            {
                continue;
            }
            let group = Group(lookup.groups.get(source, controller).ok_or(Miss::Group {
                route: index,
                source,
                controller,
            })?);
            cut.extend((group.0 & Group::CUT != 0).then_some(route));
            for edge in &tables.edges[group.first_edge() as usize..][..group.edges()] {
                next.copy_from_slice(&ids);
                edge.own
                    .iter()
                    .for_each(|update| next[update.part as usize] ^= update.old ^ update.new);
                let (mut highest, mut sees_write) = (0, false);
                for &feed in [edge.feed]
                    .iter()
                    .chain(&tables.feeds[edge.more.0 as usize..edge.more.1 as usize])
                {
                    let update = tables.feed(feed, &ids)?;
                    next[update.part as usize] ^= update.old ^ update.new;
                    highest = highest.max(update.new);
                    let mut inputs =
                        tables.columns[feed.part as usize].batches[feed.batch as usize].iter();
                    sees_write |= inputs.any(
                        |input| matches!(input, Input::Access(access) if access.read == Some(1)),
                    );
                }
                if highest >= FULL {
                    continue;
                }
                let known = (highest != PRUNED).then(|| self.states.get_index_of(&next[..]));
                let to = known.map(|known| known.unwrap_or(self.states.len()));
                let link = Link {
                    route: index,
                    choice: edge.choice,
                    to,
                    sees_write,
                };
                if known == Some(None) {
                    self.states.insert(next[..].into());
                    self.parents.push((node, link));
                }
                links.push(link);
            }
        }
        Ok(cut)
    }
}
