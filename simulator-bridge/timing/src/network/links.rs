//! Links with store-and-forward switching: each serialises packets in order of arrival.

use std::collections::BTreeMap;

use crate::config::interconnect::{Interconnect, Link};
use crate::events::packet::Packet;
use crate::events::server::Server;
use crate::stats::breakdown::Cause;
use crate::stats::run::LinkUse;

/// One direction of a link.
#[repr(align(64))]
struct LinkState {
    /// A copy of the link's parameters, so that a hop reads only this one 64-byte line.
    link: Link,
    server: Server,
    bytes: u64,
}

pub(super) struct Links<'a> {
    interconnect: &'a Interconnect,
    line_bytes: u32,
    states: Vec<LinkState>,
}

impl<'a> Links<'a> {
    pub fn new(interconnect: &'a Interconnect, line_bytes: u32) -> Self {
        let state = |&link| LinkState {
            link,
            server: Server::default(),
            bytes: 0,
        };
        Self {
            interconnect,
            line_bytes,
            states: interconnect.links.iter().map(state).collect(),
        }
    }

    /// Moves a packet along its route as far as it can go in this cycle. It joins a link that has a
    /// bandwidth only in the cycle in which it reaches that link, to keep the order of arrival.
    #[inline(always)]
    pub fn cross(&mut self, packet: &mut Packet, now: u64) {
        let route = self.interconnect.route_to(packet.destination);
        let (mut at, mut time, mut queued) = (packet.at, packet.breakdown.time, 0);
        while at != packet.destination {
            let state = &mut self.states[route.next_link(at, packet.line) as usize];
            let bytes = u32::from(packet.bytes) + state.link.overhead;
            if let Some(byte_time) = state.link.byte_time {
                if time > now {
                    break;
                }
                let (start, end) = if packet.overtakes {
                    let longest = byte_time.times(self.line_bytes + bytes);
                    state.server.overtake(now, byte_time.times(bytes), longest)
                } else {
                    state.server.serve(now, byte_time.times(bytes))
                };
                queued += start - now;
                time += end - now;
            }
            time += state.link.latency;
            state.bytes += u64::from(bytes);
            at = state.link.to;
        }
        packet.breakdown.charge(Cause::LinkQueue, queued);
        packet.breakdown.charge_until(Cause::Link, time);
        packet.at = at;
    }

    /// What each class of link has carried, and its utilisation over `cycles`.
    pub fn usage(&self, cycles: u64) -> BTreeMap<String, LinkUse> {
        let mut classes = vec![None::<LinkUse>; self.interconnect.classes.len()];
        for LinkState { link, bytes, .. } in &self.states {
            let class = classes[link.class as usize].get_or_insert_default();
            class.bytes += bytes;
            if let Some(byte_time) = link.byte_time {
                let share = byte_time.cycles(*bytes) / cycles.max(1) as f64;
                class.utilisation = Some(share.max(class.utilisation.unwrap_or(0.0)));
            }
        }
        let named = self.interconnect.classes.iter().zip(classes);
        let used = named.filter_map(|(name, class)| Some((name.clone(), class?)));
        used.collect()
    }
}
