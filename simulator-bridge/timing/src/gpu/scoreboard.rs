//! A warp's scoreboard: its outstanding operations, its store buffer, and the hazards among them.

use std::collections::VecDeque;

use cohesim_protocols::{Issue, Line, OpKind};
use smallvec::SmallVec;

use crate::events::packet::PacketId;
use crate::hash::GOLDEN_RATIO;
use crate::operation::{Op, OpId};
use crate::storage::table::Table;

/// An outstanding access with which a later one could share a word.
#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    line: Line,
    /// The mask of the access's words, or 0 once it has completed.
    pub words: u32,
    pub op: OpId,
    /// The head of the list of later accesses that wait for this one at the L1.
    pub dependants: PacketId,
    /// How far back the warp's previous access to the line is, or 0 if none was listed.
    distance: u32,
}

#[derive(Default)]
// What a completion reads comes first.
#[repr(C, align(64))]
pub(super) struct Scoreboard {
    /// The number of outstanding operations of each kind.
    counts: [u32; 4],
    /// The instructions that return a result, from the oldest in flight on, each with the number of its
    /// requests that are outstanding.
    loads: SmallVec<[(u32, u32); 2]>,
    /// The buffered store for which the warp's next load waits, or 0.
    blocking_store: OpId,
    /// The store instructions that are in the buffer or on their way from it.
    buffered: u32,
    /// The stores that have left the buffer and not completed.
    draining: u32,
    /// Whether the warp waits for a completion, rather than for a time, a barrier or a credit.
    asleep: bool,
    /// Whether the warp has read a tracked value or executes code, and so may be spinning rather than progressing.
    may_spin: bool,
    /// The number of the latest instruction.
    instruction: u32,
    /// The [`Op::sequence`] of the oldest access that has not completed, and that of the next to be issued.
    first: u32,
    end: u32,
    /// The accesses between those, in a ring.
    accesses: Table<Access>,
    /// A Bloom filter, with one hash, of the lines in `accesses` since that was last empty.
    filter: [u64; 4],
    /// The stores that have yet to go to the L1, each with the number of its instruction.
    store_buffer: VecDeque<(u32, PacketId)>,
}

impl Scoreboard {
    pub fn is_empty(&self) -> bool {
        self.counts == [0; 4]
    }

    pub fn has_fence(&self) -> bool {
        self.counts[OpKind::Fence as usize] > 0
    }

    pub fn loads_in_flight(&self) -> usize {
        self.loads.len()
    }

    pub fn buffered_instructions(&self) -> u32 {
        self.buffered
    }

    pub fn may_spin(&self) -> bool {
        self.may_spin
    }

    pub fn set_may_spin(&mut self, may_spin: bool) {
        self.may_spin = may_spin;
    }

    /// Asks for the warp to be woken by the next completion that may let it go on.
    pub fn sleep(&mut self) {
        self.asleep = true;
    }

    /// Names the store whose completion must wake the warp, or with 0, none.
    pub fn block_on(&mut self, store: OpId) {
        self.blocking_store = store;
    }

    /// Whether `rule` lets an operation overlap all that is outstanding, if it shares no word. A
    /// store that `is_buffered` need not wait for earlier stores, since the buffer keeps their order.
    pub fn allows(&self, rule: Issue, kind: OpKind, is_buffered: bool) -> bool {
        OpKind::ALL.into_iter().all(|earlier| {
            self.counts[earlier as usize] == 0
                || rule.overlaps(earlier, kind, false)
                || (is_buffered && earlier == OpKind::Store)
        })
    }

    /// Counts the `requests` of a new instruction, which may return a result, and gives its number.
    pub fn begin_instruction(
        &mut self,
        (kind, returns): (OpKind, bool),
        requests: u32,
        is_buffered: bool,
    ) -> u32 {
        self.instruction = self.instruction.wrapping_add(1);
        self.counts[kind as usize] += requests;
        if returns {
            self.loads.push((self.instruction, requests));
        }
        self.buffered += u32::from(is_buffered);
        self.instruction
    }

    /// Adds an access, and gives whether an earlier one has the same line.
    #[inline(always)]
    pub fn add_access(&mut self, id: OpId, op: &mut Op) -> bool {
        let hash = op.line.wrapping_mul(GOLDEN_RATIO) >> 56;
        let (word, bit) = (&mut self.filter[hash as usize / 64], 1 << (hash % 64));
        let distance = match std::mem::replace(word, *word | bit) & bit {
            0 => 0,
            _ => self.distance_to(op.line),
        };
        if self.end.wrapping_sub(self.first) > self.accesses.last_index() {
            self.double_ring();
        }
        (op.sequence, op.is_listed) = (self.end, true);
        *self.accesses.wrapping(self.end) = Access {
            line: op.line,
            words: op.words,
            op: id,
            dependants: 0,
            distance,
        };
        self.end = self.end.wrapping_add(1);
        distance != 0
    }

    /// With two copies of the ring, each access is also at its new place.
    #[cold]
    fn double_ring(&mut self) {
        self.accesses = Table::of(self.accesses.items().repeat(2).into_iter());
    }

