//! The network: it carries packets over links, and keeps the FIFO queues of ordered networks.

mod buffers;
mod fifos;
mod forwarding;
mod links;

use std::collections::BTreeMap;

use cohesim_protocols::Delivery;
use cohesim_protocols::ir::Trigger;

use crate::binding::{Binding, Entrance};
use crate::events::calendar::Calendar;
use crate::events::packet::{Packet, PacketId, Phase};
use crate::events::{Context, Wakeup};
use crate::stats::breakdown::Served;
use crate::stats::run::{LinkUse, Traffic, TrafficClass};
use crate::storage::pool::Pool;
use crate::storage::table::Table;
use fifos::Fifos;
pub(crate) use links::Progress;
use links::{Kind, Links};

pub(crate) struct Network<'a> {
    binding: &'a Binding<'a>,
    links: Links<'a>,
    fifos: Fifos<'a>,
    entrances: Table<Entrance>,
    /// The message that has last crossed its last link, or 0.
    latest_arrival: PacketId,
    /// The traffic of each of the protocol's messages, by its [`Trigger::index`].
    traffic: Table<Traffic>,
}

impl<'a> Network<'a> {
    pub fn new(binding: &'a Binding<'a>) -> Self {
        Self {
            binding,
            links: Links::new(binding),
            fifos: Fifos::new(binding),
            latest_arrival: 0,
            entrances: Table::of(binding.entrances.iter().copied()),
            traffic: Table::new(binding.events.len()),
        }
    }

    /// Counts a new message and gives it its place in its FIFO, unless it gets that on arrival. It does not move until
    /// [`Self::deliver`] is called.
    #[inline(always)]
    pub fn inject(&mut self, id: PacketId, context: &mut Context<'_>) {
        let packet = &context.packets[id];
        let traffic = &mut self.traffic[packet.event.into()];
        traffic.count += 1;
        traffic.bytes += u64::from(packet.bytes);
        if packet.delivery.is_some_and(Delivery::keeps_order) {
            self.fifos.join(id, &mut context.packets);
        }
    }

    /// Takes a handled message out of its FIFO, and gives the next one if that was waiting for it.
    #[inline(always)]
    pub fn leave_fifo(&mut self, id: PacketId, packets: &mut Pool<Packet>) -> Option<PacketId> {
        self.fifos.leave(id, packets)
    }

    /// Moves a packet as far as it can go in this cycle.
    #[inline(always)]
    pub fn advance(&mut self, id: PacketId, context: &mut Context<'_>) -> Progress {
        self.travel(
            (id, &mut context.packets[id]),
            Kind::of,
            &mut context.calendar,
        )
    }

    #[inline(always)]
    fn travel(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        kind: impl Fn(&Binding<'_>, &Packet) -> Kind,
        calendar: &mut Calendar<Wakeup>,
    ) -> Progress {
        let progress = match packet.at == packet.destination {
            true => Progress::Arrived,
            false => self.links.cross((id, packet), kind, calendar),
        };
        packet.phase = match progress {
            Progress::Arrived => Phase::Arrived,
            Progress::Travelling | Progress::Waiting => Phase::Travelling,
        };
        progress
    }

    /// As [`Self::deliver`], for a message that is leaving its sender.
    #[inline(always)]
    pub fn dispatch(&mut self, id: PacketId, context: &mut Context<'_>) {
        match self
            .links
            .coast(&mut context.packets[id], context.calendar.now())
        {
            true => self.enter(id, context),
            false => self.deliver(id, context),
        }
    }

    /// Moves a message towards its controller. It next wakes at a link, or after the lookup.
    #[inline(never)]
    pub fn deliver(&mut self, id: PacketId, context: &mut Context<'_>) {
        let packet = &mut context.packets[id];
        match self.travel((id, packet), Kind::of_message, &mut context.calendar) {
            Progress::Waiting => {}
            Progress::Travelling => {
                (context.calendar).schedule(packet.breakdown.time, Wakeup::Hop(id))
            }
            Progress::Arrived => self.enter(id, context),
        }
    }

    /// Takes a message that has crossed its last link through its controller's lookup.
    #[inline(always)]
    fn enter(&mut self, id: PacketId, context: &mut Context<'_>) {
        let packet = &mut context.packets[id];
        let Entrance { latency, cause } = self.entrances[packet.entrance.into()];
        self.latest_arrival = id;
        let queues = packet.delivery == Some(Delivery::FifoOnArrival);
        packet.breakdown.reach(Served::L2);
        (packet.breakdown).charge(cause, context.noise.jitter(latency));
        match queues {
            true => self.queue_on_arrival(id, context),
            false => (context.calendar).schedule(packet.breakdown.time, Wakeup::Arrival(id)),
        }
    }

    #[cold]
    fn queue_on_arrival(&mut self, id: PacketId, context: &mut Context<'_>) {
        context.schedule_arrival(id);
        self.fifos.join(id, &mut context.packets);
    }

    /// The message that has last reached its controller's lookup, if that is new. It is only a hint.
    #[inline(always)]
    pub fn take_latest_arrival(&mut self) -> Option<PacketId> {
        Some(std::mem::take(&mut self.latest_arrival)).filter(|&id| id != 0)
    }

    /// Hints that a packet is about to cross its next link.
    #[inline(always)]
    pub fn prefetch_link(&mut self, packet: &Packet) {
        self.links.prefetch(packet);
    }

    pub fn link_bytes_by_class(&self) -> BTreeMap<TrafficClass, u64> {
        self.links.bytes_by_class()
    }

    pub fn link_usage(&self, kernel_cycles: u64) -> BTreeMap<String, LinkUse> {
        self.links.usage(kernel_cycles)
    }

    pub fn traffic(&self) -> BTreeMap<String, Traffic> {
        let names = self.binding.protocol.messages.iter().map(|it| &it.name);
        let traffic = &self.traffic.items()[Trigger::Message(0).index()..];
        names.cloned().zip(traffic.iter().cloned()).collect()
    }
}
