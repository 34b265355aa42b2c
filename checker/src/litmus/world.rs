//! A test on a protocol in one placement: its states, and the moves between them.
//!
//! A state is a list of ids: each controller's, each warp's, and then the letters in flight, sorted
//! by queue.

use cohesim_models::{Arrivals, Barrier, Incomplete, Instruction, Location, Test, Update, Value};
use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{ControllerId, OpClass, Protocol, Word};
use itertools::Itertools;

use super::outlook::{Open, Outlook};
use super::placement::Placement;
use super::program::{Program, Tag};
use super::tables::{Content, Fate, Id, Interner, Letter, Tables};
use super::times::Squeezer;
use super::warp::{Entries, Input, Standing, Warp};
use crate::fabric::{Fabric, Op};
use crate::report::{Failure, Kind};
use crate::transactions::blame;

pub type State = Vec<Id>;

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

/// Something that may move: a letter, an entry of a window, or the code beyond a window.
#[derive(Clone, Copy, Debug)]
pub struct Agent {
    pub who: Who,
    pub can: Can,
    pub enabled: bool,
    /// Agents that can lead to the same events share this number. 0 leads to none; then come two for
    /// each piece of each thread, itself and the code from it on; and then one for each kind of letter.
    pub prospect: u32,
}

#[derive(Clone, Copy, Debug)]
pub enum Who {
    Letter { place: u16, letter: Id },
    Entry { thread: u8, index: u8, tag: Tag },
    Beyond { thread: u8, at: u8, entries: u8 },
}

/// As [`Standing`], for every agent.
#[derive(Clone, Copy, Debug)]
pub enum Can {
    Step(Id),
    Forward(Entries),
    Turn,
    Leave,
    /// The agent before it is ahead in its queue.
    Follow,
    AwaitAnswer,
    AwaitAll(Entries),
    AwaitAnything,
    Nothing,
}

pub struct Runner {
    pub program: Program,
    pub warp: usize,
    /// The first of its [`Agent::prospect`]s.
    pub prospects: usize,
    pub states: Interner<Warp>,
    outlooks: Vec<Outlook>,
}

pub struct World<'a> {
    pub test: &'a Test,
    pub tables: Tables,
    pub runners: Vec<Runner>,
    /// By thread, the ticks that each round of a loop sets off.
    ticks: Vec<Vec<Id>>,
    /// Present if a loop could drive times up without end.
    squeezer: Option<Squeezer>,
    thread_of: Vec<Option<u8>>,
    pub first_warp: usize,
    pub first_letter: usize,
    /// The first [`Agent::prospect`] of a letter.
    pub letter_prospects: usize,
}

impl<'a> World<'a> {
    /// Each compute unit gets `spare` warps that run no thread. If the protocol `retries` for as long
    /// as it likes, times are kept finite as they are for a test that loops.
    pub fn new(
        protocol: &Protocol,
        test: &'a Test,
        placement: &Placement,
        spare: usize,
        retries: bool,
    ) -> Result<Self, Incomplete> {
        let shape = placement.shape(test.locations.len(), spare.max(1));
        let one_bank = shape.with("banks", 1).unwrap_or(shape);
        let mut fabric = Fabric::new(protocol, shape)
            .or_else(|_| Fabric::new(protocol, one_bank))
            .map_err(|_| {
                Incomplete::Size("it needs more than 64 controllers, warps or locations")
            })?;
        let homes = placement.homes.iter().cycle().take(shape.lines);
        fabric.homes = (homes.map(|[gpu, module]| gpu * shape.modules + module)).collect();
        let mut thread_of = vec![None; fabric.warps().len()];
        let (mut runners, mut prospects) = (Vec::new(), 1);
        for thread in 0..test.threads.len() {
            let program = Program::new(test, thread, protocol.issue)
                .ok_or(Incomplete::Size("a thread has more than 255 operations"))?;
            let warp = placement.warp(thread, shape);
            thread_of[warp] = Some(thread as u8);
            // Any of a thread's operations may be outstanding, and counted.
            fabric.count_limit += program.code.len() as u64;
            let own = 2 * (program.code.len() + 1);
            runners.push(Runner {
                program,
                warp,
                prospects,
                states: Interner::default(),
                outlooks: Vec::new(),
            });
            prospects += own;
        }
        let squeezes = (test.loops() || retries) && protocol.uses.time;
        let first_warp = fabric.controllers().len();
        let mut world = Self {
            test,
            tables: Tables::new(fabric, squeezes),
            first_warp,
            first_letter: first_warp + runners.len(),
            letter_prospects: prospects,
            runners,
            ticks: Vec::new(),
            squeezer: squeezes.then(Squeezer::default),
            thread_of,
        };
        world.ticks = (0..test.threads.len())
            .map(|thread| world.ticks_above(thread))
            .collect();
        Ok(world)
    }

