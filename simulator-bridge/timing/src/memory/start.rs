//! The start of a request to memory: what it asks for, and where it goes first.

use cohesim_protocols::Line;

use super::Memory;
use super::request::Request;
use super::transport::release_messages;
use crate::binding::address::{HOST, Site, owned_by, owner};
use crate::config::interconnect::NodeId;
use crate::events::packet::{MemoryStage, MemoryUse, Origin, Packet, PacketId, Phase, Requester};
use crate::events::{Context, Wakeup};
use crate::network::Network;
use crate::operation::OpId;
use crate::stats::breakdown::{Breakdown, Cause};
use crate::storage::pool::Pool;
use crate::vm::VirtualMemory;

/// Where a request begins and what it visits, as [`Request`] has it, after some cycles of `delay`.
struct Itinerary {
    node: NodeId,
    source: Site,
    near: Site,
    delay: u64,
}

impl Memory<'_> {
    /// Starts the request for a step's use of memory.
    #[inline(always)]
    pub fn request(
        &mut self,
        Requester {
            controller,
            node,
            caches,
        }: Requester,
        (usage, origin): (MemoryUse, Origin<'_>),
        vm: &VirtualMemory<'_>,
        network: &mut Network<'_>,
        context: &mut Context<'_>,
    ) {
        let (binding, line) = (self.binding, usage.line);
        // A step that only writes part of a line has read it just to merge the new words in.
        let wanted = match (usage.read, usage.used, usage.written) {
            (false, ..) | (true, 0, 1..) => 0,
            (true, used @ 1.., _) if !caches => used,
            _ => binding.every_word,
        };
        let breakdown = |packets: &Pool<Packet>| match origin {
            Origin::Step(breakdown) => *breakdown,
            Origin::Message(id) => packets[id].breakdown,
        };
        let Breakdown { op, cu, time, .. } = breakdown(&context.packets);
        let Itinerary {
            node,
            source,
            near,
            delay,
        } = match vm.relocates() {
            true => self.itinerary(node, (line, usage.written), (op, cu), vm),
            false => Itinerary {
                node,
                source: owner(line),
                near: owner(line),
                delay: 0,
            },
        };
        if caches && wanted != 0 {
            self.begin_fill(controller, line);
        }
        let request = Request {
            line,
            wanted: binding.sector.cover(wanted),
            written: usage.written,
            fetching: 0,
            source,
            near,
            is_posted: usage.waiting[0] == 0 && (wanted == 0 || usage.written != 0 && !caches),
        };
        if let Origin::Message(id) = origin
            && !(caches || self.banks.is_empty() || vm.relocates())
            && request.written == 0
            && node == self.first_bank + self.bank_map.bank(line)
        {
            return self.lend(id, request.wanted, context);
        }
        let stage = match !self.banks.is_empty() && source != HOST {
            true => MemoryStage::Lookup,
            // A home that is beside its DRAM bank, and keeps no data, needs no packet to reach it.
            false
                if !caches
                    && !request.is_posted
                    && time + delay == context.now()
                    && node == self.dram.node_of(owned_by(line, source)) =>
            {
                let place = (node, owned_by(line, source));
                if let Origin::Message(id) = origin {
                    (self.dram).access(place, &request, &mut context.packets[id].breakdown);
                    return network.deliver(id, context);
                }
                let mut breakdown = breakdown(&context.packets);
                self.dram.access(place, &request, &mut breakdown);
                return release_messages(usage.waiting[0], &breakdown, network, context);
            }
            false => MemoryStage::Dram,
        };
        let id = context.packets.allocate();
        let (breakdown, packet) = (breakdown(&context.packets), &mut context.packets[id]);
        packet.reset(0, owned_by(line, near), &breakdown, &request.pack());
        packet.breakdown.charge(Cause::L2, delay);
        (packet.from, packet.to, packet.at) = (node, controller, node);
        packet.next = usage.waiting[0];
        context.credits.take_for_packet(&breakdown);
        if request.is_posted {
            let machine = self.binding.controllers[controller as usize].machine;
            let config = &self.binding.machines[machine as usize].config;
            let lead = config.fence_latency.saturating_sub(config.latency);
            self.posted[controller as usize].begin(id, context.now(), lead);
        }
        self.send_any(id, stage, network, context);
    }

    /// Lets a message stand in for the read that it waits for, at the L2 bank beside its sender. Most
    /// such reads hit, and so never need a packet of their own.
    #[inline(always)]
    fn lend(&self, message: PacketId, wanted: u32, context: &mut Context<'_>) {
        let packet = &mut context.packets[message];
        (packet.phase, packet.buffer) = (Phase::Arrived, wanted);
        packet
            .breakdown
            .charge(Cause::L2, self.binding.spec.l2.latency);
        context.credits.take_for_packet(&packet.breakdown);
        (context.calendar).schedule(packet.breakdown.time, Wakeup::Bank(message));
    }

    /// The itinerary of a request from `node` while pages may have moved, given the words of its line that it
    /// writes, and the operation and the CU of its breakdown.
    #[cold]
    fn itinerary(
        &self,
        node: NodeId,
        (line, written): (Line, u32),
        (op, cu): (OpId, u16),
        vm: &VirtualMemory<'_>,
    ) -> Itinerary {
        let binding = self.binding;
        let cu = match op {
            0 => owner(line) * (binding.spec.cus / binding.spec.modules),
            _ => cu.into(),
        };
        let source = vm.site(line, cu);
        let near = binding.nearest_copy(source, cu);
        // A write passes through the near bank, which needs no MSHR or way for it.
        let passes = written != 0 && near != source;
        Itinerary {
            node: binding.home_node(node, line, near),
            source,
            near: if passes { source } else { near },
            delay: u64::from(passes) * binding.spec.l2.latency,
        }
    }

    #[inline(never)]
    fn begin_fill(&mut self, controller: u32, line: Line) {
        *self.fills[controller as usize].entry(line).or_default() += 1;
    }
}
