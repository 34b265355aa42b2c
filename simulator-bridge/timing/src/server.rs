//! Anything that serves one thing at a time, in order of arrival: a link, a port, a DRAM bank.

/// A time in cycles, with 32 bits of fraction, so that rates need not divide the clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Cost(u64);

impl Cost {
    pub fn at_rate(per_cycle: f64) -> Self {
        // Rounding down lets three things of a third of a cycle each fit in one.
        Self(((1u64 << 32) as f64 / per_cycle + 1e-3) as u64)
    }

    pub fn of_cycles(cycles: f64) -> Self {
        Self((cycles * (1u64 << 32) as f64) as u64)
    }

    #[inline]
    pub fn times(self, count: u32) -> Self {
        Self(self.0 * u64::from(count))
    }

    /// The cycles that `count` things take.
    pub fn cycles(self, count: u64) -> f64 {
        self.0 as f64 * count as f64 / (1u64 << 32) as f64
    }
}

/// The time at which it is next free.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Server {
    cycle: u64,
    fraction: u32,
}

impl Server {
    /// Queues work that arrives at `now`. Gives the cycle in which it starts and the first cycle
    /// by which it has ended.
    #[inline]
    pub fn serve(&mut self, now: u64, cost: Cost) -> (u64, u64) {
        if self.cycle < now {
            *self = Self {
                cycle: now,
                fraction: 0,
            };
        }
        let start = self.cycle;
        let total = u64::from(self.fraction) + cost.0;
        self.cycle += total >> 32;
        self.fraction = total as u32;
        (start, self.cycle + u64::from(self.fraction != 0))
    }

    /// The same for work that goes to the head of the queue, and waits only for what is under way,
    /// which costs at most `longest`. Work that arrives later makes up for it.
    pub fn overtake(&mut self, now: u64, cost: Cost, longest: Cost) -> (u64, u64) {
        let (start, end) = self.serve(now, cost);
        let saved = start.saturating_sub(now + longest.0.div_ceil(1 << 32));
        (start - saved, end - saved)
    }

    /// The cycle in which it is next free.
    pub fn next_free(&self) -> u64 {
        self.cycle
    }
}
