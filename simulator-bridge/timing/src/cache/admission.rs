//! Admission control at a controller: which events run, and where the others wait.
//!
//! An event that its handler stalls waits for what the handler reads to change. One that lacks a way
//! or an MSHR is blocked in a queue, where a reply or a forwarded request goes first, since it may be
//! the very thing that frees one. As in the checker, no step ever takes more than there is.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Event, Line, Node, Outcome, Word};
use smallvec::SmallVec;

use super::controller::Controller;
use super::executor::Executor;
use super::planned::Planned;
use super::ports::Ports;
use super::stall_timers::{StallTimers, retry_time};
use super::wait_queues::Resource;
use crate::binding::address::NO_LINE;
use crate::binding::needs::{ANY_LINE, Needs, ReadSet};
use crate::binding::occupancy::Capacity;
use crate::binding::plan::{Ending, Path, Plan, SHORT_ARGS, Shortcut};
use crate::binding::{Binding, EventBinding};
use crate::error::Error;
use crate::events::Context;
use crate::events::failure::{Failure, Fallible};
use crate::events::packet::{Packet, PacketId, Phase};
use crate::operation::OpId;
use crate::stats::breakdown::{Breakdown, Cause, Served};
use crate::storage::cache_array::{EntryId, Location, SetId};
use crate::storage::prefetch::prefetch;

