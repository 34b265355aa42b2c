//! Packets crossing the network, link by link, and the lanes that keep messages in order.

use cohesim_protocols::Lane;
use cohesim_protocols::ir::Trigger;

use super::packet::{Packet, PacketId, Phase, Stop};
use super::{Engine, Fallible, Wake};
use crate::fabric::Link;
use crate::server::Server;
use crate::values::OpId;
use crate::{Cause, Served};

/// One direction of a link.
#[repr(align(64))]
pub(super) struct Wire {
    /// A copy, so that a hop touches one cache line of the host.
    link: Link,
    server: Server,
    pub bytes: u64,
}

impl Wire {
    pub fn new(link: &Link) -> Self {
        Self {
            link: *link,
            server: Server::default(),
            bytes: 0,
        }
    }
}

/// A receiver, a network, and a lane of that.
pub(super) type LaneKey = (u32, u32, Lane);

impl Engine<'_> {
    #[inline(always)]
    fn lane(&self, packet: &Packet) -> Option<LaneKey> {
        let kind = &self.binding.events[usize::from(packet.event)];
        let lane = kind.delivery.lane(packet.from as usize, packet.line())?;
        Some((packet.to, kind.network as u32, lane))
    }

    /// Takes charge of a message that a step has sent.
    #[inline(always)]
    pub(super) fn post(&mut self, id: PacketId, waits_for_memory: bool) {
        if let Some(lane) = self.lane(&self.packets[id])
            && let Some(last) = self.lanes.insert(lane, id)
        {
            self.packets[last].follower = id;
            self.packets[id].follows = true;
        }
        let packet = &self.packets[id];
        let traffic =
            &mut self.tally.messages[usize::from(packet.event) - Trigger::Message(0).index()];
        traffic.count += 1;
        traffic.bytes += u64::from(packet.bytes);
        self.enlist(id);
        if !waits_for_memory {
            self.travel(id);
        }
    }

    /// A message has been handled, so the next of its lane may be.
    #[inline]
    pub(super) fn leave_lane(&mut self, id: PacketId) {
        let next = self.packets[id].follower;
        if next != 0 {
            self.packets[next].follows = false;
            if self.packets[next].phase == Phase::Behind {
                self.ready.push_back(next);
            }
        } else if let Some(lane) = self.lane(&self.packets[id]) {
            self.lanes.remove(&lane);
        }
    }

    /// Moves a packet as far as it can go now. A link with a bandwidth is joined only in the cycle
    /// in which the packet reaches it, so that it serves in order of arrival.
    pub(super) fn travel(&mut self, id: PacketId) {
        let (fabric, now) = (self.binding.fabric, self.calendar.now());
        let packet = &mut self.packets[id];
        let journey = &mut packet.journey;
        if packet.at != packet.destination {
            let approach = fabric.approach(packet.destination);
            let (mut at, mut time, mut queued) = (packet.at, journey.time, 0);
            while at != packet.destination {
                let wire = &mut self.wires[approach.next_link(at, packet.line) as usize];
                let bytes = u32::from(packet.bytes) + wire.link.overhead;
                if let Some(byte) = wire.link.byte {
                    if time > now {
                        break;
                    }
                    let (start, end) = if packet.overtakes {
                        let longest = self.binding.spec.line as u32 + bytes;
                        wire.server
                            .overtake(now, byte.times(bytes), byte.times(longest))
                    } else {
                        wire.server.serve(now, byte.times(bytes))
                    };
                    queued += start - now;
                    time += end - now;
                }
                time += wire.link.latency;
                wire.bytes += u64::from(bytes);
                at = wire.link.to;
            }
            journey.spend(Cause::LinkQueue, queued);
            journey.spend_until(Cause::Link, time);
            packet.at = at;
            if at != packet.destination {
                packet.phase = Phase::Travelling;
                return self.calendar.schedule(time, Wake::Packet(id));
            }
        }
        packet.phase = Phase::Arrived;
        if packet.stop != Stop::Controller {
            return self.reach_memory(id);
        }
        let machine = self.binding.seats[packet.to as usize].machine as usize;
        let housing = &self.binding.machines[machine];
        let latency = match packet.urgent {
            true => housing.cache.return_latency,
            false => housing.cache.latency,
        };
        journey.spend(housing.cause, latency);
        journey.reach(Served::L2);
        self.calendar.schedule(journey.time, Wake::Packet(id));
    }

    /// A packet's time has come.
    #[inline]
    pub(super) fn wake_packet(&mut self, id: PacketId) -> Fallible {
        let now = self.calendar.now();
        let packet = &mut self.packets[id];
        match (packet.phase, packet.stop) {
            (Phase::Travelling, _) => self.travel(id),
            (Phase::Faulted, _) => self.enter_pipeline(id),
            (Phase::Arrived, Stop::Controller) => {
                let controller = &mut self.controllers[packet.to as usize];
                let housing = &self.binding.machines[controller.machine];
                let (turn, _) = controller.port.serve(now, housing.cache.rate);
                packet.phase = Phase::Admitted;
                if turn == now {
                    return self.knock(id);
                }
                packet.journey.spend_until(housing.cause, turn);
                self.calendar.schedule(turn, Wake::Packet(id));
            }
            (_, Stop::Controller) => return self.knock(id),
            (_, Stop::Warp) => {
                let (op, journey) = (packet.args[0] as OpId, packet.journey);
                self.complete(op, &journey);
                self.values.ops.release(op);
                self.retire(id);
            }
            _ => return self.serve_memory(id),
        }
        Ok(())
    }
}
