//! The forwarding tables of a run, which give a packet's next link in one lookup.

use cohesim_protocols::Line;

use crate::config::interconnect::{Interconnect, LinkId, NodeId, Route};
use crate::storage::huge_pages::{self, HugeVec};

/// A node's part of the table. A leaf has one link for every destination, and so a mask of 0.
#[derive(Clone, Copy)]
struct Row {
    start: usize,
    mask: NodeId,
}

/// The row of the nodes for which a very large system's table has no room. Its one entry stays 0.
const NO_ROW: Row = Row { start: 0, mask: 0 };
const MOST_ENTRIES: usize = 1 << 24;

pub(super) struct Forwarding<'a> {
    interconnect: &'a Interconnect,
    rows: Vec<Row>,
    /// One more than the link from a node towards a destination. It is 0 until a packet has gone that
    /// way, and wherever the link depends on the line.
    table: HugeVec<LinkId>,
    /// The routes to each node that has been a destination.
    routes: Vec<Option<Route<'a>>>,
}

impl<'a> Forwarding<'a> {
    pub fn new(interconnect: &'a Interconnect) -> Self {
        let (nodes, mut length) = (interconnect.node_count(), NO_ROW.start + 1);
        let row = |node| {
            let (entries, mask) = match interconnect.only_link_from(node) {
                Some(_) => (1, 0),
                None if length + nodes > MOST_ENTRIES => return NO_ROW,
                None => (nodes, NodeId::MAX),
            };
            length += entries;
            Row {
                start: length - entries,
                mask,
            }
        };
        Self {
            interconnect,
            rows: (0..nodes as NodeId).map(row).collect(),
            table: huge_pages::zeros(length),
            routes: vec![None; nodes],
        }
    }

    #[inline(always)]
    pub fn next_link(&mut self, at: NodeId, destination: NodeId, line: Line) -> LinkId {
        let Row { start, mask } = self.rows[at as usize];
        let index = start + (destination & mask) as usize;
        match self.table[index] {
            0 => self.find(index, [at, destination], line),
            link => link - 1,
        }
    }

    /// Asks the route for a link, and enters that at `index` if it serves every line.
    #[cold]
    fn find(&mut self, index: usize, [at, destination]: [NodeId; 2], line: Line) -> LinkId {
        let interconnect = self.interconnect;
        let route = self.routes[destination as usize]
            .get_or_insert_with(|| interconnect.route_to(destination));
        let link = route.next_link(at, line);
        if route.is_unique(at) && index != NO_ROW.start {
            self.table[index] = link + 1;
        }
        link
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::System;

    /// A mesh has several quickest paths between its corners, among which the line chooses.
    #[test]
    fn the_table_gives_the_links_that_the_routes_do() {
        let system = System::open("tsm-mesh")
            .unwrap()
            .with([("cus", "2")])
            .unwrap();
        let interconnect = &*system.interconnect;
        let (mut forwarding, host) = (Forwarding::new(interconnect), interconnect.endpoints.host);
        let mut has_choices = false;
        for destination in (interconnect.endpoints.l2..host).step_by(5) {
            let route = interconnect.route_to(destination);
            for (mut at, line) in (0..8).flat_map(|cu| (0..8).map(move |line| (cu, line))) {
                while at != destination {
                    let link = route.next_link(at, line);
                    assert_eq!(forwarding.next_link(at, destination, line), link);
                    has_choices |= link != route.next_link(at, 0);
                    at = interconnect.links[link as usize].to;
                }
            }
        }
        assert!(has_choices);
    }
}
