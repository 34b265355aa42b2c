//! What lies behind the home: DRAM, and the L2 banks if they are a memory-side cache.
//!
//! Values reach `memory` at once, within the step. Only the time of an access is modelled here,
//! by holding back the messages that tell of it.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use cohesim_protocols::Line;
use cohesim_protocols::ir::{StateId, StateSet};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::packet::{Access, Packet, PacketId, Phase, Stop};
use super::{Engine, Fallible, Wake};
use crate::address::Spread;
use crate::binding::Binding;
use crate::journey::Journey;
use crate::lines::{Geometry, Lines};
use crate::server::Server;
use crate::{Cause, Served};

const CLEAN: StateId = 1;
const DIRTY: StateId = 2;

/// A bank of the memory-side cache. It writes back, and takes a way when a line arrives.
struct Bank {
    lines: Lines,
    port: Server,
    /// Each line that is being fetched, with the later accesses to it.
    fetching: HashMap<Line, SmallVec<[PacketId; 2]>>,
    /// Misses that wait for an MSHR.
    held: VecDeque<PacketId>,
}

pub(super) struct Memory {
    dram_spread: Spread,
    dram: Vec<Server>,
    bank_spread: Spread,
    banks: Vec<Bank>,
}

impl Memory {
    pub fn lines(&self, bank: u32) -> &Lines {
        &self.banks[bank as usize].lines
    }

    pub fn new(binding: &Binding<'_>) -> Self {
        let (spec, l2) = (binding.spec, binding.l2_share);
        let geometry = Geometry {
            spread: Spread::by_owner(spec, l2.banks, l2.interleave),
            sets: (l2.lines / u64::from(l2.ways)).max(1),
            ways: l2.ways,
        };
        let bank = |_| Bank {
            lines: Lines::new(geometry, 0),
            port: Server::default(),
            fetching: HashMap::default(),
            held: VecDeque::new(),
        };
        let banks = u32::from(binding.memory_side_l2) * spec.gpus * l2.banks;
        Self {
            dram_spread: Spread::by_owner(spec, spec.dram.banks, spec.dram.interleave),
            dram: vec![Server::default(); (spec.gpus * spec.dram.banks) as usize],
            bank_spread: geometry.spread,
            banks: (0..banks).map(bank).collect(),
        }
    }
}

