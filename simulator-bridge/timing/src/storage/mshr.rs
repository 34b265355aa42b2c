//! A file of miss status holding registers (MSHRs), for the memory-side L2 and the TLBs.

use std::collections::VecDeque;

use smallvec::SmallVec;

use super::keyed_pool::KeyedPool;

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
    fetching: KeyedPool<Requests>,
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
    #[inline(always)]
    pub fn miss(&mut self, key: u64, request: Request) -> Lookup {
        match self.merges(key, request) {
            true => Lookup::Queued,
            false => self.primary_miss(key, request),
        }
    }

    /// Merges a request with an earlier miss for the same `key`, and gives whether there is one.
    #[inline(always)]
    pub fn merges(&mut self, key: u64, request: Request) -> bool {
        let mshr = self.fetching.find(key);
        mshr.inspect(|&it| self.fetching[it].push(request))
            .is_some()
    }

    /// As [`Self::miss`], for a request that merges with none.
    #[inline(always)]
    pub fn primary_miss(&mut self, key: u64, request: Request) -> Lookup {
        if self.is_full() {
            self.block(request);
            return Lookup::Queued;
        }
        self.free -= 1;
        self.fetching.insert(key);
        Lookup::Miss
    }

    /// Frees the MSHR of a primary miss that has returned, and gives its secondary misses.
    #[inline(always)]
    pub fn end_miss(&mut self, key: u64) -> Requests {
        self.free += 1;
        let mshr = self.fetching.find(key).expect("a miss has an MSHR");
        self.fetching.remove(mshr);
        std::mem::take(&mut self.fetching[mshr])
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
