//! The transition relation, part by part: which events a part enables, and what a controller's step
//! on one of them asks of the other parts.

use std::mem::discriminant;

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{ControllerId, Outcome, Word};

use super::System;
use super::actions::{Action, ActionKind};
use super::boundary::Boundary;
use super::parts::{Input, Part, PartId, Role};
use crate::model::drivers::given_program::{Readiness, ThreadInput, ThreadState};
use crate::model::fabric::{
    Channel, Concrete, Controller, Effect, Event, Op, Picks, Response, Scripts, Stop, Times,
    value_of,
};
use crate::model::monitors::knowledge::Flow;
use crate::model::monitors::witness::{Access, Order};

/// One move of a state.
#[derive(Clone, PartialEq, Debug)]
pub struct Move {
    pub action: Action,
    pub event: Event,
    /// What a watched write writes, if the move performs one whose value is still open.
    pub value: u8,
    /// What the handlers choose.
    pub picks: Picks,
}

impl Move {
    /// The move that writes 0, and takes the first candidate of each choice.
    pub fn new(action: Action, event: Event) -> Self {
        Self {
            action,
            event,
            value: 0,
            picks: Picks::new(),
        }
    }
}

/// What came of giving an event to a controller.
pub struct StepResult {
    pub response: Response,
    /// The value of a watched write was chosen here, so the other value makes another move.
    pub chose: bool,
    /// `None` if the event stalls.
    pub change: Option<Result<Change, Stop>>,
}

impl StepResult {
    /// Whether two ways of making one move come to the same.
    pub fn is_like(&self, other: &Self) -> bool {
        self.response.is_like(&other.response)
            && match (&self.change, &other.change) {
                (Some(Ok(own)), Some(Ok(other))) => own.controller == other.controller,
                (Some(Err(own)), Some(Err(other))) => discriminant(own) == discriminant(other),
                (own, other) => own.is_none() && other.is_none(),
            }
    }
}

pub struct Change {
    pub controller: Part,
    /// The part that enabled the event, if consuming the event changes it.
    pub source: Option<Part>,
    /// Sorted by part, and for each part in the order of their causes.
    pub inputs: Vec<(PartId, Input)>,
}

impl System {
    /// The events of `action` that its source part enables. The controller may still stall them.
    pub fn enabled_events(&self, action: Action, source: &Part) -> Vec<Event> {
        let lapses = || self.lapses.iter().copied();
        match (source, action.kind, self.roles[action.source]) {
            (Part::Warp(warp), _, Role::Warp(id)) => {
                let (rules, role) = (self.rules_of(id), self.configuration.role(id));
                let ops = self.alphabet_of(id).into_iter();
                let allowed =
                    ops.filter(|&op| role.may_issue(op.class) && warp.may_issue(rules, op));
                allowed.map(|op| Event::Issue(op.encode())).collect()
            }
            (Part::Thread(state), kind, Role::Warp(warp)) => {
                let mut events = self.thread_events(warp, state);
                events.retain(|it| matches!(it, Event::Issue(_)) == (kind == ActionKind::Issue));
                events
            }
            (Part::Channel(channel), ..) => (self.deliverable(channel))
                .map(|index| Event::Deliver(channel.0[index].clone()))
                .collect(),
            (_, ActionKind::Tick, _) => lapses().map(Event::tick).collect(),
            (_, ActionKind::Elapse, _) => lapses().map(Event::Elapse).collect(),
            (_, ActionKind::Evict | ActionKind::Reclaim, _) => {
                (self.fabric.lines_of(action.controller).map(Event::Evict)).collect()
            }
            (_, ActionKind::Spontaneous, _) => {
                let (fabric, id) = (&self.fabric, action.controller);
                let handled = (fabric.protocol.spontaneous_ids())
                    .filter(|&it| fabric.machine(id).handles(Trigger::Spontaneous(it)));
                let on_lines = |it| {
                    fabric
                        .lines_of(id)
                        .map(move |line| Event::Spontaneous(it, line))
                };
                handled.flat_map(on_lines).collect()
            }
            (Part::Boundary(Boundary { due: 0, .. }), ActionKind::EndKernel, _) => {
                vec![Event::EndKernel]
            }
            (Part::Boundary(it), ActionKind::Stage, _) if it.is_due(action.controller) => {
                vec![Event::Stage(self.stages[it.stage].trigger)]
            }
            _ => Vec::new(),
        }
    }

