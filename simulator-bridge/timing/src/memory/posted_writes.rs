//! The posted writes of one controller, behind which the answer to a fence must stay.
//!
//! A fence may take longer to enter the controller than a write does. The writes that have passed it
//! meanwhile are not its concern, so a write is *due* only once a fence that came with it is in too.

use std::collections::VecDeque;

use crate::events::packet::PacketId;

#[derive(Default)]
pub(super) struct PostedWrites {
    /// The latest write that is due, if that is still on its way, and otherwise 0.
    due: PacketId,
    /// The later writes that are on their way, each with the cycle in which it falls due.
    later: VecDeque<(PacketId, u64)>,
}

impl PostedWrites {
    /// The write for which a fence that enters `now` must wait, or 0.
    pub fn due(&mut self, now: u64) -> PacketId {
        while let Some(&(id, _)) = self.later.front().filter(|it| it.1 <= now) {
            self.due = id;
            self.later.pop_front();
        }
        self.due
    }

    /// Notes a write that has entered `lead` cycles sooner than a fence would have.
    pub fn begin(&mut self, id: PacketId, now: u64, lead: u64) {
        self.later.push_back((id, now + lead));
        self.due(now);
    }

    pub fn end(&mut self, id: PacketId) {
        if self.due == id {
            self.due = 0;
        } else if let Some(place) = self.later.iter().position(|it| it.0 == id) {
            self.later.remove(place);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fence_waits_only_for_a_write_that_came_before_it() {
        let mut writes = PostedWrites::default();
        for (id, now) in [(1, 0), (2, 50), (3, 60)] {
            writes.begin(id, now, 100);
        }
        assert_eq!([99, 100].map(|now| writes.due(now)), [0, 1]);
        writes.end(2);
        assert_eq!([150, 160].map(|now| writes.due(now)), [1, 3]);
        writes.end(3);
        assert_eq!(writes.due(160), 0);
    }
}
