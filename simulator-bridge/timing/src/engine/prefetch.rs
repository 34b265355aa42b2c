//! Group prefetching: loading what a batch of events will touch before any of them runs.
//!
//! Thousands of requests are in flight, so each event finds that its packet, its set and its warp
//! have left the simulating computer's caches. Overlapping those misses hides most of their cost.
//! Nothing here changes the simulation.

use super::components::{BATCH, Components};
use crate::binding::address::NO_LINE;
use crate::cache::Caches;
use crate::events::packet::{Consumer, MemoryStage, Phase};
use crate::events::{Context, Wakeup};

/// A batch smaller than this has too few misses to overlap.
pub(super) const SMALLEST_BATCH: usize = 4;

/// Loads the packets and the warps of the next cycle while those of this one are handled.
#[inline(never)]
pub(super) fn next_cycle(Components { context, gpus, .. }: &Components<'_>) {
    let events = context.calendar.next_cycle();
    for &wakeup in &events[..events.len().min(4 * BATCH)] {
        match wakeup {
            Wakeup::Packet(id) | Wakeup::TlbMiss(id, _) => context.packets.prefetch(id),
            Wakeup::Warp(warp) => gpus.prefetch_slot(warp),
            Wakeup::Dispatcher(_)
            | Wakeup::StallTimer(_)
            | Wakeup::FaultBatch(_)
            | Wakeup::CpuCore => {}
        }
    }
}

/// Loads what the next [`BATCH`] events will touch. The second pass follows what the first has loaded.
#[inline(never)]
pub(super) fn batch(caches: &Caches<'_>, components: &mut Components<'_>) {
    let Components {
        context,
        gpus,
        memory,
        ..
    } = components;
    let Context {
        calendar,
        packets,
        values,
        probe,
        ..
    } = context;
    let (events, controllers) = (calendar.upcoming(BATCH), caches.controllers());
    // These mark the events that may complete an operation, and those whose ways are yet to be loaded.
    let (mut at_l1, mut in_large_set) = (0u64, 0u64);
    for (index, &wakeup) in events.iter().enumerate() {
        let Wakeup::Packet(id) = wakeup else {
            if let Wakeup::Warp(warp) = wakeup {
                gpus.prefetch_instruction(warp);
            }
            continue;
        };
        let packet = &mut packets[id];
        if packet.phase == Phase::Travelling || packet.line == NO_LINE {
        } else if packet.consumer == Consumer::Controller {
            let (op, controller) = (packet.breakdown.op, &controllers[packet.to as usize]);
            let lines = controller.lines();
            if let Some(probe) = probe {
                probe.prefetch(op);
                values.ops.prefetch(op);
            }
            in_large_set |= u64::from(lines.prefetch_set(packet.set_in(lines))) << index;
            if packet.is_operation() {
                values.ops.prefetch(op);
                values.prefetch_breakdown(op);
            } else if controller.machine() == 0 {
                // The message may free the MSHR for which that event waits.
                packets.prefetch(controller.oldest_for_mshr());
                values.ops.prefetch(op);
                at_l1 |= 1 << index;
            } else if caches.carries_op(packet) {
                values.ops.prefetch(op);
            }
        } else if let Consumer::Memory(MemoryStage::Lookup | MemoryStage::Refill) = packet.consumer
        {
            let lines = memory.l2_lines(packet.at);
            in_large_set |= u64::from(lines.prefetch_set(lines.set_of(packet.line))) << index;
        }
    }
    let next_packet = |marks: &mut u64| {
        let wakeup = events.get(marks.trailing_zeros() as usize)?;
        *marks &= *marks - 1;
        let &Wakeup::Packet(id) = wakeup else {
            return None;
        };
        Some(&packets[id])
    };
    while let Some(packet) = next_packet(&mut in_large_set) {
        if packet.consumer == Consumer::Controller {
            controllers[packet.to as usize]
                .lines()
                .prefetch_way(packet.set, packet.line);
        } else {
            let lines = memory.l2_lines(packet.at);
            lines.prefetch_way(lines.set_of(packet.line), packet.line);
        }
    }
    while let Some(packet) = next_packet(&mut at_l1) {
        gpus.prefetch_scoreboard(&values.ops[packet.breakdown.op]);
    }
}
