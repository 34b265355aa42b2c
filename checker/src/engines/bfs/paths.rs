//! How a stored state is reached.
//!
//! No parents are stored: each is found by expanding the level before. Only hashes pass between
//! processes, and the plain system then follows them.

use super::expand::Flaw;
use super::queue::Queue;
use super::shared::Shared;
use super::store::Shard;
use super::tables::Id;
use super::worker::Worker;
use super::{Place, Search};
use crate::engines::result::{Ending, retrace};
use crate::model::system::{Move, State};
use crate::settings::Halt;

/// A question about the state that a worker has taken up. It may use the worker's candidates.
pub type Test<'t> = &'t (dyn Fn(&mut Worker, &Shared<'_>, &[Shard], Place) -> Option<bool> + Sync);

impl Search<'_, '_> {
    /// The least hash among the states of a level that pass `test`, over all processes. Those that
    /// are `ruled_out` are not even read.
    pub(super) fn least_in(
        &mut self,
        depth: usize,
        ruled_out: &(dyn Fn(Place) -> bool + Sync),
        test: Test<'_>,
    ) -> Result<Option<u64>, Halt> {
        (self.shards.iter_mut()).try_for_each(|shard| shard.recall(depth))?;
        self.queue = Queue::by_shard(&self.shards, depth);
        let before = self.sizes[..depth].iter().sum();
        loop {
            let has_more = self.sweep(&|worker, shared, shards, place| {
                if ruled_out(place) {
                    return Some(());
                }
                let hash = worker.load(shared, &shards[place.0], place.1);
                if worker.tally.chosen.is_none_or(|chosen| hash < chosen)
                    && test(worker, shared, shards, place)?
                {
                    worker.tally.chosen = Some(hash);
                }
                worker.candidates.clear();
                Some(())
            })?;
            let polled = self.resources.poll(before, 0);
            if !self.team.agree(polled.map(|()| has_more))? {
                break;
            }
        }
        let own = (self.workers.iter_mut()).filter_map(|worker| worker.tally.chosen.take());
        Ok(self.team.gather(own.min())?.into_iter().flatten().min())
    }

    /// The path to a flaw of the level that was expanded last.
    pub(super) fn trace_flaw(&mut self, flaw: Flaw, hash: u64) -> Result<Ending, Halt> {
        self.resources = self.resources.doing("tracing");
        // The memory limit may have left candidates behind.
        self.clear_outboxes();
        // A broken invariant in the newest level is as near as a failing move, and says more.
        let conflict = match flaw {
            Flaw::State(_) => None,
            Flaw::Move(_) => self.least_in(self.depth, &|_| false, &|worker, shared, _, _| {
                Some(shared.bundles.survey(shared.tables.system, &worker.codes).1)
            })?,
        };
        let (depth, hash) = conflict.map_or((self.depth - 1, hash), |hash| (self.depth, hash));
        self.path_to(depth, hash).map(Ending::Flawed)
    }

    /// A shortest path, as moves of the plain system.
    pub(super) fn path_to(
        &mut self,
        depth: usize,
        mut hash: u64,
    ) -> Result<Option<Vec<Move>>, Halt> {
        self.resources = self.resources.doing("tracing");
        let mut path = Vec::new();
        for depth in (0..depth).rev() {
            path.push(hash);
            let parent = self.least_in(depth, &|_| false, &|worker, shared, _, _| {
                worker.expand(shared, false)?;
                let mut hashes = worker.candidates.iter().step_by(shared.packing.stride());
                Some(hashes.any(|&successor| successor == hash))
            })?;
            let Some(parent) = parent else {
                return Ok(None);
            };
            hash = parent;
        }
        path.reverse();
        let shared = &mut self.shared;
        Ok(retrace(shared.tables.system, &path, |state: &State| {
            let values = state.iter().cloned().enumerate();
            let ids: Vec<Id> =
                (values.map(|(part, value)| shared.tables.intern(part, value))).collect();
            let mut codes = Vec::new();
            shared.bundles.intern(&shared.tables, &ids, &mut codes);
            shared.make_canonical(&mut codes);
            shared.bundles.hash(codes)
        }))
    }
}
