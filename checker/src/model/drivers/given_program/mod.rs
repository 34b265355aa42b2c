//! The driver that runs a given program: a litmus test, with each thread on a warp of its own.
//!
//! The other warps are bystanders. They are driven by any program, but only with accesses that
//! change no value: those warm the caches, disturb a run, and read memory at its end.

mod code;
mod placement;
mod thread;
mod values;

use std::sync::{Mutex, MutexGuard, PoisonError};

use cohesim_models::{
    Arrivals, FinalState, Incomplete, Location, Test, Type, Update, Value, earliest_lanes,
};
use cohesim_protocols::{OpClass, OpKind, Order, Protocol, Scope, Shape};
use itertools::Itertools;

pub use code::{Tag, ThreadCode};
pub use placement::{CuAddress, Placement};
pub use thread::{Entries, Pause, Readiness, ThreadInput, ThreadState};
pub use values::Values;

use crate::model::fabric::{Effect, Fabric, Op, value_of};
use crate::model::monitors::history;
use crate::report::Failure;

/// The news that an operation was performed or completed.
#[derive(Clone, Copy)]
pub struct Reply {
    pub op: Op,
    /// The value that the operation found if it is performed, and `None` if it is completed.
    pub found: Option<Value>,
}

impl Reply {
    #[inline]
    pub fn input(self) -> ThreadInput {
        match self.found {
            Some(value) => ThreadInput::Performed(self.op.tag, value),
            None => ThreadInput::Completed(self.op.tag),
        }
    }
}

pub struct GivenProgram {
    pub test: Test,
    /// By thread.
    pub code: Vec<ThreadCode>,
    /// The warp of each thread.
    pub warps: Vec<usize>,
    /// The thread of each warp, or `None` for a bystander.
    threads: Vec<Option<u8>>,
    words_per_line: usize,
    values: Mutex<Values>,
}

impl GivenProgram {
    /// The program, and a fabric that holds it with so many bystanders on each compute unit.
    pub fn new(
        protocol: &Protocol,
        test: &Test,
        placement: &Placement,
        bystanders: usize,
    ) -> Result<(Self, Fabric), Incomplete> {
        let shape = placement.shape(test.locations.len(), bystanders);
        if shape.cores > 0 && !protocol.has_cores() {
            return Err(Incomplete::Size(
                "a thread runs on a core, and the protocol has no machine `per core`",
            ));
        }
        let mut in_one_bank: Shape = shape;
        in_one_bank.banks = 1;
        let mut fabric = Fabric::new(protocol, shape)
            .or_else(|_| Fabric::new(protocol, in_one_bank))
            .or(Err(Incomplete::Size(
                "it needs more than 64 controllers, warps or locations",
            )))?;
        let homes = placement.homes.iter().cycle().take(shape.lines);
        fabric.homes = (homes.map(|[gpu, module]| gpu * shape.modules + module)).collect();
        let mut program = Self {
            test: test.clone(),
            code: Vec::new(),
            warps: Vec::new(),
            threads: vec![None; fabric.warps().len()],
            words_per_line: shape.words,
            values: Mutex::default(),
        };
        for thread in 0..test.threads.len() {
            let warp = placement.warp(thread, shape);
            let issue = protocol.issue_at(fabric.machine_id(fabric.l1_of(warp)));
            let code = ThreadCode::new(test, thread, issue, protocol.has_reductions())
                .ok_or(Incomplete::Size("a thread has more than 255 operations"))?;
            // Any of a thread's operations may be outstanding, and counted.
            fabric.count_limit += code.micro_ops.len() as u64;
            program.threads[warp] = Some(thread as u8);
            program.code.push(code);
            program.warps.push(warp);
        }
        for (index, cell) in test.locations.iter().enumerate() {
            let code = program.values().encode(cell.initial);
            fabric.preset(index / shape.words, index % shape.words, code);
        }
        Ok((program, fabric))
    }

    pub fn values(&self) -> MutexGuard<'_, Values> {
        self.values.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn threads(&self) -> std::ops::Range<usize> {
        0..self.code.len()
    }

    /// The thread that a warp runs, unless it is a bystander.
    #[inline]
    pub fn thread_on(&self, warp: impl Into<usize>) -> Option<usize> {
        self.threads[warp.into()].map(usize::from)
    }

    /// The location that an access names.
    pub fn location_of(&self, op: Op) -> Option<Location> {
        let first = usize::from(op.line) * self.words_per_line;
        (op.words != 0).then(|| Location(first + op.words.trailing_zeros() as usize))
    }

    fn op(
        &self,
        class: OpClass,
        location: Option<Location>,
        update: Option<(Update<Value>, Type)>,
    ) -> Op {
        Op {
            warp: 0,
            class,
            line: location.map_or(0, |it| (it.0 / self.words_per_line) as u8),
            words: location.map_or(0, |it| 1 << (it.0 % self.words_per_line)),
            value: update.map_or(0, |(update, ty)| self.values().encode_update(update, ty)),
            tag: 0,
        }
    }