pub(super) struct Admission<'a> {
    binding: &'a Binding<'a>,
    pub executor: Executor<'a>,
    planned: Planned<'a>,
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
            planned: Planned::new(binding),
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
            let packets = &mut ports.context().packets;
            at.waiting
                .block(id, resource, packets[id].is_from_above, packets);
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
        if at.may_retry() {
            self.retry_each(at, ports)?;
        }
        ports.context().values.sweep();
        Ok(())
    }

    #[inline(never)]
    fn retry_each(&mut self, at: &mut Controller<'a>, ports: &mut impl Ports<'a>) -> Fallible {
        if at.waiting.ready().len() > 1 {
            ports.prefetch(at.waiting.ready());
        }
        // The head of a queue may need more MSHRs than are free.
        let mut too_few = 0;
        loop {
            if let Some(id) = at.waiting.pop_ready() {
                self.admit(at, id, ports)?;
            } else if at.free_mshrs() > too_few
                && let Some(resource) = at.waiting.next_retry()
            {
                let (head, packets) = (at.waiting.head(resource), &ports.context().packets);
                // A queue that `wake_stagnant` has emptied may still be due, and packet 0 links to none.
                let next = packets[head].next;
                prefetch(&packets[next]);
                let lacks = if head == 0 {
                    None
                } else {
                    self.attempt(at, head, ports)?
                };
                at.waiting
                    .end_retry(resource, next, lacks, &mut ports.context().packets);
                if lacks == Some(Resource::Mshr) {
                    too_few = at.free_mshrs();
                }
            } else if let Some(id) = at.front_end.next() {
                self.admit(at, id, ports)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Runs an event or stalls it, unless it lacks a resource, which is then given.
    #[inline(never)]
    fn attempt(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let (cache, context) = (at.cache(), ports.context());
        let (now, packet) = (context.now(), &mut context.packets[id]);
        if packet.phase != Phase::Granted {
            end_wait(at, packet, now);
        }
        let (line, kind) = (packet.line, usize::from(packet.event));
        let location = match line {
            NO_LINE => Location::NONE,
            _ => at.lines().find_in(packet.set_in(at.lines()), line),
        };
        if let Some(probe) = &mut context.probe
            && line != NO_LINE
            && packet.is_operation()
        {
            let op = packet.args[0] as OpId;
            probe.arrived(op, &context.values.ops[op], location.state());
        }
        let plan = cache.plan(kind, location.state());
        if let Shortcut::Stalls(handler) = plan.shortcut {
            self.executor
                .note_fired(handler, plan.cell, Outcome::Stalled);
            stall(at, id, packet, 0);
            return Ok(None);
        } else if cache.fills_from_memory && ports.is_filling(at.id(), line) {
            stall(at, id, &mut ports.context().packets[id], 0);
            return Ok(None);
        }
        at.touch(location);
        let Context {
            packets, values, ..
        } = ports.context();
        if plan.needs.is_exact && plan.needs.mshr && !at.has_free_mshr() {
            return Ok(Some(block(at, &mut packets[id], Resource::Mshr)));
        } else if !(plan.paths.is_empty() || values.has_payloads() || at.has_backlog())
            && self.executor.allows_fast_paths()
        {
            let packet = &packets[id];
            (self.planned).load(
                (plan, at, location.entry),
                (id, packet),
                self.executor.long_args(),
            );
            if let Some(path) = self.planned.choose(&plan.paths, packet, at, values) {
                return self.follow_path(at, id, (plan, path, location), ports);
            }
        }
        self.interpret(at, id, (plan, location), ports)
    }

    /// As [`Self::attempt`], for an event that takes a planned path.
    #[inline(always)]
    fn follow_path(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        (plan, path, mut location): (&Plan, &Path, Location),
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let (actions, set) = (&path.actions, location.set);
        if actions.takes_mshr && !at.has_free_mshr() {
            return Ok(Some(block(
                at,
                &mut ports.context().packets[id],
                Resource::Mshr,
            )));
        } else if actions.takes_way {
            let way = match at.lines().next_way(set) {
                Ok(way) => way,
                Err(oldest) if self.drop_if_clean(at, (set, oldest), ports.context()) => oldest,
                Err(_) => return self.make_room_first(at, id, set, ports),
            };
            location = at.claim_way(location, way);
        }
        let context = ports.context();
        context.watchdog.count_step(context.values.changes())?;
        self.executor.note_path(path);
        if let Ending::Stalls = path.ending {
            self.planned
                .stall(&context.packets[id], &mut context.values);
            self.keep_stalled(at, id, (Outcome::Stalled, plan.needs.reads), context);
        } else {
            self.steps += 1;
            self.planned
                .act((path, location), id, at, &mut self.executor, ports);
        }
        Ok(None)
    }

    /// As [`Self::attempt`], for an event whose path takes a way of a full set. An eviction may change
    /// which path that is, so the event then begins again.
    #[inline(never)]
    fn make_room_first(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        set: SetId,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let is_urgent = ports.context().packets[id].is_from_above;
        let lacks = self.make_room(at, (set, 1), is_urgent, ports)?;
        let packet = &mut ports.context().packets[id];
        match lacks {
            Some(resource) => Ok(Some(block(at, packet, resource))),
            None => {
                packet.phase = Phase::Granted;
                self.attempt(at, id, ports)
            }
        }
    }

    /// Frees a way without the interpreter, if its line may go and `evict` only drops it, as for most
    /// victims. Gives whether it has.
    #[inline(always)]
    fn drop_if_clean(
        &mut self,
        at: &mut Controller<'a>,
        (set, way): (SetId, EntryId),
        context: &mut Context<'_>,
    ) -> bool {
        let (cache, state) = (at.cache(), at.lines().state(way));
        if cache.evictable >> state & 1 == 1
            && let plan = cache.plan(Trigger::Evict.index(), state)
            && let Shortcut::Drops(handler) = plan.shortcut
            && self.executor.allows_fast_paths()
            && at.reserved_until(way, context.now()).is_none()
        {
            self.executor.note_fired(handler, plan.cell, Outcome::Done);
            at.drop_line(set, way, &mut context.values);
            return true;
        }
        false
    }

    /// As [`Self::attempt`], for an event that the interpreter must run.
    #[inline(never)]
    fn interpret(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        (plan, mut location): (&Plan, Location),
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>> {
        let (binding, packet) = (self.binding, &ports.context().packets[id]);
        let (kind, is_urgent) = (
            &binding.events[usize::from(packet.event)],
            packet.is_from_above,
        );
        let short_args = packet.args;
        let long_args = (kind.arity > SHORT_ARGS).then(|| {
            SmallVec::<[Word; 8]>::from_slice(
                self.executor.long_args().of((id, packet), kind.arity),
            )
        });
        let args = long_args
            .as_deref()
            .unwrap_or_else(|| &short_args[..kind.arity]);
        let event = event_of(binding, kind.trigger, packet, args);
        if may_lack(at, location.set, &plan.needs)
            && let Some(resource) =
                self.acquire(at, event, (plan, &mut location), is_urgent, ports)?
        {
            return Ok(Some(block(at, &mut ports.context().packets[id], resource)));
        }
        self.run(at, (id, kind, event), (location, plan.needs.reads), ports)?;
        Ok(None)
    }

    /// Runs an event that fits, and then retires it, or stalls it until what it `reads` changes.
    #[inline(always)]
    fn run(
        &mut self,
        at: &mut Controller<'a>,
        (id, kind, event): (PacketId, &EventBinding, Event<'_>),
        (location, reads): (Location, ReadSet),
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let (binding, cache, context) = (self.binding, at.cache(), ports.context());
        context.watchdog.count_step(context.values.changes())?;
        let packet = &context.packets[id];
        self.executor.begin(&packet.breakdown);
        let outcome = self.executor.step(at, event, location, ports)?;
        if cache.capacity == Capacity::FillsUp
            && at.lines().most_outside() != 0
            && at.lines().held() > cache.entries
        {
            return Err(full(binding, at));
        }
        if outcome != Outcome::Done {
            self.keep(at, id, (outcome, reads), ports.context());
            return Ok(());
        }
        self.steps += 1;
        self.boundary_events += u64::from(kind.is_boundary);
        ports
            .context()
            .values
            .release_all(&kind.handles, event.args);
        if kind.delivery.is_some()
            && let Some(next) = ports.acknowledge(id)
        {
            at.waiting.push_ready(next);
        }
        ports.context().retire(id);
        Ok(())
    }

    /// Queues an event that its handler has stalled or requeued.
    #[inline(never)]
    fn keep(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        (outcome, reads): (Outcome, ReadSet),
        context: &mut Context<'_>,
    ) {
        self.steps += u64::from(self.executor.changed_state());
        if outcome != Outcome::Requeued {
            self.keep_stalled(at, id, (outcome, reads), context);
        } else if self.executor.changed_state() {
            context.packets[id].phase = Phase::Stalled;
            at.waiting.push_ready_first(id);
        } else {
            stall(at, id, &mut context.packets[id], ReadSet::MAX);
        }
    }

    /// Stalls an event until what it `reads` changes, or until the clock may end its stall.
    fn keep_stalled(
        &mut self,
        at: &mut Controller<'a>,
        id: PacketId,
        (outcome, reads): (Outcome, ReadSet),
        context: &mut Context<'_>,
    ) {
        let (now, packet) = (context.now(), &mut context.packets[id]);
        stall(at, id, packet, reads);
        if let Some(time) = retry_time(outcome, reads, now) {
            self.timers.set(at.id(), packet.line, time, context);
        }
    }

    /// Gives `evict` to a line in a state that handles it, unless that needs more MSHRs than are free.
    pub fn evict(
        &mut self,
        at: &mut Controller<'a>,
        location: Location,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let way = location.entry.filter(|&it| at.lines().is_way(it));
        if !way.is_some_and(|way| self.drop_if_clean(at, (location.set, way), ports.context())) {
            self.step_if_it_fits(at, Trigger::Evict, Some(location.line), ports)?;
        }
        Ok(())
    }

    /// Runs an event that the timing model itself chooses, unless it would take a way or an MSHR
    /// that is not free.
    #[inline(never)]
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
        let (location, plan) = look_up(at, &event);
        if may_lack(at, location.set, &plan.needs) {
            let demand = (self.executor).demand(at, event, (location, plan), ports.context());
            if at.lacks_mshr(location, demand.mshrs) || demand.ways.is_some() {
                return Ok(None);
            }
        }
        self.executor.begin(&Breakdown::at(ports.context().now()));
        let outcome = self.executor.step(at, event, location, ports)?;
        self.steps += u64::from(self.executor.changed_state());
        Ok(Some(outcome))
    }

    /// Finds the ways and the MSHRs that an event may lack, or gives one that it must wait for. It keeps
    /// the `location` of the event's line up to date.
    #[inline(never)]
    fn acquire<'p>(
        &mut self,
        at: &mut Controller<'a>,
        event: Event<'_>,
        (mut plan, location): (&'p Plan, &mut Location),
        is_urgent: bool,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Option<Resource>>
    where
        'a: 'p,
    {
        loop {
            let demand = (self.executor).demand(at, event, (*location, plan), ports.context());
            if at.lacks_mshr(*location, demand.mshrs) {
                return Ok(Some(Resource::Mshr));
            }
            let Some(ways) = demand.ways else {
                return Ok(None);
            };
            if let Some(resource) = self.make_room(at, ways, is_urgent, ports)? {
                return Ok(Some(resource));
            }
            // An eviction may take an MSHR, or change which rule the event fires.
            (*location, plan) = look_up(at, &event);
            if !may_lack(at, location.set, &plan.needs) {
                return Ok(None);
            }
        }
    }

    /// Evicts in LRU order until a set that has too few has so many free ways, or gives what that must
    /// wait for.
    #[inline(never)]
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
        // The first of those victims that the clock will release: when, its line, and its way if that is reserved.
        let mut soonest = (u64::MAX, NO_LINE, None);
        let mut lacks = Resource::Way(set);
        // An eviction may lead to another stable state, such as a clean one, and need another.
        for _ in 0..cache.state_count() * cache.geometry.ways as usize {
            let Some((rank, way)) = at.lines().oldest(set, cache.evictable, below) else {
                break;
            };
            let (line, state) = (at.lines().line(way), at.lines().state(way));
            if let Some(time) = at.reserved_until(way, now) {
                (below, soonest) = (rank, soonest.min((time, line, Some(way))));
                continue;
            }
            let plan = cache.plan(Trigger::Evict.index(), state);
            if self.drop_if_clean(at, (set, way), ports.context()) {
                if ways == 1 {
                    return Ok(None);
                }
            } else {
                match self.step_if_it_fits(at, Trigger::Evict, Some(line), ports)? {
                    None if is_urgent => (below, lacks) = (rank, Resource::Mshr),
                    None => return Ok(Some(Resource::Mshr)),
                    Some(outcome @ (Outcome::Stalled | Outcome::StalledUntil(_))) => {
                        at.waiting.stall_eviction(plan.needs.reads);
                        let time = retry_time(outcome, plan.needs.reads, now).unwrap_or(u64::MAX);
                        (below, soonest) = (rank, soonest.min((time, line, None)));
                    }
                    Some(Outcome::Done | Outcome::Requeued) => {
                        let state = at.lines().state_of(line);
                        if !at.release_way(line) && cache.evictable >> state & 1 == 0 {
                            // The victim keeps its way until it has had some messages.
                            return Ok(Some(Resource::Way(set)));
                        }
                    }
                }
            }
            if ways == 1 && at.lines().has_room(set)
                || ways > 1 && at.lines().count_in(set, 0) >= ways
            {
                return Ok(None);
            }
        }
        if cache.evictable == 0 && at.lines().oldest(set, cache.transient, below).is_none() {
            return Err(full(self.binding, at));
        }
        match soonest {
            (u64::MAX, ..) => {}
            (time, line, None) => self.timers.set(at.id(), line, time, ports.context()),
            (time, line, Some(way)) if at.note_timer(way) => {
                self.timers.set_once(at.id(), line, time, ports.context())
            }
            (.., Some(_)) => {}
        }
        Ok(Some(lacks))
    }
}

/// Charges an event for the wait that has just ended.
#[inline(always)]
fn end_wait(at: &mut Controller<'_>, packet: &mut Packet, now: u64) {
    if packet.phase == Phase::Blocked && packet.is_operation() {
        at.front_end.note_unblocked();
    }
    match packet.phase {
        Phase::Held | Phase::Blocked => packet.breakdown.charge_until(Cause::Capacity, now),
        _ => packet.breakdown.charge_until(Cause::Coherence, now),
    }
}

/// Where an event's line is, and the plan for the event in that line's state.
#[inline(always)]
fn look_up<'a>(at: &Controller<'a>, event: &Event<'_>) -> (Location, &'a Plan) {
    let location = (event.line).map_or(Location::NONE, |line| at.lines().find(line));
    (
        location,
        at.cache().plan(event.trigger.index(), location.state()),
    )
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

/// The event that a packet brings, given its kind and its fields.
#[inline(always)]
fn event_of<'e>(
    binding: &Binding<'_>,
    trigger: Trigger,
    packet: &Packet,
    args: &'e [Word],
) -> Event<'e> {
    let (from, line) = (packet.from as usize, packet.line());
    let sender = match (trigger, line) {
        (Trigger::Message(_), Some(_)) => Node::whole(binding.controllers[from].unit as usize),
        (Trigger::Message(_), None) => binding.topology.sender(from, line),
        _ => 0,
    };
    Event {
        trigger,
        line,
        sender,
        args,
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
