//! What a warp has outstanding.

use std::collections::VecDeque;

use cohesim_protocols::{Line, OpKind};
use smallvec::SmallVec;

use super::packet::PacketId;
use crate::values::{Op, OpId};

/// An access that a later one could overlap.
#[derive(Clone, Copy)]
pub(super) struct Open {
    pub line: Line,
    /// None once it has completed.
    pub words: u32,
    pub op: OpId,
    /// The latest of the accesses that wait for it at the L1.
    pub follower: PacketId,
}

#[derive(Default)]
#[repr(align(64))]
pub(super) struct Window {
    /// Operations, by kind.
    pub counts: [u32; 4],
    /// The load and atomic instructions from the oldest in flight on, with their open requests.
    pub loads: SmallVec<[(u32, u32); 2]>,
    /// The store that shares a word with the next instruction.
    pub blocker: OpId,
    /// Store instructions in the buffer or on their way from it.
    pub buffered: u32,
    /// Stores that have gone from the buffer and not completed.
    pub draining: u32,
    /// Whether a completion must wake the warp. If not, the calendar, a barrier or its CU will.
    pub asleep: bool,
    /// Whether the warp has ever seen a value, and so might be spinning.
    pub may_spin: bool,
    pub instruction: u32,
    /// In order of issue, from the oldest that has not completed.
    open: VecDeque<Open>,
    /// The [`Op::place`] of that one.
    first: u32,
    /// A bit for the hash of each line that has been in `open` since it was last empty.
    filter: [u64; 4],
    /// Stores that have yet to go to the L1, with their instructions.
    pub buffer: VecDeque<(u32, PacketId)>,
}

#[inline]
fn filter_bit(line: Line) -> (usize, u64) {
    let hash = line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    (hash as usize / 64, 1 << (hash % 64))
}

impl Window {
    pub fn is_empty(&self) -> bool {
        self.counts == [0; 4]
    }

    #[inline]
    pub fn can_drain(&self) -> bool {
        self.draining == 0 && self.buffered > 0
    }

    /// Adds an access. Gives whether an earlier one may have its line.
    #[inline]
    pub fn open(&mut self, id: OpId, op: &mut Op) -> bool {
        op.place = Some(self.first.wrapping_add(self.open.len() as u32));
        self.open.push_back(Open {
            line: op.line,
            words: op.words,
            op: id,
            follower: 0,
        });
        let (word, bit) = filter_bit(op.line);
        let seen = self.filter[word] & bit != 0;
        self.filter[word] |= bit;
        seen
    }

    /// The newest open access that has any of these words, and is older than the one at `place`.
    #[inline]
    pub fn sharer(&mut self, line: Line, words: u32, place: Option<u32>) -> Option<&mut Open> {
        let older = place.map_or(self.open.len(), |it| it.wrapping_sub(self.first) as usize);
        self.open
            .range_mut(..older)
            .rfind(|it| it.line == line && it.words & words != 0)
    }

    /// Gives whether the warp may now be able to go on, and the latest access that waited for this.
    #[inline]
    pub fn complete(&mut self, id: OpId, op: &Op) -> (bool, PacketId) {
        let kind = op.class.kind;
        self.counts[kind as usize] -= 1;
        let mut wakes = self.counts[kind as usize] == 0 || self.blocker == id;
        let mut follower = 0;
        if let Some(place) = op.place {
            let open = &mut self.open[place.wrapping_sub(self.first) as usize];
            (open.words, follower) = (0, open.follower);
            while self.open.front().is_some_and(|it| it.words == 0) {
                self.open.pop_front();
                self.first = self.first.wrapping_add(1);
            }
            if self.open.is_empty() {
                self.filter = [0; 4];
            }
        }
        if kind.reads() {
            if let Some(load) = self.loads.iter_mut().find(|load| load.0 == op.instruction) {
                load.1 -= 1;
            }
            while self.loads.first().is_some_and(|load| load.1 == 0) {
                self.loads.remove(0);
                wakes = true;
            }
        } else if kind == OpKind::Store && self.draining > 0 {
            self.draining -= 1;
            if self.draining == 0 {
                self.buffered -= 1;
                wakes = true;
            }
        }
        (wakes, follower)
    }
}
