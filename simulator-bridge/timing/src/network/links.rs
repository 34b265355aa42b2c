//! Links with store-and-forward switching: each serialises packets in order of arrival.

use std::collections::BTreeMap;

use super::buffers::Buffer;
use super::forwarding::{Forwarding, NEAR_HOPS};
use crate::binding::Binding;
use crate::config::interconnect::LinkId;
use crate::events::Wakeup;
use crate::events::calendar::Calendar;
use crate::events::packet::{Consumer, MemoryStage, Packet, PacketId, Phase};
use crate::hint::rarely;
use crate::stats::breakdown::Cause;
use crate::stats::run::{LinkUse, TrafficClass};
use crate::storage::pool::Pool;
use crate::storage::prefetch::prefetch_start;

/// The virtual networks that come before the protocol's own: requests to memory, and its replies.
const MEMORY_NETWORKS: usize = 2;

/// What sets a packet apart from others on a link.
#[derive(Clone, Copy)]
pub(super) struct Kind {
    /// The CPU's few loads have no virtual network, but room of their own in every switch.
    virtual_network: Option<u32>,
    /// The class of a packet of at most `control_bytes`. A longer one carries data.
    class: TrafficClass,
    control_bytes: u32,
}

impl Kind {
    #[inline(always)]
    pub fn of_message(binding: &Binding<'_>, packet: &Packet) -> Self {
        let event = &binding.events[usize::from(packet.event)];
        Self {
            virtual_network: Some((MEMORY_NETWORKS + event.network) as u32),
            class: event.class,
            control_bytes: event.control_bytes,
        }
    }

    #[inline(always)]
    pub fn of(binding: &Binding<'_>, packet: &Packet) -> Self {
        let (virtual_network, is_answer) = match packet.consumer {
            Consumer::Controller => return Self::of_message(binding, packet),
            Consumer::Memory(MemoryStage::Refill | MemoryStage::Reply) => (Some(1), true),
            Consumer::Memory(stage) => (Some(0), stage == MemoryStage::WritebackDone),
            Consumer::Warp | Consumer::CpuMemory => (None, false),
            Consumer::Cpu => (None, true),
        };
        let sizes = &binding.spec.messages;
        let (control_bytes, class) = match is_answer {
            true => (sizes.header, TrafficClass::Acknowledgement),
            false => (sizes.header + sizes.address, TrafficClass::Request),
        };
        Self {
            virtual_network,
            class,
            control_bytes,
        }
    }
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
    forwarding: Forwarding<'a>,
    buffers: Pool<Buffer>,
    /// As [`Leg::near_buffers`](super::forwarding::Leg::near_buffers) for each link, and the later hops.
    far_buffers: Vec<Vec<u32>>,
    virtual_networks: usize,
    /// The bytes of each class that the links with a bandwidth have carried.
    by_class: [u64; TrafficClass::ALL.len()],
}

