//! Admission control at a controller: which events run, and where the others wait.
//!
//! An event that its handler stalls waits for what the handler reads to change. One that lacks a way
//! or an MSHR is blocked in a queue, where a reply or a forwarded request goes first, since it may be
//! the very thing that frees one. As in the checker, no step ever takes more than there is.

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
use crate::binding::occupancy::Capacity;
use crate::error::Error;
use crate::events::failure::{Failure, Fallible};
use crate::events::packet::{Packet, PacketId, Phase};
use crate::operation::OpId;
use crate::stats::breakdown::{Breakdown, Cause, Served};
use crate::storage::cache_array::{Location, SetId};
use crate::storage::prefetch::prefetch;

pub(super) struct Admission<'a> {
    binding: &'a Binding<'a>,
    pub executor: Executor<'a>,
    pub timers: StallTimers,
    /// How many events and evictions have had any effect.
    steps: u64,
    /// How many `launch` and `finish` events have been handled.
    boundary_events: u64,
}

impl<'a> Admission<'a> {
    pub fn new(binding: &'a Binding<'a>, executor: Executor<'a>) -> Self {
        Self {
            binding,
            executor,
            timers: StallTimers::default(),
            steps: 0,
            boundary_events: 0,
        }
    }

    pub fn steps(&self) -> u64 {
        self.steps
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
            let urgent = ports.context().packets[id].is_from_above;
            at.waiting.block(id, resource, urgent);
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
        // The head of a queue may need more MSHRs than are free.
        let mut too_few = 0;
        loop {
            if let Some(id) = at.waiting.pop_ready() {
                self.admit(at, id, ports)?;
            } else if at.free_mshrs() > too_few
                && let Some(resource) = at.waiting.next_retry()
            {
                if self.retry_blocked(at, resource, ports)? == Some(Resource::Mshr) {
                    too_few = at.free_mshrs();
                }
            } else if let Some(id) = at.front_end.next() {
                self.admit(at, id, ports)?;
            } else {
                ports.context().values.sweep();
                return Ok(());
            }
        }
    }

