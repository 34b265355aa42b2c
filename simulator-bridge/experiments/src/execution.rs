//! Making the runs of a plan in parallel, and gathering them in a comparison.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;

use cohesim_reports::check_status::CheckStatus;
use cohesim_reports::labels::SweepPoint;
use cohesim_reports::parallel;
use cohesim_reports::results::{Comparison, Failure, ShardManifest};
use cohesim_reports::trace::header::ProtocolRecord;
use cohesim_reports::trace::reader::Trace;
use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use crate::error::Error;
use crate::finished::{Findings, FinishedRuns, Outcome};
use crate::record::{content_hash, record};
use crate::shards::Shard;

/// A protocol on a system, at one point of a sweep.
pub struct Configuration<'a> {
    pub simulation: Simulation<'a>,
    pub protocol: &'a ProtocolRecord,
    pub point: &'a SweepPoint,
    /// Every configuration has the same workloads in the same order, but with its own point's values.
    pub workloads: &'a [Workload],
}

/// One run that is to be made.
pub struct Job<'a> {
    /// The job's position in the whole plan.
    pub number: usize,
    pub workload_number: usize,
    pub configuration: &'a Configuration<'a>,
}

impl Job<'_> {
    fn workload(&self) -> &Workload {
        &self.configuration.workloads[self.workload_number]
    }

    /// Makes the run, and records it if there is a folder for its trace.
    fn run(
        &self,
        trace_folder: Option<&Path>,
        options: &Options<'_>,
    ) -> Result<(Run, Option<Trace>), Error> {
        let (simulation, protocol) = (&self.configuration.simulation, self.configuration.protocol);
        let Some(path) = trace_folder.map(|folder| folder.join(self.number.to_string())) else {
            return Ok((simulation.run(self.workload(), options)?, None));
        };
        let mut file = File::create(&path).map_err(Error::unwritable)?;
        let run = record(simulation, protocol, self.workload(), options, &mut file)?;
        Ok((run, Some(Trace::open(&path, options)?)))
    }

    /// As [`Job::run`], but a violation is a result of the comparison. Any other error ends that.
    fn outcome(
        &self,
        trace_folder: Option<&Path>,
        options: &Options<'_>,
    ) -> Result<(Outcome, Option<Trace>), Error> {
        let Configuration {
            simulation, point, ..
        } = self.configuration;
        match self.run(trace_folder, options) {
            Ok((mut run, trace)) => {
                run.sweep.clone_from(point);
                Ok((Ok((self.workload_number, run)), trace))
            }
            Err(Error::Run(error)) if error.is_violation() => {
                let mut failure = Failure::new(simulation, self.workload(), &error);
                failure.sweep.clone_from(point);
                Ok((Err(failure), None))
            }
            Err(error) => Err(error),
        }
    }
}

/// A hash of all that decides the figures of these jobs, by which the shards of one plan are known.
fn plan_hash(jobs: &[Job<'_>], options: &Options<'_>) -> Result<String, Error> {
    let (mut hasher, mut contents) = (Xxh3::new(), HashMap::new());
    for job in jobs {
        let (workload, configuration) = (job.workload(), job.configuration);
        let files = workload.files()?;
        if !contents.contains_key(&files) {
            contents.insert(files.clone(), content_hash(&files, options)?);
        }
        let inputs = serde_json::json!([
            env!("CARGO_PKG_VERSION"),
            [
                workload.name(),
                Vec::from_iter(workload.settings()),
                contents[&files]
            ],
            [
                configuration.simulation.system().source(),
                configuration.protocol.source
            ],
            configuration.point,
            options.audit,
        ]);
        hasher.update(inputs.to_string().as_bytes());
    }
    Ok(format!("{:016x}", hasher.digest()))
}

/// `jobs` is the whole plan, in order of workload.
pub fn compare(
    protocols: Vec<CheckStatus>,
    mut jobs: Vec<Job<'_>>,
    trace_folder: Option<&Path>,
    shard: Option<Shard>,
    finished: &FinishedRuns,
    options: &Options<'_>,
) -> Result<Comparison, Error> {
    let total = jobs.len();
    let plan = shard.map(|_| plan_hash(&jobs, options)).transpose()?;
    jobs.retain(|job| shard.is_none_or(|shard| job.number % shard.count == shard.index));
    *finished.findings() = Findings {
        protocols,
        planned: jobs.len(),
        ..Findings::default()
    };
    let traces = parallel::try_map(&jobs, |job| {
        let (outcome, trace) = job.outcome(trace_folder, options)?;
        finished.findings().outcomes.insert(job.number, outcome);
        Ok::<_, Error>(trace)
    })?;
    let findings = finished.findings();
    let mut comparison = findings.comparison();
    let places = findings
        .outcomes
        .iter()
        .map(|(&number, outcome)| match outcome {
            Ok((workload, _)) => Ok((*workload, number)),
            Err(_) => Err(number),
        });
    let (places, failed) = places.partition_result();
    drop(findings);
    if let Some((Shard { index, count }, plan)) = shard.zip(plan) {
        comparison.mark_as_shard(ShardManifest {
            index,
            count,
            plan,
            places,
            failed,
            total,
        });
    }
    if trace_folder.is_some() {
        comparison.explain(&traces.into_iter().flatten().collect_vec(), options)?;
    }
    Ok(comparison)
}
