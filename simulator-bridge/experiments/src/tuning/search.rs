//! The search, in three rounds: single changes, their refinements, and then combinations.

use std::collections::HashMap;

use cohesim_checker::{CertifyError, Verdict};
use cohesim_reports::error::check_interrupt;
use cohesim_reports::parallel;
use cohesim_reports::results::{Trial, Tuning};
use cohesim_timing::Options;

use super::candidates::{Candidate, combinations, refinements, single_changes};
use super::leases::compile_with;
use super::sizing::{self, SIZE};
use super::trials::TrialRunner;
use crate::admission::AdmittedProtocol;
use crate::error::Error;
use crate::scenario::Scenario;
use crate::settings::{Settings, protocol_key};

/// Makes the trials on all cores. Fails only if the original run does, or on an interruption.
///
/// `settings` are those that `scenario` was opened with, and the search leaves them alone. If
/// `protocol` is certified, each other length of a lease is checked before it is timed.
pub fn tune(
    scenario: &Scenario,
    settings: Settings<'_>,
    protocol: &AdmittedProtocol,
    options: &Options<'_>,
) -> Result<Tuning, Error> {
    let settings = settings.unqualified(&scenario.workload, &scenario.source);
    let settings = Settings(&settings);
    let (mut workload, target) = (scenario.workload.clone(), scenario.system.target()?);
    let reduced_size = match settings.contains(SIZE) {
        true => None,
        false => sizing::shrink(&mut workload, &target, options)?,
    };
    let mut fixed = settings.0.to_vec();
    fixed.extend(reduced_size.map(|size| (SIZE.to_owned(), size.to_string())));
    let fixed = Settings(&fixed);
    let runner = TrialRunner {
        scenario,
        workload,
        fixed,
        seed: options.seed,
        is_certified: matches!(protocol, AdmittedProtocol::Certified(_)),
    };

    // The original goes first and alone, so that bad input is refused at once.
    let run = runner.run(&mut Candidate::original(), protocol, options)?;
    let irregularity = sizing::irregularity(&runner.workload, &target, &run, options)?;
    let original_nanoseconds = run.nanoseconds;
    let original = runner.trial(&Candidate::original(), Ok(run), original_nanoseconds)?;
    let mut search = Search {
        runner,
        protocol,
        with_lease: HashMap::new(),
        original_nanoseconds,
        options,
    };
    let mut tried = search.round(&single_changes(scenario, fixed))?;
    tried.extend(search.round(&refinements(&original, &tried, fixed))?);
    tried.extend(search.round(&combinations(&tried))?);

    let trials = Vec::from_iter(tried.into_iter().map(|(_, trial)| trial));
    let mut best = &original;
    for trial in trials.iter().filter(|it| it.kind.can_be_recommended()) {
        if trial.nanoseconds.is_some() && trial.nanoseconds < best.nanoseconds {
            best = trial;
        }
    }
    Ok(Tuning {
        workload: scenario.workload.name().to_owned(),
        system: scenario.system.name().to_owned(),
        protocol: scenario.compiled.protocol.name.clone(),
        reduced_size,
        irregularity,
        best: best.clone(),
        original,
        trials,
    })
}

/// The name of a lease's parameter, and a value for it.
type Lease = (String, String);

struct Search<'a> {
    runner: TrialRunner<'a>,
    protocol: &'a AdmittedProtocol,
    /// The protocol under each lease that has been tried, or why it may not be timed.
    with_lease: HashMap<Lease, Result<AdmittedProtocol, String>>,
    original_nanoseconds: f64,
    options: &'a Options<'a>,
}

impl Search<'_> {
    fn lease_of(&self, candidate: &Candidate) -> Option<Lease> {
        let mut settings = candidate.settings.clone().into_iter();
        settings.find(|(key, _)| protocol_key(&self.runner.scenario.source, key).is_some())
    }

    fn admit(&self, (key, value): &Lease) -> Result<AdmittedProtocol, String> {
        let protocol = compile_with(&self.runner.scenario.source, self.runner.fixed, key, value);
        let protocol = protocol.ok_or("the protocol does not compile with this value")?;
        match self.protocol.admit_variant(protocol, self.options) {
            Ok(admitted) => Ok(admitted),
            Err(CertifyError::Refused(report)) if report.verdict == Verdict::Violated => {
                Err(format!(
                    "the protocol fails its check; see `cohesim check` with --set {key}={value}"
                ))
            }
            Err(CertifyError::Refused(_)) => Err("the protocol's check is incomplete".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    fn round(&mut self, candidates: &[Candidate]) -> Result<Vec<(Candidate, Trial)>, Error> {
        // The checks are made one after another, since each uses every core.
        for candidate in candidates {
            let lease = self.lease_of(candidate);
            if let Some(lease) = lease.filter(|it| !self.with_lease.contains_key(it)) {
                let admission = self.admit(&lease);
                self.with_lease.insert(lease, admission);
            }
        }
        parallel::try_map(candidates, |candidate| {
            let (mut candidate, lease) = (candidate.clone(), self.lease_of(candidate));
            let outcome = match lease.map_or(Ok(self.protocol), |it| self.with_lease[&it].as_ref())
            {
                Ok(protocol) => self.runner.run(&mut candidate, protocol, self.options),
                Err(refusal) => Err(Error::Invalid(refusal.clone())),
            };
            check_interrupt(self.options)?;
            let trial = (self.runner).trial(&candidate, outcome, self.original_nanoseconds)?;
            Ok((candidate, trial))
        })
    }
}
