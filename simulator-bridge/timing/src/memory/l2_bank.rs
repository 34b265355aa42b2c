//! A bank of the memory-side L2: a sectored write-back cache that allocates on fill.
//!
//! A fetch and a write-back each hold an MSHR. The victim of a fetch takes over the fetch's MSHR.

use cohesim_protocols::ir::StateSet;
use cohesim_protocols::{Line, Word};

use super::request::Request;
use crate::binding::address::{Geometry, owned_by, owner};
use crate::binding::sector::SectorMask;
use crate::config::spec::Cache;
use crate::config::units::ServiceTime;
use crate::events::packet::PacketId;
use crate::events::server::Server;
use crate::storage::cache_array::{CacheArray, Location};
use crate::storage::mshr::{Lookup, MshrFile};

pub(super) struct L2Bank {
    /// A line's one field has its valid words in the low half, and its dirty words in the high.
    lines: CacheArray,
    sector: SectorMask,
    port: Server,
    port_time: ServiceTime,
    /// A miss is keyed by its line with the source as its owner. After a page has moved, two banks
    /// may be fetching from each other, and those misses must not merge.
    pub mshrs: MshrFile,
}

impl L2Bank {
    pub fn new(config: &Cache, geometry: Geometry, sector: SectorMask) -> Self {
        Self {
            lines: CacheArray::new(geometry, 1),
            sector,
            port: Server::default(),
            port_time: config.rate,
            mshrs: MshrFile::new(config.mshrs),
        }
    }

    pub fn lines(&self) -> &CacheArray {
        &self.lines
    }

    /// Queues for the port, and gives the cycle in which it is granted.
    pub fn request_port(&mut self, now: u64) -> u64 {
        self.port.serve(now, self.port_time).0
    }

    /// Whether giving a line a way would displace a dirty one.
    #[inline(never)]
    fn would_write_back(&self, location: Location) -> bool {
        let victim = || self.lines.oldest(location.set, StateSet::MAX, u32::MAX);
        location.entry.is_none()
            && !self.lines.has_room(location.set)
            && victim().is_some_and(|(_, entry)| self.lines.fields(entry)[0] >> 32 != 0)
    }

    /// Looks up a request, and gives the result with the words that the bank lacks.
    pub fn look_up(&mut self, id: PacketId, line: Line, request: &Request) -> (Lookup, u32) {
        let location = self.lines.find(line);
        let valid = location
            .entry
            .map_or(0, |it| self.lines.fields(it)[0] as u32);
        let missing = (request.wanted | self.sector.partly(request.written)) & !valid;
        // A request from another module's bank already holds an MSHR there. Blocking it could leave
        // two banks waiting for each other.
        let may_block = owner(line) == request.near;
        let lookup = if missing != 0 {
            self.mshrs
                .miss(owned_by(line, request.source), id, may_block)
        } else if may_block && self.mshrs.is_full() && self.would_write_back(location) {
            self.mshrs.block(id);
            Lookup::Queued
        } else {
            Lookup::Hit
        };
        (lookup, missing)
    }

    /// Marks words of a line valid or dirty, allocating a way if need be. If that displaces a dirty
    /// line, takes an MSHR for its write-back, and gives that line with its dirty sectors.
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
        (dirty != 0).then(|| {
            self.mshrs.begin_writeback();
            (victim, self.sector.cover(dirty))
        })
    }

    pub fn invalidate(&mut self, line: Line) {
        self.lines.put(self.lines.find(line), 0, &[], true);
    }
}
