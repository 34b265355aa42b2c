//! Validation: built-in systems timed beside measurements of what they model.

mod accel_sim;
mod table;

use cohesim_specs::MEASUREMENTS;
use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Error;

/// What was measured of one system.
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
    /// A workload, and then `key=value` for it and for the system.
    run: String,
    us: Option<f64>,
    cycles: Option<f64>,
    loads: Option<f64>,
    less: Option<String>,
    requests: Option<u64>,
    #[serde(default)]
    traced: bool,
    calibrates: Option<String>,
}

/// How near one system comes. Errors are shares of the measured value.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Validation {
    /// Its name.
    pub system: String,
    /// What was measured.
    pub peer: String,
    /// Whether every target is met.
    pub passed: bool,
    /// The most that `mean_error` and `mean_traced_error` may be.
    pub target: f64,
    /// The mean magnitude of the errors in time.
    pub mean_error: f64,
    /// The same without the rows that set a parameter.
    pub mean_uncalibrated_error: f64,
    /// The same as `mean_error`, of the rows that were also read from a trace.
    pub mean_traced_error: Option<f64>,
    /// The most that `worst_request_error` may be.
    pub request_target: Option<f64>,
    /// The largest magnitude of an error in requests.
    pub worst_request_error: Option<f64>,
    /// One for each measurement.
    pub rows: Vec<ValidationRow>,
}

/// One measurement, and the model's figure for it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct ValidationRow {
    /// The workload and its settings.
    pub run: String,
    /// `us` for a whole run, or `cycles` for one load.
    pub unit: &'static str,
    /// The key of the system file that was set from this row.
    pub calibrates: Option<String>,
    /// The time of the generated workload.
    pub time: Figure,
    /// The time of the same kernel, read from an Accel-Sim trace.
    pub traced_time: Option<Figure>,
    /// Line requests at the L1s.
    pub requests: Option<Figure>,
}

/// A value, as measured and as simulated.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Figure {
    /// By the peer.
    pub measured: f64,
    /// By cohesim.
    pub simulated: f64,
    /// Above zero if the simulated value is the larger.
    pub error: f64,
}

impl Figure {
    fn new(measured: f64, simulated: f64) -> Self {
        Self {
            measured,
            simulated,
            error: simulated / measured - 1.0,
        }
    }
}

impl Measurements {
    /// The systems that have any.
    pub fn systems() -> impl Iterator<Item = &'static str> {
        MEASUREMENTS.iter().map(|(name, _)| name)
    }

    /// Those of a built-in system.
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
        let rows = self
            .rows
            .par_iter()
            .with_max_len(1)
            .map(|row| row.simulate(simulation, options));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        let mean_error = mean(rows.iter().map(|row| row.time));
        let uncalibrated = rows.iter().filter(|row| row.calibrates.is_none());
        let mean_traced_error = mean(rows.iter().filter_map(|row| row.traced_time));
        let requests = rows.iter().filter_map(|row| row.requests);
        let worst_request_error = requests.map(|it| it.error.abs()).reduce(f64::max);
        Ok(Validation {
            system: simulation.system().name().to_owned(),
            peer: self.peer.clone(),
            passed: [mean_error, mean_traced_error]
                .iter()
                .all(|&it| it <= Some(self.target))
                && worst_request_error <= self.request_target,
            target: self.target,
            mean_error: mean_error.unwrap_or(0.0),
            mean_uncalibrated_error: mean(uncalibrated.map(|row| row.time)).unwrap_or(0.0),
            mean_traced_error,
            request_target: self.request_target,
            worst_request_error,
            rows,
        })
    }
}

fn mean(figures: impl Iterator<Item = Figure>) -> Option<f64> {
    let errors: Vec<_> = figures.map(|it| it.error.abs()).collect();
    (!errors.is_empty()).then(|| errors.iter().sum::<f64>() / errors.len() as f64)
}

impl Measurement {
    fn simulate(
        &self,
        simulation: &Simulation<'_>,
        options: &Options<'_>,
    ) -> Result<ValidationRow, Error> {
        let measure = |traced| -> Result<(Figure, u64), Error> {
            // A measured copy is the whole run, and a measured kernel leaves the copies out.
            let time = |run: &Run| {
                if run.kernels == 0 {
                    run.nanoseconds
                } else {
                    run.kernel_nanoseconds
                }
            };
            let run = self.run("", traced, simulation, options)?;
            let less = self
                .less
                .as_ref()
                .map(|less| self.run(less, traced, simulation, options));
            let nanoseconds = time(&run) - less.transpose()?.as_ref().map_or(0.0, time);
            let cycles = nanoseconds * simulation.system().gigahertz();
            let figure = match self.cycles {
                Some(measured) => Figure::new(measured, cycles / self.loads.unwrap_or(1.0)),
                None => Figure::new(self.us.unwrap_or_default(), nanoseconds / 1e3),
            };
            Ok((figure, run.requests))
        };
        let (generated, traced) =
            rayon::join(|| measure(false), || self.traced.then(|| measure(true)));
        let (time, requests) = generated?;
        Ok(ValidationRow {
            run: self.run.clone(),
            unit: if self.cycles.is_some() {
                "cycles"
            } else {
                "us"
            },
            calibrates: self.calibrates.clone(),
            time,
            traced_time: traced.transpose()?.map(|it| it.0),
            requests: self
                .requests
                .map(|measured| Figure::new(measured as f64, requests as f64)),
        })
    }

    fn run(
        &self,
        more: &str,
        traced: bool,
        simulation: &Simulation<'_>,
        options: &Options<'_>,
    ) -> Result<Run, Error> {
        let mut words = self.run.split_whitespace().chain(more.split_whitespace());
        let mut workload = Workload::find(words.next().unwrap_or_default())?;
        let settings = words.filter_map(|word| word.split_once('='));
        let (own, others): (Vec<_>, Vec<_>) = settings.partition(|(key, _)| workload.takes(key));
        for (key, value) in own {
            workload.set(key, value)?;
        }
        let system = simulation
            .system()
            .with(others)
            .map_err(|error| Error::Unfit(error.to_string()))?;
        let trace = traced
            .then(tempfile::NamedTempFile::new)
            .transpose()
            .map_err(Error::Unwritable)?;
        if let Some(file) = &trace {
            accel_sim::write(&workload, &system.target()?, file.as_file(), options)?;
            workload = Workload::find(&file.path().to_string_lossy())?;
        }
        Ok(simulation.on(&system)?.run(&workload, options)?)
    }
}
