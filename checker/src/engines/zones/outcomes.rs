//! The outcomes of one move, joined by control state.

use super::state::{OwnedState, Successor};
use super::zone;
use crate::model::system::Move;

/// The join of the successors that one move has at one control state.
pub struct Outcome {
    pub made: Move,
    state: OwnedState,
    hash: u64,
    permutation: usize,
}

impl Outcome {
    pub fn successor(&self) -> Successor<'_> {
        Successor {
            state: self.state.borrowed(),
            hash: self.hash,
            permutation: self.permutation,
            clocks: 0,
            relation: &[],
        }
    }
}

/// Adds a successor to the outcomes of one state, whose moves come one after another.
pub fn join(outcomes: &mut Vec<Outcome>, made: &Move, next: &Successor<'_>) {
    let state = next.state;
    let mut of_this_move = (outcomes.iter_mut().rev()).take_while(|it| it.made == *made);
    let is_alike = |it: &&mut Outcome| {
        (it.permutation, &it.state.ids[..], &it.state.facts[..])
            == (next.permutation, state.ids, state.facts)
    };
    match of_this_move.find(is_alike) {
        Some(outcome) => zone::join(&mut outcome.state.rows, state.rows),
        None => outcomes.push(Outcome {
            made: made.clone(),
            state: state.into(),
            hash: next.hash,
            permutation: next.permutation,
        }),
    }
}
