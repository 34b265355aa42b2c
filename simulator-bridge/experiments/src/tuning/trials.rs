//! Timing one candidate.

use std::io;

use cohesim_reports::results::{Trial, TrialKind};
use cohesim_reports::statistics::ratio;
use cohesim_timing::{Completed, Observer, Options, Run, System};
use cohesim_workloads::{Buffer, Overlap, Workload};

use super::candidates::Candidate;
use crate::admission::AdmittedProtocol;
use crate::error::Error;
use crate::scenario::Scenario;
use crate::settings::{Settings, has_key};

/// The system on which a variant that needs unified memory runs, if the user's system has none.
const UNIFIED_MEMORY_SYSTEM: &str = "um";

/// What all the trials of one search share.
pub struct TrialRunner<'a> {
    pub scenario: &'a Scenario,
    /// The scenario's workload, which may have been shrunk.
    pub workload: Workload,
    /// The user's settings, and the size if the workload was shrunk.
    pub fixed: Settings<'a>,
    pub seed: u64,
    pub is_certified: bool,
}

impl TrialRunner<'_> {
    /// The fixed settings, followed by the candidate's.
    fn settings(&self, candidate: &Candidate) -> Vec<(String, String)> {
        (self
            .fixed
            .0
            .iter()
            .cloned()
            .chain(candidate.settings.clone()))
        .collect()
    }

    /// The system that the candidate runs on, before its settings are applied.
    fn base_system(&self, candidate: &Candidate) -> Result<System, Error> {
        Ok(match candidate.kind {
            TrialKind::Comparison => System::open(UNIFIED_MEMORY_SYSTEM)?,
            _ => self.scenario.system.clone(),
        })
    }

    /// A pipelined candidate gains the setting with which `sim` makes the same decisions.
    pub fn run(
        &self,
        candidate: &mut Candidate,
        protocol: &AdmittedProtocol,
        options: &Options<'_>,
    ) -> Result<Run, Error> {
        let system = self.base_system(candidate)?;
        let system = Settings(&self.settings(candidate)).apply_to_system(&system)?;
        let own = Vec::from_iter(candidate.settings.clone());
        let workload = Settings(&own).apply_to_workload(&self.workload)?;
        let simulation = protocol.on(&system)?;
        if !candidate.is_pipelined {
            return Ok(simulation.run(&workload, options)?);
        }
        let mut timer = LaunchTimer {
            overlap: Overlap::default(),
            gigahertz: system.gigahertz(),
            start: 0,
        };
        let run = simulation.observe(&workload.overlapped(&timer.overlap), options, &mut timer)?;
        (candidate.settings).insert(Overlap::KEY.to_owned(), timer.overlap.value());
        Ok(run)
    }

    /// Describes the outcome of a candidate's run, beside the original's time.
    pub fn trial(
        &self,
        candidate: &Candidate,
        outcome: Result<Run, Error>,
        original_nanoseconds: f64,
    ) -> Result<Trial, Error> {
        let nanoseconds = outcome.as_ref().ok().map(|run| run.nanoseconds);
        Ok(Trial {
            name: candidate.name.clone(),
            kind: candidate.kind,
            settings: candidate.settings.clone(),
            arguments: self.sim_arguments(candidate)?,
            nanoseconds,
            speedup: nanoseconds.map(|time| ratio(original_nanoseconds, time)),
            failure: outcome.as_ref().err().map(Error::to_string),
            violated: matches!(&outcome, Err(Error::Run(error)) if error.is_violation()),
            run: outcome.ok(),
        })
    }

    /// The arguments of `cohesim` that repeat the candidate's run.
    fn sim_arguments(&self, candidate: &Candidate) -> Result<Vec<String>, Error> {
        let (system, protocol) = (self.base_system(candidate)?, &self.scenario.protocol_path);
        let words = ["sim", self.workload.name(), "--system", system.name()];
        let mut arguments = Vec::from(words.map(str::to_owned));
        if protocol != system.default_protocol() {
            arguments.extend(["--protocol".to_owned(), protocol.display().to_string()]);
        }
        arguments.extend((!self.is_certified).then(|| "--unverified".to_owned()));
        if self.seed != 0 {
            arguments.extend(["--seed".to_owned(), self.seed.to_string()]);
        }
        for (key, value) in self.settings(candidate) {
            // The user's system may have keys that the system of this trial would refuse.
            if has_key(&system, &key) || !has_key(&self.scenario.system, &key) {
                arguments.extend(["--set".to_owned(), format!("{key}={value}")]);
            }
        }
        Ok(arguments)
    }
}

/// The observer that tells a pipelined workload how long each launch took.
struct LaunchTimer {
    overlap: Overlap,
    gigahertz: f64,
    /// The cycle at which the current launch began.
    start: u64,
}

impl Observer for LaunchTimer {
    fn buffer(&mut self, _: &Buffer) -> io::Result<()> {
        Ok(())
    }

    fn kernel_began(&mut self, _: &str, cycle: u64) -> io::Result<()> {
        self.start = cycle;
        Ok(())
    }

    fn requests(&mut self, _: &[Completed]) -> io::Result<()> {
        Ok(())
    }

    fn kernel_ended(&mut self, cycle: u64) -> io::Result<()> {
        let nanoseconds = (cycle - self.start) as f64 / self.gigahertz;
        self.overlap.launch_ended(nanoseconds as u64);
        Ok(())
    }
}
