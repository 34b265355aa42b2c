//! The execution of one step: it runs the protocol's interpreter, and passes on the effects.

use cohesim_checker::{Kind, Observed};
use cohesim_protocols::ir::{BranchId, HandlerId, StateId, Trigger};
use cohesim_protocols::{Event, Fault, Interpreter, Line, Outcome};

use super::backlog::Outgoing;
use super::controller::Controller;
use super::handler_context::{Effects, HandlerContext, Observations, StepError};
use super::messages::LongArgs;
use super::ports::Ports;
use super::trial::{Demand, Overlay, Trial};
use crate::binding::Binding;
use crate::binding::address::{NO_LINE, number};
use crate::binding::needs::Needs;
use crate::binding::plan::{Ending, Path, Plan, Shortcut};
use crate::events::Context;
use crate::events::failure::{Failure, Fallible};
use crate::events::packet::{MemoryUse, Origin, PacketId, Phase};
use crate::operation::{Op, OpId};
use crate::stats::breakdown::{Breakdown, Cause, Served};
use crate::storage::cache_array::Location;
use crate::storage::pool::RefCounted;
use crate::storage::table::Table;

pub(super) struct Executor<'a> {
    binding: &'a Binding<'a>,
    interpreter: Interpreter,
    effects: Effects,
    overlay: Overlay,
    /// How often each planned path has been taken, until [`Self::count_paths`].
    taken_paths: Table<u64>,
    /// Whether steps are observed or recorded.
    is_watched: bool,
    records_steps: bool,
    /// Every step that did not stall, if steps are recorded for the checker to replay.
    recorded: Vec<Observed>,
}

impl<'a> Executor<'a> {
    pub fn new(binding: &'a Binding<'a>, records_steps: bool, is_observed: bool) -> Self {
        Self {
            binding,
            interpreter: Interpreter::default(),
            effects: Effects {
                fired: vec![false; binding.protocol.branch_count()],
                counts: vec![[0; 2]; binding.cells],
                long_args: LongArgs::new(binding),
                handlers: records_steps.then(Vec::new),
                observed: is_observed.then(Observations::default),
                ..Effects::default()
            },
            overlay: Overlay::default(),
            taken_paths: Table::new(binding.paths),
            records_steps,
            is_watched: records_steps || is_observed,
            recorded: Vec::new(),
        }
    }

    /// Whether a step whose effect is known may skip the interpreter. A recorded one may not.
    #[inline(always)]
    pub fn allows_fast_paths(&self) -> bool {
        !self.records_steps
    }

    /// Counts a step that has taken the shortcut of its cell.
    #[inline(always)]
    pub fn note_shortcut(&mut self, cell: usize, outcome: Outcome) {
        self.effects.count(cell, outcome);
    }

    /// Counts a handler that has fired on a fast path, in a cell of the protocol's tables.
    #[inline(always)]
    pub fn note_fired(&mut self, handler: HandlerId, cell: usize, outcome: Outcome) {
        self.effects.fired[handler] = true;
        self.effects.count(cell, outcome);
    }

    /// How often the handlers of a cell have run, and how often they have stalled.
    pub fn counts(&self, cell: usize) -> [u64; 2] {
        self.effects.counts[cell]
    }

    pub fn has_taken(&self, branch: BranchId) -> bool {
        self.effects.fired[branch]
    }

    /// Whether the last step changed any line or variable.
    pub fn changed_state(&self) -> bool {
        self.effects.has_changed
    }

    pub fn take_recorded(&mut self) -> Vec<Observed> {
        std::mem::take(&mut self.recorded)
    }

    pub fn long_args(&self) -> &LongArgs {
        &self.effects.long_args
    }

    pub fn long_args_mut(&mut self) -> &mut LongArgs {
        &mut self.effects.long_args
    }

    #[inline(always)]
    pub fn note_path(&mut self, path: &Path) {
        self.taken_paths[path.number as u32] += 1;
    }

