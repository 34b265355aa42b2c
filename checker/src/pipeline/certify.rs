//! Certification: the token that lets the timing model run a protocol.

use cohesim_protocols::Protocol;
use cohesim_protocols::ir::HandlerId;

use super::certificate::Certificate;
use super::check;
use crate::report::{CheckError, Consistency, Report, Timestamps};
use crate::settings::Options;

/// A protocol that has passed a full check. Only [`certify`] makes one.
#[derive(Clone, Debug)]
pub struct Certified {
    protocol: Protocol,
    certificate: Certificate,
}

impl Certified {
    /// The protocol, with the parameters that were checked.
    pub fn protocol(&self) -> &Protocol {
        &self.protocol
    }

    /// Whether a handler fired in the check.
    pub fn covers(&self, handler: HandlerId) -> bool {
        self.certificate.covered.get(handler) == Some(&true)
    }

    /// How far the promise is established.
    pub fn consistency(&self) -> Consistency {
        self.certificate.consistency
    }

    /// Which timestamps the safety result covers.
    pub fn timestamps(&self) -> Timestamps {
        self.certificate.timestamps
    }

    /// The shapes that were checked, as on `verify` lines.
    pub fn shapes(&self) -> &[String] {
        &self.certificate.shapes
    }

    /// The hash of the lowered protocol, its parameters, the litmus suite and the checker's version.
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
    /// The check failed, was cut short, or was too small to certify.
    #[error("{0}")]
    Refused(Box<Report>),
}

/// Takes the protocol's certificate from the cache, or else runs the check that earns one.
pub fn certify(protocol: &Protocol, options: &Options) -> Result<Certified, CertifyError> {
    let certificate = match Certificate::cached(protocol, options) {
        Some(certificate) => certificate,
        None => {
            let (report, certificate) = check::run(protocol, options)?;
            certificate.ok_or_else(|| CertifyError::Refused(Box::new(report)))?
        }
    };
    Ok(Certified {
        protocol: protocol.clone(),
        certificate,
    })
}
