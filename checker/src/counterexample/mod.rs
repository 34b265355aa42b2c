//! From the moves that a search found to a run of the plain step function, with the protocol's own
//! constants, that really fails. Nothing is reported that has not been through here.

mod endings;
mod waiting;

use std::collections::BTreeSet;

use cohesim_protocols::Word;

use crate::fabric::{Concrete, Op};
use crate::narrate::Narrator;
use crate::report::{Failure, Kind, Violation};
use crate::system::{Clock, Move, Part, State, Step, Stimulus, System};

/// The most jumps of clocks that one trace may need.
const MOST_JUMPS: usize = 5;
/// Further than sums of small constants reach.
const FAR: Word = 1000;
/// The most steps to try while looking for integers that fit, or through the states of a livelock.
const BUDGET: usize = 50_000;

/// Adds the failing move to a path of the bounded search, unless its last state is the failure.
pub fn with_failing_move(system: &System, mut path: Vec<Move>) -> Option<Vec<Move>> {
    let mut state = system.initial();
    for made in &path {
        let mut steps = system.steps(&state, system.bounded_times()).into_iter();
        let same = |step: &Step| {
            step.made.route.source == made.route.source
                && (&step.made.offer, step.made.value) == (&made.offer, made.value)
        };
        state = steps.find(same)?.next?.ok()?;
    }
    let steps = system.steps(&state, system.bounded_times());
    if system.state_failure(&state, &steps).is_none() {
        let failing = steps
            .into_iter()
            .filter_map(|step| Some((step.failure()?.kind, step.made)));
        path.push(failing.min_by_key(|&(kind, _)| kind)?.1);
    }
    Some(path)
}

/// What a plan is claimed to lead to.
#[derive(Clone, Copy)]
pub enum Goal {
    /// A failing move, a state that is wrong, or one that cannot settle.
    Failure,
    /// A state from which repeating this load never shows the guessed write.
    Spin(Word),
    /// The state that it was in after this many moves, with the operation still unfinished.
    Starvation(Op, usize),
}

/// Follows `plan`, whose times need not be real ones, letting clocks jump where it takes that.
pub fn realise(system: &System, plan: &[Move], goal: Goal) -> Option<Violation> {
    let without_ticks: Vec<Move> = plan
        .iter()
        .filter(|made| !matches!(made.offer.stimulus, Stimulus::Tick | Stimulus::Elapse))
        .cloned()
        .collect();
    let with_jumps = |plan| (1..=MOST_JUMPS).map(move |jumps| (plan, jumps));
    let mut attempts = [(plan, 0)]
        .into_iter()
        .chain(with_jumps(&without_ticks[..]))
        .chain(with_jumps(plan));
    attempts.find_map(|(plan, jumps)| {
        let mut finder = Finder {
            system,
            goal,
            entries: Vec::new(),
            budget: BUDGET,
            cycle: None,
        };
        let (failure, last) = finder.follow(&system.initial(), plan, jumps)?;
        Some(finder.violation(failure, &last))
    })
}

enum Entry {
    Jump(Clock, Word),
    /// The physical clock jumps.
    Elapse(Word),
    Step(Box<Step>),
}

impl Entry {
    /// The variable that jumps, or `Some(None)` for the physical clock.
    fn clock(&self) -> Option<Option<Clock>> {
        match self {
            Self::Jump(clock, _) => Some(Some(*clock)),
            Self::Elapse(_) => Some(None),
            Self::Step(_) => None,
        }
    }
}

struct Finder<'a> {
    system: &'a System,
    goal: Goal,
    /// Each with the state before it.
    entries: Vec<(State, Entry)>,
    budget: usize,
    cycle: Option<usize>,
}

