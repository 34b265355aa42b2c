//! The execution of one step: it runs the protocol's interpreter, and passes on the effects.

use cohesim_checker::{Kind, Observed};
use cohesim_protocols::ir::{BranchId, HandlerId, Trigger};
use cohesim_protocols::{Event, Fault, Interpreter, Line, Outcome};

use super::controller::Controller;
use super::handler_context::{Effects, HandlerContext, StepError};
use super::ports::Ports;
use crate::binding::Binding;
use crate::binding::address::number;
use crate::binding::needs::Needs;
use crate::events::Context;
use crate::events::failure::{Failure, Fallible};
use crate::operation::OpId;
use crate::stats::breakdown::Breakdown;

pub(super) struct Executor<'a> {
    binding: &'a Binding<'a>,
    interpreter: Interpreter,
    effects: Effects,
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
                handlers: records_steps.then(Vec::new),
                transitions: is_observed.then(Vec::new),
                ..Effects::default()
            },
            recorded: Vec::new(),
        }
    }

    /// Whether a step whose effect is known may skip the interpreter. A recorded one may not.
    pub fn allows_fast_paths(&self) -> bool {
        self.effects.handlers.is_none()
    }

    /// Counts a handler as fired on a fast path.
    pub fn note_fired(&mut self, handler: HandlerId) {
        self.effects.fired[handler] = true;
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

    /// Evaluates the guards for `event`, and gives the needs of the one rule that would fire.
    pub fn exact_needs(
        &mut self,
        controller: &mut Controller<'a>,
        event: Event<'_>,
        context: &mut Context<'_>,
    ) -> Needs {
        let state = event
            .line
            .map_or(0, |line| controller.lines().state_of(line));
        let (binding, machine, cache) = (self.binding, controller.machine(), controller.cache());
        self.effects.breakdown = Breakdown::default();
        let mut handler =
            HandlerContext::new(binding, controller, &mut self.effects, context, false);
        let rule = self
            .interpreter
            .choose(binding.protocol, machine, &mut handler, event);
        self.effects.memory_uses.clear();
        rule.map_or_else(Needs::default, |rule| {
            cache.rule_needs(event.trigger.index(), state)[rule]
        })
    }

    /// Runs an event that the timing model itself chooses: an `evict`, a `tick` or a spontaneous one.
    #[inline(never)]
    pub fn step_spontaneous(
        &mut self,
        controller: &mut Controller<'a>,
        trigger: Trigger,
        line: Option<Line>,
        ports: &mut impl Ports<'a>,
    ) -> Fallible<Outcome> {
        let event = Event {
            trigger,
            line,
            sender: 0,
            args: &[],
        };
        let breakdown = Breakdown::at(ports.context().now());
        self.step(controller, event, breakdown, ports)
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
        if !stalled {
            for &(message, waits_for_memory) in &effects.sent {
                ports.send(message, waits_for_memory);
            }
            for usage in &effects.memory_uses {
                ports.request_memory(id, usage);
            }
            for (op, breakdown) in &effects.completed {
                ports.complete(*op, breakdown);
            }
            effects.sent.clear();
            effects.completed.clear();
        }
        effects.memory_uses.clear();
        Ok(outcome)
    }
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
