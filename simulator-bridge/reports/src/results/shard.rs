//! The stored format of a shard, which is the JSON output of a part of a comparison.

use std::path::Path;

use cohesim_text::file::read_text;
use cohesim_text::name::printable;
use cohesim_timing::Run;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::failure::Failure;
use crate::check_status::CheckStatus;
use crate::error::Error;
use crate::labels::settings_suffix;

const MAX_SHARD_MIB: u64 = 1024;

/// Which runs of a plan a shard holds, so that it can be merged with the others.
#[derive(Serialize, Deserialize)]
pub struct ShardManifest {
    /// The shard's number, from 0.
    pub index: usize,
    /// How many shards there are.
    pub count: usize,
    /// A hash of every run that was planned, in all shards.
    pub plan: String,
    /// For each run, the number of its workload and its own number in the plan.
    pub places: Vec<(usize, usize)>,
    /// For each failure, its number in the plan.
    pub failed: Vec<usize>,
    /// How many runs were planned, in all shards.
    pub total: usize,
    /// Whether the user allowed runs that no certificate covers.
    #[serde(default)]
    pub allows_unverified: bool,
}

impl ShardManifest {
    /// Whether the manifest lists each run of its shard once, and no other run.
    fn is_complete(&self) -> bool {
        let succeeded = self.places.iter().map(|&(_, number)| number);
        let numbers = succeeded.merge(self.failed.iter().copied());
        self.index < self.count && numbers.eq((self.index..self.total).step_by(self.count))
    }
}

/// The output of `compare --shard I/N --json`.
#[derive(Deserialize)]
pub struct ShardOutput {
    /// The schema comes first in the file, so another version is reported before what it changes.
    #[serde(deserialize_with = "require_known_schema")]
    pub schema: u32,
    /// Every protocol of the whole comparison.
    pub protocols: Vec<CheckStatus>,
    /// The shard's runs that gave figures.
    pub runs: Vec<Run>,
    /// The shard's other runs.
    pub failures: Vec<Failure>,
    /// Where those runs belong in the plan.
    pub shard: ShardManifest,
}

fn require_known_schema<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u32, D::Error> {
    match u32::deserialize(deserializer)? {
        1 => Ok(1),
        other => Err(de::Error::custom(format_args!(
            "this cohesim reads schema 1, and found {other}"
        ))),
    }
}

impl ShardOutput {
    /// Reads a shard, and refuses one that contradicts itself.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let invalid =
            |cause: &str| Error::Invalid(printable(&format!("{}: {cause}", path.display())));
        let text = read_text(path, MAX_SHARD_MIB).map_err(|it| Error::unreadable(path, it))?;
        let mut output: Self = serde_json::from_slice(text.as_bytes()).map_err(|error| {
            let expected = "expected the whole output of `compare --shard I/N --json`";
            invalid(&format!("{error}; {expected}"))
        })?;
        // A shard of an earlier version has each promise only among its protocols.
        for run in output
            .runs
            .iter_mut()
            .filter(|it| it.design.promises.is_none())
        {
            let status = output.protocols.iter().find(|it| is_status_of(it, run));
            run.design.promises = status.map(|it| it.promises);
        }
        match output.contradiction() {
            Some(cause) => Err(invalid(&format!("{cause}; make it again"))),
            None => Ok(output),
        }
    }

    fn contradiction(&self) -> Option<String> {
        let ShardManifest { places, failed, .. } = &self.shard;
        if places.len() != self.runs.len()
            || failed.len() != self.failures.len()
            || !places.is_sorted_by_key(|&(workload, _)| workload)
        {
            return Some("its `shard` does not match its `runs` and `failures`".to_owned());
        } else if !self.shard.is_complete() {
            return Some("it does not have exactly the runs of its shard".to_owned());
        } else if let Some(status) = self.protocols.iter().find(|it| !it.is_possible()) {
            return Some(format!("no check gives what it says of `{}`", status.name));
        }
        let has_status = |run: &Run| {
            (self.protocols.iter())
                .any(|status| is_status_of(status, run) && status.agrees_with(run))
        };
        let Run { protocol, .. } = self.runs.iter().find(|run| !has_status(run))?;
        Some(format!(
            "a run of `{protocol}` does not match that protocol's verdict"
        ))
    }
}

/// Schema 1 stores a protocol's own swept parameters only in its name. So a status belongs to a run
/// if its name is the run's protocol, followed by some of the run's swept values.
fn is_status_of(status: &CheckStatus, run: &Run) -> bool {
    status
        .name
        .strip_prefix(&run.protocol)
        .is_some_and(|suffix| {
            let mut own = run.sweep.clone();
            own.retain(|key, _| suffix.contains(&format!(" {key}=")));
            suffix == settings_suffix(&own)
        })
}