impl Engine<'_> {
    /// Starts an access for each line of memory that the last step touched.
    pub(super) fn access_memory(&mut self, controller: u32) {
        let caches =
            self.binding.machines[self.controllers[controller as usize].machine].holds_data;
        for index in 0..self.effects.touches.len() {
            let touch = &self.effects.touches[index];
            let at = &mut self.controllers[controller as usize];
            let access = Access {
                reads: touch.read && (touch.used || touch.written == 0),
                writes: touch.written.count_ones() as u8,
                writeback: false,
            };
            if caches && access.reads {
                *at.filling.entry(touch.line).or_default() += 1;
            }
            let id = self.packets.take();
            let packet = &mut self.packets[id];
            packet.renew(0, touch.line, &touch.journey, &[]);
            (packet.from, packet.to, packet.at) = (0, controller, at.node);
            (packet.next, packet.access) = (touch.waiting[0], access);
            self.enlist(id);
            let cached = self.binding.memory_side_l2;
            self.head_for(id, if cached { Stop::Cache } else { Stop::Dram });
        }
        self.effects.touches.clear();
    }

    fn head_for(&mut self, id: PacketId, stop: Stop) {
        let (spec, sites) = (self.binding.spec, self.binding.fabric.sites);
        let packet = &mut self.packets[id];
        let (line, request) = (spec.line as u32, spec.messages.address);
        let (written, access) = (4 * u32::from(packet.access.writes), packet.access);
        let bank = || sites.l2 + self.memory.bank_spread.locate(packet.line).0;
        let (destination, bytes) = match stop {
            Stop::Cache => (bank(), request + written),
            Stop::Refill => (bank(), line),
            Stop::Dram => {
                let fetch = self.binding.memory_side_l2 && !access.writeback;
                let bank = self.memory.dram_spread.locate(packet.line).0;
                (sites.dram + bank, request + if fetch { 0 } else { written })
            }
            _ => {
                let controller = &self.controllers[packet.to as usize];
                (controller.node, u32::from(access.reads) * line)
            }
        };
        (packet.stop, packet.destination) = (stop, destination);
        packet.bytes = (spec.messages.header + bytes) as u16;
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
                return self.release_messages(id);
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
            Stop::Dram => self.use_dram(id),
            Stop::Refill => self.refill(bank, id),
            _ => {
                let (to, line, reads) = (packet.to, packet.line, packet.access.reads);
                self.release_messages(id);
                let controller = &mut self.controllers[to as usize];
                if let (Entry::Occupied(mut fills), true) = (controller.filling.entry(line), reads)
                {
                    *fills.get_mut() -= 1;
                    if *fills.get() == 0 {
                        fills.remove();
                        let found = controller.lines.find(line);
                        controller.waits.line_changed(found, &mut self.ready);
                    }
                }
                return self.settle(to);
            }
        }
        Ok(())
    }

    fn use_dram(&mut self, id: PacketId) {
        let spec = self.binding.spec;
        let packet = &mut self.packets[id];
        let (access, cached) = (packet.access, self.binding.memory_side_l2);
        let lines = 1 + u32::from(!cached && access.reads && access.writes != 0);
        self.tally.dram_accesses += u64::from(lines);
        let bank = &mut self.memory.dram[(packet.at - self.binding.fabric.sites.dram) as usize];
        let cost = spec.dram.bandwidth.times(lines * spec.line as u32);
        let (_, end) = bank.serve(self.calendar.now(), cost);
        packet
            .journey
            .spend_until(Cause::Dram, end + spec.dram.latency);
        packet.journey.reach(Served::Dram);
        if access.writeback {
            self.retire(id);
        } else {
            self.head_for(id, if cached { Stop::Refill } else { Stop::Return });
        }
    }

    fn look_up(&mut self, bank: usize, id: PacketId) {
        let spec = self.binding.spec;
        let (line, access) = (self.packets[id].line, self.packets[id].access);
        let at = &mut self.memory.banks[bank];
        if at.lines.find(line).slot.is_some() {
            self.finish_in_cache(bank, id);
        } else if let Some(later) = at.fetching.get_mut(&line) {
            later.push(id);
        } else if !access.reads && 4 * u64::from(access.writes) == spec.line {
            self.finish_in_cache(bank, id);
        } else if at.fetching.len() == spec.l2.mshrs as usize {
            at.held.push_back(id);
        } else {
            at.fetching.insert(line, SmallVec::new());
            self.head_for(id, Stop::Dram);
        }
    }

    fn refill(&mut self, bank: usize, id: PacketId) {
        let now = self.calendar.now();
        let fetching = &mut self.memory.banks[bank].fetching;
        let later = fetching.remove(&self.packets[id].line).unwrap_or_default();
        self.finish_in_cache(bank, id);
        for id in later {
            self.packets[id].journey.spend_until(Cause::Coherence, now);
            self.finish_in_cache(bank, id);
        }
        while self.memory.banks[bank].fetching.len() < self.binding.spec.l2.mshrs as usize
            && let Some(id) = self.memory.banks[bank].held.pop_front()
        {
            self.packets[id].journey.spend_until(Cause::Capacity, now);
            self.look_up(bank, id);
        }
    }

    /// Applies an access to its line, which takes a way if it has none, and answers it.
    fn finish_in_cache(&mut self, bank: usize, id: PacketId) {
        let packet = &self.packets[id];
        let (line, node) = (packet.line, packet.at);
        let lines = &mut self.memory.banks[bank].lines;
        let found = lines.find(line);
        let mut state = if packet.access.writes == 0 {
            CLEAN
        } else {
            DIRTY
        };
        let mut dirty_victim = None;
        if let Some(slot) = found.slot {
            state = state.max(lines.state(slot));
            lines.touch(found.set, slot);
        } else if !lines.has_room(found.set)
            && let Some((_, slot)) = lines.oldest(found.set, StateSet::MAX, u32::MAX)
        {
            dirty_victim = (lines.state(slot) == DIRTY).then(|| lines.line(slot));
            lines.put(lines.find_in(found.set, slot), 0, &[], true);
        }
        lines.put(found, state, &[], true);
        self.head_for(id, Stop::Return);
        if let Some(line) = dirty_victim {
            let id = self.packets.insert(Packet {
                journey: Journey::at(self.calendar.now()),
                line,
                at: node,
                access: Access {
                    reads: false,
                    writes: (self.binding.spec.line / 4) as u8,
                    writeback: true,
                },
                ..Packet::default()
            });
            self.head_for(id, Stop::Dram);
        }
    }

    /// Sends the messages that waited for an access.
    fn release_messages(&mut self, access: PacketId) {
        let (journey, mut id) = (self.packets[access].journey, self.packets[access].next);
        self.retire(access);
        while id != 0 {
            let message = &mut self.packets[id];
            if message.journey.origin() == journey.origin() {
                message.journey = journey;
            } else {
                message.journey.spend_until(Cause::Coherence, journey.time);
            }
            let next = message.next;
            self.travel(id);
            id = next;
        }
    }
}
