//! The figures of one run. Their names are those of the JSON output.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Cause, Served};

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
    /// Whether the protocol had a certificate.
    pub verified: bool,
    /// The handlers that fired here but never in the check, each with its file and line.
    pub unchecked_handlers: Vec<String>,
    /// How many loads and atomics the audit judged, if there was one.
    pub audited: Option<u64>,
    /// The workload's parameters.
    pub workload_parameters: BTreeMap<String, String>,
    /// What the workload counted of its own work, such as commits and aborts.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub workload_counts: BTreeMap<String, u64>,
    /// In a sweep, the value of each key that it varies.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub sweep: BTreeMap<String, String>,
    /// Simulated time, copies included.
    pub nanoseconds: f64,
    /// Simulated time from each launch to the end of its `finish`.
    pub kernel_nanoseconds: f64,
    /// Launches.
    pub kernels: u64,
    /// Global loads, stores and atomics, counted once for a warp.
    pub memory_instructions: u64,
    /// Their line requests.
    pub requests: u64,
    /// Real time that the simulation took. Nothing else differs between two runs.
    pub seconds: f64,
    /// From issue to completion.
    pub latency: Latencies,
    /// Of loads.
    pub hit_rates: HitRates,
    /// Bytes on the links that have a bandwidth, counted on each that they cross.
    pub link_bytes: u64,
    /// By the names in the system file.
    pub links: BTreeMap<String, LinkUse>,
    /// By the names in the protocol.
    pub messages: BTreeMap<String, Traffic>,
    /// Lines read from and written to DRAM.
    pub dram_accesses: u64,
    /// How often a controller took more ways or MSHRs than it has, because waiting was no help.
    pub overflows: u64,
    /// How often the timestamps outgrew their width, and the caches were emptied.
    pub rollovers: u64,
    /// Simulated time for which those held the warps.
    pub rollover_nanoseconds: f64,
    /// The most messages, operations, sets and copies of data that the simulator held.
    pub peak_objects: u64,
}

/// The latency of each kind of operation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Latencies {
    /// Of loads.
    pub load: Latency,
    /// Of stores.
    pub store: Latency,
    /// Of atomics.
    pub atomic: Latency,
    /// Of fences.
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

/// Shares from 0 to 1, or nothing where no load came.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct HitRates {
    /// Of all loads, those that did not leave their L1.
    pub l1: Option<f64>,
    /// Of the rest, those that another cache served without DRAM.
    pub l2: Option<f64>,
}

/// What the links of one name carried.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LinkUse {
    /// In both directions.
    pub bytes: u64,
    /// The share of kernel time for which the busiest was sending, if they have a bandwidth.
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
