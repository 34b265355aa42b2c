//! The operational model of sequential consistency: threads interleave on one memory.
//!
//! A transition is one thread's instruction at a stop, with the local instructions up to its next
//! stop. States are hash-consed part by part, so that a state is a short list of ids: one for each
//! thread, then the set of threads that may step, the arrivals at barriers, and each location's
//! value.

use std::hash::Hash;

use itertools::Itertools;

use super::arrivals::Arrivals;
use super::cursor::Cursor;
use super::lockstep::earliest_lanes;
use crate::test::{Barrier, FinalState, Instruction, Test, Thread, Value};

type Interner<T> = indexmap::IndexSet<T, foldhash::fast::RandomState>;

/// An instruction that a thread has just executed.
#[derive(Clone, Copy)]
pub struct Executed {
    /// The thread's index.
    pub thread: usize,
    /// The instruction's index.
    pub pc: usize,
    /// The instruction, with its inputs read.
    pub instruction: Instruction<Value>,
    /// For an access, the location's value before it and after it.
    pub values: Option<(Value, Value)>,
    /// Whether the thread jumped back.
    pub loops: bool,
}

/// Watches the runs of an [`ScMachine`], and may end one.
pub trait Monitor {
    /// What the monitor keeps of one thread. It is a part of the machine's state.
    type History: Clone + Default + Eq + Hash;
    /// Why a run ends early.
    type Error;

    /// Notes an instruction. `all` gives each thread's history from before this transition.
    fn executed<'h>(
        &mut self,
        executed: Executed,
        history: &mut Self::History,
        all: impl Iterator<Item = &'h Self::History>,
    ) -> Result<(), Self::Error>
    where
        Self::History: 'h;

    /// Vets a history before it becomes a part of a state.
    fn admit(&self, _history: &Self::History) -> Result<(), Self::Error> {
        Ok(())
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct ThreadState<H> {
    cursor: Cursor,
    /// The barrier that the thread has come to and not yet left.
    waiting: Option<Barrier<Value>>,
    history: H,
}

/// The transition system of a test on sequentially consistent memory.
pub struct ScMachine<'t, M: Monitor> {
    /// The monitor of every run.
    pub monitor: M,
    test: &'t Test,
    /// By thread and instruction, the live registers. The others are cleared, to merge states.
    live: Vec<Vec<Vec<bool>>>,
    threads: Interner<ThreadState<M::History>>,
    arrivals: Interner<Arrivals>,
    values: Interner<Value>,
}

impl<'t, M: Monitor> ScMachine<'t, M> {
    /// The machine of `test`, unless that has more threads than a word has bits.
    pub fn new(test: &'t Test, monitor: M) -> Option<Self> {
        let threads = 0..test.threads.len();
        (threads.len() <= u32::BITS as usize).then(|| Self {
            monitor,
            test,
            live: threads.map(|thread| test.live_registers(thread)).collect(),
            threads: Interner::default(),
            arrivals: Interner::from_iter([Arrivals::default()]),
            values: Interner::default(),
        })
    }

    /// The state in which each thread has run to its first stop.
    pub fn initial_state(&mut self) -> Result<Vec<u32>, M::Error> {
        let mut state = Vec::new();
        for (index, thread) in self.test.threads.iter().enumerate() {
            let start = ThreadState {
                cursor: Cursor::new(thread),
                waiting: None,
                history: M::History::default(),
            };
            state.push(self.run_to_stop(&[], index, start)?);
        }
        state.extend([0, 0]);
        for location in &self.test.locations {
            state.push(self.values.insert_full(location.initial).0 as u32);
        }
        (0..self.test.threads.len()).for_each(|thread| self.schedule_warp(&mut state, thread));
        Ok(state)
    }

    /// Whether `thread` can take a step.
    pub fn is_enabled(&self, state: &[u32], thread: usize) -> bool {
        let pc = |other| self.thread(state, other).cursor.pc;
        let is_open = |barrier| self.arrivals(state).is_open(self.test, thread, barrier, pc);
        self.scheduled(state) >> thread & 1 == 1
            && self.thread(state, thread).waiting.is_none_or(is_open)
    }

    /// Takes the step of an enabled thread. After an error the state has no meaning.
    pub fn step(&mut self, state: &mut [u32], index: usize) -> Result<(), M::Error> {
        let mut thread = self.thread(state, index).clone();
        let (count, pc) = (self.test.threads.len(), thread.cursor.pc);
        // A thread that waits at a barrier spends its step on leaving it.
        if thread.waiting.take().is_none()
            && let Some(instruction) = thread.cursor.step(&self.test.threads[index])
        {
            let values = instruction.location().map(|location| {
                let id = &mut state[count + 2 + location.0];
                self.access(id, instruction, &mut thread.cursor)
            });
            if let Instruction::Barrier(barrier) = instruction {
                let mut arrivals = self.arrivals(state).clone();
                arrivals.arrive(index, barrier);
                state[count + 1] = self.arrivals.insert_full(arrivals).0 as u32;
                thread.waiting = barrier.waits.then_some(barrier);
            }
            let loops = thread.cursor.pc <= pc;
            let executed = Executed {
                thread: index,
                pc,
                instruction,
                values,
                loops,
            };
            self.notify(&state[..count], executed, &mut thread.history)?;
        }
        state[index] = self.run_to_stop(&state[..count], index, thread)?;
        state[count] &= !(1 << index);
        self.schedule_warp(state, index);
        Ok(())
    }

