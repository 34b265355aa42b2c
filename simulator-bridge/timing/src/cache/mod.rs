//! The coherence controllers: every cache and directory that the protocol's machines describe.
//!
//! An event arbitrates for its controller's port here, and then passes `admission`. The `executor`
//! runs its handler in a `handler_context`, and the effects leave through the [`Ports`].

mod admission;
pub(crate) mod controller;
mod executor;
mod handler_context;
pub(crate) mod ports;
mod stall_timers;
mod wait_queues;

use cohesim_checker::Observed;
use cohesim_protocols::ir::{BranchId, MachineId, Trigger};
use cohesim_protocols::{ControllerId, Line};

use crate::binding::Binding;
use crate::binding::address::NO_LINE;
use crate::binding::needs::ClockIncrement;
use crate::error::Error;
use crate::events::Context;
use crate::events::failure::Fallible;
use crate::events::packet::{PacketId, Phase};
use crate::stats::breakdown::Breakdown;
use admission::Admission;
use controller::Controller;
use executor::Executor;
use ports::Ports;

pub(crate) struct Caches<'a> {
    binding: &'a Binding<'a>,
    controllers: Vec<Controller<'a>>,
    admission: Admission<'a>,
    /// How many `launch` and `finish` events have been scheduled.
    boundary_events: u64,
}

impl<'a> Caches<'a> {
    pub fn new(binding: &'a Binding<'a>, records_steps: bool, is_observed: bool) -> Self {
        let controllers = (0..binding.controllers.len()).map(|id| Controller::new(binding, id));
        Self {
            binding,
            controllers: controllers.collect(),
            admission: Admission::new(binding, Executor::new(binding, records_steps, is_observed)),
            boundary_events: 0,
        }
    }

    pub fn controllers(&self) -> &[Controller<'a>] {
        &self.controllers
    }

    /// Takes an event that has paid its controller's latency through the port, and tries to run it.
    pub fn arrive(&mut self, id: PacketId, ports: &mut impl Ports<'a>) -> Fallible {
        let context = ports.context();
        let (now, packet) = (context.now(), &mut context.packets[id]);
        let controller = &mut self.controllers[packet.to as usize];
        if packet.phase == Phase::Arrived {
            let granted = controller.request_port(now);
            packet.phase = Phase::Granted;
            if granted != now {
                packet
                    .breakdown
                    .charge_until(controller.cache().cause, granted);
                context.schedule_packet(id);
                return Ok(());
            }
        }
        if packet.follows && (!packet.is_operation() || ports.wait_for_hazard(id)) {
            ports.context().packets[id].phase = Phase::Behind;
            return Ok(());
        }
        self.admission.admit(controller, id, ports)?;
        if controller.waiting.ready().len() > 1 {
            ports.prefetch(controller.waiting.ready());
        }
        self.admission.retry_waiting(controller, ports)
    }

    /// Retries the events that wait at a controller, among them those for `line` or for its set.
    #[inline(never)]
    pub fn retry(&mut self, id: u32, line: Option<Line>, ports: &mut impl Ports<'a>) -> Fallible {
        let controller = &mut self.controllers[id as usize];
        if let Some(line) = line {
            controller
                .waiting
                .line_changed(controller.lines().find(line));
        }
        self.admission.retry_waiting(controller, ports)
    }

    pub fn expire_timer(&mut self, timer: u32, ports: &mut impl Ports<'a>) -> Fallible {
        let (id, line) = self.admission.timers.expire(timer, ports.context().now());
        self.retry(id, Some(line), ports)
    }

    /// Gives a controller a `tick`. Ticks may far outnumber requests, so one that is known to be an
    /// `increment` skips the interpreter.
    pub fn tick(
        &mut self,
        id: ControllerId,
        increment: Option<ClockIncrement>,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let (controller, executor) = (&mut self.controllers[id], &mut self.admission.executor);
        if let Some(increment) = increment.filter(|_| executor.allows_fast_paths()) {
            let time = controller.variable(increment.variable, 0);
            let later = ports.context().values.later(time, increment.by);
            controller.set_variable(increment.variable, 0, later);
            executor.note_fired(increment.handler);
        } else {
            executor.step_spontaneous(controller, Trigger::Tick, None, ports)?;
        }
        self.admission.retry_waiting(controller, ports)
    }

    /// Gives a spontaneous event to each line of a controller whose state has a handler for it. A line
    /// that may need an MSHR when none is free goes without.
    pub fn sweep(
        &mut self,
        id: ControllerId,
        event: Trigger,
        ports: &mut impl Ports<'a>,
    ) -> Fallible {
        let (controller, executor) = (&mut self.controllers[id], &mut self.admission.executor);
        let machine = &self.binding.protocol.machines[controller.machine()];
        let handling = (0..machine.states.len()).filter(|&it| !machine.rules(event, it).is_empty());
        let states = handling.fold(0, |set, state| set | 1 << state);
        if !controller.any_line_in(states) {
            return Ok(());
        }
        for line in controller.lines_in(states) {
            let needs =
                (controller.cache()).needs(event.index(), controller.lines().state_of(line));
            if !needs.mshr || controller.has_free_mshr() {
                executor.step_spontaneous(controller, event, Some(line), ports)?;
            }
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
            let (controller, executor) = (&mut self.controllers[id], &mut self.admission.executor);
            if controller.cache().evictable >> controller.lines().state_of(line) & 1 == 1 {
                executor.step_spontaneous(controller, Trigger::Evict, Some(line), ports)?;
                self.retry(id as u32, None, ports)?;
            }
        }
        Ok(())
    }

    /// Admits, beyond its controller's resources, the head of each queue that has not moved since
    /// the last call, or else of `all`. Gives whether there was any.
    pub fn force_queues(&mut self, all: bool, ports: &mut impl Ports<'a>) -> Fallible<bool> {
        let mut any = false;
        for id in 0..self.controllers.len() {
            let waiting = &mut self.controllers[id].waiting;
            let heads = waiting.take_stagnant_heads(all);
            for &head in &heads {
                ports.context().packets[head].unblockable = true;
                waiting.push_ready(head);
            }
            if !heads.is_empty() {
                any = true;
                self.retry(id as u32, None, ports)?;
            }
        }
        Ok(any)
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
            context.schedule_packet(id);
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

    /// How often a controller took more ways or MSHRs than it has.
    pub fn overflows(&self) -> u64 {
        let spills = self.controllers.iter().map(|it| it.lines().spills());
        self.admission.mshr_overflows() + spills.sum::<u64>()
    }

    pub fn has_taken(&self, branch: BranchId) -> bool {
        self.admission.executor.has_taken(branch)
    }

    pub fn take_recorded_steps(&mut self) -> Vec<Observed> {
        self.admission.executor.take_recorded()
    }
}
