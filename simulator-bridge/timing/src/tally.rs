//! The counts that a run keeps as it goes.

use cohesim_protocols::{OpKind, Protocol};
use hdrhistogram::Histogram;

use crate::journey::Journey;
use crate::run::{HitRates, Latencies, Latency, Traffic};
use crate::system::Clock;
use crate::{Cause, Served};

pub(crate) struct Tally {
    pub memory_instructions: u64,
    pub requests: u64,
    pub kernel_cycles: u64,
    pub dram_accesses: u64,
    /// Events that took an MSHR when none was free.
    pub overdrafts: u64,
    pub messages: Vec<Traffic>,
    /// By handler.
    pub fired: Vec<bool>,
    kinds: [Completions; 4],
}

struct Completions {
    histogram: Histogram<u64>,
    cycles: u64,
    causes: [u64; Cause::ALL.len()],
    served: [u64; Served::ALL.len()],
}

impl Tally {
    pub fn new(protocol: &Protocol) -> Self {
        Self {
            memory_instructions: 0,
            requests: 0,
            kernel_cycles: 0,
            dram_accesses: 0,
            overdrafts: 0,
            messages: vec![Traffic::default(); protocol.messages.len()],
            fired: vec![false; protocol.handlers.len()],
            kinds: OpKind::ALL.map(|_| Completions {
                histogram: Histogram::new_with_max(1 << 48, 3).expect("the bounds are valid"),
                cycles: 0,
                causes: Default::default(),
                served: Default::default(),
            }),
        }
    }

    #[inline]
    pub fn complete(&mut self, kind: OpKind, cycles: u64, journey: &Journey) {
        let completions = &mut self.kinds[kind as usize];
        completions.histogram.saturating_record(cycles);
        completions.cycles += cycles;
        for (sum, part) in completions.causes.iter_mut().zip(journey.parts) {
            *sum += u64::from(part);
        }
        completions.served[journey.served as usize] += 1;
    }

    pub fn latencies(&self, clock: Clock) -> Latencies {
        let [load, store, atomic, fence] = self.kinds.each_ref().map(|kind| {
            let count = kind.histogram.len();
            let mean = |cycles: u64| clock.nanoseconds(cycles as f64 / count.max(1) as f64);
            let quantile = |q| clock.nanoseconds(kind.histogram.value_at_quantile(q) as f64);
            Latency {
                count,
                mean: mean(kind.cycles),
                p50: quantile(0.5),
                p99: quantile(0.99),
                max: quantile(1.0),
                causes: Cause::ALL.into_iter().zip(kind.causes.map(mean)).collect(),
                served: Served::ALL.into_iter().zip(kind.served).collect(),
            }
        });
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
