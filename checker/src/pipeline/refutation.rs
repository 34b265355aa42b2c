//! Negative caching: a failure that any command finds is kept under the hash of its protocol, and
//! overrides every certificate.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use cohesim_models::Test;
use cohesim_protocols::ir::Promise;
use cohesim_protocols::{Dimension, Protocol, Shape};
use serde::{Deserialize, Serialize};

use super::certificate;
use crate::cache::Cache;
use crate::litmus::stress::StressReport;
use crate::litmus::{LitmusReport, Standard};
use crate::report::{Kind, ShapeReport, Violation};
use crate::settings::Options;

/// A failure of a protocol's own promise. It displays as where it came from and where it is kept.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Refutation {
    command: Option<String>,
    /// `None` if the record is unreadable, as on a full disk. It still refutes the protocol.
    pub violation: Option<Violation>,
    /// What the check that found it had searched, if a check did.
    pub shapes: Vec<ShapeReport>,
    #[serde(skip)]
    file: PathBuf,
}

impl fmt::Display for Refutation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self.file.display();
        let Some(Violation { kind, shape, .. }) = &self.violation else {
            return write!(
                f,
                "a failure is on record in {file}, which cannot be read; delete it to check again"
            );
        };
        match &self.command {
            Some(command) => write!(f, "`{command}`")?,
            None => write!(f, "a check on {shape}")?,
        }
        write!(f, " has found a failure ({kind}), which is kept in {file}")
    }
}

/// The failures in the cache. Each way of recording one passes over those that are no fault of the
/// protocol.
#[derive(Clone, Debug)]
pub struct RefutationLog {
    folder: Option<PathBuf>,
    command: Option<String>,
}

impl RefutationLog {
    /// The log in the cache of these options, for the failures of their command.
    pub fn new(options: &Options) -> Self {
        Self {
            folder: options.cache.clone(),
            command: options.command.clone(),
        }
    }

    /// A failure at the protocol's own values, or at those of one of its `verify` lines.
    pub(crate) fn find(&self, protocol: &Protocol) -> Option<Refutation> {
        let cache = Cache(self.folder.as_ref()?);
        let valuations = protocol.valuations.iter().map(|it| &it.protocol);
        let mut all = [protocol].into_iter().chain(valuations);
        let file = all.find_map(|it| cache.kept(&file_name(it)).last())?;
        let found = serde_json::from_slice(&std::fs::read(&file).unwrap_or_default());
        let found = found.unwrap_or_default();
        Some(Refutation { file, ..found })
    }

    pub(crate) fn record_check(
        &self,
        protocol: &Protocol,
        violation: &Violation,
        shapes: &[ShapeReport],
    ) {
        // A queue of 0 has no limit.
        let room = |shape: &Shape| shape.queue.checked_sub(1).unwrap_or(usize::MAX);
        let (found, mut declared) = (room(&violation.shape), protocol.shapes.iter().map(room));
        let is_claimed = match violation.kind {
            // No promise includes fairness.
            Kind::Starvation => false,
            // A larger shape may yet reach the state.
            Kind::Unreachable => false,
            // A count that is sized for a large system outgrows a small shape.
            Kind::Overflow if protocol.checked_at().is_some() => false,
            Kind::Deadlock | Kind::Livelock | Kind::Spin => {
                found >= declared.min().unwrap_or(usize::MAX)
            }
            // The floor has queues of at least 2.
            Kind::Overflow => protocol.shapes.is_empty() || declared.any(|it| found <= it.max(1)),
            _ => true,
        };
        if is_claimed {
            self.record(protocol, violation.clone(), shapes);
        }
    }

    /// Records a failure of a litmus test that was held to `standard`.
    pub fn record_litmus(
        &self,
        protocol: &Protocol,
        standard: Standard,
        test: &Test,
        report: &LitmusReport,
    ) {
        // A test with properties may break them, or never end, through its own fault.
        let is_owed = !test.has_properties() && is_promised(protocol, standard);
        self.record_first(protocol, is_owed, &report.violations);
    }

    /// Records a failure of random programs.
    pub fn record_stress(&self, protocol: &Protocol, report: &StressReport) {
        let violation = report.violation.clone().map(|violation| Violation {
            test: report.shrunk.as_ref().map(|it| it.test.to_string()),
            ..violation
        });
        self.record_first(
            protocol,
            is_promised(protocol, report.model),
            violation.as_slice(),
        );
    }

    /// Records a failure of a timed run, for which the caller holds the protocol to blame.
    pub fn record_run(&self, protocol: &Protocol, kind: Kind, message: String) {
        let violation = Violation {
            kind,
            message,
            shape: Shape::default(),
            nodes: Vec::new(),
            steps: Vec::new(),
            cycle: None,
            waiting: Vec::new(),
            test: None,
            hint: None,
        };
        self.record(protocol, violation, &[]);
    }

    /// Unless the program `is_owed` its outcomes and its end, only a fault in a handler counts.
    fn record_first(&self, protocol: &Protocol, is_owed: bool, violations: &[Violation]) {
        let counts = |it: &&Violation| {
            is_owed || matches!(it.kind, Kind::Invariant | Kind::Unhandled | Kind::Misuse)
        };
        if let Some(violation) = violations.iter().find(counts) {
            self.record_check(protocol, violation, &[]);
        }
    }

    fn record(&self, protocol: &Protocol, violation: Violation, shapes: &[ShapeReport]) {
        let Some(folder) = &self.folder else { return };
        // The same failure may well occur with other leases, which share the certificate.
        certificate::revoke(protocol, Some(folder));
        let refutation = Refutation {
            command: self.command.clone(),
            violation: Some(violation),
            shapes: shapes.to_vec(),
            file: PathBuf::new(),
        };
        Cache(folder).keep("this failure", &file_name(protocol), &refutation);
    }
}

/// Whether the protocol's promise forbids all that `standard` does.
fn is_promised(protocol: &Protocol, standard: Standard) -> bool {
    protocol.promise == Promise::Sc || standard == Standard::promised_by(protocol)
}

/// An edit of the `verify` lines repairs nothing, so of those only the queues count.
fn file_name(protocol: &Protocol) -> String {
    let mut queues = BTreeSet::from_iter(protocol.shapes.iter().map(|shape| shape.queue));
    queues.extend(queues.is_empty().then_some(0));
    let with_queue = |queue| Shape::default().resized(Dimension::Queue, queue);
    let mut protocol = protocol.clone();
    protocol.valuations.clear();
    protocol.shapes = queues.into_iter().map(with_queue).collect();
    format!("{}.failure.json", certificate::hash(&protocol))
}
