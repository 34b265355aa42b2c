//! What the driver does about a block that GPUs keep taking from each other.

use foldhash::HashMap;

use crate::system::Thrashing;

/// What becomes of a GPU that wants a block from another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ruling {
    Move,
    /// It must wait until this time, and then has its turn.
    Wait(u64),
    /// The block stays where it is until this time, and is mapped there.
    Map(u64),
}

#[derive(Default)]
struct History {
    moved: u64,
    /// Moves in a row, each soon after the one before.
    streak: u32,
    throttles: u32,
    /// The GPUs that have been made to wait for their next turn, as bits.
    throttled: u64,
    throttled_until: u64,
    pinned_until: u64,
}

pub(super) struct Arbiter {
    rules: Thrashing,
    blocks: HashMap<u64, History>,
    pub throttles: u64,
    pub pins: u64,
}

impl Arbiter {
    pub fn new(rules: Thrashing) -> Self {
        Self {
            rules,
            blocks: HashMap::default(),
            throttles: 0,
            pins: 0,
        }
    }

    pub fn is_thrashing(&self, block: u64) -> bool {
        let history = self.blocks.get(&block);
        self.rules.moves != 0 && history.is_some_and(|it| it.streak >= self.rules.moves)
    }

    pub fn rule(&mut self, block: u64, gpu: u32, now: u64) -> Ruling {
        let rules = self.rules;
        let history = self.blocks.entry(block).or_default();
        if now < history.pinned_until {
            return Ruling::Map(history.pinned_until);
        }
        // A block that has rested for as long as a pin lasts starts afresh.
        if now - history.moved > rules.pin {
            *history = History::default();
        }
        if rules.moves == 0 || history.streak < rules.moves {
            let soon = now - history.moved < rules.window;
            history.streak = 1 + if soon { history.streak } else { 0 };
        } else if history.throttled >> gpu & 1 == 1 {
            if now < history.throttled_until {
                return Ruling::Wait(history.throttled_until);
            }
            history.throttled &= !(1 << gpu);
        } else if history.throttles < rules.throttles {
            if history.throttled_until <= now {
                history.throttled_until = now + rules.throttle;
            }
            (history.throttled, history.throttles) =
                (history.throttled | 1 << gpu, history.throttles + 1);
            self.throttles += 1;
            return Ruling::Wait(history.throttled_until);
        } else {
            history.pinned_until = now + rules.pin;
            self.pins += 1;
            return Ruling::Map(history.pinned_until);
        }
        history.moved = now;
        Ruling::Move
    }
}
