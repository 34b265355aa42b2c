//! The plain machine: whole states and their moves, with nothing memoised or reduced.
//!
//! Stateright, the explorer and the replay of every counterexample run on it.

use super::System;
use super::actions::{Action, ActionKind, Summary};
use super::moves::{Change, Move, StepResult};
use super::parts::{Input, Part, PartId};
use crate::model::drivers::given_program::{ThreadInput, ThreadState};
use crate::model::fabric::{Concrete, Controller, Event, Response, Stop, Times};
use crate::report::{Failure, Kind};

/// The value of each part.
pub type State = Vec<Part>;

/// A move that was tried.
pub struct Step {
    pub made: Move,
    pub response: Response,
    /// The controller afterwards, even if another part then stops the move.
    pub controller: Option<Controller>,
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

pub fn deadlock() -> Failure {
    Failure::new(Kind::Deadlock, "work is left, and no message can be taken")
}

impl System {
    pub fn initial(&self) -> State {
        let parts = 0..self.roles.len();
        parts.map(|part| self.initial_part(part)).collect()
    }

    /// The physical clock.
    pub fn now(&self, state: &State) -> u64 {
        (state[0].controller()).map_or(0, |controller| self.fabric.now(0, controller))
    }

    /// The state of each thread of the given program, if there is one.
    pub fn threads<'a>(&self, state: &'a State) -> Vec<&'a ThreadState> {
        let warps = self.program.iter().flat_map(|program| &program.warps);
        let threads = warps.filter_map(|&warp| match &state[self.warp_part(warp)] {
            Part::Thread(thread) => Some(&**thread),
            _ => None,
        });
        threads.collect()
    }

    /// Every time that a state holds, in a fixed order.
    pub fn times(&self, state: &State) -> Vec<u64> {
        let mut times = Vec::new();
        for (id, part) in state.clone().iter_mut().enumerate() {
            self.visit_times(id, part, &mut |time| times.push(*time));
        }
        times
    }

    /// The state with every time in it 0.
    pub fn untimed(&self, state: &State) -> State {
        let mut untimed = state.clone();
        for (id, part) in untimed.iter_mut().enumerate() {
            self.visit_times(id, part, &mut |time| *time = 0);
            if let Part::Channel(channel) = part {
                channel.sort(&self.fabric);
            }
        }
        untimed
    }

    pub fn summarise(&self, state: &State) -> Summary {
        let parts = state.iter().enumerate();
        (parts.map(|(id, part)| self.summary(id, part))).fold(Summary::default(), Summary::join)
    }

    /// The moves of the actions that `wanted` picks, each as [`Move::new`] makes it.
    pub fn moves(&self, state: &State, wanted: &dyn Fn(&Action) -> bool) -> Vec<Move> {
        let (summary, mut moves) = (self.summarise(state), Vec::new());
        for &action in &self.actions {
            if summary.allows(action.kind) && wanted(&action) {
                let events = self.enabled_events(action, &state[action.source]);
                moves.extend(events.into_iter().map(|event| Move::new(action, event)));
            }
        }
        moves
    }

    /// Tries every move of a state.
    pub fn steps(&self, state: &State, times: Concrete) -> Vec<Step> {
        self.steps_of(state, times, &|_| true)
    }

    /// Tries the moves of the actions that `wanted` picks.
    pub fn steps_of(
        &self,
        state: &State,
        times: Concrete,
        wanted: &dyn Fn(&Action) -> bool,
    ) -> Vec<Step> {
        let moves = self.moves(state, wanted).into_iter();
        moves
            .flat_map(|made| self.ways(state, made, times))
            .collect()
    }

    /// Tries one of the [moves](Self::moves) of a state, in [every way](Self::every_way).
    pub fn ways(&self, state: &State, first: Move, times: Concrete) -> impl Iterator<Item = Step> {
        let parts = [first.action.source, first.action.controller].map(|it| &state[it]);
        let ways = self.every_way(first, parts, times).into_iter();
        ways.map(move |(made, result)| self.finish(state, made, result, &mut { times }))
    }

    /// Tries a move of a state in the one way that it names.
    pub fn step(&self, state: &State, made: Move, times: &mut dyn Times) -> Step {
        let parts = [made.action.source, made.action.controller].map(|it| &state[it]);
        let result = self.step_controller(&made, parts, times);
        self.finish(state, made, result, times)
    }

    fn finish(&self, state: &State, made: Move, result: StepResult, times: &mut dyn Times) -> Step {
        let change = result.change.iter().flatten().next();
        let controller = change.and_then(|it| it.controller.controller().cloned());
        let with = |parts: Vec<(PartId, Part)>| {
            let mut next = state.clone();
            parts.into_iter().for_each(|(id, part)| next[id] = part);
            next
        };
        Step {
            next: (self.changed_parts(state, &made, result.change, times)).map(|it| it.map(with)),
            made,
            response: result.response,
            controller,
        }
    }

    /// Passes what a controller's step asks for to the other parts, and gives the new value of each part
    /// that the move touches. `None` if the move stalls.
    pub fn changed_parts(
        &self,
        state: &State,
        made: &Move,
        change: Option<Result<Change, Stop>>,
        times: &mut dyn Times,
    ) -> Option<Result<Vec<(PartId, Part)>, Stop>> {
        let (source, resumed) = (made.action.source, self.resumed(state, &made.event));
        let change = change.filter(|_| resumed.as_ref().is_none_or(|it| !it.is_empty()))?;
        let parts = change.and_then(|change| {
            let mut parts = Vec::with_capacity(2 + change.inputs.len());
            parts.push((made.action.controller, change.controller));
            parts.extend(change.source.map(|rest| (source, rest)));
            // The source comes first, as in the memoised tables, so that both meet the same stop.
            let inputs = || change.inputs.iter().chain(resumed.iter().flatten());
            let (first, rest) = (
                inputs().filter(|it| it.0 == source),
                inputs().filter(|it| it.0 != source),
            );
            for (id, input) in first.chain(rest) {
                let at = parts.iter().position(|it| it.0 == *id).unwrap_or_else(|| {
                    parts.push((*id, state[*id].clone()));
                    parts.len() - 1
                });
                self.apply_input(*id, &mut parts[at].1, input, times)?;
            }
            Ok(parts)
        });
        (!matches!(parts, Err(Stop::Full))).then_some(parts)
    }

    /// The inputs of an [`Event::Resume`], which stalls if it has none. Barriers and lockstep make it
    /// the one event that depends on more parts than its source and its controller.
    fn resumed(&self, state: &State, event: &Event) -> Option<Vec<(usize, Input)>> {
        let (&Event::Resume { thread }, Some(program)) = (event, &self.program) else {
            return None;
        };
        let threads = self.threads(state);
        let resumed = program.resumed_with(thread.into(), |other| threads[other]);
        let parts = resumed.iter().map(|&it| self.warp_part(program.warps[it]));
        Some((parts.map(|part| (part, Input::Thread(ThreadInput::Resumed)))).collect())
    }

    /// Whether a state is quiescent: no operation is unfinished, and any new one would be taken.
    pub fn is_quiescent(&self, state: &State, times: Concrete) -> bool {
        let summary = self.summarise(state);
        let is_taken = |first: Move| {
            let parts = [first.action.source, first.action.controller].map(|it| &state[it]);
            self.every_way(first, parts, times)
                .into_iter()
                .all(|(made, result)| {
                    (self.changed_parts(state, &made, result.change, &mut { times })).is_some()
                })
        };
        let issues = || self.moves(state, &|it| it.kind == ActionKind::Issue);
        !summary.unfinished && !summary.at_boundary && issues().into_iter().all(is_taken)
    }

    /// What is wrong with a state itself: two caches' permissions, an invariant, or a deadlock.
    pub fn state_failure(&self, state: &State, times: Concrete) -> Option<Failure> {
        let is_deadlocked = || {
            let internal = self.steps_of(state, times, &|it| it.kind.is_internal());
            internal.iter().all(|it| it.next.is_none()) && !self.is_quiescent(state, times)
        };
        (self.sharing_conflict(|id| self.summary(id, &state[id])))
            .or_else(|| self.broken_invariant(&|part| &state[part], &mut { times }))
            .or_else(|| is_deadlocked().then(deadlock))
    }
}
