//! A CPU that runs beside the kernels. Each of its cores has one load in flight, to data of its own
//! that misses its caches, so it shares the network and the DRAM with the GPUs but no line.

use smallvec::SmallVec;

use super::packet::{Packet, PacketId, Stop};
use super::{Engine, Fallible, Wake};
use crate::journey::Journey;

#[derive(Default)]
pub(super) struct Cpu {
    pub running: bool,
    /// Cores with a load in flight, or about to make one.
    busy: u32,
    loads: u64,
}

impl Engine<'_> {
    pub(super) fn start_cpu(&mut self) {
        self.cpu.running = true;
        while self.cpu.busy < self.binding.spec.host.cpu.cores {
            self.cpu.busy += 1;
            self.calendar.schedule(self.calendar.now(), Wake::Cpu);
        }
    }

    /// Whether the CPU's loads are all that is left to happen.
    pub(super) fn only_cpu_runs(&self) -> bool {
        self.cpu.busy > 0 && self.calendar.holds_at_most(self.cpu.busy as usize)
    }

    #[inline(never)]
    pub(super) fn begin_cpu_load(&mut self) {
        if !self.cpu.running {
            self.cpu.busy -= 1;
            return;
        }
        let (spec, sites, now) = (
            self.binding.spec,
            self.binding.fabric.sites,
            self.calendar.now(),
        );
        self.cpu.loads += 1;
        // The golden ratio spreads its loads evenly over the banks, in no simple order.
        let line = self.cpu.loads.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let bank = (line * u64::from(spec.gpus * spec.dram.banks)) >> 32;
        let id = self.packets.insert(Packet {
            journey: Journey::at(now),
            line,
            args: SmallVec::from_elem(now, 1),
            at: sites.host,
            destination: if spec.host.memory.is_some() {
                sites.host
            } else {
                sites.dram + bank as u32
            },
            bytes: (spec.messages.header + spec.messages.address) as u16,
            stop: Stop::CpuMemory,
            overtakes: spec.host.cpu.priority,
            ..Packet::default()
        });
        self.travel(id);
    }

    /// A load has reached its memory, or is back.
    #[inline(never)]
    pub(super) fn serve_cpu(&mut self, id: PacketId) -> Fallible {
        let (spec, now) = (self.binding.spec, self.calendar.now());
        if self.packets[id].stop == Stop::CpuMemory {
            let packet = &mut self.packets[id];
            self.memory.occupy(
                self.binding,
                packet.at,
                spec.line as u32,
                &mut packet.journey,
                packet.overtakes,
            );
            (packet.stop, packet.destination) = (Stop::Cpu, self.binding.fabric.sites.host);
            packet.bytes = (spec.messages.header + spec.line as u32) as u16;
            self.travel(id);
        } else {
            let journey = self.packets[id].journey;
            let cycles = now - self.packets[id].args[0];
            self.tally.cpu.add(
                cycles,
                &journey.parts_of(cycles as u32, [0; 2]),
                journey.served,
            );
            self.packets.give_back(id);
            self.calendar.schedule(now + spec.host.cpu.gap, Wake::Cpu);
        }
        Ok(())
    }
}
