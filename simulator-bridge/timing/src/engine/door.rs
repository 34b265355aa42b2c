//! A controller's door: which events go in, and where the others wait.
//!
//! An event that its handler stalls waits for what the handler reads to change. One that needs a
//! way or an MSHR waits in a queue, but only if it comes from below: a reply or a forwarded request
//! may be the very thing that frees one. The watchdog lets in the head of a queue that stands
//! still, so finite resources add no deadlock to a protocol.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Event, Line, Node, OpKind, Outcome, Word};

use super::packet::{Packet, PacketId, Phase};
use super::{Engine, Fallible, Wake};
use crate::address::NO_LINE;
use crate::lines::{Found, SetId};
use crate::needs::{ANY_LINE, CLOCK, Needs, Parts};
use crate::processor::prefetch;
use crate::values::OpId;
use crate::{Cause, Served};

/// A guard that reads `now` does not say when it will pass, so its stall ends after so many cycles.
const CLOCK_RETRY: u64 = 16;

/// What an event is held for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Shortage {
    Mshr,
    Way(SetId),
}

impl Engine<'_> {
    /// An event has had its turn at the port.
    #[inline]
    pub(super) fn knock(&mut self, id: PacketId) -> Fallible {
        let Packet {
            follows,
            event,
            to: controller,
            ..
        } = self.packets[id];
        if follows && (usize::from(event) >= OpKind::ALL.len() || self.must_follow(id)) {
            self.packets[id].phase = Phase::Behind;
            return Ok(());
        }
        self.admit(id)?;
        if self.ready.len() > 1 {
            self.look_at_ready();
        }
        self.settle(controller)
    }

    /// Tries everything at a controller that its last steps have woken.
    #[inline(always)]
    pub(super) fn settle(&mut self, controller: u32) -> Fallible {
        loop {
            if let Some(id) = self.ready.pop_front() {
                self.admit(id)?;
                continue;
            }
            let at = &mut self.controllers[controller as usize];
            let queued = !at.waits.stirred.is_empty() || !at.waits.for_mshr.packets.is_empty();
            if !queued || at.free_mshrs <= 0 {
                self.values.sweep();
                return Ok(());
            }
            self.serve_queue(controller)?;
        }
    }

    /// Tries the head of one queue. It keeps its place if it is short of the same thing again.
    #[inline(never)]
    fn serve_queue(&mut self, controller: u32) -> Fallible {
        let waits = &mut self.controllers[controller as usize].waits;
        let set = waits.stirred.front().copied();
        let (queue, shortage) = match set {
            Some(set) => (waits.for_way.entry(set).or_default(), Shortage::Way(set)),
            None => (&mut waits.for_mshr, Shortage::Mshr),
        };
        let head = queue.packets.front().copied();
        let short = head.map(|id| self.attempt(id)).transpose()?.flatten();
        let waits = &mut self.controllers[controller as usize].waits;
        let queue = match set {
            Some(set) => waits.for_way.entry(set).or_default(),
            None => &mut waits.for_mshr,
        };
        let stays = short == Some(shortage) || short == Some(Shortage::Mshr);
        if !stays {
            queue.packets.pop_front();
            queue.still = false;
            if let Some(&next) = queue.packets.front() {
                prefetch(&self.packets[next]);
            }
        }
        if let Some(set) = set {
            let empty = queue.packets.is_empty();
            if empty {
                waits.for_way.remove(&set);
            }
            if empty || short == Some(shortage) {
                waits.stirred.pop_front();
            }
        }
        if let (Some(id), Some(short), false) = (head, short, stays) {
            self.hold(id, short);
        }
        Ok(())
    }

    #[inline(always)]
    fn admit(&mut self, id: PacketId) -> Fallible {
        if let Some(shortage) = self.attempt(id)? {
            self.hold(id, shortage);
        }
        Ok(())
    }

    #[inline(never)]
    fn hold(&mut self, id: PacketId, shortage: Shortage) {
        let waits = &mut self.controllers[self.packets[id].to as usize].waits;
        let queue = match shortage {
            Shortage::Mshr => &mut waits.for_mshr,
            Shortage::Way(set) => waits.for_way.entry(set).or_default(),
        };
        queue.packets.push_back(id);
    }

    /// Handles an event or stalls it, unless it is short of something.
    fn attempt(&mut self, id: PacketId) -> Fallible<Option<Shortage>> {
        let binding = self.binding;
        let packet = &mut self.packets[id];
        match packet.phase {
            Phase::Admitted => {}
            Phase::Held => packet
                .journey
                .spend_until(Cause::Capacity, self.calendar.now()),
            _ => packet
                .journey
                .spend_until(Cause::Coherence, self.calendar.now()),
        }
        let (to, line, kind) = (packet.to, packet.line(), usize::from(packet.event));
        let controller = &mut self.controllers[to as usize];
        let housing = &binding.machines[controller.machine];
        let (mut set, mut slot, mut state) = (0, None, 0);
        if let Some(line) = line {
            Found { set, slot, .. } = controller.lines.find(line);
            if let Some(slot) = slot {
                state = controller.lines.state(slot);
            }
        }
        if let Some(watch) = &mut self.watch
            && line.is_some()
            && kind < OpKind::ALL.len()
        {
            let op = packet.args[0] as OpId;
            watch.arrived(op, &self.values.ops[op], state);
        }
        let needs = housing.needs(kind, state);
        let filling =
            !controller.filling.is_empty() && controller.filling.contains_key(&packet.line);
        if filling || needs.always_stalls.is_some() {
            if let Some(handler) = needs.always_stalls {
                self.tally.fired[handler as usize] = true;
            }
            self.stall(id, 0);
            return Ok(None);
        }
        if let Some(slot) = slot {
            controller.lines.touch(set, slot);
        }
        let no_mshr = needs.mshr && controller.free_mshrs <= 0;
        if no_mshr && needs.is_exact && !packet.urgent {
            packet.phase = Phase::Held;
            return Ok(Some(Shortage::Mshr));
        }
        let trigger = binding.events[kind].trigger;
        let sender = match trigger {
            Trigger::Message(_) if line.is_some() => {
                Node::whole(binding.seats[packet.from as usize].unit as usize)
            }
            Trigger::Message(_) => binding.topology.sender(packet.from as usize, line),
            _ => 0,
        };
        let args = std::mem::take(&mut packet.args);
        let event = Event {
            trigger,
            line,
            sender,
            args: &args,
        };
        let urgent = packet.urgent;
        if line.is_some()
            && (no_mshr || (needs.way && !controller.lines.has_room(set)))
            && let Some(shortage) = self.provide(to, &event, (set, *needs), urgent)?
        {
            let packet = &mut self.packets[id];
            (packet.phase, packet.args) = (Phase::Held, args);
            return Ok(Some(shortage));
        }
        self.count_step()?;
        self.effects.journey = self.packets[id].journey;
        match self.step(to, event)? {
            Outcome::Done => self.consume(id, &args),
            outcome => {
                self.packets[id].args = args;
                if outcome != Outcome::Requeued {
                    self.stall(id, needs.reads);
                    if let Some(time) = self.time_to_retry(outcome, needs.reads) {
                        self.set_alarm(to, line, time);
                    }
                } else if self.effects.changed == 0 {
                    self.stall(id, Parts::MAX);
                } else {
                    self.packets[id].phase = Phase::Stalled;
                    self.ready.push_back(id);
                }
            }
        }
        Ok(None)
    }

    /// When the physical clock alone may end a stall.
    fn time_to_retry(&self, outcome: Outcome, reads: Parts) -> Option<u64> {
        match outcome {
            Outcome::StalledUntil(time) => Some(time),
            Outcome::Stalled if reads & CLOCK != 0 => {
                Some((self.calendar.now() + 1).next_multiple_of(CLOCK_RETRY))
            }
            _ => None,
        }
    }

    /// At `time`, wakes what waits for a line or for its set.
    #[cold]
    fn set_alarm(&mut self, controller: u32, line: Option<Line>, time: u64) {
        let line = line.unwrap_or(NO_LINE);
        if self.alarms_set.insert((controller, line, time)) {
            let alarm = self.alarms.insert((controller, line));
            self.calendar.schedule(time, Wake::Alarm(alarm));
        }
    }

    pub(super) fn ring(&mut self, alarm: u32) -> Fallible {
        let (to, line) = self.alarms[alarm];
        self.alarms.give_back(alarm);
        self.alarms_set.remove(&(to, line, self.calendar.now()));
        let controller = &mut self.controllers[to as usize];
        let found = controller.lines.find(line);
        controller.waits.line_changed(found, &mut self.ready);
        self.settle(to)
    }

    #[inline(never)]
    fn stall(&mut self, id: PacketId, reads: Parts) {
        let packet = &mut self.packets[id];
        packet.phase = Phase::Stalled;
        packet.journey.reach(Served::Merged);
        // A boundary event is rare, and may look at anything.
        let boundary = [Trigger::Finish, Trigger::Launch].map(Trigger::index);
        let everything = Parts::from(boundary.contains(&packet.event.into())) * ANY_LINE;
        let waits = &mut self.controllers[packet.to as usize].waits;
        waits.stall(id, packet.line, reads | everything);
    }

    #[inline]
    fn consume(&mut self, id: PacketId, args: &[Word]) {
        let kind = &self.binding.events[usize::from(self.packets[id].event)];
        self.values.release_all(&kind.handles, args);
        match kind.trigger {
            Trigger::Message(_) => self.leave_lane(id),
            Trigger::Finish | Trigger::Launch => self.outstanding -= 1,
            _ => {}
        }
        self.retire(id);
    }

    /// Finds the way and the MSHR that an event needs, or says which it must wait for.
    #[inline(never)]
    fn provide(
        &mut self,
        to: u32,
        event: &Event<'_>,
        (set, mut needs): (SetId, Needs),
        urgent: bool,
    ) -> Fallible<Option<Shortage>> {
        if !needs.is_exact {
            needs = self.exact_needs(to, *event);
        }
        let no_mshr = |engine: &Self| needs.mshr && engine.controllers[to as usize].free_mshrs <= 0;
        if needs.way
            && (urgent || !no_mshr(self))
            && let Some(shortage) = self.make_room(to, set, urgent)?
        {
            return Ok(Some(shortage));
        }
        let short = no_mshr(self);
        self.tally.overdrafts += u64::from(short && urgent);
        Ok((short && !urgent).then_some(Shortage::Mshr))
    }

    /// Evicts, least recently used first, until the set has a free way. If no line can go and none
    /// is about to change, the new line will spill.
    #[inline(never)]
    fn make_room(&mut self, to: u32, set: SetId, urgent: bool) -> Fallible<Option<Shortage>> {
        let housing = &self.binding.machines[self.controllers[to as usize].machine];
        let mut passed = u32::MAX;
        // The first victim that the physical clock will set free.
        let mut soonest: Option<(u64, Line)> = None;
        // An eviction may lead to another stable state, such as a clean one, and need another.
        let mut tries = housing.handles.len() * housing.geometry.ways as usize;
        loop {
            let controller = &self.controllers[to as usize];
            let lines = &controller.lines;
            if lines.has_room(set) {
                return Ok(None);
            }
            let victim = lines.oldest(set, housing.evictable, passed);
            let Some((rank, slot)) = victim.filter(|_| tries > 0) else {
                let busy = lines.oldest(set, housing.transient, u32::MAX).is_some();
                if let Some((time, line)) = soonest {
                    self.set_alarm(to, Some(line), time);
                }
                return Ok(((busy || soonest.is_some()) && !urgent).then_some(Shortage::Way(set)));
            };
            tries -= 1;
            let needs = housing.needs(Trigger::Evict.index(), lines.state(slot));
            // Most victims are clean. Their step is known beforehand, unless steps are recorded.
            if let (Some(handler), None) = (needs.only_drops, &self.effects.handlers) {
                let found = lines.find_in(set, slot);
                self.tally.fired[handler as usize] = true;
                self.controllers[to as usize].move_line(
                    housing,
                    &mut self.values,
                    found,
                    (0, &[]),
                    &mut self.ready,
                );
                continue;
            }
            if needs.mshr && controller.free_mshrs <= 0 {
                if !urgent {
                    return Ok(Some(Shortage::Mshr));
                }
                self.tally.overdrafts += 1;
            }
            let line = lines.find_in(set, slot).line;
            let outcome = self.prompt(to, Trigger::Evict, Some(line))?;
            if let Some(time) = self.time_to_retry(outcome, needs.reads) {
                passed = rank;
                soonest = Some(soonest.map_or((time, line), |it| it.min((time, line))));
            } else if outcome == Outcome::Stalled {
                passed = rank;
            } else if needs.mshr {
                // A line on its way out waits in its MSHR, and its way is free at once.
                let lines = &mut self.controllers[to as usize].lines;
                if housing.is_transient(lines.state_of(line)) {
                    lines.put_outside(lines.find(line));
                }
            }
        }
    }

    /// Lets in the head of each queue that has not moved since the last call, or with `at_once`, of
    /// every queue. Gives whether there was any.
    pub(super) fn force_queues(&mut self, at_once: bool) -> Fallible<bool> {
        let mut any = false;
        for controller in 0..self.controllers.len() {
            let waits = &mut self.controllers[controller].waits;
            let mut heads = Vec::new();
            for queue in waits.for_way.values_mut().chain([&mut waits.for_mshr]) {
                if std::mem::replace(&mut queue.still, !queue.packets.is_empty()) || at_once {
                    heads.extend(queue.packets.pop_front());
                    queue.still = false;
                }
            }
            if heads.is_empty() {
                continue;
            }
            any = true;
            // The map's own order differs from run to run.
            heads.sort_unstable();
            for id in heads {
                self.packets[id].urgent = true;
                self.ready.push_back(id);
            }
            self.settle(controller as u32)?;
        }
        Ok(any)
    }
}
