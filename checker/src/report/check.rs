//! What a check found.

use cohesim_protocols::Shape;
use serde::{Deserialize, Serialize};

use super::caches::{Caches, ViewProof};
use super::finite_queues::QueueReport;
use super::violation::{Kind, TraceStep, Violation, dimensions, shape};
use crate::settings::{Bounds, Cap, Configuration, WarpRole};

/// The answer of a check.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every search finished and found nothing.
    Holds,
    /// A failure was found, and replayed.
    Violated,
    /// A search was cut short, or a failure could not be replayed.
    Incomplete,
}

/// How far the promised memory model is established.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Consistency {
    /// For programs of any length, on the shapes checked.
    Proved,
    /// On the litmus suite.
    Tested,
    /// Not at all.
    None,
}

/// Which timestamps the safety result covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Timestamps {
    /// The protocol has none.
    None,
    /// All.
    Unbounded,
    /// Those up to each shape's `time_bound`, with every lease shrunk to 1.
    Bounded,
}

macro_rules! display_in_lower_case {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&format!("{self:?}").to_lowercase())
            }
        }
    )*};
}
display_in_lower_case!(Subject, Verdict, Consistency, Timestamps, Caches, Kind);

/// The result of a check. It displays as a summary for a terminal.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The protocol's name.
    pub protocol: String,
    /// The model that it promises.
    pub promises: &'static str,
    /// The answer.
    pub verdict: Verdict,
    /// Whether this check earns a certificate.
    pub certified: bool,
    /// Why the check is incomplete, why one that holds earns no certificate, or where a recorded
    /// failure comes from.
    pub reason: Option<String>,
    /// How far the promise is established.
    pub consistency: Consistency,
    /// Which timestamps the safety result covers.
    pub timestamps: Timestamps,
    /// How many caches the safety result and the promise cover.
    pub caches: Caches,
    /// The proofs for any number, if there are any.
    pub caches_proofs: Vec<ViewProof>,
    /// Why a check that holds has none, if it tried, or else the first alarm on larger GPUs.
    pub caches_reason: Option<String>,
    /// Whether progress was checked as well as safety and deadlock.
    pub progress: bool,
    /// Whether starvation under fair scheduling was checked too.
    pub fair: bool,
    /// Whether the protocol is shown to be free of deadlock with finite queues, if that was asked.
    pub finite_queues: Option<bool>,
    /// The grounds for [`Report::finite_queues`].
    pub queues: Option<QueueReport>,
    /// The shapes that were searched, up to the one that failed.
    pub shapes: Vec<ShapeReport>,
    /// The sum over the shapes.
    pub states: u64,
    /// The sum over the shapes.
    pub transitions: u64,
    /// The time that it took.
    pub seconds: f64,
    /// Under hash compaction, the probability that some state was missed.
    pub miss_probability: Option<f64>,
    /// Whether some of the work was taken from a checkpoint.
    #[doc(hidden)]
    pub resumed: bool,
    /// What each process did, if there was a cluster and none of it was lost.
    #[doc(hidden)]
    pub processes: Vec<ProcessReport>,
    /// All the bytes that they sent, over all the states that they held.
    #[doc(hidden)]
    pub bytes_sent_per_state: Option<f64>,
    /// The litmus suite, if the check came to it.
    pub litmus: Option<SuiteReport>,
    /// The branches that were never taken, if every search finished.
    pub uncovered: Vec<Uncovered>,
    /// The failure, if the verdict is `Violated`.
    pub violation: Option<Violation>,
    /// The trace of an alarm that no litmus test confirms, if that is why the check is incomplete.
    pub alarm: Option<Violation>,
    /// The searches that the checker chose itself: the proof of the promise, and the floor of shapes.
    /// [`Report::states`] leaves these out.
    pub searches: Vec<SearchReport>,
    /// The searches of the floor that outgrew their budgets at the lowest cap, and so cover nothing, or
    /// while they looked into an alarm.
    pub too_large: Vec<String>,
    /// The values at which the protocol was checked, if its own were not among them.
    pub checked_at: Option<String>,
    /// A run to the state of each `reachable` query that was found.
    pub reached: Vec<Reached>,
    /// The other queries, in a check that is too small to fail for them.
    pub unreached: Vec<String>,
    /// How many moves the random walks tried.
    pub random_moves: u64,
    /// How many random programs were run at the end.
    pub random_programs: u64,
}

