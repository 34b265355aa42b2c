//! The livelock check: a quiescent state must be reachable from every state (AG EF quiescent).
//!
//! From each stored state, a depth-first search follows internal moves to a state that is quiescent
//! or is known to reach one. The path may lead through the states of other processes: they are
//! computed here, and just not remembered.
//!
//! Only states before the guessed store are checked. Data is opaque, so each of the others moves
//! just like the state that the same run reaches when it writes only 0.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::levels::{LevelSearch, Worker};
use super::paths;
use super::shared::SharedTables;
use super::store::{Shard, StateHandle};
use crate::engines::result::SearchOutcome;
use crate::settings::Halt;

/// Looks for the nearest state that cannot reach quiescence, on every thread of every process.
pub fn check(search: &mut LevelSearch) -> Result<SearchOutcome, Halt> {
    search.resources = search.resources.doing("checking progress");
    let bits = |shard: &Shard| (0..shard.len().div_ceil(64)).map(|_| 0.into()).collect();
    let live = LiveStates(search.local.shards.iter().map(bits).collect());
    for depth in 0..search.sizes.len() {
        let is_known = |handle| live.contains(handle);
        let trapped =
            search.least_in_level(depth, &is_known, &|worker, shared, shards, handle| {
                let is_exempt = shared.has_guessed(&worker.state);
                Some(!is_exempt && !live.reaches_quiescence(worker, shared, shards, handle)?)
            })?;
        if let Some(hash) = trapped {
            return paths::to_state(search, depth, hash).map(SearchOutcome::Livelock);
        }
    }
    Ok(SearchOutcome::Holds)
}

/// By shard, a bit for each state that is known to reach quiescence. Threads only ever set bits, so
/// the order in which they do decides no answer.
struct LiveStates(Vec<Vec<AtomicU64>>);

impl LiveStates {
    fn contains(&self, (shard, position): StateHandle) -> bool {
        self.0[shard][position / 64].load(Relaxed) >> (position % 64) & 1 == 1
    }

    fn insert(&self, (shard, position): StateHandle) {
        self.0[shard][position / 64].fetch_or(1 << (position % 64), Relaxed);
    }

    /// Searches from the state that the worker has loaded; its candidates are the states yet to be
    /// tried. If two shared a hash, one would be skipped, which could only raise an alarm that fails
    /// to replay.
    fn reaches_quiescence(
        &self,
        worker: &mut Worker,
        shared: &SharedTables,
        shards: &[Shard],
        start: StateHandle,
    ) -> Option<bool> {
        // Otherwise a store's value was fixed at issue, and the only way on may be to write 1.
        let may_write_0 = !shared.tables.system.fabric.protocol.uses.early_values;
        worker.visited.clear();
        worker.stack.clear();
        worker.stack.push((Some(start), 0));
        'found: while !worker.expand(shared, true)?.is_quiescent_or_cut {
            worker.visited.insert(worker.state[0]);
            let handle = loop {
                let untried = worker.candidates.len();
                while worker.stack.pop_if(|frame| frame.1 == untried).is_some() {}
                let Some(rest) = untried.checked_sub(worker.state.len()) else {
                    return Some(false);
                };
                worker.state.copy_from_slice(&worker.candidates[rest..]);
                worker.candidates.truncate(rest);
                if may_write_0 && shared.has_guessed(&worker.state) {
                    continue;
                }
                let owner = shared.partition.owner(worker.state[0]);
                let position = shards.get(owner).and_then(|it| it.position(&worker.state));
                let handle = position.map(|position| (owner, position));
                if handle.is_some_and(|handle| self.contains(handle)) {
                    break 'found;
                } else if !worker.visited.contains(&worker.state[0]) {
                    break handle;
                }
            };
            worker.stack.push((handle, worker.candidates.len()));
            shared.layout.unpack(&worker.state[1..], &mut worker.codes);
        }
        let stored = worker.stack.iter().filter_map(|frame| frame.0);
        stored.for_each(|handle| self.insert(handle));
        Some(true)
    }
}
