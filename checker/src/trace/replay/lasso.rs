//! Confirming a lasso: that the cycle at the end of a run can be repeated for ever, and is what it is claimed to be.
//!
//! With real constants a cycle that ticks never returns to a state, so it is accelerated. Times allow
//! only copying, `max` and `+ constant`. Hence, as long as every comparison goes the same way, a lap
//! maps the times affinely. If two laps in a row add the same amount to each time, so does every later
//! one; and if no comparison has come closer to going the other way between them, none ever will.

use cohesim_protocols::ir::BranchId;
use cohesim_protocols::{ControllerId, Word};
use foldhash::HashSet;
use itertools::Itertools;

use super::run::{Entry, Run};
use crate::model::fabric::{Concrete, Controller, Effect, Event, Picks, Response, Times, value_of};
use crate::model::system::{Action, Move, State, Step, System};

/// How many laps a cycle may take to become steady.
const MOST_LAPS: usize = 16;

/// Real times that note how far each comparison was from going the other way.
#[derive(Default)]
struct Margins(Vec<(bool, Word)>);

impl Times for Margins {
    fn not_after(&mut self, a: Word, b: Word) -> bool {
        self.0.push((a <= b, a.abs_diff(b)));
        a <= b
    }

    fn later(&mut self, time: Word, by: u64) -> Word {
        time.saturating_add(by)
    }
}

struct Lap {
    end: State,
    /// What the lap added to each time of the state.
    gains: Vec<i128>,
    margins: Margins,
}

/// What a cycle shows, besides that it never ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Claim {
    /// It takes every kind of move that fairness owes to a state on the way.
    Fair,
    /// It is fair to every clock too, makes each of its choices every way, and repeats this load, which
    /// never reads the guessed write.
    Spin(Word),
    /// An operation is unfinished all the way, and the system has no other move than the cycle's.
    Livelock,
}

/// Whether the entries since the run's [`Entry::CycleStart`] make a cycle that never ends, as claimed.
pub fn repeats_for_ever(run: &Run<'_>, claim: Claim) -> bool {
    let Some(first) = (run.entries.iter()).position(|it| matches!(it.1, Entry::CycleStart)) else {
        return false;
    };
    let mut cycle = Vec::new();
    for (_, entry) in &run.entries[first..] {
        match entry {
            Entry::Step(step) => cycle.push(step.made.clone()),
            Entry::Jump(..) => return false,
            Entry::Remark(_) | Entry::CycleStart => {}
        }
    }
    is_endless(run.system, &run.entries[first].0, &cycle, claim)
}

/// Whether the moves of `cycle` can be made from `start` for ever, as claimed.
pub fn is_endless(system: &System, start: &State, cycle: &[Move], claim: Claim) -> bool {
    // A search with shrunk leases cannot know where a cycle becomes steady, but a run with real ones can.
    let may_settle = claim == Claim::Fair;
    let (mut start, mut previous) = (start.clone(), None::<Lap>);
    for _ in 0..if may_settle { MOST_LAPS } else { 2 } {
        let Some(lap) = lap(system, &start, cycle, claim) else {
            return false;
        };
        let is_steady = |previous: Lap| {
            let margins = previous.margins.0.iter().zip_longest(&lap.margins.0);
            previous.gains == lap.gains
                && (margins.map(|pair| pair.both()))
                    .all(|pair| pair.is_some_and(|(old, new)| old.0 == new.0 && old.1 <= new.1))
        };
        let has_returned = lap.end == start && (may_settle || previous.is_none());
        if has_returned || previous.is_some_and(is_steady) {
            return true;
        }
        start = lap.end.clone();
        previous = Some(lap);
    }
    false
}

/// Whether a step performs `load`, and if so whether that reads the guessed write.
pub fn reading(response: &Response, load: Word) -> Option<bool> {
    response.effects.iter().find_map(|effect| match *effect {
        Effect::Perform { op, before, .. } if op.encode() == load => {
            Some(value_of(before, 0) == Some(1))
        }
        Effect::Perform { .. } | Effect::Send { .. } | Effect::Complete(_) => None,
    })
}

