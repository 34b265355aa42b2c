//! The provenance of a trace: all that is needed to make its run again.

use std::collections::BTreeMap;

use cohesim_protocols::Issue;
use cohesim_workloads::Workload;
use itertools::Itertools;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::check_status::CheckStatus;
use crate::prose::Prose;

/// How a run was made. It displays as text, with the sources of its system and its protocol.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Header {
    /// The version of cohesim that made the run.
    pub cohesim: String,
    /// The revision of the timing model that made the run.
    #[serde(default = "cohesim_timing::first_revision")]
    pub model_revision: u32,
    /// The workload that ran.
    pub workload: WorkloadRecord,
    /// The system that it ran on.
    pub system: SystemRecord,
    /// The protocol that it ran under.
    pub protocol: ProtocolRecord,
    /// Whether the audit judged every load.
    pub audit: bool,
}

/// A workload, as a trace names it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct WorkloadRecord {
    /// The built-in name, or the path as it was given.
    pub name: String,
    /// Every parameter's value.
    pub parameters: BTreeMap<String, String>,
    /// A hash of the files that the workload was read from, if there are any.
    pub content: Option<String>,
}

/// A system, as a trace holds it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SystemRecord {
    /// The built-in name, or the path as it was given.
    pub name: String,
    /// The clock, in whose cycles the trace counts.
    pub gigahertz: f64,
    /// The size of a cache line.
    pub line_bytes: u64,
    /// A system file that stands alone.
    pub source: String,
}

/// A protocol, as a trace holds it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ProtocolRecord {
    /// The protocol's name, its verdict and its certificate.
    #[serde(flatten)]
    pub status: CheckStatus,
    /// Which of a warp's operations may overlap.
    #[serde(serialize_with = "write_issue", deserialize_with = "read_issue")]
    pub issue: Issue,
    /// Every parameter's value.
    pub parameters: BTreeMap<String, i64>,
    /// A `.coh` file that stands alone, with those values written in.
    pub source: String,
}

fn write_issue<S: Serializer>(issue: &Issue, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(issue.name())
}

fn read_issue<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Issue, D::Error> {
    let name = String::deserialize(deserializer)?;
    let rule = Issue::named(&name);
    rule.ok_or_else(|| de::Error::custom(format_args!("unknown rule of issue `{name}`")))
}

impl Header {
    /// What differs between two runs although their labels do not show it, this run's value first.
    pub(crate) fn unlabelled_changes(&self, other: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        let (ours, theirs) = (&self.cohesim, &other.cohesim);
        if ours != theirs {
            changes.push(format!("cohesim {ours} against {theirs}"));
        }
        let (ours, theirs) = (self.model_revision, other.model_revision);
        if ours != theirs {
            changes.push(format!(
                "revision {ours} of the timing model against {theirs}"
            ));
        }
        let (ours, theirs) = (&self.system, &other.system);
        if ours.name == theirs.name {
            changes.extend(changed_values(&ours.settings(), &theirs.settings()));
        }
        let (ours, theirs) = (&self.protocol, &other.protocol);
        if ours.status.name == theirs.status.name && ours.source != theirs.source {
            let parameters = changed_values(&ours.parameters, &theirs.parameters);
            if parameters.is_empty() {
                changes.push("the protocol's text".to_owned());
            }
            changes.extend(parameters);
        }
        changes
    }
}

impl SystemRecord {
    /// The source has one `key = "value"` on each line. It is not loaded as a system, since another
    /// version of cohesim may have written it, with other keys.
    fn settings(&self) -> BTreeMap<String, String> {
        let lines = self.source.lines().filter(|line| !line.starts_with('#'));
        let pairs = lines.filter_map(|line| line.split_once(" = "));
        let pairs = pairs.map(|(key, value)| (key.to_owned(), value.trim_matches('"').to_owned()));
        pairs.collect()
    }
}

/// Each key whose value differs, as `KEY=OURS against THEIRS`.
fn changed_values<T: PartialEq + ToString>(
    ours: &BTreeMap<String, T>,
    theirs: &BTreeMap<String, T>,
) -> Vec<String> {
    let keys = ours.keys().merge(theirs.keys()).dedup();
    let changed = keys.filter(|&key| ours.get(key) != theirs.get(key));
    let describe = |key: &String| {
        let [ours, theirs] =
            [ours, theirs].map(|it| it.get(key).map_or("none".to_owned(), T::to_string));
        format!("{key}={ours} against {theirs}")
    };
    changed.map(describe).collect()
}

impl WorkloadRecord {
    fn generator(&self) -> Option<Workload> {
        Workload::generator_of(&self.name, &self.parameters)
    }

    fn is_file_parameter(&self, key: &str) -> bool {
        let mut parameters = self.generator().into_iter().flat_map(|it| it.parameters());
        parameters.any(|it| it.key == key && it.takes_a_file())
    }

    /// The message for a workload whose files do not have the recorded hash.
    pub fn content_mismatch(&self) -> Prose {
        let file = (self.parameters.iter()).find(|(key, _)| self.is_file_parameter(key));
        let path = file.map_or(&self.name, |(_, path)| path);
        (Prose::new("the content of ").name(path)).words(" has changed")
    }

    /// How `other` is another workload, if it is. A file is known by its content, wherever it lies.
    pub(crate) fn mismatch(&self, other: &Self) -> Option<Prose> {
        let name = Prose::default().name(&self.name);
        let same_files = self.content.is_some() && self.content == other.content;
        let generators = [self, other].map(|it| it.generator().map(|it| it.name().to_owned()));
        if self.name != other.name && !(same_files && generators[0] == generators[1]) {
            return Some(name.words(" against ").name(&other.name));
        }
        let [ours, theirs] = [self, other].map(|record| {
            let mut parameters = record.parameters.clone();
            parameters.retain(|key, _| !(same_files && record.is_file_parameter(key)));
            parameters
        });
        match &changed_values(&ours, &theirs)[..] {
            [] => (self.content != other.content).then(|| self.content_mismatch()),
            changes => Some(name.words(" with ").words(changes.join(", "))),
        }
    }
}
