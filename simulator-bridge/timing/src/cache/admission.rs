//! Admission control at a controller: which events run, and where the others wait.
//!
//! An event that its handler stalls waits for what the handler reads to change. One that needs a
//! way or an MSHR is blocked in a queue, but only if it comes from below: a reply or a forwarded
//! request may be the very thing that frees one. The engine regularly lets in the head of a queue
//! that stands still, so finite resources add no deadlock to a protocol.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Event, Line, Node, Outcome, Word};

use super::controller::Controller;
use super::executor::Executor;
use super::ports::Ports;
use super::stall_timers::{StallTimers, retry_time};
use super::wait_queues::Resource;
use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::binding::needs::{ANY_LINE, Needs, ReadSet};
use crate::events::failure::Fallible;
use crate::events::packet::{Packet, PacketId, Phase};
use crate::operation::OpId;
use crate::stats::breakdown::{Cause, Served};
use crate::storage::cache_array::{Location, SetId};
use crate::storage::prefetch::prefetch;

pub(super) struct Admission<'a> {
    binding: &'a Binding<'a>,
    pub executor: Executor<'a>,
    pub timers: StallTimers,
    /// How many events have taken an MSHR when none was free.
    mshr_overflows: u64,
    /// How many `launch` and `finish` events have been handled.
    boundary_events: u64,
}

impl<'a> Admission<'a> {
    pub fn new(binding: &'a Binding<'a>, executor: Executor<'a>) -> Self {
        Self {
            binding,
            executor,
            timers: StallTimers::default(),
            mshr_overflows: 0,
            boundary_events: 0,
        }
    }

    pub fn mshr_overflows(&self) -> u64 {
        self.mshr_overflows
    }

    pub fn boundary_events(&self) -> u64 {
        self.boundary_events
    }

    /// Runs an event, or leaves it in the queue for whatever it must wait for.
    #[inline(always)]
    pub fn admit(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        if let Some(resource) = self.attempt(at, id, ports)? {
            at.waiting.block(id, resource);
        }
        Ok(())
    }

