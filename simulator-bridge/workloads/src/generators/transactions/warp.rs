//! SIMT execution of transactions, one to a thread. The threads run in lockstep as the checker
//! defines it: those that are earliest in the text take their next step together.

use std::sync::atomic::{AtomicU64, Ordering};

use cohesim_models::{Instruction as Op, Mark, Register, earliest_lanes};
use cohesim_protocols::OpKind;

use super::code::{TransactionCode, update};
use super::data_structure::{DataStructure, Transaction};
use crate::builder::random_backoff;
use crate::stream::{
    Counts, Distribution, Emitter, Error, Flow, Instruction, Target, Update, WarpState,
};

/// Exponential back-off: a warp's pause doubles with each retry in a row, at most this many times.
const MOST_DOUBLINGS: u32 = 8;
/// After this many retries for each warp, with no commit anywhere, the run is given up.
const RETRY_LIMIT: u64 = 10_000;

/// What all the warps of a run have in common.
pub(super) struct Run {
    pub code: TransactionCode,
    pub structure: DataStructure,
    pub target: Target,
    /// The threads on each CU.
    pub threads: u64,
    pub backoff: u64,
    pub relay: u32,
    pub counts: Counts,

    pub retries_without_commit: AtomicU64,
}

struct Lane {
    thread_state: cohesim_models::Cursor,
    transaction: Transaction,
    /// The number of the lane's next transaction.
    next: u64,
}

/// A thread's part in the last instruction.
struct LaneAccess {
    lane: usize,
    /// The register that takes its result, and the request that brings it.
    result: Option<(Register, usize)>,
    /// What the threads before it do to the same word.
    earlier: Update,
}

#[derive(Default)]
pub(super) struct TransactionWarp {
    lanes: Vec<Lane>,
    /// For each lane, the position in the text at which it waits.
    ranks: Vec<u32>,
    accesses: Vec<LaneAccess>,
    requests: Vec<(u64, Update)>,
    /// Retries since the warp's last commit.
    retries: u32,
    commits: u64,
    aborts: u64,
}

impl Run {
    fn is_remote(&self, address: u64, block: u64) -> bool {
        let data = self.code.data;
        let offset = address.saturating_sub(data.address);
        let owner = Distribution::Split.gpu_of(offset, data.bytes, &self.target);
        owner != Some((block / u64::from(self.target.cus)) as u32)
    }
}

impl TransactionWarp {
    /// Transactions are dealt to the CUs in turn, so that even a few are spread over the system.
    pub fn new(run: &Run, state: &WarpState) -> Self {
        let width = u64::from(run.target.lanes);
        let first = u64::from(state.warp) * width;
        let lanes = (first..run.threads.min(first + width)).map(|thread| Lane {
            thread_state: cohesim_models::Cursor::new(&run.code.paths[0].thread),
            transaction: Transaction::default(),
            next: thread * run.target.total_cus() + state.block,
        });
        let lanes: Vec<Lane> = lanes.collect();
        Self {
            ranks: vec![TransactionCode::END; lanes.len()],
            lanes,
            ..Self::default()
        }
    }

    /// Takes the results of the last instruction, and emits the next.
    pub fn step(&mut self, run: &Run, state: &WarpState, out: &mut Emitter) -> Result<Flow, Error> {
        let mut longest = 0;
        while let Some(access) = self.accesses.pop() {
            if let Some((to, request)) = access.result {
                let value = access.earlier.apply(state.results[request]);
                self.lanes[access.lane].thread_state.registers[to.0] = value.into();
            }
            longest = longest.max(self.run_to_stop(run, access.lane)?);
        }
        out.compute(longest);
        match self.ranks.iter().all(|&it| it == TransactionCode::END) {
            true => Ok(self.start_round(run)),
            false => self.issue(run, state, out),
        }
    }

    /// Gives each thread its next transaction, once all have finished their last.
    fn start_round(&mut self, run: &Run) -> Flow {
        (run.counts).add("commits", std::mem::take(&mut self.commits));
        (run.counts).add("aborts", std::mem::take(&mut self.aborts));
        let lanes = self.lanes.iter_mut().enumerate();
        for (index, lane) in lanes.filter(|(_, lane)| lane.next < run.structure.transactions) {
            lane.transaction = run.structure.transaction(lane.next, run.code.locks);
            lane.next += run.threads * run.target.total_cus();
            let path = &run.code.paths[lane.transaction.path];
            let registers = &mut lane.thread_state.registers;
            registers.clear();
            registers.resize(path.thread.registers.len(), 0);
            registers[path.argument] = lane.transaction.argument.into();
            lane.thread_state.pc = 0;
            self.accesses.push(LaneAccess::of(index));
        }
        Flow::more_if(!self.accesses.is_empty())
    }