    /// What a thread's micro-operation sends to the L1, if anything.
    pub fn request(&self, thread: usize, tag: Tag, update: Option<Update<Value>>) -> Option<Op> {
        let micro_op = &self.code[thread].micro_ops[usize::from(tag)];
        let update = update.map(|update| (update, micro_op.instruction.ty()));
        Some(Op {
            warp: self.warps[thread] as u8,
            tag,
            ..self.op(micro_op.class?, micro_op.instruction.location(), update)
        })
    }

    /// A bystander's load, as warp 0's.
    pub fn bystander_load(&self, location: Location) -> Op {
        self.op(OpClass::weak(OpKind::Load), Some(location), None)
    }

    /// A bystander's store of a location's initial value, and the release that keeps that store from
    /// racing with the test's own. Both are given as warp 0's.
    pub fn bystander_store(&self, location: Location) -> [Op; 2] {
        let cell = &self.test.locations[location.0];
        let same = (Update::Exchange(cell.initial), cell.ty);
        let release = OpClass::new(OpKind::Fence, Order::Release, Scope::Sys);
        [
            self.op(OpClass::weak(OpKind::Store), Some(location), Some(same)),
            self.op(release, None, None),
        ]
    }

    /// All that a bystander may issue.
    pub fn bystander_alphabet(&self) -> Vec<Op> {
        let locations = (0..self.test.locations.len()).map(Location);
        let stores = locations.clone().flat_map(|it| self.bystander_store(it));
        let loads = locations.map(|it| self.bystander_load(it));
        loads.chain(stores).unique().collect()
    }

    /// The code of the value that `op` writes over the one whose code is `old`.
    pub fn write(&self, op: Op, old: Option<u8>) -> u8 {
        let mut values = self.values();
        let new = values.updated(op.value, values.decode(old.unwrap_or(0)));
        values.encode(new)
    }

    pub fn reply(&self, effect: &Effect) -> Option<Reply> {
        match *effect {
            Effect::Send { .. } => None,
            Effect::Complete(op) => Some(Reply { op, found: None }),
            Effect::Perform { op, before, .. } => {
                let code = value_of(before, op.words.trailing_zeros() as usize);
                let found = Some(self.values().decode(code.unwrap_or(0)));
                Some(Reply { op, found })
            }
        }
    }

    pub fn apply(
        &self,
        thread: usize,
        state: &mut ThreadState,
        input: ThreadInput,
    ) -> Result<(), Failure> {
        state.apply(input, &self.code[thread])?;
        (state.record_marks(&self.code[thread]))
            .map_err(|(pc, failure)| history::at_mark(&self.test, thread, pc, failure))
    }

    /// The threads that go on if the paused `thread` resumes: none while it must wait for others, and
    /// in a lockstep warp all that take the next step together.
    pub fn resumed_with<'a>(
        &self,
        thread: usize,
        state_of: impl Fn(usize) -> &'a ThreadState,
    ) -> Vec<usize> {
        let pc = |other: usize| self.code[other].pc(state_of(other).next);
        let may_go_on = match state_of(thread).pause {
            None => false,
            Some(Pause::LoopBack) => true,
            Some(Pause::Barrier(barrier)) => {
                let mut arrivals = Arrivals::default();
                for other in self.threads() {
                    (state_of(other).arrivals.iter()).for_each(|&it| arrivals.arrive(other, it));
                }
                arrivals.is_open(&self.test, thread, barrier, pc)
            }
            Some(Pause::Lockstep) => {
                let mut paused = Vec::new();
                for lane in self.test.lanes(thread) {
                    match state_of(lane).fetch_readiness(&self.code[lane]) {
                        Readiness::Paused(Pause::Lockstep) => paused.push(lane),
                        Readiness::Finished => {}
                        _ => return Vec::new(),
                    }
                }
                let ranked = paused
                    .iter()
                    .map(|&lane| (lane, self.test.threads[lane].rank(pc(lane))));
                let earliest = earliest_lanes(ranked).collect_vec();
                // The first lane speaks for all, so that their step is one move.
                return match earliest.first() == Some(&thread) {
                    true => earliest,
                    false => Vec::new(),
                };
            }
        };
        Vec::from_iter(may_go_on.then_some(thread))
    }

    /// The end of a run in which every thread has finished, and what the threads' histories of
    /// transactions show to be wrong with it.
    pub fn final_state(
        &self,
        threads: &[&ThreadState],
        memory: Vec<Value>,
    ) -> Result<(FinalState, Option<Failure>), Incomplete> {
        let registers = threads.iter().map(|it| it.registers()).collect();
        let mut end = self.test.final_state(registers, memory);
        let histories = threads.iter().map(|it| &it.history).collect_vec();
        let failures = history::judge(&self.test, &histories, &mut end)?;
        Ok((end, failures.into_iter().next()))
    }
}
