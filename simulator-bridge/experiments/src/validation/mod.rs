//! Validation: a system, timed beside measurements of the hardware or the simulator that it models.

mod accel_sim;
mod import;
mod measurements;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use cohesim_reports::parallel;
use cohesim_reports::results::{Deviation, TimeUnit, Validation, ValidationGroup, ValidationRow};
use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;
use itertools::Itertools;
use tempfile::NamedTempFile;

use crate::error::Error;
use measurements::Measurement;
pub use measurements::Measurements;

/// The group of a row that names none.
const DEFAULT_GROUP: &str = "all";

/// Where the timing model gets a measurement's kernel from.
#[derive(Clone, Copy, PartialEq)]
enum KernelSource {
    Generator,
    AccelSimTrace,
}

impl Measurements {
    /// How many rows there are to time.
    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    /// Times every row, on all cores, and counts those that have `finished`.
    pub fn validate(
        &self,
        simulation: &Simulation<'_>,
        finished: &AtomicUsize,
        options: &Options<'_>,
    ) -> Result<Validation, Error> {
        // A setting that the system lacks is refused before any row has taken time.
        for row in &self.rows {
            let (_, settings) = row.scenario(row.less.as_deref().unwrap_or_default())?;
            let refused = |error| Error::Invalid(format!("the row `{}`: {error}", row.run));
            simulation.system().with(settings).map_err(refused)?;
        }
        let rows = parallel::try_map(&self.rows, |row| {
            let start = Instant::now();
            let result = row.validate(simulation, options)?;
            tracing::info!("timed `{}` in {:.1?}", row.run, start.elapsed());
            finished.fetch_add(1, Ordering::Relaxed);
            Ok::<_, Error>(result)
        })?;
        let groups = self.groups(&rows);
        let is_within =
            |error: Option<f64>, target: Option<f64>| target.is_none() || error <= target;
        let meets_targets = |group: &ValidationGroup| {
            group.mean_error <= group.target
                && is_within(Some(group.worst_error), group.worst_target)
        };
        let mean = |deviation: fn(&ValidationRow) -> Option<Deviation>| {
            let errors = Vec::from_iter(rows.iter().filter_map(deviation).map(|it| it.error.abs()));
            (!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64)
        };
        let (mean_error, mean_traced_error) = (mean(|it| Some(it.time)), mean(|it| it.traced_time));
        let uncalibrated = mean(|row| row.calibrates.is_none().then_some(row.time));
        let requests = rows.iter().filter_map(|row| row.requests);
        let worst_request_error = requests.map(|it| it.error.abs()).reduce(f64::max);
        Ok(Validation {
            system: simulation.system().name().to_owned(),
            peer: self.peer.clone(),
            passed: groups.iter().all(meets_targets)
                && mean_traced_error <= Some(self.target)
                && is_within(worst_request_error, self.request_target),
            target: self.target,
            worst_target: self.worst_target,
            mean_error: mean_error.unwrap_or(0.0),
            mean_uncalibrated_error: uncalibrated.unwrap_or(0.0),
            mean_traced_error,
            request_target: self.request_target,
            worst_request_error,
            groups,
            rows,
        })
    }

    /// The errors of each group's rows that set no parameter, in the order of the groups' first rows.
    fn groups(&self, rows: &[ValidationRow]) -> Vec<ValidationGroup> {
        let uncalibrated = || rows.iter().filter(|row| row.calibrates.is_none());
        let group = |name: &String| {
            let members = uncalibrated().filter(|row| row.group == *name);
            let errors = Vec::from_iter(members.map(|row| row.time.error.abs()));
            let own_target = self.group_targets.get(name).copied();
            ValidationGroup {
                name: name.clone(),
                target: own_target.unwrap_or(self.target),
                worst_target: self.worst_target.filter(|_| own_target.is_none()),
                rows: errors.len(),
                mean_error: errors.iter().sum::<f64>() / errors.len() as f64,
                worst_error: errors.into_iter().fold(0.0, f64::max),
            }
        };
        uncalibrated()
            .map(|row| &row.group)
            .unique()
            .map(group)
            .collect()
    }
}

/// A measured copy is the whole run, while a measured kernel leaves the copies out.
fn measured_nanoseconds(run: &Run) -> f64 {
    match run.kernels {
        0 => run.nanoseconds,
        _ => run.kernel_nanoseconds,
    }
}

impl Measurement {
    fn validate(
        &self,
        simulation: &Simulation<'_>,
        options: &Options<'_>,
    ) -> Result<ValidationRow, Error> {
        let mut sources = vec![KernelSource::Generator];
        sources.extend((self.traced == Some(true)).then_some(KernelSource::AccelSimTrace));
        let results = parallel::try_map(&sources, |&source| {
            let run = self.simulate("", source, simulation, options)?;
            let mut nanoseconds = measured_nanoseconds(&run);
            if let Some(less) = &self.less {
                nanoseconds -=
                    measured_nanoseconds(&self.simulate(less, source, simulation, options)?);
            }
            let cycles = nanoseconds * simulation.system().gigahertz();
            let time = match self.cycles {
                Some(measured) => Deviation::new(measured, cycles / self.steps.unwrap_or(1) as f64),
                None => Deviation::new(self.us.unwrap_or_default(), nanoseconds / 1e3),
            };
            Ok::<_, Error>((time, run.requests as f64))
        })?;
        let (time, requests) = results[0];
        Ok(ValidationRow {
            run: self.run.clone(),
            group: self.group.as_deref().unwrap_or(DEFAULT_GROUP).to_owned(),
            unit: self
                .cycles
                .map_or(TimeUnit::Microseconds, |_| TimeUnit::Cycles),
            calibrates: self.calibrates.clone(),
            time,
            traced_time: results.get(1).map(|&(time, _)| time),
            requests: (self.requests).map(|measured| Deviation::new(measured as f64, requests)),
        })
    }

    fn simulate(
        &self,
        more_settings: &str,
        source: KernelSource,
        simulation: &Simulation<'_>,
        options: &Options<'_>,
    ) -> Result<Run, Error> {
        let (mut workload, others) = self.scenario(more_settings)?;
        let system = simulation.system().with(others)?;
        let trace = (source == KernelSource::AccelSimTrace).then(NamedTempFile::new);
        let trace = trace.transpose().map_err(Error::unwritable)?;
        if let Some(file) = &trace {
            accel_sim::write(&workload, &system.target()?, file.as_file(), options)?;
            workload = Workload::find(&file.path().to_string_lossy())?;
        }
        Ok(simulation.on(&system)?.run(&workload, options)?)
    }
}
