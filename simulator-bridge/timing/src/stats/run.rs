//! The figures of one run. Their names are those of the JSON output.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::breakdown::{Cause, Served};
use super::design::Design;

/// The revision of the timing model. It rises whenever the same inputs may give other figures.
pub const MODEL_REVISION: u32 = 2;

/// The revision of a stored run that names none.
pub fn first_revision() -> u32 {
    1
}

/// What one protocol did with one workload on one system.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Run {
    /// The workload's name.
    pub workload: String,
    /// The system's name.
    pub system: String,
    /// The protocol's name.
    pub protocol: String,
    /// Whether the protocol had a certificate, and that covers every branch that the run took.
    pub verified: bool,
    /// The values at which that certificate was earned, if they are not those of the run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certified_at: Option<String>,
    /// The branches that were taken here but never in the check, each with its file and line, and
    /// with what to try.
    pub unchecked_handlers: Vec<String>,
    /// How many loads and atomics the audit judged, if there was one.
    pub audited: Option<u64>,
    /// How the protocol was set up on the system.
    #[serde(flatten)]
    pub design: Design,
    /// The parameters of the protocol that a comparison tuned for this run, and their values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tuned: Option<BTreeMap<String, i64>>,
    /// The workload's parameters.
    pub workload_parameters: BTreeMap<String, String>,
    /// What the workload counted of its own work, such as commits and aborts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workload_counts: BTreeMap<String, u64>,
    /// In a sweep, the value of each key that it varies.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sweep: BTreeMap<String, String>,
    /// The [seed](crate::Options::seed) that perturbed the run, or 0 for none.
    #[serde(default)]
    pub seed: u64,
    /// Whether the warps were given the values that they read, so that their path may depend on timing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub acts_on_values: bool,
    /// If the run is the median of several, the time under each of their seeds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub seeds: Vec<SeededTime>,
    /// If so, the ends of a confidence interval for the median time, in nanoseconds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<[f64; 2]>,
    /// Simulated time, copies included.
    pub nanoseconds: f64,
    /// Simulated time from each launch to the end of its `finish`.
    pub kernel_nanoseconds: f64,
    /// The number of kernels launched.
    pub kernels: u64,
    /// Global loads, stores and atomics, counted once for a warp.
    pub memory_instructions: u64,
    /// The line requests that those instructions made.
    pub requests: u64,
    /// Real time that the simulation took. Nothing else differs between two runs.
    pub seconds: f64,
    /// The times from issue to completion.
    pub latency: Latencies,
    /// The hit rates of loads.
    pub hit_rates: HitRates,
    /// Bytes on the links that have a bandwidth, counted on each that they cross.
    pub link_bytes: u64,
    /// Those bytes, by the class of their messages.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub link_bytes_by_class: BTreeMap<TrafficClass, u64>,
    /// The use of each class of link, by its name in the system file.
    pub links: BTreeMap<String, LinkUse>,
    /// The traffic of each message, by its name in the protocol.
    pub messages: BTreeMap<String, Traffic>,
    /// The use of each cell of the protocol's tables that had any, by machine, state and event.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub transitions: Vec<Transition>,
    /// Reads and writes of DRAM, each of a line or a part of one.
    pub dram_accesses: u64,
    /// Bytes that the host's program copied to, from and between the GPUs, where that is charged.
    #[serde(default)]
    pub copied_bytes: u64,
    /// The TLB misses, or `None` if translation is free.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tlb_misses: Option<TlbMisses>,
    /// What the paging driver did, or `None` without unified memory.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paging: Option<Paging>,
    /// The latency of the CPU's own loads, if it makes any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu_latency: Option<Latency>,
    /// How often a controller took more ways or MSHRs than it has. Only revision 1 lets it.
    pub overflows: u64,
    /// The machines that keep lines for ever and were given room for them all, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unbounded: BTreeMap<String, Entries>,
    /// The [`MODEL_REVISION`] that gave these figures.
    #[serde(default = "first_revision")]
    pub model_revision: u32,
    /// How often the timestamps outgrew their width, and the caches were emptied.
    pub rollovers: u64,
    /// Simulated time for which rollovers held up the warps.
    pub rollover_nanoseconds: f64,
    /// The most messages, operations, sets and copies of data that the simulator held.
    pub peak_objects: u64,
}

impl Run {
    /// Whether the run lost its protocol's certificate, by taking a branch that the check did not.
    pub fn is_incomplete(&self) -> bool {
        !self.verified && !self.unchecked_handlers.is_empty()
    }
}

/// The simulated time of a run under one seed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeededTime {
    /// The seed.
    pub seed: u64,
    /// The time, copies included.
    pub nanoseconds: f64,
}

