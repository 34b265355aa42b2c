//! Making the packets of a handler's `send`.

use cohesim_protocols::ir::{MessageId, Trigger, Type};
use cohesim_protocols::{ControllerId, Line, Node, UnitId, Word};

use super::host::StepHost;
use super::packet::PacketId;
use crate::Served;
use crate::address::NO_LINE;
use crate::binding::EventKind;
use crate::values::{OpId, data};

impl StepHost<'_> {
    /// Makes a packet for each receiver, and gives their number.
    #[inline(always)]
    pub fn send_copies(
        &mut self,
        to: Node,
        message: MessageId,
        line: Option<Line>,
        args: &[Word],
    ) -> usize {
        let binding = self.binding;
        let unit = &binding.topology.units()[to.unit];
        let spread = || &binding.machines[unit.machine].geometry.spread;
        let receivers = match unit.controllers.len() {
            1 => unit.controllers.clone(),
            _ => binding
                .topology
                .receivers(to, line, |line, _| spread().locate(line).0 as usize),
        };
        for receiver in receivers.clone() {
            self.send_to(receiver, message, line, args);
        }
        receivers.len()
    }

    #[inline(never)]
    fn send_to(
        &mut self,
        receiver: ControllerId,
        message: MessageId,
        line: Option<Line>,
        args: &[Word],
    ) {
        let event = Trigger::Message(message).index();
        let (kind, seat) = (&self.binding.events[event], self.binding.seats[receiver]);
        let (bytes, carried) = self.measure(kind, args);
        self.values.retain_all(&kind.handles, args);
        let (id, machine) = (self.packets.take(), self.controller.machine);
        let packet = &mut self.packets[id];
        packet.renew(event, line.unwrap_or(NO_LINE), &self.effects.journey, args);
        if machine == 0 && carried != 0 && self.id != u32::from(packet.journey.cu) {
            packet.journey.reach(Served::Peer);
        }
        (packet.from, packet.to) = (self.id, receiver as u32);
        (packet.at, packet.destination) = (self.controller.node, seat.node);
        packet.urgent = machine >= seat.machine as usize;
        packet.bytes = u16::try_from(bytes).unwrap_or(u16::MAX);
        if let (true, Some(line)) = (self.pages.relocates, line) {
            self.relocate_home(id, line, seat.unit as UnitId);
        }
        let waits = self.defer(id, line, carried);
        self.effects.sent.push((id, waits));
    }

    /// Moves the end of a message that is at the home to the site of its line.
    #[inline(never)]
    fn relocate_home(&mut self, id: PacketId, line: Line, receiver: UnitId) {
        let (binding, packet) = (self.binding, &mut self.packets[id]);
        let [from, to] =
            [self.controller.unit, receiver].map(|unit| &binding.topology.units()[unit]);
        for (home, other, node) in [
            (from, to, &mut packet.at),
            (to, from, &mut packet.destination),
        ] {
            if home.parent.is_none() {
                let asker = usize::from(packet.journey.cu);
                let cu = if other.cus.contains(&asker) {
                    asker
                } else {
                    other.cus.start
                } as u32;
                let site = binding.nearest_copy(self.pages.site(line, cu), cu);
                *node = binding.home_node(*node, line, site);
            }
        }
    }

    /// A message's size, and the words of memory that it carries.
    #[inline]
    fn measure(&self, kind: &EventKind, args: &[Word]) -> (u32, u32) {
        let spec = self.binding.spec;
        let masked = |words: u32| match words == self.binding.every_word {
            true => spec.line as u32,
            false => 4 * words.count_ones() + (spec.line as u32 / 4).div_ceil(8),
        };
        let (mut bytes, mut carried) = (kind.bytes, 0);
        for &(index, ty) in &kind.handles.others {
            bytes += match ty {
                Type::Data => {
                    carried |= data::words(args[index]);
                    masked(data::words(args[index]))
                }
                _ => self.values.sets.size(args[index]) as u32 * spec.messages.id,
            };
        }
        for &index in &kind.handles.ops {
            let op = &self.values.ops[args[index] as OpId];
            if !op.performed && op.class.kind.writes() {
                bytes += masked(op.words);
            } else if op.performed && op.class.kind.reads() && !op.completed && !kind.has_data {
                carried |= op.words;
                bytes += 4 * op.words.count_ones();
            }
        }
        (bytes, carried)
    }

    /// Makes a message wait for the memory that this step has just touched, if it tells of that.
    #[inline]
    fn defer(&mut self, id: PacketId, line: Option<Line>, carried: u32) -> bool {
        let Some(touch) = self.effects.touches.last_mut() else {
            return false;
        };
        if line.is_some_and(|line| line != touch.line) || carried | touch.written == 0 {
            return false;
        }
        touch.used |= carried;
        match std::mem::replace(&mut touch.waiting[1], id) {
            0 => touch.waiting[0] = id,
            last => self.packets[last].next = id,
        }
        true
    }
}
