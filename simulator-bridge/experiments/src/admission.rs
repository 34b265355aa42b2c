//! The two ways in which a protocol is admitted to the timing model.

use cohesim_checker::{Certified, CertifyError, certify};
use cohesim_protocols::Protocol;
use cohesim_reports::check_status::CheckStatus;
use cohesim_timing::{Error, Options, Simulation, System};

/// A protocol that may be timed.
pub enum AdmittedProtocol {
    /// The protocol has passed its check.
    Certified(Box<Certified>),
    /// The protocol was not checked, and every output says so.
    Unverified(Box<Protocol>),
}

impl AdmittedProtocol {
    /// Binds the protocol to a system.
    pub fn on<'a>(&'a self, system: &'a System) -> Result<Simulation<'a>, Error> {
        match self {
            Self::Certified(certified) => Simulation::new(certified, system),
            Self::Unverified(protocol) => Simulation::unverified(protocol, system),
        }
    }

    /// The protocol itself.
    pub fn protocol(&self) -> &Protocol {
        match self {
            Self::Certified(certified) => certified.protocol(),
            Self::Unverified(protocol) => protocol,
        }
    }

    /// Admits the same protocol with other parameters in the same way, which may take a check.
    pub(crate) fn admit_variant(
        &self,
        variant: Protocol,
        options: &Options<'_>,
    ) -> Result<Self, CertifyError> {
        if let Self::Unverified(_) = self {
            return Ok(Self::Unverified(Box::new(variant)));
        }
        let mut checking = cohesim_checker::Options::default();
        checking.interrupted = options.interrupted.cloned().unwrap_or_default();
        Ok(Self::Certified(Box::new(certify(&variant, &checking)?)))
    }

    /// The status of the protocol's check.
    pub fn status(&self) -> CheckStatus {
        match self {
            Self::Certified(certified) => CheckStatus::certified(certified),
            Self::Unverified(protocol) => CheckStatus::unverified(protocol),
        }
    }
}
