//! A warp: its state, and the interface through which its caller runs it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use super::block::Block;
use super::calls::Thread;
use super::change::Change;
use super::event::{Event, LineRequest, Work};
use super::executor::Executor;
use super::global::Global;
use super::launch::Running;
use super::paths::Paths;
use super::progress::Progress;
use crate::arithmetic::{LANES, Lanes};
use crate::cost::UNITS;
use crate::error::Fault;
use crate::program::FRAME;

/// When a register's value can be used.
#[derive(Clone, Copy, Default)]
pub(super) struct Readiness {
    pub cycle: u64,
    /// The number of the latest global load that writes it, from 1.
    pub load: u64,
}

#[derive(Default)]
pub(super) struct State {
    pub block: u64,
    pub index: u32,
    pub cu: u32,
    pub registers: Vec<Lanes>,
    pub readiness: Vec<Readiness>,
    /// The cycle in which the next instruction can issue.
    pub clock: u64,
    /// The cycle in which each unit can take the warp's next instruction.
    pub units: [u64; UNITS],
    pub paths: Paths,
    /// The call stack and the local memory of each lane, if the kernel needs them.
    pub threads: Vec<Thread>,
    pub global: Global,
    pub progress: Progress,
    /// The barrier at which the warp waits, and how often that had opened before.
    pub barrier: Option<(usize, u64)>,
    /// An event that must come before the warp runs on.
    pub deferred: Option<Event>,
    /// The path for whose release to shared memory a fence has been issued.
    pub fenced: Option<(u32, u32)>,
    /// Whether a fence or an acquire may be in flight, which shared accesses must not pass.
    pub must_drain: bool,
    /// The site of the instruction that the warp is at.
    pub site: u32,
    pub instructions: u64,
}

/// A slot in which warps run, one after another, so that its storage is reused.
#[derive(Default)]
pub struct Warp {
    owner: Option<(Arc<Running>, Arc<Mutex<Block>>)>,
    state: State,
}

impl Warp {
    /// Starts warp `index` of a block, on a CU.
    pub fn start(&mut self, running: &Arc<Running>, block: u64, index: u32, cu: u32) {
        let (launch, state) = (&running.launch, &mut self.state);
        let (program, threads) = (&*launch.program, (launch.threads() - 32 * index).min(32));
        (state.block, state.index, state.cu) = (block, index, cu);
        state
            .registers
            .resize(program.registers as usize, [0; LANES]);
        state.registers[FRAME as usize] = [0; LANES];
        state.readiness.clear();
        state
            .readiness
            .resize(program.registers as usize, Readiness::default());
        state
            .paths
            .reset(program.entry.start, u32::MAX >> (32 - threads));
        if program.entry.frame_bytes > 0 || !state.threads.is_empty() {
            state.threads.resize_with(LANES, Thread::default);
            state
                .threads
                .iter_mut()
                .for_each(|it| it.reset(program.entry.frame_bytes));
        }
        state.global.reset();
        state.units = [0; UNITS];
        state.progress = Progress::default();
        (state.clock, state.must_drain, state.instructions) = (0, false, 0);
        (state.barrier, state.deferred, state.fenced) = (None, None, None);
        self.owner = Some((Arc::clone(running), running.join(block)));
    }

    /// Runs from cycle `now` until the next event.
    pub fn run(&mut self, now: u64) -> Result<(Work, Event), Box<Fault>> {
        let Some((running, block)) = &self.owner else {
            return Ok((Work::default(), Event::Exit));
        };
        let mut block = block.lock().unwrap_or_else(PoisonError::into_inner);
        let (work, event) = Executor::new(&running.launch, &mut block, &mut self.state).run(now)?;
        if event == Event::Exit {
            running.instructions.fetch_add(
                std::mem::take(&mut self.state.instructions),
                Ordering::Relaxed,
            );
        }
        Ok((work, event))
    }

    /// The lines of the latest access.
    pub fn requests(&self) -> &[LineRequest] {
        &self.state.global.requests
    }

    /// What the latest access does to one of its lines, unless it is a load.
    pub fn change(&self, request: usize) -> Option<&Change> {
        self.state.global.changes.get(request)
    }

    /// Gives a load or an atomic the words that one of its requests found, before any change.
    pub fn deliver(&mut self, ticket: u32, request: usize, line: &[u32]) {
        if let Some((running, _)) = &self.owner {
            let State {
                global, registers, ..
            } = &mut self.state;
            global.deliver(&running.launch.program, registers, (ticket, request), line);
        }
    }

    /// The index in [`crate::Program::sites`] of the instruction of the latest event.
    pub fn site(&self) -> u32 {
        self.state.site
    }

    /// Whether the warp's latest access may be part of a spin, and so no sign that it is getting further.
    pub fn may_spin(&self) -> bool {
        self.state.progress.may_spin
    }

    /// Makes the warp remember its states from here on, or stop doing so.
    pub fn watch(&mut self, is_watched: bool) {
        let progress = &mut self.state.progress;
        (progress.seen, progress.repeats) = (is_watched.then(Default::default), false);
    }

    /// Whether a watched warp may get further while memory stays as it is. It cannot if it has
    /// ended, waits at a barrier that has not opened, or has come back to an earlier state.
    pub fn may_get_further(&self) -> bool {
        let Some((_, block)) = &self.owner else {
            return false;
        };
        let (block, state) = (
            block.lock().unwrap_or_else(PoisonError::into_inner),
            &self.state,
        );
        let is_held = state
            .barrier
            .is_some_and(|(id, openings)| block.barriers[id].openings == openings);
        state.paths.live != 0 && !is_held && !state.progress.repeats
    }

    /// Where the warp is and what it waits for, unless it has ended. The second text is an example,
    /// with the address, which differs between warps that wait alike.
    pub fn describe_wait(&self) -> Option<[String; 2]> {
        let (running, _) = self.owner.as_ref().filter(|_| self.state.paths.live != 0)?;
        Some(self.state.describe_wait(&running.launch))
    }
}
