//! The critical path of a run: the one chain of requests and computing that decides its time.
//!
//! The walk starts at the end of each kernel's last warp, and goes back along the last-arriving edges
//! that the trace records. At a poll that saw another warp's write it crosses to that write, so that
//! waiting for a lock is put down to what the holder did, and not to the polls.

use cohesim_protocols::OpKind;
use cohesim_timing::{
    Cause as Stage, Completed, Delay, Dependence, Miss, Options, Served, WarpSpan,
};
use indexmap::IndexMap;
use serde::Serialize;

use super::breakdown::{Category, Component, Phase};
use super::root_cause::RootCause;
use crate::error::Error;
use crate::statistics::largest_first;
use crate::trace::columns::latency;
use crate::trace::index::RequestIndex;
use crate::trace::reader::Trace;

/// A run's time, split along its critical path.
#[derive(Serialize)]
pub struct CriticalPath {
    /// The requests and fences on the path.
    pub requests: u64,
    /// How often the path crosses from a poll to the write that it saw.
    pub hand_offs: u64,
    /// The components sum to the run's time.
    pub by_cause: Vec<Component>,
    /// This breakdown and the next leave out the time between requests.
    pub by_buffer: Vec<Component>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_source: Vec<Component>,
    /// For each root cause, the nanoseconds that the path would not have spent if the rule of issue had
    /// let its requests overlap.
    #[serde(skip)]
    pub serialised: [f64; RootCause::ALL.len()],
}

impl CriticalPath {
    /// Gives `None` for a trace that does not say what its requests waited for.
    pub fn of(trace: &Trace, options: &Options<'_>) -> Result<Option<Self>, Error> {
        if !trace.has_dependences() {
            return Ok(None);
        }
        let mut walk = Walk {
            trace,
            index: RequestIndex::new(trace, options)?,
            requests: 0,
            hand_offs: 0,
            causes: Tally::default(),
            buffers: Tally::default(),
            sources: Tally::default(),
            serialised: Default::default(),
        };
        for (number, launch) in trace.launches.iter().enumerate() {
            let (start, end) =
                (launch.span).map_or((launch.end, launch.end), |it| (it.start, it.end));
            (walk.causes).add(
                Category::Phase(Phase::Launch),
                (start - launch.start) as f64,
            );
            (walk.causes).add(Category::Phase(Phase::Finish), (launch.end - end) as f64);
            if let Some(span) = launch.span {
                walk.through_kernel(number, span)?;
            }
        }
        Ok(Some(walk.finish()))
    }
}

/// For each category, how many steps of the path have some of it, and their cycles.
#[derive(Default)]
struct Tally(IndexMap<Category, (u64, f64)>);

impl Tally {
    fn add(&mut self, category: Category, cycles: f64) {
        if cycles > 0.0 {
            let (count, sum) = self.0.entry(category).or_default();
            (*count, *sum) = (*count + 1, *sum + cycles);
        }
    }

    fn components(self, gigahertz: f64) -> Vec<Component> {
        let components = self
            .0
            .into_iter()
            .map(|(category, (count, cycles))| Component {
                category,
                count,
                nanoseconds: cycles / gigahertz,
            });
        largest_first(components.collect(), |it| it.nanoseconds)
    }
}

/// How the path leads from a request to the one before it.
#[derive(Clone, Copy)]
enum Edge {
    Dependence(Dependence),
    /// To the write that a poll saw, which is at this offset from the poll.
    HandOff(i32),
}

struct Walk<'a> {
    trace: &'a Trace,
    index: RequestIndex<'a>,
    requests: u64,
    hand_offs: u64,
    causes: Tally,
    buffers: Tally,
    sources: Tally,
    serialised: [f64; RootCause::ALL.len()],
}

/// Whether a request found the memory system busy, so that more in flight would only have queued longer.
fn met_a_bottleneck(request: &Completed) -> bool {
    let cycles = |stage: Stage| u64::from(request.parts[stage as usize]);
    cycles(Stage::Capacity) > 0 || 2 * cycles(Stage::LinkQueue) > latency(request)
}

/// Whether a request is a poll that had to go past a copy which nobody had taken from its L1.
fn gave_up_its_copy(request: &Completed) -> bool {
    let had_copy = matches!(request.miss, Miss::Expired | Miss::Insufficient);
    request.is_poll && request.class.kind == OpKind::Load && had_copy
}

