//! The admission of steps that the interpreter runs, whose needs must be found before they begin.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Event, Line, Node, Outcome, Word};
use smallvec::SmallVec;

use super::replacement::full;
use super::{Admission, block, stall};
use crate::binding::needs::{Needs, ReadSet};
use crate::binding::occupancy::Capacity;
use crate::binding::plan::{Plan, SHORT_ARGS};
use crate::binding::{Binding, EventBinding};
use crate::cache::controller::Controller;
use crate::cache::ports::Ports;
use crate::cache::wait_queues::Resource;
use crate::events::Context;
use crate::events::failure::Fallible;
use crate::events::packet::{Packet, PacketId, Phase};
use crate::stats::breakdown::Breakdown;
use crate::storage::cache_array::{Location, SetId};

impl<'a> Admission<'a> {
    /// As [`Self::attempt`], for an event that the interpreter must run.
    #[inline(never)]
    pub(super) fn interpret(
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
            self.turns += u64::from(std::mem::replace(&mut self.last_requeued, id) != id);
        } else {
            stall(at, id, &mut context.packets[id], ReadSet::MAX);
        }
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
