//! The coherence controllers: every cache and directory that the protocol's machines describe.
//!
//! An event arbitrates for its controller's port here, and then passes `admission`. The `executor`
//! runs its handler in a `handler_context`, and the effects leave through the [`Ports`].

mod admission;
mod backlog;
pub(crate) mod controller;
mod executor;
mod front_end;
mod handler_context;
mod messages;
mod planned;
pub(crate) mod ports;
mod stall_timers;
mod trial;
mod wait_queues;

use std::collections::BTreeMap;

use cohesim_checker::Observed;
use cohesim_protocols::ir::{BranchId, MachineId, Trigger};
use cohesim_protocols::{ControllerId, Line, Outcome};

use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::binding::needs::ClockIncrement;
use crate::binding::occupancy::Capacity;
use crate::error::Error;
use crate::events::Context;
use crate::events::failure::Fallible;
use crate::events::packet::{PacketId, Phase};
use crate::operation::OpId;
use crate::stats::breakdown::{Breakdown, Cause};
use crate::stats::run::{Entries, Transition};
use crate::storage::huge_pages::{self, HugeVec};
use admission::Admission;
use controller::Controller;
use executor::Executor;
use ports::Ports;

pub(crate) struct Caches<'a> {
    binding: &'a Binding<'a>,
    controllers: HugeVec<Controller<'a>>,
    admission: Admission<'a>,
    /// How many `launch` and `finish` events have been scheduled.
    boundary_events: u64,
}

impl<'a> Caches<'a> {
    pub fn new(
        binding: &'a Binding<'a>,
        seed: u64,
        records_steps: bool,
        is_observed: bool,
    ) -> Self {
        let controllers =
            (0..binding.controllers.len()).map(|id| Controller::new(binding, id, seed));
        Self {
            binding,
            controllers: huge_pages::collect(controllers),
            admission: Admission::new(binding, Executor::new(binding, records_steps, is_observed)),
            boundary_events: 0,
        }
    }

    pub fn controllers(&self) -> &[Controller<'a>] {
        &self.controllers
    }

    /// Takes an event that has paid its controller's latency through the port, and tries to run it.
    #[inline(always)]
    pub fn arrive(&mut self, id: PacketId, ports: &mut impl Ports<'a>) -> Fallible {
        let context = ports.context();
        let (now, packet) = (context.now(), &mut context.packets[id]);
        let controller = &mut self.controllers[packet.to as usize];
        context.values.ops.prefetch(packet.breakdown.op);
        if packet.phase == Phase::Arrived {
            let granted = controller.request_port(now);
            packet.phase = Phase::Granted;
            if granted != now {
                packet
                    .breakdown
                    .charge_until(controller.cache().cause, granted);
                context.schedule_arrival(id);
                return Ok(());
            }
        } else if packet.phase == Phase::Answering {
            let (op, breakdown) = (packet.args[0] as OpId, packet.breakdown);
            context.packets.free(id);
            executor::complete(controller, op, &breakdown, ports);
            return self.admission.retry_waiting(controller, ports);
        }
        let is_limited =
            packet.is_operation() && controller.front_end.is_limited() && packet.line != NO_LINE;
        if packet.follows && (!packet.is_operation() || ports.wait_for_hazard(id)) {
            ports.context().packets[id].phase = Phase::Behind;
            return Ok(());
        }
        if is_limited && !controller.front_end.enter(id) {
            let context = ports.context();
            let (now, packet) = (context.now(), &mut context.packets[id]);
            packet.breakdown.charge_until(Cause::Coherence, now);
            packet.phase = Phase::Held;
            return Ok(());
        }
        self.admission.admit(controller, id, ports)?;
        self.admission.retry_waiting(controller, ports)
    }

    /// Retries the events that wait at a controller, among them those for `line` or for its set.
    #[inline(never)]
    pub fn retry(&mut self, id: u32, line: Option<Line>, ports: &mut impl Ports<'a>) -> Fallible {
        let controller = &mut self.controllers[id as usize];
        if let Some(line) = line {
            // Only the line's entry and its set matter, so it need not be looked up.
            (controller.waiting).line_changed(controller.lines().absent(line));
        }
        self.admission.retry_waiting(controller, ports)
    }

    pub fn expire_timer(&mut self, timer: u32, ports: &mut impl Ports<'a>) -> Fallible {
        let (id, line) = self.admission.timers.expire(timer, ports.context().now());
        self.retry(id, Some(line), ports)
    }

    /// Gives a controller a `tick`. Ticks may far outnumber requests, so one that is known to be an
    /// `increment` skips the interpreter.
    #[inline(always)]
    pub fn tick(
        &mut self,
        id: ControllerId,
        increment: Option<ClockIncrement>,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let (controller, executor) = (&mut self.controllers[id], &mut self.admission.executor);
        if let Some(increment) = increment.filter(|_| executor.allows_fast_paths()) {
            let time = controller.variable(increment.variable, None);
            let later = ports.context().values.later(time, increment.by);
            controller.set_variable(increment.variable, None, later);
            executor.note_fired(
                increment.handler,
                controller.cache().plan(Trigger::Tick.index(), 0).cell,
                Outcome::Done,
            );
        } else {
            (self.admission).step_if_it_fits(controller, Trigger::Tick, None, ports)?;
        }
        self.admission.retry_waiting(controller, ports)
    }

