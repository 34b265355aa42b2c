//! One run of a plan: tuned if that is asked for, and made under as many seeds as its noise needs.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use cohesim_protocols::Source;
use cohesim_reports::labels::SweepPoint;
use cohesim_reports::noise::median_of;
use cohesim_reports::parallel;
use cohesim_reports::results::Failure;
use cohesim_reports::trace::reader::Trace;
use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;
use itertools::Itertools;

use crate::admission::AdmittedProtocol;
use crate::error::Error;
use crate::finished::Outcome;
use crate::record::{protocol_record, record};
use crate::settings::Settings;
use crate::tuning::protocol::tune_protocol;

/// Five runs are the fewest whose range holds their true median nine times in ten.
const DEFAULT_SEEDS: u32 = 5;

/// How each run of a comparison is made.
#[derive(Clone, Copy, Default)]
pub struct Method {
    /// How many seeds to run, counting up from that of the options. By default there are several for a
    /// workload that acts on values, and one for any other.
    pub seeds: Option<u32>,
    /// Whether each protocol gets its best leases for each workload.
    pub is_tuned: bool,
    /// Whether a run may take branches that no certificate covers, and still count as complete.
    pub allows_unverified: bool,
}

/// A protocol on a system, at one point of a sweep.
pub(crate) struct Configuration<'a> {
    pub simulation: Simulation<'a>,
    pub source: &'a Source,
    pub protocol: &'a AdmittedProtocol,
    pub point: &'a SweepPoint,
    /// What is set and what is swept.
    pub settings: Settings<'a>,
    /// Every configuration has the same workloads in the same order, but with its own point's values.
    pub workloads: &'a [Workload],
}

/// One run that is to be made.
pub(crate) struct Job<'a> {
    /// The job's position in the whole plan.
    pub number: usize,
    pub workload_number: usize,
    pub configuration: &'a Configuration<'a>,
    pub method: Method,
}

impl Job<'_> {
    pub fn workload(&self) -> &Workload {
        &self.configuration.workloads[self.workload_number]
    }

    /// Makes the run, and records it if there is a folder for its trace. A violation is a result of the
    /// comparison, and any other error ends that.
    pub fn outcome(
        &self,
        trace_folder: Option<&Path>,
        options: &Options<'_>,
    ) -> Result<(Outcome, Option<Trace>), Error> {
        let point = self.configuration.point;
        match self.tuned_run(trace_folder, options) {
            Ok((mut run, path)) => {
                run.sweep.clone_from(point);
                let trace = path.map(|it| Trace::open(&it, options)).transpose()?;
                Ok((Ok((self.workload_number, run)), trace))
            }
            Err(Error::Violated(mut failure)) => {
                failure.sweep.clone_from(point);
                Ok((Err(*failure), None))
            }
            Err(error) => Err(error),
        }
    }

    fn tuned_run(
        &self,
        trace_folder: Option<&Path>,
        options: &Options<'_>,
    ) -> Result<(Run, Option<PathBuf>), Error> {
        let &Configuration {
            source,
            protocol,
            settings,
            ..
        } = self.configuration;
        if !self.method.is_tuned {
            return self.median_run(protocol, trace_folder, options);
        }
        let time = |variant: &AdmittedProtocol| {
            Ok::<_, Error>(self.median_run(variant, None, options)?.0.nanoseconds)
        };
        let tuned = tune_protocol((source, protocol), settings, &time, options)?;
        let best = tuned.protocol.as_ref().unwrap_or(protocol);
        let (mut run, path) = self.median_run(best, trace_folder, options)?;
        run.tuned = Some(tuned.values);
        Ok((run, path))
    }

    /// The first seed runs alone, since only a run shows whether the workload acts on values.
    fn median_run(
        &self,
        protocol: &AdmittedProtocol,
        trace_folder: Option<&Path>,
        options: &Options<'_>,
    ) -> Result<(Run, Option<PathBuf>), Error> {
        let (original, workload) = (&self.configuration.simulation, self.workload());
        let simulation = protocol.on(original.system())?.labelled(original.label());
        let path = |nth: u32| {
            let name = match nth {
                0 => self.number.to_string(),
                _ => format!("{}-{nth}", self.number),
            };
            trace_folder.map(|folder| folder.join(name))
        };
        let run = |&nth: &u32| {
            let mut options = *options;
            options.seed = options.seed.wrapping_add(nth.into());
            let run = match path(nth) {
                None => simulation.run(workload, &options).map_err(Error::from),
                Some(path) => {
                    let source = self.configuration.source;
                    let header = protocol_record(source, protocol.protocol(), protocol.status());
                    let mut file = File::create(path).map_err(Error::unwritable)?;
                    record(&simulation, &header, workload, &options, &mut file)
                }
            };
            run.map_err(|error| match error {
                Error::Run(error) if error.is_violation() => {
                    let failure = Failure::new(&simulation, workload, options.seed, &error);
                    Error::Violated(Box::new(failure))
                }
                error => error,
            })
        };
        let first = run(&0)?;
        let is_noisy = first.acts_on_values && !workload.is_pipe();
        let seeds = (self.method.seeds).unwrap_or(if is_noisy { DEFAULT_SEEDS } else { 1 });
        let others = parallel::try_map(&(1..seeds).collect_vec(), run)?;
        let (index, median) = median_of(&[&first].into_iter().chain(&others).collect_vec());
        for unused in (0..seeds)
            .filter(|&nth| nth as usize != index)
            .filter_map(path)
        {
            fs::remove_file(unused).map_err(Error::unwritable)?;
        }
        Ok((median, path(index as u32)))
    }
}
