//! The sorts of messages, which say what a view keeps of a message that names a hidden node.
//!
//! - A *kept* kind stays with its receiver. Few are ever there, whatever the number of caches.
//! - Any other kind is *piled*: its receiver shows it only if every node that it names is visible.
//! - An *echoed* kind, kept or piled, also leaves a copy with each node that its fields name.
//!
//! A wrong sort costs precision or is corrected, and never makes a proof false.

use cohesim_protocols::ControllerId;
use cohesim_protocols::ir::{MessageId, Stmt, Type};
use itertools::Itertools;

use super::names::{HIDDEN, Names, NodeSet, has};
use crate::model::fabric::Packet;

/// The most other nodes whose messages of one kind and line a cache keeps, and the most such echoes of a node.
pub const MOST_KEPT: usize = 2;

#[derive(Clone, Debug)]
pub struct Sorts {
    /// By message, whether it is kept at a cache, and whether at the home.
    kept: Vec<[bool; 2]>,
    /// By message.
    echoed: Vec<bool>,
}

impl Sorts {
    /// The sorts that keep the most. A multicast has any number of hidden receivers, so it has no echoes.
    pub fn finest(names: &Names<'_>) -> Self {
        let protocol = &names.system.fabric.protocol;
        let mut echoed = vec![true; protocol.messages.len()];
        let rules = protocol.rules();
        for stmt in rules.flat_map(|rule| rule.statements()) {
            if let &Stmt::Send {
                message,
                multicast: true,
                ..
            } = stmt
            {
                echoed[message] = false;
            }
        }
        let kept = vec![[true; 2]; echoed.len()];
        Self { kept, echoed }
    }

    pub fn is_kept(&self, names: &Names<'_>, to: ControllerId, message: MessageId) -> bool {
        self.kept[message][usize::from(to == names.home)]
    }

    /// Whether a message is taken only together with all the nodes that it names. The home asks who sent even a
    /// kept one.
    pub fn needs_guest(&self, names: &Names<'_>, to: ControllerId, message: MessageId) -> bool {
        to == names.home || !self.is_kept(names, to, message)
    }

    pub fn pile(&mut self, names: &Names<'_>, to: ControllerId, message: MessageId) {
        self.kept[message][usize::from(to == names.home)] = false;
    }

    /// Whether the packets of one kind and line that wait for `to` are more than a kept kind should have. The
    /// home keeps only a lone answer, such as an owner's data. Each hidden name counts as another node.
    pub fn is_pile<'p>(
        names: &Names<'_>,
        to: ControllerId,
        like: impl Iterator<Item = &'p Packet>,
    ) -> bool {
        let others = like.map(|it| names.named_by(it) & !names.set_of(to));
        let (blurred, visible): (Vec<_>, Vec<_>) = others
            .filter(|&it| it != 0)
            .partition(|&it| has(it, HIDDEN));
        blurred.len() + visible.iter().unique().count()
            > if to == names.home { 1 } else { MOST_KEPT }
    }

    pub fn silence(&mut self, message: MessageId) {
        self.echoed[message] = false;
    }

    /// Whether a view shows a packet among those that wait for `to`.
    pub fn shows(&self, names: &Names<'_>, to: ControllerId, packet: &Packet) -> bool {
        to != names.other
            && (self.is_kept(names, to, packet.message) || !has(names.named_by(packet), HIDDEN))
    }

    /// The nodes that have an echo of a packet. Its sender and its receiver need none.
    pub fn echoes(&self, names: &Names<'_>, to: ControllerId, packet: &Packet) -> NodeSet {
        if to == names.home || !self.echoed[packet.message] {
            return 0;
        }
        let fields = &names.system.fabric.protocol.messages[packet.message].fields;
        let nodes = (fields.iter().zip(&packet.args)).filter(|it| it.0.ty == Type::Node);
        let named = nodes.filter_map(|(_, &word)| names.named(Type::Node, word));
        let ends = names.set_of(to) | packet.sender.map_or(0, |it| names.set_of(it));
        named.fold(0, |set, node| set | 1 << node) & (!ends | 1 << HIDDEN)
    }
}
