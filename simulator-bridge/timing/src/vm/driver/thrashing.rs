//! Thrashing mitigation: throttling, and then pinning, a block that GPUs keep taking from each
//! other.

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

#[derive(Default)]
struct History {
    moved: u64,
    /// The number of moves in a row that each came soon after the one before.
    streak: u32,
    throttles: u32,
    /// The GPUs that are waiting for their next turn, as a bit mask.
    throttled: u64,
    throttled_until: u64,
    pinned_until: u64,
}

pub(super) struct ThrashingDetector {
    config: Thrashing,
    blocks: HashMap<u64, History>,
    throttles: u64,
    pins: u64,
}

impl ThrashingDetector {
    pub fn new(config: Thrashing) -> Self {
        Self {
            config,
            blocks: HashMap::default(),
            throttles: 0,
            pins: 0,
        }
    }

    /// How often a GPU has been throttled, and how often a block has been pinned.
    pub fn totals(&self) -> (u64, u64) {
        (self.throttles, self.pins)
    }

    pub fn is_thrashing(&self, block: u64) -> bool {
        let history = self.blocks.get(&block);
        self.config.moves != 0 && history.is_some_and(|it| it.streak >= self.config.moves)
    }

    pub fn decide(&mut self, block: u64, gpu: u32, now: u64) -> Decision {
        let config = self.config;
        let history = self.blocks.entry(block).or_default();
        if now < history.pinned_until {
            return Decision::Map(history.pinned_until);
        }
        // A block that has rested for as long as a pin lasts starts afresh.
        if now - history.moved > config.pin {
            *history = History::default();
        }
        if config.moves == 0 || history.streak < config.moves {
            let soon = now - history.moved < config.window;
            history.streak = 1 + if soon { history.streak } else { 0 };
        } else if history.throttled >> gpu & 1 == 1 {
            if now < history.throttled_until {
                return Decision::Wait(history.throttled_until);
            }
            history.throttled &= !(1 << gpu);
        } else if history.throttles < config.throttles {
            if history.throttled_until <= now {
                history.throttled_until = now + config.throttle;
            }
            (history.throttled, history.throttles) =
                (history.throttled | 1 << gpu, history.throttles + 1);
            self.throttles += 1;
            return Decision::Wait(history.throttled_until);
        } else {
            history.pinned_until = now + config.pin;
            self.pins += 1;
            return Decision::Map(history.pinned_until);
        }
        history.moved = now;
        Decision::Move
    }
}
