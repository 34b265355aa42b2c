//! Sharding: one comparison made in parts, perhaps on several computers, and merged afterwards.

use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;

use cohesim_reports::results::{Comparison, ShardOutput};
use itertools::Itertools;

use crate::error::Error;

/// Every `count`-th run of a plan, starting from run `index`. It is read from `I/N`.
#[derive(Clone, Copy)]
pub struct Shard {
    pub(crate) index: usize,
    pub(crate) count: usize,
}

impl FromStr for Shard {
    type Err = Error;

    /// `N/N` is `0/N`, so that job arrays may count from 0 or from 1.
    fn from_str(text: &str) -> Result<Self, Error> {
        let numbers = text.split('/').map(|it| it.trim().parse::<usize>().ok());
        match numbers.collect_tuple() {
            Some((Some(index), Some(count @ 1..))) if index <= count => Ok(Self {
                index: index % count,
                count,
            }),
            _ => Err(Error::Invalid(
                "expected I/N with I from 0 or 1 up to N, such as 2/8".to_owned(),
            )),
        }
    }
}

/// Fails unless `outputs` holds each shard of one plan exactly once.
fn require_one_plan(paths: &[PathBuf], outputs: &[ShardOutput]) -> Result<(), String> {
    let first = outputs.first().ok_or("there are no shards to merge")?;
    let (count, mut seen) = (first.shard.count, HashMap::new());
    for (path, output) in paths.iter().map(|it| it.to_string_lossy()).zip(outputs) {
        let [ours, theirs] = [output, first].map(|it| {
            (
                &it.shard.plan,
                it.shard.total,
                it.shard.count,
                &it.protocols,
            )
        });
        if ours != theirs {
            return Err(format!(
                "{path}: it is of another comparison than {}; give every shard the same arguments and files",
                paths[0].display()
            ));
        } else if let Some(twin) = seen.insert(output.shard.index, path.clone()) {
            return Err(format!("{path}: it is the same shard as {twin}"));
        }
    }
    let runs = outputs.iter().flat_map(|output| &output.runs);
    if !runs.map(|run| run.model_revision).all_equal() {
        let cause = "the shards are from different revisions of the timing model";
        return Err(format!("{cause}; make them all with one cohesim"));
    }
    match (0..count).find(|index| !seen.contains_key(index)) {
        Some(0) => Err(format!("shard 0 (or {count}) of {count} is missing")),
        Some(missing) => Err(format!("shard {missing} of {count} is missing")),
        None => Ok(()),
    }
}

/// Joins the JSON outputs of all the shards of one comparison.
pub fn merge(paths: &[PathBuf]) -> Result<Comparison, Error> {
    let outputs: Vec<_> = paths.iter().map(|it| ShardOutput::read(it)).try_collect()?;
    require_one_plan(paths, &outputs).map_err(Error::Invalid)?;
    let protocols = outputs[0].protocols.clone();
    let allows_unverified = outputs.iter().all(|it| it.shard.allows_unverified);
    let (mut runs, mut failures) = (Vec::new(), Vec::new());
    for output in outputs {
        runs.push(output.shard.places.into_iter().zip(output.runs));
        failures.push(output.shard.failed.into_iter().zip(output.failures));
    }
    // Each shard is in the order of the plan, which `ShardOutput::read` has verified.
    let runs = runs.into_iter().kmerge_by(|a, b| a.0 < b.0);
    let failures = failures.into_iter().kmerge_by(|a, b| a.0 < b.0);
    let mut comparison = Comparison::new(
        protocols,
        runs.map(|((workload, _), run)| (workload, run)).collect(),
        failures.map(|(_, failure)| failure).collect(),
    );
    comparison.allows_unverified = allows_unverified;
    Ok(comparison)
}
