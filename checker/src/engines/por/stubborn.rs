//! Stubborn sets (Valmari): the transitions of a state that are enough to reach every end of a run.
//!
//! A set is stubborn if nothing that the other transitions may cause, however long they go on,
//! conflicts with one of its enabled members or enables one of its disabled ones. Each enabled
//! transition is tried as the seed of a closure, and the closure with the fewest enabled members wins.

use super::dependency::{BITS, Dependency, FAILS};
use super::flat::FlatSystem;
use super::step_table::Id;
use super::transition::{Status, Transition, members};
use crate::model::drivers::given_program::Entries;

/// Some of a state's transitions, one bit each.
type TransitionSet = u64;
const MOST_TRANSITIONS: usize = TransitionSet::BITS as usize;

/// The buffers of the closures, which are kept from one state to the next.
pub struct StubbornSets {
    may_cause: [u64; MOST_TRANSITIONS * BITS / 64],
    /// The signature of each transition that has a step.
    signatures: [Id; MOST_TRANSITIONS],
    needs: [TransitionSet; MOST_TRANSITIONS],
}

impl Default for StubbornSets {
    fn default() -> Self {
        Self {
            may_cause: [0; MOST_TRANSITIONS * BITS / 64],
            signatures: [0; MOST_TRANSITIONS],
            needs: [0; MOST_TRANSITIONS],
        }
    }
}

impl StubbornSets {
    /// The enabled transitions, and those of the smallest stubborn set found. `None` if the state has
    /// too many transitions for a set.
    #[inline(never)]
    pub fn choose(
        &mut self,
        dependency: &mut Dependency,
        flat: &FlatSystem,
        transitions: &[Transition],
    ) -> Option<[TransitionSet; 2]> {
        let (mut enabled, mut failing): (TransitionSet, TransitionSet) = (0, 0);
        for (index, transition) in transitions.iter().enumerate() {
            let index = index % MOST_TRANSITIONS;
            enabled |= TransitionSet::from(transition.is_enabled()) << index;
            if let Status::Step(step) | Status::Stalled(step) = transition.status {
                self.signatures[index] = dependency.learn(flat, step);
                if self.signatures[index] == FAILS {
                    failing = 1 << index;
                }
            } else if let Status::Queued(event) = transition.status {
                dependency.bit_of(flat, event);
            }
        }
        if transitions.len() > MOST_TRANSITIONS {
            return None;
        } else if enabled & enabled.wrapping_sub(1) == 0 {
            return Some([enabled, enabled]);
        } else if failing != 0 {
            return Some([enabled, failing]);
        }
        dependency.refresh_may_cause(flat);
        // Most tests have few kinds of event, and so need few words for a set of them.
        let best = match dependency.bits() {
            ..=64 => self.smallest::<1>(dependency, flat, transitions, enabled),
            65..=128 => self.smallest::<2>(dependency, flat, transitions, enabled),
            129..=256 => self.smallest::<4>(dependency, flat, transitions, enabled),
            _ => self.smallest::<{ BITS / 64 }>(dependency, flat, transitions, enabled),
        };
        Some([enabled, best])
    }

    #[inline(never)]
    fn smallest<const WORDS: usize>(
        &mut self,
        dependency: &mut Dependency,
        flat: &FlatSystem,
        transitions: &[Transition],
        enabled: TransitionSet,
    ) -> TransitionSet {
        let may_cause = &mut self.may_cause.as_chunks_mut::<WORDS>().0[..transitions.len()];
        for (may_cause, transition) in may_cause.iter_mut().zip(transitions) {
            *may_cause = dependency.may_cause(transition).head();
        }
        let mut closure = Closure {
            dependency,
            flat,
            transitions,
            enabled,
            may_cause,
            signatures: &self.signatures,
            needs: &mut self.needs,
            known: 0,
        };
        let (mut best, mut tried) = (enabled, 0);
        for seed in members(enabled) {
            best = closure.close(seed, best, tried).unwrap_or(best);
            tried |= 1 << seed;
            if best & (best - 1) == 0 {
                break;
            }
        }
        best
    }
}

struct Closure<'a, 'c, const WORDS: usize> {
    dependency: &'a mut Dependency<'c>,
    flat: &'a FlatSystem,
    transitions: &'a [Transition],
    enabled: TransitionSet,
    /// By transition, the events that it can lead to.
    may_cause: &'a [[u64; WORDS]],
    signatures: &'a [Id; MOST_TRANSITIONS],
    /// For each transition in `known`, those that a stubborn set must have with it.
    needs: &'a mut [TransitionSet; MOST_TRANSITIONS],
    known: TransitionSet,
}

impl<const WORDS: usize> Closure<'_, '_, WORDS> {
    /// The enabled members of the closure of `seed`. Gives nothing if they are no fewer than `best`,
    /// or if the closure takes in a seed that has been `tried`, whose closure it then contains.
    #[inline(always)]
    fn close(
        &mut self,
        seed: usize,
        best: TransitionSet,
        tried: TransitionSet,
    ) -> Option<TransitionSet> {
        let (mut set, mut done): (TransitionSet, TransitionSet) = (1 << seed, 0);
        while let Some(index) = members(set & !done).next() {
            done |= 1 << index;
            set |= match self.transitions[index].status {
                Status::AwaitsEarlier(blockers) => self.cheapest(before(index, blockers), set),
                _ => self.needs(index),
            };
            if set & tried != 0 || best & !set == 0 {
                return None;
            }
        }
        let set = set & self.enabled;
        (best == self.enabled || set.count_ones() < best.count_ones()).then_some(set)
    }

    /// The blocker that adds least to `set`. Any one keeps a transition disabled, so one is enough.
    #[inline(never)]
    fn cheapest(&mut self, blockers: TransitionSet, set: TransitionSet) -> TransitionSet {
        if blockers & set != 0 {
            return 0;
        }
        let cost = |&blocker: &usize| match self.transitions[blocker].status {
            Status::AwaitsEarlier(_) => u32::MAX,
            _ => ((self.needs(blocker) | 1 << blocker) & self.enabled & !set).count_ones(),
        };
        (members(blockers).min_by_key(cost)).map_or(0, |blocker| 1 << blocker)
    }

    /// The transitions that a stubborn set must have along with the one at `index`.
    #[inline(always)]
    fn needs(&mut self, index: usize) -> TransitionSet {
        let index = index % MOST_TRANSITIONS;
        if self.known >> index & 1 == 1 {
            return self.needs[index];
        }
        let events = match self.transitions[index].status {
            Status::Step(_) | Status::Stalled(_) => {
                self.dependency.conflicts(self.flat, self.signatures[index])
            }
            Status::Forward(set) | Status::AwaitsReply(set) => self.dependency.replies(set),
            Status::Queued(_) => return 1 << (index - 1),
            Status::LoopBack | Status::Leave => return 0,
            Status::AwaitsAnything | Status::AwaitsEarlier(_) => {
                return TransitionSet::MAX >> (MOST_TRANSITIONS - self.transitions.len());
            }
        };
        let events: [u64; WORDS] = events.head();
        self.known |= 1 << index;
        self.needs[index] = self.may_cause.iter().rev().fold(0, |all, may_cause| {
            let common = may_cause
                .iter()
                .zip(events)
                .fold(0, |any, (a, b)| any | a & b);
            all << 1 | TransitionSet::from(common != 0)
        });
        self.needs[index]
    }
}

/// The transitions that [`Status::AwaitsEarlier`] names for the one at `index`.
fn before(index: usize, blockers: Entries) -> TransitionSet {
    (u128::from(blockers) << index >> Entries::BITS) as TransitionSet
}
