//! Questions about the stored states: how one is reached, and whether each can settle.

use super::expand::Expansion;
use super::tables::Id;
use super::worker::{self, owner};
use super::{Place, Search};
use crate::options::Halt;
use crate::progress::{self, Graph};
use crate::search::Ending;
use crate::system::{Move, State};

impl Search<'_> {
    fn ids(&mut self, (shard, position): Place) -> Vec<Id> {
        self.workers[0].load(&self.shared.packing, &self.shards[shard], position);
        self.workers[0].ids.clone()
    }

    /// The states of one level; the last level is the one that has not been expanded.
    fn level(&self, depth: usize) -> impl Iterator<Item = Place> + use<> {
        let range = |shard: &super::Shard| {
            shard.levels[depth]..shard.levels.get(depth + 1).copied().unwrap_or(shard.len())
        };
        let ranges: Vec<_> = self.shards.iter().map(range).enumerate().collect();
        ranges
            .into_iter()
            .flat_map(|(shard, range)| range.map(move |position| (shard, position)))
    }

    /// Leaves a stored state's successors as the first worker's only candidates. The search has met
    /// them all, so no table entry that is still missing makes a new id.
    fn expand_again<const ONLY_INTERNAL: bool>(&mut self, (shard, position): Place) -> Expansion {
        loop {
            self.workers[0].candidates.clear();
            match self.workers[0].expand::<ONLY_INTERNAL>(
                &self.shared,
                &self.shards[shard],
                position,
            ) {
                Ok(found) => return found,
                Err(miss) => self.shared.fill(miss),
            }
        }
    }

    /// A broken invariant in the newest level. It is as near as a failing move of the level before,
    /// and says more.
    pub(super) fn newest_conflict(&mut self) -> Option<Place> {
        self.level(self.shards[0].levels.len() - 1).find(|&place| {
            let ids = self.ids(place);
            self.shared.tables.survey(&ids).1
        })
    }

    /// A shortest path, as moves of the plain system. No parents are stored: each is found by
    /// expanding the level before.
    pub(super) fn path_to(&mut self, mut place: Place) -> Result<Option<Vec<Move>>, Halt> {
        let depth = self.shards[place.0]
            .levels
            .partition_point(|&start| start <= place.1)
            - 1;
        let mut path = Vec::new();
        for depth in (0..depth).rev() {
            let ids = self.ids(place);
            let mut wanted = Vec::new();
            worker::post(&self.shared.packing, &ids, &mut wanted);

            let parent = self.level(depth).find(|&place| {
                self.expand_again::<false>(place);
                self.workers[0]
                    .candidates
                    .chunks_exact(wanted.len())
                    .any(|candidate| candidate == wanted)
            });
            self.watch.doing("tracing").poll(self.states(), 0)?;
            let Some(parent) = parent else {
                return Ok(None);
            };
            path.push(ids);
            place = parent;
        }
        path.reverse();
        let shared = &mut self.shared;
        Ok(crate::search::retrace(
            shared.tables.system,
            &path,
            |state: &State| {
                let mut ids: Vec<Id> = state
                    .iter()
                    .enumerate()
                    .map(|(part, value)| shared.tables.intern(part, value.clone()))
                    .collect();
                shared.make_canonical(&mut ids);
                ids
            },
        ))
    }

    pub(super) fn check_progress(&mut self) -> Result<Ending, Halt> {
        let shards = self.shards.len();
        let levels: Vec<_> = (0..self.shards[0].levels.len())
            .map(|depth| self.level(depth))
            .collect();
        let nodes = levels
            .into_iter()
            .flatten()
            .map(|(shard, position)| position * shards + shard);
        match progress::first_doomed(self, nodes, self.watch.doing("checking progress"))? {
            Some(node) => Ok(Ending::Doomed(
                self.path_to((node % shards, node / shards))?,
            )),
            None => Ok(Ending::Clean),
        }
    }
}

impl Graph for Search<'_> {
    fn settles(&mut self, node: usize, successors: &mut Vec<usize>) -> Result<bool, Halt> {
        let shards = self.shards.len();
        if self
            .expand_again::<true>((node % shards, node / shards))
            .settles
        {
            return Ok(true);
        }
        for candidate in self.workers[0]
            .candidates
            .chunks_exact(1 + self.shared.packing.words)
        {
            let shard = owner(candidate[0], shards);
            let position = self.shards[shard]
                .position(candidate[0], &candidate[1..])
                .expect("the search stored every successor");
            successors.push(position * shards + shard);
        }
        Ok(false)
    }
}
