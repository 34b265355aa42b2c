//! Confirming a lasso: that the cycle at the end of a run is fair, and can be repeated for ever.
//!
//! With real constants a cycle that ticks never returns to a state, so it is accelerated. Times allow
//! only copying, `max` and `+ constant`. Hence, as long as every comparison goes the same way, a lap
//! maps the times affinely. If two laps in a row add the same amount to each time, so does every later
//! one; and if no comparison has come closer to going the other way between them, none ever will.

use cohesim_protocols::{ControllerId, Word};
use foldhash::HashSet;
use itertools::Itertools;

use super::run::{Entry, Run};
use crate::model::fabric::{Event, Times};
use crate::model::system::{Action, Move, State, System};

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

/// Whether the entries since the run's [`Entry::CycleStart`] make a fair cycle that never ends.
pub fn repeats_for_ever(run: &Run<'_>) -> bool {
    let Some(first) = (run.entries.iter()).position(|it| matches!(it.1, Entry::CycleStart)) else {
        return false;
    };
    let mut start = State::clone(&run.entries[first].0);
    let mut previous: Option<Lap> = None;
    for _ in 0..MOST_LAPS {
        let Some(lap) = lap(run.system, &start, &run.entries[first..]) else {
            return false;
        };
        let is_steady = |previous: Lap| {
            let margins = previous.margins.0.iter().zip_longest(&lap.margins.0);
            previous.gains == lap.gains
                && (margins.map(|pair| pair.both()))
                    .all(|pair| pair.is_some_and(|(old, new)| old.0 == new.0 && old.1 <= new.1))
        };
        if lap.end == start || previous.is_some_and(is_steady) {
            return true;
        }
        start = lap.end.clone();
        previous = Some(lap);
    }
    false
}

/// Makes the moves of `cycle` from `start`. Gives nothing unless that changes only times, and takes
/// every kind of move that fairness owes to a state on the way.
fn lap<S>(system: &System, start: &State, cycle: &[(S, Entry)]) -> Option<Lap> {
    let fabric = &system.fabric;
    let kind = |made: &Move| (made.action.controller, fabric.kind_of(&made.event));
    let is_owed = |action: &Action| system.is_fair_to(action);
    let (mut state, mut margins) = (start.clone(), Margins::default());
    let (mut owed, mut taken) = <[HashSet<(ControllerId, Event)>; 2]>::default().into();
    for (_, entry) in cycle {
        let made = match entry {
            Entry::Step(step) => &step.made,
            Entry::Jump(..) => return None,
            Entry::Remark(_) | Entry::CycleStart => continue,
        };
        for other in system.moves(&state, &is_owed) {
            let step = system.step(&state, other, &mut margins);
            if step.failure().is_some() || step.state().is_some_and(|next| *next != state) {
                owed.insert(kind(&step.made));
            }
        }
        // A message of this lap carries later times than that of the first.
        let mut moves = system.moves(&state, &|action| *action == made.action);
        moves.retain(|it| fabric.untimed(&it.event) == fabric.untimed(&made.event));
        let same = moves
            .iter()
            .find(|it| it.event == made.event)
            .or(moves.first())?;
        let mut again = made.clone();
        if let Event::Deliver(_) = same.event {
            again.event = same.event.clone();
        }
        taken.insert(kind(made));
        state = system.step(&state, again, &mut margins).next?.ok()?;
    }
    let (before, after) = (system.times(start), system.times(&state));
    let gains = (after.iter().zip(&before)).map(|(&new, &old)| i128::from(new) - i128::from(old));
    (owed.is_subset(&taken) && system.untimed(&state) == system.untimed(start)).then(|| Lap {
        gains: gains.collect(),
        end: state,
        margins,
    })
}
