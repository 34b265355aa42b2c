//! The status of a protocol's check, as comparisons, shards and traces record it.

use cohesim_checker::{Caches, Certified, Consistency, Timestamps, Verdict, ViewProof};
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
    /// A record of a check that holds may lack this one.
    #[serde(default)]
    pub(crate) caches: Option<Caches>,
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
    /// The hash of the lowered protocol, the litmus suite and the checker's version.
    pub hash: String,
    /// The shapes, spelled as on `verify` lines.
    pub shapes: Vec<String>,
    /// How many handlers the protocol has.
    pub handlers: usize,
    /// How many branches it has, counting the handlers. A record may cover handlers alone.
    #[serde(default)]
    pub branches: Option<usize>,
    /// The subject and the configuration of each search that the checker chose.
    #[serde(default)]
    pub searches: Vec<String>,
    /// Whether some of those had a cap on the operations in flight.
    #[serde(default)]
    pub capped: bool,
    /// The proofs for any number of caches.
    #[serde(default)]
    pub caches_proofs: Vec<ViewProof>,
    /// The branches that were never taken, each with its file and line.
    pub uncovered: Vec<String>,
}

impl CertificateRecord {
    /// The number of branches that `uncovered` is a part of.
    pub fn counted_branches(&self) -> usize {
        self.branches.unwrap_or(self.handlers)
    }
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
            caches: None,
        }
    }

    /// The status of a protocol that passed its check.
    pub fn certified(certified: &Certified) -> Self {
        let protocol = certified.protocol();
        let uncovered = (protocol.branches().enumerate()).filter(|&(id, _)| !certified.covers(id));
        Self {
            verdict: CheckVerdict::Holds,
            consistency: Some(certified.consistency()),
            timestamps: Some(certified.timestamps()),
            caches: Some(certified.caches()),
            certificate: Some(CertificateRecord {
                hash: certified.hash().to_owned(),
                shapes: certified.shapes().to_vec(),
                handlers: protocol.handlers.len(),
                branches: Some(protocol.branch_count()),
                searches: certified.searches().to_vec(),
                capped: certified.is_capped(),
                caches_proofs: certified.caches_proofs().to_vec(),
                uncovered: uncovered.map(|(_, branch)| branch.to_string()).collect(),
            }),
            ..Self::unverified(protocol)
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
            (None, None, None) => self.verdict != CheckVerdict::Holds && self.caches.is_none(),
            (Some(consistency), Some(_), Some(certificate)) => {
                self.verdict == CheckVerdict::Holds
                    && (consistency != Consistency::Proved || self.promises != Promise::None)
                    && (self.caches == Some(Caches::Any)) != certificate.caches_proofs.is_empty()
                    && certificate.uncovered.len() <= certificate.counted_branches()
            }
            _ => false,
        }
    }

    /// Whether a protocol with this status can have made `run`.
    pub(crate) fn agrees_with(&self, run: &Run) -> bool {
        match self.verdict {
            CheckVerdict::Holds => run.verified || run.is_incomplete(),
            CheckVerdict::Unverified => !run.verified && !run.is_incomplete(),
            CheckVerdict::Violated | CheckVerdict::Incomplete => false,
        }
    }
}
