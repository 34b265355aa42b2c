//! What a trace says of how its run was made.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Options, System};
use cohesim_workloads::Workload;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::error::go_on;
use crate::format::settings;
use crate::{Error, Standing};

/// All that is needed to make a run again. It displays as text, with the two sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Header {
    /// The version of cohesim that made the run.
    pub cohesim: String,
    /// What ran.
    pub workload: WorkloadRecord,
    /// On what.
    pub system: SystemRecord,
    /// Under which protocol.
    pub protocol: ProtocolRecord,
    /// Whether every load was judged.
    pub audit: bool,
}

/// A workload, as a trace names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct WorkloadRecord {
    /// The built-in name, or the path as it was given.
    pub name: String,
    /// Every parameter's value.
    pub parameters: BTreeMap<String, String>,
    /// A hash of the files that it was read from, if any.
    pub content: Option<String>,
}

/// A system, as a trace holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SystemRecord {
    /// The built-in name, or the path as it was given.
    pub name: String,
    /// The clock, in whose cycles the trace counts.
    pub gigahertz: f64,
    /// The size of a line.
    pub line_bytes: u64,
    /// A system file that stands alone.
    pub source: String,
}

/// A protocol, as a trace holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ProtocolRecord {
    /// Its name, its verdict and its certificate.
    #[serde(flatten)]
    pub standing: Standing,
    /// What a warp overlaps.
    pub issue: String,
    /// Every parameter's value.
    pub parameters: BTreeMap<String, i64>,
    /// A `.coh` file that stands alone, with those values written in.
    pub source: String,
}

impl ProtocolRecord {
    /// Of `protocol`, which was compiled from `source`.
    pub fn new(source: &Source, protocol: &Protocol, standing: Standing) -> Self {
        Self {
            standing,
            issue: protocol.issue.name().to_owned(),
            parameters: protocol.params.iter().cloned().collect(),
            source: source.with_parameters(protocol),
        }
    }
}

impl Header {
    pub(crate) fn new(
        workload: &Workload,
        system: &System,
        protocol: &ProtocolRecord,
        options: &Options<'_>,
    ) -> Result<Self, Error> {
        Ok(Self {
            cohesim: env!("CARGO_PKG_VERSION").to_owned(),
            workload: WorkloadRecord::new(workload, options)?,
            system: SystemRecord {
                name: system.name().to_owned(),
                gigahertz: system.gigahertz(),
                line_bytes: system.line_bytes(),
                source: system.source(),
            },
            protocol: protocol.clone(),
            audit: options.audit,
        })
    }

    /// What differs between two runs although their names do not show it, this one's value first.
    pub(crate) fn hidden_changes(&self, other: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.cohesim != other.cohesim {
            changes.push(format!(
                "cohesim {} against {}",
                self.cohesim, other.cohesim
            ));
        }
        if self.system.name == other.system.name {
            let [ours, theirs] = [self, other].map(|it| {
                let pairs = it
                    .system
                    .source
                    .lines()
                    .filter(|line| !line.starts_with('#'));
                let pairs = pairs.filter_map(|line| line.split_once(" = "));
                pairs
                    .map(|(key, value)| (key.to_owned(), value.trim_matches('"')))
                    .collect()
            });
            changes.extend(changed(&ours, &theirs));
        }
        let (ours, theirs) = (&self.protocol, &other.protocol);
        if ours.standing.name == theirs.standing.name && ours.source != theirs.source {
            let parameters = changed(&ours.parameters, &theirs.parameters);
            changes.extend(
                parameters
                    .is_empty()
                    .then(|| "the protocol's text".to_owned()),
            );
            changes.extend(parameters);
        }
        changes
    }
}

/// Each as `KEY=OURS against THEIRS`.
fn changed<T: PartialEq + ToString>(
    ours: &BTreeMap<String, T>,
    theirs: &BTreeMap<String, T>,
) -> Vec<String> {
    let keys = ours.keys().merge(theirs.keys()).dedup();
    let changes = keys
        .filter(|&key| ours.get(key) != theirs.get(key))
        .map(|key| {
            let [ours, theirs] =
                [ours, theirs].map(|it| it.get(key).map_or("none".to_owned(), T::to_string));
            format!("{key}={ours} against {theirs}")
        });
    changes.collect()
}