    fn ticks_above(&mut self, thread: usize) -> Vec<Id> {
        let (fabric, l1) = (self.fabric(), self.l1(thread));
        let ticks = fabric
            .controllers()
            .filter(|&id| self.serves(id, l1) && fabric.machine(id).handles(Trigger::Tick))
            .map(|id| Letter::signal(id, Trigger::Tick, None))
            .chain(fabric.protocol.uses.now.then_some(Letter::ELAPSE));
        let ticks: Vec<Letter> = ticks.filter(|_| self.test.loops()).collect();
        ticks
            .into_iter()
            .map(|tick| self.tables.letter(tick))
            .collect()
    }

    pub fn fabric(&self) -> &Fabric {
        &self.tables.fabric
    }

    pub fn l1(&self, thread: usize) -> ControllerId {
        self.fabric().l1_of(self.runners[thread].warp)
    }

    /// Whether a controller is `l1` or one above it.
    pub fn serves(&self, id: ControllerId, l1: ControllerId) -> bool {
        let topology = &self.fabric().topology;
        topology.units()[topology.unit_of(id)].cus.contains(&l1)
    }

    pub fn thread_of(&self, op: Op) -> Option<usize> {
        self.thread_of[usize::from(op.warp)].map(usize::from)
    }

    pub fn warp(&self, state: &[Id], thread: usize) -> &Warp {
        &self.runners[thread].states[state[self.first_warp + thread] as usize]
    }

    pub fn squeezes_times(&self) -> bool {
        self.squeezer.is_some()
    }

    pub fn may_run_long(&self) -> bool {
        self.squeezes_times() || self.test.loops()
    }

    /// Whether fair cycles are looked for here, which takes every move. With properties that is left
    /// to the placement with one bank, since a fence reaches many banks in too many orders.
    pub fn judges_loops(&self) -> bool {
        self.test.loops() && !(self.test.has_properties() && self.fabric().shape.banks > 1)
    }

    /// Whether loops make time pass, so that moves commute only roughly.
    pub fn runs_on_a_clock(&self) -> bool {
        self.squeezes_times() || self.ticks.iter().any(|ticks| !ticks.is_empty())
    }

    /// Empty caches, and the test's initial values in memory.
    pub fn cold(&mut self) -> State {
        let mut state = State::new();
        for id in self.fabric().controllers() {
            let mut controller = self.fabric().initial(id);
            for (index, cell) in self.test.locations.iter().enumerate() {
                let (byte, words) = (self.tables.byte_of(cell.initial), self.fabric().shape.words);
                (self.fabric()).preset(id, &mut controller, index / words, index % words, byte);
            }
            state.push(self.tables.intern(id, controller));
        }
        for thread in 0..self.runners.len() {
            state.push(self.intern_warp(thread, Warp::new(&self.runners[thread].program)));
        }
        state
    }

    /// An operation of `warp` on its way to the L1.
    pub fn request(
        &mut self,
        (warp, tag): (usize, Tag),
        class: OpClass,
        location: Option<Location>,
        update: Option<Update<Value>>,
    ) -> Id {
        let words = self.fabric().shape.words;
        let op = Op {
            warp: warp as u8,
            class,
            line: location.map_or(0, |location| (location.0 / words) as u8),
            words: location.map_or(0, |location| 1 << (location.0 % words)),
            value: update.map_or(0, |update| self.tables.byte_of_update(update)),
            tag,
        };
        self.tables.letter(Letter {
            to: self.fabric().l1_of(warp),
            content: Content::Op(op.encode()),
        })
    }

