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
    held: VecDeque<PacketId>,
}

impl FrontEnd {
    pub fn new(config: arrays::FrontEnd) -> Self {
        Self {
            is_limited: config.in_order || config.requests.is_some(),
            in_order: config.in_order,
            free: config.requests.unwrap_or(u32::MAX),
            blocked: 0,
            held: VecDeque::new(),
        }
    }

    pub fn is_limited(&self) -> bool {
        self.is_limited
    }

    pub fn holds_any(&self) -> bool {
        !self.held.is_empty()
    }

    fn is_open(&self) -> bool {
        self.free > 0 && !(self.in_order && self.blocked > 0)
    }

    /// Lets an access in, or holds it behind those that came before. Gives whether it is in.
    #[inline(always)]
    pub fn enter(&mut self, id: PacketId) -> bool {
        let enters = self.held.is_empty() && self.is_open();
        match enters {
            true => self.free -= 1,
            false => self.held.push_back(id),
        }
        enters
    }

    /// Lets in the oldest access that is held, if it may enter.
    #[inline(always)]
    pub fn next(&mut self) -> Option<PacketId> {
        let id = *self.held.front().filter(|_| self.is_open())?;
        self.held.pop_front();
        self.free -= 1;
        Some(id)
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
