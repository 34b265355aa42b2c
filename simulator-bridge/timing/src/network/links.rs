//! Links with store-and-forward switching: each serialises packets in order of arrival.

use std::collections::BTreeMap;

use super::buffers::Buffer;
use crate::binding::Binding;
use crate::config::interconnect::{Interconnect, Link};
use crate::events::Wakeup;
use crate::events::calendar::Calendar;
use crate::events::packet::{Packet, PacketId};
use crate::events::server::Server;
use crate::stats::breakdown::Cause;
use crate::stats::run::LinkUse;
use crate::storage::pool::Pool;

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
    cpu_has_priority: bool,
    states: Vec<LinkState>,
    /// For each link, the buffer of each virtual channel that has been used, and otherwise 0.
    channels: Vec<Vec<u32>>,
    buffers: Pool<Buffer>,
    virtual_networks: usize,
}

impl<'a> Links<'a> {
    pub fn new(binding: &Binding<'a>, virtual_networks: usize) -> Self {
        let interconnect = binding.interconnect;
        let state = |&link| LinkState {
            link,
            server: Server::default(),
            bytes: 0,
        };
        Self {
            interconnect,
            line_bytes: binding.spec.line as u32,
            cpu_has_priority: binding.spec.host.cpu.priority,
            states: interconnect.links.iter().map(state).collect(),
            channels: vec![Vec::new(); interconnect.links.len()],
            buffers: Pool::default(),
            virtual_networks,
        }
    }

    /// Moves a packet along its route as far as it can go in this cycle. It joins a link that has a
    /// bandwidth only in the cycle in which it reaches that link, to keep the order of arrival.
    /// Gives `false` if it waits for room in a switch, which will wake it. Only the CPU's loads have
    /// no `virtual_network`.
    #[inline(always)]
    pub fn cross(
        &mut self,
        (id, packet): (PacketId, &mut Packet),
        virtual_network: Option<usize>,
        calendar: &mut Calendar<Wakeup>,
    ) -> bool {
        let (route, now) = (
            self.interconnect.route_to(packet.destination),
            calendar.now(),
        );
        let mut queued = now.saturating_sub(packet.breakdown.time);
        let (mut at, mut time, mut is_moving) = (packet.at, packet.breakdown.time + queued, true);
        while at != packet.destination {
            let link = route.next_link(at, packet.line) as usize;
            let state = &mut self.states[link];
            let padding = u32::from(state.link.flit) - 1;
            let bytes =
                (u32::from(packet.bytes) + u32::from(state.link.overhead) + padding) & !padding;
            let (mut leaves, mut buffer) = (time, 0);
            if let Some(byte_time) = state.link.byte_time {
                if time > now {
                    break;
                }
                if let Some(network) = virtual_network.filter(|_| state.link.window != 0) {
                    let hop = self.buffers[packet.buffer].next_hop;
                    let channel = hop * self.virtual_networks + network;
                    buffer = buffer_of(&mut self.channels[link], channel, &mut self.buffers);
                    self.buffers[buffer].next_hop = hop + 1;
                    let room = (state.link.window, state.server.next_free().max(now));
                    is_moving = self.buffers[buffer].reserve((id, packet.bytes), room, calendar);
                    if !is_moving {
                        break;
                    }
                }
                let (start, end) = if virtual_network.is_none() && self.cpu_has_priority {
                    let longest = byte_time.times(self.line_bytes + bytes);
                    state.server.overtake(now, byte_time.times(bytes), longest)
                } else {
                    state.server.serve(now, byte_time.times(bytes))
                };
                queued += start - now;
                (leaves, time) = (start, end);
            }
            if packet.buffer != 0 {
                self.buffers[packet.buffer].release(packet.bytes, leaves, calendar);
            }
            packet.buffer = buffer;
            time += state.link.latency;
            state.bytes += u64::from(bytes);
            at = state.link.to;
        }
        packet.breakdown.charge(Cause::LinkQueue, queued);
        packet.breakdown.charge_until(Cause::Link, time);
        packet.at = at;
        is_moving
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

/// The buffer of one of a link's virtual channels, which is made on its first use.
#[inline(always)]
fn buffer_of(channels: &mut Vec<u32>, channel: usize, buffers: &mut Pool<Buffer>) -> u32 {
    if channels.len() <= channel {
        channels.resize(channel + 1, 0);
    }
    if channels[channel] == 0 {
        channels[channel] = buffers.allocate();
    }
    channels[channel]
}
