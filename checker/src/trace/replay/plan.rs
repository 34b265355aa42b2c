//! Plans: the abstract counterexamples that the searches hand to the replay.

use cohesim_protocols::ControllerId;

use crate::model::fabric::{Concrete, Controller, Event, Picks};
use crate::model::system::{Move, State, Step, System};

#[derive(Clone)]
pub enum PlanStep {
    Move(PlannedMove),
    /// A line for the reader of the trace.
    Remark(String),
    /// The steps from here on repeat for ever.
    CycleStart,
}

/// A move, whatever the times in it.
#[derive(Clone)]
pub struct PlannedMove {
    pub controller: ControllerId,
    pub event: Event,
    /// As [`Move::value`].
    pub value: u8,
    /// As [`Move::picks`].
    pub picks: Picks,
    /// What the controller must become, apart from its times, if the search knows.
    pub after: Option<Controller>,
    /// The event only waits for the physical clock, which with other leases it may not need to.
    pub is_wait: bool,
}

impl From<&Move> for PlannedMove {
    fn from(made: &Move) -> Self {
        Self {
            controller: made.action.controller,
            event: made.event.clone(),
            value: made.value,
            picks: made.picks.clone(),
            after: None,
            is_wait: false,
        }
    }
}

impl From<Move> for PlanStep {
    fn from(made: Move) -> Self {
        Self::Move((&made).into())
    }
}

impl PlannedMove {
    /// The steps of `state`, with real times, that are this move and that reach a state or fail.
    pub(super) fn steps(&self, system: &System, state: &State) -> impl Iterator<Item = Step> {
        let (fabric, id) = (&system.fabric, self.controller);
        let event = fabric.untimed(&self.event);
        let expected = (self.after.as_ref()).map(|after| fabric.untimed_controller(id, after));
        let mut moves = system.moves(state, &|action| action.controller == id);
        moves.retain(|made| fabric.untimed(&made.event) == event);
        // Time may pass by any amount, so the planned one is tried first.
        if let (Event::Tick(2..) | Event::Elapse(2..), Some(like)) = (&self.event, moves.first())
            && moves.iter().all(|made| made.event != self.event)
        {
            moves.insert(0, Move::new(like.action, self.event.clone()));
        }
        let steps = moves.into_iter().flat_map(|first| {
            let made = Move {
                value: self.value,
                picks: self.picks.clone(),
                ..first.clone()
            };
            let step = system.step(state, made, &mut { Concrete::REAL });
            if step.response.choices.made == self.picks {
                return vec![step];
            }
            // With the real constants the handler has other choices, of which any may do.
            let ways = system.ways(state, first, Concrete::REAL);
            ways.filter(|it| it.made.value == self.value).collect()
        });
        steps.filter(move |step| {
            let after = step.state().and_then(|next| next[id].controller());
            let is_expected = |after| {
                (expected.as_ref()).is_none_or(|it| *it == fabric.untimed_controller(id, after))
            };
            step.failure().is_some() || after.is_some_and(is_expected)
        })
    }
}

/// The plan without its ticks and its advances of the physical clock, for which jumps can stand.
pub(super) fn without_lapses(plan: &[PlanStep]) -> Vec<PlanStep> {
    let is_lapse = |step: &&PlanStep| matches!(step, PlanStep::Move(it) if matches!(it.event, Event::Tick(_) | Event::Elapse(_)));
    plan.iter().filter(|it| !is_lapse(it)).cloned().collect()
}

/// The plan with one lap of its cycle moved into its stem, if it has a cycle.
pub(super) fn unrolled(plan: &[PlanStep]) -> Option<Vec<PlanStep>> {
    let start = (plan.iter()).position(|step| matches!(step, PlanStep::CycleStart))?;
    Some([&plan[..start], &plan[start + 1..], &plan[start..]].concat())
}

/// Adds the failing move to a path of the bounded search, unless its last state is the failure.
pub fn with_failing_move(system: &System, mut path: Vec<Move>) -> Option<Vec<Move>> {
    let (mut state, times) = (system.initial(), system.bounded_times());
    for made in &path {
        state = system
            .step(&state, made.clone(), &mut { times })
            .next?
            .ok()?;
    }
    if system.state_failure(&state, times).is_none() {
        let steps = system.steps(&state, times).into_iter();
        let failing = steps.filter_map(|step| Some((step.failure()?.kind, step.made)));
        path.push(failing.min_by_key(|&(kind, _)| kind)?.1);
    }
    Some(path)
}
