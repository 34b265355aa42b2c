//! A warp's scoreboard: its outstanding operations, its store buffer, and the hazards among them.

use std::collections::VecDeque;

use cohesim_protocols::{Issue, Line, OpKind};
use smallvec::SmallVec;

use crate::events::packet::PacketId;
use crate::hash::GOLDEN_RATIO;
use crate::operation::{Op, OpId};

/// An outstanding access with which a later one could share a word.
#[derive(Clone, Copy)]
pub(super) struct Access {
    line: Line,
    /// The mask of the access's words, or 0 once it has completed.
    pub words: u32,
    pub op: OpId,
    /// The head of the list of later accesses that wait for this one at the L1.
    pub dependants: PacketId,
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
    /// Whether the warp has read a tracked value, and so may be spinning rather than progressing.
    may_spin: bool,
    /// The number of the latest instruction.
    instruction: u32,
    /// The [`Op::sequence`] of the first of `accesses`.
    first: u32,
    /// The accesses in order of issue, from the oldest that has not completed.
    accesses: VecDeque<Access>,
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

    /// Adds an access, and gives whether an earlier one may have the same line.
    pub fn add_access(&mut self, id: OpId, op: &mut Op) -> bool {
        op.sequence = Some(self.first.wrapping_add(self.accesses.len() as u32));
        self.accesses.push_back(Access {
            line: op.line,
            words: op.words,
            op: id,
            dependants: 0,
        });
        let hash = op.line.wrapping_mul(GOLDEN_RATIO) >> 56;
        let (word, bit) = (&mut self.filter[hash as usize / 64], 1 << (hash % 64));
        std::mem::replace(word, *word | bit) & bit != 0
    }

    /// The newest outstanding access that has any of these words, among those before `sequence`.
    pub fn hazard(&mut self, line: Line, words: u32, sequence: Option<u32>) -> Option<&mut Access> {
        let position = sequence.map(|it| it.wrapping_sub(self.first) as usize);
        let end = position.unwrap_or(self.accesses.len());
        let mut earlier = self.accesses.range_mut(..end);
        earlier.rfind(|it| it.line == line && it.words & words != 0)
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

    /// Removes an operation. Gives whether to wake the warp, and the accesses that waited for it.
    pub fn complete(&mut self, id: OpId, op: &Op) -> (bool, PacketId) {
        let kind = op.class.kind;
        self.counts[kind as usize] -= 1;
        let mut unblocks = self.counts[kind as usize] == 0 || self.blocking_store == id;
        let mut dependants = 0;
        if let Some(sequence) = op.sequence {
            let access = &mut self.accesses[sequence.wrapping_sub(self.first) as usize];
            (access.words, dependants) = (0, access.dependants);
            while self.accesses.front().is_some_and(|it| it.words == 0) {
                self.accesses.pop_front();
                self.first = self.first.wrapping_add(1);
            }
            if self.accesses.is_empty() {
                self.filter = [0; 4];
            }
        }
        if op.returns {
            if let Some(load) = self.loads.iter_mut().find(|load| load.0 == op.instruction) {
                load.1 -= 1;
            }
            while self.loads.first().is_some_and(|load| load.1 == 0) {
                self.loads.remove(0);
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