/// Something that a fair cycle must do if it can.
#[derive(PartialEq, Eq, Hash)]
enum Duty {
    Move(ControllerId, Event),
    /// One way through the choices of a move, in a controller that is so apart from its times.
    Way(ControllerId, Event, Controller, Picks, Vec<BranchId>),
    /// The load of a spin.
    Load,
}

impl Duty {
    fn of_move(system: &System, made: &Move) -> Self {
        Self::Move(made.action.controller, system.fabric.kind_of(&made.event))
    }

    fn of_way(system: &System, state: &State, step: &Step) -> Option<Self> {
        let (fabric, id) = (&system.fabric, step.made.action.controller);
        Some(Self::Way(
            id,
            fabric.kind_of(&step.made.event),
            fabric.untimed_controller(id, state[id].controller()?),
            step.response.choices.made.clone(),
            step.response.branches().collect(),
        ))
    }
}

/// Makes the moves of `cycle` from `start`. Gives nothing unless that changes only times, and bears out the
/// claim.
fn lap(system: &System, start: &State, cycle: &[Move], claim: Claim) -> Option<Lap> {
    let is_owed = |action: &Action| match claim {
        Claim::Fair => system.is_fair_to(action),
        Claim::Spin(_) => action.kind.is_internal() || action.kind.is_lapse(),
        Claim::Livelock => action.kind.is_internal(),
    };
    let (mut state, mut margins) = (start.clone(), Margins::default());
    let (mut owed, mut taken) = <[HashSet<Duty>; 2]>::default().into();
    owed.extend(matches!(claim, Claim::Spin(_)).then_some(Duty::Load));
    for made in cycle {
        let mut unstalled = 0;
        for other in system.moves(&state, &is_owed) {
            let step = system.step(&state, other, &mut margins);
            unstalled += usize::from(step.next.is_some());
            // Another way than the first may be the one that changes something.
            let may_matter = claim != Claim::Fair && has_chosen(&step);
            if may_matter || step.failure().is_some() || step.state().is_some_and(|it| *it != state)
            {
                owed.insert(Duty::of_move(system, &step.made));
            }
        }
        let step = system.step(&state, in_this_lap(system, &state, made)?, &mut margins);
        // A tick that does nothing does not stand for one that would.
        if !made.action.kind.is_lapse() || has_chosen(&step) || step.state() != Some(&state) {
            taken.insert(Duty::of_move(system, made));
        }
        match claim {
            Claim::Fair => {}
            Claim::Spin(load) => {
                match reading(&step.response, load) {
                    Some(true) => return None,
                    Some(false) => _ = taken.insert(Duty::Load),
                    None => {}
                }
                if has_chosen(&step) {
                    let ways = system.ways(&state, step.made.clone(), Concrete::REAL);
                    owed.extend(ways.filter_map(|way| Duty::of_way(system, &state, &way)));
                    taken.extend(Duty::of_way(system, &state, &step));
                }
            }
            Claim::Livelock => {
                if unstalled > 1 || has_chosen(&step) || !system.summarise(&state).unfinished {
                    return None;
                }
            }
        }
        state = step.next?.ok()?;
    }
    let (before, after) = (system.times(start), system.times(&state));
    let gains = (after.iter().zip(&before)).map(|(&new, &old)| i128::from(new) - i128::from(old));
    (owed.is_subset(&taken) && system.untimed(&state) == system.untimed(start)).then(|| Lap {
        gains: gains.collect(),
        end: state,
        margins,
    })
}

fn has_chosen(step: &Step) -> bool {
    !step.response.choices.made.is_empty()
}

/// A move of the first lap, as `state` has it. A message of a later lap carries later times.
fn in_this_lap(system: &System, state: &State, made: &Move) -> Option<Move> {
    let fabric = &system.fabric;
    let mut moves = system.moves(state, &|action| *action == made.action);
    moves.retain(|it| fabric.untimed(&it.event) == fabric.untimed(&made.event));
    let same = moves
        .iter()
        .find(|it| it.event == made.event)
        .or(moves.first())?;
    let mut again = made.clone();
    if let Event::Deliver(_) = same.event {
        again.event = same.event.clone();
    }
    Some(again)
}
