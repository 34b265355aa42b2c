//! What each part offers, and what a controller makes of it.

use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{ControllerId, Event, Line, Outcome, Word};

use super::parts::{Input, Part, Stop};
use super::witness::{Access, Order};
use super::{PartId, Role, Route, RouteKind, System};
use crate::fabric::{Controller, Effect, Op, Packet, Reaction, Times, signal, value_of};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Stimulus {
    /// An encoded [`Op`].
    Issue(Word),
    Deliver(Packet),
    Evict(Line),
    Tick,
    /// The physical clock advances.
    Elapse,
    EndKernel,
    /// `finish` or `launch`.
    Stage(Trigger),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Offer {
    pub stimulus: Stimulus,
    /// The offering part once the stimulus is consumed, if that changes it.
    pub rest: Option<Part>,
}

/// A controller's answer to an offer.
pub struct Response {
    pub reaction: Reaction,
    /// The value of a watched write was chosen here, so the other value makes another move.
    pub chose: bool,
    /// `None` if it stalls.
    pub change: Option<Result<Change, Stop>>,
}

pub struct Change {
    pub controller: Part,
    /// The offering part, if it changes.
    pub source: Option<Part>,
    /// Sorted by part, and for each part in the order of their causes.
    pub inputs: Vec<(PartId, Input)>,
}

impl System {
    pub fn offers(&self, route: Route, source: &Part) -> Vec<Offer> {
        let offer = |stimulus| Offer {
            stimulus,
            rest: None,
        };
        match (source, self.roles[route.source]) {
            (Part::Warp(warp), Role::Warp(id)) => {
                let ops = self.alphabet.iter().map(|&op| Op {
                    warp: id as u8,
                    ..op
                });
                let allowed = ops.filter(|&op| warp.may_issue(self.fabric.protocol.issue, op));
                allowed
                    .map(|op| offer(Stimulus::Issue(op.encode())))
                    .collect()
            }
            (Part::Channel(channel), _) => {
                let take = |index| {
                    let mut rest = channel.clone();
                    Offer {
                        stimulus: Stimulus::Deliver(rest.0.remove(index)),
                        rest: Some(Part::Channel(rest)),
                    }
                };
                channel.deliverable(&self.fabric).map(take).collect()
            }
            (Part::Controller(_), _) => match route.kind {
                RouteKind::Tick => vec![offer(Stimulus::Tick)],
                RouteKind::Elapse => vec![offer(Stimulus::Elapse)],
                _ => self
                    .fabric
                    .lines_of(route.controller)
                    .map(Stimulus::Evict)
                    .map(offer)
                    .collect(),
            },
            (Part::Boundary { due: 0, .. }, _) if route.kind == RouteKind::EndKernel => {
                vec![Offer {
                    stimulus: Stimulus::EndKernel,
                    rest: Some(self.stage(0)),
                }]
            }
            (&Part::Boundary { stage, due }, _)
                if route.kind == RouteKind::Stage && due >> route.controller & 1 == 1 =>
            {
                let due = due & !(1 << route.controller);
                let rest = if due == 0 {
                    self.stage(stage + 1)
                } else {
                    Part::Boundary { stage, due }
                };
                vec![Offer {
                    stimulus: Stimulus::Stage(self.stages[stage].1),
                    rest: Some(rest),
                }]
            }
            _ => Vec::new(),
        }
    }

    /// The start of a stage of the boundary, or of the next kernel if there are no more.
    fn stage(&self, stage: usize) -> Part {
        let Some(&(machine, _)) = self.stages.get(stage) else {
            return Part::Boundary { stage: 0, due: 0 };
        };
        let controllers = self
            .fabric
            .controllers()
            .filter(|&id| self.fabric.machine_id(id) == machine);
        Part::Boundary {
            stage,
            due: controllers.fold(0, |due, id| due | 1 << id),
        }
    }

    /// The event that the controller sees, if any.
    pub fn event<'a>(&self, stimulus: &'a Stimulus) -> Option<Event<'a>> {
        Some(match stimulus {
            Stimulus::Issue(op) => self.fabric.request(op),
            Stimulus::Deliver(packet) => self.fabric.arrival(packet),
            Stimulus::Evict(line) => signal(Trigger::Evict, Some(*line)),
            Stimulus::Tick => signal(Trigger::Tick, None),
            Stimulus::Stage(trigger) => signal(*trigger, None),
            Stimulus::Elapse | Stimulus::EndKernel => return None,
        })
    }

    /// Gives an offer to a controller. A watched write that is performed writes `value`, unless
    /// its value was settled at issue.
    pub fn react(
        &self,
        id: ControllerId,
        before: &Part,
        offer: &Offer,
        value: u8,
        times: &mut dyn Times,
    ) -> Response {
        let Part::Controller(before) = before else {
            unreachable!("part {id} is not a controller")
        };
        let mut after = before.clone();
        let mut chose = false;
        let mut writer = |op: Op, word: usize, _| match (
            self.watches(op) && word == 0,
            self.fabric.protocol.uses.early_values,
        ) {
            (false, _) => 0,
            (true, true) => op.value,
            (true, false) => {
                chose = true;
                value
            }
        };
        let event = self.event(&offer.stimulus);
        let reaction = event
            .map(|event| self.fabric.run(id, &mut after, event, times, &mut writer))
            .unwrap_or_default();
        let elapsed =
            (offer.stimulus == Stimulus::Elapse).then(|| times.elapse(self.fabric.now(id, before)));
        elapsed.inspect(|&time| self.fabric.set_now(id, &mut after, time));
        let change = match &reaction.outcome {
            _ if times.passed_bound() => Some(Err(Stop::Cut)),
            Ok(Outcome::StalledUntil(_)) => Some(Err(Stop::Cut)),
            Ok(Outcome::Stalled) => None,
            Ok(_) if !self.fabric.has_room(id, &after) => None,
            Err(fault) => Some(Err(Stop::Failed(fault.as_ref().into()))),
            Ok(outcome) => Some(
                self.within_backlog(after.parked.len())
                    .map_err(Stop::Failed)
                    .map(|()| {
                        let source = offer.rest.clone().filter(|_| *outcome == Outcome::Done);
                        let mut inputs =
                            self.inputs([before, &after], &offer.stimulus, &reaction.effects);
                        if matches!(source, Some(Part::Boundary { due: 0, .. })) {
                            let witness = self.watches_launches.then(|| self.witness_part());
                            let parts = (self.warp_part(0)..self.witness_part()).chain(witness);
                            inputs.extend(parts.map(|part| (part, Input::Launch)));
                        }
                        let others = self.fabric.controllers().filter(|&other| other != id);
                        inputs
                            .extend(others.filter_map(|other| Some((other, Input::Now(elapsed?)))));
                        inputs.sort_by_key(|&(part, _)| part);
                        Change {
                            controller: Part::Controller(after),
                            source,
                            inputs,
                        }
                    }),
            ),
        };
        Response {
            reaction,
            chose,
            change,
        }
    }

    fn watches(&self, op: Op) -> bool {
        usize::from(op.line) < self.watched_lines && op.words & 1 == 1
    }

    fn inputs(
        &self,
        [before, after]: [&Controller; 2],
        stimulus: &Stimulus,
        effects: &[Effect],
    ) -> Vec<(PartId, Input)> {
        let clock = |l1: &Controller, op: Op| {
            let warp = usize::from(op.warp);
            self.warp_clock.map_or(0, |clock| {
                self.fabric
                    .variable(self.fabric.l1_of(warp), l1, clock, warp)
            })
        };
        let warp = |op: Op| self.warp_part(op.warp.into());
        let mut inputs = Vec::new();
        if let Stimulus::Issue(op) = *stimulus {
            let op = Op::decode(op);
            inputs.push((warp(op), Input::Issue(op, clock(before, op))));
            if self.fabric.protocol.uses.early_values && self.watches(op) && op.class.kind.writes()
            {
                inputs.push((self.witness_part(), Input::Intend(op.line, op.value)));
            }
        }
        for effect in effects {
            match *effect {
                Effect::Send { to, ref packet } => {
                    inputs.push((self.channel_for(to, packet), Input::Send(packet.clone())))
                }
                Effect::Complete(op) => {
                    inputs.push((warp(op), Input::Complete(op, clock(after, op))))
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
                        let read = value_of(before, 0).filter(|_| op.class.kind.reads());
                        let wrote = value_of(after, 0).filter(|_| op.class.kind.writes());
                        inputs.push((
                            self.witness_part(),
                            Input::Access(Access {
                                line: op.line,
                                read,
                                wrote,
                                at,
                            }),
                        ));
                    }
                }
            }
        }
        inputs
    }
}