    /// Gives a spontaneous event to each line of a controller whose state has a handler for it. A line
    /// that needs more MSHRs than are free goes without.
    pub fn sweep(
        &mut self,
        id: ControllerId,
        event: Trigger,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let controller = &mut self.controllers[id];
        let machine = &self.binding.protocol.machines[controller.machine()];
        let handling = (0..machine.states.len()).filter(|&it| !machine.rules(event, it).is_empty());
        let states = handling.fold(0, |set, state| set | 1 << state);
        if !controller.any_line_in(states) {
            return Ok(());
        }
        for line in controller.lines_in(states) {
            (self.admission).step_if_it_fits(controller, event, Some(line), ports)?;
        }
        self.admission.retry_waiting(controller, ports)
    }

    /// Evicts lines from the end of `lines`, for as long as their controller has a free MSHR.
    pub fn evict(
        &mut self,
        id: ControllerId,
        lines: &mut Vec<Line>,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        while self.controllers[id].has_free_mshr()
            && let Some(line) = lines.pop()
        {
            let controller = &mut self.controllers[id];
            let location = controller.lines().find(line);
            if controller.cache().evictable >> location.state() & 1 == 1 {
                self.admission.evict(controller, location, ports)?;
                self.admission.retry_waiting(controller, ports)?;
            }
        }
        Ok(())
    }

    /// Retries every event in each queue that has not moved since the last call, or else in `all`.
    /// Gives whether that had any effect.
    pub fn retry_stagnant(&mut self, all: bool, ports: &mut impl Ports<'a>) -> Fallible<bool> {
        let before = self.admission.steps();
        for id in 0..self.controllers.len() {
            self.controllers[id]
                .waiting
                .wake_stagnant(all, &ports.context().packets);
            self.retry(id as u32, None, ports)?;
        }
        Ok(self.admission.steps() != before)
    }

    /// Schedules a `launch` or a `finish` for each controller of a machine, after its lookup.
    pub fn begin_boundary(&mut self, machine: MachineId, trigger: Trigger, context: &mut Context) {
        let time = context.now() + self.binding.machines[machine].config.latency;
        for controller in self.binding.controllers_of(machine) {
            let id = context.packets.allocate();
            let packet = &mut context.packets[id];
            packet.reset(trigger.index(), NO_LINE, &Breakdown::at(time), &[]);
            (packet.from, packet.to) = (controller as u32, controller as u32);
            packet.phase = Phase::Arrived;
            context.schedule_arrival(id);
            self.boundary_events += 1;
        }
    }

    pub fn boundary_has_ended(&self) -> bool {
        self.admission.boundary_events() == self.boundary_events
    }

    pub fn zero_times(&mut self) -> Result<(), Error> {
        let mut controllers = self.controllers.iter_mut();
        controllers.try_for_each(|controller| controller.zero_times(self.binding))
    }

    /// The entries that each unbounded machine has needed, by its name.
    pub fn unbounded(&self) -> BTreeMap<String, Entries> {
        let mut machines = BTreeMap::<_, Entries>::new();
        for controller in &self.controllers {
            if controller.cache().capacity == Capacity::Unbounded {
                let name = &self.binding.protocol.machines[controller.machine()].name;
                let entries = machines.entry(name.clone()).or_default();
                entries.needed += controller.lines().most_outside();
                entries.provided += controller.cache().entries;
            }
        }
        machines
    }

    /// Brings the counts of transitions and the branches that were taken up to date.
    pub fn count_paths(&mut self) {
        self.admission.executor.count_paths();
    }

    /// How often each machine has handled each event in each state, for those that it has at all.
    pub fn transitions(&self) -> Vec<Transition> {
        let (protocol, mut all) = (self.binding.protocol, Vec::new());
        for (machine, cache) in protocol.machines.iter().zip(&self.binding.machines) {
            for (number, state) in machine.states.iter().enumerate() {
                for trigger in protocol.triggers() {
                    let cell = cache.plan(trigger.index(), number).cell;
                    let [count, stalls] = self.admission.executor.counts(cell);
                    if count + stalls != 0 {
                        all.push(Transition {
                            machine: machine.name.clone(),
                            state: protocol.has_line(trigger).then(|| state.name.clone()),
                            event: protocol.trigger_name(trigger).to_owned(),
                            count,
                            stalls,
                        });
                    }
                }
            }
        }
        all
    }

    pub fn has_taken(&self, branch: BranchId) -> bool {
        self.admission.executor.has_taken(branch)
    }

    pub fn take_recorded_steps(&mut self) -> Vec<Observed> {
        self.admission.executor.take_recorded()
    }
}
