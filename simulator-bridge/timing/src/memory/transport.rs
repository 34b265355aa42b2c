//! The movement of a request from one stage to the next, and in the end back to its controller.

use super::Memory;
use super::request::Request;
use crate::events::packet::{Consumer, MemoryStage, PacketId, Phase};
use crate::events::{Context, Wakeup};
use crate::network::{Network, Progress};
use crate::stats::breakdown::{Breakdown, Cause};

impl Memory<'_> {
    /// Addresses a request to its next stage, and sends it there.
    #[inline(always)]
    pub(super) fn send(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network,
        context: &mut Context,
    ) {
        let (sizes, packet) = (&self.binding.spec.messages, &mut context.packets[id]);
        let request = Request::unpack(&packet.args);
        let bank = || self.first_bank + self.bank_map.bank(packet.line);
        let dram = || self.dram.node_of(packet.line);
        let (destination, address, words) = match stage {
            MemoryStage::Lookup => (bank(), sizes.address, request.written),
            MemoryStage::Refill => (bank(), 0, request.fetching),
            MemoryStage::Dram if request.fetching != 0 => (dram(), sizes.address, 0),
            MemoryStage::Dram | MemoryStage::Writeback => (dram(), sizes.address, request.written),
            MemoryStage::Reply | MemoryStage::WritebackDone => (packet.from, 0, request.wanted),
        };
        (packet.consumer, packet.destination) = (Consumer::Memory(stage), destination);
        if packet.at == destination {
            packet.phase = Phase::Arrived;
            return self.arrive(id, stage, network, context);
        }
        packet.bytes = (sizes.header + address + self.binding.bytes_in(words)) as u16;
        self.travel(id, stage, network, context);
    }

    /// One copy of [`Self::send`] serves the rarer stages.
    #[inline(never)]
    pub(super) fn send_any(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network,
        context: &mut Context,
    ) {
        self.send(id, stage, network, context);
    }

    /// Moves a request through the network.
    #[inline(never)]
    pub(super) fn travel(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network,
        context: &mut Context,
    ) {
        match network.advance(id, context) {
            Progress::Waiting => {}
            Progress::Travelling => context.schedule_packet(id),
            Progress::Arrived => self.arrive(id, stage, network, context),
        }
    }

    /// Schedules the stage that a request has reached, or runs it at once if it needs no event.
    #[inline(always)]
    fn arrive(
        &mut self,
        id: PacketId,
        stage: MemoryStage,
        network: &mut Network,
        context: &mut Context,
    ) {
        let (l2, now, packet) = (
            &self.binding.spec.l2,
            context.now(),
            &mut context.packets[id],
        );
        let latency = match stage {
            MemoryStage::Lookup => l2.latency,
            MemoryStage::Refill => l2.return_latency,
            MemoryStage::Dram if packet.breakdown.time == now => {
                return self.access_dram(id, network, context);
            }
            MemoryStage::Reply if self.fills[packet.to as usize].is_empty() => {
                return self.end_request(id, network, context);
            }
            MemoryStage::Dram
            | MemoryStage::Reply
            | MemoryStage::Writeback
            | MemoryStage::WritebackDone => {
                return context.schedule_packet(id);
            }
        };
        packet.breakdown.charge(Cause::L2, latency);
        (context.calendar).schedule(packet.breakdown.time, Wakeup::Bank(id));
    }

    /// Answers a request that is done. A posted write needs no answer, and only ends.
    #[inline(always)]
    pub(super) fn reply(
        &mut self,
        id: PacketId,
        request: &Request,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        if !request.is_posted {
            return self.send(id, MemoryStage::Reply, network, context);
        }
        let packet = &mut context.packets[id];
        if packet.breakdown.time > context.calendar.now() {
            (packet.consumer, packet.phase) =
                (Consumer::Memory(MemoryStage::Reply), Phase::Arrived);
            return context.schedule_packet(id);
        }
        self.end_request(id, network, context);
    }

    /// Retires a request whose reply has arrived, and sends the messages that waited for it.
    #[inline(always)]
    pub(super) fn end_request(
        &mut self,
        id: PacketId,
        network: &mut Network,
        context: &mut Context,
    ) {
        let packet = &context.packets[id];
        let (breakdown, first) = (packet.breakdown, packet.next);
        if Request::unpack(&packet.args).is_posted {
            self.posted[packet.to as usize].end(id);
        }
        context.retire(id);
        release_messages(first, &breakdown, network, context);
    }
}

/// Sends a list of messages, whose wait for memory has ended with `breakdown`.
#[inline(always)]
pub(super) fn release_messages(
    mut id: PacketId,
    breakdown: &Breakdown,
    network: &mut Network,
    context: &mut Context,
) {
    while id != 0 {
        let message = &mut context.packets[id];
        if message.breakdown.origin() == breakdown.origin() {
            message.breakdown = *breakdown;
        } else {
            let time = breakdown.time.max(message.breakdown.time);
            message.breakdown.charge_until(Cause::Coherence, time);
        }
        let next = message.next;
        network.dispatch(id, context);
        id = next;
    }
}
