//! The frontier of the search, divided among threads with work stealing.
//!
//! States that were found one after another share most of their table entries and take the same
//! branches. Sharding by hash separates them, so several threads also record the order of
//! discovery. Each thread then takes a range of that order, whichever shards store its states.

use std::ops::Range;

use itertools::Itertools;

use crate::engines::bfs::store::{Shard, StateHandle};

/// A [`StateHandle`] in five bytes.
#[derive(Clone, Copy, Default)]
struct PackedHandle(u8, [u8; 4]);

/// The states of a level that have not been expanded yet.
#[derive(Default)]
pub struct Frontier {
    /// By thread, a range of `order`, or if there is none, of positions in the thread's own shard.
    pub ranges: Vec<Range<usize>>,
    order: Option<Vec<PackedHandle>>,
}

impl Frontier {
    pub fn by_shard(shards: &[Shard], depth: usize) -> Self {
        Self {
            ranges: shards.iter().map(|shard| shard.level(depth)).collect(),
            order: None,
        }
    }

    /// The level that these threads have just found.
    pub fn in_order<'f>(discoveries: impl ExactSizeIterator<Item = &'f mut Discoveries>) -> Self {
        let (threads, mut order) = (discoveries.len(), Vec::new());
        discoveries.for_each(|discoveries| order.append(&mut discoveries.handles));
        let start = |thread| order.len() * thread / threads;
        Self {
            ranges: (0..threads).map(|it| start(it)..start(it + 1)).collect(),
            order: Some(order),
        }
    }

    pub fn len(&self) -> usize {
        self.ranges.iter().map(Range::len).sum()
    }

    pub fn bytes(&self) -> usize {
        self.order.as_deref().map_or(0, size_of_val)
    }

    #[inline(always)]
    pub fn handle(&self, thread: usize, at: usize) -> StateHandle {
        match self.order.as_ref().map(|order| order[at]) {
            Some(PackedHandle(shard, position)) => {
                (shard.into(), u32::from_le_bytes(position) as usize)
            }
            None => (thread, at),
        }
    }

    /// Gives each thread that has run out the later half of the longest range.
    pub fn steal_work(&mut self) {
        for thread in 0..self.ranges.len() {
            if self.order.is_some() && self.ranges[thread].is_empty() {
                let longest = self.ranges.iter().position_max_by_key(|it| it.len());
                let longest = &mut self.ranges[longest.unwrap_or(thread)];
                let later = longest.end - longest.len() / 2..longest.end;
                longest.end = later.start;
                self.ranges[thread] = later;
            }
        }
    }
}

/// The order in which one thread has found the states of a level.
#[derive(Default)]
pub struct Discoveries {
    /// The shard of each candidate that is in the thread's outboxes.
    pub owners: Vec<u8>,
    handles: Vec<PackedHandle>,
}

impl Discoveries {
    pub fn bytes(&self) -> usize {
        size_of_val(&self.handles[..])
    }

    /// Records the thread's new states. Each shard has stored those candidates of its outbox that
    /// were new, in their order, at `positions`.
    #[inline(always)]
    pub fn record(
        &mut self,
        outboxes: &[Vec<u64>],
        stride: usize,
        shards: &[Shard],
        positions: impl Iterator<Item = Range<usize>>,
    ) {
        let mut rests = (outboxes.iter().map(|it| &it[..]).zip(positions)).collect_vec();
        let mut count = self.handles.len();
        let all = count + rests.iter().map(|(_, new)| new.len()).sum::<usize>();
        // Whether a candidate was new cannot be predicted, so each is written and then counted or
        // not.
        self.handles.resize(all, PackedHandle::default());
        for owner in self.owners.drain(..) {
            let (outbox, new) = &mut rests[usize::from(owner)];
            let (candidate, later) = outbox.split_at(stride);
            *outbox = later;
            if new.start < new.end {
                self.handles[count] = PackedHandle(owner, (new.start as u32).to_le_bytes());
                let is_new = shards[usize::from(owner)].holds(new.start, &candidate[1..]);
                new.start += usize::from(is_new);
                count += usize::from(is_new);
            }
        }
        assert_eq!(count, all, "every stored state must be expanded");
    }
}
