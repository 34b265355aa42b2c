//! A bank of the memory-side L2: a sectored write-back cache that allocates on fill.
//!
//! A fetch and a write-back each hold an MSHR. The victim of a fetch takes over the fetch's MSHR.
//!
//! A set, and the whole bank, may have room to note the written words of only so many *partial* lines.
//! One more makes the bank complete that set's oldest in DRAM. Writes that come back to partial lines
//! meanwhile wait in the [`MergeQueue`], and when that is full they hold up the whole bank.

use std::collections::VecDeque;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};

use super::merge_queue::MergeQueue;
use super::request::Request;
use crate::binding::Binding;
use crate::binding::address::{Geometry, owned_by, owner};
use crate::binding::sector::SectorMask;
use crate::config::arrays::MemorySide;
use crate::config::units::ServiceTime;
use crate::events::packet::PacketId;
use crate::events::server::Server;
use crate::storage::cache_array::{CacheArray, EntryId, Location};
use crate::storage::mshr::{Lookup, MshrFile};

const CLEAN: StateId = 1;
const DIRTY: StateId = 2;
/// Dirty, with a sector that lacks words. Only a bank that limits such lines tells them apart.
const PARTIAL: StateId = 3;

/// A line's trip to DRAM.
pub(super) struct Writeback {
    pub line: Line,
    /// The words of the sectors that must first be read, since the bank has only a part of them.
    pub read: u32,
    pub written: u32,
}

/// What a bank does with a request.
pub(super) enum Outcome {
    /// A hit, which has been applied, with the write-back that it needs.
    Hit(Option<Writeback>),
    /// Such a hit, whose answer waits in the merge queue.
    Merging(Option<Writeback>),
    /// A primary miss, which lacks these words.
    Miss(u32),
    /// The bank keeps the request, to be looked up again.
    Queued,
}

pub(super) struct L2Bank {
    /// A line's one field has its valid words in the low half, and its dirty words in the high.
    lines: CacheArray,
    sector: SectorMask,
    policy: MemorySide,
    port: Server,
    port_time: ServiceTime,
    /// The MSHRs for the bank's own lines, and those for its copies of other modules'. A copy's miss
    /// waits for another bank's MSHR, so with one file two banks could wait for each other.
    mshrs: [MshrFile; 2],
    partial_lines: u32,
    merges: Option<MergeQueue>,
    /// Whether a request has found the merge queue full, and the requests that wait with it.
    is_held: bool,
    held: VecDeque<PacketId>,
}

/// The part of a line's field that a fetch and a write set.
fn gained(fetched: u32, written: u32) -> Word {
    Word::from(fetched | written) | Word::from(written) << 32
}

impl L2Bank {
    pub fn new(binding: &Binding<'_>, geometry: Geometry) -> Self {
        let config = &binding.spec.l2;
        let policy = binding.spec.memory_side;
        let for_copies = u32::from(binding.copies_far_lines) * config.mshrs / 2;
        Self {
            lines: CacheArray::new(geometry, 1),
            sector: binding.sector,
            policy,
            port: Server::default(),
            port_time: config.rate,
            mshrs: [config.mshrs - for_copies, for_copies].map(MshrFile::new),
            partial_lines: 0,
            merges: policy.partial.map(|it| MergeQueue::new(it.queue)),
            is_held: false,
            held: VecDeque::new(),
        }
    }

    pub fn lines(&self) -> &CacheArray {
        &self.lines
    }

    pub fn mshrs(&mut self, for_copies: bool) -> &mut MshrFile {
        &mut self.mshrs[usize::from(for_copies)]
    }

    /// Queues for the port, and gives the cycle in which it is granted.
    pub fn request_port(&mut self, now: u64) -> u64 {
        self.port.serve(now, self.port_time).0
    }

    fn field(&self, location: Location) -> Word {
        location.entry.map_or(0, |it| self.lines.fields(it)[0])
    }

    /// The words that the dirty sectors of a line with this field lack.
    fn lacking(&self, field: Word) -> u32 {
        self.sector.cover((field >> 32) as u32) & !(field as u32)
    }

    fn state_for(&self, field: Word) -> StateId {
        match field >> 32 {
            0 => CLEAN,
            _ if self.policy.partial.is_some() && self.lacking(field) != 0 => PARTIAL,
            _ => DIRTY,
        }
    }

    /// The line that must make way for the one at `location`, if it is dirty.
    #[inline(always)]
    fn dirty_victim(&self, location: Location) -> Option<EntryId> {
        let is_full = location.entry.is_none() && !self.lines.has_room(location.set);
        let (_, victim) =
            is_full.then(|| self.lines.oldest(location.set, StateSet::MAX, u32::MAX))??;
        (self.lines.state(victim) != CLEAN).then_some(victim)
    }

    /// The oldest dirty or partial line of a set, if a line with this field would be one too many.
    #[inline(always)]
    fn over_limit(&self, location: Location, field: Word) -> Option<EntryId> {
        let (lines, set, state) = (&self.lines, location.set, self.state_for(field));
        let limit = match state {
            DIRTY => self.policy.dirty_ways?,
            PARTIAL if self.partial_lines >= self.policy.partial?.lines => 1,
            PARTIAL => self.policy.partial?.ways,
            _ => return None,
        };
        let is_full = location.state() != state && lines.count_in(set, state) >= limit;
        Some(is_full.then(|| lines.oldest(set, 1 << state, u32::MAX))??.1)
    }

    /// The line that must be written back first if a line is to have this field.
    #[inline(always)]
    fn due_for_writeback(&self, location: Location, field: Word) -> Option<EntryId> {
        match self.over_limit(location, field) {
            None => self.dirty_victim(location),
            entry => entry,
        }
    }

