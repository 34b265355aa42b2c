//! Recording a run of the flat system as a plan, and replaying that on the plain machine.

use cohesim_models::Incomplete;
use itertools::Itertools;

use super::flat::{FlatState, FlatSystem};
use super::step_table::Id;
use super::transition::{Owner, Status, Transition};
use crate::model::fabric::{Event, Picks};
use crate::report::{RunError, Violation};
use crate::trace::replay::{Goal, PlanStep, PlannedMove, replay};

/// What becomes of a failure that the plain machine does not confirm.
pub const UNREPLAYED: Incomplete = Incomplete::Size(
    "a failure was suspected but could not be replayed with the protocol's own constants",
);

/// The plan of a run so far, unless recording is off.
pub struct Recording(Option<Vec<PlanStep>>);

impl Recording {
    pub const OFF: Self = Self(None);

    /// A recording that starts by saying where the threads are.
    pub fn start(flat: &FlatSystem) -> Self {
        let name = |thread| flat.fabric().topology.controller_name(flat.l1_of(thread));
        let mut places = flat
            .program
            .threads()
            .map(|it| format!("P{it} on {}", name(it)));
        Self(Some(vec![PlanStep::Remark(places.join(", "))]))
    }

    pub fn push(&mut self, step: PlanStep) {
        if let Some(plan) = &mut self.0 {
            plan.push(step);
        }
    }

    /// Records a move that changes no controller.
    pub fn push_event(&mut self, controller: usize, event: Event) {
        self.push(PlanStep::Move(PlannedMove {
            controller,
            event,
            value: 0,
            picks: Picks::new(),
            after: None,
            is_wait: false,
        }));
    }

    /// Takes an enabled transition, and records it.
    pub fn fire(
        &mut self,
        flat: &mut FlatSystem,
        state: &mut FlatState,
        transition: &Transition,
    ) -> Result<(), RunError> {
        match (transition.status, transition.owner) {
            _ if self.0.is_none() => {}
            (Status::Step(step), _) => self.push(PlanStep::Move(planned(flat, step))),
            (_, Owner::Entry { thread, tag }) => {
                self.push_event(flat.l1_of(thread.into()), Event::Forward { thread, tag })
            }
            (_, Owner::Fetch { thread }) => {
                self.push_event(flat.l1_of(thread.into()), Event::Resume { thread })
            }
            (_, Owner::InFlight { .. }) => {}
        }
        flat.fire(state, transition)
    }

    /// The run as the plain machine makes it with the protocol's own constants, if it can.
    pub fn replay(&self, flat: &FlatSystem, goal: &Goal<'_>) -> Result<Violation, Incomplete> {
        replay(&flat.system, self.0.as_deref().unwrap_or_default(), goal).ok_or(UNREPLAYED)
    }
}

fn planned(flat: &FlatSystem, step: Id) -> PlannedMove {
    let step = &flat.table.steps[step as usize];
    let (controller, event) = flat.table.events[step.event as usize].clone();
    PlannedMove {
        controller,
        event,
        value: 0,
        picks: step.picks.clone(),
        after: Some(flat.table.controller(controller, step.after).clone()),
        is_wait: step.now.is_some() && matches!(step.is_consumed, Ok(false)),
    }
}
