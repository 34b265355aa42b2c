//! The latency profile of one run.

use cohesim_protocols::OpKind;
use serde::{Serialize, Serializer};

use super::breakdown::Component;
use super::critical_path::CriticalPath;
use super::effects::KernelTotals;
use super::lines::LineProfile;

/// The summed latency of some requests, broken down in several ways. It displays as tables.
#[derive(Serialize)]
pub struct Profile {
    /// Fences are not counted here, but their latency is in every sum.
    pub(crate) requests: u64,
    pub(crate) summed_nanoseconds: f64,
    /// The distribution of each kind of operation that occurs, loads first.
    #[serde(serialize_with = "keyed_by_kind")]
    pub(crate) latency: Vec<(OpKind, Distribution)>,
    pub(crate) by_cause: Vec<Component>,
    pub(crate) by_stage: Vec<Component>,
    pub(crate) by_kernel: Vec<Component>,
    pub(crate) by_buffer: Vec<Component>,
    /// By the line of the kernel's source, if the workload executes code.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) by_source: Vec<Component>,
    pub(crate) worst_lines: Vec<LineProfile>,
    /// Whether the worst lines were sought among all lines, and not only the first to be touched.
    pub(crate) all_lines_followed: bool,
    /// There is one if no request is filtered out, and the trace says what each waited for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) critical_path: Option<CriticalPath>,
    /// This breakdown and the next are of the run time, and not of the summed latency.
    #[serde(skip)]
    pub(crate) time_by_phase: Vec<Component>,
    #[serde(skip)]
    pub(crate) time_by_kernel: Vec<Component>,
    #[serde(skip)]
    pub(crate) kernels: Vec<KernelTotals>,
    /// For each interval of the run in which requests completed, its middle and their mean latency.
    #[serde(skip)]
    pub(crate) timeline: Vec<Option<[f64; 2]>>,
}

/// The distribution of the latencies of one kind of operation, in nanoseconds.
#[derive(Serialize)]
pub struct Distribution {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub p25: f64,
    pub p50: f64,
    pub p75: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    /// The complementary CDF: rising latencies, each with the share of requests at least that slow.
    #[serde(skip)]
    pub tail: Vec<[f64; 2]>,
}

fn keyed_by_kind<S: Serializer>(
    kinds: &[(OpKind, Distribution)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(kinds.iter().map(|(kind, it)| (kind.name(), it)))
}
