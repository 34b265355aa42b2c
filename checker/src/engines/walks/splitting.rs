//! Importance splitting: a hand-off is continued the more often, the rarer its stale copies are.
//!
//! One that leaves no stale copy can show nothing, and ends. One that leaves a copy where few others do, such
//! as in a message that a release has overtaken, is the likeliest to show a fault. So is one whose write is
//! seen before it is performed.

use std::collections::HashMap;

use fastrand::Rng;
use itertools::Itertools;

use super::bias::one_of;
use super::copies::{Holder, Outline, StaleCopy};
use super::hand_off::{HandOff, Step};
use super::walk::{Failing, Systems};

/// The most continuations of one step. More find less, since fewer hand-offs then begin afresh.
const MOST_SPLITS: u64 = 3;

/// A kind of stale copy after a kind of step, and whether the warp that made the step could read it.
type Situation = (Step, Outline, Holder, bool);

pub struct Splitter<'a> {
    systems: &'a Systems,
    /// How often each step has been made, and how many continuations each situation has had.
    by_step: HashMap<Step, u64>,
    by_situation: HashMap<Situation, u64>,
}

impl<'a> Splitter<'a> {
    pub fn new(systems: &'a Systems) -> Self {
        Self {
            systems,
            by_step: HashMap::new(),
            by_situation: HashMap::new(),
        }
    }

    /// Begins one hand-off, and gives the first of its continuations that fails. Adds its moves to `tried`.
    pub fn hand_off(&mut self, tried: &mut u64, rng: &mut Rng) -> Option<Failing> {
        let mut pending = vec![(HandOff::new(self.systems, rng), None)];
        while let Some((mut hand_off, aim)) = pending.pop() {
            let earlier = hand_off.walk().walker.path.len();
            let attempt = match aim {
                None => hand_off.begin(rng),
                Some(copy) => hand_off.advance(copy, rng),
            };
            *tried += (1 + hand_off.walk().walker.path.len() - earlier) as u64;
            if attempt == Ok(true) && hand_off.step != Step::Read {
                let aims = self.aims(&hand_off, rng);
                let clones = itertools::repeat_n(hand_off, aims.len());
                pending.extend(clones.zip(aims.into_iter().map(Some)));
            } else if attempt != Ok(false)
                && let Some(failing) = hand_off.walk().judge(earlier, attempt.is_err(), rng)
            {
                return Some(failing);
            }
        }
        None
    }

    /// For each continuation of a hand-off, the stale copy that it heads for.
    fn aims(&mut self, hand_off: &HandOff<'a>, rng: &mut Rng) -> Vec<StaleCopy> {
        let mut copies = hand_off.stale_copies();
        rng.shuffle(&mut copies);
        let situation = |&it: &StaleCopy| {
            let outline = hand_off.outline(it.controller);
            (
                hand_off.step,
                outline,
                it.holder,
                hand_off.is_exposed_to(it),
            )
        };
        let situations = copies.iter().map(situation).collect_vec();
        let visits = situations
            .iter()
            .map(|it| self.by_situation.get(it).copied().unwrap_or(0));
        let Some((rarest, fewest)) = copies.iter().copied().zip(visits).min_by_key(|it| it.1)
        else {
            return Vec::new();
        };
        let all = self.by_step.entry(hand_off.step).or_default();
        let splits = match hand_off.step == Step::UnfinishedWrite || hand_off.has_early() {
            true => MOST_SPLITS,
            false => (*all / (2 * fewest + 1)).clamp(1, MOST_SPLITS),
        };
        *all += 1;
        for situation in situations {
            *self.by_situation.entry(situation).or_default() += splits;
        }
        let aim = |_| {
            if rng.u8(..3) == 0 {
                one_of(rng, &copies)
            } else {
                rarest
            }
        };
        (0..splits).map(aim).collect()
    }
}
