//! What an agent's move does to a state.

use cohesim_models::Incomplete;
use cohesim_protocols::Word;

use super::agents::{Agent, Can, Who};
use super::tables::{Fate, Id};
use super::warp::Input;
use super::world::{State, World};
use crate::report::{Failure, Kind};
use crate::transactions::blame;

/// Past this many letters in flight, they are taken to pile up without end.
const MOST_LETTERS: usize = 1024;
/// A warp remembers each barrier that it has come to.
const MOST_ARRIVALS: usize = 256;

/// Why a run cannot go on.
#[derive(Clone, Debug)]
pub enum Stop {
    Failed(Box<Failure>),
    Limit(Incomplete),
}

impl From<Incomplete> for Stop {
    fn from(limit: Incomplete) -> Self {
        Self::Limit(limit)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(Box::new(failure))
    }
}

impl World<'_> {
    /// Puts a letter in flight.
    #[inline(always)]
    pub fn post(&self, state: &mut State, letter: Id) {
        let marks = &self.tables.marks[..];
        let queue = marks[letter as usize].queue;
        state.push(letter);
        let letters = &mut state[self.first_letter..];
        let mut place = letters.len() - 1;
        while place > 0 && marks[letters[place - 1] as usize].queue > queue {
            letters[place] = letters[place - 1];
            place -= 1;
        }
        letters[place] = letter;
    }

    /// Makes the move of an enabled agent.
    #[inline]
    pub fn apply(&mut self, state: &mut State, agent: &Agent) -> Result<(), Stop> {
        match agent.can {
            Can::Step(step) => self.take_step(state, agent.who, step)?,
            _ => self.move_within_warp(state, *agent)?,
        }
        if let Some(squeezer) = &mut self.squeezer {
            squeezer.squeeze(&mut self.tables, state, self.first_letter);
        }
        match state.len() - self.first_letter {
            0..MOST_LETTERS => Ok(()),
            _ if self.test.loops() => Err(Incomplete::Size("its messages pile up").into()),
            many => {
                Err(Failure::new(Kind::Overflow, format!("{many} messages are in flight")).into())
            }
        }
    }

    #[inline(never)]
    fn move_within_warp(&mut self, state: &mut State, agent: Agent) -> Result<(), Stop> {
        match (agent.can, agent.who) {
            (_, Who::Entry { thread, tag, .. }) => {
                self.feed(state, thread.into(), Input::Forwarded(tag))?
            }
            (Can::Leave, Who::Beyond { thread }) if self.test.has_properties() => {
                for lane in self.next_lanes(state, thread.into()) {
                    self.feed(state, lane, Input::Resumed)?;
                }
            }
            (can, Who::Beyond { thread }) => {
                self.feed(state, thread.into(), Input::Resumed)?;
                for &tick in &self.ticks[usize::from(thread)] {
                    if matches!(can, Can::Turn) && !state[self.first_letter..].contains(&tick) {
                        self.post(state, tick);
                    }
                }
            }
            (_, Who::Letter { .. }) => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn take_step(&mut self, state: &mut State, who: Who, id: Id) -> Result<(), Stop> {
        let step = &self.tables.steps[id as usize];
        state[step.mark.to as usize] = step.after;
        let (is_taken, now) = match &step.fate {
            Fate::Taken => (true, None),
            Fate::Failed(failure) => return Err(Stop::Failed(failure.clone())),
            Fate::Kept | Fate::Stalled => (false, None),
            &Fate::Waits(time) => (false, Some(time)),
            &Fate::Elapses(time) => (true, Some(time)),
        };
        if let (true, Who::Letter { place }) = (is_taken, who) {
            state.remove(place.into());
        }
        for &letter in &step.sends {
            self.post(state, letter);
        }
        let answers = step.answers.len();
        if let (true, Who::Entry { thread, tag, .. }) = (is_taken, who) {
            self.feed(state, thread.into(), Input::Issued(tag))?;
        }
        for index in 0..answers {
            let answer = self.tables.steps[id as usize].answers[index];
            if let Some(thread) = self.thread_of(answer.op) {
                let input = match answer.found {
                    Some(value) => Input::Performed(answer.op.tag, value),
                    None => Input::Completed(answer.op.tag),
                };
                self.feed(state, thread, input)?;
            }
        }
        if let Some(now) = now {
            self.set_now(state, now);
        }
        Ok(())
    }

    #[inline(never)]
    fn set_now(&mut self, state: &mut State, now: Word) {
        for id in self.fabric().controllers() {
            let mut controller = self.tables.controller(id, state[id]).clone();
            self.fabric().set_now(id, &mut controller, now);
            state[id] = self.tables.intern(id, controller);
        }
    }

    #[inline(always)]
    fn feed(&mut self, state: &mut State, thread: usize, input: Input) -> Result<(), Stop> {
        let slot = &mut state[self.first_warp + thread];
        *slot = match self.runners[thread].outlooks[*slot as usize].after(input) {
            Some(next) => next,
            None => self.work_out(thread, *slot as usize, input)?,
        };
        Ok(())
    }

    #[cold]
    fn work_out(&mut self, thread: usize, id: usize, input: Input) -> Result<Id, Stop> {
        let runner = &self.runners[thread];
        let mut warp = runner.states[id].clone();
        warp.take(input, &runner.program)?;
        (warp.record_marks(&runner.program))
            .map_err(|(pc, it)| blame(self.test, thread, pc, it))?;
        warp.history.has_room()?;
        if warp.arrivals.len() > MOST_ARRIVALS {
            return Err(Incomplete::Size("a thread comes to more than 256 barriers").into());
        }
        let next = self.intern_warp(thread, warp);
        (self.runners[thread].outlooks[id].successors).push((input.key(), next));
        Ok(next)
    }

    /// Names an enabled agent's move across states, for fairness.
    #[inline]
    pub fn label(&self, agent: &Agent) -> Id {
        match (agent.can, agent.who) {
            (Can::Step(step), _) => self.tables.steps[step as usize].mark.kind,
            (_, Who::Entry { thread, tag, .. }) => !Id::from_le_bytes([thread, tag, 0, 0]),
            (_, Who::Beyond { thread }) => !Id::from_le_bytes([thread, 0, 1, 0]),
            (_, Who::Letter { .. }) => Id::MAX,
        }
    }
}
