//! Group prefetching: loading what a batch of events will touch before any of them runs.
//!
//! Thousands of requests are in flight, so each event finds that its packet, its set and its warp
//! have left the simulating computer's caches. Overlapping those misses hides most of their cost.
//! Nothing here changes the simulation.

use super::components::{BATCH, Components};
use crate::binding::address::NO_LINE;
use crate::cache::Caches;
use crate::events::packet::{Consumer, MemoryStage, Packet, Phase};
use crate::events::{Context, Wakeup};
use crate::storage::cache_array::CacheArray;
use crate::storage::prefetch::prefetch;

/// A batch smaller than this has too few misses to overlap.
const SMALLEST_BATCH: usize = 3;

/// Loads the packets of the next cycle while those of this one are handled.
pub(super) fn next_cycle(context: &Context<'_>) {
    for &wakeup in context.calendar.next_cycle().iter().take(4 * BATCH) {
        if let Wakeup::Packet(id) | Wakeup::TlbMiss(id, _) = wakeup {
            prefetch(&context.packets[id]);
        }
    }
}

/// Loads what at most [`BATCH`] events will touch. Each pass follows the pointers that the one
/// before it loaded.
#[inline(never)]
pub(super) fn batch(events: &[Wakeup], caches: &Caches<'_>, components: &Components<'_>) {
    if events.len() < SMALLEST_BATCH {
        return;
    }
    let (
        Context {
            packets, values, ..
        },
        gpus,
    ) = (&components.context, &components.gpus);
    for &wakeup in events {
        if let Wakeup::Warp(warp) = wakeup {
            gpus.prefetch_slot(warp);
        }
    }
    // These list the operations that may complete, and the lookups whose ways are yet to be loaded.
    let (mut ops, mut op_count) = ([0; BATCH], 0);
    let (mut lookups, mut lookup_count) = ([(0, 0); BATCH], 0);
    for &wakeup in events {
        if let Wakeup::Warp(warp) = wakeup {
            gpus.prefetch_instruction(warp);
        } else if let Wakeup::Packet(id) = wakeup
            && let packet = &packets[id]
            && let Some(array) = array_for(packet, caches, components)
        {
            if let Some(first_way) = array.prefetch_set(packet.line) {
                lookups[lookup_count] = (id, first_way as u32);
                lookup_count += 1;
            }
            if packet.consumer == Consumer::Controller {
                let (op, controller) = (
                    packet.breakdown.op,
                    &caches.controllers()[packet.to as usize],
                );
                prefetch(&values.ops[op]);
                if packet.is_operation() {
                    values.prefetch_breakdown(op);
                } else if let Some(blocked) = controller.oldest_for_mshr() {
                    // This message may free the MSHR for which that event waits.
                    prefetch(&packets[blocked]);
                }
                ops[op_count] = op;
                op_count += usize::from(controller.machine() == 0);
            }
        }
    }
    for &(id, first_way) in &lookups[..lookup_count] {
        if let Some(array) = array_for(&packets[id], caches, components) {
            array.prefetch_way(packets[id].line, first_way as usize);
        }
    }
    for &op in &ops[..op_count] {
        gpus.prefetch_scoreboard(&values.ops[op]);
    }
}

/// The array in which a packet is about to look up its line.
#[inline(always)]
fn array_for<'c>(
    packet: &Packet,
    caches: &'c Caches,
    components: &'c Components,
) -> Option<&'c CacheArray> {
    if matches!(packet.phase, Phase::Travelling | Phase::Faulted) || packet.line == NO_LINE {
        return None;
    }
    match packet.consumer {
        Consumer::Controller => Some(caches.controllers()[packet.to as usize].lines()),
        Consumer::Memory(MemoryStage::Lookup | MemoryStage::Refill) => {
            Some(components.memory.l2_lines(packet.at))
        }
        _ => None,
    }
}
