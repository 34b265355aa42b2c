//! Group prefetching: loading what a batch of events will touch before the first of them runs.
//!
//! Thousands of requests are in flight, so each event finds that its packet, its set and its warp
//! have left the simulating computer's caches. Each pass here follows what the one before has loaded, in
//! a loop so short that its misses overlap. Nothing here changes the simulation.

use cohesim_protocols::Line;

use super::components::Components;
use crate::binding::address::NO_LINE;
use crate::binding::{Binding, ControllerBinding};
use crate::cache::Caches;
use crate::events::calendar::{BATCH, Batch};
use crate::events::{Context, Wakeup};
use crate::hint::rarely;
use crate::storage::cache_array::SetId;

/// A run with fewer events in a cycle has little in flight, and finds that in the cache.
pub(super) const BUSY_CYCLE: usize = 6;

/// So many lines, over all controllers, are too many to stay in the cache at about 40 bytes each.
const MANY_LINES: u64 = 50_000;

/// Some ids from a batch.
#[derive(Default)]
struct List {
    ids: [u32; BATCH],
    length: usize,
}

impl List {
    /// Adds an id if it `belongs`, with no branch, which could not be predicted.
    #[inline(always)]
    fn add_if(&mut self, belongs: bool, id: u32) {
        self.ids[self.length % BATCH] = id;
        self.length += usize::from(belongs);
    }

    #[inline(always)]
    fn iter(&self) -> impl Iterator<Item = u32> {
        self.ids[..self.length.min(BATCH)].iter().copied()
    }
}

pub(super) struct Prefetcher {
    /// Whether the controllers have so many lines that loading those saves more time than it takes.
    has_large_arrays: bool,
    /// The controller, the set and the line whose tags [`Self::follow_latest`] has loaded, until it loads the record.
    pending: Option<(u32, SetId, Line)>,
}

impl Prefetcher {
    pub fn new(binding: &Binding<'_>) -> Self {
        let ways = |it: &ControllerBinding| {
            let geometry = binding.machines[it.machine as usize].geometry;
            geometry.sets * u64::from(geometry.ways)
        };
        Self {
            has_large_arrays: binding.controllers.iter().map(ways).sum::<u64>() >= MANY_LINES,
            pending: None,
        }
    }

    /// Prefetches before a batch of a busy cycle.
    #[inline(always)]
    pub fn prepare(&self, batch: &Batch, caches: &Caches<'_>, components: &mut Components<'_>) {
        if self.has_large_arrays {
            return load_all(batch, caches, components);
        }
        let Context {
            calendar, packets, ..
        } = &components.context;
        (calendar.upcoming().iter()).for_each(|wakeup| packets.prefetch(wakeup.subject()));
    }

    /// Prefetches after a cycle that had too few events for that. A message then spends several events
    /// in its controller's lookup, so its set is loaded as soon as it has crossed its last link.
    #[inline(always)]
    pub fn follow_latest(&mut self, caches: &Caches<'_>, components: &mut Components<'_>) {
        if self.has_large_arrays
            && let Some(id) = components.network.take_latest_arrival()
        {
            let (controllers, packet) = (caches.controllers(), &mut components.context.packets[id]);
            if let Some((controller, set, line)) = self.pending.take() {
                controllers[controller as usize]
                    .lines()
                    .prefetch_way(set, line);
            }
            let lines = controllers[packet.to as usize].lines();
            let set = packet.set_in(lines);
            lines.prefetch_tags(set);
            self.pending = Some((packet.to, set, packet.line));
        }
    }
}

/// Loads all that the events of a batch are likely to touch.
#[inline(never)]
fn load_all(batch: &Batch, caches: &Caches<'_>, components: &mut Components<'_>) {
    let Components {
        context,
        gpus,
        vm,
        network,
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
    let (batch, controllers) = (calendar.events(batch), caches.controllers());
    for &wakeup in batch {
        match wakeup {
            Wakeup::Warp(warp) => gpus.prefetch_slot(warp),
            // The wakeups that have no packet are few, and a wrong guess is cheaper than a test for them.
            _ => packets.prefetch(wakeup.subject()),
        }
    }
    let [mut arrivals, mut at_l1, mut waiting] = <[List; 3]>::default();
    for &wakeup in batch {
        if let Wakeup::Arrival(id) = wakeup {
            let packet = &mut packets[id];
            let controller = &controllers[packet.to as usize];
            values.ops.prefetch(packet.breakdown.op);
            (controller.lines()).prefetch_tags(packet.set_in(controller.lines()));
            arrivals.add_if(packet.line != NO_LINE, id);
            at_l1.add_if(controller.machine() == 0, packet.breakdown.op);
            let next = controller.next_in_line();
            waiting.add_if((next != 0) & !packet.is_operation(), next);
            if let Some(probe) = probe {
                rarely();
                probe.prefetch(
                    packet.breakdown.op,
                    (controller.machine(), packet.to),
                    packet.line,
                );
            }
        } else if let Wakeup::Hop(id) = wakeup {
            network.prefetch_link(&packets[id]);
        } else if let Wakeup::Bank(id) = wakeup {
            let packet = &packets[id];
            let lines = memory.l2_lines(packet.at);
            lines.prefetch_set(lines.set_of(packet.line));
            packets.prefetch(packet.next);
        } else if let Wakeup::Warp(warp) = wakeup {
            let cu = gpus.prefetch_instruction(warp);
            vm.mmu().inspect(|mmu| mmu.prefetch(cu));
            probe
                .as_ref()
                .inspect(|probe| probe.last_arrivals.prefetch(warp));
        }
    }
    waiting.iter().for_each(|id| packets.prefetch(id));
    for packet in arrivals.iter().map(|id| &packets[id]) {
        (controllers[packet.to as usize].lines()).prefetch_way(packet.set, packet.line);
    }
    (at_l1.iter()).for_each(|op| gpus.prefetch_scoreboard(&values.ops[op]));
    if let Some(probe) = probe {
        at_l1.iter().for_each(|op| probe.prefetch_instruction(op));
    }
    for packet in waiting.iter().map(|id| &packets[id]) {
        let lines = controllers[packet.to as usize].lines();
        lines.prefetch_set(lines.set_of(packet.line));
        values.ops.prefetch(packet.breakdown.op);
        values.prefetch_breakdown(packet.breakdown.op);
    }
}