impl<'a> Links<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        Self {
            binding,
            forwarding: Forwarding::new(binding.interconnect),
            buffers: Pool::default(),
            far_buffers: vec![Vec::new(); binding.interconnect.links.len()],
            virtual_networks: MEMORY_NETWORKS + binding.protocol.networks.len(),
            by_class: Default::default(),
        }
    }

    /// Takes a packet that is leaving its sender to its destination, if no link on the way has a bandwidth.
    /// Gives whether it has.
    #[inline(always)]
    pub fn coast(&mut self, packet: &mut Packet, now: u64) -> bool {
        let route = (self.forwarding).whole_route(packet.at, packet.destination);
        let route = route.filter(|_| packet.breakdown.time >= now);
        if let Some(leg) = route {
            let leg = &mut self.forwarding.legs[leg];
            leg.carry(packet.bytes);
            packet.breakdown.charge(Cause::Link, leg.latency.into());
            (packet.at, packet.phase) = (packet.destination, Phase::Arrived);
        }
        route.is_some()
    }

    /// Moves a packet along its route as far as it can go in this cycle. It joins a link that has a
    /// bandwidth only in the cycle in which it reaches that link, to keep the order of arrival.
    #[inline(always)]
    pub fn cross(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        kind: impl Fn(&Binding<'_>, &Packet) -> Kind,
        calendar: &mut Calendar<Wakeup>,
    ) -> Progress {
        let (destination, now) = (packet.destination, calendar.now());
        if packet.breakdown.time < now {
            rarely();
            packet.breakdown.charge_until(Cause::LinkQueue, now);
        }
        loop {
            let entry = (self.forwarding).next_leg(packet.at, destination, packet.line);
            let link = entry.leg();
            if !entry.has_bandwidth() {
                self.forwarding.legs[link].carry(packet.bytes);
                if packet.buffer != 0 {
                    self.leave_switch(packet, calendar);
                }
            } else if packet.breakdown.time > now {
                return Progress::Travelling;
            } else {
                let kind = kind(self.binding, packet);
                if !self.transmit((id, packet), link, kind, calendar) {
                    rarely();
                    return Progress::Waiting;
                }
            }
            let leg = &self.forwarding.legs[link];
            packet.breakdown.charge(Cause::Link, leg.latency.into());
            packet.at = leg.end(destination);
            if packet.at == destination {
                return Progress::Arrived;
            }
        }
    }

    #[inline(always)]
    pub fn prefetch(&mut self, packet: &Packet) {
        let entry = (self.forwarding).next_leg(packet.at, packet.destination, packet.line);
        self.forwarding.legs.prefetch(entry.leg());
        prefetch_start(&self.buffers[packet.buffer], 1);
    }

    /// Frees a packet's room in a switch that it leaves by a link without a bandwidth.
    #[cold]
    fn leave_switch(&mut self, packet: &mut Packet, calendar: &mut Calendar<Wakeup>) {
        let buffer = &mut self.buffers[std::mem::take(&mut packet.buffer)];
        buffer.release(packet.bytes, packet.breakdown.time, calendar);
    }

    /// Serialises a packet onto a link that has a bandwidth. Gives `false` if it waits
    /// for room in the switch at the link's end.
    #[inline(always)]
    fn transmit(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        link: LinkId,
        kind: Kind,
        calendar: &mut Calendar<Wakeup>,
    ) -> bool {
        let (queue, now, spec) = (
            &self.forwarding.legs[link],
            calendar.now(),
            self.binding.spec,
        );
        let mut buffer = 0;
        if queue.window != 0
            && let Some(network) = kind.virtual_network
        {
            let room = (queue.window, queue.server.next_free().max(now));
            let hop = self.buffers[packet.buffer].next_hop;
            buffer = network
                + match queue.near_buffers.get(usize::from(hop)) {
                    Some(&first @ 1..) => first,
                    _ => self.find_buffers(link, hop),
                };
            if !self.buffers[buffer].reserve((id, packet.bytes), room, calendar) {
                return false;
            }
        }
        let queue = &mut self.forwarding.legs[link];
        let bytes = queue.carry(packet.bytes);
        let work = queue.byte_time.times(bytes);
        let (start, end) = if kind.virtual_network.is_none() && spec.host.cpu.priority {
            rarely();
            let longest = queue.byte_time.times(spec.line as u32 + bytes);
            queue.server.overtake(now, work, longest)
        } else {
            queue.server.serve(now, work)
        };
        let has_data = u32::from(packet.bytes) > kind.control_bytes;
        let class = std::hint::select_unpredictable(has_data, TrafficClass::Data, kind.class);
        self.by_class[class as usize] += u64::from(bytes);
        packet.breakdown.charge(Cause::LinkQueue, start - now);
        packet.breakdown.charge(Cause::Link, end - start);
        if let left @ 1.. = std::mem::replace(&mut packet.buffer, buffer) {
            self.buffers[left].release(packet.bytes, start, calendar);
        }
        true
    }

    /// The first of a link's buffers for one hop of a route, which are made on first use.
    #[cold]
    fn find_buffers(&mut self, link: LinkId, hop: u16) -> u32 {
        let first = match usize::from(hop).checked_sub(NEAR_HOPS) {
            None => &mut self.forwarding.legs[link].near_buffers[usize::from(hop)],
            Some(index) => {
                let far = &mut self.far_buffers[link as usize];
                far.resize(far.len().max(index + 1), 0);
                &mut far[index]
            }
        };
        if *first == 0 {
            // No buffer is ever freed, so these get consecutive ids.
            *first = self.buffers.peak() as u32 + 1;
            for _ in 0..self.virtual_networks {
                let buffer = self.buffers.allocate();
                self.buffers[buffer].next_hop = hop + 1;
            }
        }
        *first
    }

    pub fn bytes_by_class(&self) -> BTreeMap<TrafficClass, u64> {
        TrafficClass::ALL.into_iter().zip(self.by_class).collect()
    }

    /// What each class of link has carried, and its utilisation over `cycles`.
    pub fn usage(&self, cycles: u64) -> BTreeMap<String, LinkUse> {
        let mut classes = vec![None::<LinkUse>; self.binding.interconnect.classes.len()];
        let (bytes, legs) = (
            self.forwarding.bytes_by_link_class(),
            self.forwarding.legs.items(),
        );
        for (link, leg) in self.binding.interconnect.links.iter().zip(legs) {
            let class = classes[link.class as usize].get_or_insert(LinkUse {
                bytes: bytes[link.class as usize],
                utilisation: None,
            });
            if let Some(byte_time) = link.byte_time {
                let share = byte_time.cycles(leg.bytes) / cycles.max(1) as f64;
                class.utilisation = Some(share.max(class.utilisation.unwrap_or(0.0)));
            }
        }
        let named = self.binding.interconnect.classes.iter().zip(classes);
        let used = named.filter_map(|(name, class)| Some((name.clone(), class?)));
        used.collect()
    }
}