    /// Runs a lane until it must wait for its warp, and returns the count of ALU instructions.
    fn run_to_stop(&mut self, run: &Run, lane: usize) -> Result<u32, Error> {
        let path = &run.code.paths[self.lanes[lane].transaction.path];
        let state = &mut self.lanes[lane].thread_state;
        let mut count = 0;
        loop {
            if let Some(rank) = path.stops[state.pc] {
                self.ranks[lane] = rank;
                return Ok(count);
            }
            match state.step(&path.thread) {
                Some(Op::Mark(Mark::Commit)) => {
                    (self.commits, self.retries) = (self.commits + 1, 0);
                    run.retries_without_commit.store(0, Ordering::Relaxed);
                }
                Some(Op::Mark(Mark::Abort)) => self.aborts += 1,
                Some(Op::Mark(Mark::Assert(how, left, right))) if !how.holds(left, right) => {
                    let source = path.thread.provenance.get(state.pc - 1);
                    let source = source.map(|it| it.origin.to_string()).unwrap_or_default();
                    return Err(Error::Transactions(format!(
                        "the assertion at {source} fails, on {left} and {right}"
                    )));
                }
                Some(Op::Mark(_)) => {}
                _ => count += 1,
            }
        }
    }

    /// Emits the next instruction of the earliest lanes. Finished lanes rank last, and so wait.
    fn issue(&mut self, run: &Run, state: &WarpState, out: &mut Emitter) -> Result<Flow, Error> {
        let (mut class, mut loops_back) = (None, false);
        self.requests.clear();
        for index in earliest_lanes(self.ranks.iter().copied().enumerate()) {
            let lane = &mut self.lanes[index];
            let thread = &run.code.paths[lane.transaction.path].thread;
            let pc = lane.thread_state.pc;
            let Some(op) = lane.thread_state.step(thread) else {
                continue;
            };
            (class, loops_back) = (op.operation(), loops_back || lane.thread_state.pc <= pc);
            let mut access = LaneAccess::of(index);
            if let (Some(location), Some(update)) = (op.location(), update(op)) {
                let address = run.code.address(location, &lane.transaction);
                let line_bytes = run.target.line_bytes.into();
                let Some((request, earlier)) =
                    coalesce(&mut self.requests, (address, update), line_bytes)
                else {
                    // The lane is still the earliest, so its access goes in the next instruction.
                    lane.thread_state.pc = pc;
                    continue;
                };
                (access.result, access.earlier) = (op.output().map(|to| (to, request)), earlier);
            }
            self.accesses.push(access);
        }
        match class {
            Some((OpKind::Fence, order, scope)) => {
                _ = out.push(Instruction::Fence { order, scope })
            }
            Some(class) => {
                let mut addresses = self.requests.iter().map(|request| request.0);
                if run.relay > 0 && addresses.any(|it| run.is_remote(it, state.block)) {
                    out.push(Instruction::Idle(run.relay));
                }
                out.tracked_words(class, &self.requests);
            }
            None if loops_back => self.back_off(run, state, out.compute(1))?,
            None => _ = out.compute(1),
        }
        Ok(Flow::More)
    }

    /// Pauses before a retry, unless the warp has just committed. Fails a run that never commits.
    fn back_off(&mut self, run: &Run, state: &WarpState, out: &mut Emitter) -> Result<(), Error> {
        if let Some(doublings) = self.retries.checked_sub(1) {
            let mean = run.backoff << doublings.min(MOST_DOUBLINGS);
            let warp = state.block << 16 | u64::from(state.warp);
            out.push(random_backoff([warp, state.iteration], mean));
        }
        self.retries = self.retries.saturating_add(1);
        let most =
            RETRY_LIMIT * run.target.total_cus() * run.threads.div_ceil(run.target.lanes.into());
        match run.retries_without_commit.fetch_add(1, Ordering::Relaxed) < most {
            true => Ok(()),
            false => Err(Error::Transactions(format!(
                "no transaction has committed in {most} retries"
            ))),
        }
    }
}

impl LaneAccess {
    fn of(lane: usize) -> Self {
        Self {
            lane,
            result: None,
            earlier: Update::Keep,
        }
    }
}

/// Adds a thread's access to an instruction. Returns the index of its request, and the update that
/// the request had before. A line has one request, for one word, so an access that cannot be merged
/// into it gives `None`.
fn coalesce(
    requests: &mut Vec<(u64, Update)>,
    (address, update): (u64, Update),
    line_bytes: u64,
) -> Option<(usize, Update)> {
    let Some(index) = requests.iter().position(|it| it.0 ^ address < line_bytes) else {
        requests.push((address, update));
        return Some((requests.len() - 1, Update::Keep));
    };
    let (word, earlier) = requests[index];
    requests[index].1 = match (earlier, update) {
        _ if word != address => return None,
        (Update::Add(sum), Update::Add(more)) => Update::Add(sum.wrapping_add(more)),
        // Every other update is idempotent.
        _ if earlier == update => update,
        _ => return None,
    };
    Some((index, earlier))
}
