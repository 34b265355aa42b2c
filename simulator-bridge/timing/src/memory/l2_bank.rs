//! A bank of the memory-side L2: a sectored write-back cache that allocates on fill.
//!
//! A fetch and a write-back each hold an MSHR. The victim of a fetch takes over the fetch's MSHR.

use std::collections::VecDeque;

use cohesim_protocols::ir::StateSet;
use cohesim_protocols::{Line, Word};
use foldhash::HashMap;
use smallvec::SmallVec;

use super::request::Request;
use crate::binding::address::{Geometry, owned_by, owner};
use crate::binding::sector::SectorMask;
use crate::config::spec::Cache;
use crate::config::units::ServiceTime;
use crate::events::packet::PacketId;
use crate::events::server::Server;
use crate::storage::cache_array::{CacheArray, Location};

pub(super) enum Lookup {
    Hit,
    /// The request has taken an MSHR, and must fetch these words.
    Miss(u32),
    /// The bank keeps the request, until an earlier fetch ends or an MSHR is free.
    Queued,
}

pub(super) struct L2Bank {
    /// A line's one field has its valid words in the low half, and its dirty words in the high.
    lines: CacheArray,
    sector: SectorMask,
    port: Server,
    port_time: ServiceTime,
    mshrs: usize,
    /// The secondary misses of each line that is being fetched. The key has the line's source as its
    /// owner: after a page moves, two banks may fetch from each other, and must not merge those.
    fetching: HashMap<Line, SmallVec<[PacketId; 2]>>,
    /// The write-backs that DRAM has yet to serve.
    writebacks: usize,
    /// The requests that wait for an MSHR, oldest first.
    blocked: VecDeque<PacketId>,
}

impl L2Bank {
    pub fn new(config: &Cache, geometry: Geometry, sector: SectorMask) -> Self {
        Self {
            lines: CacheArray::new(geometry, 1),
            sector,
            port: Server::default(),
            port_time: config.rate,
            mshrs: config.mshrs as usize,
            fetching: HashMap::default(),
            writebacks: 0,
            blocked: VecDeque::new(),
        }
    }

    pub fn lines(&self) -> &CacheArray {
        &self.lines
    }

    /// Queues for the port, and gives the cycle in which it is granted.
    #[inline]
    pub fn request_port(&mut self, now: u64) -> u64 {
        self.port.serve(now, self.port_time).0
    }

    fn has_free_mshr(&self) -> bool {
        self.fetching.len() + self.writebacks < self.mshrs
    }

    /// Whether giving a line a way would displace a dirty one.
    #[inline(never)]
    fn would_write_back(&self, location: Location) -> bool {
        let victim = || self.lines.oldest(location.set, StateSet::MAX, u32::MAX);
        location.entry.is_none()
            && !self.lines.has_room(location.set)
            && victim().is_some_and(|(_, entry)| self.lines.fields(entry)[0] >> 32 != 0)
    }

    #[inline]
    pub fn look_up(&mut self, id: PacketId, line: Line, request: &Request) -> Lookup {
        let location = self.lines.find(line);
        let valid = location
            .entry
            .map_or(0, |it| self.lines.fields(it)[0] as u32);
        let missing = (request.wanted | self.sector.partly(request.written)) & !valid;
        // A request from another module's bank already holds an MSHR there. Blocking it could leave
        // two banks waiting for each other.
        let lacks_mshr = !self.has_free_mshr() && owner(line) == request.near;
        let at_source = owned_by(line, request.source);
        if missing == 0 {
            if !(lacks_mshr && self.would_write_back(location)) {
                return Lookup::Hit;
            }
            self.blocked.push_back(id);
        } else if let Some(secondary) = self.fetching.get_mut(&at_source) {
            secondary.push(id);
        } else if lacks_mshr {
            self.blocked.push_back(id);
        } else {
            self.fetching.insert(at_source, SmallVec::new());
            return Lookup::Miss(missing);
        }
        Lookup::Queued
    }

    /// Frees the MSHR of a fetch, and gives the secondary misses that waited for it.
    #[inline]
    pub fn end_fetch(&mut self, line: Line, request: &Request) -> SmallVec<[PacketId; 2]> {
        let at_source = owned_by(line, request.source);
        self.fetching.remove(&at_source).unwrap_or_default()
    }

    /// Marks words of a line valid or dirty, allocating a way if need be. If that displaces a dirty
    /// line, takes an MSHR for its write-back, and gives that line with its dirty sectors.
    #[inline]
    pub fn fill(&mut self, line: Line, fetched: u32, written: u32) -> Option<(Line, u32)> {
        let location = self.lines.find(line);
        let gained = Word::from(fetched | written) | Word::from(written) << 32;
        if let Some(entry) = location.entry {
            self.lines.touch(location.set, entry);
            self.lines.fields_mut(entry)[0] |= gained;
            return None;
        }
        let (victim, field) = self.lines.replace_oldest(location, 1, &[gained])?;
        let dirty = (field >> 32) as u32;
        self.writebacks += usize::from(dirty != 0);
        (dirty != 0).then(|| (victim, self.sector.cover(dirty)))
    }

    pub fn end_writeback(&mut self) {
        self.writebacks -= 1;
    }

    /// The oldest blocked request, if an MSHR is free for it.
    #[inline]
    pub fn next_unblocked(&mut self) -> Option<PacketId> {
        self.has_free_mshr().then(|| self.blocked.pop_front())?
    }

    pub fn invalidate(&mut self, line: Line) {
        self.lines.put(self.lines.find(line), 0, &[], true);
    }
}
