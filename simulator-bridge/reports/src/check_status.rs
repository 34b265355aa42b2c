//! The status of a protocol's check, as comparisons, shards and traces record it.

use cohesim_checker::{Certified, Consistency, Timestamps, Verdict};
use cohesim_protocols::{Protocol, ir::Promise};
use cohesim_timing::Run;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Whether a protocol was checked, and what its check established.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckStatus {
    /// The protocol's name. In a sweep, the values of its own swept parameters follow the name.
    pub name: String,
    #[serde(serialize_with = "write_promise", deserialize_with = "read_promise")]
    pub(crate) promises: Promise,
    pub(crate) verdict: CheckVerdict,
    /// This field and those after it are present exactly if the check holds.
    pub(crate) consistency: Option<Consistency>,
    pub(crate) timestamps: Option<Timestamps>,
    pub(crate) certificate: Option<CertificateRecord>,
}

/// The verdict of a check, or `Unverified` if there was no check.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum CheckVerdict {
    Holds,
    Violated,
    Incomplete,
    Unverified,
}

/// What a passed check covered. The record only describes a certificate, and cannot replace one.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CertificateRecord {
    /// The hash of the lowered protocol, its parameters, the litmus suite and the checker's version.
    pub hash: String,
    /// The shapes, spelled as on `verify` lines.
    pub shapes: Vec<String>,
    /// How many handlers the protocol has.
    pub handlers: usize,
    /// The handlers that never fired, each with its file and line.
    pub uncovered: Vec<String>,
}

fn write_promise<S: Serializer>(promise: &Promise, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(promise.name())
}

fn read_promise<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Promise, D::Error> {
    let name = String::deserialize(deserializer)?;
    let unknown = || de::Error::custom(format_args!("no check gives the promise `{name}`"));
    Promise::named(&name).ok_or_else(unknown)
}

impl CheckStatus {
    /// The status of a protocol that was not checked.
    pub fn unverified(protocol: &Protocol) -> Self {
        Self {
            name: protocol.name.clone(),
            promises: protocol.promise,
            verdict: CheckVerdict::Unverified,
            consistency: None,
            timestamps: None,
            certificate: None,
        }
    }

    /// The status of a protocol that passed its check.
    pub fn certified(certified: &Certified) -> Self {
        let handlers = &certified.protocol().handlers;
        let uncovered = (0..handlers.len()).filter(|&id| !certified.covers(id));
        let describe = |id: usize| format!("{}: {}", handlers[id].origin, handlers[id].heading);
        Self {
            verdict: CheckVerdict::Holds,
            consistency: Some(certified.consistency()),
            timestamps: Some(certified.timestamps()),
            certificate: Some(CertificateRecord {
                hash: certified.hash().to_owned(),
                shapes: certified.shapes().to_vec(),
                handlers: handlers.len(),
                uncovered: uncovered.map(describe).collect(),
            }),
            ..Self::unverified(certified.protocol())
        }
    }

    /// The status of a protocol whose check ended with `verdict`, and gave no certificate.
    pub fn refused(protocol: &Protocol, verdict: Verdict) -> Self {
        let verdict = match verdict {
            Verdict::Violated => CheckVerdict::Violated,
            Verdict::Incomplete | Verdict::Holds => CheckVerdict::Incomplete,
        };
        Self {
            verdict,
            ..Self::unverified(protocol)
        }
    }

    /// Whether a check can end with this status. One that was read from a file may have been edited.
    pub(crate) fn is_possible(&self) -> bool {
        match (self.consistency, self.timestamps, &self.certificate) {
            (None, None, None) => self.verdict != CheckVerdict::Holds,
            (Some(consistency), Some(_), Some(certificate)) => {
                self.verdict == CheckVerdict::Holds
                    && (consistency != Consistency::Proved || self.promises == Promise::Sc)
                    && certificate.uncovered.len() <= certificate.handlers
            }
            _ => false,
        }
    }

    /// Whether a protocol with this status can have made `run`.
    pub(crate) fn agrees_with(&self, run: &Run) -> bool {
        match self.verdict {
            CheckVerdict::Holds => run.verified,
            CheckVerdict::Unverified => !run.verified,
            CheckVerdict::Violated | CheckVerdict::Incomplete => false,
        }
    }
}
