//! One round: work on some states of every shard, and then store what that made.

use std::ops::Range;

use rayon::prelude::*;

use super::key::{Packing, width_for};
use super::store::Shard;
use super::tables::Miss;
use super::worker::{Shared, Symmetry, Worker};
use super::{Place, Search};
use crate::options::Halt;
use crate::system::Role;

/// States for each thread in a round: few enough that their successors stay in cache, and with
/// several threads or processes enough to pay for meeting.
const ROUND_ALONE: usize = 512;
const ROUND_OF_THREADS: usize = 4096;
const ROUND_OF_PROCESSES: usize = 16384;
/// Fewer states or candidates than this are not worth waking a thread for.
const WORTH_A_THREAD: usize = 64;

/// What is done with one stored state. After a miss it is done again.
pub type Work<'w> =
    &'w (dyn Fn(&mut Worker, &Shared<'_>, &[Shard], Place) -> Result<(), Miss> + Sync);

/// Does a `load` of work, a thread to each item.
pub fn each<T: Send>(items: &mut [T], load: usize, work: &(dyn Fn((usize, &mut T)) + Sync)) {
    if items.len() == 1 || load < WORTH_A_THREAD {
        items.iter_mut().enumerate().for_each(work);
    } else {
        items.par_iter_mut().enumerate().for_each(work);
    }
}

impl Search<'_, '_> {
    /// Takes the next states of `rest` through `work`, and says whether any are left.
    pub(super) fn sweep(&mut self, rest: &mut [Range<usize>], work: Work<'_>) -> bool {
        let size = match (self.team.size(), self.workers.len()) {
            (1, 1) => ROUND_ALONE,
            (1, _) => ROUND_OF_THREADS,
            _ => ROUND_OF_PROCESSES,
        };
        let (shared, shards, next) = (&self.shared, &self.shards, &*rest);
        let load = next.iter().map(Range::len).sum();
        each(&mut self.workers, load, &|(shard, worker)| {
            for position in next[shard].clone().take(size) {
                let before = worker.candidates.len();
                if work(worker, shared, shards, (shard, position)).is_err() {
                    worker.candidates.truncate(before);
                    worker.postponed.push(position);
                }
            }
            worker.sort_out(shared);
        });
        for (shard, rest) in rest.iter_mut().enumerate() {
            rest.start = rest.end.min(rest.start + size);
            for position in std::mem::take(&mut self.workers[shard].postponed) {
                self.work_filling(work, (shard, position));
            }
        }
        !rest.iter().all(Range::is_empty)
    }

    /// Works on one state, making any table entries that it needs.
    fn work_filling(&mut self, work: Work<'_>, place: Place) {
        loop {
            let worker = &mut self.workers[0];
            let before = worker.candidates.len();
            let Err(miss) = work(worker, &self.shared, &self.shards, place) else {
                return;
            };
            worker.candidates.truncate(before);
            self.shared.fill(miss);
            // Sorting misses often, and should not start again from the first successor each time.
            if let Symmetry::Many(_) = self.shared.symmetry
                && let Ok(mut successors) = worker.list(&self.shared.tables)
            {
                (successors.chunks_exact_mut(worker.ids.len()))
                    .for_each(|ids| self.shared.make_canonical(ids));
            }
            self.make_room();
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
        let mut shards: Vec<_> = self.shards.iter_mut().map(|it| (it, Ok(()))).collect();
        each(&mut shards, load, &|(index, (shard, result))| {
            let mut outboxes = workers.iter().map(|worker| &worker.outboxes[index]);
            *result = shard.reserve(most, &shared.packing).and_then(|()| {
                outboxes.try_for_each(|candidates| shard.insert(candidates, shared))
            });
        });
        shards.into_iter().try_for_each(|(_, result)| result)?;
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
        let bytes = self.stored_bytes(self.candidates()) + self.shared.bytes();
        self.watch.poll(self.states(), bytes as u64)
    }

    /// Must follow any interning: widens the fields that ids have outgrown.
    pub(super) fn make_room(&mut self) {
        self.shared.catch_up();
        let (columns, old) = (&self.shared.tables.columns, &self.shared.packing);
        let mut fields = columns.iter().zip(&old.fields);
        if fields.all(|(column, field)| column.values.len() as u64 <= field.mask + 1) {
            return;
        }
        // Like parts grow alike, so they are widened together rather than one after another.
        let system = self.shared.tables.system;
        let family = |role: Role| match role {
            Role::Controller(id) | Role::Inbox(id) | Role::Uplink(_, id) => {
                (std::mem::discriminant(&role), system.fabric.machine_id(id))
            }
            _ => (std::mem::discriminant(&role), 0),
        };
        let needed = |&role: &Role| {
            let parts = system.roles.iter().zip(columns);
            let like = parts.filter(|&(&other, _)| family(other) == family(role));
            like.fold(0, |most, (_, column)| {
                width_for(column.values.len()).max(most)
            })
        };
        let new = Packing::new(&system.roles.iter().map(needed).collect::<Vec<_>>());
        let load = self.own_states() as usize / 64;
        each(&mut self.shards, load, &|(_, shard)| {
            shard.repack(old, &new)
        });
        each(&mut self.workers, load, &|(_, worker)| {
            for candidates in worker.outboxes.iter_mut().chain([&mut worker.candidates]) {
                old.convert(&new, candidates);
            }
        });
        self.shared.repack(new);
    }
}
