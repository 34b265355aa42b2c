//! What a search of the bounded system finds, whichever engine makes it.

use crate::model::system::{Move, State, System};
use crate::settings::Halt;

pub struct Searched {
    pub states: u64,
    pub transitions: u64,
    /// How many levels were begun.
    pub depth: usize,
    /// By handler.
    pub fired: Vec<bool>,
    pub ending: Ending,
}

/// A path is `None` if the plain system could not follow it.
pub enum Ending {
    Clean,
    /// A shortest path to a state that is wrong or that has a failing move.
    Flawed(Option<Vec<Move>>),
    /// A shortest path to a state that cannot settle.
    Doomed(Option<Vec<Move>>),
    Halted(Halt),
}

/// The moves that take the plain system through `path`, which leaves out the initial state. Its
/// entries are what `represent` makes of states, so names stay steady even under symmetry.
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
