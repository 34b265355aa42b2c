//! Whole states and their moves, with nothing tabulated. Stateright and every replay use these.

use itertools::Itertools;

use super::moves::Offer;
use super::parts::{Part, Stop};
use super::{Route, RouteKind, Summary, System};
use crate::fabric::{Concrete, Reaction};
use crate::report::{Failure, Kind};

pub type State = Vec<Part>;

#[derive(Clone, Debug)]
pub struct Move {
    pub route: Route,
    pub offer: Offer,
    /// What a watched write that it performs writes.
    pub value: u8,
}

/// A move that was tried.
pub struct Step {
    pub made: Move,
    pub reaction: Reaction,
    /// The controller afterwards, even if another part then stops the move.
    pub controller: Option<Part>,
    /// `None` if it stalls.
    pub next: Option<Result<State, Stop>>,
}

impl Step {
    pub fn failure(&self) -> Option<&Failure> {
        match &self.next {
            Some(Err(Stop::Failed(failure))) => Some(failure),
            _ => None,
        }
    }

    pub fn state(&self) -> Option<&State> {
        self.next.as_ref()?.as_ref().ok()
    }
}

impl System {
    pub fn initial(&self) -> State {
        (0..self.roles.len())
            .map(|part| self.initial_part(part))
            .collect()
    }

    /// The physical clock.
    pub fn now(&self, state: &State) -> u64 {
        match &state[0] {
            Part::Controller(controller) => self.fabric.now(0, controller),
            _ => 0,
        }
    }

    pub fn summarise(&self, state: &State) -> Summary {
        state
            .iter()
            .enumerate()
            .map(|(id, part)| self.summary(id, part))
            .fold(Summary::default(), Summary::join)
    }

    /// Tries every move of a state.
    pub fn steps(&self, state: &State, times: Concrete) -> Vec<Step> {
        self.steps_along(state, times, |_| true)
    }

    /// Tries the moves of the routes that `wanted` picks.
    pub fn steps_along(
        &self,
        state: &State,
        times: Concrete,
        wanted: impl Fn(&Route) -> bool,
    ) -> Vec<Step> {
        let summary = self.summarise(state);
        let mut steps = Vec::new();
        for &route in self
            .routes
            .iter()
            .filter(|route| summary.allows(route.kind) && wanted(route))
        {
            for offer in self.offers(route, &state[route.source]) {
                for value in [0, 1] {
                    let (step, chose) = self.step(
                        state,
                        Move {
                            route,
                            offer: offer.clone(),
                            value,
                        },
                        times,
                    );
                    steps.push(step);
                    if !chose {
                        break;
                    }
                }
            }
        }
        steps
    }

    fn step(&self, state: &State, made: Move, mut times: Concrete) -> (Step, bool) {
        let Route {
            source,
            controller: id,
            ..
        } = made.route;
        let response = self.react(id, &state[id], &made.offer, made.value, &mut times);
        let mut controller = None;
        let next = response.change.map(|change| {
            let change = change?;
            let mut next = state.clone();
            next[id] = controller.insert(change.controller).clone();
            if let Some(rest) = change.source {
                next[source] = rest;
            }
            // In the order of the native tables, so that the same stop is met first.
            for (part, input) in change
                .inputs
                .iter()
                .sorted_by_key(|&&(part, _)| part != source)
            {
                self.absorb(*part, &mut next[*part], input, &mut times)?;
            }
            Ok(next)
        });
        let next = next.filter(|next| !matches!(next, Err(Stop::Full)));
        (
            Step {
                made,
                reaction: response.reaction,
                controller,
                next,
            },
            response.chose,
        )
    }

    /// Whether nothing is left to do: no operation is unfinished, and any new one would be taken.
    /// `steps` must include the state's issues.
    pub fn is_quiet(&self, state: &State, steps: &[Step]) -> bool {
        let summary = self.summarise(state);
        let refuses = |step: &Step| step.made.route.kind == RouteKind::Issue && step.next.is_none();
        !summary.unfinished && !summary.at_boundary && !steps.iter().any(refuses)
    }

    /// What is wrong with a state itself, given all its steps.
    pub fn state_failure(&self, state: &State, steps: &[Step]) -> Option<Failure> {
        self.sharing_conflict(|id| self.summary(id, &state[id]))
            .or_else(|| {
                let moves_on = steps
                    .iter()
                    .any(|step| step.made.route.kind.is_internal() && step.next.is_some());
                (!moves_on && !self.is_quiet(state, steps)).then(|| {
                    Failure::new(Kind::Deadlock, "work is left, and no message can be taken")
                })
            })
    }
}
