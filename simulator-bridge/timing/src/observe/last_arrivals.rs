//! For each warp, the last thing that it waited for: the last-arriving edges of Fields, Rubin and
//! Bodik's critical-path model, which also pass through barriers and the dispatch of blocks.

use std::num::NonZeroU64;

use super::observer::{Delay, Dependence, WarpSpan};
use crate::storage::huge_pages::{self, HugeVec};
use crate::storage::prefetch::prefetch_at;

/// A [`Dependence`] whose distance is not known yet.
#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    /// One more than the position of the awaited request in the order of completion.
    awaited: Option<NonZeroU64>,
    is_by_rule: bool,
    delays: [u32; Delay::ALL.len()],
}

impl Edge {
    fn delay(&mut self, delay: Delay, cycles: u64) {
        let sum = &mut self.delays[delay as usize];
        *sum = sum.saturating_add(u32::try_from(cycles).unwrap_or(u32::MAX));
    }

    /// The dependence of the request that completes at `position`.
    pub fn seen_from(self, position: u64) -> Dependence {
        let distance = self
            .awaited
            .map_or(0, |awaited| position + 1 - awaited.get());
        Dependence {
            distance: u32::try_from(distance).unwrap_or(0),
            is_by_rule: self.is_by_rule,
            delays: self.delays,
        }
    }
}

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Warp {
    edge: Edge,
    /// What holds the warp up at present, and since when.
    pause: Option<(Delay, u64)>,
}

pub(crate) struct LastArrivals {
    warps: HugeVec<Warp>,
    /// For each dispatcher, what last let it go on, and when.
    dispatchers: Vec<(Edge, u64)>,
    start: u64,
    /// The edge of the kernel's last warp and the cycle of its end, until the observer is told.
    end: Option<(Edge, u64)>,
}

impl LastArrivals {
    pub(super) fn new(warps: usize) -> Self {
        Self {
            warps: huge_pages::collect(std::iter::repeat_n(Warp::default(), warps)),
            dispatchers: Vec::new(),
            start: 0,
            end: None,
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, warp: u32) {
        prefetch_at(&self.warps, warp as usize);
    }

    pub(super) fn launch(&mut self, dispatchers: u32, now: u64) {
        self.dispatchers = vec![(Edge::default(), now); dispatchers as usize];
        self.start = now;
    }

    pub fn start_warp(&mut self, warp: u32, dispatcher: u32, now: u64) {
        let (mut edge, since) = self.dispatchers[dispatcher as usize];
        edge.delay(Delay::Dispatch, now - since);
        self.warps[warp as usize] = Warp { edge, pause: None };
    }

    /// Notes that the request at `position` has woken its warp.
    pub(super) fn wake(&mut self, warp: u32, position: u64, is_by_rule: bool) {
        self.warps[warp as usize].edge = Edge {
            awaited: NonZeroU64::new(position + 1),
            is_by_rule,
            ..Edge::default()
        };
    }

    pub fn pause(&mut self, warp: u32, delay: Delay, now: u64) {
        self.resume(warp, now);
        self.warps[warp as usize].pause = Some((delay, now));
    }

    pub fn resume(&mut self, warp: u32, now: u64) {
        let Warp { edge, pause } = &mut self.warps[warp as usize];
        if let Some((delay, since)) = pause.take() {
            edge.delay(delay, now - since);
        }
    }

    /// The edge of a request that `warp` issues now.
    pub(super) fn issue(&mut self, warp: u32, now: u64) -> Edge {
        self.resume(warp, now);
        self.warps[warp as usize].edge
    }

    /// Notes that the arrival of warp `last` at a barrier has released `warp`.
    pub fn release(&mut self, warp: u32, last: u32) {
        self.warps[warp as usize].edge = self.warps[last as usize].edge;
    }

    /// Notes that the end of warp `last` has made room for a dispatcher that was waiting.
    pub fn make_room(&mut self, dispatcher: u32, last: u32, now: u64) {
        self.dispatchers[dispatcher as usize] = (self.warps[last as usize].edge, now);
    }

    pub fn end_kernel(&mut self, last: u32, now: u64) {
        self.end = Some((self.warps[last as usize].edge, now));
    }

    /// The span of a kernel that has just ended, after `completed` requests in the whole run.
    pub(super) fn take_span(&mut self, completed: u64) -> Option<WarpSpan> {
        self.end.take().map(|(edge, end)| WarpSpan {
            start: self.start,
            end,
            dependence: edge.seen_from(completed),
        })
    }
}
