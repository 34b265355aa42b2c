//! Nodes and their names: how a value looks once some nodes are renumbered and the rest are hidden.
//!
//! A *node* is a child of the home with all that lies beneath it. Every view is a part of one system of
//! [`NODES`] nodes, whose last stands for all the hidden ones. So each hidden unit has the same name, *other*.
//! A stored set has no bit for it, and a stored count no entry. But a set says whether it is empty.

use cohesim_protocols::ir::Type;
use cohesim_protocols::{ControllerId, Node, UnitId, Word};

use crate::model::fabric::{Event, Op, Packet};
use crate::model::system::System;

pub type NodeId = usize;
/// Nodes, one bit each.
pub type NodeSet = u8;

pub const NODES: usize = 8;
/// The one node outside a view that takes part in a step. The nodes of a view come before it.
pub const GUEST: NodeId = 6;
pub const HIDDEN: NodeId = 7;
/// The bit of a stored set that has a member, whether visible or not.
pub const INHABITED: Word = 1 << 63;

pub fn first_nodes(count: usize) -> NodeSet {
    (1 << count) - 1
}

pub fn has(set: NodeSet, node: NodeId) -> bool {
    set >> node & 1 == 1
}

/// The new number of each node.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Renaming([u8; NODES]);

impl Renaming {
    /// Each pair is an old number and a new one. The other nodes are hidden.
    pub fn new(pairs: impl IntoIterator<Item = (NodeId, NodeId)>) -> Self {
        let mut places = [HIDDEN as u8; NODES];
        (pairs.into_iter()).for_each(|(old, new)| places[old] = new as u8);
        Self(places)
    }

    pub fn keeping(nodes: NodeSet) -> Self {
        Self::new((0..HIDDEN).filter(|&it| has(nodes, it)).map(|it| (it, it)))
    }

    pub fn of(self, node: NodeId) -> NodeId {
        self.0[node].into()
    }
}

/// The nodes of a system in which each unit is one controller.
pub struct Names<'a> {
    pub system: &'a System,
    /// By node, its units from the L1s up.
    pub units: Vec<Vec<UnitId>>,
    /// By unit, its node and its index there. The home has none.
    places: Vec<Option<(NodeId, usize)>>,
    pub warps_of_a_node: usize,
    pub home: ControllerId,
    /// The name of every hidden unit.
    pub other: UnitId,
}

impl<'a> Names<'a> {
    pub fn new(system: &'a System) -> Self {
        let (fabric, mut units) = (&system.fabric, vec![Vec::new(); NODES]);
        let (all, warps_of_a_node) = (fabric.topology.units(), fabric.warps().len() / NODES);
        let home = all.len() - 1;
        let place = |unit: UnitId| {
            let node = all[unit].cus.start / fabric.l1_of(warps_of_a_node);
            units[node].push(unit);
            Some((node, units[node].len() - 1))
        };
        Self {
            system,
            places: (0..home).map(place).chain([None]).collect(),
            units,
            warps_of_a_node,
            home,
            other: home - 1,
        }
    }

    pub fn place(&self, unit: UnitId) -> Option<(NodeId, usize)> {
        self.places[unit]
    }

    pub fn node_of(&self, unit: UnitId) -> Option<NodeId> {
        self.places[unit].map(|it| it.0)
    }

    /// The set with the node of a unit, which is empty for the home.
    pub fn set_of(&self, unit: UnitId) -> NodeSet {
        self.node_of(unit).map_or(0, |node| 1 << node)
    }

    /// The units of some nodes and the home, one bit each.
    pub fn units_within(&self, nodes: NodeSet) -> u64 {
        let units = (0..=self.home).filter(|&it| self.set_of(it) & !nodes == 0);
        units.fold(0, |set, unit| set | 1 << unit)
    }

    /// The node that a name or an operation belongs to.
    pub fn named(&self, ty: Type, word: Word) -> Option<NodeId> {
        match ty {
            Type::Node => self.node_of(Node::from_word(word)?.unit),
            Type::Op => Some(usize::from(Op::decode(word).warp) / self.warps_of_a_node),
            Type::Set
            | Type::Count
            | Type::Bool
            | Type::Range(_)
            | Type::Time
            | Type::Data
            | Type::Mask => None,
        }
    }

