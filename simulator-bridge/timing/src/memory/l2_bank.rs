//! A bank of the memory-side L2: a sectored write-back cache that allocates on fill.
//!
//! A fetch and a write-back each hold an MSHR. The victim of a fetch takes over the fetch's MSHR.
//!
//! A bank may have room to note the written words of only so many lines. Once that is taken, a write
//! that would leave part of a sector goes through to DRAM, which completes the sector. The bank
//! serves requests in order, so one for that line holds up all others until then.

use std::collections::VecDeque;

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};
use foldhash::HashSet;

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
    /// The lines that are on their way through to DRAM.
    completing: HashSet<Line>,
    /// The line for which the bank waits, and the requests that wait with it.
    awaited: Option<Line>,
    held: VecDeque<PacketId>,
}

/// The part of a line's field that a fetch and a write set.
fn gained(fetched: u32, written: u32) -> Word {
    Word::from(fetched | written) | Word::from(written) << 32
}

impl L2Bank {
    pub fn new(binding: &Binding<'_>, geometry: Geometry) -> Self {
        let config = &binding.spec.l2;
        let for_copies = u32::from(binding.copies_far_lines) * config.mshrs / 2;
        Self {
            lines: CacheArray::new(geometry, 1),
            sector: binding.sector,
            policy: binding.spec.memory_side,
            port: Server::default(),
            port_time: config.rate,
            mshrs: [config.mshrs - for_copies, for_copies].map(MshrFile::new),
            partial_lines: 0,
            completing: HashSet::default(),
            awaited: None,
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
            _ if self.policy.partial_lines.is_some() && self.lacking(field) != 0 => PARTIAL,
            _ => DIRTY,
        }
    }

    /// Whether a line with this field would be one partial line too many.
    fn must_write_through(&self, location: Location, field: Word) -> bool {
        self.policy.partial_lines == Some(self.partial_lines)
            && self.state_for(field) == PARTIAL
            && location
                .entry
                .is_none_or(|it| self.lines.state(it) != PARTIAL)
    }

    /// The line that must make way for the one at `location`, if it is dirty.
    fn dirty_victim(&self, location: Location) -> Option<EntryId> {
        let is_full = location.entry.is_none() && !self.lines.has_room(location.set);
        let (_, victim) =
            is_full.then(|| self.lines.oldest(location.set, StateSet::MAX, u32::MAX))??;
        (self.lines.state(victim) != CLEAN).then_some(victim)
    }

    /// The dirty line that must be written back first if a line is to have this field.
    fn due_for_writeback(&self, location: Location, field: Word) -> Option<EntryId> {
        let (lines, set) = (&self.lines, location.set);
        self.dirty_victim(location).or_else(|| {
            let limit = self.policy.dirty_ways?;
            let is_full = self.state_for(field) == DIRTY
                && location.entry.is_none_or(|it| lines.state(it) != DIRTY)
                && lines.count_in(set, DIRTY) >= limit;
            Some(is_full.then(|| lines.oldest(set, 1 << DIRTY, u32::MAX))??.1)
        })
    }

    /// Looks up a request, and gives the result with the words that the bank lacks. A miss is keyed
    /// by its line with the source as its owner, since a page may move while one is under way.
    pub fn look_up(&mut self, id: PacketId, line: Line, request: &Request) -> (Lookup, u32) {
        if self.awaited.is_some() {
            self.held.push_back(id);
            return (Lookup::Queued, 0);
        } else if !self.completing.is_empty() && self.completing.contains(&line) {
            self.awaited = Some(line);
            self.held.push_front(id);
            return (Lookup::Queued, 0);
        }
        let location = self.lines.find(line);
        let valid = self.field(location) as u32;
        let field = self.field(location) | gained(0, request.written);
        let to_complete = match self.policy.defers_fills {
            true => 0,
            false => self.sector.partly(request.written),
        };
        let missing = (request.wanted | to_complete) & !valid;
        let is_copy = owner(line) != request.source;
        let lookup = if missing != 0 {
            self.mshrs(is_copy).miss(owned_by(line, request.source), id)
        } else if self.mshrs(is_copy).is_full()
            && (self.must_write_through(location, field)
                || self.due_for_writeback(location, field).is_some())
        {
            self.mshrs(is_copy).block(id);
            Lookup::Queued
        } else {
            Lookup::Hit
        };
        (lookup, missing)
    }

    /// Marks words of a line valid or dirty, allocating a way if need be. Gives any write-back that
    /// this needs, for which the caller takes an MSHR.
    pub fn fill(&mut self, line: Line, fetched: u32, written: u32) -> Option<Writeback> {
        let location = self.lines.find(line);
        let field = self.field(location) | gained(fetched, written);
        if self.must_write_through(location, field) {
            let (writeback, clean) = self.write_back(line, field);
            // There is one MSHR, so the line is not kept if its victim would need another.
            if self.dirty_victim(location).is_none() {
                self.keep(location, clean);
            }
            self.completing.insert(line);
            return Some(writeback);
        }
        let writeback = self.due_for_writeback(location, field).map(|entry| {
            let (writeback, clean) =
                self.write_back(self.lines.line(entry), self.lines.fields(entry)[0]);
            self.rewrite(entry, clean);
            writeback
        });
        self.keep(location, field);
        writeback
    }

    /// The write-back of a line with this field, and the field that it leaves.
    fn write_back(&self, line: Line, field: Word) -> (Writeback, Word) {
        let written = self.sector.cover((field >> 32) as u32);
        let writeback = Writeback {
            line,
            read: self.sector.cover(self.lacking(field)),
            written,
        };
        (writeback, (field as u32 | written).into())
    }

    /// Gives a line this field, and makes it the newest of its set. Any victim is clean.
    fn keep(&mut self, location: Location, field: Word) {
        if let Some(entry) = location.entry {
            self.lines.touch(location.set, entry);
            self.rewrite(entry, field);
        } else {
            let state = self.state_for(field);
            self.partial_lines += u32::from(state == PARTIAL);
            self.lines.replace_oldest(location, state, &[field]);
        }
    }

    fn rewrite(&mut self, entry: EntryId, field: Word) {
        let state = self.state_for(field);
        self.partial_lines -= u32::from(self.lines.state(entry) == PARTIAL);
        self.partial_lines += u32::from(state == PARTIAL);
        self.lines.rewrite(entry, state)[0] = field;
    }

    /// Notes that DRAM has finished a write-back of a line.
    pub fn end_completion(&mut self, line: Line) {
        if !self.completing.is_empty() && self.completing.remove(&line) {
            self.awaited = self.awaited.filter(|&it| it != line);
        }
    }

    /// A request that has waited for an MSHR that is now free, or else for a line that is complete.
    pub fn next_ready(&mut self, for_copies: bool) -> Option<PacketId> {
        let unblocked = self.mshrs(for_copies).next_unblocked();
        unblocked.or_else(|| self.awaited.is_none().then(|| self.held.pop_front())?)
    }

    pub fn invalidate(&mut self, line: Line) {
        let location = self.lines.find(line);
        let is_partial = location
            .entry
            .is_some_and(|it| self.lines.state(it) == PARTIAL);
        self.partial_lines -= u32::from(is_partial);
        self.lines.put(location, 0, &[]);
    }
}
