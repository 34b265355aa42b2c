//! What spare warps and the system do around a test: warm the caches, disturb the run, and read
//! memory at the end.

use cohesim_models::{FinalState, Location, Update, Value, Variable};
use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{ControllerId, Line, OpClass, OpKind, Order, Scope};
use itertools::Itertools;

use super::agents::{Agent, Can};
use super::moves::Stop;
use super::tables::{Content, Id, Letter};
use super::trace::{Log, Scene};
use super::warp::Standing;
use super::world::{State, World};
use crate::report::{Failure, Kind};
use crate::transactions::judge;

/// How many steps one errand may take before it is taken never to end.
const LONGEST_ERRAND: usize = 2000;

/// An access before the test that leaves a copy in an L1, and every value as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Warming {
    /// Stores come first, so that the loads' copies last.
    pub loads: bool,
    pub location: Location,
    pub l1: ControllerId,
}

/// How a run ends, when nothing can move.
pub enum End {
    Finished(FinalState),
    /// A thread waits at a barrier that will never open.
    Stranded,
}

impl World<'_> {
    /// Each L1 with a location, for each line that its threads name.
    fn named(&self) -> Vec<(ControllerId, Location)> {
        let words = self.fabric().shape.words;
        let threads = self.test.threads.iter().enumerate();
        let named = threads.flat_map(|(index, thread)| {
            let locations = thread.code.iter().filter_map(|it| it.location());
            locations.map(move |location| (self.l1(index), location))
        });
        (named.unique_by(|&(l1, location)| (l1, location.0 / words))).collect()
    }

    /// The spare warps are the last of each compute unit.
    fn spare_warp(&self, l1: ControllerId, index: usize) -> (usize, u8) {
        ((l1 + 1) * self.fabric().shape.warps - 1 - index, 0)
    }

    pub fn warmings(&self) -> Vec<Warming> {
        let pairs = itertools::iproduct!([false, true], self.named());
        let warming = |(loads, (l1, location))| Warming {
            loads,
            location,
            l1,
        };
        pairs.map(warming).sorted().collect()
    }

    pub fn warm(&mut self, state: &mut State, warming: Warming, log: &mut Log) -> Result<(), Stop> {
        let (warp, location) = (self.spare_warp(warming.l1, 0), Some(warming.location));
        if warming.loads {
            let load = self.request(warp, OpClass::weak(OpKind::Load), location, None);
            return self.errand(state, &[load], log).map(drop);
        }
        // The release keeps the store from racing with the test's own.
        let same = Update::Exchange(self.test.locations[warming.location.0].initial);
        let store = self.request(warp, OpClass::weak(OpKind::Store), location, Some(same));
        let release = OpClass::new(OpKind::Fence, Order::Release, Scope::Sys);
        let release = self.request(warp, release, None, None);
        self.errand(state, &[store], log)?;
        self.errand(state, &[release], log).map(drop)
    }

    /// Every disturbance, as a letter that may arrive at any time. Bystanders that disturb the same
    /// run need different `spare` warps.
    pub fn disturbances(&mut self, spare: usize) -> Vec<Id> {
        let (named, fabric) = (self.named(), self.fabric());
        let mut letters = Vec::new();
        for (id, &(l1, location)) in itertools::iproduct!(fabric.controllers(), &named) {
            let (machine, line) = (
                fabric.machine(id),
                (location.0 / fabric.shape.words) as Line,
            );
            if self.serves(id, l1) && fabric.lines_of(id).contains(&line) {
                let signals = [(Trigger::Evict, Some(line)), (Trigger::Tick, None)];
                let handled = signals.into_iter().filter(|it| machine.handles(it.0));
                letters.extend(handled.map(|(trigger, line)| Letter::signal(id, trigger, line)));
            }
        }
        letters.extend(fabric.protocol.uses.now.then_some(Letter::ELAPSE));
        let letters = letters.into_iter().unique();
        let mut ids = letters.map(|it| self.tables.letter(it)).collect_vec();
        for (l1, location) in named {
            let warp = self.spare_warp(l1, spare);
            ids.push(self.request(warp, OpClass::weak(OpKind::Load), Some(location), None));
        }
        ids
    }

    /// Posts letters and lets everything in flight arrive, taking turns. Gives the last value that a
    /// spare warp found.
    fn errand(&mut self, state: &mut State, letters: &[Id], log: &mut Log) -> Result<Value, Stop> {
        let mut asked = Vec::new();
        for &letter in letters {
            self.post(state, letter);
            if let Content::Op(op) = self.tables.letters[letter as usize].content {
                asked.push(op);
            }
        }
        let (mut agents, mut found) = (Vec::new(), 0);
        for turn in 0..LONGEST_ERRAND {
            self.letters(state, &mut agents);
            agents.retain(Agent::is_enabled);
            if agents.is_empty() {
                let in_flight = &state[self.first_letter..];
                return match asked.is_empty() && !letters.iter().any(|it| in_flight.contains(it)) {
                    true => Ok(found),
                    false => Err(deadlock()),
                };
            }
            let agent = agents[turn % agents.len()];
            if let Can::Step(step) = agent.can {
                for answer in &self.tables.steps[step as usize].answers {
                    if asked.contains(&answer.op.encode()) {
                        found = answer.found.unwrap_or(found);
                        asked.retain(|_| answer.found.is_some());
                    }
                }
            }
            self.play(state, agent, log)?;
        }
        Err(Failure::new(
            Kind::Livelock,
            "messages keep moving, and never come to rest",
        )
        .into())
    }

    /// Whether a thread has an operation that the protocol has not completed.
    pub fn is_waiting(&self, state: &[Id], thread: usize) -> bool {
        (self.warp(state, thread).window.iter()).any(|entry| !entry.completed)
    }

    pub fn has_finished(&self, state: &[Id], thread: usize) -> bool {
        let beyond = self
            .warp(state, thread)
            .beyond(&self.runners[thread].program);
        beyond == Standing::Finished && !self.is_waiting(state, thread)
    }

    /// Judges a state in which nothing can move. The `named` locations are read by the next kernel.
    pub fn end(
        &mut self,
        state: &mut State,
        named: &[Variable],
        log: &mut Log,
    ) -> Result<End, Stop> {
        let threads = 0..self.runners.len();
        let content = |letter: &Id| &self.tables.letters[*letter as usize].content;
        let mut letters = state.split_off(self.first_letter);
        letters.retain(|letter| !matches!(content(letter), Content::Signal(..)));
        state.extend(&letters);
        if threads.clone().any(|thread| self.is_waiting(state, thread))
            || letters
                .iter()
                .any(|it| matches!(content(it), Content::Op(_)))
        {
            return Err(deadlock());
        } else if !threads
            .clone()
            .all(|thread| self.has_finished(state, thread))
        {
            return Ok(End::Stranded);
        }
        let mut end = FinalState {
            registers: (threads.clone().map(|it| self.warp(state, it).registers())).collect(),
            memory: vec![0; self.test.locations.len()],
        };
        let locations = named.iter().filter_map(|variable| match variable {
            Variable::Memory(location) => Some(*location),
            Variable::Register(..) => None,
        });
        for (index, location) in locations.enumerate() {
            if index == 0 {
                self.boundary(state, log)?;
            }
            let warp = self.spare_warp(0, 0);
            let load = self.request(warp, OpClass::weak(OpKind::Load), Some(location), None);
            end.memory[location.0] = self.errand(state, &[load], log)?;
        }
        let histories = threads
            .map(|it| &self.warp(state, it).history)
            .collect_vec();
        match judge(self.test, &histories, &mut end)?.into_iter().next() {
            Some(failure) => Err(failure.into()),
            None => Ok(End::Finished(end)),
        }
    }

    fn boundary(&mut self, state: &mut State, log: &mut Log) -> Result<(), Stop> {
        log.push(|| Scene::Remark("the kernel ends, and the next one reads memory".to_owned()));
        for (machine, trigger) in self.fabric().protocol.boundary_stages() {
            let ids = self.fabric().controllers();
            let ids = (ids.filter(|&id| self.fabric().machine_id(id) == machine)).collect_vec();
            let letter = |id| self.tables.letter(Letter::signal(id, trigger, None));
            let letters = ids.into_iter().map(letter).collect_vec();
            self.errand(state, &letters, log)?;
        }
        if (0..self.runners.len()).all(|thread| self.warp(state, thread).window.is_empty()) {
            return Ok(());
        }
        let message = "a kernel starts while a store of the last one has not been performed";
        Err(Failure::new(Kind::Launch, message).into())
    }
}

fn deadlock() -> Stop {
    Failure::new(Kind::Deadlock, "work is left, and no message can be taken").into()
}