/// A hash of the bytes of a workload's files, if it has any.
pub(crate) fn content(files: &[PathBuf], options: &Options<'_>) -> Result<Option<String>, Error> {
    let mut hasher = Xxh3::new();
    for path in files {
        let unreadable = |cause| Error::Unreadable {
            path: path.clone(),
            cause,
        };
        let mut file = BufReader::with_capacity(1 << 17, File::open(path).map_err(unreadable)?);
        while let bytes @ [_, ..] = file.fill_buf().map_err(unreadable)? {
            go_on(options)?;
            hasher.update(bytes);
            let count = bytes.len();
            file.consume(count);
        }
    }
    Ok((!files.is_empty()).then(|| format!("{:032x}", hasher.digest128())))
}

impl WorkloadRecord {
    pub(crate) fn new(workload: &Workload, options: &Options<'_>) -> Result<Self, Error> {
        let parameters = workload.settings();
        Ok(Self {
            name: workload.name().to_owned(),
            parameters: parameters.map(|(key, it)| (key.to_owned(), it)).collect(),
            content: content(&workload.files()?, options)?,
        })
    }

    fn generator(&self) -> Option<Workload> {
        Workload::behind(&self.name, &self.parameters)
    }

    fn names_a_file(&self, key: &str) -> bool {
        let mut parameters = self.generator().into_iter().flat_map(|it| it.parameters());
        parameters.any(|it| it.key == key && it.takes_a_file())
    }

    /// What to say if its files are no longer as they were.
    pub(crate) fn changed_content(&self) -> String {
        let file = self.parameters.iter().find(|it| self.names_a_file(it.0));
        let path = file.map_or(&self.name, |it| it.1);
        format!("the content of `{path}` has changed")
    }

    /// How `other` is another workload, if it is. A file is known by its content, wherever it lies.
    pub(crate) fn unlike(&self, other: &Self) -> Option<String> {
        let (name, theirs) = (&self.name, &other.name);
        let same_files = self.content.is_some() && self.content == other.content;
        let generators = [self, other].map(|it| it.generator().map(|it| it.name().to_owned()));
        if name != theirs && !(same_files && generators[0] == generators[1]) {
            return Some(format!("`{name}` against `{theirs}`"));
        }
        let [ours, theirs] = [self, other].map(|it| {
            let mut parameters = it.parameters.clone();
            parameters.retain(|key, _| !(same_files && it.names_a_file(key)));
            parameters
        });
        match &changed(&ours, &theirs)[..] {
            [] => (self.content != other.content).then(|| self.changed_content()),
            changes => Some(format!("`{name}` with {}", changes.join(", "))),
        }
    }
}

impl fmt::Display for Header {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (workload, system, protocol) = (&self.workload, &self.system, &self.protocol);
        let (standing, audit) = (&protocol.standing, ["", ", with --audit"]);
        let audit = audit[usize::from(self.audit)];
        writeln!(f, "made by      cohesim {}{audit}", self.cohesim)?;
        let parameters = settings(&workload.parameters);
        writeln!(f, "workload     {}{parameters}", workload.name)?;
        if let Some(content) = &workload.content {
            writeln!(f, "content      {content}")?;
        }
        writeln!(f, "system       {}", system.name)?;
        let parameters = settings(&protocol.parameters);
        writeln!(f, "protocol     {}{parameters}", standing.name)?;
        writeln!(f, "verdict      {}", standing.detail())?;
        if let Some(certificate) = &standing.certificate {
            writeln!(f, "certificate  {}", certificate.hash)?;
            writeln!(f, "shapes       {}", certificate.shapes.join("; "))?;
        }
        write!(f, "\n--- the system ---\n{}", system.source)?;
        write!(f, "\n--- the protocol ---\n{}", protocol.source)
    }
}
