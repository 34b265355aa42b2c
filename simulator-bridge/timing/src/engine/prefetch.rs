//! Software-pipelined prefetching: loading what an event will touch while the few before it run.
//!
//! Thousands of requests are in flight, so each event finds that its packet, its set and its warp
//! have left the simulating computer's caches. Each stage here follows what the one before has loaded,
//! a few events later. Nothing here changes the simulation.

use cohesim_protocols::Line;

use super::components::Components;
use crate::cache::Caches;
use crate::cache::controller::HOT_LINES;
use crate::events::packet::{Consumer, MemoryStage, PacketId, Phase};
use crate::events::{Context, Wakeup};
use crate::hint::rarely;
use crate::operation::OpId;
use crate::storage::cache_array::SetId;
use crate::storage::prefetch::prefetch_start;

/// A run with fewer events in a cycle has little in flight, and finds that in the cache.
pub(super) const BUSY_CYCLE: usize = 4;
/// How many events ahead the first and the second stage look.
const DISTANCES: [usize; 2] = [6, 3];
/// The bytes of the controllers' arrays from which the later stages save more time than they take.
const LARGE_ARRAYS: usize = 2 << 20;

pub(super) struct Prefetcher {
    has_later_stages: bool,
    latest: Arrival,
}

/// An arrival at a controller that has had the second stage, and awaits the third.
#[derive(Default)]
struct Arrival {
    controller: u32,
    set: SetId,
    line: Line,
    /// The operation that the arrival may complete, or 0.
    op: OpId,
    /// The waiting event for which it may make room, or 0.
    next_in_line: PacketId,
}

impl Prefetcher {
    pub fn new(caches: &Caches<'_>) -> Self {
        let arrays = caches.controllers().iter().map(|it| it.lines().bytes());
        Self {
            has_later_stages: arrays.sum::<usize>() >= LARGE_ARRAYS,
            latest: Arrival::default(),
        }
    }

    /// Moves the pipeline on by one event.
    #[inline(always)]
    pub fn step(&mut self, caches: &Caches<'_>, components: &mut Components<'_>) {
        let Components {
            context, gpus, vm, ..
        } = components;
        match context.calendar.ahead(DISTANCES[0]) {
            Some(Wakeup::Warp(warp)) => gpus.prefetch_slot(warp),
            // The other wakeups are few, and a wrong guess is cheaper than a test for them.
            Some(
                Wakeup::Packet(id)
                | Wakeup::Arrival(id)
                | Wakeup::Hop(id)
                | Wakeup::TlbMiss(id, _)
                | Wakeup::Dispatcher(id)
                | Wakeup::StallTimer(id)
                | Wakeup::FaultBatch(id),
            ) => context.packets.prefetch(id),
            Some(Wakeup::CpuCore) | None => {}
        }
        if !self.has_later_stages {
            return;
        }
        match context.calendar.ahead(DISTANCES[1]) {
            Some(Wakeup::Arrival(id)) => self.latest.follow_with(id, caches, components),
            Some(Wakeup::Packet(id)) => memory_request(id, components),
            Some(Wakeup::Warp(warp)) => {
                let cu = gpus.prefetch_instruction(warp);
                if let Some(probe) = &context.probe {
                    probe.last_arrivals.prefetch(warp);
                }
                vm.mmu().inspect(|mmu| mmu.prefetch(cu));
            }
            Some(Wakeup::TlbMiss(id, _)) => {
                let packet = &context.packets[id];
                context.values.ops.prefetch(packet.breakdown.op);
                vm.mmu().inspect(|mmu| mmu.prefetch(packet.to));
            }
            Some(
                Wakeup::Hop(_)
                | Wakeup::Dispatcher(_)
                | Wakeup::StallTimer(_)
                | Wakeup::FaultBatch(_)
                | Wakeup::CpuCore,
            )
            | None => {}
        }
    }
}

impl Arrival {
    /// Gives this arrival its third stage, and then becomes that of packet `id` and gives it its second.
    #[inline(never)]
    fn follow_with(&mut self, id: PacketId, caches: &Caches<'_>, components: &mut Components<'_>) {
        let Context {
            packets,
            values,
            probe,
            ..
        } = &mut components.context;
        let controllers = caches.controllers();
        let lines = controllers[self.controller as usize].lines();
        lines.prefetch_way(self.set, self.line);
        components.gpus.prefetch_scoreboard(&values.ops[self.op]);
        if self.next_in_line != 0 {
            let waiting = &packets[self.next_in_line];
            lines.prefetch_set(lines.set_of(waiting.line));
            values.ops.prefetch(waiting.breakdown.op);
            values.prefetch_breakdown(waiting.breakdown.op);
        }

        let packet = &mut packets[id];
        let (op, controller) = (packet.breakdown.op, &controllers[packet.to as usize]);
        prefetch_start(controller, HOT_LINES);
        let set = packet.set_in(controller.lines());
        controller.lines().prefetch_tags(set);
        values.ops.prefetch(op);
        if let Some(probe) = probe {
            rarely();
            probe.prefetch(op, (controller.machine(), packet.to), packet.line);
        }
        // Masks take the place of branches, which could not be predicted.
        let mask = |holds: bool| u32::from(holds).wrapping_neg();
        let is_operation = packet.is_operation() & (packet.phase != Phase::Answering);
        let is_l1 = controller.machine() == 0;
        values.prefetch_breakdown(op & mask(is_operation));
        *self = Self {
            controller: packet.to,
            set,
            line: packet.line,
            op: op & mask(is_l1),
            next_in_line: controller.next_in_line() & mask(!is_operation),
        };
        packets.prefetch(self.next_in_line);
    }
}

#[inline(always)]
fn memory_request(
    id: PacketId,
    Components {
        context, memory, ..
    }: &Components<'_>,
) {
    let packet = &context.packets[id];
    if let Consumer::Memory(MemoryStage::Lookup | MemoryStage::Refill) = packet.consumer
        && packet.phase != Phase::Travelling
    {
        let lines = memory.l2_lines(packet.at);
        lines.prefetch_set(lines.set_of(packet.line));
        context.packets.prefetch(packet.next);
    }
}
