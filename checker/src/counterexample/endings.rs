//! Confirming, with real times, that the state at the end of a plan is what was claimed.

use cohesim_protocols::Word;
use indexmap::IndexSet;

use super::{Entry, Finder, Goal};
use crate::fabric::{Concrete, Effect, Op, value_of};
use crate::liveness::spin;
use crate::narrate::Narrator;
use crate::report::{Failure, Kind};
use crate::system::{RouteKind, State, Step, Stop};

impl Finder<'_> {
    pub(super) fn conclude(&mut self, state: &State) -> Option<(Failure, State)> {
        let system = self.system;
        match self.goal {
            Goal::Failure => {
                let failure = system.state_failure(state, &system.steps(state, Concrete::REAL));
                failure
                    .map(|failure| (failure, state.clone()))
                    .or_else(|| self.livelock(state))
            }
            Goal::Spin(load) => self.spin(state, load),
            Goal::Starvation(op, cycle) => {
                self.cycle = Some(cycle);
                let message = format!(
                    "{} never finishes, although every message that can be taken is",
                    self.describe(op)
                );
                (self.entries.get(cycle)?.0 == *state)
                    .then(|| (Failure::new(Kind::Starvation, message), state.clone()))
            }
        }
    }

    fn describe(&self, op: Op) -> String {
        let fabric = &self.system.fabric;
        format!(
            "{} at {}",
            Narrator::new(fabric).op(op),
            fabric
                .topology
                .controller_name(fabric.l1_of(op.warp.into()))
        )
    }

    fn livelock(&mut self, start: &State) -> Option<(Failure, State)> {
        let system = self.system;
        let is_internal = |step: &Step| step.made.route.kind.is_internal();
        let waits_for_the_clock =
            |step: &Step| is_internal(step) && matches!(step.next, Some(Err(Stop::Cut)));
        if self.can_reach(start, is_internal, |state, steps| {
            system.is_quiet(state, steps) || steps.iter().any(waits_for_the_clock)
        })? {
            return None;
        }
        let message = "messages keep moving, but the work that is left can never finish";
        Some((
            Failure::new(Kind::Livelock, message),
            self.repeat(start, is_internal)?,
        ))
    }

    fn spin(&mut self, start: &State, load: Word) -> Option<(Failure, State)> {
        let spins =
            |step: &Step| spin::is_part_of(load, step.made.route.kind, &step.made.offer.stimulus);
        let reads_1 = |effect: &Effect| matches!(*effect, Effect::Perform { before, .. } if value_of(before, 0) == Some(1));
        let sees_write = |_: &State, steps: &[Step]| {
            steps
                .iter()
                .any(|step| spins(step) && step.reaction.effects.iter().any(reads_1))
        };
        // Clocks that tick in vain make the states endless, so running out of budget refutes nothing.
        if self.can_reach(start, spins, sees_write) == Some(true) {
            return None;
        }
        let message = format!(
            "{} is repeated for ever and never sees the write of 1",
            self.describe(Op::decode(load))
        );
        let last = self.repeat(start, |step| {
            spins(step) && !matches!(step.made.route.kind, RouteKind::Tick | RouteKind::Elapse)
        })?;
        Some((Failure::new(Kind::Spin, message), last))
    }

    /// Whether `allowed` moves lead to a goal, or `None` if the budget runs out first.
    fn can_reach(
        &mut self,
        start: &State,
        allowed: impl Fn(&Step) -> bool,
        is_goal: impl Fn(&State, &[Step]) -> bool,
    ) -> Option<bool> {
        let (mut reached, mut done) = (IndexSet::from([start.clone()]), 0);
        while let Some(state) = reached.get_index(done) {
            self.budget = self.budget.checked_sub(1)?;
            let steps = self.system.steps(state, Concrete::REAL);
            if is_goal(state, &steps) {
                return Some(true);
            }
            reached.extend(
                steps
                    .into_iter()
                    .filter(&allowed)
                    .filter_map(|step| step.next?.ok()),
            );
            done += 1;
        }
        Some(false)
    }

    /// Follows `allowed` moves until a state comes round again, and gives that state.
    fn repeat(&mut self, start: &State, allowed: impl Fn(&Step) -> bool) -> Option<State> {
        let (mut walk, mut state, mut entries) = (IndexSet::new(), start.clone(), Vec::new());
        while walk.insert(state.clone()) {
            let step = self
                .system
                .steps(&state, Concrete::REAL)
                .into_iter()
                .find(|step| allowed(step) && step.state().is_some())?;
            let next = step.state().filter(|_| walk.len() <= LONGEST_WALK)?.clone();
            entries.push((
                std::mem::replace(&mut state, next),
                Entry::Step(Box::new(step)),
            ));
        }
        self.cycle = walk
            .get_index_of(&state)
            .map(|index| self.entries.len() + index);
        self.entries.extend(entries);
        Some(state)
    }
}

/// A walk on which times keep growing never comes round.
const LONGEST_WALK: usize = 1000;