/// The classes into which the messages of every protocol fall, and those to and from memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrafficClass {
    /// It asks for something, and carries no data.
    Request,
    /// It carries words of a line, whatever else it does.
    Data,
    /// It takes copies away from a cache.
    Invalidation,
    /// It answers another message, and carries no data.
    Acknowledgement,
}

impl TrafficClass {
    /// Every class.
    pub const ALL: [Self; 4] = [
        Self::Request,
        Self::Data,
        Self::Invalidation,
        Self::Acknowledgement,
    ];

    /// The name of the class in JSON and in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Request => "request",
            Self::Data => "data",
            Self::Invalidation => "invalidation",
            Self::Acknowledgement => "acknowledgement",
        }
    }
}

/// The entries of an unbounded machine, summed over its banks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entries {
    /// The most that each bank held at once.
    pub needed: u64,
    /// Those that the system file gives it.
    pub provided: u64,
}

/// The latency of each kind of operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latencies {
    /// The latency of loads.
    pub load: Latency,
    /// The latency of stores.
    pub store: Latency,
    /// The latency of atomics.
    pub atomic: Latency,
    /// The latency of fences.
    pub fence: Latency,
}

/// The latencies of some requests, in nanoseconds; all are 0 if there were none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latency {
    /// How many requests there were.
    pub count: u64,
    /// The exact mean.
    pub mean: f64,
    /// The median, to three digits.
    pub p50: f64,
    /// The 99th percentile, to three digits.
    pub p99: f64,
    /// The longest, to three digits.
    pub max: f64,
    /// The mean, split by where it was spent.
    pub causes: BTreeMap<Cause, f64>,
    /// The requests, split by the farthest place that they needed.
    pub served: BTreeMap<Served, u64>,
}

/// Hit rates from 0 to 1, or `None` for a level that no load reached.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HitRates {
    /// The share of all loads that did not leave their L1.
    pub l1: Option<f64>,
    /// The share of the remaining loads that another cache served without DRAM.
    pub l2: Option<f64>,
}

/// What the links of one name carried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkUse {
    /// The bytes carried, summed over both directions.
    pub bytes: u64,
    /// The share of kernel time for which the busiest link was sending, if the links have a
    /// bandwidth.
    pub utilisation: Option<f64>,
}

/// The messages of one name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// How many were sent.
    pub count: u64,
    /// Their total size.
    pub bytes: u64,
}

/// How often the controllers of one machine met one event in one state.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Transition {
    /// The machine's name.
    pub machine: String,
    /// The state in which the event found its line, or `None` if the event has no line.
    pub state: Option<String>,
    /// The event's name, as it is written after `on`.
    pub event: String,
    /// How often a handler ran without stalling.
    pub count: u64,
    /// How often a handler stalled. An event that is woken and stalls again counts again.
    pub stalls: u64,
}

/// Requests that began a miss in a TLB.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TlbMisses {
    /// Misses in the TLBs of the CUs.
    pub l1: u64,
    /// Misses in the TLBs of the GPUs, each of which is a page walk.
    pub l2: u64,
}

/// What the driver of unified memory did. A page with no contents yet is placed, not moved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Paging {
    /// The GPU faults that the driver served. One GPU's requests for one page count once.
    pub faults: u64,
    /// The batches in which the driver served those faults.
    pub batches: u64,
    /// The CPU's faults.
    pub host_faults: u64,
    /// Pages moved in any direction.
    pub pages_moved: u64,
    /// Pages moved from the host to a GPU.
    pub pages_to_gpus: u64,
    /// Pages moved from a GPU to the host, including evictions.
    pub pages_to_host: u64,
    /// Pages moved from one GPU to another.
    pub pages_between_gpus: u64,
    /// Pages sent to the host to make room.
    pub pages_evicted: u64,
    /// Bytes moved in any direction.
    pub bytes_moved: u64,
    /// Bytes moved in pages that nobody touched before they moved again or the run ended.
    pub bytes_unused: u64,
    /// Moves of a page back to a GPU that it had left.
    pub ping_pongs: u64,
    /// How often a GPU was made to wait for a block that was thrashing.
    pub throttles: u64,
    /// How often such a block was made to stay where it was.
    pub pins: u64,
    /// The share of each buffer that had any paging, by its name.
    pub buffers: BTreeMap<String, BufferPaging>,
}

/// One buffer's part in the fields of [`Paging`] that have these names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct BufferPaging {
    /// The GPUs' faults on the buffer.
    pub faults: u64,
    /// Pages moved in any direction.
    pub pages_moved: u64,
    /// Bytes moved and never touched.
    pub bytes_unused: u64,
    /// Moves of a page back to a GPU that it had left.
    pub ping_pongs: u64,
}
