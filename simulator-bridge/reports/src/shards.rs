//! One comparison made in parts, on several machines.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use cohesim_timing::Run;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize};

use crate::format::printable;
use crate::{Comparison, Error, Failure, Standing};

/// Every `count`-th run of a comparison, written `I/N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shard {
    /// From 0.
    index: usize,
    count: usize,
}

impl Shard {
    pub(crate) fn has(self, run: usize) -> bool {
        run % self.count == self.index
    }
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
            _ => Err(Error::Unfit(
                "expected I/N with I from 0 or 1 up to N, such as 2/8".to_owned(),
            )),
        }
    }
}

/// What a shard's output needs to be merged with the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Part {
    #[serde(flatten)]
    pub shard: Shard,
    /// A hash of every run that was planned, in all shards.
    pub plan: String,
    /// For each of its runs, the number of its workload and its number in the plan.
    pub places: Vec<(usize, usize)>,
    /// For each of its failures, its number in the plan.
    pub failed: Vec<usize>,
    /// How many runs were planned, in all shards.
    pub total: usize,
}

impl Part {
    /// Whether it has each run of its share once, and no other.
    fn is_whole(&self) -> bool {
        let Shard { index, count } = self.shard;
        let made = self.places.iter().map(|place| place.1);
        let numbers = made.merge(self.failed.iter().copied());
        index < count && numbers.eq((index..self.total).step_by(count))
    }
}

#[derive(Deserialize)]
struct Output {
    /// It comes first, so another version is named as that, whatever else it changes.
    #[serde(rename = "schema", deserialize_with = "known_schema")]
    _schema: (),
    protocols: Vec<Standing>,
    runs: Vec<Run>,
    failures: Vec<Failure>,
    shard: Part,
}

impl Output {
    fn contradiction(&self) -> Option<String> {
        let Part { places, failed, .. } = &self.shard;
        if places.len() != self.runs.len()
            || failed.len() != self.failures.len()
            || !places.is_sorted_by_key(|place| place.0)
        {
            return Some("its `shard` does not match its `runs` and `failures`".to_owned());
        } else if !self.shard.is_whole() {
            return Some("it does not have exactly the runs of its shard".to_owned());
        }
        if let Some(Standing { name, .. }) = self.protocols.iter().find(|it| !it.is_possible()) {
            return Some(format!("no check gives what it says of `{name}`"));
        }
        let Run { protocol, .. } = self.runs.iter().find(|run| !self.admits(run))?;
        Some(format!(
            "a run of `{protocol}` does not match that protocol's verdict"
        ))
    }

    /// In a sweep, a protocol is listed with the values that it takes.
    fn admits(&self, run: &Run) -> bool {
        let values = run
            .sweep
            .iter()
            .map(|(key, value)| format!(" {key}={value}"));
        let values = values.collect_vec();
        let is_its_own = |standing: &&Standing| {
            let rest = standing.name.strip_prefix(&run.protocol);
            let rest = rest.map(|rest| {
                (values.iter()).fold(rest, |rest, value| rest.strip_prefix(value).unwrap_or(rest))
            });
            rest == Some("")
        };
        let mut own = self.protocols.iter().filter(is_its_own);
        own.any(|standing| standing.allows(run))
    }
}

fn known_schema<'de, D: Deserializer<'de>>(field: D) -> Result<(), D::Error> {
    match u32::deserialize(field)? {
        1 => Ok(()),
        other => Err(serde::de::Error::custom(format_args!(
            "this cohesim reads schema 1, and found {other}"
        ))),
    }
}

fn refuse(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Unfit(format!("{}: {cause}", path.display()))
}

fn read(path: &Path) -> Result<Output, Error> {
    const LARGEST: u64 = 1 << 30;
    let file = File::open(path).map_err(|cause| Error::Unreadable {
        path: path.to_owned(),
        cause,
    })?;
    if file.metadata().is_ok_and(|it| it.len() > LARGEST) {
        return Err(refuse(path, "it is past the limit of 1 GiB for a shard"));
    }
    let text = encoding_rs_io::DecodeReaderBytes::new(file).take(LARGEST);
    let output: Output = serde_json::from_reader(BufReader::new(text)).map_err(|error| {
        refuse(
            path,
            printable(&format!(
                "{error}; expected the whole output of `compare --shard I/N --json`"
            )),
        )
    })?;
    match output.contradiction() {
        Some(cause) => Err(refuse(
            path,
            format!("{}; make it again", printable(&cause)),
        )),
        None => Ok(output),
    }
}

impl Comparison {
    /// Joins the JSON outputs of all the shards of one comparison.
    pub fn merge(paths: &[PathBuf]) -> Result<Self, Error> {
        let outputs: Vec<_> = paths.iter().map(|path| read(path)).try_collect()?;
        let Some(first) = outputs.first() else {
            return Err(Error::Unfit("there are no shards to merge".to_owned()));
        };
        let (count, protocols) = (first.shard.shard.count, first.protocols.clone());
        let mut seen = std::collections::BTreeMap::new();
        for (path, output) in paths.iter().zip(&outputs) {
            let Part {
                shard, plan, total, ..
            } = &output.shard;
            if (plan, *total, shard.count) != (&first.shard.plan, first.shard.total, count)
                || output.protocols != protocols
            {
                let other = paths[0].display();
                return Err(refuse(
                    path,
                    format!(
                        "it is of another comparison than {other}; give every shard the same arguments and files"
                    ),
                ));
            }
            if let Some(twin) = seen.insert(shard.index, path) {
                return Err(refuse(
                    path,
                    format!("it is the same shard as {}", twin.display()),
                ));
            }
        }
        if let Some(missing) = (0..count).find(|index| !seen.contains_key(index)) {
            let number = if missing == 0 {
                format!("0 (or {count})")
            } else {
                missing.to_string()
            };
            return Err(Error::Unfit(format!(
                "shard {number} of {count} is missing"
            )));
        }
        let (mut runs, mut failures) = (Vec::new(), Vec::new());
        for output in outputs {
            runs.extend(output.shard.places.into_iter().zip(output.runs));
            failures.extend(output.shard.failed.into_iter().zip(output.failures));
        }
        let runs = runs.into_iter().sorted_by_key(|it| it.0);
        let mut comparison = Self::new(
            protocols,
            runs.map(|((group, _), run)| (group, run)).collect(),
        );
        let failures = failures.into_iter().sorted_by_key(|it| it.0);
        comparison.failures = failures.map(|it| it.1).collect();
        comparison.separate_parameters();
        Ok(comparison)
    }
}