    /// Retries the head of a queue, and gives what it still lacks.
    #[inline(never)]
    fn retry_blocked(
        &mut self,
        at: &mut Controller<'a>,
        resource: Resource,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let head = at.waiting.head(resource);
        let lacks = head.map_or(Ok(None), |id| self.attempt(at, id, ports))?;
        if let Some(next) = at.waiting.end_retry(resource, lacks) {
            prefetch(&ports.context().packets[next]);
        }
        Ok(lacks)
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
            Phase::Held => packet.breakdown.charge_until(Cause::Capacity, now),
            Phase::Blocked => {
                packet.breakdown.charge_until(Cause::Capacity, now);
                if packet.is_operation() {
                    at.front_end.note_unblocked();
                }
            }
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
                self.executor.note_fired(
                    handler as usize,
                    cache.cell(kind, state),
                    Outcome::Stalled,
                );
            }
            stall(at, id, packet, 0);
            return Ok(None);
        }
        at.touch(location);
        if needs.mshr && needs.is_exact && !at.has_free_mshr() {
            return Ok(Some(block(at, packet, Resource::Mshr)));
        }
        let is_urgent = packet.is_from_above;
        let (kind, from) = (&binding.events[kind], packet.from as usize);
        let args = std::mem::take(&mut packet.args);
        let event = Event {
            trigger: kind.trigger,
            line,
            sender: sender(binding, kind.trigger, from, line),
            args: &args,
        };
        if may_lack(at, location.set, needs)
            && let Some(resource) = self.acquire(at, &event, is_urgent, ports)?
        {
            let packet = &mut ports.context().packets[id];
            packet.args = args;
            return Ok(Some(block(at, packet, resource)));
        }
        let context = ports.context();
        context.watchdog.count_step(context.values.changes())?;
        let breakdown = context.packets[id].breakdown;
        let outcome = self.executor.step(at, event, breakdown, ports)?;
        self.steps += u64::from(outcome == Outcome::Done || self.executor.changed_state());
        if cache.capacity == Capacity::FillsUp
            && at.lines().most_outside() != 0
            && at.lines().held() > cache.entries
        {
            return Err(full(binding, at));
        }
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

    /// Runs an event that the timing model itself chooses, unless it would take a way or an MSHR
    /// that is not free.
    pub fn step_if_it_fits(
        &mut self,
        at: &mut Controller<'a>,
        trigger: Trigger,
        line: Option<Line>,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Outcome>> {
        let event = Event {
            trigger,
            line,
            sender: 0,
            args: &[],
        };
        let (set, needs) = look_up(at, &event);
        if may_lack(at, set, needs) {
            let demand = (self.executor).demand(at, event, (set, needs), ports.context());
            if at.lacks_mshr(line, demand.mshrs) || demand.ways.is_some() {
                return Ok(None);
            }
        }
        let breakdown = Breakdown::at(ports.context().now());
        let outcome = self.executor.step(at, event, breakdown, ports)?;
        self.steps += u64::from(self.executor.changed_state());
        Ok(Some(outcome))
    }

    /// Finds the ways and the MSHRs that an event needs, or gives one that it must wait for.
    #[inline(never)]
    fn acquire(
        &mut self,
        at: &mut Controller<'a>,
        event: &Event<'_>,
        is_urgent: bool,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        // An eviction may take an MSHR, or change which rule the event fires.
        while let (set, needs) = look_up(at, event)
            && may_lack(at, set, needs)
        {
            let demand = (self.executor).demand(at, *event, (set, needs), ports.context());
            if at.lacks_mshr(event.line, demand.mshrs) {
                return Ok(Some(Resource::Mshr));
            }
            let Some(ways) = demand.ways else { break };
            if let Some(resource) = self.make_room(at, ways, is_urgent, ports)? {
                return Ok(Some(resource));
            }
        }
        Ok(None)
    }

    /// Evicts in LRU order until a set has so many free ways, or gives what that must wait for.
    fn make_room(
        &mut self,
        at: &mut Controller<'a>,
        (set, ways): (SetId, u32),
        is_urgent: bool,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let (cache, now) = (at.cache(), ports.context().now());
        // Victims that cannot go yet are passed over, by looking only below their LRU rank.
        let mut below = u32::MAX;
        // The first of those victims that the clock will release, and when.
        let mut soonest: Option<(u64, Line)> = None;
        let mut lacks = Resource::Way(set);
        // An eviction may lead to another stable state, such as a clean one, and need another.
        let mut tries = cache.state_count() * cache.geometry.ways as usize;
        while at.lines().vacancies(set).is_some_and(|free| free < ways) {
            let lines = at.lines();
            let victim = lines.oldest(set, cache.evictable, below);
            let Some((rank, entry)) = victim.filter(|_| tries > 0) else {
                if cache.evictable == 0 && lines.oldest(set, cache.transient, below).is_none() {
                    return Err(full(self.binding, at));
                } else if let Some((time, line)) = soonest {
                    self.timers.set(at.id(), line, time, ports.context());
                }
                return Ok(Some(lacks));
            };
            tries -= 1;
            let needs = cache.needs(Trigger::Evict.index(), lines.state(entry));
            let victim = lines.find_in(set, entry);
            let mut time = at.reserved_until(entry, now);
            if time.is_none() {
                // Most victims are clean, and their handler only drops the line.
                if let Some(handler) = needs.only_drops
                    && self.executor.allows_fast_paths()
                {
                    let cell = cache.cell(Trigger::Evict.index(), lines.state(entry));
                    self.executor
                        .note_fired(handler as usize, cell, Outcome::Done);
                    at.set_line(victim, (0, &[]), &mut ports.context().values);
                    continue;
                }
                match self.step_if_it_fits(at, Trigger::Evict, Some(victim.line), ports)? {
                    None if is_urgent => lacks = Resource::Mshr,
                    None => return Ok(Some(Resource::Mshr)),
                    Some(outcome @ (Outcome::Stalled | Outcome::StalledUntil(_))) => {
                        at.waiting.stall_eviction(needs.reads);
                        time = retry_time(outcome, needs.reads, now);
                    }
                    Some(Outcome::Done | Outcome::Requeued) => {
                        let state = at.lines().state_of(victim.line);
                        if at.release_way(victim.line) || cache.evictable >> state & 1 == 1 {
                            continue;
                        }
                        // The victim keeps its way until it has had some messages.
                        return Ok(Some(Resource::Way(set)));
                    }
                }
            }
            below = rank;
            let release = time.map(|time| (time, victim.line));
            soonest = soonest.into_iter().chain(release).min();
        }
        Ok(None)
    }
}

/// The set of an event's line, and the needs of the rules for the event in that line's state.
#[inline(always)]
fn look_up<'a>(at: &Controller<'a>, event: &Event<'_>) -> (SetId, &'a Needs) {
    let location = (event.line).map_or(Location::NONE, |line| at.lines().find(line));
    let state = location.entry.map_or(0, |entry| at.lines().state(entry));
    (location.set, at.cache().needs(event.trigger.index(), state))
}

/// Whether any of an event's rules could take more than is free.
#[inline(always)]
fn may_lack(at: &Controller<'_>, set: SetId, needs: &Needs) -> bool {
    needs.other_lines
        || (needs.mshr && !at.has_free_mshr())
        || (needs.way && !at.lines().has_room(set))
}

#[inline(always)]
fn block(at: &mut Controller<'_>, packet: &mut Packet, resource: Resource) -> Resource {
    packet.phase = Phase::Blocked;
    if packet.is_operation() {
        at.front_end.note_blocked();
    }
    resource
}

#[cold]
fn full(binding: &Binding<'_>, at: &Controller<'_>) -> Box<Failure> {
    let name = binding.topology.controller_name(at.id() as usize);
    let (protocol, lines) = (&binding.protocol.name, at.cache().entries);
    Box::from(Error::Unfit(format!(
        "`{name}` of `{protocol}` has no room for another line: it keeps data that it cannot evict, \
         and the system gives it {lines} lines; handle `evict` in the states that hold data"
    )))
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
