//! A concrete run of the plain machine, as the replay builds it up.

use std::rc::Rc;

use cohesim_protocols::ir::Promise;
use cohesim_protocols::{ControllerId, Word};

use super::waiting::waiting;
use crate::model::fabric::{Event, Stop};
use crate::model::monitors::knowledge::{Flow, Lanes, STALE, TRUE};
use crate::model::system::{Clock, State, Step, System};
use crate::report::{Failure, Kind, Violation};
use crate::trace::narration::Narrator;

pub enum Entry {
    /// A move, without the state that it leads to.
    Step(Box<Step>),
    /// Accesses to lines that the shape leaves out raise a logical clock to this time.
    Jump(Clock, Word),
    Remark(String),
    CycleStart,
}

/// A clock that time passes on.
#[derive(PartialEq)]
pub enum ClockId {
    Physical,
    /// Whatever a controller's ticks raise.
    Ticking(ControllerId),
    Variable(Clock),
}

impl Entry {
    /// The entry of a step that reaches a state or fails, and which of those it does.
    pub fn of(mut step: Step) -> (Self, Result<State, Failure>) {
        let next = match step.next.take() {
            Some(Ok(state)) => Ok(state),
            Some(Err(Stop::Failed(failure))) => Err(failure),
            _ => unreachable!("a step that leads nowhere is no part of a run"),
        };
        (Self::Step(Box::new(step)), next)
    }

    /// The clock that this entry advances, if that is all it is for.
    pub fn clock(&self) -> Option<ClockId> {
        match self {
            Self::Jump(clock, _) => Some(ClockId::Variable(*clock)),
            Self::Step(step) => match step.made.event {
                Event::Elapse(2..) => Some(ClockId::Physical),
                Event::Tick(2..) => Some(ClockId::Ticking(step.made.action.controller)),
                _ => None,
            },
            Self::Remark(_) | Self::CycleStart => None,
        }
    }
}

pub struct Run<'a> {
    pub system: &'a System,
    /// Each with the state before it.
    pub entries: Vec<(Rc<State>, Entry)>,
}

impl<'a> Run<'a> {
    pub fn new(system: &'a System) -> Self {
        let entries = Vec::new();
        Self { system, entries }
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.entries.iter().filter_map(|(_, entry)| match entry {
            Entry::Step(step) => Some(&**step),
            _ => None,
        })
    }

    /// The flows by which a warp comes to act on a stale value in one `lane`, if one does. Each comes
    /// with the index of its step.
    pub fn causal_chain(&self, lane: Lanes) -> Option<Vec<(usize, Flow)>> {
        let mut facts = vec![0; self.system.knowledge.as_ref()?.facts()];
        let mut chains = vec![Vec::new(); facts.len()];
        facts[usize::from(TRUE)] = lane;
        for (index, step) in self.steps().enumerate() {
            for flow in self.system.flows(&step.made, &step.response) {
                let (from, to) = (usize::from(flow.from), usize::from(flow.to));
                let held = facts[to] != 0;
                flow.apply(&mut facts);
                if !held && facts[to] != 0 {
                    chains[to] = [&chains[from][..], &[(index, flow)]].concat();
                }
            }
        }
        Some(chains.swap_remove(STALE.into())).filter(|chain| !chain.is_empty())
    }

    /// The run in words. If it is stuck in the state `last`, that tells what is left undone.
    pub fn violation(&self, failure: Failure, last: Option<&State>) -> Violation {
        let (mut narrator, mut cycle) = (Narrator::new(self.system), None);
        for (state, entry) in &self.entries {
            match entry {
                Entry::Step(step) => narrator.step(state, step),
                Entry::Jump(clock, time) => narrator.jump(clock, *time),
                Entry::Remark(text) => narrator.remark(text),
                Entry::CycleStart => cycle = Some(narrator.steps().len()),
            }
        }
        let stuck = last.filter(|_| matches!(failure.kind, Kind::Deadlock | Kind::Livelock));
        Violation {
            waiting: stuck.map_or(Vec::new(), |last| waiting(self.system, last)),
            cycle,
            hint: self.hint(failure.kind),
            ..narrator.violation(failure)
        }
    }

    /// The witness of `sc` refutes one order of the accesses, and not every order.
    fn hint(&self, kind: Kind) -> Option<String> {
        let protocol = &self.system.fabric.protocol;
        let is_witnessed = self.system.program.is_none() && protocol.promise == Promise::Sc;
        let (order, fix) = match protocol.uses.logical_order {
            true => ("of the times after `at`", "correct those times"),
            false => (
                "in which the accesses are performed",
                "name that with `perform … at TIME`",
            ),
        };
        (is_witnessed && kind == Kind::Consistency).then(|| {
            format!(
                "this is usually a stale copy, but only the order {order} is shown to fail. If the protocol is SC in another order, such as that of a bus, {fix}, or write `promises sc tested` to have the promise tested and not proved"
            )
        })
    }
}