    /// Adds the planned paths and the shortcuts that have been taken to the counts and to the branches.
    pub fn count_paths(&mut self) {
        for plan in self.binding.machines.iter().flat_map(|it| it.plans()) {
            if plan.shortcut != Shortcut::None && self.effects.counts[plan.cell] != [0; 2] {
                self.effects.fired[plan.handler as usize] = true;
            }
        }
        for (cell, path) in self.binding.machines.iter().flat_map(|it| it.paths()) {
            let taken = std::mem::take(&mut self.taken_paths[path.number as u32]);
            self.effects.counts[cell][usize::from(matches!(path.ending, Ending::Stalls))] += taken;
            for &branch in &path.branches {
                self.effects.fired[branch] |= taken != 0;
            }
        }
    }

    /// Tells the probe that a planned path has moved the line of the event in packet `id`.
    #[cold]
    pub fn report_planned(
        &self,
        at: &Controller<'_>,
        id: PacketId,
        states: [StateId; 2],
        context: &mut Context<'_>,
    ) {
        let packet = &context.packets[id];
        if let Some(probe) = &mut context.probe {
            let trigger = self.binding.events[usize::from(packet.event)].trigger;
            // Reading the operation is a cache miss, and only a shared cache's fetch has a use for it.
            let may_fetch = at.machine() > 0 && at.cache().is_transient(states[1]);
            let op = may_fetch
                .then(|| served_op(&packet.breakdown, &context.values.ops))
                .flatten();
            probe.line_changed(at.id(), (packet.line, states), trigger, op);
        }
    }

    /// What `event` would take if it ran now, where `plan` is that of its line at `location`. Each way
    /// of finding out costs more than the one before.
    pub fn demand(
        &mut self,
        controller: &mut Controller<'a>,
        event: Event<'_>,
        (location, plan): (Location, &Plan),
        context: &mut Context<'_>,
    ) -> Demand {
        let (binding, machine, set) = (self.binding, controller.machine(), location.set);
        let has_room = controller.lines().has_room(set);
        let exactly = |needs: &Needs| Demand {
            mshrs: needs.mshr.into(),
            ways: (needs.way && !has_room).then_some((set, 1)),
        };
        if plan.needs.is_exact {
            return exactly(&plan.needs);
        }
        self.effects.breakdown = Breakdown::at(context.now());
        let mut real = HandlerContext::new(
            binding,
            controller,
            &mut self.effects,
            context,
            (location, false),
        );
        let interpreter = &mut self.interpreter;
        let chosen = interpreter.choose(binding.protocol, machine, &mut real, event);
        let demand = match chosen.map(|rule| &plan.rules[rule]) {
            Some(needs) if needs.is_exact => exactly(needs),
            Some(_) => {
                let mut trial = Trial::new(real, &mut self.overlay);
                // A fault is left for the real step to report.
                let _ = interpreter.step(binding.protocol, machine, &mut trial, event);
                trial.demand
            }
            None => Demand::default(),
        };
        self.effects.memory_uses.clear();
        self.effects.has_flushed.set(false);
        demand
    }

