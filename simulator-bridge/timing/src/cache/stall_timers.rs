//! Timers that end the stalls which wait for the physical clock, such as for a lease to expire.

use cohesim_protocols::{Line, Outcome};
use foldhash::HashSet;

use crate::binding::address::NO_LINE;
use crate::binding::needs::{CLOCK, ReadSet};
use crate::events::{Context, Wakeup};
use crate::storage::cache_array::EntryId;
use crate::storage::pool::Pool;

/// A guard that reads `now` does not say when it will pass, so it is polled with this period.
const POLL_PERIOD: u64 = 16;

pub(super) fn next_poll(now: u64) -> u64 {
    (now + 1).next_multiple_of(POLL_PERIOD)
}

/// When to retry a step that `reads` some state, if the physical clock alone may end its stall.
pub(super) fn retry_time(outcome: Outcome, reads: ReadSet, now: u64) -> Option<u64> {
    match outcome {
        Outcome::StalledUntil(time) => Some(time),
        Outcome::Stalled if reads & CLOCK != 0 => Some(next_poll(now)),
        Outcome::Stalled | Outcome::Done | Outcome::Requeued => None,
    }
}

/// The first of a set's victims that the clock will release: when, its line, and its way if that is reserved.
#[derive(Clone, Copy)]
pub(super) struct Release {
    pub time: u64,
    pub line: Line,
    pub way: Option<EntryId>,
}

impl Release {
    pub const NEVER: Self = Self {
        time: u64::MAX,
        line: NO_LINE,
        way: None,
    };

    #[inline(always)]
    pub fn note(&mut self, time: u64, line: Line, way: Option<EntryId>) {
        if (time, line) < (self.time, self.line) {
            *self = Self { time, line, way };
        }
    }
}

#[derive(Default)]
pub(super) struct StallTimers {
    /// The controller and the line of each running timer, and whether it is in `running`.
    timers: Pool<(u32, Line, bool)>,
    /// The running timers that could otherwise be set twice, with their times.
    running: HashSet<(u32, Line, u64)>,
}

impl StallTimers {
    #[cold]
    pub fn set(&mut self, controller: u32, line: Line, time: u64, context: &mut Context<'_>) {
        if self.running.insert((controller, line, time)) {
            let timer = self.timers.insert((controller, line, true));
            context.calendar.schedule(time, Wakeup::StallTimer(timer));
        }
    }

    /// Sets a timer that the caller knows not to be running.
    pub fn set_once(&mut self, controller: u32, line: Line, time: u64, context: &mut Context<'_>) {
        let timer = self.timers.insert((controller, line, false));
        context.calendar.schedule(time, Wakeup::StallTimer(timer));
    }

    /// Frees a timer whose time has come, and gives its controller and its line.
    pub fn expire(&mut self, timer: u32, now: u64) -> (u32, Line) {
        let (controller, line, is_listed) = self.timers[timer];
        self.timers.free(timer);
        if is_listed {
            self.running.remove(&(controller, line, now));
        }
        (controller, line)
    }
}
