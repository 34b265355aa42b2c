//! Links with store-and-forward switching: each serialises packets in order of arrival.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::buffers::Buffer;
use crate::binding::Binding;
use crate::config::interconnect::{Link, NodeId, Route};
use crate::config::units::ServiceTime;
use crate::events::Wakeup;
use crate::events::calendar::Calendar;
use crate::events::packet::{Consumer, MemoryStage, Packet, PacketId};
use crate::events::server::Server;
use crate::stats::breakdown::Cause;
use crate::stats::run::{LinkUse, TrafficClass};
use crate::storage::pool::Pool;

/// The virtual networks that come before the protocol's own: requests to memory, and its replies.
const MEMORY_NETWORKS: usize = 2;

/// What every packet needs to know of one direction of a link. It is small, so that those of all links
/// stay in the simulating computer's cache.
#[derive(Clone, Copy)]
struct Hop {
    to: NodeId,
    latency: u32,
    overhead: u16,
    flit: u16,
    /// One more than the class of the link, or `None` if it has a bandwidth and so a [`Queue`].
    unlimited: Option<NonZeroU32>,
}

impl Hop {
    fn new(link: &Link) -> Self {
        Self {
            to: link.to,
            latency: u32::try_from(link.latency).expect("a system's delays are limited"),
            overhead: link.overhead,
            flit: link.flit,
            unlimited: NonZeroU32::new(link.class + 1).filter(|_| link.byte_time.is_none()),
        }
    }

    /// The bytes that a packet takes on the link.
    #[inline(always)]
    fn padded(&self, bytes: u16) -> u32 {
        let padding = u32::from(self.flit) - 1;
        (u32::from(bytes) + u32::from(self.overhead) + padding) & !padding
    }
}

/// The state of one direction of a link that has a bandwidth.
#[repr(align(64))]
struct Queue {
    byte_time: ServiceTime,
    window: u32,
    bytes: u64,
    server: Server,
    /// The buffer of each virtual channel that has been used, and otherwise 0.
    channels: Vec<u32>,
}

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

pub(super) struct Links<'a> {
    binding: &'a Binding<'a>,
    hops: Vec<Hop>,
    queues: Vec<Queue>,
    /// The bytes that each class of link without a bandwidth has carried.
    unlimited_bytes: Vec<u64>,
    /// The routes to each node that has been a destination.
    routes: Vec<Option<Route<'a>>>,
    buffers: Pool<Buffer>,
    virtual_networks: usize,
    /// The bytes of each class that the links with a bandwidth have carried.
    by_class: [u64; TrafficClass::ALL.len()],
}