    /// How far from the end of the accesses the newest to a line is, or 0 if there is none.
    #[inline(never)]
    fn distance_to(&mut self, line: Line) -> u32 {
        let mut distances = 1..self.end.wrapping_sub(self.first) + 1;
        let has_line =
            |&distance: &u32| self.accesses.wrapping(self.end.wrapping_sub(distance)).line == line;
        distances.find(has_line).unwrap_or(0)
    }

    /// The newest outstanding access that has any of these words of a line.
    pub fn hazard(&mut self, line: Line, words: u32) -> Option<&mut Access> {
        let distance = self.distance_to(line);
        self.overlapping((self.end, distance), words)
    }

    /// The same among the accesses before a listed one, for its own words.
    pub fn hazard_of(&mut self, op: &Op) -> Option<&mut Access> {
        let distance = self.accesses.wrapping(op.sequence).distance;
        self.overlapping((op.sequence, distance), op.words)
    }

    /// Goes back through the accesses to one line, from so far before `sequence`, to one with any of `words`.
    fn overlapping(
        &mut self,
        (mut sequence, mut distance): (u32, u32),
        words: u32,
    ) -> Option<&mut Access> {
        while (1..=sequence.wrapping_sub(self.first)).contains(&distance) {
            sequence = sequence.wrapping_sub(distance);
            if self.accesses.wrapping(sequence).words & words != 0 {
                return Some(self.accesses.wrapping(sequence));
            }
            distance = self.accesses.wrapping(sequence).distance;
        }
        None
    }

    /// Puts a store of the latest instruction in the store buffer.
    pub fn buffer_store(&mut self, packet: PacketId) {
        self.store_buffer.push_back((self.instruction, packet));
    }

    /// Whether the store buffer has an instruction to send, and none in flight.
    pub fn can_drain(&self) -> bool {
        self.draining == 0 && self.buffered > 0
    }

    /// Takes the stores of the oldest instruction out of the store buffer.
    pub fn drain(&mut self) -> impl Iterator<Item = PacketId> {
        let oldest = self.store_buffer[0].0;
        let count = self
            .store_buffer
            .iter()
            .take_while(|it| it.0 == oldest)
            .count();
        self.draining = count as u32;
        self.store_buffer.drain(..count).map(|it| it.1)
    }

    #[inline(never)]
    fn drop_finished_loads(&mut self) {
        match self.loads.iter().position(|load| load.1 != 0) {
            Some(finished) => _ = self.loads.drain(..finished),
            None => self.loads.clear(),
        }
    }

    /// Removes an operation. Gives whether to wake the warp, and the accesses that waited for it.
    #[inline(always)]
    pub fn complete(&mut self, id: OpId, op: &Op) -> (bool, PacketId) {
        let kind = op.class.kind;
        self.counts[kind as usize] -= 1;
        let mut unblocks = self.counts[kind as usize] == 0 || self.blocking_store == id;
        let mut dependants = 0;
        if op.is_listed {
            let access = self.accesses.wrapping(op.sequence);
            (access.words, dependants) = (0, access.dependants);
            while self.first != self.end && self.accesses.wrapping(self.first).words == 0 {
                self.first = self.first.wrapping_add(1);
            }
            if self.first == self.end {
                self.filter = [0; 4];
            }
        }
        if op.returns {
            let loads = &mut self.loads[..];
            if let Some(load) = loads.iter_mut().find(|load| load.0 == op.instruction) {
                load.1 -= 1;
            }
            if loads.first().is_some_and(|load| load.1 == 0) {
                self.drop_finished_loads();
                unblocks = true;
            }
        } else if kind == OpKind::Store && self.draining > 0 {
            self.draining -= 1;
            if self.draining == 0 {
                self.buffered -= 1;
                unblocks = true;
            }
        }
        (unblocks && std::mem::take(&mut self.asleep), dependants)
    }
}

#[cfg(test)]
mod tests {
    use cohesim_protocols::OpClass;

    use super::*;

    /// Accesses complete in any order, and so many are outstanding that the ring grows and wraps round.
    #[test]
    fn a_hazard_is_the_newest_earlier_access_that_shares_a_word() {
        let (mut scoreboard, mut rng) = (Scoreboard::default(), fastrand::Rng::with_seed(1));
        (scoreboard.first, scoreboard.end) = (u32::MAX - 100, u32::MAX - 100);
        let mut outstanding = Vec::<(OpId, Op)>::new();
        for id in 1..2000 {
            let mut op = Op {
                line: rng.u64(..6),
                words: rng.u32(1..8),
                class: OpClass::weak(OpKind::Store),
                ..Op::default()
            };
            scoreboard.begin_instruction((OpKind::Store, false), 1, false);
            let follows = scoreboard.add_access(id, &mut op);
            assert!(follows || outstanding.iter().all(|it| it.1.line != op.line));
            outstanding.push((id, op));
            for (index, (_, op)) in outstanding.iter().enumerate() {
                let overlaps =
                    |it: &&(OpId, Op)| it.1.line == op.line && it.1.words & op.words != 0;
                let expected = outstanding[..index].iter().rfind(overlaps).map(|it| it.0);
                assert_eq!(scoreboard.hazard_of(op).map(|it| it.op), expected);
            }
            while outstanding.len() > rng.usize(..200) {
                let (id, op) = outstanding.remove(rng.usize(..outstanding.len()));
                scoreboard.complete(id, &op);
            }
        }
    }
}
