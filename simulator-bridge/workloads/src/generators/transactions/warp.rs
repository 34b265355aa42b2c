//! A warp whose threads each run a transaction, in lockstep as the checker defines it: those that
//! are earliest in the text take their next step together.

use std::sync::atomic::{AtomicU64, Ordering};

use cohesim_models::{Instruction as Op, Mark, Register};
use cohesim_protocols::{OpKind, Order, Scope};

use super::program::{Program, update};
use super::store::{Job, Store};
use crate::generators::random::draw;
use crate::warp::{Cursor, Flow};
use crate::{Access, Counts, Distribution, Error, Instruction, Target, Update, emitter::Emitter};

/// A warp's pause doubles with each retry in a row, this many times at most.
const DOUBLINGS: u32 = 8;
/// After this many retries for each warp, with no commit anywhere, the run is given up.
const PATIENCE: u64 = 10_000;

/// What all the warps of a run have in common.
pub(super) struct Shared {
    pub program: Program,
    pub store: Store,
    pub target: Target,
    /// On each CU.
    pub threads: u64,
    pub backoff: u64,
    pub relay: u32,
    pub counts: Counts,
    /// Retries since the last commit.
    pub fruitless: AtomicU64,
}

struct Lane {
    cursor: cohesim_models::Cursor,
    job: Job,
    /// The number of its next transaction.
    next: u64,
}

/// A thread's part in the last instruction.
struct Share {
    lane: usize,
    /// Where its result goes, and which request brings that.
    result: Option<(Register, usize)>,
    /// What the threads before it do to the same word.
    earlier: Update,
}

pub(super) struct Lanes {
    lanes: Vec<Lane>,
    /// By lane, the rank of the stop that it is at.
    ranks: Vec<u32>,
    shares: Vec<Share>,
    requests: Vec<(u64, Update)>,
    /// Since the warp's last commit.
    retries: u32,
    commits: u64,
    aborts: u64,
}

impl Shared {
    fn cus(&self) -> u64 {
        u64::from(self.target.gpus * self.target.cus)
    }

    fn is_remote(&self, address: u64, block: u64) -> bool {
        let data = self.program.data;
        let owner = Distribution::Split.gpu_of(
            address.saturating_sub(data.address),
            data.bytes,
            &self.target,
        );
        owner != Some((block / u64::from(self.target.cus)) as u32)
    }
}

impl Lanes {
    /// Transactions are dealt round the CUs first, so that a few are spread over all.
    pub fn new(shared: &Shared, cursor: &Cursor) -> Self {
        let width = u64::from(shared.target.lanes);
        let first = u64::from(cursor.warp) * width;
        let lanes = (first..shared.threads.min(first + width)).map(|thread| Lane {
            cursor: cohesim_models::Cursor::new(&shared.program.columns[0].thread),
            job: Job::default(),
            next: thread * shared.cus() + cursor.block,
        });
        let lanes: Vec<Lane> = lanes.collect();
        Self {
            ranks: vec![Program::END; lanes.len()],
            lanes,
            shares: Vec::new(),
            requests: Vec::new(),
            retries: 0,
            commits: 0,
            aborts: 0,
        }
    }

    /// Takes the results of the last instruction, and emits the next.
    pub fn step(
        &mut self,
        shared: &Shared,
        cursor: &Cursor,
        out: &mut Emitter,
    ) -> Result<Flow, Error> {
        let mut longest = 0;
        while let Some(share) = self.shares.pop() {
            if let Some((to, request)) = share.result {
                let value = share.earlier.apply(cursor.results[request]);
                self.lanes[share.lane].cursor.registers[to.0] = value.into();
            }
            longest = longest.max(self.run_to_stop(shared, share.lane)?);
        }
        out.compute(longest);
        match self.ranks.iter().copied().min() {
            Some(rank) if rank != Program::END => self.issue(shared, rank, cursor, out),
            _ => Ok(self.start_round(shared)),
        }
    }

    /// Gives each thread its next transaction, once all have finished their last.
    fn start_round(&mut self, shared: &Shared) -> Flow {
        (shared.counts).add("commits", std::mem::take(&mut self.commits));
        (shared.counts).add("aborts", std::mem::take(&mut self.aborts));
        let lanes = self.lanes.iter_mut().enumerate();
        for (index, lane) in lanes.filter(|(_, lane)| lane.next < shared.store.transactions) {
            lane.job = shared.store.job(lane.next, shared.program.locks);
            lane.next += shared.threads * shared.cus();
            let column = &shared.program.columns[lane.job.column];
            let registers = &mut lane.cursor.registers;
            registers.clear();
            registers.resize(column.thread.registers.len(), 0);
            registers[column.argument] = lane.job.argument.into();
            lane.cursor.pc = 0;
            self.shares.push(Share::of(index));
        }
        Flow::more_if(!self.shares.is_empty())
    }

