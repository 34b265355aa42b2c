//! Channels: the messages in flight to one controller, in a canonical order.

use std::cmp::Ordering;

use cohesim_protocols::ir::{MessageId, Type};
use cohesim_protocols::{ControllerId, Delivery, Fifo, Line, Word};
use smallvec::SmallVec;

use super::Fabric;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Packet {
    pub message: MessageId,
    pub line: Option<Line>,
    /// Left out if neither a handler nor the network's order depends on it.
    pub sender: Option<ControllerId>,
    pub args: SmallVec<[Word; 4]>,
    /// Whether it has crossed a network that is `fifo on arrival`, and is in the queue at the far end.
    pub has_crossed: bool,
}

/// Messages on their way to one controller. Those whose order does not matter are kept sorted, so
/// that equal contents are equal channels.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Channel(pub Vec<Packet>);

impl Channel {
    pub fn push(&mut self, fabric: &Fabric, packet: Packet) {
        let place = self
            .0
            .partition_point(|waiting| fabric.precedence(waiting, &packet).is_le());
        self.0.insert(place, packet);
    }

    /// The channel once `packet`, which must be deliverable, has been taken from it.
    pub fn without(&self, packet: &Packet) -> Self {
        let (mut rest, first) = (self.clone(), self.0.iter().position(|it| it == packet));
        rest.0.remove(first.expect("the packet is in the channel"));
        rest
    }

    /// Restores the order after packets were changed in place.
    pub fn sort(&mut self, fabric: &Fabric) {
        self.0.sort_by(|a, b| fabric.precedence(a, b));
    }

    /// The positions of the distinct packets that have nothing ahead of them.
    pub fn deliverable<'a>(&'a self, fabric: &'a Fabric) -> impl Iterator<Item = usize> + 'a {
        (0..self.0.len()).filter(|&index| {
            index == 0
                || fabric
                    .precedence(&self.0[index - 1], &self.0[index])
                    .is_ne()
        })
    }
}

impl Fabric {
    /// The network of a packet and its queue there.
    pub fn fifo(&self, packet: &Packet) -> (usize, Option<Fifo>) {
        let fifo = self
            .protocol
            .delivery(packet.message)
            .fifo(packet.sender.unwrap_or(0), packet.line);
        let network = self.protocol.messages[packet.message].network;
        (network, fifo.filter(|_| !self.is_crossing(packet)))
    }

    /// Whether a packet has yet to join the queue of a network that is `fifo on arrival`. Delivering it
    /// does only that.
    pub fn is_crossing(&self, packet: &Packet) -> bool {
        self.protocol.delivery(packet.message) == Delivery::FifoOnArrival && !packet.has_crossed
    }

    /// Packets of one queue tie. Times are compared last, so that they never decide the order of
    /// packets that differ otherwise, which lets zones stand in for them.
    fn precedence(&self, a: &Packet, b: &Packet) -> Ordering {
        let fifo = self.fifo(a);
        fifo.cmp(&self.fifo(b)).then_with(|| {
            if fifo.1.is_some() {
                return Ordering::Equal;
            }
            let fields = &self.protocol.messages[a.message].fields;
            let pairs = fields.iter().zip(a.args.iter().zip(&b.args));
            let mut untimed = pairs
                .filter(|(field, _)| field.ty != Type::Time)
                .map(|(_, (a, b))| a.cmp(b));
            (a.message, a.line, a.sender)
                .cmp(&(b.message, b.line, b.sender))
                .then_with(|| {
                    untimed
                        .find(|order| order.is_ne())
                        .unwrap_or_else(|| a.args.cmp(&b.args))
                })
        })
    }

    pub fn visit_packet(&self, packet: &mut Packet, visit: &mut impl FnMut(Type, &mut Word)) {
        for (field, word) in self.protocol.messages[packet.message]
            .fields
            .iter()
            .zip(&mut packet.args)
        {
            visit(field.ty, word);
        }
    }
}
