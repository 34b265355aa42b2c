//! The forwarding tables of a run, which give the next leg of a packet's route in one lookup.
//!
//! A *leg* is a link, or a run of links without a bandwidth. Nothing can hold a packet up within one.

use cohesim_protocols::Line;
use foldhash::HashMap;
use indexmap::IndexSet;

use crate::config::interconnect::{Interconnect, Link, LinkId, NodeId, Route};
use crate::config::units::ServiceTime;
use crate::events::server::Server;
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::table::Table;

/// The legs of single links come first, with the numbers of those links.
pub(super) type LegId = u32;

/// The hops of a route whose buffers a [`Leg`] names itself.
pub(super) const NEAR_HOPS: usize = 4;
/// The end of a run of links that ends its route, so that one leg serves many destinations.
const DESTINATION: NodeId = NodeId::MAX;

/// All that a packet needs to cross a leg, in one cache line of the simulating computer.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Leg {
    /// The bytes that each of its links has carried.
    pub bytes: u64,
    to: NodeId,
    pub latency: u32,
    overhead: u16,
    /// One less than the size of a flit.
    padding: u16,
    /// The rest is for a link that has a bandwidth.
    pub window: u32,
    pub byte_time: ServiceTime,
    pub server: Server,
    /// For each hop that has been used, the first of its buffers, of which each virtual network has one.
    pub near_buffers: [u32; NEAR_HOPS],
}

const _: () = assert!(size_of::<Leg>() == 64);

impl Leg {
    fn new(link: &Link) -> Self {
        Self {
            to: link.to,
            latency: u32::try_from(link.latency).expect("a system's delays are limited"),
            overhead: link.overhead,
            padding: link.flit - 1,
            window: link.window,
            byte_time: link.byte_time.unwrap_or_default(),
            ..Self::default()
        }
    }

    /// This leg and the `next` as one, if a packet crosses them alike.
    fn joined(self, next: Self) -> Option<Self> {
        let is_alike = (self.overhead, self.padding) == (next.overhead, next.padding);
        let latency = self.latency.checked_add(next.latency)?;
        is_alike.then_some(Self { latency, ..next })
    }

    /// The node at which a packet for `destination` leaves the leg.
    #[inline(always)]
    pub fn end(&self, destination: NodeId) -> NodeId {
        std::hint::select_unpredictable(self.to == DESTINATION, destination, self.to)
    }

    /// Counts a packet, and gives the bytes that it takes on each link.
    #[inline(always)]
    pub fn carry(&mut self, bytes: u16) -> u32 {
        let padding = u32::from(self.padding);
        let padded = (u32::from(bytes) + u32::from(self.overhead) + padding) & !padding;
        self.bytes += u64::from(padded);
        padded
    }
}

/// A node's part of the table. With a mask of 0, it has one entry for every destination.
#[derive(Clone, Copy, Default)]
struct Row {
    start: u32,
    mask: NodeId,
}

/// The row of the nodes for which a very large system's table has no room. Its one entry stays 0.
const NO_ROW: Row = Row { start: 0, mask: 0 };
const MOST_ENTRIES: usize = 1 << 24;

/// An entry of the table: a leg, and what a packet needs to know of it first. It is 0 for none.
#[derive(Clone, Copy)]
pub(super) struct Entry(u32);

impl Entry {
    const HAS_BANDWIDTH: u32 = 1;
    /// The leg is a run that reaches the destination.
    const ENDS_ROUTE: u32 = 2;

    fn new(leg: LegId, flags: u32) -> Self {
        Self((leg + 1) << 2 | flags)
    }

    #[inline(always)]
    pub fn leg(self) -> LegId {
        (self.0 >> 2) - 1
    }

    #[inline(always)]
    pub fn has_bandwidth(self) -> bool {
        self.0 & Self::HAS_BANDWIDTH != 0
    }
}

pub(super) struct Forwarding<'a> {
    interconnect: &'a Interconnect,
    pub legs: Table<Leg>,
    /// For each run: the classes of its links, its end and its latency.
    runs: IndexSet<(Vec<u32>, NodeId, u32)>,
    rows: Table<Row>,
    /// The [`Entry`] for the leg from a node towards a destination. It is 0 until a packet has gone that
    /// way, and wherever the link depends on the line.
    table: HugeVec<u32>,
    /// The routes to each node that has been a destination.
    routes: Vec<Option<Route<'a>>>,
}

impl<'a> Forwarding<'a> {
    pub fn new(interconnect: &'a Interconnect) -> Self {
        let (nodes, mut length) = (interconnect.node_count(), NO_ROW.start as usize + 1);
        let mut add_row = |entries: usize, mask| {
            let start = length as u32;
            (length + entries <= MOST_ENTRIES).then(|| {
                length += entries;
                Row { start, mask }
            })
        };
        let (mut rows, mut leaves) = (Table::new(nodes), Vec::new());
        for node in 0..nodes as NodeId {
            rows[node] = match interconnect.only_link_from(node) {
                Some(link) => {
                    leaves.push((node, &interconnect.links[link as usize]));
                    add_row(1, 0)
                }
                None => add_row(nodes, NodeId::MAX),
            }
            .unwrap_or(NO_ROW);
        }
        // Leaves whose links are alike, and may begin runs, share a whole row.
        let mut shared = HashMap::default();
        for (node, link) in leaves.into_iter().filter(|it| it.1.byte_time.is_none()) {
            let row = shared
                .entry((link.to, link.class, link.latency))
                .or_insert_with(|| add_row(nodes, NodeId::MAX));
            rows[node] = row.unwrap_or(rows[node]);
        }
        Self {
            interconnect,
            legs: Table::of(interconnect.links.iter().map(Leg::new)),
            runs: IndexSet::new(),
            rows,
            table: huge_pages::zeros(length),
            routes: vec![None; nodes],
        }
    }

