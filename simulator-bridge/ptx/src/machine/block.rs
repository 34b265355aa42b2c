//! What the warps of a block share: their memory and their barriers.

use super::event::Arrival;
use super::launch::Launch;

pub(super) const BARRIERS: usize = 16;

/// The threads that arrived at a barrier, and how many of them had a true predicate.
#[derive(Clone, Copy, Default)]
pub(super) struct Votes {
    pub threads: u32,
    pub ayes: u32,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Barrier {
    /// How often it has opened.
    pub openings: u64,
    /// The votes at its last opening.
    pub outcome: Votes,
    pub arrived: u32,
    quorum: Option<u8>,
    waiting: u32,
    votes: Votes,
}

pub(super) struct Block {
    pub shared: Vec<u8>,
    pub barriers: [Barrier; BARRIERS],
    /// The warps that have not ended.
    live: u32,
    /// Counts whatever could end a spin: changes of shared memory, and openings of barriers.
    pub changes: u64,
    /// The warps that are known to loop until `changes` moves on from this value.
    looping: (u64, u32),
}

impl Block {
    pub fn new(launch: &Launch) -> Self {
        Self {
            shared: vec![0; launch.shared_bytes() as usize],
            barriers: Default::default(),
            live: launch.warps(),
            changes: 0,
            looping: (0, 0),
        }
    }

    pub fn arrive(&mut self, arrival: Arrival, votes: Votes) {
        let barrier = &mut self.barriers[usize::from(arrival.id)];
        barrier.quorum = arrival.warps;
        barrier.arrived += 1;
        barrier.waiting += u32::from(arrival.waits);
        barrier.votes.threads += votes.threads;
        barrier.votes.ayes += votes.ayes;
        self.open_if_full(arrival.id.into());
    }

    pub fn end_warp(&mut self) {
        self.live -= 1;
        (0..BARRIERS).for_each(|id| self.open_if_full(id));
    }

    /// How many warps open a barrier.
    pub fn quorum(&self, id: usize) -> u32 {
        self.barriers[id].quorum.map_or(self.live, u32::from)
    }

    fn open_if_full(&mut self, id: usize) {
        let Barrier {
            openings,
            votes,
            arrived,
            ..
        } = self.barriers[id];
        if arrived >= self.quorum(id).max(1) {
            self.barriers[id] = Barrier {
                openings: openings + 1,
                outcome: votes,
                ..Barrier::default()
            };
            self.changes += 1;
        }
    }

    pub fn note_looping(&mut self, warp: u32) {
        self.looping = (self.changes, self.looping_warps() | 1 << warp);
    }

    fn looping_warps(&self) -> u32 {
        if self.looping.0 == self.changes {
            self.looping.1
        } else {
            0
        }
    }

    /// Whether every warp waits at a barrier or loops, so that nothing can ever change.
    pub fn is_stuck(&self) -> bool {
        let waiting: u32 = self.barriers.iter().map(|it| it.waiting).sum();
        waiting + self.looping_warps().count_ones() >= self.live
    }
}
