//! The events that wait at one controller, in wakeup lists keyed by what they wait for.
//!
//! No event is polled. One is retried only when something that its handler reads has changed, or
//! when it is the oldest in the queue for a resource that may have been freed.

use std::collections::VecDeque;

use cohesim_protocols::Line;
use smallvec::SmallVec;

use crate::binding::needs::ReadSet;
use crate::events::packet::{Packet, PacketId};
use crate::hash::GOLDEN_RATIO;
use crate::storage::cache_array::{Location, SetId};
use crate::storage::keyed_pool::KeyedPool;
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

/// For each bit of a 64-bit filter, how many members have it.
struct FilterCounts([u32; 64]);

impl Default for FilterCounts {
    fn default() -> Self {
        Self([0; 64])
    }
}

impl FilterCounts {
    fn add(&mut self, filter: &mut u64, bit: u32) {
        self.0[bit as usize] += 1;
        *filter |= 1 << bit;
    }

    fn remove(&mut self, filter: &mut u64, bit: u32) {
        self.0[bit as usize] -= 1;
        *filter ^= u64::from(self.0[bit as usize] == 0) << bit;
    }
}

#[inline(always)]
fn line_bit(line: Line) -> u32 {
    (line.wrapping_mul(GOLDEN_RATIO) >> 58) as u32
}

#[inline(always)]
fn set_bit(set: SetId) -> u32 {
    set % 64
}

/// Its own fields tell most steps that they wake nothing, so that those need not read the lists.
#[derive(Default)]
pub(super) struct WaitQueues {
    /// Whether [`Lists::ready`] has any event.
    has_ready: bool,
    /// Whether [`Lists::sets_to_retry`] has any set.
    has_sets_to_retry: bool,
    for_mshr: Queue,
    /// The union of what the events of [`Lists::readers`] read.
    reads: ReadSet,
    /// The state on which the `evict` of a victim has stalled.
    eviction_reads: ReadSet,
    /// A counting Bloom filter, with one hash, of the lines that have stalled events.
    stalled_lines: u64,
    /// The same for the sets whose queues have events.
    awaited_sets: u64,
    lists: Box<Lists>,
}

#[derive(Default)]
#[repr(C, align(64))]
struct Lists {
    /// The events that have been woken, and are to be retried in this cycle.
    ready: VecDeque<PacketId>,
    /// The stalled events of each line. Those with no line are under `NO_LINE`.
    stalled: KeyedPool<SmallVec<[PacketId; 6]>>,
    /// The sets that have a queue and in which a line has changed, so that a way may be free.
    sets_to_retry: VecDeque<SetId>,
    /// The queue of each set, up to the last that has ever had one.
    for_way: Vec<Queue>,
    line_counts: FilterCounts,
    set_counts: FilterCounts,
    /// The lines whose stalled events also read other state.
    readers: Vec<Line>,
    /// The sets whose queues have events, and some whose queues have since emptied.
    listed_sets: Vec<SetId>,
}

impl WaitQueues {
    pub fn push_ready(&mut self, id: PacketId) {
        self.lists.ready.push_back(id);
        self.has_ready = true;
    }

    /// A requeued event keeps its turn. Behind those that it has woken, it would let later arrivals
    /// pass them, and so starve them.
    pub fn push_ready_first(&mut self, id: PacketId) {
        self.lists.ready.push_front(id);
        self.has_ready = true;
    }

    #[inline(always)]
    pub fn pop_ready(&mut self) -> Option<PacketId> {
        self.has_ready.then(|| {
            self.has_ready = self.lists.ready.len() > 1;
            self.lists.ready.pop_front()
        })?
    }

    #[inline(always)]
    pub fn has_ready(&self) -> bool {
        self.has_ready
    }

    pub fn ready(&self) -> &VecDeque<PacketId> {
        &self.lists.ready
    }

    /// Stalls an event until its line changes, or any other state that it `reads`.
    pub fn stall(&mut self, id: PacketId, line: Line, reads: ReadSet) {
        let entry = self.lists.stalled.find(line).unwrap_or_else(|| {
            (self.lists.line_counts).add(&mut self.stalled_lines, line_bit(line));
            self.lists.stalled.insert(line)
        });
        self.lists.stalled[entry].push(id);
        if reads != 0 {
            self.reads |= reads;
            if self.lists.readers.last() != Some(&line) {
                self.lists.readers.push(line);
            }
            // A line that is woken by its own change stays in `readers`, so that needs pruning.
            if self.lists.readers.len() > 2 * self.lists.stalled.len() + 64 {
                let Lists {
                    readers, stalled, ..
                } = &mut *self.lists;
                readers.retain(|&line| stalled.find(line).is_some());
                readers.sort_unstable();
                readers.dedup();
            }
        }
    }