impl Finder<'_> {
    fn follow(&mut self, state: &State, plan: &[Move], jumps: usize) -> Option<(Failure, State)> {
        let Some((wanted, rest)) = plan.split_first() else {
            return self.conclude(state);
        };
        self.budget = self.budget.checked_sub(1)?;
        let (system, route, so_far) = (self.system, wanted.route, self.entries.len());
        let same_route = |other: &crate::system::Route| {
            (other.source, other.controller, other.kind)
                == (route.source, route.controller, route.kind)
        };
        for step in system.steps_along(state, Concrete::REAL, same_route) {
            if step.made.value != wanted.value || self.untimed(&step.made) != self.untimed(wanted) {
                continue;
            }
            let (failure, next) = (step.failure().cloned(), step.state().cloned());
            self.entries
                .push((state.clone(), Entry::Step(Box::new(step))));
            let found = failure
                .map(|failure| (failure, state.clone()))
                .or_else(|| self.follow(&next?, rest, jumps));
            if found.is_some() {
                return found;
            }
            self.entries.truncate(so_far);
        }
        let jumps = jumps.checked_sub(1)?;
        for (entry, raised) in self.jumps(state, route.controller) {
            // Two jumps of one clock in a row are one jump.
            if self
                .entries
                .last()
                .is_some_and(|(_, last)| last.clock().is_some() && last.clock() == entry.clock())
            {
                continue;
            }
            self.entries.push((state.clone(), entry));
            if let found @ Some(_) = self.follow(&raised, plan, jumps) {
                return found;
            }
            self.entries.truncate(so_far);
        }
        None
    }

    fn untimed(&self, made: &Move) -> Stimulus {
        self.system.untimed(made.offer.stimulus.clone())
    }

    /// A clock matters only by how it compares with other times, so it jumps to one, just past one, or
    /// far past all.
    fn jumps(&self, state: &State, id: usize) -> Vec<(Entry, State)> {
        let system = self.system;
        let mut times = BTreeSet::new();
        for (part, value) in state.clone().iter_mut().enumerate() {
            system.visit_times(part, value, &mut |time| times.extend([*time, *time + 1]));
        }
        times.extend(times.last().map(|latest| FAR + 2 * latest));
        let is_free = |clock: &&Clock| {
            clock.controller == id
                && clock
                    .held_by
                    .is_none_or(|warp| !system.summary(warp, &state[warp]).unfinished)
        };
        let pairs = itertools::iproduct!(system.clocks.iter().filter(is_free), &times);
        let raise = |(&clock, &time): (&Clock, &Word)| {
            let (mut raised, warp) = (state.clone(), clock.warp.unwrap_or(0));
            let Part::Controller(controller) = &mut raised[id] else {
                return None;
            };
            let rises = system.fabric.variable(id, controller, clock.variable, warp) < time;
            system
                .fabric
                .set_variable(id, controller, clock.variable, warp, time);
            rises.then_some((Entry::Jump(clock, time), raised))
        };
        let elapse = |&time: &Word| {
            let mut later = state.clone();
            for (id, part) in later.iter_mut().enumerate() {
                if let Part::Controller(controller) = part {
                    system.fabric.set_now(id, controller, time);
                }
            }
            (Entry::Elapse(time), later)
        };
        let future = times
            .iter()
            .filter(|&&time| system.fabric.protocol.uses.now && time > system.now(state));
        pairs.filter_map(raise).chain(future.map(elapse)).collect()
    }

    fn violation(self, failure: Failure, last: &State) -> Violation {
        let system = self.system;
        let mut narrator = Narrator::new(&system.fabric);
        for (state, entry) in &self.entries {
            match entry {
                Entry::Jump(clock, time) => {
                    narrator.jump(clock.controller, clock.variable, clock.warp, *time)
                }
                Entry::Elapse(time) => narrator.remark(&format!("now = {time}")),
                Entry::Step(step) => match &step.made.offer.stimulus {
                    Stimulus::EndKernel => narrator.remark("the kernel ends"),
                    Stimulus::Elapse => {
                        narrator.remark(&format!("now = {}", system.now(state) + 1))
                    }
                    stimulus => {
                        let id = step.made.route.controller;
                        let after = step.controller.as_ref().unwrap_or(&state[id]);
                        if let (Part::Controller(before), Part::Controller(after), Some(event)) =
                            (&state[id], after, system.event(stimulus))
                        {
                            narrator.step(id, event, [before, after], &step.reaction);
                        }
                    }
                },
            }
        }
        let is_stuck = matches!(failure.kind, Kind::Deadlock | Kind::Livelock);
        let waiting = if is_stuck {
            waiting::waiting(system, &narrator, last)
        } else {
            Vec::new()
        };
        Violation {
            waiting,
            cycle: self.cycle,
            ..narrator.violation(failure)
        }
    }
}
