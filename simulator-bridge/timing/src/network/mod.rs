//! The network: it carries packets over links, and keeps the FIFO queues of ordered networks.
//!
//! Order is enforced at the receiver. Each message links to the next of its FIFO, which waits
//! there until the earlier one has been handled.

mod buffers;
mod links;

use std::collections::BTreeMap;

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Delivery, Fifo};
use foldhash::HashMap;

use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::events::Context;
use crate::events::packet::{Consumer, MemoryStage, Packet, PacketId, Phase};

use crate::stats::breakdown::Served;
use crate::stats::run::{LinkUse, Traffic};
use crate::storage::pool::Pool;
use links::Links;

/// A receiver, one of the protocol's networks, and a FIFO of that network.
type FifoKey = (u32, u32, Fifo);

/// The virtual networks that come before the protocol's own: requests to memory, and its replies.
const MEMORY_NETWORKS: usize = 2;

/// How far a packet has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The packet has crossed its last link. Its breakdown has the time of arrival, which may be in
    /// the future.
    Arrived,
    /// The packet must be woken at its breakdown's time, when it reaches its next link.
    Travelling,
    /// The packet waits for room in a switch, which will wake it.
    Waiting,
}

pub(crate) struct Network<'a> {
    binding: &'a Binding<'a>,
    links: Links<'a>,
    /// The last message of each FIFO that has any.
    fifo_tails: HashMap<FifoKey, PacketId>,
    /// The traffic of each of the protocol's messages.
    traffic: Vec<Traffic>,
}

impl<'a> Network<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        Self {
            binding,
            links: Links::new(binding, MEMORY_NETWORKS + binding.protocol.networks.len()),
            fifo_tails: HashMap::default(),
            traffic: vec![Traffic::default(); binding.protocol.messages.len()],
        }
    }

    #[inline(always)]
    fn fifo(&self, packet: &Packet) -> Option<FifoKey> {
        let event = &self.binding.events[usize::from(packet.event)];
        let fifo = event.delivery.fifo(packet.from as usize, packet.line())?;
        Some((packet.to, event.network as u32, fifo))
    }

    /// Counts a new message and gives it its place in its FIFO, unless it gets that on arrival. It does not move until
    /// [`Self::deliver`] is called.
    #[inline(always)]
    pub fn inject(&mut self, id: PacketId, context: &mut Context<'_>) {
        let packet = &context.packets[id];
        let traffic = &mut self.traffic[usize::from(packet.event) - Trigger::Message(0).index()];
        traffic.count += 1;
        traffic.bytes += u64::from(packet.bytes);
        context.credits.take_for_packet(&packet.breakdown);
        if self.binding.events[usize::from(packet.event)]
            .delivery
            .keeps_order()
        {
            self.join_fifo(id, context);
        }
    }

    #[inline(always)]
    fn join_fifo(&mut self, id: PacketId, context: &mut Context<'_>) {
        if let Some(fifo) = self.fifo(&context.packets[id])
            && let Some(tail) = self.fifo_tails.insert(fifo, id)
        {
            context.packets[tail].follower = id;
            context.packets[id].follows = true;
        }
    }

    /// Takes a handled message out of its FIFO, and gives the next one if that was waiting for it.
    pub fn leave_fifo(&mut self, id: PacketId, packets: &mut Pool<Packet>) -> Option<PacketId> {
        let next = packets[id].follower;
        if next == 0 {
            self.fifo_tails.remove(&self.fifo(&packets[id])?);
            return None;
        }
        packets[next].follows = false;
        (packets[next].phase == Phase::Behind).then_some(next)
    }

    /// A packet's virtual network. The CPU's few loads have room of their own in every switch.
    #[inline(always)]
    fn virtual_network(&self, packet: &Packet) -> Option<usize> {
        match packet.consumer {
            Consumer::Controller => {
                Some(MEMORY_NETWORKS + self.binding.events[usize::from(packet.event)].network)
            }
            Consumer::Memory(MemoryStage::Refill | MemoryStage::Reply) => Some(1),
            Consumer::Memory(_) => Some(0),
            Consumer::Warp | Consumer::CpuMemory | Consumer::Cpu => None,
        }
    }

    /// Moves a packet as far as it can go in this cycle.
    #[inline(always)]
    pub fn advance(&mut self, id: PacketId, context: &mut Context<'_>) -> Progress {
        let packet = &mut context.packets[id];
        if packet.at != packet.destination {
            let network = self.virtual_network(packet);
            packet.phase = Phase::Travelling;
            if !(self.links).cross((id, packet), network, &mut context.calendar) {
                return Progress::Waiting;
            } else if packet.at != packet.destination {
                return Progress::Travelling;
            }
        }
        packet.phase = Phase::Arrived;
        Progress::Arrived
    }

    /// Moves a message towards its controller. It next wakes at a link, or after the lookup.
    #[inline(never)]
    pub fn deliver(&mut self, id: PacketId, context: &mut Context<'_>) {
        let progress = self.advance(id, context);
        let packet = &mut context.packets[id];
        if progress == Progress::Arrived {
            let machine = self.binding.controllers[packet.to as usize].machine;
            let cache = &self.binding.machines[machine as usize];
            let latency = match (packet.is_from_above, packet.line) {
                (true, _) => cache.config.return_latency,
                (false, NO_LINE) => cache.config.fence_latency,
                (false, _) => cache.config.latency,
            };
            packet
                .breakdown
                .charge(cache.cause, context.noise.jitter(latency));
            packet.breakdown.reach(Served::L2);
            if self.binding.events[usize::from(packet.event)].delivery == Delivery::FifoOnArrival {
                self.join_fifo(id, context);
            }
        }
        if progress != Progress::Waiting {
            context.schedule_packet(id);
        }
    }

    pub fn link_usage(&self, kernel_cycles: u64) -> BTreeMap<String, LinkUse> {
        self.links.usage(kernel_cycles)
    }

    pub fn traffic(&self) -> BTreeMap<String, Traffic> {
        let names = self.binding.protocol.messages.iter().map(|it| &it.name);
        names.cloned().zip(self.traffic.iter().cloned()).collect()
    }
}
