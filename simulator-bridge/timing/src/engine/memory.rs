//! What lies behind the home: DRAM, host memory, and the L2 banks if they are a memory-side cache.
//!
//! Values reach `memory` at once, within the step. Only the time of an access is modelled here,
//! by holding back the messages that tell of it.

use std::collections::hash_map::Entry;

use cohesim_protocols::Line;

use super::access::{Access, Grain};
use super::bank::Bank;
use super::packet::{PacketId, Phase, Stop};
use super::{Engine, Fallible, Wake};
use crate::address::{Spread, owned_by, owner};
use crate::binding::Binding;
use crate::fabric::{NodeId, Sites};
use crate::journey::Journey;
use crate::pages::HOST;
use crate::server::Server;
use crate::{Cause, Served};

pub(super) struct Memory {
    dram_spread: Spread,
    /// The DRAM banks, and then the host's memory.
    dram: Vec<Server>,
    pub burst: Grain,
    pub bank_spread: Spread,
    pub banks: Vec<Bank>,
}

impl Memory {
    pub fn new(binding: &Binding<'_>) -> Self {
        let (spec, l2) = (binding.spec, binding.memory_side_l2);
        let banks = (0..spec.gpus * spec.l2.banks).filter_map(|_| l2.map(Bank::new));
        Self {
            dram_spread: Spread::by_owner(spec, spec.dram.banks, spec.dram.interleave, false),
            dram: vec![Server::default(); (spec.gpus * spec.dram.banks + 1) as usize],
            burst: Grain::new(spec.dram.burst, spec.line),
            bank_spread: l2.map_or_else(Spread::one_bank, |it| it.spread),
            banks: banks.collect(),
        }
    }

    /// The DRAM bank or the host memory that has a line, which is owned by its site.
    #[inline]
    fn node_of(&self, sites: Sites, line: Line) -> NodeId {
        match owner(line) {
            HOST => sites.host,
            _ => sites.dram + self.dram_spread.locate(line).0,
        }
    }

    /// Gives the number of reads and writes.
    #[inline]
    fn access(
        &mut self,
        binding: &Binding<'_>,
        node: NodeId,
        access: &Access,
        journey: &mut Journey,
    ) -> u64 {
        let parts = match access.fetching {
            0 => [access.wanted, access.written],
            fetching => [fetching, 0],
        };
        let [read, written] = parts.map(|words| self.burst.cover(words).count_ones());
        self.occupy(binding, node, 4 * (read + written), journey, false);
        u64::from(read != 0) + u64::from(written != 0)
    }

    /// Moves so many bytes at the DRAM bank or the host memory that a journey has just reached.
    #[inline]
    pub fn occupy(
        &mut self,
        binding: &Binding<'_>,
        node: NodeId,
        bytes: u32,
        journey: &mut Journey,
        overtakes: bool,
    ) {
        let (spec, sites, now) = (binding.spec, binding.fabric.sites, journey.time);
        let (latency, byte, place) = match spec.host.memory {
            Some(host) if node == sites.host => (host.latency, host.bandwidth, Served::Host),
            _ => (spec.dram.latency, spec.dram.bandwidth, Served::Dram),
        };
        let bank = &mut self.dram[(node - sites.dram) as usize];
        let (_, end) = match overtakes {
            true => bank.overtake(now, byte.times(bytes), byte.times(spec.line as u32)),
            false => bank.serve(now, byte.times(bytes)),
        };
        journey.spend_until(Cause::Dram, end + latency);
        journey.reach(place);
    }
}

