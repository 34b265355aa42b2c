//! Admission control at a controller: which events run, and where the others wait.
//!
//! An event that its handler stalls waits for what the handler reads to change. One that lacks a way
//! or an MSHR is blocked in a queue, where a reply or a forwarded request goes first, since it may be
//! the very thing that frees one. As in the checker, no step ever takes more than there is.

mod interpreted;
mod replacement;

use cohesim_protocols::Outcome;
use cohesim_protocols::ir::Trigger;

use super::controller::Controller;
use super::executor::Executor;
use super::planned::Planned;
use super::ports::Ports;
use super::stall_timers::{Release, StallTimers, next_poll, retry_time};
use super::wait_queues::Resource;
use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::binding::needs::{ANY_LINE, ReadSet};
use crate::binding::plan::{Ending, Path, Plan, Shortcut};
use crate::events::Context;
use crate::events::failure::Fallible;
use crate::events::packet::{Packet, PacketId, Phase};
use crate::hint::rarely;
use crate::operation::OpId;
use crate::stats::breakdown::{Cause, Served};
use crate::storage::cache_array::{Location, SetId};

/// How often requeued events may take turns at a controller in one cycle. Retries take no time, so two that
/// undo each other's work would otherwise keep the clock still, and the message that they wait for away.
const MOST_TURNS: u64 = 256;

pub(super) struct Admission<'a> {
    binding: &'a Binding<'a>,
    pub executor: Executor<'a>,
    planned: Planned<'a>,
    pub timers: StallTimers,
    /// How many events and evictions have had any effect.
    steps: u64,
    /// How many `launch` and `finish` events have been handled.
    boundary_events: u64,
    /// The event that was last requeued with some effect, and how often that has changed.
    last_requeued: PacketId,
    turns: u64,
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
            last_requeued: 0,
            turns: 0,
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
        match at.may_retry() {
            true => self.retry_each(at, ports),
            false => Ok(()),
        }
    }

    #[inline(never)]
    fn retry_each(&mut self, at: &mut Controller<'a>, ports: &mut impl Ports<'a>) -> Fallible {
        if at.waiting.has_ready() && at.waiting.ready().len() > 1 {
            ports.prefetch(at.waiting.ready());
        }
        // The head of a queue may need more MSHRs than are free.
        let mut too_few = 0;
        let last_turn = self.turns + MOST_TURNS;
        loop {
            if let Some(id) = at.waiting.pop_ready() {
                match self.turns < last_turn {
                    true => self.admit(at, id, ports)?,
                    false => self.postpone(at, id, ports.context()),
                }
            } else if at.free_mshrs() > too_few
                && let Some(resource) = at.waiting.next_retry()
            {
                let (head, packets) = (at.waiting.head(resource), &ports.context().packets);
                // A queue that `wake_stagnant` has emptied may still be due, and packet 0 links to none.
                let next = packets[head].next;
                packets.prefetch(next);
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

    /// Leaves a woken event for a later cycle.
    #[cold]
    fn postpone(&mut self, at: &mut Controller<'a>, id: PacketId, context: &mut Context<'_>) {
        let (now, packet) = (context.now(), &mut context.packets[id]);
        end_wait(at, packet, now);
        stall(at, id, packet, 0);
        self.timers
            .set(at.id(), packet.line, next_poll(now), context);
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
            NO_LINE => {
                rarely();
                Location::NONE
            }
            _ if at.lines().is_void() => at.lines().absent_from(0, line),
            _ => at.lines().find_in(packet.set_in(at.lines()), line),
        };
        if let Some(probe) = &mut context.probe
            && line != NO_LINE
            && packet.is_operation()
        {
            rarely();
            let op = packet.args[0] as OpId;
            probe.arrived(
                (op, &context.values.ops[op]),
                at.machine(),
                location.state(),
            );
        }
        let plan = cache.plan(kind, location.state());
        if plan.shortcut == Shortcut::Stalls {
            self.executor.note_shortcut(plan.cell, Outcome::Stalled);
            stall(at, id, packet, 0);
            return Ok(None);
        } else if cache.fills_from_memory && ports.is_filling(at.id(), line) {
            rarely();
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
        rarely();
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
            let way = if let Some(way) = at.lines().free_way(set) {
                way
            } else {
                let (context, mut release) = (ports.context(), Release::NEVER);
                match at.victim((set, u32::MAX), context.now(), &mut release) {
                    Some((_, way)) if self.drop_if_clean(at, (set, way), context) => way,
                    Some(_) => return self.make_room_first(at, id, set, ports),
                    None => {
                        self.await_victim(at, set, release, context)?;
                        let packet = &mut context.packets[id];
                        return Ok(Some(block(at, packet, Resource::Way(set))));
                    }
                }
            };
            location = at.claim_way(location, way);
        }
        let context = ports.context();
        context.watchdog.count_step(context.values.changes())?;
        self.executor.note_path(path);
        if let Ending::Stalls = path.ending {
            rarely();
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
    #[cold]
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

#[inline(always)]
fn block(at: &mut Controller<'_>, packet: &mut Packet, resource: Resource) -> Resource {
    packet.phase = Phase::Blocked;
    if packet.is_operation() {
        at.front_end.note_blocked();
    }
    resource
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
