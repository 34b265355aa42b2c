//! [`crate::progress`] on the stored states, on every thread of every process.
//!
//! Each state looks for a way to one that is quiet or known to be safe. A way may lead through the
//! states of other processes: they are worked out here, and just not remembered.
//!
//! Only states before the guessed store are looked at. Data is opaque, so each of the others moves
//! just like the one that the same run reaches when it writes only 0.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::shared::Shared;
use super::store::Shard;
use super::worker::Worker;
use super::{Place, Search};
use crate::engines::result::Ending;
use crate::settings::Halt;

/// By shard, a bit for each state that can settle. Threads only ever set bits, so the order in
/// which they do decides no answer.
struct Safe(Vec<Vec<AtomicU64>>);

impl Safe {
    fn has(&self, (shard, position): Place) -> bool {
        self.0[shard][position / 64].load(Relaxed) >> (position % 64) & 1 == 1
    }

    fn add(&self, (shard, position): Place) {
        self.0[shard][position / 64].fetch_or(1 << (position % 64), Relaxed);
    }
}

impl Search<'_, '_> {
    pub(super) fn check_progress(&mut self) -> Result<Ending, Halt> {
        self.resources = self.resources.doing("checking progress");
        let bits = |shard: &Shard| (0..shard.len().div_ceil(64)).map(|_| 0.into()).collect();
        let safe = Safe(self.shards.iter().map(bits).collect());
        for depth in 0..self.sizes.len() {
            let doomed = self.least_in(
                depth,
                &|place| safe.has(place),
                &|worker, shared, shards, place| {
                    Some(
                        !shared.has_guessed(&worker.state)
                            && !worker.settle(shared, shards, &safe, place)?,
                    )
                },
            )?;
            if let Some(hash) = doomed {
                return self.path_to(depth, hash).map(Ending::Doomed);
            }
        }
        Ok(Ending::Clean)
    }
}

impl Worker {
    /// Depth first from the state taken up; the candidates are the states yet to be tried. Were two
    /// to share a hash, one would be skipped, which could only raise an alarm that fails to replay.
    fn settle(
        &mut self,
        shared: &Shared<'_>,
        shards: &[Shard],
        safe: &Safe,
        start: Place,
    ) -> Option<bool> {
        // Otherwise a store's value was settled at issue, and the only way on may be to write 1.
        let may_write_0 = !shared.tables.system.fabric.protocol.uses.early_values;
        self.visited.clear();
        self.way.clear();
        self.way.push((Some(start), 0));
        'found: while !self.expand(shared, true)?.settles {
            self.visited.insert(self.state[0]);
            let place = loop {
                let untried = self.candidates.len();
                while self.way.pop_if(|step| step.1 == untried).is_some() {}
                let Some(rest) = untried.checked_sub(self.state.len()) else {
                    return Some(false);
                };
                self.state.copy_from_slice(&self.candidates[rest..]);
                self.candidates.truncate(rest);
                if may_write_0 && shared.has_guessed(&self.state) {
                    continue;
                }
                let owner = shared.owners.of(self.state[0]);
                let position = shards.get(owner).and_then(|it| it.position(&self.state));
                let place = position.map(|position| (owner, position));
                if place.is_some_and(|place| safe.has(place)) {
                    break 'found;
                } else if !self.visited.contains(&self.state[0]) {
                    break place;
                }
            };
            self.way.push((place, self.candidates.len()));
            shared.packing.unpack(&self.state[1..], &mut self.codes);
        }
        let stored = self.way.iter().filter_map(|step| step.0);
        stored.for_each(|place| safe.add(place));
        Some(true)
    }
}
