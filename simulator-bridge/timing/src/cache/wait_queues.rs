//! The events that wait at one controller, in wakeup lists keyed by what they wait for.
//!
//! No event is polled. One is retried only when something that its handler reads has changed, or
//! when it is the oldest in the queue for a resource that may have been freed.

use std::collections::VecDeque;

use cohesim_protocols::Line;
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::binding::needs::ReadSet;
use crate::events::packet::PacketId;
use crate::hash::GOLDEN_RATIO;
use crate::storage::cache_array::{Location, SetId};

/// A finite resource for which an event can be blocked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    Mshr,
    Way(SetId),
}

/// The events that are blocked for one resource, oldest first.
#[derive(Default)]
struct Queue {
    packets: VecDeque<PacketId>,
    /// Whether the queue has not moved since [`WaitQueues::wake_stagnant`] last looked.
    is_stagnant: bool,
}

/// A counting Bloom filter of lines, with one hash.
struct LineFilter([u32; 64]);

impl Default for LineFilter {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl LineFilter {
    fn count(&mut self, line: Line) -> &mut u32 {
        &mut self.0[(line.wrapping_mul(GOLDEN_RATIO) >> 58) as usize]
    }
}

#[derive(Default)]
pub(super) struct WaitQueues {
    /// The events that have been woken, and are to be retried in this cycle.
    ready: VecDeque<PacketId>,
    /// The stalled events of each line. Those with no line are under `NO_LINE`.
    stalled: HashMap<Line, SmallVec<[PacketId; 6]>>,
    /// The lines in `stalled`, so that most changes to a line need not search that map.
    stalled_filter: LineFilter,
    /// The lines whose stalled events also read other state, and the union of what they read.
    readers: Vec<Line>,
    reads: ReadSet,
    for_mshr: Queue,
    for_way: HashMap<SetId, Queue>,
    /// The sets that have a queue and in which a line has changed, so that a way may be free.
    sets_to_retry: VecDeque<SetId>,
    /// The state on which the `evict` of a victim has stalled.
    eviction_reads: ReadSet,
}

impl WaitQueues {
    pub fn push_ready(&mut self, id: PacketId) {
        self.ready.push_back(id);
    }

    /// A requeued event keeps its turn. Behind those that it has woken, it would let later arrivals
    /// pass them, and so starve them.
    pub fn push_ready_first(&mut self, id: PacketId) {
        self.ready.push_front(id);
    }

    pub fn pop_ready(&mut self) -> Option<PacketId> {
        self.ready.pop_front()
    }

    pub fn ready(&self) -> &VecDeque<PacketId> {
        &self.ready
    }

    /// Stalls an event until its line changes, or any other state that it `reads`.
    pub fn stall(&mut self, id: PacketId, line: Line, reads: ReadSet) {
        let packets = self.stalled.entry(line).or_default();
        *self.stalled_filter.count(line) += u32::from(packets.is_empty());
        packets.push(id);
        if reads != 0 {
            self.reads |= reads;
            if self.readers.last() != Some(&line) {
                self.readers.push(line);
            }
            // A line that is woken by its own change stays in `readers`, so that needs pruning.
            if self.readers.len() > 2 * self.stalled.len() + 64 {
                self.readers.retain(|line| self.stalled.contains_key(line));
                self.readers.sort_unstable();
                self.readers.dedup();
            }
        }
    }

    pub fn any_stalled(&self) -> bool {
        !self.stalled.is_empty()
    }

    /// Wakes the events that are stalled on a line, and marks its set for a retry.
    #[inline(always)]
    pub fn line_changed(&mut self, location: Location) {
        if !self.stalled.is_empty() || !self.for_way.is_empty() {
            self.wake_line_and_set(location);
        }
    }

    #[inline(never)]
    fn wake_line_and_set(&mut self, Location { line, set, .. }: Location) {
        if !self.stalled.is_empty() && *self.stalled_filter.count(line) != 0 {
            self.wake_line(line);
        }
        if !self.for_way.is_empty()
            && self.for_way.contains_key(&set)
            && !self.sets_to_retry.contains(&set)
        {
            self.sets_to_retry.push_back(set);
        }
    }

