//! The queue in which an L2 bank's writes wait for the completions that it began before them.
//!
//! A *completion* reads from DRAM the words that a line's partly written sectors lack, and writes
//! those sectors back. A write that *merges* into a partial line keeps its order with all of them.

use std::collections::VecDeque;

use cohesim_protocols::Line;
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::events::packet::PacketId;

/// The number of a completion, in the order in which its bank began them.
type Ticket = u64;

#[derive(Default)]
pub(super) struct MergeQueue {
    capacity: usize,
    /// The oldest completion that is under way, or else the next to begin.
    oldest: Ticket,
    /// Whether each completion from that one on has ended.
    has_ended: VecDeque<bool>,
    /// Each line's completions that are under way. One DRAM bank serves them, so they end in order.
    completing: HashMap<Line, SmallVec<[Ticket; 2]>>,
    /// Each request, with the first completion for which it does not wait.
    waiting: VecDeque<(PacketId, Ticket)>,
}

impl MergeQueue {
    pub fn new(capacity: u32) -> Self {
        Self {
            capacity: capacity as usize,
            ..Self::default()
        }
    }

    fn next_ticket(&self) -> Ticket {
        self.oldest + self.has_ended.len() as Ticket
    }

    pub fn begin_completion(&mut self, line: Line) {
        let ticket = self.next_ticket();
        self.completing.entry(line).or_default().push(ticket);
        self.has_ended.push_back(false);
    }

    pub fn end_completion(&mut self, line: Line) {
        let tickets = self.completing.get_mut(&line);
        let tickets = tickets.expect("a completion ends once, after it has begun");
        self.has_ended[(tickets.remove(0) - self.oldest) as usize] = true;
        if tickets.is_empty() {
            self.completing.remove(&line);
        }
        while self.has_ended.front() == Some(&true) {
            self.has_ended.pop_front();
            self.oldest += 1;
        }
    }

    /// Whether no completion is under way, so that no request need wait.
    pub fn is_idle(&self) -> bool {
        self.has_ended.is_empty()
    }

    pub fn is_completing(&self, line: Line) -> bool {
        self.completing.contains_key(&line)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn is_full(&self) -> bool {
        self.waiting.len() >= self.capacity
    }

    /// Queues a request. One that `merges` waits for every completion that is under way, and any
    /// other only for the requests ahead of it.
    pub fn push(&mut self, id: PacketId, merges: bool) {
        let ticket = if merges { self.next_ticket() } else { 0 };
        self.waiting.push_back((id, ticket));
    }

    /// The oldest request, if it need wait no longer.
    pub fn pop_ready(&mut self) -> Option<PacketId> {
        let &(id, ticket) = self.waiting.front()?;
        (ticket <= self.oldest).then(|| self.waiting.pop_front())?;
        Some(id)
    }
}
