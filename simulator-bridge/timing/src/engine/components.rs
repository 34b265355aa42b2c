//! The components around the coherence controllers, and their connection to the controllers' ports.

use std::collections::VecDeque;

use cohesim_protocols::Line;

use crate::binding::address::NO_LINE;
use crate::cache::ports::Ports;
use crate::cpu::Cpu;
use crate::events::Context;
use crate::events::packet::{MemoryUse, Origin, PacketId, Requester};
use crate::gpu::Gpus;
use crate::hint::rarely;
use crate::memory::Memory;
use crate::network::Network;
use crate::operation::OpId;
use crate::stats::breakdown::Breakdown;
use crate::storage::prefetch::prefetch;
use crate::vm::VirtualMemory;

/// The most woken events that are prefetched together.
const BATCH: usize = 48;

pub(crate) struct Components<'a> {
    pub context: Context<'a>,
    pub gpus: Gpus<'a>,
    pub vm: VirtualMemory<'a>,
    pub network: Network<'a>,
    pub memory: Memory<'a>,
    pub cpu: Cpu<'a>,
}

impl<'a> Ports<'a> for Components<'a> {
    #[inline(always)]
    fn context(&mut self) -> &mut Context<'a> {
        &mut self.context
    }

    #[inline(always)]
    fn send(&mut self, message: PacketId, waits_for_memory: bool) {
        if self.vm.relocates() {
            self.vm.relocate_home(&mut self.context.packets[message]);
        }
        self.network.inject(message, &mut self.context);
        let mut is_held = waits_for_memory;
        if self.context.packets[message].line == NO_LINE && !is_held {
            rarely();
            is_held = self.memory.hold_behind_writes(message, &mut self.context);
        }
        if !is_held {
            self.network.dispatch(message, &mut self.context);
        }
    }

    #[inline(always)]
    fn acknowledge(&mut self, message: PacketId) -> Option<PacketId> {
        self.network.leave_fifo(message, &mut self.context.packets)
    }

    #[inline(always)]
    fn request_memory(&mut self, requester: Requester, usage: MemoryUse, origin: Origin<'_>) {
        let (network, context) = (&mut self.network, &mut self.context);
        self.memory
            .request(requester, (usage, origin), &self.vm, network, context);
    }

    #[inline(always)]
    fn is_filling(&self, controller: u32, line: Line) -> bool {
        self.memory.is_filling(controller, line)
    }

    #[inline(always)]
    fn wait_for_hazard(&mut self, id: PacketId) -> bool {
        self.gpus.wait_for_hazard(id, &mut self.context)
    }

    #[inline(always)]
    fn complete(&mut self, op: OpId, breakdown: &Breakdown) {
        self.gpus
            .complete(op, breakdown, &mut self.vm, &mut self.context);
    }

    #[inline(never)]
    fn prefetch(&self, events: &VecDeque<PacketId>) {
        let Context {
            packets, values, ..
        } = &self.context;
        let events = || events.iter().take(BATCH).map(|&id| &packets[id]);
        events().for_each(prefetch);
        let ops = || events().map(|packet| &values.ops[packet.breakdown.op]);
        ops().for_each(prefetch);
        ops().for_each(|op| self.gpus.prefetch_scoreboard(op));
    }
}
