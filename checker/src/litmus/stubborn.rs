//! Partial order reduction: the moves that are enough to reach every end of a run.
//!
//! A set of agents is stubborn if nothing that the others can lead to, however long they go on,
//! can be told from its enabled moves by their order, or can enable one that is not.

use super::causes::{BITS, Causes, Events};
use super::tables::Fate;
use super::warp::Entries;
use super::world::{Agent, Can, Who, World};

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
    needs: [Agents; MOST_AGENTS],
}

impl Default for Chooser {
    fn default() -> Self {
        Self {
            futures: [0; MOST_AGENTS * BITS / 64],
            needs: [0; MOST_AGENTS],
        }
    }
}

impl Chooser {
    /// The enabled agents of the smallest stubborn set found, or `None` for all that there are.
    pub fn choose(
        &mut self,
        causes: &mut Causes,
        world: &World,
        agents: &[Agent],
    ) -> Option<Agents> {
        let (mut enabled, mut failing): (Agents, Agents) = (0, 0);
        for (index, agent) in agents.iter().enumerate() {
            let bit = 1 << (index % MOST_AGENTS);
            enabled |= if agent.enabled { bit } else { 0 };
            if let Can::Step(step) = agent.can {
                causes.learn(world, step);
                let fails = matches!(world.tables.steps[step as usize].fate, Fate::Failed(_));
                failing = if fails { bit } else { failing };
            } else if let Who::Letter { letter, .. } = agent.who {
                causes.bit_of(world, letter);
            }
        }
        if agents.len() > MOST_AGENTS || enabled & enabled.wrapping_sub(1) == 0 {
            return None;
        } else if failing != 0 {
            return Some(failing);
        }
        causes.refresh_futures(world);
        // Most tests have few kinds of event, and so need few words for a set of them.
        let best = match causes.bits() {
            ..=128 => self.smallest::<2>(causes, world, agents, enabled),
            129..=256 => self.smallest::<4>(causes, world, agents, enabled),
            _ => self.smallest::<{ BITS / 64 }>(causes, world, agents, enabled),
        };
        (best != enabled).then_some(best)
    }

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
            needs: &mut self.needs,
            known: 0,
        };
        let (mut best, mut tried) = (enabled, 0);
        for seed in members(enabled) {
            best = closer.close(seed, best.count_ones(), tried).unwrap_or(best);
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
    /// For each agent in `known`, those that a stubborn set must have with it.
    needs: &'a mut [Agents; MOST_AGENTS],
    known: Agents,
}

impl<const WORDS: usize> Closer<'_, '_, WORDS> {
    /// Gives up on a set with `limit` enabled agents, or with one whose own set has been `tried`.
    fn close(&mut self, seed: usize, limit: u32, tried: Agents) -> Option<Agents> {
        let (mut set, mut done): (Agents, Agents) = (1 << seed, 0);
        while let Some(index) = members(set & !done).next() {
            done |= 1 << index;
            set |= match self.agents[index].can {
                Can::AwaitAll(blockers) => self.cheapest(self.among(index, blockers), set),
                _ => self.needs(index),
            };
            if (set & self.enabled).count_ones() >= limit || set & tried != 0 {
                return None;
            }
        }
        Some(set & self.enabled)
    }

    /// The agents of some entries in the window of the agent `index`.
    fn among(&self, index: usize, entries: Entries) -> Agents {
        let before = match self.agents[index].who {
            Who::Entry { index, .. } => index,
            Who::Beyond { entries, .. } => entries,
            Who::Letter { .. } => 0,
        };
        Agents::from(entries) << (index - usize::from(before))
    }

    /// Holding any one blocker still is enough.
    fn cheapest(&mut self, blockers: Agents, set: Agents) -> Agents {
        let cost = |&blocker: &usize| match self.agents[blocker].can {
            _ if set >> blocker & 1 == 1 => 0,
            Can::AwaitAll(_) => u32::MAX,
            _ => ((self.needs(blocker) | 1 << blocker) & self.enabled & !set).count_ones(),
        };
        match blockers.is_power_of_two() {
            true => blockers,
            false => (members(blockers).min_by_key(cost)).map_or(0, |blocker| 1 << blocker),
        }
    }

    fn needs(&mut self, index: usize) -> Agents {
        if self.known >> index & 1 == 0 {
            self.known |= 1 << index;
            self.needs[index] = match self.agents[index].can {
                Can::Step(step) => {
                    self.causes.refresh_step(self.world, step);
                    self.leading_to(self.causes.conflicts(step).head())
                }
                Can::Forward(stores) => members(self.among(index, stores))
                    .fold(0, |all, store| all | self.answering(store)),
                Can::AwaitAnswer => self.answering(index),
                Can::Follow => 1 << (index - 1),
                Can::Turn | Can::Leave | Can::Nothing => 0,
                Can::AwaitAnything | Can::AwaitAll(_) => {
                    Agents::MAX >> (MOST_AGENTS - self.agents.len())
                }
            };
        }
        self.needs[index]
    }

    fn answering(&self, entry: usize) -> Agents {
        let Who::Entry { thread, tag, .. } = self.agents[entry].who else {
            return 0;
        };
        let bit = self.causes.answer_bit(thread, tag);
        self.leading_to(Events::one(bit).head())
    }

    #[inline]
    fn leading_to(&self, events: [u64; WORDS]) -> Agents {
        self.futures.iter().rev().fold(0, |all, future| {
            let common = future.iter().zip(events).fold(0, |any, (a, b)| any | a & b);
            all << 1 | Agents::from(common != 0)
        })
    }
}
