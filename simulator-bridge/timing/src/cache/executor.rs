//! The execution of one step: it runs the protocol's interpreter, and passes on the effects.

use cohesim_checker::{Kind, Observed};
use cohesim_protocols::ir::{BranchId, HandlerId, Trigger};
use cohesim_protocols::{Event, Fault, Interpreter, Line, Outcome};

use super::backlog::Outgoing;
use super::controller::Controller;
use super::handler_context::{Effects, HandlerContext, StepError};
use super::ports::Ports;
use super::trial::{Demand, Overlay, Trial};
use crate::binding::Binding;
use crate::binding::address::{NO_LINE, number};
use crate::binding::needs::Needs;
use crate::events::Context;
use crate::events::failure::{Failure, Fallible};
use crate::events::packet::{PacketId, Phase};
use crate::operation::OpId;
use crate::stats::breakdown::{Breakdown, Cause, Served};
use crate::storage::cache_array::SetId;

pub(super) struct Executor<'a> {
    binding: &'a Binding<'a>,
    interpreter: Interpreter,
    effects: Effects,
    overlay: Overlay,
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
                handlers: records_steps.then(Vec::new),
                transitions: is_observed.then(Vec::new),
                ..Effects::default()
            },
            overlay: Overlay::default(),
            recorded: Vec::new(),
        }
    }

    /// Whether a step whose effect is known may skip the interpreter. A recorded one may not.
    pub fn allows_fast_paths(&self) -> bool {
        self.effects.handlers.is_none()
    }

    /// Counts a handler that has fired on a fast path, in a cell of the protocol's tables.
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
        self.effects.changed != 0
    }

    pub fn take_recorded(&mut self) -> Vec<Observed> {
        std::mem::take(&mut self.recorded)
    }

    /// What `event` would take if it ran now, where `needs` are those of all the rules that it may
    /// fire and `set` is that of its line. Each way of finding out costs more than the one before.
    pub fn demand(
        &mut self,
        controller: &mut Controller<'a>,
        event: Event<'_>,
        (set, mut needs): (SetId, &'a Needs),
        context: &mut Context<'_>,
    ) -> Demand {
        let (binding, machine, cache) = (self.binding, controller.machine(), controller.cache());
        let has_room = controller.lines().has_room(set);
        if !needs.is_exact {
            let state = (event.line).map_or(0, |line| controller.lines().state_of(line));
            let rules = cache.rule_needs(event.trigger.index(), state);
            self.effects.breakdown = Breakdown::at(context.now());
            let mut real =
                HandlerContext::new(binding, controller, &mut self.effects, context, false);
            let interpreter = &mut self.interpreter;
            let chosen = interpreter.choose(binding.protocol, machine, &mut real, event);
            let demand = match chosen.map(|rule| &rules[rule]) {
                Some(rule) if rule.is_exact => {
                    needs = rule;
                    None
                }
                Some(_) => {
                    let mut trial = Trial::new(real, &mut self.overlay);
                    // A fault is left for the real step to report.
                    let _ = interpreter.step(binding.protocol, machine, &mut trial, event);
                    Some(trial.demand)
                }
                None => Some(Demand::default()),
            };
            self.effects.memory_uses.clear();
            self.effects.has_flushed.set(false);
            if let Some(demand) = demand {
                return demand;
            }
        }
        Demand {
            mshrs: needs.mshr.into(),
            ways: (needs.way && !has_room).then_some((set, 1)),
        }
    }

    /// Runs the handler for an event, and then sends its messages, starts its requests to memory and
    /// completes its operations. The events that it wakes are left in the controller's ready queue.
    #[inline(always)]
    pub fn step(
        &mut self,
        controller: &mut Controller<'a>,
        event: Event<'_>,
        breakdown: Breakdown,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Outcome> {
        let (binding, effects, context) = (self.binding, &mut self.effects, ports.context());
        let (id, machine) = (controller.id(), controller.machine());
        (effects.breakdown, effects.changed) = (breakdown, 0);
        let is_operation = matches!(event.trigger, Trigger::Op(_));
        let mut handler = HandlerContext::new(binding, controller, effects, context, is_operation);
        let result = self
            .interpreter
            .step(binding.protocol, machine, &mut handler, event);
        handler.save_breakdown();
        let outcome = match result {
            Ok(outcome) if effects.error.is_none() => outcome,
            Ok(_) => return Err(failure(id, event, effects.error.take(), None)),
            Err(fault) => return Err(failure(id, event, effects.error.take(), Some(fault))),
        };
        if let (Some(probe), Some(transitions)) = (&mut context.probe, &mut effects.transitions) {
            for (line, states) in transitions.drain(..) {
                probe.line_changed(id, line, states, event.trigger);
            }
        }
        let stalled = matches!(outcome, Outcome::Stalled | Outcome::StalledUntil(_));
        if let Some(handlers) = &mut effects.handlers {
            let handlers = std::mem::take(handlers);
            if !stalled {
                self.recorded
                    .push(record(binding, id, event, handlers, context));
            }
        }
        let (passes, has_flushed) = (
            std::mem::take(&mut effects.atomic_passes),
            effects.has_flushed.take(),
        );
        if !stalled {
            let config = &controller.cache().config;
            let mut delay = u64::from(has_flushed) * config.flush_latency;
            if let Some(unit) = binding.spec.atomics.filter(|_| passes != 0) {
                delay += controller.perform_atomics(unit, passes, context.now());
            }
            if delay != 0 {
                delay_effects(effects, controller, delay, context);
            }
            if controller.free_mshrs() < 0 || !controller.backlog.is_empty() {
                pace(binding, controller, &mut effects.sent, context);
            }
            for &(message, waits_for_memory) in &effects.sent {
                ports.send(message, waits_for_memory);
            }
            for usage in &effects.memory_uses {
                ports.request_memory(id, usage);
            }
            let hit_latency = config.front_end.hit_latency * u64::from(event.line.is_some());
            for (op, breakdown) in &effects.completed {
                match delay + hit_latency * u64::from(breakdown.served == Served::L1) {
                    0 => complete(controller, *op, breakdown, ports),
                    delay => complete_later(controller, *op, breakdown, delay, ports.context()),
                }
            }
            effects.sent.clear();
            effects.completed.clear();
        }
        effects.memory_uses.clear();
        Ok(outcome)
    }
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
    let (leaving, now) = (at.backlog.pass(own, surplus), context.now());
    for &id in &leaving {
        let breakdown = &mut context.packets[id].breakdown;
        breakdown.charge_until(Cause::Capacity, now.max(breakdown.time));
    }
    sent.splice(..0, leaving.into_iter().map(|id| (id, false)));
}

/// Makes a step's messages and its requests to memory leave `delay` cycles later.
#[inline(never)]
fn delay_effects(effects: &mut Effects, at: &Controller<'_>, delay: u64, context: &mut Context) {
    let cause = at.cache().cause;
    for &(message, _) in effects.sent.iter().filter(|it| !it.1) {
        context.packets[message].breakdown.charge(cause, delay);
    }
    for usage in &mut effects.memory_uses {
        usage.breakdown.charge(cause, delay);
    }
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

/// Schedules the answer to an operation, which its warp's reference keeps alive until then.
#[inline(never)]
fn complete_later(
    at: &Controller<'_>,
    op: OpId,
    breakdown: &Breakdown,
    delay: u64,
    context: &mut Context<'_>,
) {
    let id = context.packets.allocate();
    let packet = &mut context.packets[id];
    packet.reset(0, NO_LINE, breakdown, &[op.into()]);
    (packet.from, packet.to, packet.phase) = (at.id(), at.id(), Phase::Answering);
    packet.breakdown.charge(at.cache().cause, delay);
    context.schedule_packet(id);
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
