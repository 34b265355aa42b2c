//! A file of miss status holding registers (MSHRs), for the memory-side L2 and the TLBs.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;
use smallvec::SmallVec;

/// The caller's id for a request.
type Request = u32;
pub(crate) type Requests = SmallVec<[Request; 4]>;

pub(crate) enum Lookup {
    Hit,
    /// A primary miss, which has taken an MSHR and must ask the next level.
    Miss,
    /// The request is kept, until an earlier miss returns or an MSHR is free.
    Queued,
}

#[derive(Default)]
pub(crate) struct MshrFile {
    /// The MSHRs that are not in use.
    free: u32,
    /// The secondary misses of each line or page that is being fetched.
    fetching: HashMap<u64, Requests>,
    /// The requests that wait for an MSHR, oldest first.
    blocked: VecDeque<Request>,
}

impl MshrFile {
    pub fn new(mshrs: u32) -> Self {
        Self {
            free: mshrs,
            ..Self::default()
        }
    }

    pub fn is_full(&self) -> bool {
        self.free == 0
    }

    /// Merges a miss with an earlier one for the same `key`, or else gives it an MSHR. If none is
    /// free, it waits for one.
    pub fn miss(&mut self, key: u64, request: Request) -> Lookup {
        match self.fetching.entry(key) {
            Entry::Occupied(secondary) => secondary.into_mut().push(request),
            Entry::Vacant(_) if self.free == 0 => self.block(request),
            Entry::Vacant(mshr) => {
                self.free -= 1;
                mshr.insert(Requests::new());
                return Lookup::Miss;
            }
        }
        Lookup::Queued
    }

    /// Frees the MSHR of a primary miss that has returned, and gives its secondary misses.
    pub fn end_miss(&mut self, key: u64) -> Requests {
        self.free += 1;
        self.fetching.remove(&key).unwrap_or_default()
    }

    pub fn begin_writeback(&mut self) {
        self.free -= 1;
    }

    pub fn end_writeback(&mut self) {
        self.free += 1;
    }

    pub fn block(&mut self, request: Request) {
        self.blocked.push_back(request);
    }

    /// The blocked requests, oldest first.
    pub fn blocked(&self) -> &VecDeque<Request> {
        &self.blocked
    }

    /// The oldest blocked request, if an MSHR is free for it.
    pub fn next_unblocked(&mut self) -> Option<Request> {
        (!self.is_full()).then(|| self.blocked.pop_front())?
    }
}