    pub fn any_stalled(&self) -> bool {
        self.stalled_lines != 0
    }

    /// Wakes the events that are stalled on a line, and marks its set for a retry.
    #[inline(always)]
    pub fn line_changed(&mut self, Location { line, set, .. }: Location) {
        if self.stalled_lines >> line_bit(line) & 1 == 1 {
            self.wake_line(line);
        }
        if self.awaited_sets >> set_bit(set) & 1 == 1 {
            self.retry_set(set);
        }
    }

    #[inline(never)]
    fn retry_set(&mut self, set: SetId) {
        if let Some(queue) = self.lists.for_way.get_mut(set as usize)
            && queue.head != 0
            && !std::mem::replace(&mut queue.is_due, true)
        {
            self.lists.sets_to_retry.push_back(set);
            self.has_sets_to_retry = true;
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

    #[cold]
    fn wake_readers(&mut self, changed: ReadSet) {
        if self.eviction_reads & changed != 0 {
            self.eviction_reads = 0;
            for set in self.waiting_sets() {
                self.retry_set(set);
            }
        }
        if self.reads & changed != 0 {
            self.reads = 0;
            for index in 0..self.lists.readers.len() {
                self.wake_line(self.lists.readers[index]);
            }
            self.lists.readers.clear();
        }
    }

    #[inline(never)]
    fn wake_line(&mut self, line: Line) {
        let lists = &mut *self.lists;
        if let Some(entry) = lists.stalled.find(line) {
            (lists.line_counts).remove(&mut self.stalled_lines, line_bit(line));
            (lists.stalled[entry].iter()).for_each(|&id| lists.ready.push_back(id));
            lists.stalled[entry].clear();
            lists.stalled.remove(entry);
            self.has_ready = true;
        }
    }

    #[inline(always)]
    fn queue(&mut self, resource: Resource) -> &mut Queue {
        match resource {
            Resource::Mshr => &mut self.for_mshr,
            Resource::Way(set) => &mut self.lists.for_way[set as usize],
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
                .lists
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
            if let Resource::Way(set) = resource {
                (self.lists.set_counts).add(&mut self.awaited_sets, set_bit(set));
            }
        } else if urgent {
            queue.head = id;
        } else {
            packets[std::mem::replace(&mut queue.tail, id)].next = id;
        }
    }

    /// Notes that the last event has left a queue.
    #[inline(always)]
    fn note_emptied(&mut self, resource: Resource) {
        if let Resource::Way(set) = resource {
            (self.lists.set_counts).remove(&mut self.awaited_sets, set_bit(set));
        }
    }

    #[cold]
    fn list(&mut self, set: SetId) {
        let sets = self.lists.for_way.len().max(set as usize + 1);
        self.lists.for_way.resize(sets, Queue::default());
        self.lists.for_way[set as usize].is_listed = true;
        self.lists.listed_sets.push(set);
    }

    /// The oldest event that waits for an MSHR, or 0.
    pub fn oldest_for_mshr(&self) -> PacketId {
        self.for_mshr.head
    }

    /// The resource whose queue should be retried next, given that an MSHR is free.
    #[inline(always)]
    pub fn next_retry(&self) -> Option<Resource> {
        match self.has_sets_to_retry {
            true => self.lists.sets_to_retry.front().copied().map(Resource::Way),
            false => (self.for_mshr.head != 0).then_some(Resource::Mshr),
        }
    }

    /// Whether [`Self::next_retry`] would give any.
    #[inline(always)]
    pub fn has_retry(&self) -> bool {
        (self.for_mshr.head != 0) | self.has_sets_to_retry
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
            self.lists.sets_to_retry.pop_front();
            self.has_sets_to_retry = !self.lists.sets_to_retry.is_empty();
        }
        if leaves && head != 0 && next == 0 {
            self.note_emptied(resource);
        }
        if let Some(other) = lacks.filter(|_| leaves) {
            self.block(head, other, false, packets);
        }
    }

    /// The sets that have a queue, in order.
    fn waiting_sets(&mut self) -> Vec<SetId> {
        let Lists {
            listed_sets,
            for_way,
            ..
        } = &mut *self.lists;
        listed_sets.retain(|&set| {
            let queue = &mut for_way[set as usize];
            queue.is_listed = queue.head != 0;
            queue.is_listed
        });
        listed_sets.sort_unstable();
        listed_sets.clone()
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
                if id != 0 {
                    self.note_emptied(resource);
                }
                while id != 0 {
                    self.push_ready(id);
                    id = packets[id].next;
                }
            }
        }
    }
}
