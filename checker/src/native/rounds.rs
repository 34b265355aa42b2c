//! One round: work on some states of every shard, and then store what that made.

use std::ops::Range;

use super::crew::{each, try_each};
use super::shared::Shared;
use super::store::Shard;
use super::worker::Worker;
use super::{Place, Search};
use crate::watch::Halt;

/// States for each thread in a round: few enough that their successors stay in cache, and with
/// several threads or processes enough to pay for meeting.
const ROUND_ALONE: usize = 512;
const ROUND_OF_THREADS: usize = 1024;
const ROUND_OF_PROCESSES: usize = 16384;
/// Where states are long and have many moves, a thread takes as many as make about this many words.
const MOST_WORDS_MADE: usize = 1 << 19;

/// What is done with one stored state. It gives `None` if the state that the worker has taken up
/// needs a missing table entry, and is then done again.
pub type Work<'w> = &'w (dyn Fn(&mut Worker, &Shared<'_>, &[Shard], Place) -> Option<()> + Sync);

impl Search<'_, '_> {
    /// Takes the next states of `rest` through `work`, and says whether any are left.
    pub(super) fn sweep(
        &mut self,
        rest: &mut [Range<usize>],
        work: Work<'_>,
    ) -> Result<bool, Halt> {
        let size = match (self.team.size(), self.workers.len()) {
            (1, 1) => ROUND_ALONE,
            (1, _) => ROUND_OF_THREADS,
            _ => ROUND_OF_PROCESSES,
        };
        // A state has about a successor for each route.
        let each_makes = self.shared.tables.system.routes.len() * self.shared.packing.stride();
        let size = size.min(MOST_WORDS_MADE.div_ceil(each_makes));
        let (shared, shards, next) = (&self.shared, &self.shards, &*rest);
        let load = next.iter().map(Range::len).sum();
        each(&mut self.workers, load, &|(shard, worker)| {
            for position in next[shard].clone().take(size) {
                let before = worker.candidates.len();
                if work(worker, shared, shards, (shard, position)).is_none() {
                    worker.candidates.truncate(before);
                    worker.postponed.push(position);
                }
            }
            worker.sort_out(shared);
        });
        for (shard, rest) in rest.iter_mut().enumerate() {
            rest.start = rest.end.min(rest.start + size);
            for position in std::mem::take(&mut self.workers[shard].postponed) {
                self.work_filling(work, (shard, position))?;
            }
        }
        Ok(!rest.iter().all(Range::is_empty))
    }

    /// Works on one state, making any table entries that it needs.
    fn work_filling(&mut self, work: Work<'_>, place: Place) -> Result<(), Halt> {
        loop {
            let worker = &mut self.workers[0];
            let before = worker.candidates.len();
            if work(worker, &self.shared, &self.shards, place).is_some() {
                return Ok(());
            }
            worker.candidates.truncate(before);
            self.shared.prepare(&worker.codes);
            self.make_room()?;
        }
    }

    /// Moves every candidate into its owner's shard, and says whether any process `has_more`.
    pub(super) fn deliver(&mut self, has_more: bool) -> Result<bool, Halt> {
        self.workers[0].sort_out(&self.shared);
        let polled = self.poll();
        let has_more = match self.team.size() {
            1 => polled.map(|()| has_more)?,
            _ => self.trade(polled.map(|()| has_more))?,
        };
        let (workers, shared) = (&self.workers, &self.shared);
        let load = self.candidates();
        // All indexes grow in the same round, or the threads would wait for each in turn.
        let most = self.shards.iter().map(Shard::len).max().unwrap_or(0) + load / self.shards.len();
        try_each(&mut self.shards, load, &|index, shard| {
            shard.reserve(most, shared)?;
            let mut outboxes = workers.iter().map(|worker| &worker.outboxes[index]);
            outboxes.try_for_each(|candidates| shard.insert(candidates, shared))
        })?;
        self.clear_outboxes();
        Ok(has_more)
    }

    pub(super) fn clear_outboxes(&mut self) {
        let outboxes = self.workers.iter_mut().flat_map(|it| &mut it.outboxes);
        outboxes.for_each(Vec::clear);
    }

    fn candidates(&self) -> usize {
        let outboxes = self.workers.iter().flat_map(|worker| &worker.outboxes);
        outboxes.map(Vec::len).sum::<usize>() / self.shared.packing.stride()
    }

    /// The memory of the shards, once they have room for `more` states between them.
    pub(super) fn stored_bytes(&self, more: usize) -> usize {
        let share = more.div_ceil(self.shards.len());
        self.shards
            .iter()
            .map(|shard| shard.bytes_with(share))
            .sum()
    }

    /// A process gets about as many candidates as it makes.
    fn poll(&self) -> Result<(), Halt> {
        let under_way: usize = self.workers.iter().map(Worker::bytes).sum();
        let bytes = self.stored_bytes(self.candidates()) + self.shared.bytes() + under_way;
        self.watch.poll(self.states(), bytes as u64)
    }

    /// Must follow any interning: widens the fields that codes have outgrown.
    pub(super) fn make_room(&mut self) -> Result<(), Halt> {
        if !self.shared.menus.has_room(&self.shared.tables) {
            return Err(Halt::Refused);
        }
        let Some(new) = self.shared.catch_up() else {
            return Ok(());
        };
        let (old, load) = (&self.shared.packing, self.own_states() as usize / 64);
        try_each(&mut self.shards, load, &|_, shard| shard.repack(&new))?;
        each(&mut self.workers, load, &|(_, worker)| {
            for candidates in worker.outboxes.iter_mut().chain([&mut worker.candidates]) {
                old.convert(&new, candidates);
            }
        });
        self.shared.repack(new);
        Ok(())
    }
}
