//! A test on a protocol in one placement: its states.
//!
//! A state is a list of ids: each controller's, each warp's, and then the letters in flight, sorted
//! by queue.

use cohesim_models::{Incomplete, Instruction, Location, Test, Update, Value};
use cohesim_protocols::ir::Trigger;
use cohesim_protocols::{ControllerId, OpClass, Protocol};

use super::outlook::{Outlook, Pieces};
use super::placement::Placement;
use super::program::{Program, Tag};
use super::tables::{Content, Id, Interner, Letter, Tables};
use super::times::Squeezer;
use super::warp::Warp;
use crate::fabric::{Fabric, Op};

pub type State = Vec<Id>;

pub struct Runner {
    pub program: Program,
    pub warp: usize,
    pub states: Interner<Warp>,
    /// By state.
    pub outlooks: Vec<Outlook>,
}

pub struct World<'a> {
    pub test: &'a Test,
    pub tables: Tables,
    pub runners: Vec<Runner>,
    /// By thread, the ticks that each round of a loop sets off.
    pub ticks: Vec<Vec<Id>>,
    /// Present if a loop could drive times up without end.
    pub squeezer: Option<Squeezer>,
    thread_of: Vec<Option<u8>>,
    pub first_warp: usize,
    pub first_letter: usize,
    /// The sets of pieces that agents lead to or wait for.
    pub sets: Interner<Pieces>,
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
        let mut runners = Vec::new();
        for thread in 0..test.threads.len() {
            let program = Program::new(test, thread, protocol.issue)
                .ok_or(Incomplete::Size("a thread has more than 255 operations"))?;
            let warp = placement.warp(thread, shape);
            thread_of[warp] = Some(thread as u8);
            // Any of a thread's operations may be outstanding, and counted.
            fabric.count_limit += program.code.len() as u64;
            runners.push(Runner {
                program,
                warp,
                states: Interner::default(),
                outlooks: Vec::new(),
            });
        }
        let squeezes = (test.loops() || retries) && protocol.uses.time;
        let first_warp = fabric.controllers().len();
        let mut world = Self {
            test,
            tables: Tables::new(fabric, squeezes),
            first_warp,
            first_letter: first_warp + runners.len(),
            sets: Interner::default(),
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

    pub fn intern_warp(&mut self, thread: usize, warp: Warp) -> Id {
        if let Some(id) = self.runners[thread].states.get_index_of(&warp) {
            return id as Id;
        }
        let mut entries = Vec::new();
        for (index, entry) in warp.window.iter().enumerate() {
            let standing = warp.standing(index, self.runners[thread].program.issue);
            let update = match entry.resolved() {
                Some(Instruction::Store { value, .. }) => Some(Update::Exchange(value)),
                Some(Instruction::Atomic { update, .. }) => Some(update),
                _ => None,
            };
            entries.push((standing, self.request_of(thread, entry.tag, update)));
        }
        let runner = &mut self.runners[thread];
        let beyond = warp.beyond(&runner.program);
        let outlook = Outlook::new((thread, &warp), &entries, beyond, &mut self.sets);
        runner.outlooks.push(outlook);
        runner.states.insert_full(warp).0 as Id
    }

    pub fn bytes(&self) -> usize {
        let warps: usize = self.runners.iter().map(|runner| runner.states.len()).sum();
        self.tables.bytes() + 600 * warps
    }
}
