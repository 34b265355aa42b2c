//! The keys that `--set` gives to a workload.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cohesim_models::Macros;

use crate::{Error, Overlap, Variant, graph::GraphFile};

/// One key that a workload takes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name.
    pub key: &'static str,
    /// What it means.
    pub summary: &'static str,
    default: u64,
    domain: Domain,
    pub(crate) variants: &'static [Variant],
}

#[derive(Clone, Copy, Debug)]
enum Domain {
    Number { least: u64, most: u64 },
    Choice(&'static [&'static str]),
    Graph,
    LaunchTimes,
    Macros,
}

impl Parameter {
    pub(crate) const fn number(
        key: &'static str,
        summary: &'static str,
        default: u64,
        [least, most]: [u64; 2],
    ) -> Self {
        Self {
            key,
            summary,
            default,
            domain: Domain::Number { least, most },
            variants: &[],
        }
    }

    /// The first choice is the default.
    pub(crate) const fn choice(
        key: &'static str,
        summary: &'static str,
        choices: &'static [&'static str],
    ) -> Self {
        Self {
            key,
            summary,
            default: 0,
            domain: Domain::Choice(choices),
            variants: &[],
        }
    }

    /// The path of a graph, which is unset by default. The parameters that come before it describe
    /// the generated graph that it replaces.
    pub(crate) const fn graph(key: &'static str, summary: &'static str) -> Self {
        Self {
            domain: Domain::Graph,
            ..Self::choice(key, summary, &[])
        }
    }

    /// A list of nanoseconds, which is unset by default.
    pub(crate) const fn launch_times(key: &'static str, summary: &'static str) -> Self {
        Self {
            domain: Domain::LaunchTimes,
            ..Self::choice(key, summary, &[])
        }
    }

    /// Litmus macros, built in or from a file, which are unset by default.
    pub(crate) const fn macros(key: &'static str, summary: &'static str) -> Self {
        Self {
            domain: Domain::Macros,
            ..Self::choice(key, summary, &[])
        }
    }

    /// Names the values that a tuner should try.
    pub(crate) const fn offering(self, variants: &'static [Variant]) -> Self {
        Self { variants, ..self }
    }

    /// Whether its value may be a path.
    pub fn takes_a_file(&self) -> bool {
        matches!(self.domain, Domain::Graph | Domain::Macros)
    }

    fn parse(&self, text: &str) -> Result<Value, String> {
        match self.domain {
            Domain::Graph if text.is_empty() || Path::new(text).is_dir() => {
                Err("expected the path of a Matrix Market file or an edge list".to_owned())
            }
            Domain::Graph => Ok(Value::Graph(Arc::new(GraphFile::new(text.into())))),
            Domain::Macros => Macros::find(text.as_ref())
                .map(Value::Macros)
                .ok_or_else(|| {
                    "expected a readable .macros file, or a built-in name such as gpu-stm"
                        .to_owned()
                }),
            Domain::LaunchTimes => {
                let times: Result<_, _> = text.split(',').map(|it| it.trim().parse()).collect();
                let expected = |_| "expected whole nanoseconds, such as 9000,4000".to_owned();
                Ok(Value::LaunchTimes(Overlap::of(times.map_err(expected)?)))
            }
            Domain::Choice(choices) => (choices.iter())
                .position(|choice| choice.eq_ignore_ascii_case(text))
                .map(|index| Value::Number(index as u64))
                .ok_or_else(|| format!("expected one of {}", choices.join(", "))),
            Domain::Number { least, most } => {
                // The size parser would round a bare fraction.
                let fraction = text
                    .parse::<f64>()
                    .is_ok_and(|number| number.fract() != 0.0);
                let number = parse_size::Config::new()
                    .with_binary()
                    .parse_size(text)
                    .ok();
                number
                    .filter(|number| !fraction && (least..=most).contains(number))
                    .map(Value::Number)
                    .ok_or_else(|| {
                        format!(
                            "expected a whole number from {least} to {most} ({}); \
                         the suffixes K, M and G are powers of 1024",
                            self.summary
                        )
                    })
            }
        }
    }

    fn show(&self, value: &Value) -> Option<String> {
        Some(match (value, self.domain) {
            (Value::Unset, _) => return None,
            (Value::Number(index), Domain::Choice(choices)) => choices[*index as usize].to_owned(),
            (Value::Number(number), _) => number.to_string(),
            (Value::Graph(file), _) => file.path.display().to_string(),
            (Value::LaunchTimes(overlap), _) => overlap.value(),
            (Value::Macros(macros), _) => macros.name().to_owned(),
        })
    }
}