    /// The positions of the distinct packets that can be delivered.
    ///
    /// Under any program, a packet joins the queue of a network that is `fifo on arrival` only when that
    /// is empty. No run is lost, since one that stood behind the head may as well still be crossing.
    pub fn deliverable<'a>(&'a self, channel: &'a Channel) -> impl Iterator<Item = usize> + 'a {
        let network =
            |index: usize| self.fabric.protocol.messages[channel.0[index].message].network;
        channel.deliverable(&self.fabric).filter(move |&index| {
            let is_ahead =
                |other: usize| channel.0[other].has_crossed && network(other) == network(index);
            self.program.is_some()
                || !self.fabric.is_crossing(&channel.0[index])
                || !(0..channel.0.len()).any(is_ahead)
        })
    }

    fn thread_events(&self, warp: usize, state: &ThreadState) -> Vec<Event> {
        let (program, index) = self.thread_on(warp).expect("the warp runs a thread");
        let (thread, issue) = (index as u8, program.code[index].issue);
        let entries = state.window.iter().enumerate();
        let events = entries.filter_map(|(place, entry)| match state.readiness(place, issue) {
            Readiness::Ready => {
                let op = program.request(index, entry.tag, entry.update())?;
                Some(Event::Issue(op.encode()))
            }
            Readiness::Forwards(_) => Some(Event::Forward {
                thread,
                tag: entry.tag,
            }),
            _ => None,
        });
        (events.chain(state.pause.map(|_| Event::Resume { thread }))).collect()
    }

    /// The source part once its event is consumed, if that changes it.
    fn consumed(&self, Move { action, event, .. }: &Move, source: &Part) -> Option<Part> {
        Some(match (source, event) {
            (Part::Channel(channel), Event::Deliver(packet)) => {
                Part::Channel(channel.without(packet))
            }
            (_, Event::EndKernel) => Part::Boundary(Boundary::at(0, &self.stages)),
            (Part::Boundary(it), _) => Part::Boundary(it.after(action.controller, &self.stages)),
            _ => return None,
        })
    }

    /// Gives an event to its controller in every way: with each list of picks that has a result of its
    /// own, and with each value if a watched write is performed.
    pub fn every_way(
        &self,
        first: Move,
        parts: [&Part; 2],
        times: Concrete,
    ) -> Vec<(Move, StepResult)> {
        let (mut scripts, mut ways) = (Scripts::default(), Vec::<(Move, StepResult)>::new());
        while let Some(picks) = scripts.take() {
            let made = Move {
                picks,
                ..first.clone()
            };
            let result = self.step_controller(&made, parts, &mut { times });
            if !scripts.is_one_way(&made.picks, &result.response.choices)
                || ways
                    .iter()
                    .any(|it| it.0.value == 0 && it.1.is_like(&result))
            {
                continue;
            }
            let other = result.chose.then(|| Move {
                value: 1,
                ..made.clone()
            });
            ways.push((made, result));
            if let Some(made) = other {
                let result = self.step_controller(&made, parts, &mut { times });
                ways.push((made, result));
            }
        }
        ways
    }