    /// Retries the woken and the blocked events of a controller, until none can run.
    #[inline(always)]
    pub fn retry_waiting(
        &mut self,
        at: &mut Controller<'a>,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        loop {
            if let Some(id) = at.waiting.pop_ready() {
                self.admit(at, id, ports)?;
            } else if let Some(resource) = at.waiting.next_retry()
                && at.has_free_mshr()
            {
                self.retry_blocked(at, resource, ports)?;
            } else {
                ports.context().values.sweep();
                return Ok(());
            }
        }
    }

    #[inline(never)]
    fn retry_blocked(
        &mut self,
        at: &mut Controller<'a>,
        resource: Resource,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let head = at.waiting.head(resource);
        let lacks = head.map_or(Ok(None), |id| self.attempt(at, id, ports))?;
        if let Some(next) = at.waiting.end_retry(resource, lacks) {
            prefetch(&ports.context().packets[next]);
        }
        Ok(())
    }

    /// Runs an event or stalls it, unless it lacks a resource, which is then given.
    #[inline(never)]
    fn attempt(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let (binding, cache) = (self.binding, at.cache());
        let line = ports.context().packets[id].line;
        let is_filling = cache.fills_from_memory && ports.is_filling(at.id(), line);
        let context = ports.context();
        let (now, packet) = (context.now(), &mut context.packets[id]);
        match packet.phase {
            Phase::Granted => {}
            Phase::Blocked => packet.breakdown.charge_until(Cause::Capacity, now),
            _ => packet.breakdown.charge_until(Cause::Coherence, now),
        }
        let (line, kind) = (packet.line(), usize::from(packet.event));
        let location = line.map_or(Location::NONE, |line| at.lines().find(line));
        let state = location.entry.map_or(0, |entry| at.lines().state(entry));
        if let Some(probe) = &mut context.probe
            && line.is_some()
            && packet.is_operation()
        {
            let op = packet.args[0] as OpId;
            probe.arrived(op, &context.values.ops[op], state);
        }
        let needs = cache.needs(kind, state);
        if is_filling || needs.always_stalls.is_some() {
            if let Some(handler) = needs.always_stalls {
                self.executor.note_fired(handler as usize);
            }
            stall(at, id, packet, 0);
            return Ok(None);
        }
        at.touch(location);
        let (lacks_mshr, unblockable) = (needs.mshr && !at.has_free_mshr(), packet.unblockable);
        if lacks_mshr && needs.is_exact && !unblockable {
            packet.phase = Phase::Blocked;
            return Ok(Some(Resource::Mshr));
        }
        let (kind, from) = (&binding.events[kind], packet.from as usize);
        let args = std::mem::take(&mut packet.args);
        let event = Event {
            trigger: kind.trigger,
            line,
            sender: sender(binding, kind.trigger, from, line),
            args: &args,
        };
        if line.is_some()
            && (lacks_mshr || (needs.way && !at.lines().has_room(location.set)))
            && let Some(resource) =
                self.acquire(at, &event, (location.set, needs), unblockable, ports)?
        {
            let packet = &mut ports.context().packets[id];
            (packet.phase, packet.args) = (Phase::Blocked, args);
            return Ok(Some(resource));
        }
        let context = ports.context();
        context.watchdog.count_step(context.values.changes())?;
        let breakdown = context.packets[id].breakdown;
        let outcome = self.executor.step(at, event, breakdown, ports)?;
        if outcome == Outcome::Done {
            ports.context().values.release_all(&kind.handles, &args);
            match kind.trigger {
                Trigger::Message(_) => {
                    if let Some(next) = ports.acknowledge(id) {
                        at.waiting.push_ready(next);
                    }
                }
                Trigger::Finish | Trigger::Launch => self.boundary_events += 1,
                Trigger::Op(_) | Trigger::Evict | Trigger::Tick | Trigger::Spontaneous(_) => {}
            }
            ports.context().retire(id);
            return Ok(None);
        }
        let context = ports.context();
        let packet = &mut context.packets[id];
        packet.args = args;
        if outcome != Outcome::Requeued {
            stall(at, id, packet, needs.reads);
            if let Some(time) = retry_time(outcome, needs.reads, now) {
                self.timers
                    .set(at.id(), line.unwrap_or(NO_LINE), time, context);
            }
        } else if self.executor.changed_state() {
            packet.phase = Phase::Stalled;
            at.waiting.push_ready_first(id);
        } else {
            stall(at, id, packet, ReadSet::MAX);
        }
        Ok(None)
    }

    /// Finds the way and the MSHR that an event needs, or gives the one that it must wait for.
    #[inline(never)]
    fn acquire(
        &mut self,
        at: &mut Controller<'a>,
        event: &Event<'_>,
        (set, &(mut needs)): (SetId, &Needs),
        unblockable: bool,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        if !needs.is_exact {
            needs = self.executor.exact_needs(at, *event, ports.context());
        }
        if needs.way
            && (unblockable || !needs.mshr || at.has_free_mshr())
            && let Some(resource) = self.make_room(at, set, unblockable, ports)?
        {
            return Ok(Some(resource));
        }
        let lacks_mshr = needs.mshr && !at.has_free_mshr();
        self.mshr_overflows += u64::from(lacks_mshr && unblockable);
        Ok((lacks_mshr && !unblockable).then_some(Resource::Mshr))
    }

    /// Evicts in LRU order until the set has a free way. If no line can go and none is about to
    /// change, the new line will spill.
    fn make_room(
        &mut self,
        at: &mut Controller<'a>,
        set: SetId,
        unblockable: bool,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let cache = at.cache();
        // Victims whose `evict` stalled are passed over, by looking only below their LRU rank.
        let mut below = u32::MAX;
        // The first of those victims that the physical clock will release, and when.
        let mut soonest: Option<(u64, Line)> = None;
        // An eviction may lead to another stable state, such as a clean one, and need another.
        let mut tries = cache.state_count() * cache.geometry.ways as usize;
        while !at.lines().has_room(set) {
            let lines = at.lines();
            let victim = lines.oldest(set, cache.evictable, below);
            let Some((rank, entry)) = victim.filter(|_| tries > 0) else {
                let will_change =
                    soonest.is_some() || lines.oldest(set, cache.transient, u32::MAX).is_some();
                if let Some((time, line)) = soonest {
                    self.timers.set(at.id(), line, time, ports.context());
                }
                return Ok((will_change && !unblockable).then_some(Resource::Way(set)));
            };
            tries -= 1;
            let needs = cache.needs(Trigger::Evict.index(), lines.state(entry));
            let victim = lines.find_in(set, entry);
            // Most victims are clean, and their handler only drops the line.
            if let Some(handler) = needs.only_drops
                && self.executor.allows_fast_paths()
            {
                self.executor.note_fired(handler as usize);
                at.set_line(victim, (0, &[]), &mut ports.context().values);
                continue;
            }
            if needs.mshr && !at.has_free_mshr() {
                if !unblockable {
                    return Ok(Some(Resource::Mshr));
                }
                self.mshr_overflows += 1;
            }
            let line = victim.line;
            let outcome = self
                .executor
                .step_spontaneous(at, Trigger::Evict, Some(line), ports)?;
            if let Some(time) = retry_time(outcome, needs.reads, ports.context().now()) {
                below = rank;
                soonest = Some(soonest.map_or((time, line), |it| it.min((time, line))));
            } else if outcome == Outcome::Stalled {
                below = rank;
            } else if needs.mshr {
                at.release_way(line);
            }
        }
        Ok(None)
    }
}

/// The value of `sender` for an event that came `from` a controller.
#[inline(always)]
fn sender(binding: &Binding<'_>, trigger: Trigger, from: usize, line: Option<Line>) -> Word {
    match (trigger, line) {
        (Trigger::Message(_), Some(_)) => Node::whole(binding.controllers[from].unit as usize),
        (Trigger::Message(_), None) => binding.topology.sender(from, line),
        _ => 0,
    }
}

#[inline(never)]
fn stall(at: &mut Controller<'_>, id: PacketId, packet: &mut Packet, reads: ReadSet) {
    packet.phase = Phase::Stalled;
    packet.breakdown.reach(Served::Merged);
    // An event of a kernel boundary is rare, so it is simply retried whenever any line changes.
    let boundary = [Trigger::Finish, Trigger::Launch].map(Trigger::index);
    let any_line = ReadSet::from(boundary.contains(&packet.event.into())) * ANY_LINE;
    let entry = at.lines().entry_of(packet.line);
    at.waiting.stall(id, entry, reads | any_line);
}
