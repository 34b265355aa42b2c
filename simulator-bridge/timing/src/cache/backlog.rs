//! The messages of lines that wait their turn for an MSHR.
//!
//! A flush or a `retry` can make more lines transient in one step than there are MSHRs. Hardware would walk
//! them as MSHRs come free, so the messages of the surplus lines stay here until then.

use std::collections::VecDeque;

use cohesim_protocols::Line;

use crate::events::packet::PacketId;

/// A message that a step has sent.
pub(super) struct Outgoing {
    pub id: PacketId,
    /// Its line, if the step has left that transient.
    pub transient_line: Option<Line>,
    /// Its network, if that keeps messages in any order.
    pub ordered_network: Option<usize>,
}

#[derive(Default)]
pub(super) struct Backlog {
    /// The oldest first, each with whether it is the first of a line that waits.
    held: VecDeque<(Outgoing, bool)>,
    waiting_lines: usize,
    /// The ordered networks that have had a message held since the backlog was last empty.
    networks: Vec<usize>,
}

impl Backlog {
    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Takes the messages of a step that leaves `surplus` lines without an MSHR, and gives all that may leave.
    pub fn pass(&mut self, sent: Vec<Outgoing>, surplus: usize) -> Vec<PacketId> {
        let mut leaving = Vec::new();
        while let Some(&(_, is_first)) = self.held.front()
            && (!is_first || self.waiting_lines > surplus)
        {
            self.waiting_lines -= usize::from(is_first);
            leaving.extend(self.held.pop_front().map(|it| it.0.id));
        }
        if self.held.is_empty() {
            self.networks.clear();
        }
        let starts_line = |at: &usize| {
            let line = sent[*at].transient_line;
            line.is_some() && (*at == 0 || sent[at - 1].transient_line != line)
        };
        let last_lines = (0..sent.len()).rev().filter(starts_line);
        let mut firsts: Vec<usize> = last_lines.take(surplus - self.waiting_lines).collect();
        let mut waiting_line = None;
        for (at, message) in sent.into_iter().enumerate() {
            let is_first = firsts.pop_if(|first| *first == at).is_some();
            waiting_line = message
                .transient_line
                .filter(|&it| is_first || Some(it) == waiting_line);
            let is_behind = (message.ordered_network).is_some_and(|it| self.networks.contains(&it));
            if waiting_line.is_some() || is_behind {
                self.waiting_lines += usize::from(is_first);
                self.networks
                    .extend(message.ordered_network.filter(|_| !is_behind));
                self.held.push_back((message, is_first));
            } else {
                leaving.push(message.id);
            }
        }
        leaving
    }
}
