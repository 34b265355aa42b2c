//! Who may move in a state.

use cohesim_models::{Arrivals, Barrier, Value};
use itertools::Itertools;

use super::outlook::Hold;
use super::program::Tag;
use super::tables::{Id, Tables};
use super::warp::{Entries, Standing};
use super::world::World;

/// Something that may move: a letter, an entry of a window, or the code beyond a window.
#[derive(Clone, Copy, Debug)]
pub struct Agent {
    pub who: Who,
    pub can: Can,
    /// Agents that can lead to the same events share this number.
    pub prospect: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Who {
    Letter { place: u16 },
    Entry { thread: u8, index: u8, tag: Tag },
    Beyond { thread: u8 },
}

/// As [`Standing`], for every agent. Sets of pieces are numbered in [`World::sets`].
#[derive(Clone, Copy, Debug)]
pub enum Can {
    Step(Id),
    /// Take the value of the last of this set of buffered stores.
    Forward(Id),
    Turn,
    Leave,
    /// Nothing: this step stalls.
    Stall(Id),
    /// Nothing: the agent before this letter is ahead in its queue.
    Follow(Id),
    /// Nothing, until the one piece in this set is answered.
    AwaitAnswer(Id),
    /// Nothing, as long as any one of some earlier agents stays. The top bit is the one just before.
    AwaitAll(Entries),
    AwaitAnything,
}

impl Agent {
    #[inline]
    pub fn is_enabled(&self) -> bool {
        matches!(
            self.can,
            Can::Step(_) | Can::Forward(_) | Can::Turn | Can::Leave
        )
    }

    pub fn prospect_of_pieces(set: Id) -> u32 {
        2 * set
    }

    pub fn prospect_of_kind(kind: Id) -> u32 {
        2 * kind + 1
    }
}

/// What the agent of a letter can do.
#[inline(always)]
fn offer(tables: &mut Tables, state: &[Id], letter: Id) -> Can {
    let to = tables.marks[letter as usize].to;
    match tables.step(state[to as usize], letter) {
        (step, true) => Can::Stall(step),
        (step, false) => Can::Step(step),
    }
}

impl World<'_> {
    /// Lists the agents of the letters in flight.
    #[inline(always)]
    pub fn letters(&mut self, state: &[Id], agents: &mut Vec<Agent>) {
        let (tables, mut last_queue) = (&mut self.tables, Id::MAX);
        agents.clear();
        for (place, &letter) in (self.first_letter..).zip(&state[self.first_letter..]) {
            let mark = tables.marks[letter as usize];
            agents.push(Agent {
                who: Who::Letter {
                    place: place as u16,
                },
                can: match std::mem::replace(&mut last_queue, mark.queue) == mark.queue {
                    true => Can::Follow(letter),
                    false => offer(tables, state, letter),
                },
                prospect: Agent::prospect_of_kind(mark.kind),
            });
        }
    }

    /// Lists every agent: the letters, and then each warp's in program order.
    pub fn agents(&mut self, state: &[Id], agents: &mut Vec<Agent>) {
        self.letters(state, agents);
        for (thread, &id) in state[self.first_warp..self.first_letter].iter().enumerate() {
            let outlook = &self.runners[thread].outlooks[id as usize];
            for &(mut agent, ready) in &outlook.agents {
                if let Some(letter) = ready {
                    agent.can = offer(&mut self.tables, state, letter);
                }
                agents.push(agent);
            }
            if let Some(hold) = outlook.hold
                && let Some(agent) = agents.last_mut()
                && self.may_leave(state, thread, hold)
            {
                agent.can = Can::Leave;
            }
        }
    }

    #[inline(never)]
    fn may_leave(&self, state: &[Id], thread: usize, hold: Hold) -> bool {
        match hold {
            Hold::Meeting(barrier) => self.is_open(state, thread, barrier),
            Hold::Gated => self.next_lanes(state, thread).first() == Some(&thread),
        }
    }

    fn is_open(&self, state: &[Id], thread: usize, barrier: Barrier<Value>) -> bool {
        let mut arrivals = Arrivals::default();
        for other in 0..self.runners.len() {
            for &arrival in &self.warp(state, other).arrivals {
                arrivals.arrive(other, arrival);
            }
        }
        let pc = |other: usize| (self.runners[other].program).pc(self.warp(state, other).at);
        arrivals.is_open(self.test, thread, barrier, pc)
    }

    /// The threads of a warp that step together next, once each has come to a gate or finished.
    pub(super) fn next_lanes(&self, state: &[Id], thread: usize) -> Vec<usize> {
        let mut gated = Vec::new();
        for lane in self.test.lanes(thread) {
            let (warp, program) = (self.warp(state, lane), &self.runners[lane].program);
            match warp.beyond(program) {
                Standing::Gated => {
                    gated.push((self.test.threads[lane].origin(program.pc(warp.at)).1, lane))
                }
                Standing::Finished => {}
                _ => return Vec::new(),
            }
        }
        let earliest = gated.into_iter().min_set_by_key(|&(rank, _)| rank);
        earliest.into_iter().map(|(_, lane)| lane).collect()
    }
}