    /// Gives the event of a move to its controller. `source` and `controller` are those two parts.
    pub fn step_controller(
        &self,
        made: &Move,
        [source, controller]: [&Part; 2],
        times: &mut dyn Times,
    ) -> StepResult {
        let (id, early_values) = (
            made.action.controller,
            self.fabric.protocol.uses.early_values,
        );
        let Part::Controller(before) = controller else {
            unreachable!("part {id} is not a controller")
        };
        let (mut after, mut chose) = (before.clone(), false);
        let mut writer = |op: Op, word: usize, old| match &self.program {
            Some(program) => program.write(op, old),
            None if !self.watches(op) || word != 0 => 0,
            None if early_values => op.value + self.order.least_value(),
            None => {
                chose = true;
                made.value
            }
        };
        let response = (self.fabric).step(
            id,
            &mut after,
            (&made.event, &made.picks),
            times,
            &mut writer,
        );
        let line = self.fabric.for_handler(&made.event).and_then(|it| it.line);
        let change = match response.outcome {
            _ if times.passed_bound() => Some(Err(Stop::Cut)),
            // Any program lets the clock advance at any time, so there a wait needs no move.
            Ok(Outcome::StalledUntil(_)) if self.program.is_none() => Some(Err(Stop::Cut)),
            Ok(Outcome::Stalled) => self
                .waits_for_the_clock(made, before)
                .then_some(Err(Stop::Cut)),
            Ok(_) if !self.fabric.has_room(id, line, [before, &after]) => None,
            Err(ref fault) => Some(Err(Stop::Failed(fault.as_ref().into()))),
            Ok(_) => Some(self.change(made, source, (before, after), &response)),
        };
        StepResult {
            response,
            chose,
            change,
        }
    }

    /// Whether an eviction that must be made has stalled only because the physical clock is too early.
    fn waits_for_the_clock(&self, made: &Move, controller: &Controller) -> bool {
        made.action.kind == ActionKind::Reclaim && self.fabric.protocol.uses.now && {
            let (id, mut later) = (made.action.controller, controller.clone());
            self.fabric.set_now(id, &mut later, Word::MAX / 2);
            let (times, writer) = (&mut { Concrete::REAL }, &mut |_, _, _| 0);
            let response = self
                .fabric
                .step(id, &mut later, (&made.event, &[]), times, writer);
            response.outcome != Ok(Outcome::Stalled)
        }
    }

    fn change(
        &self,
        made: &Move,
        source: &Part,
        (before, mut after): (&Controller, Controller),
        response: &Response,
    ) -> Result<Change, Stop> {
        self.within_backlog(after.parked.len())?;
        let (id, mut inputs) = (made.action.controller, Vec::new());
        let is_consumed = response.outcome == Ok(Outcome::Done);
        let source = self.consumed(made, source).filter(|_| is_consumed);
        if is_consumed {
            self.add_event_inputs(made, before, &mut inputs);
        }
        for effect in &response.effects {
            self.add_effect_inputs(effect, &after, &mut inputs);
        }
        if matches!(source, Some(Part::Boundary(Boundary { due: 0, .. }))) {
            inputs.extend(self.told_of_launches().map(|part| (part, Input::Launch)));
        }
        if let Some(now) = response.now {
            self.fabric.set_now(id, &mut after, now);
            let others = self.fabric.controllers().filter(|&other| other != id);
            inputs.extend(others.map(|other: ControllerId| (other, Input::Now(now))));
        }
        self.add_ghost_inputs(&mut inputs);
        inputs.extend(self.in_flight_input(made, is_consumed, &inputs));
        inputs.sort_by_key(|&(part, _)| part);
        Ok(Change {
            controller: Part::Controller(after),
            source,
            inputs,
        })
    }

    /// The parts that take an [`Input::Launch`] when a kernel starts.
    pub fn told_of_launches(&self) -> impl Iterator<Item = PartId> {
        let witness = self.watches_launches.then(|| self.witness_part());
        (self.fabric.warps().map(|it| self.warp_part(it))).chain(witness)
    }