impl Walk<'_> {
    /// Accounts for every cycle of `span`. `time` is the cycle back to which the walk has come.
    fn through_kernel(&mut self, launch: usize, span: WarpSpan) -> Result<(), Error> {
        let positions = self.index.launches[launch].clone();
        let (mut position, mut time) = (positions.end, span.end);
        let mut edge = Edge::Dependence(span.dependence);
        // Whether the walk is among polls that hit on a stale copy, and so wait for its lease to end.
        let mut is_stale = false;
        // No request is on a path twice.
        for _ in positions.start..=positions.end {
            let offset = match edge {
                Edge::Dependence(dependence @ Dependence { distance: 0, .. }) => {
                    self.add_pause(time - span.start, dependence, false);
                    return Ok(());
                }
                Edge::Dependence(Dependence { distance, .. }) => -i64::from(distance),
                Edge::HandOff(offset) => offset.into(),
            };
            match position.checked_add_signed(offset) {
                Some(earlier) if positions.contains(&earlier) => position = earlier,
                _ => break,
            }
            let request = self.index.get(position)?;
            let end = (request.issued + latency(&request)).clamp(span.start, time);
            is_stale &= request.class.kind == OpKind::Fence
                || request.is_poll && request.served <= Served::Merged;
            let is_by_rule = match edge {
                Edge::Dependence(dependence) => {
                    self.add_pause(time - end, dependence, is_stale);
                    dependence.is_by_rule
                }
                Edge::HandOff(_) => {
                    self.causes.add(Category::HandOff, (time - end) as f64);
                    (self.hand_offs, is_stale) = (self.hand_offs + 1, false);
                    false
                }
            };
            time = request.issued.clamp(span.start, end);
            edge = Edge::Dependence(request.dependence);
            let write = position.checked_add_signed(request.hand_off.into());
            if let Some(write) = write.filter(|it| *it != position && positions.contains(it)) {
                // The poll is on the path only from the moment at which the write had completed.
                let write = self.index.get(write)?;
                time = (write.issued + latency(&write)).clamp(time, end);
                edge = Edge::HandOff(request.hand_off);
            }
            self.add_request(&request, end - time, is_by_rule, is_stale);
            is_stale |= gave_up_its_copy(&request);
        }
        Err(self
            .index
            .corrupt("a request waits for one that cannot have come before it"))
    }

    /// Accounts for the cycles between a request and the one that it waited for.
    fn add_pause(&mut self, mut cycles: u64, dependence: Dependence, is_stale: bool) {
        for (delay, held) in Delay::ALL.into_iter().zip(dependence.delays) {
            let held = cycles.min(held.into());
            cycles -= held;
            let category = match delay {
                Delay::Dispatch => Category::Phase(Phase::Launch),
                Delay::Credit => Category::RootCause(RootCause::Queueing),
                Delay::Rollover => Category::Rollover,
            };
            self.causes.add(category, held as f64);
        }
        let category = match is_stale {
            true => Category::RootCause(RootCause::LeaseExpiry),
            false => Category::Computing,
        };
        self.causes.add(category, cycles as f64);
    }

    /// Accounts for the `cycles` for which a request is on the path, in the proportions of its latency.
    fn add_request(&mut self, request: &Completed, cycles: u64, is_by_rule: bool, is_stale: bool) {
        let (trace, cycles) = (self.trace, cycles as f64);
        self.requests += 1;
        let is_serialised = is_by_rule && !met_a_bottleneck(request);
        for (cause, part) in RootCause::ALL
            .into_iter()
            .zip(RootCause::attribute(request))
        {
            let cause = if is_stale {
                RootCause::LeaseExpiry
            } else {
                cause
            };
            let part = cycles * part as f64 / latency(request).max(1) as f64;
            self.causes.add(Category::RootCause(cause), part);
            self.serialised[cause as usize] += if is_serialised { part } else { 0.0 };
        }
        let buffer = trace
            .buffer_of(request)
            .map(|it| trace.buffers[it].name.clone());
        (self.buffers).add(buffer.map_or(Category::NoBuffer, Category::Named), cycles);
        if let Some(source) = trace.source_of(request) {
            self.sources.add(Category::Named(source.to_owned()), cycles);
        }
    }

    fn finish(mut self) -> CriticalPath {
        let (run, gigahertz) = (self.trace.run(), self.trace.header().system.gigahertz);
        let on_host = (run.nanoseconds - run.kernel_nanoseconds) * gigahertz;
        self.causes.add(Category::Phase(Phase::Host), on_host);
        CriticalPath {
            requests: self.requests,
            hand_offs: self.hand_offs,
            by_cause: self.causes.components(gigahertz),
            by_buffer: self.buffers.components(gigahertz),
            by_source: self.sources.components(gigahertz),
            serialised: self.serialised.map(|cycles| cycles / gigahertz),
        }
    }
}