    /// Serves a read that only hits, as most requests do. Gives whether it has.
    #[inline(always)]
    pub fn read_at_once(&mut self, location: Location, request: &Request) -> bool {
        let is_free = !self.is_held && self.merges.as_ref().is_none_or(MergeQueue::is_idle);
        let hit = (location.entry).filter(|_| {
            request.written | request.wanted & !(self.field(location) as u32) == 0 && is_free
        });
        hit.inspect(|&entry| self.lines.touch(location.set, entry))
            .is_some()
    }

    /// Looks up a request. A miss is keyed by its line with the source as its owner, since a page may
    /// move while one is under way.
    #[inline(always)]
    pub fn look_up(&mut self, id: PacketId, location: Location, request: &Request) -> Outcome {
        if self.is_held {
            self.held.push_back(id);
            return Outcome::Queued;
        }
        let (line, valid) = (location.line, self.field(location) as u32);
        let field = self.field(location) | gained(0, request.written);
        let to_complete = match self.policy.defers_fills || request.written == 0 {
            true => 0,
            false => self.sector.partly(request.written),
        };
        let missing = (request.wanted | to_complete) & !valid;
        let is_copy = owner(line) != request.source;
        if missing != 0 {
            match self.mshrs(is_copy).miss(owned_by(line, request.source), id) {
                Lookup::Miss => Outcome::Miss(missing),
                Lookup::Hit | Lookup::Queued => Outcome::Queued,
            }
        } else if self.mshrs(is_copy).is_full() && self.due_for_writeback(location, field).is_some()
        {
            self.mshrs(is_copy).block(id);
            Outcome::Queued
        } else {
            self.order_hit(id, (location, field), request.written != 0)
        }
    }

    /// Keeps a hit, which leaves this field, in order with the completions that are under way.
    fn order_hit(
        &mut self,
        id: PacketId,
        (location, field): (Location, Word),
        writes: bool,
    ) -> Outcome {
        let leaves_partial = writes && self.state_for(field) == PARTIAL;
        let Some(queue) = self.merges.as_mut().filter(|it| !it.is_idle()) else {
            return Outcome::Hit(self.set_field(location, field));
        };
        let merges = writes && location.state() == PARTIAL || queue.is_completing(location.line);
        let follows = leaves_partial && !queue.is_empty();
        if !merges && !follows {
            Outcome::Hit(self.set_field(location, field))
        } else if queue.is_full() {
            self.is_held = true;
            self.held.push_front(id);
            Outcome::Queued
        } else {
            queue.push(id, merges);
            Outcome::Merging(self.set_field(location, field))
        }
    }

    /// Marks words of a line valid or dirty, allocating a way if need be. Gives any write-back that
    /// this needs, for which the caller takes an MSHR.
    pub fn fill(&mut self, line: Line, fetched: u32, written: u32) -> Option<Writeback> {
        let location = self.lines.find(line);
        self.set_field(location, self.field(location) | gained(fetched, written))
    }

    #[inline(always)]
    fn set_field(&mut self, location: Location, field: Word) -> Option<Writeback> {
        let due = self.due_for_writeback(location, field);
        let writeback = due.map(|entry| self.write_back(entry, location));
        let state = self.state_for(field);
        self.partial_lines += u32::from(state == PARTIAL);
        if let Some(entry) = location.entry {
            self.lines.touch(location.set, entry);
            self.rewrite(entry, state, field);
        } else {
            self.lines.replace_oldest(location, state, &[field]);
        }
        writeback
    }

    fn rewrite(&mut self, entry: EntryId, state: StateId, field: Word) {
        self.partial_lines -= u32::from(self.lines.state(entry) == PARTIAL);
        self.lines.rewrite(entry, state)[0] = field;
    }

    /// Begins the write-back of an entry, for the sake of the line at `location`.
    #[inline(never)]
    fn write_back(&mut self, entry: EntryId, location: Location) -> Writeback {
        let (line, field) = (self.lines.line(entry), self.lines.fields(entry)[0]);
        let written = self.sector.cover((field >> 32) as u32);
        let read = self.sector.cover(self.lacking(field));
        self.rewrite(entry, CLEAN, (field as u32 | written).into());
        // There is one MSHR, so the entry gives up its way if the usual victim would need another.
        if self.dirty_victim(location).is_some() {
            self.invalidate(line);
        }
        if let Some(queue) = self.merges.as_mut().filter(|_| read != 0) {
            queue.begin_completion(line);
        }
        Writeback {
            line,
            read,
            written,
        }
    }

    /// Notes that DRAM has finished a write-back which first read a part of the line.
    pub fn end_completion(&mut self, line: Line) {
        if let Some(queue) = &mut self.merges {
            queue.end_completion(line);
        }
    }

    /// A request of the merge queue that can be answered.
    pub fn next_merged(&mut self) -> Option<PacketId> {
        let id = self.merges.as_mut()?.pop_ready()?;
        self.is_held = false;
        Some(id)
    }

    /// A request that has waited for an MSHR that is now free, or else for the merge queue.
    pub fn next_ready(&mut self, for_copies: bool) -> Option<PacketId> {
        let unblocked = self.mshrs(for_copies).next_unblocked();
        unblocked.or_else(|| (!self.is_held).then(|| self.held.pop_front())?)
    }

    pub fn invalidate(&mut self, line: Line) {
        let location = self.lines.find(line);
        self.partial_lines -= u32::from(location.state() == PARTIAL);
        self.lines.put(location, 0, &[]);
    }
}