    /// The letter of a thread's piece, if it has one.
    pub fn request_of(
        &mut self,
        thread: usize,
        tag: Tag,
        update: Option<Update<Value>>,
    ) -> Option<Id> {
        let runner = &self.runners[thread];
        let piece = &runner.program.code[usize::from(tag)];
        let location = piece.instruction.location();
        Some(self.request((runner.warp, tag), piece.class?, location, update))
    }

    fn intern_warp(&mut self, thread: usize, warp: Warp) -> Id {
        if let Some(id) = self.runners[thread].states.get_index_of(&warp) {
            return id as Id;
        }
        let mut agents = Vec::new();
        for (index, entry) in warp.window.iter().enumerate() {
            let standing = warp.standing(index, self.runners[thread].program.issue);
            let update = match entry.resolved() {
                Some(Instruction::Store { value, .. }) => Some(Update::Exchange(value)),
                Some(Instruction::Atomic { update, .. }) => Some(update),
                _ => None,
            };
            let letter = self.request_of(thread, entry.tag, update);
            let who = Who::Entry {
                thread: thread as u8,
                index: index as u8,
                tag: entry.tag,
            };
            agents.push((who, standing, letter.unwrap_or(0)));
        }
        let runner = &mut self.runners[thread];
        let beyond = Who::Beyond {
            thread: thread as u8,
            at: warp.at as u8,
            entries: warp.window.len() as u8,
        };
        agents.push((beyond, warp.beyond(&runner.program), 0));
        agents.retain(|agent| agent.1 != Standing::Finished);
        runner
            .outlooks
            .push(Outlook::new(&agents, runner.prospects));
        runner.states.insert_full(warp).0 as Id
    }

    /// Puts a letter in flight.
    #[inline]
    pub fn post(&self, state: &mut State, letter: Id) {
        let queue = |letter: Id| self.tables.marks[letter as usize].queue;
        let mut place = state.len();
        state.push(letter);
        while place > self.first_letter && queue(state[place - 1]) > queue(letter) {
            state.swap(place - 1, place);
            place -= 1;
        }
    }

    /// What the agent of a letter can do, and whether it is enabled.
    #[inline(always)]
    fn offer(&mut self, state: &[Id], letter: Id) -> (Can, bool) {
        let to = self.tables.marks[letter as usize].to;
        let (step, stalls) = self.tables.step(state[to as usize], letter);
        (Can::Step(step), !stalls)
    }

    /// Appends the agents of the letters in flight.
    pub fn letters(&mut self, state: &[Id], agents: &mut Vec<Agent>) {
        let mut last_queue = None;
        for (place, &letter) in (self.first_letter as u16..).zip(&state[self.first_letter..]) {
            let mark = self.tables.marks[letter as usize];
            let (can, enabled) = match last_queue.replace(mark.queue) == Some(mark.queue) {
                true => (Can::Follow, false),
                false => self.offer(state, letter),
            };
            agents.push(Agent {
                who: Who::Letter { place, letter },
                can,
                enabled,
                prospect: self.letter_prospects as u32 + mark.kind,
            });
        }
    }

