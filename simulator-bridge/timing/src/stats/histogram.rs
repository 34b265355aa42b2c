//! Latency distributions, kept as HDR histograms.

use arrayvec::ArrayVec;
use hdrhistogram::Histogram;

use super::breakdown::{BEFORE_L1, Breakdown, Cause, Served};
use super::run::{HitRates, Latency};
use crate::config::units::Clock;

/// The latencies below this many cycles are short.
const SHORT: usize = 1 << 13;

/// The latencies of some requests.
pub(crate) struct LatencyHistogram {
    /// The count of each short latency, which is quicker to keep apart from the histogram of the rest.
    short: Vec<u64>,
    /// Latencies that have yet to be counted. Counted together, their cache misses overlap.
    recent: ArrayVec<u64, 32>,
    long: Histogram<u64>,
    cycles: u64,
    /// The cycles for each cause. Those of the pipeline are left at 0, as they are whatever remains.
    causes: [u64; Cause::ALL.len()],
    served: [u64; Served::ALL.len()],
}

impl LatencyHistogram {
    pub fn new() -> Self {
        Self {
            short: vec![0; SHORT],
            recent: ArrayVec::new(),
            long: Histogram::new_with_max(1 << 48, 3).expect("the bounds are valid"),
            cycles: 0,
            causes: Default::default(),
            served: Default::default(),
        }
    }

    /// Counts a latency, given the time `before` the L1 in translation and in page faults.
    #[inline(always)]
    pub fn record(&mut self, cycles: u64, before: [u32; BEFORE_L1 - 1], breakdown: &Breakdown) {
        if self.recent.is_full() {
            self.count_recent();
        }
        self.recent.push(cycles);
        self.cycles += cycles;
        let add = |(sum, part): (&mut u64, u32)| *sum += u64::from(part);
        self.causes[1..].iter_mut().zip(before).for_each(add);
        (self.causes[BEFORE_L1..].iter_mut().zip(breakdown.parts())).for_each(add);
        self.served[breakdown.served as usize] += 1;
    }

    #[inline(never)]
    fn count_recent(&mut self) {
        for cycles in self.recent.drain(..) {
            match self.short.get_mut(cycles as usize) {
                Some(count) => *count += 1,
                None => self.long.saturating_record(cycles),
            }
        }
    }

    pub fn latency(&self, clock: Clock) -> Latency {
        let mut histogram = self.long.clone();
        for (cycles, &count) in (0..).zip(&self.short).filter(|it| *it.1 != 0) {
            histogram.saturating_record_n(cycles, count);
        }
        (self.recent.iter()).for_each(|&cycles| histogram.saturating_record(cycles));
        let count = histogram.len();
        let mean = |cycles: u64| clock.nanoseconds(cycles as f64 / count.max(1) as f64);
        let quantile = |q| clock.nanoseconds(histogram.value_at_quantile(q) as f64);
        let mut causes = self.causes;
        causes[Cause::Pipeline as usize] = self.cycles.saturating_sub(causes.iter().sum());
        Latency {
            count,
            mean: mean(self.cycles),
            p50: quantile(0.5),
            p99: quantile(0.99),
            max: quantile(1.0),
            causes: Cause::ALL.into_iter().zip(causes.map(mean)).collect(),
            served: Served::ALL.into_iter().zip(self.served).collect(),
        }
    }

    /// Whether every latency fitted the 32 bits in which a breakdown counts its parts.
    pub fn parts_fit(&self) -> bool {
        (self.recent.iter().copied()).fold(self.long.max(), u64::max) <= u32::MAX.into()
    }

    pub fn hit_rates(&self) -> HitRates {
        let [l1, merged, l2, peer, dram, host] = self.served;
        let dram = dram + host;
        let share =
            |hits, misses| (hits + misses > 0).then(|| hits as f64 / (hits + misses) as f64);
        HitRates {
            l1: share(l1 + merged, l2 + peer + dram),
            l2: share(l2 + peer, dram),
        }
    }
}