    /// Gives how many ALU instructions that took.
    fn run_to_stop(&mut self, shared: &Shared, lane: usize) -> Result<u32, Error> {
        let Lane { cursor, job, .. } = &mut self.lanes[lane];
        let column = &shared.program.columns[job.column];
        let mut count = 0;
        loop {
            if let Some(rank) = column.stops[cursor.pc] {
                self.ranks[lane] = rank;
                return Ok(count);
            }
            match cursor.step(&column.thread) {
                Some(Op::Mark(Mark::Commit)) => {
                    (self.commits, self.retries) = (self.commits + 1, 0);
                    shared.fruitless.store(0, Ordering::Relaxed);
                }
                Some(Op::Mark(Mark::Abort)) => self.aborts += 1,

                Some(Op::Mark(Mark::Assert(how, left, right))) if !how.holds(left, right) => {
                    let source = column.thread.origin(cursor.pc - 1).0.unwrap_or_default();
                    return Err(Error::Transactions(format!(
                        "the assertion at {source} fails, on {left} and {right}"
                    )));
                }
                Some(Op::Mark(_)) => {}
                _ => count += 1,
            }
        }
    }

    fn issue(
        &mut self,
        shared: &Shared,
        rank: u32,
        cursor: &Cursor,
        out: &mut Emitter,
    ) -> Result<Flow, Error> {
        let (mut class, mut turns) = (None, false);
        self.requests.clear();
        for index in 0..self.lanes.len() {
            if self.ranks[index] != rank {
                continue;
            }
            let lane = &mut self.lanes[index];
            let (pc, thread) = (
                lane.cursor.pc,
                &shared.program.columns[lane.job.column].thread,
            );
            let Some(op) = lane.cursor.step(thread) else {
                continue;
            };
            (class, turns) = (op.operation(), turns || lane.cursor.pc <= pc);
            let mut share = Share::of(index);
            if let (Some(location), Some(update)) = (op.location(), update(op)) {
                let address = shared.program.address(location, &lane.job);
                let line_bytes = shared.target.line_bytes.into();
                let Some((request, earlier)) =
                    join(&mut self.requests, (address, update), line_bytes)
                else {
                    // It is still the earliest, so it goes next.
                    lane.cursor.pc = pc;
                    continue;
                };
                (share.result, share.earlier) = (op.output().map(|to| (to, request)), earlier);
            }
            self.shares.push(share);
        }
        match class {
            Some((OpKind::Fence, order, scope)) => {
                _ = out.push(Instruction::Fence { order, scope })
            }
            Some(class) => {
                let mut addresses = self.requests.iter().map(|request| request.0);
                if shared.relay > 0 && addresses.any(|it| shared.is_remote(it, cursor.block)) {
                    out.push(Instruction::Idle(shared.relay));
                }
                emit(out, class, self.requests.iter().copied());
            }
            None if turns => self.back_off(shared, cursor, out.compute(1))?,
            None => _ = out.compute(1),
        }
        Ok(Flow::More)
    }

    /// A warp that has just committed tries again at once.
    fn back_off(
        &mut self,
        shared: &Shared,
        cursor: &Cursor,
        out: &mut Emitter,
    ) -> Result<(), Error> {
        if let Some(doublings) = self.retries.checked_sub(1) {
            let mean = shared.backoff << doublings.min(DOUBLINGS);
            let warp = cursor.block << 16 | u64::from(cursor.warp);
            out.push(Instruction::Idle(
                1 + draw([warp, cursor.turn], 2 * mean - 1) as u32,
            ));
        }
        self.retries = self.retries.saturating_add(1);
        let most = PATIENCE * shared.cus() * shared.threads.div_ceil(shared.target.lanes.into());
        match shared.fruitless.fetch_add(1, Ordering::Relaxed) < most {
            true => Ok(()),
            false => Err(Error::Transactions(format!(
                "no transaction has committed in {most} retries"
            ))),
        }
    }
}

impl Share {
    fn of(lane: usize) -> Self {
        Self {
            lane,
            result: None,
            earlier: Update::Keep,
        }
    }
}

/// Adds a thread's access to an instruction, and gives its request with what that did before. A
/// line has one request, for one word, so an access that cannot be merged into it is left out.
fn join(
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
        // Each of the others does nothing more when it is repeated.
        _ if earlier == update => update,
        _ => return None,
    };
    Some((index, earlier))
}

/// One tracked instruction, on words of different lines.
pub(super) fn emit(
    out: &mut Emitter,
    (kind, order, scope): (OpKind, Order, Scope),
    requests: impl Iterator<Item = (u64, Update)>,
) {
    out.updates.resize(out.requests.len(), Update::Keep);
    for (address, update) in requests {
        out.updates.push(update);
        out.span(address, 4);
    }
    out.push(Instruction::Memory(Access {
        kind,
        order,
        scope,
        tracked: true,
    }));
}
