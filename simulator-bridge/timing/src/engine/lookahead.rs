//! Loading what the next events will touch, all at once.
//!
//! Thousands of requests are in flight, so each event finds its packet, its set and its warp gone
//! from the processor's caches. Waiting for them one by one took most of a run's time. Nothing
//! here changes the simulation.

use super::packet::{Packet, Phase, Stop};
use super::{Engine, Wake};
use crate::address::NO_LINE;
use crate::lines::Lines;
use crate::processor::prefetch;

/// Fewer events than this have no loads to overlap.
const FEWEST: usize = 3;

impl Engine<'_> {
    /// Each pass follows the pointers that the one before it loaded.
    #[inline]
    pub(super) fn look_ahead(&self, events: &[Wake]) {
        if events.len() < FEWEST {
            return;
        }
        for &wake in events {
            match wake {
                Wake::Packet(id) => prefetch(&self.packets[id]),
                Wake::Warp(warp) => prefetch(&self.slots[warp as usize]),
                _ => {}
            }
        }
        for &wake in events {
            match wake {
                Wake::Packet(id) => {
                    let packet = &self.packets[id];
                    if let Some(lines) = self.lines_for(packet) {
                        lines.prefetch_set(packet.line);
                        prefetch(&self.values.ops[packet.journey.op]);
                    }
                }
                Wake::Warp(warp) => {
                    std::hint::black_box(self.slots[warp as usize].stream.peek());
                }
                _ => {}
            }
        }
        for &wake in events {
            let Wake::Packet(id) = wake else { continue };
            let packet = &self.packets[id];
            let Some(lines) = self.lines_for(packet) else {
                continue;
            };
            if packet.stop == Stop::Controller && (packet.to as usize) < self.cores.len() {
                let warp = self.values.ops[packet.journey.op].warp;
                prefetch(&self.slots[warp as usize].window.status);
            }
            lines.prefetch_way(packet.line);
        }
    }

    /// The array in which a packet is about to look up its line.
    #[inline]
    fn lines_for(&self, packet: &Packet) -> Option<&Lines> {
        match packet.stop {
            _ if packet.phase == Phase::Travelling || packet.line == NO_LINE => None,
            Stop::Controller => Some(&self.controllers[packet.to as usize].lines),
            Stop::Cache | Stop::Refill => {
                Some(self.memory.lines(packet.at - self.binding.fabric.sites.l2))
            }
            _ => None,
        }
    }
}
