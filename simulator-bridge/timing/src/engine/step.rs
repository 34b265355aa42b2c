//! Running one handler, and passing on what it did.

use cohesim_checker::Observed;
use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{Event, Interpreter, Line, Outcome};

use super::effects::Trouble;
use super::host::StepHost;
use super::{Engine, Fallible};
use crate::Error;
use crate::journey::Journey;
use crate::needs::Needs;
use crate::values::OpId;

impl Engine<'_> {
    #[inline(always)]
    fn host(&mut self, id: u32) -> (&mut Interpreter, StepHost<'_>) {
        let controller = &mut self.controllers[id as usize];
        let host = StepHost {
            binding: self.binding,
            housing: &self.binding.machines[controller.machine],
            id,
            controller,
            pages: &self.pages,
            values: &mut self.values,
            packets: &mut self.packets,
            effects: &mut self.effects,
            ready: &mut self.ready,
            fired: &mut self.tally.fired,
            arriving: false,
            sent: 0,
            fresh: 0,
        };
        (&mut self.interpreter, host)
    }

    /// What the rule that would now take `event` may need.
    pub(super) fn exact_needs(&mut self, id: u32, event: Event<'_>) -> Needs {
        let protocol = self.binding.protocol;
        let controller = &self.controllers[id as usize];
        let state = event.line.map_or(0, |line| controller.lines.state_of(line));
        let machine = controller.machine;
        self.effects.journey = Journey::default();
        let (interpreter, mut host) = self.host(id);
        let chosen = interpreter.choose(protocol, machine, &mut host, event);
        self.effects.touches.clear();
        let housing = &self.binding.machines[machine];
        chosen.map_or_else(Needs::default, |rule| {
            housing.rule_needs(event.trigger.index(), state)[rule]
        })
    }

    /// Takes an event that the timing model itself chooses: an `evict` or a `tick`.
    pub(super) fn prompt(
        &mut self,
        id: u32,
        trigger: Trigger,
        line: Option<Line>,
    ) -> Fallible<Outcome> {
        let event = Event {
            trigger,
            line,
            sender: 0,
            args: &[],
        };
        self.effects.journey = Journey::at(self.calendar.now());
        self.step(id, event)
    }

    /// Handles an event, whose journey is in `effects`. Whatever that wakes is left in `ready`.
    #[inline(always)]
    pub(super) fn step(&mut self, id: u32, event: Event<'_>) -> Fallible<Outcome> {
        let protocol = self.binding.protocol;
        self.effects.changed = 0;
        let (interpreter, mut host) = self.host(id);
        host.arriving = matches!(event.trigger, Trigger::Op(_));
        let machine = host.controller.machine;
        let result = interpreter.step(protocol, machine, &mut host, event);
        host.keep_journey();
        let outcome = match result {
            Ok(outcome) if self.effects.trouble.is_none() => outcome,
            result => {
                let fault = result.err().map(|fault| fault.to_string());
                return Err(self.failure(id, event, fault));
            }
        };
        if let (Some(watch), Some(transitions)) = (&mut self.watch, &mut self.effects.transitions) {
            for (line, states) in transitions.drain(..) {
                watch.changed(id, line, states, event.trigger);
            }
        }
        if self.effects.handlers.is_some() {
            self.record(id, event, outcome);
        }
        if matches!(outcome, Outcome::Stalled | Outcome::StalledUntil(_)) {
            self.effects.touches.clear();
            return Ok(outcome);
        }
        let mut index = 0;
        while let Some(&(packet, waits)) = self.effects.sent.get(index) {
            self.post(packet, waits);
            index += 1;
        }
        self.effects.sent.clear();
        if !self.effects.touches.is_empty() {
            self.access_memory(id);
        }
        for index in 0..self.effects.completed.len() {
            let (op, journey) = self.effects.completed[index];
            self.complete(op, &journey);
        }
        self.effects.completed.clear();
        Ok(outcome)
    }

    #[cold]
    fn record(&mut self, id: u32, event: Event<'_>, outcome: Outcome) {
        let handlers = self.effects.handlers.replace(Vec::new());
        if matches!(outcome, Outcome::Stalled | Outcome::StalledUntil(_)) {
            return;
        }
        let op = matches!(event.trigger, Trigger::Op(_)).then(|| {
            let op = &self.values.ops[event.args[0] as OpId];
            let warp = op.warp % self.binding.spec.cu.warps;
            (warp as usize, op.class, u8::try_from(op.words).unwrap_or(0))
        });
        let mut observed = Observed::new(id as usize, event.trigger, handlers.unwrap_or_default());
        observed.line = event.line.map(crate::address::number);
        (observed.op, observed.now) = (op, self.calendar.now());
        self.moves.push(observed);
    }

    #[cold]
    fn failure(&mut self, id: u32, event: Event<'_>, fault: Option<String>) -> Box<Error> {
        let cycle = self.calendar.now();
        let controller = self.binding.topology.controller_name(id as usize);
        let cause = match self.effects.trouble.take() {
            Some(Trouble::Audit(op, breach)) => {
                let access = self.describe_op(&self.values.ops[op]);
                let cause = format!("{access}, at {controller}, {breach}");
                return Box::new(Error::Audit { cycle, cause });
            }
            Some(Trouble::Fault(cause)) => cause.to_owned(),
            None => fault.unwrap_or_default(),
        };
        let event = self.describe_event(event.trigger, event.line);
        let place = format!("{controller} on {event}");
        Box::new(Error::Fault {
            cycle,
            place,
            cause,
        })
    }
}
