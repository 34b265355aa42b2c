//! What a search of the bounded system finds, whichever engine makes it.

use crate::model::system::{Move, Pruned, State, System};
use crate::settings::Halt;

pub struct SearchResult {
    pub states: u64,
    pub transitions: u64,
    /// How many levels were begun.
    pub depth: usize,
    /// Whether each branch has been taken.
    pub fired: Vec<bool>,
    /// The moves that the cap has pruned.
    pub pruned: Pruned,
    pub outcome: SearchOutcome,
}

/// How a search ended. A path is `None` if the plain machine could not follow it.
pub enum SearchOutcome {
    Holds,
    /// A shortest path to a state that is wrong or that has a failing move.
    Unsafe(Option<Vec<Move>>),
    /// A shortest path to a state from which no quiescent state can be reached.
    Livelock(Option<Vec<Move>>),
    Halted(Halt),
}

/// The moves that take the plain machine through `path`, which leaves out the initial state. The
/// entries of `path` are what `represent` makes of states, so caches keep their names even under
/// symmetry.
pub fn retrace<K: PartialEq>(
    system: &System,
    path: &[K],
    mut represent: impl FnMut(&State) -> K,
) -> Option<Vec<Move>> {
    let mut state = system.initial();
    let mut moves = Vec::new();
    for wanted in path {
        let mut steps = system.steps(&state, system.bounded_times()).into_iter();
        let step =
            steps.find(|step| step.state().is_some_and(|next| represent(next) == *wanted))?;
        state = step.next?.ok()?;
        moves.push(step.made);
    }
    Some(moves)
}
