//! One process's partition of the states, and the two phases of its rounds: expanding and storing.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use itertools::Itertools;

use super::frontier::Frontier;
use super::thread_pool::{each, try_each};
use super::worker::{LevelTotals, Worker};
use crate::engines::bfs::shared::SharedTables;
use crate::engines::bfs::store::{Shard, StateHandle};
use crate::engines::bfs::tables::groups::Code;
use crate::settings::Halt;

/// States for each thread in a round: few enough that their successors stay in cache, and with
/// several threads or processes enough to pay for the barrier.
const ROUND_ALONE: usize = 512;
const ROUND_TOGETHER: usize = 16384;
/// Where states are long and have many moves, a thread takes as many as make about this many words.
const MOST_WORDS_MADE: usize = 1 << 21;
/// The words of successors that a thread routes to their owners at a time.
const ROUTED_AT_ONCE: usize = 2048;

/// What a worker does with one stored state. It gives `None` if the state that the worker has loaded
/// needs a missing table entry, and is called again once that is made.
pub type Visit<'v, T> =
    &'v (dyn Fn(&mut Worker, &SharedTables<'_>, &[Shard], StateHandle) -> Option<T> + Sync);

/// A shard and a worker for each thread, and the tables that they share.
pub struct LocalStates<'s> {
    pub shared: SharedTables<'s>,
    pub shards: Vec<Shard>,
    pub workers: Vec<Worker>,
    frontier: Frontier,
}

impl<'s> LocalStates<'s> {
    pub fn new(shared: SharedTables<'s>, is_compact: bool) -> Result<Self, Halt> {
        let threads = 0..shared.partition.shards;
        let shard = |_| Shard::new(&shared.layout, is_compact);
        Ok(Self {
            shards: threads.clone().map(shard).try_collect()?,
            workers: threads.map(|_| Worker::new(&shared)).collect(),
            frontier: Frontier::default(),
            shared,
        })
    }

    pub fn states(&self) -> u64 {
        self.shards.iter().map(|shard| shard.len() as u64).sum()
    }

    /// Makes candidates of representatives, which are given as their codes, end to end.
    pub fn add_candidates(&mut self, states: &[Code]) -> Result<(), Halt> {
        self.widen_keys()?;
        for codes in states.chunks_exact(self.shared.groups.all.len()) {
            (self.shared).push_candidate(codes, &mut self.workers[0].candidates);
        }
        Ok(())
    }

    /// Visits the next states of the frontier, and says whether any are left.
    pub fn run_round(&mut self, visit: Visit<()>) -> Result<bool, Halt> {
        let (shared, shards, frontier) = (&self.shared, &self.shards, &self.frontier);
        let size = match (shared.partition.processes, self.workers.len()) {
            (1, 1) => ROUND_ALONE,
            _ => ROUND_TOGETHER,
        };
        // A state has about a successor for each action.
        let each_makes = shared.tables.system.actions.len() * shared.layout.stride();
        let size = size.min(MOST_WORDS_MADE.div_ceil(each_makes));
        // The first thread to finish stops the others, so that it does not wait for them.
        let is_over = AtomicBool::new(false);
        each(&mut self.workers, frontier.len(), &|(thread, worker)| {
            for at in frontier.ranges[thread].clone().take(size) {
                let (before, handle) = (worker.candidates.len(), frontier.handle(thread, at));
                worker.taken += 1;
                if visit(worker, shared, shards, handle).is_none() {
                    worker.candidates.truncate(before);
                    worker.postponed.push(handle);
                } else if worker.candidates.len() >= ROUTED_AT_ONCE {
                    worker.route_candidates(shared);
                    if is_over.load(Relaxed) {
                        break;
                    }
                }
            }
            is_over.store(true, Relaxed);
            worker.route_candidates(shared);
        });
        for thread in 0..self.workers.len() {
            self.frontier.ranges[thread].start += std::mem::take(&mut self.workers[thread].taken);
            for handle in std::mem::take(&mut self.workers[thread].postponed) {
                self.visit_filling_tables(visit, handle)?;
            }
        }
        self.frontier.steal_work();
        Ok(self.frontier.len() > 0)
    }

    fn visit_filling_tables(&mut self, visit: Visit<()>, handle: StateHandle) -> Result<(), Halt> {
        loop {
            let worker = &mut self.workers[0];
            let before = worker.candidates.len();
            if visit(worker, &self.shared, &self.shards, handle).is_some() {
                return Ok(());
            }
            worker.candidates.truncate(before);
            self.shared.prepare(&worker.codes);
            self.widen_keys()?;
        }
    }

