//! Partial order reduction: the moves that are enough to reach every end of a run.
//!
//! A set of agents is stubborn if nothing that the others can lead to, however long they go on,
//! can be told from its enabled moves by their order, or can enable one that is not.

use smallvec::SmallVec;

use super::causes::{Causes, Events};
use super::tables::Fate;
use super::warp::Entries;
use super::world::{Agent, Can, Who, World};

/// A set of a state's agents, one bit each.
pub type Agents = u64;

fn members(mut set: Agents) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}

/// The enabled agents of the smallest stubborn set found, or `None` if there are too many to try.
pub fn choose(causes: &mut Causes, world: &World, agents: &[Agent]) -> Option<Agents> {
    let mut bits = SmallVec::<[usize; 32]>::new();
    let (mut enabled, mut failing) = (0, 0);
    for (index, agent) in agents.iter().enumerate() {
        let bit = (1 as Agents).checked_shl(index as u32).unwrap_or(0);
        enabled |= if agent.enabled { bit } else { 0 };
        if let Can::Step(step) = agent.can {
            causes.learn(world, step);
            let fails = matches!(world.tables.steps[step as usize].fate, Fate::Failed(_));
            failing = if fails { bit } else { failing };
        }
        if let Who::Letter { letter, .. } = agent.who {
            bits.push(causes.bit_of(world, letter));
        }
    }
    if agents.len() > Agents::BITS as usize {
        return None;
    } else if failing != 0 || enabled.count_ones() <= 1 {
        return Some(if failing != 0 { failing } else { enabled });
    }
    causes.refresh_futures(world);
    for agent in agents {
        if let Can::Step(step) = agent.can {
            causes.refresh_step(world, step);
        }
    }
    let nothing = Events::default();
    let future = |(index, agent): (usize, &Agent)| match (agent.who, agent.can) {
        (_, Can::AwaitAnswer) => &nothing,
        (Who::Letter { .. }, _) => causes.reach(bits[index]),
        (Who::Entry { thread, tag, .. }, _) => &causes.future(thread, tag)[0],
        (Who::Beyond { thread, at, .. }, _) => &causes.future(thread, at)[1],
    };
    let mut closer = Closer {
        causes,
        agents,
        enabled,
        futures: agents.iter().enumerate().map(future).collect(),
        needs: [0; Agents::BITS as usize],
        known: 0,
    };
    let (mut best, mut tried) = (enabled, 0);
    for seed in members(enabled) {
        best = closer.close(seed, best.count_ones(), tried).unwrap_or(best);
        tried |= 1 << seed;
        if best.count_ones() == 1 {
            break;
        }
    }
    Some(best)
}

struct Closer<'a> {
    causes: &'a Causes<'a>,
    agents: &'a [Agent],
    enabled: Agents,
    futures: SmallVec<[&'a Events; 32]>,
    /// For each agent in `known`, those that a stubborn set must have with it.
    needs: [Agents; Agents::BITS as usize],
    known: Agents,
}

impl Closer<'_> {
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
                    let conflicts = self.causes.conflicts(step);
                    self.leading_to(|future| future.meets(conflicts))
                }
                Can::Forward(stores) => members(self.among(index, stores))
                    .fold(0, |all, store| all | self.answering(store)),
                Can::AwaitAnswer => self.answering(index),
                Can::Follow => 1 << (index - 1),
                Can::Turn | Can::Leave | Can::Nothing => 0,
                Can::AwaitAnything | Can::AwaitAll(_) => self.leading_to(|_| true),
            };
        }
        self.needs[index]
    }

    fn answering(&self, entry: usize) -> Agents {
        let Who::Entry { thread, tag, .. } = self.agents[entry].who else {
            return 0;
        };
        let bit = self.causes.answer_bit(thread, tag);
        self.leading_to(|future| future.has(bit))
    }

    #[inline]
    fn leading_to(&self, wanted: impl Fn(&Events) -> bool) -> Agents {
        let futures = self.futures.iter().enumerate();
        futures.fold(0, |all, (index, future)| {
            all | Agents::from(wanted(future)) << index
        })
    }
}