    /// Asks for the events that lack a way to be retried once any state that an `evict` `reads` changes.
    pub fn stall_eviction(&mut self, reads: ReadSet) {
        self.eviction_reads |= reads;
    }

    /// Wakes the events that may read any of the state that has `changed`.
    #[inline(always)]
    pub fn state_changed(&mut self, changed: ReadSet) {
        if (self.reads | self.eviction_reads) & changed != 0 {
            self.wake_readers(changed);
        }
    }

    #[inline(never)]
    fn wake_readers(&mut self, changed: ReadSet) {
        if self.eviction_reads & changed != 0 {
            self.eviction_reads = 0;
            let mut sets = self.waiting_sets();
            sets.retain(|set| !self.sets_to_retry.contains(set));
            self.sets_to_retry.extend(sets);
        }
        if self.reads & changed != 0 {
            self.reads = 0;
            for index in 0..self.readers.len() {
                self.wake_line(self.readers[index]);
            }
            self.readers.clear();
        }
    }

    fn wake_line(&mut self, line: Line) {
        if let Some(packets) = self.stalled.remove(&line) {
            *self.stalled_filter.count(line) -= 1;
            self.ready.extend(packets.as_slice());
        }
    }

    fn queue(&mut self, resource: Resource) -> &mut Queue {
        match resource {
            Resource::Mshr => &mut self.for_mshr,
            Resource::Way(set) => self.for_way.entry(set).or_default(),
        }
    }

    /// Queues an event for a resource. One that is `urgent` goes first.
    #[inline(never)]
    pub fn block(&mut self, id: PacketId, resource: Resource, urgent: bool) {
        match urgent {
            true => self.queue(resource).packets.push_front(id),
            false => self.queue(resource).packets.push_back(id),
        }
    }

    pub fn oldest_for_mshr(&self) -> Option<PacketId> {
        self.for_mshr.packets.front().copied()
    }

    /// The resource whose queue should be retried next, given that an MSHR is free.
    pub fn next_retry(&self) -> Option<Resource> {
        let way = self.sets_to_retry.front().map(|&set| Resource::Way(set));
        way.or(self.oldest_for_mshr().map(|_| Resource::Mshr))
    }

    pub fn head(&mut self, resource: Resource) -> Option<PacketId> {
        self.queue(resource).packets.front().copied()
    }

    /// Ends the retry of the head of a queue, and gives the new head. The event keeps its place if
    /// it still `lacks` that resource or an MSHR, and changes queue if it lacks another.
    pub fn end_retry(&mut self, resource: Resource, lacks: Option<Resource>) -> Option<PacketId> {
        let queue = self.queue(resource);
        let mut left = None;
        if lacks != Some(resource) && lacks != Some(Resource::Mshr) {
            (left, queue.is_stagnant) = (queue.packets.pop_front(), false);
        }
        let head = queue.packets.front().copied();
        if let Resource::Way(set) = resource {
            if head.is_none() {
                self.for_way.remove(&set);
            }
            if head.is_none() || lacks == Some(resource) {
                self.sets_to_retry.pop_front();
            }
        }
        if let (Some(id), Some(other)) = (left, lacks) {
            self.block(id, other, false);
        }
        head
    }

    /// The sets that have a queue, in an order that is the same in every run.
    fn waiting_sets(&self) -> Vec<SetId> {
        let mut sets = Vec::from_iter(self.for_way.keys().copied());
        sets.sort_unstable();
        sets
    }

    /// Wakes every event of each queue that has not moved since the last call, or else of `all`. An
    /// event behind the head may need less than the head does, or nothing any more.
    pub fn wake_stagnant(&mut self, all: bool) {
        let ways = self.waiting_sets().into_iter().map(Resource::Way);
        for resource in ways.chain([Resource::Mshr]) {
            let queue = self.queue(resource);
            if std::mem::replace(&mut queue.is_stagnant, !queue.packets.is_empty()) || all {
                let packets = std::mem::take(queue).packets;
                self.ready.extend(packets);
            }
        }
    }
}
