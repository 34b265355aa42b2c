//! The events that wait at one controller, in wakeup lists keyed by what they wait for.
//!
//! No event is polled. One is retried only when something that its handler reads has changed, or
//! when it is the oldest in the queue for a resource that may have been freed.

use std::collections::VecDeque;

use cohesim_protocols::Line;
use foldhash::HashMap;
use smallvec::SmallVec;

use crate::binding::needs::ReadSet;
use crate::events::packet::{Packet, PacketId};
use crate::hash::GOLDEN_RATIO;
use crate::storage::cache_array::{Location, SetId};
use crate::storage::pool::Pool;

/// A finite resource for which an event can be blocked.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Resource {
    Mshr,
    Way(SetId),
}

/// The events that are blocked for one resource, oldest first, linked through [`Packet::next`].
#[derive(Clone, Copy, Default)]
struct Queue {
    head: PacketId,
    tail: PacketId,
    /// Whether the queue has not moved since [`WaitQueues::wake_stagnant`] last looked.
    is_stagnant: bool,
    /// Whether the queue's set is among [`WaitQueues::sets_to_retry`].
    is_due: bool,
    /// Whether it is among [`WaitQueues::listed_sets`].
    is_listed: bool,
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
#[repr(C)]
pub(super) struct WaitQueues {
    /// The events that have been woken, and are to be retried in this cycle.
    ready: VecDeque<PacketId>,
    /// The sets that have a queue and in which a line has changed, so that a way may be free.
    sets_to_retry: VecDeque<SetId>,
    for_mshr: Queue,
    /// The queue of each set, up to the last that has ever had one.
    for_way: Vec<Queue>,
    /// The union of what the events of `readers` read.
    reads: ReadSet,
    /// The state on which the `evict` of a victim has stalled.
    eviction_reads: ReadSet,
    /// The stalled events of each line. Those with no line are under `NO_LINE`.
    stalled: HashMap<Line, SmallVec<[PacketId; 6]>>,
    /// The lines in `stalled`, so that most changes to a line need not search that map.
    stalled_filter: LineFilter,
    /// The lines whose stalled events also read other state.
    readers: Vec<Line>,
    /// The sets whose queues have events, and some whose queues have since emptied.
    listed_sets: Vec<SetId>,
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
    pub fn line_changed(&mut self, Location { line, set, .. }: Location) {
        if !self.stalled.is_empty() && *self.stalled_filter.count(line) != 0 {
            self.wake_line(line);
        }
        self.retry_set(set);
    }

    #[inline(always)]
    fn retry_set(&mut self, set: SetId) {
        if let Some(queue) = self.for_way.get_mut(set as usize)
            && queue.head != 0
            && !std::mem::replace(&mut queue.is_due, true)
        {
            self.sets_to_retry.push_back(set);
        }
    }

    /// Asks for the events that lack a way to be retried once any state that an `evict` `reads` changes.
    pub fn stall_eviction(&mut self, reads: ReadSet) {
        self.eviction_reads |= reads;
    }

    /// Whether any event waits for a change of more than its own line.
    #[inline(always)]
    pub fn has_readers(&self) -> bool {
        self.reads | self.eviction_reads != 0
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
            for set in self.waiting_sets() {
                self.retry_set(set);
            }
        }
        if self.reads & changed != 0 {
            self.reads = 0;
            for index in 0..self.readers.len() {
                self.wake_line(self.readers[index]);
            }
            self.readers.clear();
        }
    }

    #[inline(never)]
    fn wake_line(&mut self, line: Line) {
        if let Some(packets) = self.stalled.remove(&line) {
            *self.stalled_filter.count(line) -= 1;
            self.ready.extend(packets.as_slice());
        }
    }

    #[inline(always)]
    fn queue(&mut self, resource: Resource) -> &mut Queue {
        match resource {
            Resource::Mshr => &mut self.for_mshr,
            Resource::Way(set) => &mut self.for_way[set as usize],
        }
    }

