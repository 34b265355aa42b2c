//! What the check said of a protocol.

use cohesim_checker::{Certified, Consistency, Report, Timestamps, Verdict};
use cohesim_protocols::{Protocol, ir::Promise};
use cohesim_timing::Run;
use serde::{Deserialize, Serialize};

use crate::format::UNVERIFIED;

/// What the check said of a protocol.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Standing {
    /// The protocol's name.
    pub name: String,
    /// The memory model that it claims.
    pub promises: String,
    /// How its check ended.
    pub verdict: Finding,
    /// How far its promise is established, if it holds.
    pub consistency: Option<Consistency>,
    /// For which timestamps, if it holds.
    pub timestamps: Option<Timestamps>,
    /// What the check covered, if it holds.
    pub certificate: Option<Certificate>,
}

/// The verdict of a check, or the lack of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Finding {
    /// It is certified.
    Holds,
    /// Its check failed.
    Violated,
    /// Its check was cut short.
    Incomplete,
    /// It was not checked.
    Unverified,
}

/// What a passed check covered. This only tells of the check, and cannot stand in for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Certificate {
    /// Of the lowered protocol, its parameters, the litmus suite and the checker's version.
    pub hash: String,
    /// As on `verify` lines.
    pub shapes: Vec<String>,
    /// How many handlers the protocol has.
    pub handlers: usize,
    /// Those that never fired, each with its file and line.
    pub uncovered: Vec<String>,
}

impl Standing {
    /// Of a protocol that was not checked.
    pub fn unverified(protocol: &Protocol) -> Self {
        Self {
            name: protocol.name.clone(),
            promises: protocol.promise.name().to_owned(),
            verdict: Finding::Unverified,
            consistency: None,
            timestamps: None,
            certificate: None,
        }
    }

    /// Of a protocol that passed.
    pub fn certified(certified: &Certified) -> Self {
        let handlers = &certified.protocol().handlers;
        let idle = (0..handlers.len()).filter(|&id| !certified.covers(id));
        let idle = idle.map(|id| format!("{}: {}", handlers[id].origin, handlers[id].heading));
        Self {
            verdict: Finding::Holds,
            consistency: Some(certified.consistency()),
            timestamps: Some(certified.timestamps()),
            certificate: Some(Certificate {
                hash: certified.hash().to_owned(),
                shapes: certified.shapes().to_vec(),
                handlers: handlers.len(),
                uncovered: idle.collect(),
            }),
            ..Self::unverified(certified.protocol())
        }
    }

    /// Of a protocol whose check failed or was cut short.
    pub(crate) fn refused(protocol: &Protocol, report: &Report) -> Self {
        let verdict = match report.verdict {
            Verdict::Violated => Finding::Violated,
            _ => Finding::Incomplete,
        };
        Self {
            verdict,
            ..Self::unverified(protocol)
        }
    }

    /// Whether a check could have ended so, which one that was read from a file may not.
    pub(crate) fn is_possible(&self) -> bool {
        let Some(promise) = Promise::named(&self.promises) else {
            return false;
        };
        match (self.consistency, self.timestamps, &self.certificate) {
            (None, None, None) => self.verdict != Finding::Holds,
            (Some(consistency), Some(_), Some(certificate)) => {
                self.verdict == Finding::Holds
                    && (consistency != Consistency::Proved || promise == Promise::Sc)
                    && certificate.uncovered.len() <= certificate.handlers
            }
            _ => false,
        }
    }

    /// Whether `run` is marked as a run under this verdict would be.
    pub(crate) fn allows(&self, run: &Run) -> bool {
        match self.verdict {
            Finding::Holds => run.verified,
            Finding::Unverified => !run.verified,
            Finding::Violated | Finding::Incomplete => false,
        }
    }

    pub(crate) fn detail(&self) -> String {
        let promise = &self.promises;
        let consistency = match (self.verdict, self.consistency) {
            (Finding::Unverified, _) => return format!("{UNVERIFIED}: {promise} is only claimed"),
            (Finding::Violated, _) => return "violated: not timed".to_owned(),
            (Finding::Incomplete, _) => return "incomplete: not timed".to_owned(),
            (_, Some(Consistency::Proved)) => format!("holds: {promise} proved"),
            (_, Some(Consistency::Tested)) => format!("holds: {promise} tested"),
            _ => "holds".to_owned(),
        };
        match self.timestamps {
            Some(Timestamps::Bounded) => consistency + ", bounded timestamps",
            Some(Timestamps::Unbounded) => consistency + ", unbounded timestamps",
            _ => consistency,
        }
    }
}
