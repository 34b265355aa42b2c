//! One round: work on some states of every shard, and then store what that made.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use itertools::Itertools;

use super::crew::{each, try_each};
use super::shared::Shared;
use super::store::Shard;
use super::worker::Worker;
use super::{Place, Search};
use crate::settings::Halt;

/// States for each thread in a round: few enough that their successors stay in cache, and with
/// several threads or processes enough to pay for meeting.
const ROUND_ALONE: usize = 512;
const ROUND_TOGETHER: usize = 16384;
/// Where states are long and have many moves, a thread takes as many as make about this many words.
const MOST_WORDS_MADE: usize = 1 << 21;
/// The words of successors that a thread sorts out at a time.
const SORTED_AT_ONCE: usize = 2048;

/// What is done with one stored state. It gives `None` if the state that the worker has taken up
/// needs a missing table entry, and is then done again.
pub type Work<'w> = &'w (dyn Fn(&mut Worker, &Shared<'_>, &[Shard], Place) -> Option<()> + Sync);

impl Search<'_, '_> {
    /// Takes the next states of the queue through `work`, and says whether any are left.
    pub(super) fn sweep(&mut self, work: Work<'_>) -> Result<bool, Halt> {
        let size = match (self.team.size(), self.workers.len()) {
            (1, 1) => ROUND_ALONE,
            _ => ROUND_TOGETHER,
        };
        // A state has about a successor for each action.
        let each_makes = self.shared.tables.system.actions.len() * self.shared.packing.stride();
        let size = size.min(MOST_WORDS_MADE.div_ceil(each_makes));
        let (shared, shards, next) = (&self.shared, &self.shards, &self.queue);
        // The first thread to finish stops the others, so that it does not wait for them.
        let is_over = AtomicBool::new(false);
        each(&mut self.workers, next.len(), &|(thread, worker)| {
            for at in next.stretches[thread].clone().take(size) {
                let (before, place) = (worker.candidates.len(), next.place(thread, at));
                worker.taken += 1;
                if work(worker, shared, shards, place).is_none() {
                    worker.candidates.truncate(before);
                    worker.postponed.push(place);
                } else if worker.candidates.len() >= SORTED_AT_ONCE {
                    worker.sort_out(shared);
                    if is_over.load(Relaxed) {
                        break;
                    }
                }
            }
            is_over.store(true, Relaxed);
            worker.sort_out(shared);
        });
        for thread in 0..self.workers.len() {
            self.queue.stretches[thread].start += std::mem::take(&mut self.workers[thread].taken);
            for place in std::mem::take(&mut self.workers[thread].postponed) {
                self.work_filling(work, place)?;
            }
        }
        self.queue.share_out();
        Ok(self.queue.len() > 0)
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
        // Each with the positions of the states that it takes from each thread.
        let mut takers = (self.shards.iter_mut().map(|shard| (shard, Vec::new()))).collect_vec();
        try_each(&mut takers, load, &|index, (shard, positions)| {
            shard.reserve(most, shared)?;
            let outboxes = workers.iter().map(|worker| &worker.outboxes[index]);
            *positions = outboxes.map(|it| shard.insert(it, shared)).try_collect()?;
            Ok(())
        })?;
        if let [_, _, ..] = workers[..] {
            let positions = takers.into_iter().map(|taker| taker.1).collect_vec();
            let (shards, stride) = (&self.shards, shared.packing.stride());
            each(&mut self.workers, load, &|(thread, worker)| {
                let own = positions.iter().map(|all| all[thread].clone());
                // A constant lets the loop over a key's words be unrolled.
                match stride {
                    2 => worker.finds.note(&worker.outboxes, 2, shards, own),
                    3 => worker.finds.note(&worker.outboxes, 3, shards, own),
                    _ => worker.finds.note(&worker.outboxes, stride, shards, own),
                }
            });
        }
        self.clear_outboxes();
        Ok(has_more)
    }

    pub(super) fn clear_outboxes(&mut self) {
        for worker in &mut self.workers {
            worker.outboxes.iter_mut().for_each(Vec::clear);
            worker.finds.dealt.clear();
        }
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
        let under_way = self.queue.bytes() + self.workers.iter().map(Worker::bytes).sum::<usize>();
        let bytes = self.stored_bytes(self.candidates()) + self.shared.bytes() + under_way;
        self.resources.poll(self.states(), bytes as u64)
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
            worker.recent.forget();
            for candidates in worker.outboxes.iter_mut().chain([&mut worker.candidates]) {
                old.convert(&new, candidates);
            }
        });
        self.shared.repack(new);
        Ok(())
    }
}
