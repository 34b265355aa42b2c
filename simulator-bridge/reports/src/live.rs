//! Comparing runs that are made now.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::Path;

use cohesim_timing::{Options, Run, Simulation};
use cohesim_workloads::Workload;
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::Xxh3;

use crate::shards::Part;
use crate::trace::content;
use crate::{Comparison, Error, Failure, ProtocolRecord, Shard, Standing, Trace, record};

/// A protocol on a system.
pub(crate) struct Contender<'a> {
    pub simulation: Simulation<'a>,
    pub protocol: &'a ProtocolRecord,
}

impl Contender<'_> {
    fn run(
        &self,
        workload: &Workload,
        options: &Options<'_>,
        trace: Option<&Path>,
    ) -> Result<Run, Error> {
        let Some(path) = trace else {
            return Ok(self.simulation.run(workload, options)?);
        };
        let mut file = File::create(path).map_err(Error::Unwritable)?;
        record(
            &self.simulation,
            self.protocol,
            workload,
            options,
            &mut file,
        )
    }
}

/// One point of a sweep. A plain comparison has one, with no values.
pub(crate) struct Point<'a> {
    /// The contenders and the workloads have already been given these.
    pub values: BTreeMap<String, String>,
    pub contenders: Vec<Contender<'a>>,
    pub workloads: &'a [Workload],
}

/// How closely runs are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth<'a> {
    /// By their figures.
    Figures,
    /// Also by their requests, which wait as traces in this folder until every run is made.
    Requests(&'a Path),
}

/// One run: the number of its workload, that workload, its contender and its point's values.
type Job<'a> = (
    usize,
    &'a Workload,
    &'a Contender<'a>,
    &'a BTreeMap<String, String>,
);

/// A hash of all that decides the figures of these runs.
fn digest(jobs: &[Job<'_>], options: &Options<'_>) -> Result<String, Error> {
    let (mut plan, mut contents) = (Xxh3::new(), BTreeMap::new());
    for &(_, workload, contender, values) in jobs {
        let files = workload.files()?;
        if !contents.contains_key(&files) {
            contents.insert(files.clone(), content(&files, options)?);
        }
        let workload = (
            workload.name(),
            workload.settings().collect_vec(),
            &contents[&files],
        );
        let sources = (
            contender.simulation.system().source(),
            &contender.protocol.source,
        );
        let job = (
            env!("CARGO_PKG_VERSION"),
            workload,
            sources,
            values,
            options.audit,
        );
        plan.update(serde_json::json!(job).to_string().as_bytes());
    }
    Ok(format!("{:016x}", plan.digest()))
}

impl Comparison {
    /// The points list their workloads in the same order.
    pub(crate) fn run(
        protocols: Vec<Standing>,
        points: &[Point<'_>],
        depth: Depth<'_>,
        shard: Option<Shard>,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        let folder = match depth {
            Depth::Figures => None,
            Depth::Requests(folder) => Some(folder),
        };
        let jobs = points.iter().flat_map(|point| {
            let workloads = point.workloads.iter().enumerate();
            let pairs = workloads.cartesian_product(&point.contenders);
            pairs.map(|((group, workload), contender)| (group, workload, contender, &point.values))
        });
        let jobs = jobs.sorted_by_key(|job| job.0).collect_vec();
        let (total, plan) = (
            jobs.len(),
            shard.map(|_| digest(&jobs, options)).transpose()?,
        );
        let jobs = jobs
            .into_iter()
            .enumerate()
            .filter(|job| shard.is_none_or(|it| it.has(job.0)));
        let jobs = jobs.collect_vec().into_par_iter().with_max_len(1);
        let results = jobs.map(|(index, (group, workload, contender, values))| {
            let path = folder.map(|it| it.join(index.to_string()));
            match contender.run(workload, options, path.as_deref()) {
                Ok(mut run) => {
                    run.sweep.clone_from(values);
                    let trace = path.map(|path| Trace::open(&path, options)).transpose()?;
                    Ok(Ok(((group, run), (group, index), trace)))
                }
                Err(Error::Run(error)) if error.is_violation() => {
                    let mut failure = Failure::new(&contender.simulation, workload, &error);
                    failure.sweep.clone_from(values);
                    Ok(Err((index, failure)))
                }
                Err(error) => Err(error),
            }
        });
        let results = results.collect::<Result<Vec<_>, _>>()?;
        let (made, failures): (Vec<_>, Vec<_>) = results.into_iter().partition_result();
        let (runs, places, traces): (_, _, Vec<_>) = made.into_iter().multiunzip();
        let mut comparison = Self::new(protocols, runs);
        let (failed, failures) = failures.into_iter().unzip();
        comparison.failures = failures;
        comparison.separate_parameters();
        if let Some((shard, plan)) = shard.zip(plan) {
            comparison.shard = Some(Part {
                shard,
                plan,
                places,
                failed,
                total,
            });
            comparison.speedups.clear();
        }
        if folder.is_some() {
            comparison.explain(&traces.into_iter().flatten().collect_vec(), options)?;
        }
        Ok(comparison)
    }

    /// A sweep of a workload's own parameter makes other workloads, each with its own baseline.
    pub(crate) fn separate_parameters(&mut self) {
        for (index, notes) in self.notes.iter_mut().enumerate() {
            let parameters = |index: usize| &self.runs[index].workload_parameters;
            let mut earlier = notes.baseline..index;
            notes.baseline =
                (earlier.find(|&it| parameters(it) == parameters(index))).unwrap_or(index);
        }
    }
}
