//! Level-synchronous breadth-first search, with the states partitioned by hash.
//!
//! A level is expanded in rounds. Each thread expands some states, reading tables that nobody is
//! changing; then each stores the candidates that its shard owns. A state that needs a missing table
//! entry waits until the end of the round. So there are no locks, and how threads are scheduled
//! decides only the order within a level, on which no answer depends.
//!
//! Every process runs this same code, and they exchange candidates at the end of each round.

pub mod batch;
mod builders;
mod duplicate_filter;
mod exchange;
mod frontier;
mod local;
mod thread_pool;
mod worker;

pub use thread_pool::in_thread_pool;
pub use worker::Worker;

use super::shared::{Partition, SharedTables};
use super::store::{Shard, StateHandle};
use super::tables::expand::SafetyFailure;
use crate::distributed::communicator::Communicator;
use crate::model::system::System;
use crate::settings::{Halt, ResourceLimits};
use exchange::Exchange;
use local::{LocalStates, Visit};
use thread_pool::thread_count;

/// A failure, with the hash of the state that has it.
type FoundFailure = Option<(SafetyFailure, u64)>;

/// The levels that all processes have found together. Every method that returns a `Result` is
/// collective.
pub struct LevelSearch<'s, 'a> {
    pub local: LocalStates<'s>,
    exchange: Exchange,
    pub communicator: &'a Communicator,
    pub resources: ResourceLimits<'a>,
    /// How many states each complete level has, over all processes. The last is not yet expanded.
    pub sizes: Vec<u64>,
    /// The transitions that made the complete levels.
    pub transitions: u64,
    /// How many levels have been begun.
    pub depth: usize,
}

impl<'s, 'a> LevelSearch<'s, 'a> {
    pub fn new(
        system: &'s System,
        resources: ResourceLimits<'a>,
        communicator: &'a Communicator,
    ) -> Result<Self, Halt> {
        let partition = Partition {
            shards: thread_count(resources),
            processes: communicator.size(),
            here: communicator.index(),
        };
        let shared = SharedTables::new(system, resources.options.symmetry, partition);
        Ok(Self {
            local: LocalStates::new(shared, resources.options.hash_compaction)?,
            exchange: Exchange::new(partition.processes),
            communicator,
            resources,
            sizes: Vec::new(),
            transitions: 0,
            depth: 0,
        })
    }

    /// The states that all processes have stored.
    pub fn states(&self) -> u64 {
        self.local.states() + self.exchange.remote_states
    }

    pub fn is_finished(&self) -> bool {
        self.sizes.last() == Some(&0)
    }

    /// Makes the initial state the first level.
    pub fn start(&mut self) -> Result<(), Halt> {
        let initial = vec![0; self.local.shared.groups.all.len()];
        self.local.add_candidates(&initial)?;
        self.end_round(false)?;
        self.close_level().map(drop)
    }

    /// Makes the next level, and gives the failure with the shortest trace in the level that it
    /// expands. The whole level is expanded even after a failure, so that counts and the trace do not
    /// depend on the order of its states. Only a search that `ends_at_failure` may stop short, when
    /// it reaches the memory limit.
    pub fn expand_level(&mut self, ends_at_failure: bool) -> Result<FoundFailure, Halt> {
        self.depth += 1;
        tracing::debug!(self.depth, states = self.states(), "level");
        let expand: Visit<()> = &|worker, shared, shards, (shard, position)| {
            let hash = worker.load(shared, &shards[shard], position);
            let found = worker.expand(shared, false)?;
            let totals = &mut worker.totals;
            totals.transitions += found.transitions;
            if let Some(failure) = found.failure {
                totals.failure = totals.failure.into_iter().chain([(failure, hash)]).min();
            }
            Some(())
        };
        loop {
            let has_more = self.local.run_round(expand)?;
            match self.end_round(has_more) {
                Ok(true) => {}
                Ok(false) => return self.close_level(),
                Err(Halt::Memory(_)) if ends_at_failure && self.has_failure()? => {
                    return self.close_level();
                }
                Err(halt) => return Err(halt),
            }
        }
    }

    fn has_failure(&self) -> Result<bool, Halt> {
        let own = (self.local.workers.iter()).any(|worker| worker.totals.failure.is_some());
        Ok(self.communicator.all_gather(own)?.contains(&true))
    }

    /// Stores every candidate in its owner's shard, and says whether any process `has_more`.
    pub fn end_round(&mut self, has_more: bool) -> Result<bool, Halt> {
        self.local.workers[0].route_candidates(&self.local.shared);
        let polled = (self.resources).poll(self.states(), self.local.bytes() as u64);
        let has_more = polled.map(|()| has_more);
        let has_more = match self.communicator.size() {
            1 => has_more?,
            _ => (self.exchange).all_to_all(self.communicator, &mut self.local, has_more)?,
        };
        self.local.store_candidates()?;
        Ok(has_more)
    }

    /// Adds up what every thread of every process has found since the last level.
    pub fn close_level(&mut self) -> Result<FoundFailure, Halt> {
        let (size, totals) = self.local.close_level(self.sizes.len());
        let fired = &mut self.local.shared.tables.fired;
        let own = (size, totals.transitions, totals.failure, fired.clone());
        let (mut level_size, mut least) = (0, None);
        for (size, transitions, failure, theirs) in self.communicator.all_gather(own)? {
            level_size += size;
            self.transitions += transitions;
            least = least.into_iter().chain(failure).min();
            (fired.iter_mut().zip(theirs)).for_each(|(ever, now)| *ever |= now);
        }
        self.sizes.push(level_size);
        self.exchange.remote_states = self.sizes.iter().sum::<u64>() - self.local.states();
        Ok(least)
    }

    /// The least hash among the states of a level that pass `test`, over all processes. `test` finds
    /// its state loaded in the worker. States that are `ruled_out` are not even read.
    pub fn least_in_level(
        &mut self,
        depth: usize,
        ruled_out: &(dyn Fn(StateHandle) -> bool + Sync),
        test: Visit<bool>,
    ) -> Result<Option<u64>, Halt> {
        self.local.revisit_level(depth)?;
        let before = self.sizes[..depth].iter().sum();
        let choose: Visit<()> = &|worker, shared, shards: &[Shard], handle| {
            if ruled_out(handle) {
                return Some(());
            }
            let hash = worker.load(shared, &shards[handle.0], handle.1);
            if worker.totals.chosen.is_none_or(|chosen| hash < chosen)
                && test(worker, shared, shards, handle)?
            {
                worker.totals.chosen = Some(hash);
            }
            worker.candidates.clear();
            Some(())
        };
        loop {
            let has_more = self.local.run_round(choose)?;
            let polled = self.resources.poll(before, 0);
            if !self.communicator.all_reduce(polled.map(|()| has_more))? {
                break;
            }
        }
        let own = (self.local.workers.iter_mut()).filter_map(|worker| worker.totals.chosen.take());
        let all = self.communicator.all_gather(own.min())?;
        Ok(all.into_iter().flatten().min())
    }
}
