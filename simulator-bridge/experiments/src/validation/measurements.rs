//! Measurements files: what was measured of a machine, and the targets for a model's errors.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::path::Path;

use cohesim_reports::error::Error as ReportError;
use cohesim_specs::MEASUREMENTS;
use cohesim_text::file::read_text;
use cohesim_text::name::printable;
use cohesim_workloads::Workload;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use crate::error::Error;

const VERSION: u32 = 1;
pub(super) const LARGEST_FILE_MIB: u64 = 1;

/// The measurements of one machine, and the targets for its errors. It displays as its file.
pub struct Measurements {
    pub(super) peer: String,
    pub(super) target: f64,
    pub(super) worst_target: Option<f64>,
    pub(super) request_target: Option<f64>,
    /// The groups that have a target of their own for their mean error, and none for their worst.
    pub(super) group_targets: BTreeMap<String, f64>,
    pub(super) rows: Vec<Measurement>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    version: Spanned<u32>,
    peer: String,
    target: Spanned<f64>,
    worst_target: Option<Spanned<f64>>,
    request_target: Option<Spanned<f64>>,
    #[serde(default)]
    group_targets: BTreeMap<String, Spanned<f64>>,
    rows: Spanned<Vec<Spanned<Measurement>>>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Measurement {
    /// The name of a workload, followed by `key=value` settings for it and for the system.
    pub run: String,
    /// The kind of run. Each kind must meet the targets by itself.
    pub group: Option<String>,
    /// The measured time of the whole run. A row has either this or `cycles`.
    pub us: Option<f64>,
    /// The measured time of one step.
    pub cycles: Option<f64>,
    /// The number of steps over which the simulated time is spread.
    pub steps: Option<u64>,
    /// More settings, for a shorter run whose time is subtracted to cancel the fixed costs.
    pub less: Option<String>,
    pub requests: Option<u64>,
    /// Whether the kernel is timed once more, from an Accel-Sim trace of it.
    pub traced: Option<bool>,
    pub calibrates: Option<String>,
}

/// A key and its value.
type Setting<'a> = (&'a str, &'a str);

fn is_positive(number: f64) -> bool {
    number.is_finite() && number > 0.0
}

impl Measurement {
    /// The workload with its own settings, and the settings that are left for the system.
    pub fn scenario<'a>(
        &'a self,
        more_settings: &'a str,
    ) -> Result<(Workload, Vec<Setting<'a>>), Error> {
        let mut words = (self.run.split_whitespace()).chain(more_settings.split_whitespace());
        let mut workload = Workload::find(words.next().unwrap_or_default())?;
        let mut others = Vec::new();
        for word in words {
            let not_a_setting =
                || Error::Invalid(format!("expected KEY=VALUE, and found `{word}`"));
            match word.split_once('=').ok_or_else(not_a_setting)? {
                (key, value) if workload.takes(key) => workload.set(key, value)?,
                setting => others.push(setting),
            }
        }
        Ok((workload, others))
    }

    /// Says what is wrong with the row, if anything is.
    pub fn verify(&self) -> Result<(), String> {
        let cause = match (self.us, self.cycles, self.steps) {
            (Some(time), None, None) | (None, Some(time), Some(1..)) if is_positive(time) => {
                let scenario = self.scenario(self.less.as_deref().unwrap_or_default());
                return match self.requests {
                    Some(0) => Err("`requests` must be above 0".to_owned()),
                    _ => scenario.map(drop).map_err(|error| error.to_string()),
                };
            }
            (Some(_), None, None) | (None, Some(_), Some(_)) => {
                "a time and its steps must be above 0"
            }
            _ => "a row has either `us`, or `cycles` and `steps`",
        };
        Err(cause.to_owned())
    }
}

impl Measurements {
    /// The names of the systems that have measurements.
    pub fn systems() -> impl Iterator<Item = &'static str> {
        MEASUREMENTS.iter().map(|(name, _)| name)
    }

    /// The measurements of a built-in system.
    pub fn of(system: &str) -> Option<Self> {
        let parsed = Self::parse(system, MEASUREMENTS.get(system)?);
        Some(parsed.expect("a test reads every built-in file"))
    }

    /// Reads a measurements file, or takes those of the built-in system with this name.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let name = path.to_string_lossy();
        if let Some(built_in) = Self::of(&name) {
            return Ok(built_in);
        }
        let text = read_text(path, LARGEST_FILE_MIB);
        Self::parse(
            &name,
            &text.map_err(|it| ReportError::unreadable(path, it))?,
        )
    }

    fn parse(name: &str, text: &str) -> Result<Self, Error> {
        let invalid = |span: Range<usize>, cause: &str| {
            let line = text.bytes().take(span.start).filter(|&it| it == b'\n');
            Error::Invalid(printable(&format!("{name}:{}: {cause}", line.count() + 1)))
        };
        let file: File = toml::from_str(text)
            .map_err(|error| invalid(error.span().unwrap_or_default(), error.message()))?;
        if *file.version.get_ref() != VERSION {
            let cause = format!("this cohesim reads version {VERSION}");
            return Err(invalid(file.version.span(), &cause));
        } else if file.rows.get_ref().is_empty() {
            return Err(invalid(file.rows.span(), "there is no row"));
        }
        let share = |target: Spanned<f64>| match is_positive(*target.get_ref()) {
            true => Ok(target.into_inner()),
            false => Err(invalid(
                target.span(),
                "a target is a share above 0, such as 0.1",
            )),
        };
        let row = |row: Spanned<Measurement>| match row.get_ref().verify() {
            Ok(()) => Ok(row.into_inner()),
            Err(cause) => Err(invalid(row.span(), &cause)),
        };
        Ok(Self {
            peer: file.peer,
            target: share(file.target)?,
            worst_target: file.worst_target.map(share).transpose()?,
            request_target: file.request_target.map(share).transpose()?,
            group_targets: (file.group_targets.into_iter())
                .map(|(group, target)| Ok((group, share(target)?)))
                .collect::<Result<_, Error>>()?,
            rows: file
                .rows
                .into_inner()
                .into_iter()
                .map(row)
                .collect::<Result<_, _>>()?,
        })
    }

    /// Keeps the rows whose run or group contains `text`. Gives whether any is left.
    pub fn keep_only(&mut self, text: &str) -> bool {
        let has_text = |it: &String| it.contains(text);
        (self.rows).retain(|row| has_text(&row.run) || row.group.as_ref().is_some_and(has_text));
        !self.rows.is_empty()
    }
}

impl fmt::Display for Measurements {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "version = {VERSION}")?;
        writeln!(f, "peer = {}", toml::Value::from(self.peer.as_str()))?;
        for (key, target) in [
            ("target", Some(self.target)),
            ("worst_target", self.worst_target),
            ("request_target", self.request_target),
        ] {
            target.map_or(Ok(()), |it| writeln!(f, "{key} = {it:?}"))?;
        }
        for (group, target) in &self.group_targets {
            let group = toml::Value::from(group.as_str());
            writeln!(f, "group_targets.{group} = {target:?}")?;
        }
        writeln!(f, "\nrows = [")?;
        for row in &self.rows {
            let mut table = String::new();
            let serializer = toml::ser::ValueSerializer::new(&mut table);
            row.serialize(serializer).map_err(|_| fmt::Error)?;
            writeln!(f, "  {table},")?;
        }
        writeln!(f, "]")
    }
}