    /// The nodes that a packet names, as its sender or in a field.
    pub fn named_by(&self, packet: &Packet) -> NodeSet {
        let fields = &self.system.fabric.protocol.messages[packet.message].fields;
        let named =
            (fields.iter().zip(&packet.args)).filter_map(|(it, &word)| self.named(it.ty, word));
        let sender = packet.sender.map_or(0, |it| self.set_of(it));
        named.fold(sender, |set, node| set | 1 << node)
    }

    pub fn unit(&self, renaming: Renaming, unit: UnitId) -> UnitId {
        (self.places[unit]).map_or(unit, |(node, index)| match renaming.of(node) {
            HIDDEN => self.other,
            new => self.units[new][index],
        })
    }

    pub fn warp(&self, renaming: Renaming, warp: usize) -> usize {
        let size = self.warps_of_a_node;
        match renaming.of(warp / size) {
            HIDDEN => HIDDEN * size,
            new => new * size + warp % size,
        }
    }

    pub fn word(&self, renaming: Renaming, ty: Type, word: Word) -> Word {
        match ty {
            Type::Node => {
                Node::from_word(word).map_or(0, |it| Node::whole(self.unit(renaming, it.unit)))
            }
            Type::Set => {
                let members = (0..=self.home).filter(|unit| word >> unit & 1 == 1);
                members.fold(word & INHABITED, |set, it| {
                    set | 1 << self.unit(renaming, it)
                }) & !(1 << self.other)
            }
            Type::Op => {
                let op = Op::decode(word);
                let warp = self.warp(renaming, op.warp.into()) as u8;
                Op { warp, ..op }.encode()
            }
            // A count has a byte for each node, and its constant in place of the hidden ones.
            Type::Count => {
                let (old, mut new) = (word.to_le_bytes(), [0; NODES]);
                (0..HIDDEN).for_each(|node| new[renaming.of(node)] = old[node]);
                new[HIDDEN] = old[HIDDEN];
                Word::from_le_bytes(new)
            }
            Type::Bool | Type::Range(_) | Type::Time | Type::Data | Type::Mask => word,
        }
    }

    /// One value from two looks at it, each of which sees some nodes, unless they disagree.
    pub fn merged(&self, ty: Type, [a, b]: [Word; 2], seen: [NodeSet; 2]) -> Option<Word> {
        let hides = |look: usize, word| self.word(Renaming::keeping(seen[look]), ty, word);
        match ty {
            Type::Set | Type::Count => (hides(1, a) == hides(0, b)).then_some(a | b),
            Type::Node | Type::Op if hides(1, a) == b => Some(a),
            Type::Node | Type::Op => (hides(0, b) == a).then_some(b),
            Type::Bool | Type::Range(_) | Type::Time | Type::Data | Type::Mask => {
                (a == b).then_some(a)
            }
        }
    }

    /// Visits the sender and the fields of a packet.
    pub fn visit_packet(&self, packet: &mut Packet, visit: &mut impl FnMut(Type, &mut Word)) {
        let mut sender = packet.sender.map_or(0, Node::whole);
        visit(Type::Node, &mut sender);
        packet.sender = Node::from_word(sender).map(|it| it.unit);
        self.system.fabric.visit_packet(packet, visit);
    }

    pub fn visit_event(&self, event: &mut Event, visit: &mut impl FnMut(Type, &mut Word)) {
        match event {
            Event::Deliver(packet) => self.visit_packet(packet, visit),
            Event::Issue(op) => visit(Type::Op, op),
            _ => {}
        }
    }

    /// The visitor that renames what it visits.
    pub fn renamer(&self, renaming: Renaming) -> impl FnMut(Type, &mut Word) {
        move |ty, word| *word = self.word(renaming, ty, *word)
    }

    pub fn packet(&self, renaming: Renaming, packet: &Packet) -> Packet {
        let mut packet = packet.clone();
        self.visit_packet(&mut packet, &mut self.renamer(renaming));
        packet
    }
}
