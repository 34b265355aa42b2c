//! Paths through the stored states: their extraction, and the test of whether they are spurious.

use super::inconclusive::Inconclusive;
use super::state::OwnedState;
use super::successors::Stepper;
use crate::model::monitors::knowledge::Lanes;
use crate::model::symmetry::Permutation;
use crate::model::system::Move;

/// The moves to a stored state, each with the permutation after it.
pub fn steps_to(parents: &[(u32, Move, usize)], number: u32) -> Vec<(&Move, usize)> {
    let parent = |number: u32| parents.get(number.checked_sub(1)? as usize);
    let back = std::iter::successors(parent(number), |it| parent(it.0));
    let mut steps: Vec<_> = back.map(|it| (&it.1, it.2)).collect();
    steps.reverse();
    steps
}

/// Whether the steps can be taken with no zones joined, and then the `failing` move fails.
pub fn is_feasible(
    stepper: &mut Stepper<'_>,
    lanes: Lanes,
    steps: &[(&Move, usize)],
    failing: Option<&Move>,
) -> Result<bool, Inconclusive> {
    let mut reached = vec![OwnedState::from(stepper.initial(lanes)?.state)];
    for &step in steps {
        for state in std::mem::take(&mut reached) {
            stepper.expand(state.borrowed(), &mut |made, next| {
                if let Some(next) = next.filter(|it| (made, it.permutation) == step)
                    && !reached
                        .iter()
                        .any(|it| it.ids == next.state.ids && it.borrowed().subsumes(next.state))
                {
                    reached.push(next.state.into());
                }
            })?;
        }
    }
    let mut fails = failing.is_none() && !reached.is_empty();
    for state in &reached {
        stepper.expand(state.borrowed(), &mut |made, next| {
            fails |= next.is_none() && Some(made) == failing
        })?;
    }
    Ok(fails)
}

/// The moves of the steps and then the `last`, with the permutations on the way undone.
pub fn unpermuted(
    stepper: &Stepper<'_>,
    steps: &[(&Move, usize)],
    last: Option<&Move>,
) -> Vec<Move> {
    let (system, permutations) = (stepper.tables.system, &stepper.tables.permutations);
    // For each warp of the stored state, which warp of the real run it is.
    let mut real: Vec<usize> = system.fabric.warps().collect();
    let undo = |(made, permutation): (&Move, usize)| {
        let made = Permutation::new(system, real.clone()).moved(system, made);
        let before = real.clone();
        for (&to, &warp) in permutations[permutation].warps.iter().zip(&before) {
            real[to] = warp;
        }
        made
    };
    let steps = steps.iter().copied().chain(last.map(|made| (made, 0)));
    steps.map(undo).collect()
}
