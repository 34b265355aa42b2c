//! The CPU as a closed-loop traffic generator that runs beside the kernels.
//!
//! Each core has one load in flight, to private data that misses its caches. So the CPU shares the
//! network and the DRAM with the GPUs, but no line.

use crate::binding::Binding;
use crate::config::interconnect::Endpoints;
use crate::config::spec::Spec;
use crate::events::packet::{Consumer, Packet, PacketId, Phase};
use crate::events::{Context, Wakeup};
use crate::hash::GOLDEN_RATIO;
use crate::memory::dram::Dram;
use crate::network::Network;
use crate::stats::breakdown::Breakdown;
use crate::stats::histogram::LatencyHistogram;

pub(crate) struct Cpu<'a> {
    spec: &'a Spec,
    endpoints: Endpoints,
    running: bool,
    /// The cores that have a load in flight, or a wakeup to make one.
    busy: u32,
    loads: u64,
    latencies: LatencyHistogram,
}

impl<'a> Cpu<'a> {
    pub fn new(binding: &Binding<'a>) -> Self {
        Self {
            spec: binding.spec,
            endpoints: binding.interconnect.endpoints,
            running: false,
            busy: 0,
            loads: 0,
            latencies: LatencyHistogram::new(),
        }
    }

    pub fn start(&mut self, context: &mut Context<'_>) {
        self.running = true;
        while self.busy < self.spec.host.cpu.cores {
            self.busy += 1;
            context.wake_now(Wakeup::CpuCore(0));
        }
    }

    /// Lets each core finish its load, and begin no other.
    pub fn stop(&mut self) {
        self.running = false;
    }

    /// Stops if its loads are the only events left, since they would hide a deadlock for ever.
    pub fn stop_if_alone(&mut self, context: &Context<'_>) {
        self.running &= self.busy == 0 || !context.calendar.holds_at_most(self.busy as usize);
    }

    #[inline(never)]
    pub fn begin_load(&mut self, network: &mut Network<'_>, context: &mut Context<'_>) {
        if !self.running {
            self.busy -= 1;
            return;
        }
        let (spec, now) = (self.spec, context.now());
        self.loads += 1;
        // Fibonacci hashing spreads the loads evenly over the banks, in no simple order.
        let line = self.loads.wrapping_mul(GOLDEN_RATIO) >> 32;
        let bank = (line * u64::from(spec.gpus * spec.dram.banks)) >> 32;
        let id = context.packets.insert(Packet {
            breakdown: Breakdown::at(now),
            line,
            args: [now, 0, 0],
            at: self.endpoints.host,
            destination: match spec.host.memory {
                Some(_) => self.endpoints.host,
                None => self.endpoints.dram + bank as u32,
            },
            bytes: (spec.messages.header + spec.messages.address) as u16,
            consumer: Consumer::CpuMemory,
            ..Packet::default()
        });
        travel(id, network, context);
    }

    /// Takes a load one stage further: over more links, through its memory, or back into its core.
    #[inline(never)]
    pub fn wake(
        &mut self,
        id: PacketId,
        dram: &mut Dram,
        network: &mut Network,
        context: &mut Context,
    ) {
        let (spec, now, packet) = (self.spec, context.now(), &mut context.packets[id]);
        if packet.phase == Phase::Travelling {
            travel(id, network, context);
        } else if packet.consumer == Consumer::CpuMemory {
            let bytes = spec.line as u32;
            dram.load_for_cpu(packet.at, &mut packet.breakdown, spec.host.cpu.priority);
            (packet.consumer, packet.destination) = (Consumer::Cpu, self.endpoints.host);
            packet.bytes = (spec.messages.header + bytes) as u16;
            travel(id, network, context);
        } else {
            (self.latencies).record(now - packet.args[0], [0; 2], &packet.breakdown);
            context.packets.free(id);
            context
                .calendar
                .schedule(now + spec.host.cpu.gap, Wakeup::CpuCore(0));
        }
    }

    pub fn latencies(&self) -> &LatencyHistogram {
        &self.latencies
    }
}

#[inline(never)]
fn travel(id: PacketId, network: &mut Network<'_>, context: &mut Context<'_>) {
    network.advance(id, context);
    context.schedule_packet(id);
}
