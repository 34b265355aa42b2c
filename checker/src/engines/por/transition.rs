//! Transitions as stubborn sets see them: disabled ones too, each with what it waits for.

use super::step_table::Id;
use crate::model::drivers::given_program::{Entries, Tag};

#[derive(Clone, Copy, Debug)]
pub struct Transition {
    pub owner: Owner,
    pub status: Status,
    /// Numbers its may-cause set: the kinds of event that it can lead to, however indirectly.
    pub may_cause: u32,
}

/// The piece of the state that a transition belongs to.
#[derive(Clone, Copy, Debug)]
pub enum Owner {
    /// The event in flight at this position of the state.
    InFlight { position: u16 },
    /// An entry of a thread's window.
    Entry { thread: u8, tag: Tag },
    /// The code that a thread has yet to fetch.
    Fetch { thread: u8 },
}

/// What an enabled transition does, or why a disabled one is not enabled. Sets of micro-operations
/// are numbered in [`FlatSystem::op_sets`](super::flat::FlatSystem::op_sets).
#[derive(Clone, Copy, Debug)]
pub enum Status {
    /// A controller takes this step, or one of the other ways that follow it.
    Step(Id),
    /// The load takes the value of the last of this set of buffered stores.
    Forward(Id),
    /// The thread goes round its loop.
    LoopBack,
    /// The thread leaves a barrier, or its warp takes a step in lockstep.
    Leave,
    /// Disabled: this step stalls.
    Stalled(Id),
    /// Disabled: this event is behind the previous transition's in one queue.
    Queued(Id),
    /// Disabled until the one micro-operation in this set has its reply.
    AwaitsReply(Id),
    /// Disabled while any of some earlier transitions stays. The top bit is the previous transition.
    AwaitsEarlier(Entries),
    /// Disabled, and any other transition might enable it.
    AwaitsAnything,
}

impl Transition {
    #[inline]
    pub fn is_enabled(&self) -> bool {
        matches!(
            self.status,
            Status::Step(_) | Status::Forward(_) | Status::LoopBack | Status::Leave
        )
    }

    /// The transition in the `nth` way of making its choices.
    #[inline]
    pub fn in_way(mut self, nth: Id) -> Self {
        if let Status::Step(step) = &mut self.status {
            *step += nth;
        }
        self
    }

    /// The [`Transition::may_cause`] of the micro-operations in a set.
    pub fn caused_by_ops(set: Id) -> u32 {
        2 * set
    }

    /// The [`Transition::may_cause`] of an event in flight.
    pub fn caused_by_kind(kind: Id) -> u32 {
        2 * kind + 1
    }
}

/// The positions of the bits that are set.
pub fn members(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(first)
    })
}
