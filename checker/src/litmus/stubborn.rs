//! Partial order reduction: the moves that are enough to reach every end of a run.
//!
//! A set of agents is stubborn if nothing that the others can lead to, however long they go on,
//! can be told from its enabled moves by their order, or can enable one that is not.

use super::agents::{Agent, Can};
use super::causes::{BITS, Causes, FAILS};
use super::tables::Id;
use super::warp::Entries;
use super::world::World;

/// A set of a state's agents, one bit each.
pub type Agents = u64;
const MOST_AGENTS: usize = Agents::BITS as usize;

pub fn members(mut set: Agents) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// Room for choosing, kept from one state to the next.
pub struct Chooser {
    futures: [u64; MOST_AGENTS * BITS / 64],
    /// Of the agents that have a step.
    signatures: [Id; MOST_AGENTS],
    needs: [Agents; MOST_AGENTS],
}

impl Default for Chooser {
    fn default() -> Self {
        Self {
            futures: [0; MOST_AGENTS * BITS / 64],
            signatures: [0; MOST_AGENTS],
            needs: [0; MOST_AGENTS],
        }
    }
}

impl Chooser {
    /// The enabled agents, and those of the smallest stubborn set found. `None` if there are too many.
    #[inline(never)]
    pub fn choose(
        &mut self,
        causes: &mut Causes,
        world: &World,
        agents: &[Agent],
    ) -> Option<[Agents; 2]> {
        let (mut enabled, mut failing): (Agents, Agents) = (0, 0);
        for (index, agent) in agents.iter().enumerate() {
            let index = index % MOST_AGENTS;
            enabled |= Agents::from(agent.is_enabled()) << index;
            if let Can::Step(step) | Can::Stall(step) = agent.can {
                self.signatures[index] = causes.learn(world, step);
                if self.signatures[index] == FAILS {
                    failing = 1 << index;
                }
            } else if let Can::Follow(letter) = agent.can {
                causes.bit_of(world, letter);
            }
        }
        if agents.len() > MOST_AGENTS {
            return None;
        } else if enabled & enabled.wrapping_sub(1) == 0 {
            return Some([enabled, enabled]);
        } else if failing != 0 {
            return Some([enabled, failing]);
        }
        causes.refresh_futures(world);
        // Most tests have few kinds of event, and so need few words for a set of them.
        let best = match causes.bits() {
            ..=64 => self.smallest::<1>(causes, world, agents, enabled),
            65..=128 => self.smallest::<2>(causes, world, agents, enabled),
            129..=256 => self.smallest::<4>(causes, world, agents, enabled),
            _ => self.smallest::<{ BITS / 64 }>(causes, world, agents, enabled),
        };
        Some([enabled, best])
    }

    #[inline(never)]
    fn smallest<const WORDS: usize>(
        &mut self,
        causes: &mut Causes,
        world: &World,
        agents: &[Agent],
        enabled: Agents,
    ) -> Agents {
        let futures = &mut self.futures.as_chunks_mut::<WORDS>().0[..agents.len()];
        for (future, agent) in futures.iter_mut().zip(agents) {
            *future = causes.future(agent).head();
        }
        let mut closer = Closer {
            causes,
            world,
            agents,
            enabled,
            futures,
            signatures: &self.signatures,
            needs: &mut self.needs,
            known: 0,
        };
        let (mut best, mut tried) = (enabled, 0);
        for seed in members(enabled) {
            best = closer.close(seed, best, tried).unwrap_or(best);
            tried |= 1 << seed;
            if best & (best - 1) == 0 {
                break;
            }
        }
        best
    }
}

struct Closer<'a, 'c, const WORDS: usize> {
    causes: &'a mut Causes<'c>,
    world: &'a World<'a>,
    agents: &'a [Agent],
    enabled: Agents,
    /// By agent, the events that it can lead to.
    futures: &'a [[u64; WORDS]],
    signatures: &'a [Id; MOST_AGENTS],
    /// For each agent in `known`, those that a stubborn set must have with it.
    needs: &'a mut [Agents; MOST_AGENTS],
    known: Agents,
}

impl<const WORDS: usize> Closer<'_, '_, WORDS> {
    /// Gives up on a set with as many enabled agents as `best`, or with one whose own set has been
    /// `tried`.
    #[inline(always)]
    fn close(&mut self, seed: usize, best: Agents, tried: Agents) -> Option<Agents> {
        let (mut set, mut done): (Agents, Agents) = (1 << seed, 0);
        while let Some(index) = members(set & !done).next() {
            done |= 1 << index;
            set |= match self.agents[index].can {
                Can::AwaitAll(blockers) => self.cheapest(before(index, blockers), set),
                _ => self.needs(index),
            };
            if set & tried != 0 || best & !set == 0 {
                return None;
            }
        }
        let set = set & self.enabled;
        (best == self.enabled || set.count_ones() < best.count_ones()).then_some(set)
    }

    /// Holding any one blocker still is enough.
    #[inline(never)]
    fn cheapest(&mut self, blockers: Agents, set: Agents) -> Agents {
        if blockers & set != 0 {
            return 0;
        }
        let cost = |&blocker: &usize| match self.agents[blocker].can {
            Can::AwaitAll(_) => u32::MAX,
            _ => ((self.needs(blocker) | 1 << blocker) & self.enabled & !set).count_ones(),
        };
        (members(blockers).min_by_key(cost)).map_or(0, |blocker| 1 << blocker)
    }

    #[inline(always)]
    fn needs(&mut self, index: usize) -> Agents {
        let index = index % MOST_AGENTS;
        if self.known >> index & 1 == 1 {
            return self.needs[index];
        }
        let events = match self.agents[index].can {
            Can::Step(_) | Can::Stall(_) => {
                self.causes.conflicts(self.world, self.signatures[index])
            }
            Can::Forward(set) | Can::AwaitAnswer(set) => self.causes.answers(set),
            Can::Follow(_) => return 1 << (index - 1),
            Can::Turn | Can::Leave => return 0,
            Can::AwaitAnything | Can::AwaitAll(_) => {
                return Agents::MAX >> (MOST_AGENTS - self.agents.len());
            }
        };
        let events: [u64; WORDS] = events.head();
        self.known |= 1 << index;
        self.needs[index] = self.futures.iter().rev().fold(0, |all, future| {
            let common = future.iter().zip(events).fold(0, |any, (a, b)| any | a & b);
            all << 1 | Agents::from(common != 0)
        });
        self.needs[index]
    }
}

/// The agents that [`Can::AwaitAll`] names for the one at `index`.
fn before(index: usize, blockers: Entries) -> Agents {
    (u128::from(blockers) << index >> Entries::BITS) as Agents
}
