//! Lockstep execution of a warp, by the minimum-PC rule of reconvergence.
//!
//! Each thread runs on to its next *stop*. Once all have stopped or finished, those whose stop has
//! the least [rank](Thread::rank), and so is earliest in the text, take one step each.

use crate::test::{Test, Thread};

/// The lanes that step next, given each unfinished lane with the rank of its stop.
#[inline]
pub fn earliest_lanes<R: Ord + Copy>(
    stopped: impl Iterator<Item = (usize, R)> + Clone,
) -> impl Iterator<Item = usize> {
    let least = stopped.clone().map(|(_, rank)| rank).min();
    stopped.filter_map(move |(lane, rank)| (Some(rank) == least).then_some(lane))
}

impl Test {
    /// The threads that run in lockstep with `thread`, itself included.
    #[doc(hidden)]
    pub fn lanes(&self, thread: usize) -> impl Iterator<Item = usize> + Clone {
        let warp = |index: usize| (self.threads[index].placement, self.threads[index].warp);
        let shares_warp = move |&other: &usize| {
            other == thread || warp(thread).1.is_some() && warp(other) == warp(thread)
        };
        (0..self.threads.len()).filter(shares_warp)
    }
}

impl Thread {
    /// Whether a thread waits here for the others of its warp: before an access, a fence or a jump
    /// back. What lies between two stops concerns no other thread.
    #[inline]
    pub fn stops_at(&self, pc: usize) -> bool {
        self.code.get(pc).is_some_and(|instruction| {
            instruction.operation().is_some() || instruction.target().is_some_and(|it| it <= pc)
        })
    }
}
