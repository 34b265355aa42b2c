//! The counts that a run keeps as it goes.

use cohesim_protocols::{OpKind, Protocol};
use hdrhistogram::Histogram;

use crate::journey::Parts;
use crate::run::{HitRates, Latencies, Latency, Traffic};
use crate::system::Clock;
use crate::{Cause, Served};

pub(crate) struct Tally {
    pub memory_instructions: u64,
    pub requests: u64,
    pub kernel_cycles: u64,
    pub dram_accesses: u64,
    pub copied_bytes: u64,
    /// Events that took an MSHR when none was free.
    pub overdrafts: u64,
    pub messages: Vec<Traffic>,
    /// By handler.
    pub fired: Vec<bool>,
    /// By kind of operation.
    pub kinds: [Completions; 4],
    pub cpu: Completions,
}

/// The latencies of some requests.
pub(crate) struct Completions {
    histogram: Histogram<u64>,
    cycles: u64,
    causes: [u64; Cause::ALL.len()],
    served: [u64; Served::ALL.len()],
}

impl Completions {
    fn new() -> Self {
        Self {
            histogram: Histogram::new_with_max(1 << 48, 3).expect("the bounds are valid"),
            cycles: 0,
            causes: Default::default(),
            served: Default::default(),
        }
    }

    #[inline]
    pub fn add(&mut self, cycles: u64, parts: &Parts, served: Served) {
        self.histogram.saturating_record(cycles);
        self.cycles += cycles;
        for (sum, part) in self.causes.iter_mut().zip(parts) {
            *sum += u64::from(*part);
        }
        self.served[served as usize] += 1;
    }

    pub fn latency(&self, clock: Clock) -> Latency {
        let count = self.histogram.len();
        let mean = |cycles: u64| clock.nanoseconds(cycles as f64 / count.max(1) as f64);
        let quantile = |q| clock.nanoseconds(self.histogram.value_at_quantile(q) as f64);
        Latency {
            count,
            mean: mean(self.cycles),
            p50: quantile(0.5),
            p99: quantile(0.99),
            max: quantile(1.0),
            causes: Cause::ALL.into_iter().zip(self.causes.map(mean)).collect(),
            served: Served::ALL.into_iter().zip(self.served).collect(),
        }
    }
}

impl Tally {
    pub fn new(protocol: &Protocol) -> Self {
        Self {
            memory_instructions: 0,
            requests: 0,
            kernel_cycles: 0,
            dram_accesses: 0,
            copied_bytes: 0,
            overdrafts: 0,
            messages: vec![Traffic::default(); protocol.messages.len()],
            fired: vec![false; protocol.handlers.len()],
            kinds: OpKind::ALL.map(|_| Completions::new()),
            cpu: Completions::new(),
        }
    }

    /// Whether every latency was short enough for its parts to be right.
    pub fn parts_fit(&self) -> bool {
        let mut all = self.kinds.iter().chain([&self.cpu]);
        all.all(|it| it.histogram.max() <= u32::MAX.into())
    }

    pub fn latencies(&self, clock: Clock) -> Latencies {
        let [load, store, atomic, fence] = self.kinds.each_ref().map(|kind| kind.latency(clock));
        Latencies {
            load,
            store,
            atomic,
            fence,
        }
    }

    pub fn hit_rates(&self) -> HitRates {
        let [l1, merged, l2, peer, dram, host] = self.kinds[OpKind::Load as usize].served;
        let dram = dram + host;
        let share =
            |hits, misses| (hits + misses > 0).then(|| hits as f64 / (hits + misses) as f64);
        HitRates {
            l1: share(l1 + merged, l2 + peer + dram),
            l2: share(l2 + peer, dram),
        }
    }
}
