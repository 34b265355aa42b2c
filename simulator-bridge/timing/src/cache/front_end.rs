//! The front end of an L1, which holds accesses back while too many are in flight, or while an
//! earlier one is blocked in a cache whose lookups are in order.

use std::collections::VecDeque;

use crate::config::arrays;
use crate::events::packet::PacketId;

pub(super) struct FrontEnd {
    /// Whether the front end ever holds an access back.
    is_limited: bool,
    in_order: bool,
    /// How many more accesses may be in flight.
    free: u32,
    /// The accesses that have entered, and wait for a way or an MSHR.
    blocked: u32,
    /// The first of the accesses that are held, or 0, and the others.
    oldest: PacketId,
    // It is boxed to keep the controller small.
    #[allow(clippy::box_collection)]
    later: Box<VecDeque<PacketId>>,
}

impl FrontEnd {
    pub fn new(config: arrays::FrontEnd) -> Self {
        Self {
            is_limited: config.in_order || config.requests.is_some(),
            in_order: config.in_order,
            free: config.requests.unwrap_or(u32::MAX),
            blocked: 0,
            oldest: 0,
            later: Box::default(),
        }
    }

    pub fn is_limited(&self) -> bool {
        self.is_limited
    }

    /// The access that has been held longest, or 0.
    pub fn oldest(&self) -> PacketId {
        self.oldest
    }

    /// Whether an access that is held may enter.
    #[inline(always)]
    pub fn may_release(&self) -> bool {
        self.oldest != 0 && self.is_open()
    }

    fn is_open(&self) -> bool {
        self.free > 0 && !(self.in_order && self.blocked > 0)
    }

    /// Lets an access in, or holds it behind those that came before. Gives whether it is in.
    #[inline(always)]
    pub fn enter(&mut self, id: PacketId) -> bool {
        let enters = self.oldest == 0 && self.is_open();
        match (enters, self.oldest) {
            (true, _) => self.free -= 1,
            (false, 0) => self.oldest = id,
            (false, _) => self.later.push_back(id),
        }
        enters
    }

    /// Lets in the oldest access that is held, if it may enter.
    #[inline(always)]
    pub fn next(&mut self) -> Option<PacketId> {
        self.may_release().then(|| {
            self.free -= 1;
            std::mem::replace(&mut self.oldest, self.later.pop_front().unwrap_or(0))
        })
    }

    pub fn note_completion(&mut self) {
        self.free += u32::from(self.is_limited);
    }

    pub fn note_blocked(&mut self) {
        self.blocked += 1;
    }

    pub fn note_unblocked(&mut self) {
        self.blocked -= 1;
    }
}
