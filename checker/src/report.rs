//! What a check found.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cohesim_cluster::ClusterError;
use cohesim_protocols::{Fault, Shape};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A check that could not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CheckError {
    /// The shape is past a limit.
    #[error("the shape `{shape}` cannot be checked: {limit}")]
    #[non_exhaustive]
    Shape {
        /// The shape.
        shape: Shape,
        /// The limit that it passes.
        limit: String,
    },
    /// Two things that were asked for exclude each other.
    #[error("{0} cannot be combined with {1}")]
    Conflict(&'static str, &'static str),
    /// The checkpoint is damaged, of another check, in use, or out of reach. It is left as it was.
    #[doc(hidden)]
    #[error("the checkpoint {} {cause}", .folder.display())]
    Checkpoint {
        /// Its folder.
        folder: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// The processes do not make a cluster.
    #[doc(hidden)]
    #[error(transparent)]
    Cluster(ClusterError),
}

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

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A line is writable in one cache and readable in another.
    Invariant,
    /// An event has no handler.
    Unhandled,
    /// An `assert` fails.
    Assertion,
    /// A count or a backlog of messages grows past what the shape explains.
    Overflow,
    /// An operation is performed or completed twice, or a value is used against the rules.
    Misuse,
    /// An access breaks the promised memory order.
    Consistency,
    /// A kernel does not see a write of an earlier one.
    Launch,
    /// Work is left, and no message can be taken.
    Deadlock,
    /// Messages keep moving, but some work can never finish.
    Livelock,
    /// A repeated strong load never sees a strong write.
    Spin,
    /// An operation stays unfinished for ever under fair scheduling.
    Starvation,
    /// No serial order of the committed transactions gives their reads and the final memory.
    Serializability,
    /// Each order that does puts a transaction before one that had committed when it began.
    Strictness,
    /// An attempt at a transaction has read from no single state of such an order.
    Opacity,
    /// A lock is held when every thread has finished.
    Lock,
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
display_in_lower_case!(Verdict, Consistency, Timestamps, Kind);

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
    /// Why the check is incomplete, or why one that holds earns no certificate.
    pub reason: Option<String>,
    /// How far the promise is established.
    pub consistency: Consistency,
    /// Which timestamps the safety result covers.
    pub timestamps: Timestamps,
    /// Whether progress was checked as well as safety and deadlock.
    pub progress: bool,
    /// Whether starvation under fair scheduling was checked too.
    pub fair: bool,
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
    pub processes: Vec<Share>,
    /// All the bytes that they sent, over all the states that they held.
    #[doc(hidden)]
    pub bytes_sent_per_state: Option<f64>,
    /// The litmus suite, if the check came to it.
    pub litmus: Option<crate::SuiteReport>,
    /// The handlers that never fired, if every search finished.
    pub uncovered: Vec<Uncovered>,
    /// The failure, if the verdict is `Violated`.
    pub violation: Option<Violation>,
}

/// The search of one shape.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ShapeReport {
    /// The shape.
    #[serde(flatten, serialize_with = "dimensions")]
    pub shape: Shape,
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

/// One process's part in a check.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Share {
    /// The states that it held, over the shapes that were searched in this run.
    pub states: u64,
    /// What it sent to the others.
    pub bytes_sent: u64,
}

/// A handler that never fired.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Uncovered {
    /// Its machine.
    pub machine: String,
    /// Its states and events.
    pub handler: String,
    /// Its file and line.
    pub source: String,
}

/// A failure and a shortest run to it. It displays as a trace and a message sequence chart.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// What kind of thing went wrong.
    pub kind: Kind,
    /// What went wrong.
    pub message: String,
    /// The shape on which.
    #[serde(serialize_with = "dimensions", deserialize_with = "shape")]
    pub shape: Shape,
    /// The controllers that take part, from the L1s up.
    pub nodes: Vec<String>,
    /// The run.
    pub steps: Vec<TraceStep>,
    /// The index of the step from which the run repeats for ever, if it does.
    pub cycle: Option<usize>,
    /// What is left undone, in a deadlock or a livelock.
    pub waiting: Vec<String>,
}

/// One step of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceStep {
    /// The controller that takes it, if one does.
    pub node: Option<String>,
    /// What happens to it.
    pub event: String,
    /// The sender, if that is a message.
    pub from: Option<String>,
    /// What it does and what changes.
    pub changes: Vec<String>,
    /// The handler's file and line.
    pub source: Option<String>,
}

fn dimensions<S: Serializer>(shape: &Shape, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(shape.dimensions())
}

fn shape<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Shape, D::Error> {
    let mut sizes = BTreeMap::<String, usize>::deserialize(deserializer)?.into_iter();
    let shape = sizes.try_fold(Shape::default(), |shape, (key, size)| {
        shape.with(&key, size)
    });
    shape.ok_or_else(|| serde::de::Error::custom("a shape has no such dimension"))
}

/// Something wrong, without the run that leads to it.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub kind: Kind,
    pub message: String,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
        }
    }
}

impl From<&Fault> for Failure {
    fn from(fault: &Fault) -> Self {
        let kind = match fault {
            Fault::Unhandled { .. } => Kind::Unhandled,
            Fault::Assertion(_) => Kind::Assertion,
            Fault::Overflow(_) => Kind::Overflow,
            _ => Kind::Misuse,
        };
        Self::new(kind, fault.to_string())
    }
}
