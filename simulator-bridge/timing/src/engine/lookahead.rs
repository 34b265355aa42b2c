//! Loading what the next events will touch, all at once.
//!
//! Thousands of requests are in flight, so each event finds its packet, its set and its warp gone
//! from the processor's caches. Waiting for them one by one took most of a run's time. Nothing
//! here changes the simulation.

use cohesim_protocols::OpKind;

use super::packet::{Packet, Phase, Stop};
use super::{BATCH, Engine, Wake};
use crate::address::NO_LINE;
use crate::lines::Lines;
use crate::processor::prefetch;

/// Fewer events than this have no loads to overlap.
const FEWEST: usize = 3;

impl Engine<'_> {
    /// Loads the packets of the next cycle while those of this one are handled.
    #[inline]
    pub(super) fn look_to_tomorrow(&self) {
        for &wake in self.calendar.tomorrow().iter().take(4 * BATCH) {
            if let Wake::Packet(id) | Wake::Translation(id, _) = wake {
                prefetch(&self.packets[id]);
            }
        }
    }

    /// Loads what the events that a step has woken will touch. They have waited for long.
    #[inline(never)]
    pub(super) fn look_at_ready(&self) {
        let ready = || self.ready.iter().take(BATCH).map(|&id| &self.packets[id]);
        ready().for_each(prefetch);
        let ops = || ready().map(|packet| &self.values.ops[packet.journey.op]);
        ops().for_each(prefetch);
        ops().for_each(|op| prefetch(&self.slots[op.warp as usize].window));
    }

    /// Each pass follows the pointers that the one before it loaded.
    #[inline(never)]
    pub(super) fn look_ahead(&self, events: &[Wake]) {
        if events.len() < FEWEST {
            return;
        }
        for &wake in events {
            if let Wake::Warp(warp) = wake {
                prefetch(&self.slots[warp as usize]);
            }
        }
        // The operations that may complete, and the lines whose ways are yet to be loaded.
        let (mut ops, mut op_count) = ([0; BATCH], 0);
        let (mut searches, mut search_count) = ([(0, 0); BATCH], 0);
        for &wake in events {
            match wake {
                Wake::Packet(id) => {
                    let packet = &self.packets[id];
                    let Some(lines) = self.lines_for(packet) else {
                        continue;
                    };
                    if let Some(first) = lines.prefetch_set(packet.line) {
                        searches[search_count] = (id, first as u32);
                        search_count += 1;
                    }
                    if packet.stop == Stop::Controller {
                        prefetch(&self.values.ops[packet.journey.op]);
                        let controller = &self.controllers[packet.to as usize];
                        if usize::from(packet.event) < OpKind::ALL.len() {
                            self.values.prefetch_accepted(packet.journey.op);
                        } else if let Some(&head) = controller.waits.for_mshr.packets.front() {
                            // This message may free the MSHR that it waits for.
                            prefetch(&self.packets[head]);
                        }
                        ops[op_count] = packet.journey.op;
                        op_count += usize::from((packet.to as usize) < self.cores.len());
                    }
                }
                Wake::Warp(warp) => {
                    std::hint::black_box(self.slots[warp as usize].stream.peek());
                }
                _ => {}
            }
        }
        for &(id, first) in &searches[..search_count] {
            let packet = &self.packets[id];
            if let Some(lines) = self.lines_for(packet) {
                lines.prefetch_way(packet.line, first as usize);
            }
        }
        for &op in &ops[..op_count] {
            prefetch(&self.slots[self.values.ops[op].warp as usize].window);
        }
    }

    /// The array in which a packet is about to look up its line.
    #[inline(always)]
    fn lines_for(&self, packet: &Packet) -> Option<&Lines> {
        match packet.stop {
            _ if matches!(packet.phase, Phase::Travelling | Phase::Faulted)
                || packet.line == NO_LINE =>
            {
                None
            }
            Stop::Controller => Some(&self.controllers[packet.to as usize].lines),
            Stop::Cache | Stop::Refill => {
                Some(&self.memory.banks[(packet.at - self.binding.fabric.sites.l2) as usize].lines)
            }
            _ => None,
        }
    }
}
