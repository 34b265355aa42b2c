//! The search: single changes, their refinements, and then combinations.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::Ordering;

use cohesim_checker::{Certified, CertifyError, Verdict, certify};
use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Error, Options, System};
use cohesim_workloads::{Workload, divergence};
use rayon::prelude::*;

use crate::changes::{Change, combinations};
use crate::measure::Admitted;
use crate::{Irregularity, Kind, Permutations, Trial, Tuning, survey};

/// What is to be tuned.
#[derive(Clone)]
pub struct Tuner<'a> {
    pub(crate) workload: Workload,
    pub(crate) system: &'a System,
    pub(crate) protocol_path: &'a Path,
    pub(crate) source: &'a Source,
    pub(crate) protocol: &'a Protocol,
    pub(crate) settings: Vec<(String, String)>,
    pub(crate) certified: Option<(&'a Certified, &'a cohesim_checker::Options)>,
}

/// The protocol under each change of a lease, or why it may not be timed.
type Protocols = BTreeMap<Option<(String, String)>, Result<Admitted, String>>;

impl<'a> Tuner<'a> {
    /// The workload, the system and the protocol already have the `settings`, which the search leaves
    /// alone. The protocol comes with its source, and the name or path by which that was opened.
    pub fn unverified(
        workload: &Workload,
        system: &'a System,
        (protocol_path, source, protocol): (&'a Path, &'a Source, &'a Protocol),
        settings: &[(String, String)],
    ) -> Self {
        Self {
            workload: workload.clone(),
            system,
            protocol_path,
            source,
            protocol,
            settings: settings.to_vec(),
            certified: None,
        }
    }

    /// With the protocol's certificate. Each other length of a lease is then checked, under
    /// `options`, before it is timed.
    pub fn certified(
        self,
        certified: &'a Certified,
        options: &'a cohesim_checker::Options,
    ) -> Self {
        let certified = Some((certified, options));
        Self { certified, ..self }
    }

    /// Makes the trials on all cores. Fails only if the original does, or on an interruption.
    pub fn run(&self, options: &Options<'_>) -> Result<Tuning, Error> {
        let (mut tuner, target) = (self.clone(), self.system.target()?);
        let stop = options.interrupted.cloned().unwrap_or_default();
        let mut reduced_size = None;
        if self.settings.iter().all(|setting| setting.0 != "size") {
            reduced_size = survey::reduce(&mut tuner.workload, &target, &stop)?;
        }
        let size = reduced_size.map(|size| ("size".to_owned(), size.to_string()));
        tuner.settings.extend(size);

        let given = match self.certified {
            Some((certified, _)) => Admitted::Certified(certified.clone()),
            None => Admitted::Unverified(self.protocol.clone()),
        };
        // The original goes first and alone, so that bad input is refused at once.
        let run = tuner.time(&mut Change::none(), &given, options)?;
        let census = survey::census(&tuner.workload, &target, &stop, u64::MAX)?;
        let recorded = tuner.workload.recorded_divergence(&stop);
        let recorded = survey::unless_stopped(recorded, &stop)?;
        let irregularity = Irregularity {
            requests: census.requests,
            fewest_requests: census.fewest_requests,
            scatter: census.requests.max(1) as f64 / census.fewest_requests.max(1) as f64,
            divergence: divergence(&run.workload_counts).or(recorded),
        };
        let time = run.nanoseconds;
        let original = tuner.trial(&Change::none(), Ok(run), time);
        let mut protocols = Protocols::from([(None, Ok(given))]);
        let mut make = |changes| tuner.make(changes, &mut protocols, time, options);
        let mut tried = make(tuner.singles())?;
        tried.extend(make(tuner.refinements(&original, &tried))?);
        tried.extend(make(combinations(&tried))?);

        let trials: Vec<_> = tried.into_iter().map(|(_, trial)| trial).collect();
        let candidates = trials.iter().filter(|it| it.kind <= Kind::Combination);
        let faster = |best: &'_ Trial, it: &'_ Trial| {
            it.nanoseconds.is_some() && it.nanoseconds < best.nanoseconds
        };
        let best = candidates.fold(
            &original,
            |best, it| if faster(best, it) { it } else { best },
        );
        Ok(Tuning {
            workload: self.workload.name().to_owned(),
            system: self.system.name().to_owned(),
            protocol: self.protocol.name.clone(),
            reduced_size,
            irregularity,
            best: best.clone(),
            original,
            trials,
        })
    }

    /// How the best trial arranges the workload's jobs and data.
    pub fn permutations(&self, tuning: &Tuning) -> Result<Permutations, Error> {
        let mut settings = tuning.best.settings.clone();
        settings.extend(
            tuning
                .reduced_size
                .map(|size| ("size".to_owned(), size.to_string())),
        );
        let all = self
            .workload_with(&settings)?
            .permutations(&self.system.target()?)?;
        Ok(Permutations::new(&tuning.workload, &tuning.best, all))
    }

    fn lease_of(&self, change: &Change) -> Option<(String, String)> {
        let mut settings = change.settings.iter();
        let lease = settings.find(|it| self.source.parameters().any(|key| key == it.0));
        lease.map(|(key, value)| (key.clone(), value.clone()))
    }

    fn admit(&self, (key, value): &(String, String)) -> Result<Admitted, String> {
        let changed = value
            .parse()
            .ok()
            .and_then(|value| self.protocol_with(key, value));
        let protocol = changed.ok_or("the protocol does not compile with this value")?;
        let Some((_, options)) = self.certified else {
            return Ok(Admitted::Unverified(protocol));
        };
        certify(&protocol, options)
            .map(Admitted::Certified)
            .map_err(|error| match error {
                CertifyError::Refused(report) if report.verdict == Verdict::Violated => {
                    format!(
                        "the protocol fails its check; see `cohesim check` with --set {key}={value}"
                    )
                }
                CertifyError::Refused(_) => "the protocol's check is incomplete".to_owned(),
                error => error.to_string(),
            })
    }

    fn make(
        &self,
        changes: Vec<Change>,
        protocols: &mut Protocols,
        original: f64,
        options: &Options<'_>,
    ) -> Result<Vec<(Change, Trial)>, Error> {
        // A check uses every core itself.
        for lease in changes.iter().filter_map(|change| self.lease_of(change)) {
            protocols
                .entry(Some(lease.clone()))
                .or_insert_with(|| self.admit(&lease));
        }
        let trials = changes.into_par_iter().with_max_len(1).map(|mut change| {
            let result = match &protocols[&self.lease_of(&change)] {
                Ok(protocol) => self.time(&mut change, protocol, options),
                Err(refusal) => Err(Error::Unfit(refusal.clone())),
            };
            if options
                .interrupted
                .is_some_and(|it| it.load(Ordering::Relaxed))
            {
                return Err(Error::Interrupted);
            }
            let trial = self.trial(&change, result, original);
            Ok((change, trial))
        });
        trials.collect()
    }
}