impl<'a> Links<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        let links = binding.interconnect.links.iter();
        let queue = |link: &Link| Queue {
            byte_time: link.byte_time.unwrap_or_default(),
            window: link.window,
            bytes: 0,
            server: Server::default(),
            channels: Vec::new(),
        };
        Self {
            binding,
            hops: links.clone().map(Hop::new).collect(),
            queues: links.map(queue).collect(),
            unlimited_bytes: vec![0; binding.interconnect.classes.len()],
            routes: vec![None; binding.interconnect.node_count()],
            buffers: Pool::default(),
            virtual_networks: MEMORY_NETWORKS + binding.protocol.networks.len(),
            by_class: Default::default(),
        }
    }

    /// Moves a packet along its route as far as it can go in this cycle. It joins a link that has a
    /// bandwidth only in the cycle in which it reaches that link, to keep the order of arrival.
    #[inline(always)]
    pub fn cross(
        &mut self,
        id: PacketId,
        packet: &mut Packet,
        calendar: &mut Calendar<Wakeup>,
    ) -> Progress {
        let (destination, interconnect) = (packet.destination, self.binding.interconnect);
        let route = &mut self.routes[destination as usize];
        let route = *route.get_or_insert_with(|| interconnect.route_to(destination));
        if packet.breakdown.time < calendar.now() {
            packet
                .breakdown
                .charge_until(Cause::LinkQueue, calendar.now());
        }
        let only_link = interconnect.only_link_from(packet.at);
        let mut link =
            only_link.unwrap_or_else(|| route.next_link(packet.at, packet.line)) as usize;
        loop {
            let hop = self.hops[link];
            let bytes = hop.padded(packet.bytes);
            if let Some(class) = hop.unlimited {
                self.unlimited_bytes[class.get() as usize - 1] += u64::from(bytes);
                if packet.buffer != 0 {
                    let buffer = &mut self.buffers[std::mem::take(&mut packet.buffer)];
                    buffer.release(packet.bytes, packet.breakdown.time, calendar);
                }
            } else if packet.breakdown.time > calendar.now() {
                return Progress::Travelling;
            } else if !self.transmit((id, packet), link, bytes, calendar) {
                return Progress::Waiting;
            }
            packet.breakdown.charge(Cause::Link, hop.latency.into());
            packet.at = hop.to;
            if hop.to == destination {
                return Progress::Arrived;
            }
            link = route.next_link(hop.to, packet.line) as usize;
        }
    }

    /// Serialises a packet onto a link that has a bandwidth. Gives `false` if it waits for room in the
    /// switch at the link's end.
    #[inline(always)]
    fn transmit(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        link: usize,
        bytes: u32,
        calendar: &mut Calendar<Wakeup>,
    ) -> bool {
        let (state, now, spec) = (&mut self.queues[link], calendar.now(), self.binding.spec);
        let (byte_time, mut buffer) = (state.byte_time, 0);
        if state.window != 0
            && let Some(network) = virtual_network(self.binding, packet)
        {
            let hop = self.buffers[packet.buffer].next_hop as usize;
            let channel = hop * self.virtual_networks + network;
            buffer = match state.channels.get(channel) {
                Some(&buffer @ 1..) => buffer,
                _ => open_channel(&mut state.channels, (channel, hop), &mut self.buffers),
            };
            let room = (state.window, state.server.next_free().max(now));
            if !self.buffers[buffer].reserve((id, packet.bytes), room, calendar) {
                return false;
            }
        }
        let (start, end) =
            if spec.host.cpu.priority && virtual_network(self.binding, packet).is_none() {
                let longest = byte_time.times(spec.line as u32 + bytes);
                state.server.overtake(now, byte_time.times(bytes), longest)
            } else {
                state.server.serve(now, byte_time.times(bytes))
            };
        state.bytes += u64::from(bytes);
        self.by_class[traffic_class(self.binding, packet) as usize] += u64::from(bytes);
        packet.breakdown.charge(Cause::LinkQueue, start - now);
        packet.breakdown.charge(Cause::Link, end - start);
        if let left @ 1.. = std::mem::replace(&mut packet.buffer, buffer) {
            self.buffers[left].release(packet.bytes, start, calendar);
        }
        true
    }

    pub fn bytes_by_class(&self) -> BTreeMap<TrafficClass, u64> {
        TrafficClass::ALL.into_iter().zip(self.by_class).collect()
    }

    /// What each class of link has carried, and its utilisation over `cycles`.
    pub fn usage(&self, cycles: u64) -> BTreeMap<String, LinkUse> {
        let mut classes = vec![None::<LinkUse>; self.binding.interconnect.classes.len()];
        for (link, queue) in self.binding.interconnect.links.iter().zip(&self.queues) {
            let class = classes[link.class as usize].get_or_insert(LinkUse {
                bytes: self.unlimited_bytes[link.class as usize],
                utilisation: None,
            });
            class.bytes += queue.bytes;
            if let Some(byte_time) = link.byte_time {
                let share = byte_time.cycles(queue.bytes) / cycles.max(1) as f64;
                class.utilisation = Some(share.max(class.utilisation.unwrap_or(0.0)));
            }
        }
        let named = self.binding.interconnect.classes.iter().zip(classes);
        let used = named.filter_map(|(name, class)| Some((name.clone(), class?)));
        used.collect()
    }
}

/// A packet's virtual network. The CPU's few loads have room of their own in every switch.
#[inline(always)]
fn virtual_network(binding: &Binding<'_>, packet: &Packet) -> Option<usize> {
    match packet.consumer {
        Consumer::Controller => {
            Some(MEMORY_NETWORKS + binding.events[usize::from(packet.event)].network)
        }
        Consumer::Memory(MemoryStage::Refill | MemoryStage::Reply) => Some(1),
        Consumer::Memory(_) => Some(0),
        Consumer::Warp | Consumer::CpuMemory | Consumer::Cpu => None,
    }
}

/// A packet is of the class of data if it is longer than it would be without any.
#[inline(always)]
fn traffic_class(binding: &Binding<'_>, packet: &Packet) -> TrafficClass {
    let sizes = &binding.spec.messages;
    let (control_bytes, class) = match packet.consumer {
        Consumer::Controller => {
            let event = &binding.events[usize::from(packet.event)];
            (event.control_bytes, event.class)
        }
        Consumer::Memory(MemoryStage::Refill | MemoryStage::Reply | MemoryStage::WritebackDone)
        | Consumer::Cpu => (sizes.header, TrafficClass::Acknowledgement),
        Consumer::Memory(_) | Consumer::Warp | Consumer::CpuMemory => {
            (sizes.header + sizes.address, TrafficClass::Request)
        }
    };
    match u32::from(packet.bytes) > control_bytes {
        true => TrafficClass::Data,
        false => class,
    }
}

/// Makes the buffer of one of a link's virtual channels, which is for this `hop` of a route.
#[cold]
fn open_channel(
    channels: &mut Vec<u32>,
    (channel, hop): (usize, usize),
    buffers: &mut Pool<Buffer>,
) -> u32 {
    channels.resize(channels.len().max(channel + 1), 0);
    channels[channel] = buffers.allocate();
    buffers[channels[channel]].next_hop = hop as u32 + 1;
    channels[channel]
}
