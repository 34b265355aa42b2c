//! A bank of the memory-side L2. It writes back, fetches by the sector, and takes a way when a line
//! arrives. A fetch and a write-back each hold an MSHR; the victim of a fetch takes over its MSHR.

use std::collections::VecDeque;

use cohesim_protocols::ir::StateSet;
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::Engine;
use super::access::Access;
use super::packet::{PacketId, Stop};
use crate::Cause;
use crate::address::{owned_by, owner};
use crate::journey::Journey;
use crate::lines::{Found, Geometry, Lines};
use crate::server::Server;

pub(super) struct Bank {
    /// A line's one field has its valid words in the low half, and its dirty words in the high.
    pub lines: Lines,
    pub port: Server,
    /// Each line that is being fetched, owned by its source, with the later accesses to it. Once a
    /// page has moved, two banks may each be asking the other, so only one source's accesses merge.
    fetching: HashMap<Line, SmallVec<[PacketId; 2]>>,
    /// Write-backs that DRAM has yet to serve.
    writing: usize,
    /// Accesses that wait for an MSHR.
    held: VecDeque<PacketId>,
}

impl Bank {
    pub fn new(geometry: Geometry) -> Self {
        Self {
            lines: Lines::new(geometry, 1),
            port: Server::default(),
            fetching: HashMap::default(),
            writing: 0,
            held: VecDeque::new(),
        }
    }

    fn busy_mshrs(&self) -> usize {
        self.fetching.len() + self.writing
    }

    /// Whether giving a line a way would displace a dirty one.
    #[inline(never)]
    fn would_write_back(&self, found: Found) -> bool {
        let victim = || self.lines.oldest(found.set, StateSet::MAX, u32::MAX);
        found.slot.is_none()
            && !self.lines.has_room(found.set)
            && victim().is_some_and(|(_, slot)| self.lines.fields(slot)[0] >> 32 != 0)
    }
}

impl Engine<'_> {
    pub(super) fn look_up(&mut self, bank: usize, id: PacketId) {
        let packet = &mut self.packets[id];
        let (line, mut access) = (packet.line, Access::unpack(&packet.args));
        let at = &mut self.memory.banks[bank];
        let found = at.lines.find(line);
        let valid = found.slot.map_or(0, |slot| at.lines.fields(slot)[0] as u32);
        let missing = (access.wanted | self.binding.sector.partly(access.written)) & !valid;
        // One from another module has an MSHR there. Two banks must not wait for each other.
        let lacks_mshr =
            at.busy_mshrs() >= self.binding.spec.l2.mshrs as usize && owner(line) == access.near;
        let at_source = owned_by(line, access.source);
        if missing == 0 {
            if lacks_mshr && at.would_write_back(found) {
                return at.held.push_back(id);
            }
            self.finish_in_cache(bank, id, 0);
        } else if let Some(later) = at.fetching.get_mut(&at_source) {
            later.push(id);
        } else if lacks_mshr {
            at.held.push_back(id);
        } else {
            at.fetching.insert(at_source, SmallVec::new());
            let stop = if owner(line) == access.source {
                access.fetching = self.memory.burst.cover(missing);
                Stop::Dram
            } else {
                packet.line = at_source;
                Stop::Cache
            };
            packet.args.copy_from_slice(&access.pack());
            self.head_for(id, stop);
        }
    }

    pub(super) fn refill(&mut self, bank: usize, id: PacketId) {
        let (now, packet) = (self.calendar.now(), &self.packets[id]);
        let access = Access::unpack(&packet.args);
        let at_source = owned_by(packet.line, access.source);
        let later = self.memory.banks[bank].fetching.remove(&at_source);
        self.finish_in_cache(bank, id, access.fetching);
        for id in later.into_iter().flatten() {
            self.packets[id].journey.spend_until(Cause::Coherence, now);
            self.look_up(bank, id);
        }
        self.admit_held(bank);
    }

    pub(super) fn end_writeback(&mut self, id: PacketId) {
        let bank = (self.packets[id].from - self.binding.fabric.sites.l2) as usize;
        self.retire(id);
        self.memory.banks[bank].writing -= 1;
        self.admit_held(bank);
    }

    #[inline]
    fn admit_held(&mut self, bank: usize) {
        let now = self.calendar.now();
        while self.memory.banks[bank].busy_mshrs() < self.binding.spec.l2.mshrs as usize
            && let Some(id) = self.memory.banks[bank].held.pop_front()
        {
            self.packets[id].journey.spend_until(Cause::Capacity, now);
            self.look_up(bank, id);
        }
    }

    /// Applies an access to its line, which takes a way if it has none, and answers it.
    fn finish_in_cache(&mut self, bank: usize, id: PacketId, fetched: u32) {
        let packet = &mut self.packets[id];
        let (line, node, mut access) = (packet.line, packet.at, Access::unpack(&packet.args));
        let lines = &mut self.memory.banks[bank].lines;
        let found = lines.find(line);
        let gained = Word::from(fetched | access.written) | Word::from(access.written) << 32;
        let victim = match found.slot {
            Some(slot) => {
                lines.touch(found.set, slot);
                lines.fields_mut(slot)[0] |= gained;
                None
            }
            None => lines.replace_oldest(found, 1, &[gained]),
        };
        if owner(line) == access.near {
            self.head_for(id, Stop::Return);
        } else {
            (packet.line, access.fetching) = (owned_by(line, access.near), access.wanted);
            packet.args.copy_from_slice(&access.pack());
            self.head_for(id, Stop::Refill);
        }
        if access.written != 0 {
            self.drop_copies(owned_by(line, access.source));
        }
        if let Some((line, field @ 0x1_0000_0000..)) = victim {
            let written = self.binding.sector.cover((field >> 32) as u32);
            let access = Access {
                written,
                source: owner(line),
                ..Access::default()
            };
            let id = self.packets.take();
            let packet = &mut self.packets[id];
            packet.renew(0, line, &Journey::at(self.calendar.now()), &access.pack());
            (packet.from, packet.at) = (node, node);
            self.memory.banks[bank].writing += 1;
            self.head_for(id, Stop::Writeback);
        }
    }

    /// Drops a line, which is owned by its source, from the other modules of that GPU.
    #[inline]
    fn drop_copies(&mut self, line: Line) {
        if self.binding.near_copies {
            let modules = self.binding.spec.modules;
            let first = owner(line) / modules * modules;
            for module in (first..first + modules).filter(|&it| it != owner(line)) {
                self.drop_from_cache(owned_by(line, module));
            }
        }
    }

    fn drop_from_cache(&mut self, line: Line) {
        let bank = self.memory.bank_spread.locate(line).0 as usize;
        if let Some(Bank { lines, .. }) = self.memory.banks.get_mut(bank) {
            lines.put(lines.find(line), 0, &[], true);
        }
    }

    /// A page that has left a module leaves its L2 too. Moving it has paid for what was dirty.
    pub(super) fn drop_departed_pages(&mut self) {
        let lines = self.binding.spec.page / self.binding.spec.line;
        let driver = self.pages.driver.as_mut();
        let departed = driver.map(|driver| std::mem::take(&mut driver.residency.departed));
        for (page, module) in departed.into_iter().flatten() {
            for line in page * lines..(page + 1) * lines {
                self.drop_from_cache(owned_by(line, module));
                self.drop_copies(owned_by(line, module));
            }
        }
    }
}
