//! Making the runs of a plan in parallel, and gathering them in a comparison.

use std::collections::HashMap;
use std::path::Path;

use cohesim_reports::check_status::CheckStatus;
use cohesim_reports::parallel;
use cohesim_reports::results::{Comparison, ShardManifest};
use cohesim_timing::Options;
use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use crate::error::Error;
use crate::finished::{Findings, FinishedRuns};
use crate::job::Job;
use crate::record::content_hash;
use crate::shards::Shard;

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
                configuration
                    .source
                    .with_parameters(configuration.protocol.protocol())
            ],
            configuration.point,
            options.audit,
            (options.seed, job.method.seeds, job.method.is_tuned),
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
    let allows_unverified = jobs.iter().any(|job| job.method.allows_unverified);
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
    comparison.allows_unverified = allows_unverified;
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
            allows_unverified,
        });
    }
    if trace_folder.is_some() {
        comparison.explain(&traces.into_iter().flatten().collect_vec(), options)?;
    }
    Ok(comparison)
}
