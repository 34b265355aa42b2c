//! How a run was made, as text: the header of its trace, and the status of its protocol's check.

use std::fmt;

use cohesim_checker::{Consistency, Timestamps};

use crate::check_status::{CheckStatus, CheckVerdict};
use crate::labels::{UNVERIFIED, settings_suffix};
use crate::trace::header::Header;

impl fmt::Display for CheckStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let promise = self.promises.name();
        match (self.verdict, self.consistency) {
            (CheckVerdict::Unverified, _) => write!(f, "{UNVERIFIED}: {promise} is only claimed"),
            (CheckVerdict::Violated, _) => write!(f, "violated: not timed"),
            (CheckVerdict::Incomplete, _) => write!(f, "incomplete: not timed"),
            (CheckVerdict::Holds, Some(Consistency::Proved)) => {
                write!(f, "holds: {promise} proved")
            }
            (CheckVerdict::Holds, Some(Consistency::Tested)) => {
                write!(f, "holds: {promise} tested")
            }
            (CheckVerdict::Holds, _) => write!(f, "holds"),
        }?;
        f.write_str(match self.timestamps {
            Some(Timestamps::Bounded) => ", bounded timestamps",
            Some(Timestamps::Unbounded) => ", unbounded timestamps",
            _ => "",
        })?;
        let is_capped = self.certificate.as_ref().is_some_and(|it| it.capped);
        f.write_str(if is_capped {
            ", operations in flight capped"
        } else {
            ""
        })?;
        // The first proof is for the least GPUs, and a column has no room for the others.
        match self
            .certificate
            .iter()
            .flat_map(|it| &it.caches_proofs)
            .next()
        {
            Some(proof) => write!(f, "; safe on {proof}"),
            None if self.caches.is_some() => f.write_str("; bounded caches"),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, system, protocol) = (&self.workload, &self.system, &self.protocol);
        let audit = if self.audit { ", with --audit" } else { "" };
        writeln!(f, "made by      cohesim {}{audit}", self.cohesim)?;
        writeln!(f, "timing model revision {}", self.model_revision)?;
        let parameters = settings_suffix(&workload.parameters);
        writeln!(f, "workload     {}{parameters}", workload.name)?;
        if let Some(content) = &workload.content {
            writeln!(f, "content      {content}")?;
        }
        writeln!(f, "system       {}", system.name)?;
        let (status, parameters) = (&protocol.status, settings_suffix(&protocol.parameters));
        writeln!(f, "protocol     {}{parameters}", status.name)?;
        writeln!(f, "verdict      {status}")?;
        if let Some(certificate) = &status.certificate {
            writeln!(f, "certificate  {}", certificate.hash)?;
            writeln!(f, "shapes       {}", certificate.shapes.join("; "))?;
            (certificate.caches_proofs.iter())
                .try_for_each(|it| writeln!(f, "safe on      {it}"))?;
            (certificate.searches.iter()).try_for_each(|it| writeln!(f, "search       {it}"))?;
        }
        write!(f, "\n--- the system ---\n{}", system.source)?;
        write!(f, "\n--- the protocol ---\n{}", protocol.source)
    }
}
