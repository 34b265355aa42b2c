//! Where the latency of one run goes.

use std::collections::BTreeMap;

use cohesim_protocols::OpKind;
use cohesim_timing::Options;
use serde::Serialize;

use super::effects::KernelCost;
use super::lines::{self, Costs, Line};
use super::tally::Tally;
use crate::{Error, Selection};

/// What stands for the buffer of a fence, or of an address that no buffer has.
pub const NO_BUFFER: &str = "(none)";

/// Some requests' latencies, summed and split in several ways. It displays as tables.
#[derive(Clone, Debug, Serialize)]
pub struct Profile {
    /// Fences are not counted here, but their latency is in every sum.
    pub(crate) requests: u64,
    pub(crate) summed_nanoseconds: f64,
    /// By kind, where there are any.
    pub(crate) latency: BTreeMap<&'static str, Spread>,
    pub(crate) by_cause: Vec<Part>,
    pub(crate) by_stage: Vec<Part>,
    pub(crate) by_kernel: Vec<Part>,
    pub(crate) by_buffer: Vec<Part>,
    pub(crate) worst_lines: Vec<Line>,
    /// Whether the worst lines were sought among all, and not only the first to be touched.
    pub(crate) all_lines_followed: bool,
    /// From each launch to its first request, from there to its last answer, and to its end.
    #[serde(skip)]
    pub(crate) phases: [f64; 3],
    #[serde(skip)]
    pub(crate) kernels: Vec<KernelCost>,
    /// The middle of each span, and the mean latency of any requests that completed in it.
    #[serde(skip)]
    pub(crate) timeline: Vec<Option<[f64; 2]>>,
}

/// The latencies of one kind of request, in nanoseconds.
#[derive(Clone, Debug, Serialize)]
pub struct Spread {
    pub count: u64,
    pub mean: f64,
    pub min: f64,
    pub p25: f64,
    pub p50: f64,
    pub p75: f64,
    pub p99: f64,
    pub p999: f64,
    pub max: f64,
    /// Rising latencies, each with the share of requests that took at least so long.
    #[serde(skip)]
    pub tail: Vec<[f64; 2]>,
}

/// A share of some time.
#[derive(Clone, Debug, Serialize)]
pub struct Part {
    pub name: String,
    /// Its name in text.
    #[serde(skip)]
    pub label: String,
    /// The requests, or the launches, that have any of it.
    pub count: u64,
    pub nanoseconds: f64,
}

impl Profile {
    /// Of the chosen requests.
    pub fn of(selection: &Selection<'_>, options: &Options<'_>) -> Result<Self, Error> {
        Ok(Self::with_lines(selection, options)?.0)
    }

    pub(super) fn with_lines(
        selection: &Selection<'_>,
        options: &Options<'_>,
    ) -> Result<(Self, Costs), Error> {
        let mut tally = Tally::new(selection.trace);
        selection.each(options, &mut |launch, requests| {
            requests.iter().for_each(|it| tally.add(launch, it));
            Ok(())
        })?;
        let worst = tally.lines.worst(|_, cycles| Some(cycles as f64));
        let worst = lines::describe(selection, &worst, options)?;
        Ok((tally.profile(worst), tally.lines))
    }

    /// Each kind that has requests, loads first.
    pub(crate) fn kinds(&self) -> Vec<(&'static str, &Spread)> {
        let names = OpKind::ALL.map(OpKind::name).into_iter();
        let kinds = names.filter_map(|name| Some((name, self.latency.get(name)?)));
        kinds.collect()
    }
}
