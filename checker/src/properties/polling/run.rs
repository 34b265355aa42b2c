//! Running the script of a polling walk, and finding the cycle in a loop that does not end.

use cohesim_protocols::Word;
use fastrand::Rng;
use itertools::Itertools;

use super::script::{Act, Phase, Script, cost, issue};
use crate::engines::walks::{Symptom, Walker};
use crate::model::fabric::{Event, Op};
use crate::model::system::{ActionKind, Move, State, System};
use crate::trace::replay::{Claim, is_endless, reading};

/// The deliveries after which work that is not done is suspected of being endless.
const PATIENCE: usize = 200;

/// A run that fails.
pub struct Finding {
    pub ending: Ending,
    pub path: Vec<Move>,
}

#[derive(Clone, Copy)]
pub enum Ending {
    /// The moves from the index `cycle` on repeat for ever, and this load never sees the write.
    Spin {
        load: Word,
        cycle: usize,
    },
    Symptom(Symptom),
}

#[derive(Clone)]
pub struct Runner<'a> {
    pub walker: Walker<'a>,
    rng: Rng,
    /// The load that polls, once that is known, and whether it has read the write.
    load: Option<Word>,
    has_seen: bool,
    /// What its work has cost, in moves.
    pub spent: u64,
}

/// The state between two laps, and the length of the run so far.
type Mark = (State, usize);

impl<'a> Runner<'a> {
    pub fn new(system: &'a System) -> Self {
        Self {
            walker: Walker::new(system, false),
            rng: Rng::with_seed(0),
            load: None,
            has_seen: false,
            spent: 0,
        }
    }

    /// What the run has found, given how it has ended.
    pub fn finding(self, outcome: Result<Option<Ending>, Symptom>) -> Option<Finding> {
        Some(Finding {
            ending: outcome.unwrap_or_else(|it| Some(Ending::Symptom(it)))?,
            path: self.walker.path,
        })
    }

    pub fn play(&mut self, acts: &[Act]) -> Result<(), Symptom> {
        acts.iter().try_for_each(|act| {
            self.rng.seed(act.seed);
            self.make(&act.made, act.deliveries)
        })
    }

    /// Runs a script until its load sees the write, its loop is shown to be endless, or its phases are over.
    pub fn follow(&mut self, script: &Script) -> Result<Option<Ending>, Symptom> {
        let load = *self.load.insert(script.body[0].encode());
        self.play(&script.prelude)?;
        self.rng.seed(script.seed);
        self.settle()?;
        self.drain()?;
        if !(self.walker.system).is_guess_confirmed(|part| &self.walker.state[part]) {
            return Ok(None);
        }
        for &phase in &script.phases {
            let mut marks = Vec::new();
            for left in (0..phase.laps).rev() {
                // The first half of a phase is left for the loop to find its rhythm.
                if left < phase.laps.div_ceil(2) {
                    marks.push(self.mark());
                }
                self.lap(&script.body, phase)?;
                if self.has_seen {
                    return Ok(None);
                }
            }
            marks.push(self.mark());
            if let Some(cycle) = self.endless_cycle(&marks, load) {
                return Ok(Some(Ending::Spin { load, cycle }));
            }
        }
        Ok(None)
    }

    fn mark(&mut self) -> Mark {
        self.spent += 2;
        (self.walker.state.clone(), self.walker.path.len())
    }

    fn lap(&mut self, body: &[Op], phase: Phase) -> Result<(), Symptom> {
        let system = self.walker.system;
        let issues = body.iter().map(|&op| issue(system, op));
        for made in issues.chain(phase.lapses(system, 1)) {
            if !self.has_seen {
                self.make(&made, None)?;
            }
        }
        Ok(())
    }

    /// Makes a move if it can be made, for which an operation waits its turn, and then the `deliveries`.
    fn make(&mut self, made: &Move, deliveries: Option<u8>) -> Result<(), Symptom> {
        // The witness would not let a write of the old value follow one of the new.
        let writes_1 = matches!(made.event, Event::Issue(op) if Op::decode(op).value == 1);
        if writes_1 && (self.walker.system).will_write_0(|part| &self.walker.state[part]) {
            self.settle()?;
        }
        let waits = matches!(made.action.kind, ActionKind::Issue | ActionKind::EndKernel);
        if !self.attempt(made)? && waits {
            self.settle()?;
            while !self.attempt(made)? {
                if !self.walker.wake()? {
                    return self.drain();
                }
            }
        }
        match deliveries {
            Some(most) => self.deliver(most.into()),
            None => self.settle(),
        }
    }

    fn attempt(&mut self, made: &Move) -> Result<bool, Symptom> {
        self.spent += cost(made);
        if !self.walker.allows(made) {
            return Ok(false);
        }
        let response = self.walker.make_any_way(made.clone(), &mut self.rng)?;
        let read = response.as_ref().zip(self.load);
        self.has_seen |= read.is_some_and(|(it, load)| reading(it, load) == Some(true));
        Ok(response.is_some())
    }

    /// Lets the system make up to so many moves by itself.
    fn deliver(&mut self, most: usize) -> Result<(), Symptom> {
        'moved: for _ in 0..most {
            for made in self.walker.internal_moves(&mut self.rng) {
                if self.attempt(&made)? {
                    continue 'moved;
                }
            }
            if !self.walker.wake()? {
                break;
            }
        }
        Ok(())
    }

    /// Lets everything arrive, and fails if that leaves an operation unfinished.
    fn settle(&mut self) -> Result<(), Symptom> {
        self.deliver(PATIENCE)?;
        let summary = self.walker.summary;
        match summary.unfinished || summary.at_boundary {
            true => self.drain(),
            false => Ok(()),
        }
    }

    /// Fails if the system comes to rest with work left, which means trying every operation.
    fn drain(&mut self) -> Result<(), Symptom> {
        let (system, before) = (self.walker.system, self.walker.path.len());
        let outcome = self.walker.drain(&mut self.rng);
        let tried = system.alphabet.len() * system.fabric.warps().len() / 2;
        self.spent += (self.walker.path.len() - before + tried) as u64;
        outcome
    }

    /// Where a cycle begins that ends at the last of the `marks` and goes on for ever, if one is found.
    fn endless_cycle(&mut self, marks: &[Mark], load: Word) -> Option<usize> {
        let (system, path, last) = (self.walker.system, &self.walker.path, marks.len() - 1);
        let untimed = marks.iter().map(|it| system.untimed(&it.0)).collect_vec();
        let times = marks.iter().map(|it| system.times(&it.0)).collect_vec();
        let gains = |(old, new): (&Vec<Word>, &Vec<Word>)| {
            (old.iter().zip(new).map(|(old, new)| new.wrapping_sub(*old))).collect_vec()
        };
        let gains = times.iter().tuple_windows().map(gains).collect_vec();
        let is_period = |&laps: &usize| {
            untimed[laps..] == untimed[..=last - laps] && gains[laps..] == gains[..last - laps]
        };
        let shortest = (1..=last).find(is_period);
        // Random choices have no period, and it takes a long cycle to make each of them every way.
        let has_choices = path[marks[0].1..].iter().any(|it| !it.picks.is_empty());
        let longest = (1..=last).rfind(|laps| has_choices && untimed[last - laps] == untimed[last]);
        shortest
            .into_iter()
            .chain(longest)
            .dedup()
            .find_map(|laps| {
                let (start, at) = &marks[last - laps];
                self.spent += 4 * path[*at..].iter().map(cost).sum::<u64>();
                is_endless(system, start, &path[*at..], Claim::Spin(load)).then_some(*at)
            })
    }
}
