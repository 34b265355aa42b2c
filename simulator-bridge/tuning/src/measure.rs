//! Timing one change.

use std::io;

use cohesim_checker::Certified;
use cohesim_protocols::Protocol;
use cohesim_timing::{Completed, Error, Observer, Options, Run, Simulation, System};
use cohesim_workloads::{Buffer, Overlap, Workload};

use crate::changes::Change;
use crate::{Kind, Trial, Tuner};

/// Where a variant that needs unified memory runs, if the user's system has none.
const PAGED_SYSTEM: &str = "um";

/// A protocol that may be timed.
pub(crate) enum Admitted {
    Certified(Certified),
    Unverified(Protocol),
}

/// Tells a pipelined host how long each launch took.
struct Stopwatch {
    overlap: Overlap,
    gigahertz: f64,
    began: u64,
}

impl Observer for Stopwatch {
    fn buffer(&mut self, _: &Buffer) -> io::Result<()> {
        Ok(())
    }

    fn kernel_began(&mut self, _: &str, cycle: u64) -> io::Result<()> {
        self.began = cycle;
        Ok(())
    }

    fn requests(&mut self, _: &[Completed]) -> io::Result<()> {
        Ok(())
    }

    fn kernel_ended(&mut self, cycle: u64) -> io::Result<()> {
        let nanoseconds = (cycle - self.began) as f64 / self.gigahertz;
        self.overlap.launch_ended(nanoseconds as u64);
        Ok(())
    }
}

impl Tuner<'_> {
    /// The user's settings, and then those of a change.
    fn settings_with<'s>(&'s self, change: &'s Change) -> impl Iterator<Item = (&'s str, &'s str)> {
        let all = self
            .settings
            .iter()
            .map(|(key, value)| (key, value))
            .chain(&change.settings);
        all.map(|(key, value)| (key.as_str(), value.as_str()))
    }

    pub(crate) fn workload_with<'s>(
        &self,
        settings: impl IntoIterator<Item = (&'s String, &'s String)>,
    ) -> Result<Workload, Error> {
        let mut workload = self.workload.clone();
        for (key, value) in settings.into_iter().filter(|it| self.workload.takes(it.0)) {
            workload.set(key, value)?;
        }
        Ok(workload)
    }

    fn system_with(&self, change: &Change) -> Result<System, Error> {
        let system = match change.kind {
            Kind::Comparison => System::open(PAGED_SYSTEM),
            _ => Ok(self.system.clone()),
        };
        let changed = system.and_then(|system| {
            let own = self
                .settings_with(change)
                .filter(|it| system.keys().any(|key| key == it.0));
            system.with(own)
        });
        changed.map_err(|error| Error::Unfit(error.to_string()))
    }

    /// A pipelined change gains the setting with which `sim` makes the same decisions.
    pub(crate) fn time(
        &self,
        change: &mut Change,
        protocol: &Admitted,
        options: &Options<'_>,
    ) -> Result<Run, Error> {
        let (system, workload) = (
            self.system_with(change)?,
            self.workload_with(&change.settings)?,
        );
        let simulation = match protocol {
            Admitted::Certified(certified) => Simulation::new(certified, &system)?,
            Admitted::Unverified(protocol) => Simulation::unverified(protocol, &system)?,
        };
        if !change.pipelined {
            return simulation.run(&workload, options);
        }
        let mut watch = Stopwatch {
            overlap: Overlap::default(),
            gigahertz: system.gigahertz(),
            began: 0,
        };
        let run = simulation.observe(&workload.overlapped(&watch.overlap), options, &mut watch)?;
        change
            .settings
            .insert(Overlap::KEY.to_owned(), watch.overlap.value());
        Ok(run)
    }

    /// `original` is the time to beat.
    pub(crate) fn trial(
        &self,
        change: &Change,
        result: Result<Run, Error>,
        original: f64,
    ) -> Trial {
        let nanoseconds = result.as_ref().ok().map(|run| run.nanoseconds);
        Trial {
            name: change.name.clone(),
            kind: change.kind,
            settings: change.settings.clone(),
            arguments: self.arguments(change),
            nanoseconds,
            speedup: nanoseconds.map(|time| {
                if time == original {
                    1.0
                } else {
                    original / time
                }
            }),
            failure: result.as_ref().err().map(Error::to_string),
            violated: result.as_ref().is_err_and(Error::is_violation),
            run: result.ok(),
        }
    }

    fn arguments(&self, change: &Change) -> Vec<String> {
        let paged = System::open(PAGED_SYSTEM)
            .ok()
            .filter(|_| change.kind == Kind::Comparison);
        let system = paged.as_ref().unwrap_or(self.system);
        let mut words = vec!["sim", self.workload.name(), "--system", system.name()];
        let protocol = self.protocol_path.to_string_lossy();
        if self.protocol_path != system.default_protocol() {
            words.extend(["--protocol", &protocol]);
        }
        words.extend(self.certified.is_none().then_some("--unverified"));
        let mut arguments: Vec<_> = words.into_iter().map(str::to_owned).collect();
        let lacks =
            |key| self.system.keys().any(|it| it == key) && system.keys().all(|it| it != key);
        for (key, value) in self.settings_with(change).filter(|it| !lacks(it.0)) {
            arguments.extend(["--set".to_owned(), format!("{key}={value}")]);
        }
        arguments
    }
}
