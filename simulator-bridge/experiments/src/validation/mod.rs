//! Validation: built-in systems, timed beside measurements of the hardware or the simulator that they
//! model.

mod accel_sim;

use cohesim_reports::parallel;
use cohesim_reports::results::{Deviation, TimeUnit, Validation, ValidationRow};
use cohesim_specs::MEASUREMENTS;
use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;
use serde::Deserialize;
use tempfile::NamedTempFile;

use crate::error::Error;

/// The measurements of one system, and the targets for its errors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Measurements {
    peer: String,
    target: f64,
    request_target: Option<f64>,
    rows: Vec<Measurement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Measurement {
    /// The name of a workload, followed by `key=value` settings for it and for the system.
    run: String,
    /// The measured time of the whole run. A row has either this or `cycles`.
    us: Option<f64>,
    /// The measured time of one load.
    cycles: Option<f64>,
    /// The number of loads over which the simulated time is spread.
    loads: Option<f64>,
    /// More settings, for a shorter run whose time is subtracted to cancel the fixed costs.
    less: Option<String>,
    requests: Option<u64>,
    /// Whether the kernel is timed once more, from an Accel-Sim trace of it.
    #[serde(default)]
    traced: bool,
    calibrates: Option<String>,
}

/// Where the timing model gets a measurement's kernel from.
#[derive(Clone, Copy, PartialEq)]
enum KernelSource {
    Generator,
    AccelSimTrace,
}

impl Measurements {
    /// The names of the systems that have measurements.
    pub fn systems() -> impl Iterator<Item = &'static str> {
        MEASUREMENTS.iter().map(|(name, _)| name)
    }

    /// The measurements of a built-in system.
    pub fn of(system: &str) -> Option<Self> {
        Some(toml::from_str(MEASUREMENTS.get(system)?).expect("a test reads every built-in file"))
    }

    /// Keeps the rows whose workload and settings contain `text`. Gives whether any is left.
    pub fn keep_only(&mut self, text: &str) -> bool {
        self.rows.retain(|row| row.run.contains(text));
        !self.rows.is_empty()
    }

    /// Times every row, on all cores.
    pub fn validate(
        &self,
        simulation: &Simulation<'_>,
        options: &Options<'_>,
    ) -> Result<Validation, Error> {
        let rows = parallel::try_map(&self.rows, |row| row.validate(simulation, options))?;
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
            passed: mean_error <= Some(self.target)
                && mean_traced_error <= Some(self.target)
                && worst_request_error <= self.request_target,
            target: self.target,
            mean_error: mean_error.unwrap_or(0.0),
            mean_uncalibrated_error: uncalibrated.unwrap_or(0.0),
            mean_traced_error,
            request_target: self.request_target,
            worst_request_error,
            rows,
        })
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
        sources.extend(self.traced.then_some(KernelSource::AccelSimTrace));
        let results = parallel::try_map(&sources, |&source| {
            let run = self.simulate("", source, simulation, options)?;
            let mut nanoseconds = measured_nanoseconds(&run);
            if let Some(less) = &self.less {
                nanoseconds -=
                    measured_nanoseconds(&self.simulate(less, source, simulation, options)?);
            }
            let cycles = nanoseconds * simulation.system().gigahertz();
            let time = match self.cycles {
                Some(measured) => Deviation::new(measured, cycles / self.loads.unwrap_or(1.0)),
                None => Deviation::new(self.us.unwrap_or_default(), nanoseconds / 1e3),
            };
            Ok::<_, Error>((time, run.requests as f64))
        })?;
        let (time, requests) = results[0];
        Ok(ValidationRow {
            run: self.run.clone(),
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
        let mut words = (self.run.split_whitespace()).chain(more_settings.split_whitespace());
        let mut workload = Workload::find(words.next().unwrap_or_default())?;
        let settings = words.filter_map(|word| word.split_once('='));
        let (own, others): (Vec<_>, Vec<_>) = settings.partition(|(key, _)| workload.takes(key));
        for (key, value) in own {
            workload.set(key, value)?;
        }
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
