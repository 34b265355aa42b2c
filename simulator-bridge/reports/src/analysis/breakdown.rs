//! Breakdowns of time into components, and the pairing of two runs' breakdowns.

use std::hash::{Hash, Hasher};

use cohesim_timing::Cause as Stage;
use indexmap::IndexMap;
use serde::{Serialize, Serializer};

use super::root_cause::RootCause;
use crate::labels::json_name;
use crate::statistics::largest_first;

/// What a component of a breakdown stands for.
#[derive(Clone, PartialEq, Eq)]
pub enum Category {
    /// The whole run time.
    RunTime,
    /// The summed latency of all requests.
    Latency,
    RootCause(RootCause),
    /// Where in the memory system a request waits.
    Stage(Stage),
    Phase(Phase),
    /// How many of a warp's requests may be in flight at a time.
    Overlap,
    /// The time between a warp's requests, in which it computes or pauses.
    Computing,
    /// From the completion of a write to the issue of the poll that sees it.
    HandOff,
    /// The warps wait while timestamps roll over.
    Rollover,
    /// A kernel or a buffer of the workload.
    Named(String),
    /// Fences, and addresses that lie in no buffer.
    NoBuffer,
}

/// The phases that make up a run's time.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    /// The time outside kernels.
    Host,
    /// From a kernel's launch to its first request.
    Launch,
    /// From a kernel's first request to its last response.
    Requests,
    /// From a kernel's last response to its end.
    Finish,
}

impl Category {
    /// Every cause to which a change in run time can be put down.
    pub fn of_run_time() -> impl Iterator<Item = Self> + Clone {
        let phases = [Phase::Host, Phase::Launch, Phase::Finish].map(Self::Phase);
        let others = [
            Self::Overlap,
            Self::Computing,
            Self::HandOff,
            Self::Rollover,
        ];
        (RootCause::ALL.map(Self::RootCause).into_iter())
            .chain(others)
            .chain(phases)
    }

    /// The category's name in text. Its name in JSON may differ.
    pub fn label(&self) -> &str {
        match self {
            Self::RunTime => "run time",
            Self::Latency => "summed latency",
            Self::RootCause(cause) => cause.label(),
            Self::Stage(stage) => stage.name(),
            Self::Phase(Phase::Host) => "copies and host work",
            Self::Phase(Phase::Launch) => "kernel start",
            Self::Phase(Phase::Requests) => "requests",
            Self::Phase(Phase::Finish) => "kernel end",
            Self::Overlap => "overlap",
            Self::Computing => "computing",
            Self::HandOff => "hand-offs",
            Self::Rollover => "rollovers",
            Self::Named(name) => name,
            Self::NoBuffer => "(none)",
        }
    }
}

impl Hash for Category {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.label().hash(hasher);
    }
}

impl Serialize for Category {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&match self {
            Self::RunTime => "time".to_owned(),
            Self::Latency => "latency".to_owned(),
            Self::RootCause(cause) => json_name(cause),
            Self::Stage(stage) => json_name(stage),
            Self::Phase(phase) => json_name(phase),
            Self::HandOff => "hand_offs".to_owned(),
            Self::Overlap | Self::Computing | Self::Rollover | Self::Named(_) | Self::NoBuffer => {
                self.label().to_owned()
            }
        })
    }
}

/// The time that falls under one category.
#[derive(Serialize)]
pub struct Component {
    #[serde(rename = "name")]
    pub category: Category,
    /// How many requests, or kernel launches, contribute to the time.
    pub count: u64,
    pub nanoseconds: f64,
}

/// The change in run time that is attributed to one category.
#[derive(Serialize)]
pub struct Effect {
    #[serde(rename = "name")]
    pub category: Category,
    pub change_nanoseconds: f64,
}

impl Effect {
    /// The effects that go farthest in the direction of the `whole` change come first.
    pub fn ranked(changes: impl Iterator<Item = (Category, f64)>, whole: &Change) -> Vec<Self> {
        let effects = changes.map(|(category, change_nanoseconds)| Self {
            category,
            change_nanoseconds,
        });
        largest_first(effects.collect(), |it| {
            whole.direction() * it.change_nanoseconds
        })
    }
}

/// One component, in a run and in its baseline.
#[derive(Serialize)]
pub struct Change {
    #[serde(rename = "name")]
    pub category: Category,
    pub baseline_count: u64,
    pub count: u64,
    pub baseline_nanoseconds: f64,
    pub nanoseconds: f64,
    pub change_nanoseconds: f64,
}

impl Change {
    /// The counts and the times have the baseline's first.
    pub fn new(category: Category, counts: [u64; 2], times: [f64; 2]) -> Self {
        Self {
            category,
            baseline_count: counts[0],
            count: counts[1],
            baseline_nanoseconds: times[0],
            nanoseconds: times[1],
            change_nanoseconds: times[1] - times[0],
        }
    }

    /// Splits this change by pairing two breakdowns of it, the baseline's first. The components that
    /// change most in the direction of the whole come first.
    pub fn split(&self, breakdowns: [&[Component]; 2]) -> Vec<Self> {
        let mut pairs = IndexMap::<&Category, ([u64; 2], [f64; 2])>::new();
        for (side, components) in breakdowns.into_iter().enumerate() {
            for component in components {
                let (counts, times) = pairs.entry(&component.category).or_default();
                (counts[side], times[side]) = (component.count, component.nanoseconds);
            }
        }
        let changes = (pairs.into_iter())
            .map(|(category, (counts, times))| Self::new(category.clone(), counts, times));
        largest_first(changes.collect(), |it| {
            self.direction() * it.change_nanoseconds
        })
    }

    /// 1 for a rise, and −1 for a fall.
    pub fn direction(&self) -> f64 {
        self.change_nanoseconds.signum()
    }
}
