//! Thrashing mitigation: throttling, and then pinning, a block that GPUs keep taking from each
//! other.
//!
//! Detection follows `uvm_perf_thrashing.c` of NVIDIA's driver. The blocks of a region are timed
//! only once two GPUs have taken from it in quick succession, and a block thrashes after a number
//! of short gaps between its timed moves.

use foldhash::HashMap;

use crate::config::host::Thrashing;

/// The answer to a GPU that wants a block which another GPU has.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Decision {
    Move,
    /// The GPU is throttled until this time, and then has its turn.
    Wait(u64),
    /// The block is pinned where it is until this time, and the GPU maps it there.
    Map(u64),
}

enum Region {
    /// No two GPUs have competed for the region. This is its last move.
    Calm {
        gpu: u32,
        moved: u64,
    },
    Timed,
}

#[derive(Default)]
struct History {
    moved: u64,
    /// How many timed moves came soon after the one before.
    short_gaps: u32,
    throttles: u32,
    /// The GPUs that are waiting for their next turn, as a bit mask.
    throttled: u64,
    throttled_until: u64,
    pinned_until: u64,
}

impl History {
    fn is_thrashing(&self, config: &Thrashing, now: u64) -> bool {
        self.short_gaps >= config.moves && !self.has_lapsed(config, now)
    }

    /// Whether the block has been left alone for a window. A throttle or a pin is no such rest.
    fn has_lapsed(&self, config: &Thrashing, now: u64) -> bool {
        now >= self.pinned_until && now > self.moved.max(self.throttled_until) + config.window
    }
}

pub(super) struct ThrashingDetector {
    config: Thrashing,
    regions: HashMap<u64, Region>,
    blocks: HashMap<u64, History>,
    throttles: u64,
    pins: u64,
}

impl ThrashingDetector {
    pub fn new(config: Thrashing) -> Self {
        Self {
            config,
            regions: HashMap::default(),
            blocks: HashMap::default(),
            throttles: 0,
            pins: 0,
        }
    }

    /// How often a GPU has been throttled, and how often a block has been pinned.
    pub fn totals(&self) -> (u64, u64) {
        (self.throttles, self.pins)
    }

    pub fn is_thrashing(&self, block: u64, now: u64) -> bool {
        let history = self.blocks.get(&block);
        history.is_some_and(|it| it.is_thrashing(&self.config, now))
    }

    /// Notes that a page of a block has moved to a GPU. The pages of one batch are one move.
    pub fn note_move(&mut self, block: u64, region: u64, gpu: u32, now: u64) {
        let config = self.config;
        if config.moves == 0 {
            return;
        }
        let calm = || Region::Calm { gpu, moved: now };
        let region = self.regions.entry(region).or_insert_with(calm);
        if let Region::Calm { gpu: last, moved } = *region {
            if last == gpu || now - moved > config.window {
                *region = calm();
                return;
            }
            *region = Region::Timed;
        }
        let fresh = || History {
            moved: now,
            ..History::default()
        };
        let history = self.blocks.entry(block).or_insert_with(fresh);
        if history.short_gaps >= config.moves && history.has_lapsed(&config, now) {
            *history = fresh();
        }
        let is_short = (1..=config.window).contains(&(now - history.moved));
        history.short_gaps = history.short_gaps.saturating_add(is_short.into());
        history.moved = now;
    }

    pub fn decide(&mut self, block: u64, gpu: u32, now: u64) -> Decision {
        let config = self.config;
        let history = self.blocks.get_mut(&block);
        let Some(history) = history.filter(|it| it.is_thrashing(&config, now)) else {
            return Decision::Move;
        };
        if now < history.pinned_until {
            Decision::Map(history.pinned_until)
        } else if history.throttled >> gpu & 1 == 1 {
            if now < history.throttled_until {
                return Decision::Wait(history.throttled_until);
            }
            history.throttled &= !(1 << gpu);
            Decision::Move
        } else if history.throttles < config.throttles {
            if history.throttled_until <= now {
                history.throttled_until = now + config.throttle;
            }
            history.throttled |= 1 << gpu;
            history.throttles += 1;
            self.throttles += 1;
            Decision::Wait(history.throttled_until)
        } else {
            history.pinned_until = now + config.pin;
            self.pins += 1;
            Decision::Map(history.pinned_until)
        }
    }
}