    /// Runs the handler for an event whose line is at `location`, and then sends its messages, starts
    /// its requests to memory and completes its operations. The events that it wakes are left in the
    /// controller's ready queue. The caller must first give the event's breakdown to [`Self::begin`].
    #[inline(always)]
    pub fn step(
        &mut self,
        controller: &mut Controller<'a>,
        event: Event<'_>,
        location: Location,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Outcome> {
        let (binding, effects, context) = (self.binding, &mut self.effects, ports.context());
        let (id, machine) = (controller.id(), controller.machine());
        let start = (location, matches!(event.trigger, Trigger::Op(_)));
        let mut handler = HandlerContext::new(binding, controller, effects, context, start);
        let result = (self.interpreter).step(binding.protocol, machine, &mut handler, event);
        handler.save_breakdown();
        let outcome = match result {
            Ok(outcome) if effects.error.is_none() => outcome,
            Ok(_) => return Err(failure(id, event, effects.error.take(), None)),
            Err(fault) => return Err(failure(id, event, effects.error.take(), Some(fault))),
        };
        let stalled = matches!(outcome, Outcome::Stalled | Outcome::StalledUntil(_));
        if self.is_watched {
            self.report(id, event, stalled, context);
        }
        let effects = &mut self.effects;
        if stalled {
            (effects.atomic_passes, *effects.has_flushed.get_mut()) = (0, false);
            effects.memory_uses.clear();
            return Ok(outcome);
        }
        let mut delay = 0;
        if effects.atomic_passes != 0 || effects.has_flushed.get() {
            delay = delay_effects(binding, effects, controller, context);
        }
        if controller.has_backlog() {
            pace(binding, controller, &mut effects.sent, context);
        }
        for &(message, waits_for_memory) in &effects.sent {
            let context = ports.context();
            (context.credits).take_for_packet(&context.packets[message].breakdown);
            ports.send(message, waits_for_memory);
        }
        effects.sent.clear();
        if !effects.memory_uses.is_empty() {
            for (usage, breakdown) in &effects.memory_uses {
                request_memory(controller, (usage, breakdown), ports);
            }
            effects.memory_uses.clear();
        }
        for (op, breakdown) in &effects.completed {
            match delay + hit_latency(controller, breakdown, event.line.is_some()) {
                0 => complete(controller, *op, breakdown, ports),
                delay => {
                    let context = ports.context();
                    let id = context.packets.allocate();
                    context.packets[id].breakdown = *breakdown;
                    complete_later(controller, (*op, id), delay, context);
                }
            }
        }
        effects.completed.clear();
        Ok(outcome)
    }

    /// Begins a step for the event that has this breakdown.
    #[inline(always)]
    pub fn begin(&mut self, breakdown: &Breakdown) {
        (self.effects.breakdown, self.effects.has_changed) = (*breakdown, false);
    }

    /// Tells the probe of a step, and records it.
    #[inline(never)]
    fn report(&mut self, id: u32, event: Event<'_>, stalled: bool, context: &mut Context<'_>) {
        if let (Some(probe), Some(observed)) = (&mut context.probe, &mut self.effects.observed) {
            let ops = &context.values.ops;
            let op = served_op(&self.effects.breakdown, ops);
            for change in observed.transitions.drain(..) {
                probe.line_changed(id, change, event.trigger, op);
            }
            for (op, has_changed) in observed.performed.drain(..) {
                probe.performed(op, &ops[op], has_changed);
            }
        }
        if let Some(handlers) = self.effects.handlers.as_mut().map(std::mem::take)
            && !stalled
        {
            self.recorded
                .push(record(self.binding, id, event, handlers, context));
        }
    }
}

/// One copy of the request's code serves every interpreted step.
#[inline(never)]
pub(super) fn request_memory<'a>(
    at: &Controller<'a>,
    (usage, breakdown): (&MemoryUse, &Breakdown),
    ports: &mut impl Ports<'a>,
) {
    ports.request_memory(at.requester(), *usage, Origin::Step(breakdown));
}

/// The operation that began the chain of events with this breakdown, unless that has completed.
fn served_op<'o>(breakdown: &Breakdown, ops: &'o RefCounted<Op>) -> Option<(OpId, &'o Op)> {
    let (id, issued) = breakdown.origin();
    let op = (id != 0).then(|| (id, &ops[id]));
    op.filter(|(_, op)| !op.completed && op.issued as u32 == issued)
}

/// Replaces a step's messages by those that may leave now, while some lines wait for an MSHR.
#[cold]
fn pace(
    binding: &Binding<'_>,
    at: &mut Controller<'_>,
    sent: &mut Vec<(PacketId, bool)>,
    context: &mut Context,
) {
    // A message that waits for memory leaves with its request, and nothing may then stay ahead of it.
    let must_leave = sent.iter().any(|it| it.1);
    let surplus = usize::try_from(-at.free_mshrs())
        .ok()
        .filter(|_| !must_leave)
        .unwrap_or(0);
    let outgoing = |(id, _): (PacketId, bool)| {
        let (packet, protocol) = (&context.packets[id], binding.protocol);
        let is_transient =
            |&line: &Line| line != NO_LINE && at.cache().is_transient(at.lines().state_of(line));
        let network =
            protocol.messages[usize::from(packet.event) - Trigger::Message(0).index()].network;
        Outgoing {
            id,
            transient_line: Some(packet.line).filter(is_transient),
            ordered_network: protocol.networks[network]
                .delivery
                .keeps_order()
                .then_some(network),
        }
    };
    let own = if must_leave {
        Vec::new()
    } else {
        sent.drain(..).map(outgoing).collect()
    };
    let (leaving, now) = (at.pass_backlog(own, surplus), context.now());
    for &id in &leaving {
        let breakdown = &mut context.packets[id].breakdown;
        breakdown.charge_until(Cause::Capacity, now.max(breakdown.time));
    }
    sent.splice(..0, leaving.into_iter().map(|id| (id, false)));
}