    /// Passes on what the warps and the witness are told to the ghost clocks.
    fn add_ghost_inputs(&self, inputs: &mut Vec<(PartId, Input)>) {
        let (mut copies, mut last_op) = (Vec::new(), None);
        for (_, input) in inputs.iter() {
            let (op, copy) = match *input {
                Input::Issue(op, _) | Input::Perform(op, _) | Input::Complete(op, _) => {
                    (op, input.clone())
                }
                Input::Access(Access { read, wrote, .. }) => {
                    let op: Op = last_op.expect("an access follows its operation's performing");
                    (op, Input::Values(op.warp, read, wrote))
                }
                _ => continue,
            };
            last_op = Some(op);
            if self.ghost_rules.is_some() {
                let ghosts = self.part_with(Role::Ghosts(self.fabric.l1_of(op.warp.into())));
                copies.extend(ghosts.map(|part| (part, copy)));
            }
        }
        inputs.extend(copies);
    }

    /// What a move that is made does to the facts of the monitor of causality, if there is one.
    pub fn flows(&self, made: &Move, response: &Response) -> Vec<Flow> {
        (self.knowledge.as_ref()).map_or(Vec::new(), |knowledge| {
            knowledge.flows(
                &self.fabric,
                (made.action.controller, &made.event, &response.effects),
                &|op| self.watches(op),
            )
        })
    }

    pub fn watches(&self, op: Op) -> bool {
        self.watched_lines.contains(&op.line.into()) && op.words & 1 == 1
    }

    pub fn writes_watched(&self, op: Op) -> bool {
        op.class.kind.writes() && self.watches(op)
    }

    /// The logical clock of an operation's warp, as its L1 holds it.
    fn warp_time(&self, l1: &Controller, op: Op) -> Word {
        let (warp, fabric) = (usize::from(op.warp), &self.fabric);
        let id = fabric.l1_of(warp);
        let clock = self.warp_clock(fabric.machine_id(id));
        clock.map_or(0, |clock| fabric.variable(id, l1, clock, warp))
    }

    /// What the consumed event of a move does to its warp, and to the witness.
    fn add_event_inputs(&self, made: &Move, l1: &Controller, inputs: &mut Vec<(PartId, Input)>) {
        let source = made.action.source;
        match made.event {
            Event::Forward { tag, .. } => {
                inputs.push((source, Input::Thread(ThreadInput::Forwarded(tag))))
            }
            Event::Issue(op) => {
                let op = Op::decode(op);
                inputs.push(match self.thread_on(op.warp.into()) {
                    Some(_) => (source, Input::Thread(ThreadInput::Issued(op.tag))),
                    None => (source, Input::Issue(op, self.warp_time(l1, op))),
                });
                let early_values = self.fabric.protocol.uses.early_values;
                if early_values && self.writes_watched(op) {
                    inputs.push((self.witness_part(), Input::Intend(op.line, op.value)));
                }
            }
            _ => {}
        }
    }

    /// What one effect of a handler does to a channel, to a warp and to the witness.
    fn add_effect_inputs(
        &self,
        effect: &Effect,
        controller: &Controller,
        inputs: &mut Vec<(PartId, Input)>,
    ) {
        let warp = |op: Op| self.warp_part(op.warp.into());
        if let Some(program) = &self.program
            && let Some(reply) = program.reply(effect)
            && program.thread_on(reply.op.warp).is_some()
        {
            return inputs.push((warp(reply.op), Input::Thread(reply.input())));
        }
        match *effect {
            Effect::Send { to, ref packet } => {
                inputs.push((self.channel_for(to, packet), Input::Send(packet.clone())))
            }
            Effect::Complete(op) => {
                let clock = self.warp_time(controller, op);
                inputs.push((warp(op), Input::Complete(op, clock)))
            }
            Effect::Perform {
                op,
                before,
                after,
                at,
            } => {
                let at = at.filter(|_| self.order == Order::Logical).unwrap_or(0);
                inputs.push((warp(op), Input::Perform(op, at)));
                if self.watches(op) {
                    let access = Access {
                        line: op.line,
                        read: value_of(before, 0).filter(|_| op.class.kind.reads()),
                        wrote: value_of(after, 0).filter(|_| op.class.kind.writes()),
                        is_by_core: self.fabric.shape.core_of(op.warp.into()).is_some(),
                        at,
                    };
                    inputs.push((self.witness_part(), Input::Access(access)));
                }
            }
        }
    }
}