    /// Lists every agent: the letters, and then each warp's in program order.
    pub fn agents(&mut self, state: &[Id], agents: &mut Vec<Agent>) {
        agents.clear();
        self.letters(state, agents);
        for thread in 0..self.runners.len() {
            let (id, first) = (state[self.first_warp + thread] as usize, agents.len());
            let outlook = &self.runners[thread].outlooks[id];
            agents.extend_from_slice(&outlook.agents);
            for index in 0..outlook.open.len() {
                let (index, open) = self.runners[thread].outlooks[id].open[index];
                let agent = &mut agents[first + index];
                (agent.can, agent.enabled) = match open {
                    Open::Ready(letter) => self.offer(state, letter),
                    Open::Meeting(barrier) if self.is_open(state, thread, barrier) => {
                        (Can::Leave, true)
                    }
                    Open::Gated if self.next_lanes(state, thread).first() == Some(&thread) => {
                        (Can::Leave, true)
                    }
                    Open::Meeting(_) | Open::Gated => continue,
                };
            }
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
    fn next_lanes(&self, state: &[Id], thread: usize) -> Vec<usize> {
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

    /// Makes the move of an enabled agent.
    pub fn apply(&mut self, state: &mut State, agent: Agent) -> Result<(), Stop> {
        match (agent.can, agent.who) {
            (Can::Step(step), who) => self.take_step(state, who, step)?,
            (_, Who::Entry { thread, tag, .. }) => {
                self.feed(state, thread.into(), Input::Forwarded(tag))?
            }
            (Can::Leave, Who::Beyond { thread, .. }) if self.test.has_properties() => {
                for lane in self.next_lanes(state, thread.into()) {
                    self.feed(state, lane, Input::Resumed)?;
                }
            }
            (can, Who::Beyond { thread, .. }) => {
                self.feed(state, thread.into(), Input::Resumed)?;
                for &tick in &self.ticks[usize::from(thread)] {
                    if matches!(can, Can::Turn) && !state[self.first_letter..].contains(&tick) {
                        self.post(state, tick);
                    }
                }
            }
            (_, Who::Letter { .. }) => {}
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

    fn take_step(&mut self, state: &mut State, who: Who, id: Id) -> Result<(), Stop> {
        let step = &self.tables.steps[id as usize];
        state[self.tables.marks[step.letter as usize].to as usize] = step.after;
        let (is_taken, now) = match &step.fate {
            Fate::Failed(failure) => return Err(Stop::Failed(failure.clone())),
            Fate::Taken => (true, None),
            Fate::Kept | Fate::Stalled => (false, None),
            &Fate::Waits(time) => (false, Some(time)),
            &Fate::Elapses(time) => (true, Some(time)),
        };
        if let (true, Who::Letter { place, .. }) = (is_taken, who) {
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

    fn set_now(&mut self, state: &mut State, now: Word) {
        for id in self.fabric().controllers() {
            let mut controller = self.tables.controller(id, state[id]).clone();
            self.fabric().set_now(id, &mut controller, now);
            state[id] = self.tables.intern(id, controller);
        }
    }

    fn feed(&mut self, state: &mut State, thread: usize, input: Input) -> Result<(), Stop> {
        let slot = &mut state[self.first_warp + thread];
        let (runner, id) = (&self.runners[thread], *slot as usize);
        let mut known = runner.outlooks[id].successors.iter();
        if let Some(&(_, next)) = known.find(|known| known.0 == input) {
            *slot = next;
            return Ok(());
        }
        let mut warp = runner.states[id].clone();
        warp.take(input, &runner.program)?;
        (warp.record_marks(&runner.program))
            .map_err(|(pc, it)| blame(self.test, thread, pc, it))?;
        warp.history.has_room()?;
        if warp.arrivals.len() > MOST_ARRIVALS {
            return Err(Incomplete::Size("a thread comes to more than 256 barriers").into());
        }
        *slot = self.intern_warp(thread, warp);
        (self.runners[thread].outlooks[id].successors).push((input, *slot));
        Ok(())
    }

    /// Names a move across states, for fairness.
    pub fn label(&self, agent: Agent) -> Id {
        match (agent.can, agent.who) {
            (Can::Step(step), _) => {
                self.tables.marks[self.tables.steps[step as usize].letter as usize].kind
            }
            (_, Who::Entry { thread, tag, .. }) => !Id::from_le_bytes([thread, tag, 0, 0]),
            (_, Who::Beyond { thread, .. }) => !Id::from_le_bytes([thread, 0, 1, 0]),
            (_, Who::Letter { letter, .. }) => self.tables.marks[letter as usize].kind,
        }
    }

    pub fn bytes(&self) -> usize {
        let warps: usize = self.runners.iter().map(|runner| runner.states.len()).sum();
        self.tables.bytes() + 600 * warps
    }
}