/// Makes a step's messages and its requests to memory leave after its flush and its atomics, and gives
/// the cycles that those take.
#[inline(never)]
fn delay_effects(
    binding: &Binding<'_>,
    effects: &mut Effects,
    at: &mut Controller<'_>,
    context: &mut Context,
) -> u64 {
    let (cause, passes) = (at.cache().cause, std::mem::take(&mut effects.atomic_passes));
    let mut delay = u64::from(effects.has_flushed.take()) * at.cache().config.flush_latency;
    if let Some(unit) = binding.spec.atomics.filter(|_| passes != 0) {
        delay += at.perform_atomics(unit, passes, context.now());
    }
    for &(message, _) in effects.sent.iter().filter(|it| !it.1) {
        context.packets[message].breakdown.charge(cause, delay);
    }
    for (_, breakdown) in &mut effects.memory_uses {
        breakdown.charge(cause, delay);
    }
    delay
}

/// The cycles that the data array adds to an answer, if that is a hit by an event that has a line.
#[inline(always)]
pub(super) fn hit_latency(at: &Controller<'_>, breakdown: &Breakdown, has_line: bool) -> u64 {
    u64::from(has_line & (breakdown.served == Served::L1)) * at.cache().config.front_end.hit_latency
}

/// Answers a warp, and frees its access's place in the L1.
#[inline(always)]
pub(super) fn complete<'a>(
    at: &mut Controller<'a>,
    op: OpId,
    breakdown: &Breakdown,
    ports: &mut impl Ports<'a>,
) {
    if at.front_end.is_limited() && ports.context().values.ops[op].line != NO_LINE {
        at.front_end.note_completion();
    }
    ports.complete(op, breakdown);
}

/// Schedules the answer to an operation, which its warp's reference keeps alive until then. The packet
/// `id` has its breakdown.
#[inline(always)]
pub(super) fn complete_later(
    at: &Controller<'_>,
    (op, id): (OpId, PacketId),
    delay: u64,
    context: &mut Context<'_>,
) {
    let packet = &mut context.packets[id];
    packet.reuse(0, &[op.into()]);
    (packet.line, packet.phase) = (NO_LINE, Phase::Answering);
    (packet.from, packet.to) = (at.id(), at.id());
    packet.breakdown.charge(at.cache().cause, delay);
    context.schedule_arrival(id);
}

#[cold]
fn record(
    binding: &Binding<'_>,
    controller: u32,
    event: Event<'_>,
    handlers: Vec<HandlerId>,
    context: &Context<'_>,
) -> Observed {
    let mut step = Observed::new(controller as usize, event.trigger, handlers);
    (step.line, step.now) = (event.line.map(number), context.now());
    step.op = matches!(event.trigger, Trigger::Op(_)).then(|| {
        let op = &context.values.ops[event.args[0] as OpId];
        let warp = op.warp % binding.spec.cu.warps;
        (warp as usize, op.class, u8::try_from(op.words).unwrap_or(0))
    });
    step
}

/// An `error` that the timing model found comes before any `fault` that the interpreter reports.
#[cold]
fn failure(
    controller: u32,
    event: Event<'_>,
    error: Option<StepError>,
    fault: Option<Box<Fault>>,
) -> Box<Failure> {
    let fault_with = |kind, cause| Failure::Fault {
        kind,
        controller,
        trigger: event.trigger,
        line: event.line,
        cause,
    };
    Box::new(match (error, fault.as_deref()) {
        (Some(StepError::Audit(op, violation)), _) => Failure::Audit {
            controller,
            op,
            violation,
        },
        (Some(StepError::Fault(cause)), _) => fault_with(Kind::Misuse, cause.to_owned()),
        (None, Some(fault)) => fault_with(fault.into(), fault.to_string()),
        (None, None) => unreachable!("a step fails only with an error or a fault"),
    })
}