impl Engine<'_> {
    /// Starts an access for each line of memory that the last step touched.
    pub(super) fn access_memory(&mut self, controller: u32) {
        let binding = self.binding;
        let caches = binding.machines[self.controllers[controller as usize].machine].holds_data;
        for index in 0..self.effects.touches.len() {
            let touch = &self.effects.touches[index];
            let at = &mut self.controllers[controller as usize];
            let whole = touch.read
                && (caches || touch.used == 0)
                && (touch.used != 0 || touch.written == 0);
            let wanted = if whole {
                binding.every_word
            } else if touch.read {
                touch.used
            } else {
                0
            };
            let (line, mut node) = (touch.line, at.node);
            let (mut source, mut near) = (owner(line), owner(line));
            if self.pages.relocates {
                let cu = match touch.journey.op {
                    0 => owner(line) * (binding.spec.cus / binding.spec.modules),
                    _ => touch.journey.cu.into(),
                };
                source = self.pages.site(line, cu);
                near = binding.nearest_copy(source, cu);
                node = binding.home_node(node, line, near);
                if touch.written != 0 {
                    near = source;
                }
            }
            if caches && wanted != 0 {
                *at.filling.entry(line).or_default() += 1;
            }
            let access = Access {
                line,
                wanted: binding.sector.cover(wanted),
                written: touch.written,
                fetching: 0,
                source,
                near,
            };
            let cached = binding.memory_side_l2.is_some() && source != HOST;
            // A home that is beside the memory, and keeps no data, needs no packet to reach it.
            if !cached
                && !caches
                && node
                    == self
                        .memory
                        .node_of(binding.fabric.sites, owned_by(line, source))
            {
                let mut journey = touch.journey;
                self.tally.dram_accesses +=
                    self.memory.access(binding, node, &access, &mut journey);
                self.release_messages(touch.waiting[0], &journey);
                continue;
            }
            let id = self.packets.take();
            let packet = &mut self.packets[id];
            packet.renew(0, owned_by(line, near), &touch.journey, &access.pack());
            (packet.from, packet.to, packet.at) = (node, controller, node);
            packet.next = touch.waiting[0];
            self.enlist(id);
            self.head_for(id, if cached { Stop::Cache } else { Stop::Dram });
        }
        self.effects.touches.clear();
    }

    /// Sends an access on to its next stop.
    pub(super) fn head_for(&mut self, id: PacketId, stop: Stop) {
        let (spec, sites) = (self.binding.spec, self.binding.fabric.sites);
        let packet = &mut self.packets[id];
        let access = Access::unpack(&packet.args);
        let bank = || sites.l2 + self.memory.bank_spread.locate(packet.line).0;
        let dram = || self.memory.node_of(sites, packet.line);
        let (destination, address, words) = match stop {
            Stop::Cache => (bank(), true, access.written),
            Stop::Refill => (bank(), false, access.fetching),
            Stop::Dram if access.fetching != 0 => (dram(), true, 0),
            Stop::Dram | Stop::Writeback => (dram(), true, access.written),
            _ => (packet.from, false, access.wanted),
        };
        (packet.stop, packet.destination) = (stop, destination);
        let address = u32::from(address) * spec.messages.address;
        packet.bytes = (spec.messages.header + address + 4 * words.count_ones()) as u16;
        self.travel(id);
    }

    /// An access has crossed its last link, though perhaps not yet in this cycle.
    pub(super) fn reach_memory(&mut self, id: PacketId) {
        let l2 = &self.binding.spec.l2;
        let packet = &mut self.packets[id];
        match packet.stop {
            Stop::Cache => packet.journey.spend(Cause::L2, l2.latency),
            Stop::Refill => packet.journey.spend(Cause::L2, l2.return_latency),
            Stop::Dram if packet.journey.time == self.calendar.now() => return self.use_dram(id),
            Stop::Return if self.controllers[packet.to as usize].filling.is_empty() => {
                return self.end_access(id);
            }
            _ => {}
        }
        self.calendar
            .schedule(packet.journey.time, Wake::Packet(id));
    }

    pub(super) fn serve_memory(&mut self, id: PacketId) -> Fallible {
        let now = self.calendar.now();
        let packet = &mut self.packets[id];
        let bank = packet.at.wrapping_sub(self.binding.fabric.sites.l2) as usize;
        match packet.stop {
            Stop::Cache if packet.phase == Phase::Arrived => {
                let port = &mut self.memory.banks[bank].port;
                let (turn, _) = port.serve(now, self.binding.spec.l2.rate);
                packet.phase = Phase::Admitted;
                packet.journey.spend_until(Cause::L2, turn);
                if turn == now {
                    self.look_up(bank, id);
                } else {
                    self.calendar.schedule(turn, Wake::Packet(id));
                }
            }
            Stop::Cache => self.look_up(bank, id),
            Stop::Dram | Stop::Writeback => self.use_dram(id),
            Stop::Refill => self.refill(bank, id),
            Stop::Written => self.end_writeback(id),
            Stop::CpuMemory | Stop::Cpu => return self.serve_cpu(id),
            _ => {
                let (to, access) = (packet.to, Access::unpack(&packet.args));
                self.end_access(id);
                let controller = &mut self.controllers[to as usize];
                if let Entry::Occupied(mut fills) = controller.filling.entry(access.line)
                    && access.wanted != 0
                {
                    *fills.get_mut() -= 1;
                    if *fills.get() == 0 {
                        fills.remove();
                        let found = controller.lines.find(access.line);
                        controller.waits.line_changed(found, &mut self.ready);
                    }
                }
                return self.settle(to);
            }
        }
        Ok(())
    }

    fn use_dram(&mut self, id: PacketId) {
        let packet = &mut self.packets[id];
        let (access, stop) = (Access::unpack(&packet.args), packet.stop);
        self.tally.dram_accesses +=
            self.memory
                .access(self.binding, packet.at, &access, &mut packet.journey);
        match (stop, access.fetching) {
            (Stop::Writeback, _) => {
                packet.stop = Stop::Written;
                self.calendar
                    .schedule(packet.journey.time, Wake::Packet(id));
            }
            (_, 0) => self.head_for(id, Stop::Return),
            _ => self.head_for(id, Stop::Refill),
        }
    }

    /// An access is back.
    fn end_access(&mut self, access: PacketId) {
        let (journey, first) = (self.packets[access].journey, self.packets[access].next);
        self.retire(access);
        self.release_messages(first, &journey);
    }

    /// Sends the messages that waited for an access, from the first on.
    #[inline]
    fn release_messages(&mut self, mut id: PacketId, journey: &Journey) {
        while id != 0 {
            let message = &mut self.packets[id];
            if message.journey.origin() == journey.origin() {
                message.journey = *journey;
            } else {
                message.journey.spend_until(Cause::Coherence, journey.time);
            }
            let next = message.next;
            self.travel(id);
            id = next;
        }
    }
}
