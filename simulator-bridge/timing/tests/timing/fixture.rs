//! The system of `fixture.toml` with its unloaded latencies in cycles, and shared small workloads.

use cohesim_timing::System;

use crate::pairs;

/// The fixture with some settings changed. It has no TLBs unless they say `translation=charged`.
pub fn fixture(settings: &str) -> System {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/timing/fixture.toml");
    System::open(path).unwrap().with(pairs(settings)).unwrap()
}

pub const LAUNCH: f64 = 1600.0;
pub const PIPELINE: f64 = 66.0;
/// The CU's pipeline and the L1's lookup.
pub const L1_HIT: f64 = PIPELINE + 60.0;
/// Two links and the crossbar.
pub const ON_CHIP: f64 = 2.0 + 1.0 + 2.0;
/// A reply at either cache.
pub const RETURN: f64 = 2.0;
pub const L2_HIT: f64 = L1_HIT + ON_CHIP + 10.0 + ON_CHIP + RETURN;
pub const HOME: f64 = 4.0;
pub const DRAM: f64 = 100.0 + 1.0;
/// Two links of 32 B a cycle and the central switch, for up to 32 B and for 65 to 96 B.
pub const REQUEST: f64 = 2.0 * (1.0 + 5.0) + 10.0;
pub const REPLY: f64 = 2.0 * (3.0 + 5.0) + 10.0;
pub const MISS: f64 = L2_HIT + REQUEST + HOME + DRAM + REPLY + RETURN;

/// Workloads that share lines between CUs, each with a small size.
pub const SHARING: [(&str, &str); 4] = [
    ("lock", "size=32"),
    ("producer-consumer", "size=64"),
    ("work-queue", "size=128"),
    ("false-sharing", "size=256"),
];
