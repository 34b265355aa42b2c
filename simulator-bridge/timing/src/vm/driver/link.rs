//! Interval reservation of a link that page moves share: the host's, or a GPU's to its peers.

/// The reserved intervals, in order. A batch reserves ahead of time, so a later batch may be ready
/// sooner, and then gets the idle time in between.
#[derive(Default)]
pub(super) struct LinkSchedule(Vec<(u64, u64)>);

impl LinkSchedule {
    /// Forgets what ended by `now`.
    pub fn advance(&mut self, now: u64) {
        self.0.retain(|&(_, end)| end > now);
    }

    /// Takes the first `cycles` idle cycles from `start` on, and gives the end of the last.
    pub fn reserve(&mut self, mut start: u64, cycles: u64) -> u64 {
        let first = self.0.partition_point(|&(_, end)| end < start);
        let (mut end, mut last) = (start + cycles, first);
        while let Some(&(from, to)) = self.0.get(last).filter(|span| span.0 < end) {
            end += to - from.max(start);
            (start, last) = (start.min(from), last + 1);
        }
        self.0.splice(first..last, [(start, end)]);
        end
    }
}

#[cfg(test)]
mod tests {
    use super::LinkSchedule;

    #[test]
    fn a_move_takes_the_idle_time_before_one_that_is_booked() {
        let mut link = LinkSchedule::default();
        assert_eq!(link.reserve(100, 50), 150);
        assert_eq!(link.reserve(10, 20), 30);
        // From 30 to 100, and then from 150.
        assert_eq!(link.reserve(20, 80), 160);
        assert_eq!(link.reserve(0, 15), 165);
    }
}