    /// Queues an event for a resource. One that is `urgent` goes first.
    #[inline(never)]
    pub fn block(
        &mut self,
        id: PacketId,
        resource: Resource,
        urgent: bool,
        packets: &mut Pool<Packet>,
    ) {
        if let Resource::Way(set) = resource
            && !self
                .for_way
                .get(set as usize)
                .is_some_and(|it| it.is_listed)
        {
            self.list(set);
        }
        let queue = self.queue(resource);
        packets[id].next = if urgent { queue.head } else { 0 };
        if queue.head == 0 {
            (queue.head, queue.tail) = (id, id);
        } else if urgent {
            queue.head = id;
        } else {
            packets[std::mem::replace(&mut queue.tail, id)].next = id;
        }
    }

    #[cold]
    fn list(&mut self, set: SetId) {
        let sets = self.for_way.len().max(set as usize + 1);
        self.for_way.resize(sets, Queue::default());
        self.for_way[set as usize].is_listed = true;
        self.listed_sets.push(set);
    }

    /// The oldest event that waits for an MSHR, or 0.
    pub fn oldest_for_mshr(&self) -> PacketId {
        self.for_mshr.head
    }

    /// The resource whose queue should be retried next, given that an MSHR is free.
    #[inline(always)]
    pub fn next_retry(&self) -> Option<Resource> {
        match self.sets_to_retry.front() {
            Some(&set) => Some(Resource::Way(set)),
            None => (self.for_mshr.head != 0).then_some(Resource::Mshr),
        }
    }

    /// Whether [`Self::next_retry`] would give any.
    #[inline(always)]
    pub fn has_retry(&self) -> bool {
        self.for_mshr.head != 0 || !self.sets_to_retry.is_empty()
    }

    /// The first event of a queue, or 0.
    #[inline(always)]
    pub fn head(&mut self, resource: Resource) -> PacketId {
        self.queue(resource).head
    }

    /// Ends the retry of the head of a queue, behind which came `next`. The event keeps its place if
    /// it still `lacks` that resource or an MSHR, and changes queue if it lacks another.
    #[inline(always)]
    pub fn end_retry(
        &mut self,
        resource: Resource,
        next: PacketId,
        lacks: Option<Resource>,
        packets: &mut Pool<Packet>,
    ) {
        let queue = self.queue(resource);
        let (head, leaves) = (
            queue.head,
            lacks != Some(resource) && lacks != Some(Resource::Mshr),
        );
        if leaves {
            (queue.head, queue.is_stagnant) = (next, false);
        }
        if resource != Resource::Mshr && (queue.head == 0 || lacks == Some(resource)) {
            queue.is_due = false;
            self.sets_to_retry.pop_front();
        }
        if let Some(other) = lacks.filter(|_| leaves) {
            self.block(head, other, false, packets);
        }
    }

    /// The sets that have a queue, in order.
    fn waiting_sets(&mut self) -> Vec<SetId> {
        self.listed_sets.retain(|&set| {
            let queue = &mut self.for_way[set as usize];
            queue.is_listed = queue.head != 0;
            queue.is_listed
        });
        self.listed_sets.sort_unstable();
        self.listed_sets.clone()
    }

    /// Wakes every event of each queue that has not moved since the last call, or else of `all`. An
    /// event behind the head may need less than the head does, or nothing any more.
    pub fn wake_stagnant(&mut self, all: bool, packets: &Pool<Packet>) {
        let ways = self.waiting_sets().into_iter().map(Resource::Way);
        for resource in ways.chain([Resource::Mshr]) {
            let queue = self.queue(resource);
            if std::mem::replace(&mut queue.is_stagnant, queue.head != 0) || all {
                queue.is_stagnant = false;
                let mut id = std::mem::take(&mut queue.head);
                while id != 0 {
                    self.ready.push_back(id);
                    id = packets[id].next;
                }
            }
        }
    }
}