    /// Whether every thread has finished.
    pub fn is_final(&self, state: &[u32]) -> bool {
        self.scheduled(state) == 0
    }

    /// The registers and the memory of a state.
    pub fn final_state(&self, state: &[u32]) -> FinalState {
        let threads = (0..self.test.threads.len()).map(|index| self.thread(state, index));
        let memory = self.memory(state).iter();
        self.test.final_state(
            threads.map(|it| it.cursor.registers.clone()).collect(),
            memory.map(|&id| self.values[id as usize]).collect(),
        )
    }

    /// The monitor's history of `thread`.
    pub fn history(&self, state: &[u32], thread: usize) -> &M::History {
        &self.thread(state, thread).history
    }

    /// The ids of the locations' values, which are equal exactly if the values are.
    pub fn memory<'s>(&self, state: &'s [u32]) -> &'s [u32] {
        &state[self.test.threads.len() + 2..]
    }

    /// A generous estimate of the memory that the interned parts take.
    pub fn bytes(&self) -> usize {
        1000 * self.threads.len()
    }

    pub(crate) fn arrivals(&self, state: &[u32]) -> &Arrivals {
        &self.arrivals[state[self.test.threads.len() + 1] as usize]
    }

    fn thread(&self, state: &[u32], index: usize) -> &ThreadState<M::History> {
        &self.threads[state[index] as usize]
    }

    /// The threads that the lockstep rule lets step, a bit each.
    fn scheduled(&self, state: &[u32]) -> u32 {
        state[self.test.threads.len()]
    }

    /// Schedules the earliest lanes of the warp of `thread`, unless one of its lanes is yet to
    /// step.
    fn schedule_warp(&self, state: &mut [u32], thread: usize) {
        let (lanes, scheduled) = (self.test.lanes(thread), self.scheduled(state));
        if lanes.clone().all(|lane| scheduled >> lane & 1 == 0) {
            let stopped = lanes.filter_map(|lane| {
                let (code, thread) = (&self.test.threads[lane], self.thread(state, lane));
                is_at_stop(code, thread).then(|| (lane, code.rank(thread.cursor.pc)))
            });
            let next = earliest_lanes(stopped).fold(scheduled, |set, lane| set | 1 << lane);
            state[self.test.threads.len()] = next;
        }
    }

    /// Carries out an access to the location whose value's id is `id`. Gives both its values.
    fn access(
        &mut self,
        id: &mut u32,
        instruction: Instruction<Value>,
        cursor: &mut Cursor,
    ) -> (Value, Value) {
        let old = self.values[*id as usize];
        let new = match instruction {
            Instruction::Store { value, .. } => value,
            Instruction::Atomic { update, ty, .. } => update.apply(ty, old),
            _ => old,
        };
        *id = self.values.insert_full(new).0 as u32;
        if let Some(to) = instruction.output() {
            cursor.registers[to.0] = instruction.ty().cast(old);
        }
        (old, new)
    }

    /// Runs a thread's local instructions, and gives the id of the state that it stops in.
    fn run_to_stop(
        &mut self,
        ids: &[u32],
        index: usize,
        mut thread: ThreadState<M::History>,
    ) -> Result<u32, M::Error> {
        let code = &self.test.threads[index];
        while !is_at_stop(code, &thread)
            && let (pc, Some(instruction)) = (thread.cursor.pc, thread.cursor.step(code))
        {
            let executed = Executed {
                thread: index,
                pc,
                instruction,
                values: None,
                loops: false,
            };
            self.notify(ids, executed, &mut thread.history)?;
        }
        self.monitor.admit(&thread.history)?;
        let Cursor { pc, registers } = &mut thread.cursor;
        for dead in self.live[index][*pc].iter().positions(|live| !live) {
            registers[dead] = 0;
        }
        Ok(self.threads.insert_full(thread).0 as u32)
    }

    fn notify(
        &mut self,
        ids: &[u32],
        executed: Executed,
        history: &mut M::History,
    ) -> Result<(), M::Error> {
        let all = ids.iter().map(|&id| &self.threads[id as usize].history);
        self.monitor.executed(executed, history, all)
    }
}

/// Whether others can see a thread's next step: at a lockstep stop, or into or out of a barrier.
fn is_at_stop<H>(code: &Thread, thread: &ThreadState<H>) -> bool {
    let pc = thread.cursor.pc;
    code.stops_at(pc)
        || thread.waiting.is_some()
        || matches!(code.code.get(pc), Some(Instruction::Barrier(_)))
}
