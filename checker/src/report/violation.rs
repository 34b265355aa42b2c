//! Failures, and the counterexamples that show them.

use std::collections::BTreeMap;

use cohesim_protocols::{Fault, Shape};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// A line is writable in one cache and readable in another, or an `invariant` fails.
    Invariant,
    /// An event has no handler.
    Unhandled,
    /// An `assert` fails.
    Assertion,
    /// A count or a backlog of messages grows past what the shape explains, or a number leaves its range.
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
    /// No search finds a state that a `reachable` query asks for.
    Unreachable,
}

/// A failure and a shortest run to it. It displays as a trace and a message sequence chart.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Violation {
    /// What kind of thing went wrong.
    pub kind: Kind,
    /// What went wrong.
    pub message: String,
    /// The shape on which it went wrong.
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
    /// The litmus test that the run is of, if the checker has made that test up.
    pub test: Option<String>,
    /// What to try if the protocol is thought to be right.
    pub hint: Option<String>,
}

/// One step of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TraceStep {
    /// The controller that takes it, if one does.
    pub node: Option<String>,
    /// The event that the controller takes.
    pub event: String,
    /// The sender, if that is a message.
    pub from: Option<String>,
    /// What the controller does, and what changes.
    pub changes: Vec<String>,
    /// The handler's file and line.
    pub source: Option<String>,
}

impl TraceStep {
    /// The event without its fields, which the sender's changes already show.
    pub(crate) fn label(&self) -> String {
        match (self.event.split_once('('), self.event.rsplit_once(')')) {
            (Some((name, _)), Some((_, line))) => format!("{name}{line}"),
            _ => self.event.clone(),
        }
    }
}

pub(super) fn dimensions<S: Serializer>(shape: &Shape, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(shape.sizes().map(|(it, size)| (it.name(), size)))
}

pub(super) fn shape<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Shape, D::Error> {
    let mut sizes = BTreeMap::<String, usize>::deserialize(deserializer)?.into_iter();
    let shape = sizes.try_fold(Shape::default(), |shape, (key, size)| {
        shape.with(&key, size)
    });
    shape.ok_or_else(|| serde::de::Error::custom("a shape has no such dimension"))
}

/// Something wrong, without the run that leads to it.
#[derive(Clone, Debug)]
pub struct Failure {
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

impl From<&Fault> for Kind {
    fn from(fault: &Fault) -> Self {
        match fault {
            Fault::Unhandled { .. } => Self::Unhandled,
            Fault::Assertion(_) => Self::Assertion,
            Fault::Overflow { .. } | Fault::OutOfRange { .. } | Fault::TooManyWays(_) => {
                Self::Overflow
            }
            Fault::Misuse(_) => Self::Misuse,
        }
    }
}

impl From<&Fault> for Failure {
    fn from(fault: &Fault) -> Self {
        Self::new(fault.into(), fault.to_string())
    }
}