#[derive(Clone, Debug)]
enum Value {
    Unset,
    Number(u64),
    Graph(Arc<GraphFile>),
    LaunchTimes(Overlap),
    Macros(Macros),
}

/// A value for each parameter of one workload.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub workload: String,
    pub parameters: &'static [Parameter],
    values: Vec<Value>,
}

impl Settings {
    pub fn new(workload: &str, parameters: &'static [Parameter]) -> Self {
        let values = parameters
            .iter()
            .map(|parameter| match parameter.domain {
                Domain::Graph | Domain::LaunchTimes | Domain::Macros => Value::Unset,
                _ => Value::Number(parameter.default),
            })
            .collect();
        Self {
            workload: workload.to_owned(),
            parameters,
            values,
        }
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.parameters
            .iter()
            .position(|parameter| parameter.key == key)
    }

    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Error> {
        let index = self.position(key).ok_or_else(|| Error::UnknownKey {
            workload: self.workload.clone(),
            key: key.to_owned(),
            known: self
                .parameters
                .iter()
                .map(|known| known.key)
                .collect::<Vec<_>>()
                .join(", "),
        })?;
        let value = self.parameters[index].parse(text.trim());
        self.values[index] = value.map_err(|cause| self.bad_value(key, text.to_owned(), cause))?;
        Ok(())
    }

    pub fn shown(&self) -> impl Iterator<Item = (&'static str, String)> {
        let is_graph = |value: &Value| matches!(value, Value::Graph(_));
        let replaced = self.values.iter().position(is_graph).unwrap_or(0);
        let pairs = self.parameters.iter().zip(&self.values).skip(replaced);
        pairs.filter_map(|(parameter, value)| Some((parameter.key, parameter.show(value)?)))
    }

    pub fn number(&self, key: &str) -> u64 {
        match self.values[self.declared(key)] {
            Value::Number(number) => number,
            _ => unreachable!("`{key}` is not a number"),
        }
    }

    /// The user's graph, if there is one.
    pub fn graph(&self) -> Option<&GraphFile> {
        self.values.iter().find_map(|value| match value {
            Value::Graph(file) => Some(&**file),
            _ => None,
        })
    }

    pub fn macros(&self) -> Option<&Macros> {
        self.values.iter().find_map(|value| match value {
            Value::Macros(macros) => Some(macros),
            _ => None,
        })
    }

    /// The files that its values were read from. A pipe is none, since it cannot be read again.
    pub fn files(&self) -> Vec<PathBuf> {
        let graph = self.graph().map(|it| it.path.clone());
        let paths = graph
            .into_iter()
            .chain(self.macros().map(|it| it.name().into()));
        paths.filter(|path| path.is_file()).collect()
    }

    pub fn overlap(&self) -> Option<Overlap> {
        self.values.iter().find_map(|value| match value {
            Value::LaunchTimes(overlap) => Some(overlap.clone()),
            _ => None,
        })
    }

    /// Gives the workload this very list, if it takes one.
    pub fn share_overlap(&mut self, overlap: &Overlap) {
        if let Some(index) = self.position(Overlap::KEY) {
            self.values[index] = Value::LaunchTimes(overlap.clone());
        }
    }

    pub fn put(&mut self, key: &str, value: u64) {
        let index = self.declared(key);
        self.values[index] = Value::Number(value);
    }

    pub fn text(&self, key: &str) -> String {
        let index = self.declared(key);
        let text = self.parameters[index].show(&self.values[index]);
        text.unwrap_or_default()
    }

    /// The error for a value that is in range but that the workload cannot use.
    pub fn refuse(&self, key: &str, cause: String) -> Error {
        self.bad_value(key, self.text(key), cause)
    }

    fn declared(&self, key: &str) -> usize {
        self.position(key)
            .expect("a workload reads only the parameters that it declares")
    }

    fn bad_value(&self, key: &str, value: String, cause: String) -> Error {
        Error::BadValue {
            workload: self.workload.clone(),
            key: key.to_owned(),
            value,
            cause,
        }
    }
}
