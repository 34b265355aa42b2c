//! A first-come first-served queueing server, which models a link, a port or a DRAM bank.

use crate::config::units::ServiceTime;

/// A server keeps no queue, only the time at which it is next free.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Server {
    cycle: u64,
    fraction: u32,
}

impl Server {
    /// Queues work that arrives at `now`. Gives the cycle in which it starts and the first cycle
    /// by which it has ended.
    #[inline(always)]
    pub fn serve(&mut self, now: u64, work: ServiceTime) -> (u64, u64) {
        let (start, fraction) = std::hint::select_unpredictable(
            self.cycle < now,
            (now, 0),
            (self.cycle, u64::from(self.fraction)),
        );
        let total = fraction + work.fixed_point();
        (self.cycle, self.fraction) = (start + (total >> 32), total as u32);
        (start, self.cycle + u64::from(self.fraction != 0))
    }

    /// Serves priority work, which waits only for the work in service, taken to last `longest`. The
    /// time that it takes delays the work that arrives later.
    pub fn overtake(&mut self, now: u64, work: ServiceTime, longest: ServiceTime) -> (u64, u64) {
        let (start, end) = self.serve(now, work);
        let saved = start.saturating_sub(now + longest.fixed_point().div_ceil(1 << 32));
        (start - saved, end - saved)
    }

    /// The cycle in which the server is next free.
    pub fn next_free(&self) -> u64 {
        self.cycle
    }
}