    /// Moves the candidates from the workers' outboxes into the shards.
    pub fn store_candidates(&mut self) -> Result<(), Halt> {
        let (workers, shared, load) = (&self.workers, &self.shared, self.candidates());
        // All indexes grow in the same round, or the threads would wait for each in turn.
        let most = self.shards.iter().map(Shard::len).max().unwrap_or(0) + load / self.shards.len();
        // Each shard is paired with the positions of the states that it takes from each thread.
        let mut stored = (self.shards.iter_mut().map(|shard| (shard, Vec::new()))).collect_vec();
        try_each(&mut stored, load, &|index, (shard, positions)| {
            shard.reserve(most, shared)?;
            let outboxes = workers.iter().map(|worker| &worker.outboxes[index]);
            *positions = outboxes.map(|it| shard.insert(it, shared)).try_collect()?;
            Ok(())
        })?;
        if workers.len() > 1 {
            let positions = stored.into_iter().map(|(_, it)| it).collect_vec();
            let (shards, stride) = (&self.shards, shared.layout.stride());
            each(&mut self.workers, load, &|(thread, worker)| {
                let own = positions.iter().map(|all| all[thread].clone());
                let (discoveries, outboxes) = (&mut worker.discoveries, &worker.outboxes);
                // A constant lets the loop over a key's words be unrolled.
                match stride {
                    2 => discoveries.record(outboxes, 2, shards, own),
                    3 => discoveries.record(outboxes, 3, shards, own),
                    _ => discoveries.record(outboxes, stride, shards, own),
                }
            });
        }
        self.clear_outboxes();
        Ok(())
    }

    pub fn clear_outboxes(&mut self) {
        for worker in &mut self.workers {
            worker.outboxes.iter_mut().for_each(Vec::clear);
            worker.discoveries.owners.clear();
        }
    }

    /// Makes the level that is being filled the frontier. Gives its size and the workers' totals.
    pub fn close_level(&mut self, depth: usize) -> (u64, LevelTotals) {
        let size: usize = self.shards.iter_mut().map(Shard::close_level).sum();
        self.frontier = match self.workers.len() {
            1 => Frontier::by_shard(&self.shards, depth),
            _ => Frontier::in_order(self.workers.iter_mut().map(|it| &mut it.discoveries)),
        };
        let mut sum = LevelTotals::default();
        for worker in &mut self.workers {
            let totals = std::mem::take(&mut worker.totals);
            sum.transitions += totals.transitions;
            sum.failure = sum.failure.into_iter().chain(totals.failure).min();
        }
        (size as u64, sum)
    }

    /// Makes a complete level the frontier again.
    pub fn revisit_level(&mut self, depth: usize) -> Result<(), Halt> {
        (self.shards.iter_mut()).try_for_each(|shard| shard.reload(depth))?;
        self.frontier = Frontier::by_shard(&self.shards, depth);
        Ok(())
    }

    /// Must follow any interning: widens the fields of keys that codes have outgrown.
    pub fn widen_keys(&mut self) -> Result<(), Halt> {
        if !self.shared.successors.fits_32_bits(&self.shared.tables) {
            return Err(Halt::Refused);
        }
        let Some(new) = self.shared.catch_up() else {
            return Ok(());
        };
        let (old, load) = (&self.shared.layout, self.states() as usize / 64);
        try_each(&mut self.shards, load, &|_, shard| shard.repack(&new))?;
        each(&mut self.workers, load, &|(_, worker)| {
            worker.recent.clear();
            for candidates in worker.outboxes.iter_mut().chain([&mut worker.candidates]) {
                old.convert(&new, candidates);
            }
        });
        self.shared.repack(new);
        Ok(())
    }

    fn candidates(&self) -> usize {
        let outboxes = self.workers.iter().flat_map(|worker| &worker.outboxes);
        outboxes.map(Vec::len).sum::<usize>() / self.shared.layout.stride()
    }

    /// The memory of the shards, once they have room for `more` states between them.
    fn stored_bytes(&self, more: usize) -> usize {
        let each = more.div_ceil(self.shards.len());
        self.shards.iter().map(|it| it.bytes_with(each)).sum()
    }

    /// The memory in use at the end of this round. A process gets about as many candidates as it makes.
    pub fn bytes(&self) -> usize {
        let workers: usize = self.workers.iter().map(Worker::bytes).sum();
        self.stored_bytes(self.candidates()) + self.shared.bytes() + self.frontier.bytes() + workers
    }

    pub fn log_memory(&self) {
        let shared = &self.shared;
        let codes = shared.groups.all.iter().map(|it| it.len()).collect_vec();
        let (key, stored, tables) = (shared.layout.bytes, self.stored_bytes(0), shared.bytes());
        tracing::debug!(?codes, key, stored, tables, "bytes");
    }
}