/// The search of one shape.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ShapeReport {
    /// The shape.
    #[serde(flatten, serialize_with = "dimensions", deserialize_with = "shape")]
    pub shape: Shape,
    /// The values after `with`, if they are not the protocol's own.
    pub with: Option<String>,
    /// Distinct states, with bounded timestamps. Every engine gives the same number.
    pub states: u64,
    /// Moves between them.
    pub transitions: u64,
    /// How many levels of the breadth-first search were begun.
    pub depth: usize,
    /// The largest timestamp among those states, if the protocol has any.
    pub time_bound: Option<u64>,
    /// The zones that prove safety for all timestamps, if they do.
    pub zones: Option<u64>,
}

impl ShapeReport {
    /// The shape and its values, as on a `verify` line.
    pub(crate) fn line(&self) -> String {
        with_values(self.shape, &self.with)
    }
}

/// Something that was searched, and the values at which it was.
pub(crate) fn with_values(searched: impl std::fmt::Display, values: &Option<String>) -> String {
    match values {
        Some(values) => format!("{searched} with {values}"),
        None => searched.to_string(),
    }
}

/// The witness of a `reachable` query. It displays as a trace.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reached {
    /// The query's name.
    pub name: String,
    /// Its file and line.
    pub source: String,
    /// The shape on which its state was found.
    #[serde(serialize_with = "dimensions", deserialize_with = "shape")]
    pub shape: Shape,
    /// The values after `with`, if they are not the protocol's own.
    pub with: Option<String>,
    /// The run to that state.
    pub steps: Vec<TraceStep>,
}

/// What a search looks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Subject {
    /// Deadlock and livelock, and safety with bounded timestamps. That proves `sc` in a protocol with none.
    Progress,
    /// Safety for every timestamp, with the proof of the promise.
    Safety,
}

/// A search that the checker chose and finished. It covers every program within its restrictions.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SearchReport {
    /// What it looked for.
    pub subject: Subject,
    /// The shape.
    #[serde(serialize_with = "dimensions", deserialize_with = "shape")]
    pub shape: Shape,
    /// The values after `with`, if they are not the protocol's own.
    pub with: Option<String>,
    /// The role of each warp, or nothing if every warp may issue anything.
    pub roles: Vec<WarpRole>,
    /// The most operations in flight in the whole system, if that was capped.
    pub in_flight: Option<usize>,
    /// The number of messages in flight at which no new transaction began, if that was capped.
    pub traffic: Option<usize>,
    /// Its states.
    pub states: u64,
}

impl SearchReport {
    pub(crate) fn new(configuration: Configuration, subject: Subject, states: u64) -> Self {
        let (in_flight, traffic) = match configuration.cap {
            Some(Cap::Operations(most)) => (Some(most), None),
            Some(Cap::Traffic(most)) => (None, Some(most)),
            None => (None, None),
        };
        Self {
            subject,
            shape: configuration.shape,
            with: None,
            roles: configuration.roles,
            in_flight,
            traffic,
            states,
        }
    }

    pub(crate) fn is_capped(&self) -> bool {
        self.in_flight.or(self.traffic).is_some()
    }
}

/// The shape and the restrictions.
impl std::fmt::Display for SearchReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let configuration = Configuration {
            shape: self.shape,
            roles: self.roles.clone(),
            cap: (self.in_flight.map(Cap::Operations)).or(self.traffic.map(Cap::Traffic)),
        };
        f.pad(&with_values(configuration, &self.with))
    }
}

/// How far the litmus suite was run in a check.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct SuiteReport {
    /// The tests that passed, up to the first that did not.
    pub tests: usize,
    /// Their placements, each run from cold and warm caches.
    pub placements: usize,
    /// The placements that were run with disturbances too.
    pub disturbed: usize,
    /// The bounds.
    pub bounds: Bounds,
    /// The sum over the placements. A check's own count leaves these out.
    pub states: u64,
}

/// What one process did in a check.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProcessReport {
    /// The states that it held, over the shapes that were searched in this run.
    pub states: u64,
    /// What it sent to the others.
    pub bytes_sent: u64,
}

/// A branch that was never taken: a handler, or an arm of an `if`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Uncovered {
    /// Its machine.
    pub machine: String,
    /// A handler's states and events, or `if CONDITION`, or `else of if CONDITION`.
    pub handler: String,
    /// Its file and line.
    pub source: String,
}