    #[inline(always)]
    fn index(&self, at: NodeId, destination: NodeId) -> usize {
        let Row { start, mask } = self.rows[at];
        (start + (destination & mask)) as usize
    }

    /// The leg that is the whole route between two nodes, if the table knows that it is a run.
    #[inline(always)]
    pub fn whole_route(&self, at: NodeId, destination: NodeId) -> Option<LegId> {
        let entry = Entry(self.table[self.index(at, destination)]);
        // A leaf's row is also its siblings', which may have a route to it.
        (entry.0 & Entry::ENDS_ROUTE != 0 && at != destination).then(|| entry.leg())
    }

    #[inline(always)]
    pub fn next_leg(&mut self, at: NodeId, destination: NodeId, line: Line) -> Entry {
        match Entry(self.table[self.index(at, destination)]) {
            Entry(0) => self.find(at, destination, line),
            entry => entry,
        }
    }

    /// Asks the route for a leg, and enters that in the table if it serves every line.
    #[cold]
    fn find(&mut self, at: NodeId, destination: NodeId, line: Line) -> Entry {
        let (interconnect, index) = (self.interconnect, self.index(at, destination));
        let route = *self.routes[destination as usize]
            .get_or_insert_with(|| interconnect.route_to(destination));
        let (link, is_kept) = (
            route.next_link(at, line),
            route.is_unique(at) && index != NO_ROW.start as usize,
        );
        let entry = match interconnect.links[link as usize].byte_time {
            Some(_) => Entry::new(link, Entry::HAS_BANDWIDTH),
            None if is_kept && self.rows[at].mask != 0 => self.run_from(link, route, destination),
            None => Entry::new(link, 0),
        };
        if is_kept {
            self.table[index] = entry.0;
        }
        entry
    }

    /// The longest run of a route that begins with the link `first`.
    fn run_from(&mut self, first: LinkId, route: Route<'_>, destination: NodeId) -> Entry {
        let links = &self.interconnect.links;
        let (mut leg, mut classes) = (
            Leg::new(&links[first as usize]),
            vec![links[first as usize].class],
        );
        while leg.to != destination && route.is_unique(leg.to) {
            let next = &links[route.next_link(leg.to, 0) as usize];
            let Some(longer) = leg
                .joined(Leg::new(next))
                .filter(|_| next.byte_time.is_none())
            else {
                break;
            };
            leg = longer;
            classes.push(next.class);
        }
        if leg.to == destination {
            leg.to = DESTINATION;
        }
        let (index, is_new) = self.runs.insert_full((classes, leg.to, leg.latency));
        let id = (links.len() + index) as LegId;
        if is_new {
            self.legs.grow_to(id as usize + 1);
            self.legs[id] = leg;
        }
        Entry::new(id, u32::from(leg.to == DESTINATION) * Entry::ENDS_ROUTE)
    }

    /// The bytes that each class of link has carried.
    pub fn bytes_by_link_class(&self) -> Vec<u64> {
        let links = self
            .interconnect
            .links
            .iter()
            .map(|it| std::slice::from_ref(&it.class));
        let mut bytes = vec![0; self.interconnect.classes.len()];
        for (classes, leg) in links
            .chain(self.runs.iter().map(|it| &it.0[..]))
            .zip(self.legs.items())
        {
            classes
                .iter()
                .for_each(|&class| bytes[class as usize] += leg.bytes);
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::System;

    #[test]
    fn a_leaf_does_not_take_its_siblings_route_to_itself() {
        let system = System::open("tsm").unwrap();
        let mut forwarding = Forwarding::new(&system.interconnect);
        let leg = forwarding.next_leg(1, 0, 0).leg();
        assert_eq!(
            [2, 0].map(|cu| forwarding.whole_route(cu, 0)),
            [Some(leg), None]
        );
    }

    /// A mesh has several quickest paths between its corners, among which the line chooses.
    #[test]
    fn the_legs_take_the_time_and_carry_the_bytes_of_their_routes() {
        let system = System::open("tsm-mesh")
            .unwrap()
            .with([("cus", "2")])
            .unwrap();
        let interconnect = &*system.interconnect;
        let (mut forwarding, host) = (Forwarding::new(interconnect), interconnect.endpoints.host);
        let (mut has_choices, mut bytes) = (false, vec![0; interconnect.classes.len()]);
        for destination in (interconnect.endpoints.l2..host).step_by(5) {
            let route = interconnect.route_to(destination);
            for (mut at, line) in (0..8).flat_map(|cu| (0..8).map(move |line| (cu, line))) {
                while at != destination {
                    let id = forwarding.next_leg(at, destination, line).leg();
                    let (leg, mut latency) = (&mut forwarding.legs[id], 0);
                    leg.carry(12);
                    while at != leg.end(destination) {
                        has_choices |= route.next_link(at, line) != route.next_link(at, 0);
                        let link = &interconnect.links[route.next_link(at, line) as usize];
                        bytes[link.class as usize] += u64::from(Leg::new(link).carry(12));
                        (at, latency) = (link.to, latency + link.latency);
                    }
                    assert_eq!(u64::from(leg.latency), latency);
                }
            }
        }
        assert!(has_choices && !forwarding.runs.is_empty());
        assert_eq!(forwarding.bytes_by_link_class(), bytes);
    }
}
