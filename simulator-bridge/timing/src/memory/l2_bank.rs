//! A bank of the memory-side L2: a sectored write-back cache that allocates on fill.
//!
//! A fetch and a write-back each hold an MSHR. The victim of a fetch takes over the fetch's MSHR.

use cohesim_protocols::ir::{StateId, StateSet};
use cohesim_protocols::{Line, Word};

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

    /// The dirty line that must be written back first if a line is to be given a way, or `written`.
    fn due_for_writeback(&self, location: Location, written: u32) -> Option<EntryId> {
        let (lines, set) = (&self.lines, location.set);
        let is_dirty = |entry: &EntryId| lines.state(*entry) == DIRTY;
        let victim = (location.entry.is_none() && !lines.has_room(set))
            .then(|| lines.oldest(set, StateSet::MAX, u32::MAX))
            .flatten();
        victim.map(|it| it.1).filter(is_dirty).or_else(|| {
            let limit = self.policy.dirty_ways.filter(|_| written != 0)?;
            let is_full = !location.entry.as_ref().is_some_and(is_dirty)
                && lines.count_in(set, DIRTY) >= limit;
            Some(is_full.then(|| lines.oldest(set, 1 << DIRTY, u32::MAX))??.1)
        })
    }

    /// Looks up a request, and gives the result with the words that the bank lacks. A miss is keyed
    /// by its line with the source as its owner, since a page may move while one is under way.
    pub fn look_up(&mut self, id: PacketId, line: Line, request: &Request) -> (Lookup, u32) {
        let location = self.lines.find(line);
        let valid = location
            .entry
            .map_or(0, |it| self.lines.fields(it)[0] as u32);
        let to_complete = match self.policy.defers_fills {
            true => 0,
            false => self.sector.partly(request.written),
        };
        let missing = (request.wanted | to_complete) & !valid;
        let is_copy = owner(line) != request.source;
        let lookup = if missing != 0 {
            self.mshrs(is_copy).miss(owned_by(line, request.source), id)
        } else if self.mshrs(is_copy).is_full()
            && self.due_for_writeback(location, request.written).is_some()
        {
            self.mshrs(is_copy).block(id);
            Lookup::Queued
        } else {
            Lookup::Hit
        };
        (lookup, missing)
    }

    /// Marks words of a line valid or dirty, allocating a way if need be. If that displaces a dirty
    /// line, or leaves too many in the set, gives the write-back, for which the caller takes an MSHR.
    pub fn fill(&mut self, line: Line, fetched: u32, written: u32) -> Option<Writeback> {
        let location = self.lines.find(line);
        let writeback = (self.due_for_writeback(location, written)).map(|entry| {
            let field = self.lines.fields(entry)[0];
            let (line, written) = (
                self.lines.line(entry),
                self.sector.cover((field >> 32) as u32),
            );
            let read = self.sector.cover(written & !(field as u32));
            self.lines.rewrite(entry, CLEAN)[0] = (field as u32 | written).into();
            Writeback {
                line,
                read,
                written,
            }
        });
        let gained = Word::from(fetched | written) | Word::from(written) << 32;
        let state = if written == 0 { CLEAN } else { DIRTY };
        if let Some(entry) = location.entry {
            self.lines.touch(location.set, entry);
            let state = state.max(self.lines.state(entry));
            self.lines.rewrite(entry, state)[0] |= gained;
        } else {
            self.lines.replace_oldest(location, state, &[gained]);
        }
        writeback
    }

    pub fn invalidate(&mut self, line: Line) {
        self.lines.put(self.lines.find(line), 0, &[]);
    }
}
