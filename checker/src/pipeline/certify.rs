//! Certification: the token that lets the timing model run a protocol.

use cohesim_protocols::ir::{BranchId, Expr, Level, Type, Unary};
use cohesim_protocols::{Dimension, Protocol, Shape};

use super::certificate::Certificate;
use super::check::{self, CheckPlan};
use super::refutation::RefutationLog;
use crate::report::{Caches, CheckError, CheckFailure, Consistency, Report, Timestamps, ViewProof};
use crate::settings::Options;

/// A protocol that has passed a full check. Only this module makes one.
#[derive(Clone, Debug)]
pub struct Certified {
    protocol: Protocol,
    certificate: Certificate,
}

impl Certified {
    fn new(protocol: &Protocol, certificate: Certificate) -> Self {
        let protocol = protocol.clone();
        Self {
            protocol,
            certificate,
        }
    }

    /// The protocol, with the parameters that were checked.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Whether the check took a branch.
    pub fn covers(&self, branch: BranchId) -> bool {
        !self.certificate.untaken.contains(&branch)
    }

    /// How far the promise is established.
    pub fn consistency(&self) -> Consistency {
        self.certificate.consistency
    }

    /// Which timestamps the safety result covers.
    pub fn timestamps(&self) -> Timestamps {
        self.certificate.timestamps
    }

    /// How many caches the safety result and the promise cover.
    pub fn caches(&self) -> Caches {
        self.certificate.caches
    }

    /// The proofs for any number of caches.
    pub fn caches_proofs(&self) -> &[ViewProof] {
        &self.certificate.caches_proofs
    }

    /// The shapes that were checked, as on `verify` lines.
    pub fn shapes(&self) -> &[String] {
        &self.certificate.shapes
    }

    /// The subject and the configuration of each search that the checker chose.
    pub fn searches(&self) -> &[String] {
        &self.certificate.searches
    }

    /// Whether some of those searches had a cap on the operations in flight.
    pub fn is_capped(&self) -> bool {
        self.certificate.is_capped
    }

    /// The protocol with its built-in certificate, unless it has none or that is stale.
    pub fn shipped(protocol: &Protocol) -> Option<Self> {
        Certificate::shipped(protocol).map(|certificate| Self::new(protocol, certificate))
    }

    /// The protocol with its cached or built-in certificate, unless a failure is on record. Nothing is
    /// checked.
    pub fn already(protocol: &Protocol, options: &Options) -> Option<Self> {
        let is_refuted = RefutationLog::new(options).find(protocol).is_some();
        let certificate = Certificate::cached(protocol, options);
        let certificate = certificate.or_else(|| Certificate::shipped(protocol));
        Some(Self::new(protocol, certificate.filter(|_| !is_refuted)?))
    }

    /// The certificate, as a line of the file of built-in ones.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&self.certificate).expect("numbers, texts and lists always encode")
    }

    /// The hash of the lowered protocol, the litmus suite and the checker's version.
    pub fn hash(&self) -> &str {
        &self.certificate.hash
    }
}

/// Why a protocol is not certified.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum CertifyError {
    /// The check could not start.
    #[error(transparent)]
    Check(#[from] CheckError),
    /// A failure is on record, or the check failed, was cut short, or was too small to certify.
    #[error("{0}")]
    Refused(Box<Report>),
}

/// Refuses a protocol whose failure is on record. Otherwise takes its certificate from the cache or
/// from the built-in ones, or else runs the check that earns one.
pub fn certify(protocol: &Protocol, options: &Options) -> Result<Certified, CertifyError> {
    if let Some(refutation) = RefutationLog::new(options).find(protocol) {
        // With no cache, making the report does not record the failure anew.
        let options = Options {
            cache: None,
            ..options.clone()
        };
        let reason = refutation.to_string();
        let failure = match refutation.violation {
            Some(violation) => CheckFailure::Violated(Box::new(violation)),
            None => CheckFailure::Incomplete(reason.clone()),
        };
        let report = CheckPlan::new(protocol, &options)?.abandon(failure);
        return Err(CertifyError::Refused(Box::new(Report {
            reason: Some(reason),
            shapes: refutation.shapes,
            ..report
        })));
    }
    match Certificate::cached(protocol, options).or_else(|| Certificate::shipped(protocol)) {
        Some(certificate) => Ok(Certified::new(protocol, certificate)),
        None => certify_afresh(protocol, options),
    }
}

/// Runs the check that earns a certificate, even if the protocol has one.
pub fn certify_afresh(protocol: &Protocol, options: &Options) -> Result<Certified, CertifyError> {
    let (report, certificate) = check::run(protocol, options)?;
    let certificate = certificate.ok_or_else(|| CertifyError::Refused(Box::new(report)))?;
    Ok(Certified::new(protocol, certificate))
}

/// What might make a check take a branch, going by the branch's condition.
pub fn advice_to_cover(protocol: &Protocol, branch: BranchId) -> String {
    let machine = protocol.branches().nth(branch).map_or(0, |it| it.machine);
    let siblings = match protocol.machines[machine].level {
        Level::Cu => Dimension::Warps,
        Level::Module | Level::Gpu => Dimension::Cus,
        Level::System => Dimension::Gpus,
        Level::Core => Dimension::Cores,
    };
    let parts = (protocol.condition_of(branch)).map_or(Vec::new(), Expr::parts);
    let count = |part: &&Expr| {
        let &&Expr::Const(count, Type::Count) = part else {
            return None;
        };
        usize::try_from((count as i64).unsigned_abs()).ok()
    };
    let is_mask = |it: &&Expr| matches!(it, Expr::Unary(Unary::OpWords | Unary::DataWords, _));
    let one = Shape::default();
    let shape = match parts.iter().filter_map(count).max() {
        Some(count @ Shape::MAX_SIZE..) => {
            return format!(
                "no `verify` line may have more than {} {}, so lower the {count} in its condition",
                Shape::MAX_SIZE,
                siblings.name()
            );
        }
        Some(count @ 2..) => one.resized(siblings, count + 1),
        _ if parts.iter().any(is_mask) => one.resized(siblings, 2).resized(Dimension::Words, 3),
        _ => one.resized(siblings, 2).resized(Dimension::Lines, 3),
    };
    format!("try `verify {shape}`")
}
