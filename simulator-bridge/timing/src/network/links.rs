//! Links with store-and-forward switching: each serialises packets in order of arrival.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::buffers::Buffer;
use super::forwarding::Forwarding;
use crate::binding::Binding;
use crate::config::interconnect::{Link, NodeId};
use crate::config::units::ServiceTime;
use crate::events::Wakeup;
use crate::events::calendar::Calendar;
use crate::events::packet::{Consumer, MemoryStage, Packet, PacketId};
use crate::events::server::Server;
use crate::hint::rarely;
use crate::stats::breakdown::Cause;
use crate::stats::run::{LinkUse, TrafficClass};
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::pool::Pool;

/// The virtual networks that come before the protocol's own: requests to memory, and its replies.
const MEMORY_NETWORKS: usize = 2;

/// The hops of a route whose buffers a [`Queue`] names itself.
const NEAR_HOPS: usize = 6;

/// What every packet needs to know of one direction of a link. It is small, so that those of all links
/// stay in the simulating computer's cache.
#[derive(Clone, Copy)]
struct Hop {
    to: NodeId,
    latency: u32,
    overhead: u16,
    /// One less than the size of a flit.
    padding: u16,
    /// One more than the class of the link, or `None` if it has a bandwidth and so a [`Queue`].
    unlimited: Option<NonZeroU32>,
}

impl Hop {
    fn new(link: &Link) -> Self {
        Self {
            to: link.to,
            latency: u32::try_from(link.latency).expect("a system's delays are limited"),
            overhead: link.overhead,
            padding: link.flit - 1,
            unlimited: NonZeroU32::new(link.class + 1).filter(|_| link.byte_time.is_none()),
        }
    }

    /// The bytes that a packet takes on the link.
    #[inline(always)]
    fn padded(&self, bytes: u16) -> u32 {
        let padding = u32::from(self.padding);
        (u32::from(bytes) + u32::from(self.overhead) + padding) & !padding
    }
}

/// The state of one direction of a link that has a bandwidth.
#[repr(align(64))]
struct Queue {
    byte_time: ServiceTime,
    bytes: u64,
    server: Server,
    window: u32,
    /// For each hop that has been used, the first of its buffers, of which each virtual network has one.
    near_buffers: [u32; NEAR_HOPS],
}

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
    hops: HugeVec<Hop>,
    queues: HugeVec<Queue>,
    /// The bytes that each class of link without a bandwidth has carried.
    unlimited_bytes: Vec<u64>,
    forwarding: Forwarding<'a>,
    buffers: Pool<Buffer>,
    /// As [`Queue::near_buffers`] for each link, and the later hops.
    far_buffers: Vec<Vec<u32>>,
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
            near_buffers: [0; NEAR_HOPS],
        };
        Self {
            binding,
            hops: huge_pages::collect(links.clone().map(Hop::new)),
            queues: huge_pages::collect(links.map(queue)),
            unlimited_bytes: vec![0; binding.interconnect.classes.len()],
            forwarding: Forwarding::new(binding.interconnect),
            buffers: Pool::default(),
            far_buffers: vec![Vec::new(); binding.interconnect.links.len()],
            virtual_networks: MEMORY_NETWORKS + binding.protocol.networks.len(),
            by_class: Default::default(),
        }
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
            let link = self
                .forwarding
                .next_link(packet.at, destination, packet.line) as usize;
            let hop = self.hops[link];
            if let Some(class) = hop.unlimited {
                self.unlimited_bytes[class.get() as usize - 1] +=
                    u64::from(hop.padded(packet.bytes));
                if packet.buffer != 0 {
                    self.leave_switch(packet, calendar);
                }
            } else if packet.breakdown.time > now {
                return Progress::Travelling;
            } else {
                let (bytes, kind) = (hop.padded(packet.bytes), kind(self.binding, packet));
                if !self.transmit((id, packet), (link, bytes), kind, calendar) {
                    rarely();
                    return Progress::Waiting;
                }
            }
            packet.breakdown.charge(Cause::Link, hop.latency.into());
            packet.at = hop.to;
            if hop.to == destination {
                return Progress::Arrived;
            }
        }
    }

    /// Frees a packet's room in a switch that it leaves by a link without a bandwidth.
    #[cold]
    fn leave_switch(&mut self, packet: &mut Packet, calendar: &mut Calendar<Wakeup>) {
        let buffer = &mut self.buffers[std::mem::take(&mut packet.buffer)];
        buffer.release(packet.bytes, packet.breakdown.time, calendar);
    }

    /// Serialises a packet of so many bytes onto a link that has a bandwidth. Gives `false` if it waits
    /// for room in the switch at the link's end.
    #[inline(always)]
    fn transmit(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        (link, bytes): (usize, u32),
        kind: Kind,
        calendar: &mut Calendar<Wakeup>,
    ) -> bool {
        let (queue, now, spec) = (&self.queues[link], calendar.now(), self.binding.spec);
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
        let queue = &mut self.queues[link];
        let work = queue.byte_time.times(bytes);
        let (start, end) = if kind.virtual_network.is_none() && spec.host.cpu.priority {
            rarely();
            let longest = queue.byte_time.times(spec.line as u32 + bytes);
            queue.server.overtake(now, work, longest)
        } else {
            queue.server.serve(now, work)
        };
        queue.bytes += u64::from(bytes);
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
    fn find_buffers(&mut self, link: usize, hop: u16) -> u32 {
        let first = match usize::from(hop).checked_sub(NEAR_HOPS) {
            None => &mut self.queues[link].near_buffers[usize::from(hop)],
            Some(index) => {
                let far = &mut self.far_buffers[link];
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
