//! The declaration and parsing of the keys that `--set` gives to a workload.

use std::path::Path;
use std::sync::Arc;

use cohesim_models::Macros;

use super::overlap::Overlap;
use super::variant::Variant;
use crate::graph::GraphFile;

/// One key that a workload takes.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Parameter {
    /// The name under which it is set.
    pub key: &'static str,
    /// A one-line description.
    pub summary: &'static str,
    default: u64,
    domain: Domain,
    pub(crate) variants: &'static [Variant],
}

#[derive(Clone, Copy, Debug)]
enum Domain {
    Number {
        least: u64,
        most: u64,
    },
    /// Any finite number. The default is its bits.
    Real,
    Choice(&'static [&'static str]),
    Graph,
    LaunchTimes,
    Macros,
}

impl Parameter {
    const fn new(key: &'static str, default: u64, domain: Domain) -> Self {
        Self {
            key,
            summary: "",
            default,
            domain,
            variants: &[],
        }
    }

    /// A whole number from `least` to `most`.
    pub(crate) const fn number(key: &'static str, default: u64, [least, most]: [u64; 2]) -> Self {
        Self::new(key, default, Domain::Number { least, most })
    }

    /// A number that may be negative or have a fraction.
    pub(crate) const fn real(key: &'static str, default: f64) -> Self {
        Self::new(key, default.to_bits(), Domain::Real)
    }

    /// One of several names, of which the first is the default.
    pub(crate) const fn choice(key: &'static str, choices: &'static [&'static str]) -> Self {
        Self::new(key, 0, Domain::Choice(choices))
    }

    /// The path of a graph, which is unset by default. The parameters that come before it describe
    /// the generated graph that it replaces.
    pub(crate) const fn graph(key: &'static str) -> Self {
        Self::new(key, 0, Domain::Graph)
    }

    /// A list of nanoseconds, which is unset by default.
    pub(crate) const fn launch_times(key: &'static str) -> Self {
        Self::new(key, 0, Domain::LaunchTimes)
    }

    /// Litmus macros, built in or from a file, which are unset by default.
    pub(crate) const fn macros(key: &'static str) -> Self {
        Self::new(key, 0, Domain::Macros)
    }

    /// Says what the parameter means, as every parameter must.
    pub(crate) const fn about(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    /// Names the values that a tuner should try.
    pub(crate) const fn offering(self, variants: &'static [Variant]) -> Self {
        Self { variants, ..self }
    }

    /// Whether the parameter's value may be a path.
    pub fn takes_a_file(&self) -> bool {
        matches!(self.domain, Domain::Graph | Domain::Macros)
    }

    pub(super) fn default_value(&self) -> Value {
        match self.domain {
            Domain::Graph | Domain::LaunchTimes | Domain::Macros => Value::Unset,
            Domain::Number { .. } | Domain::Choice(_) => Value::Number(self.default),
            Domain::Real => Value::Real(f64::from_bits(self.default)),
        }
    }

    pub(super) fn parse(&self, text: &str) -> Result<Value, String> {
        match self.domain {
            Domain::Graph if text.is_empty() || Path::new(text).is_dir() => {
                Err("expected the path of a Matrix Market file or an edge list".to_owned())
            }
            Domain::Graph => Ok(Value::Graph(Arc::new(GraphFile::new(text.into())))),
            Domain::Macros => {
                let expected =
                    "expected a readable .macros file, or a built-in name such as gpu-stm";
                Ok(Value::Macros(Macros::find(text.as_ref()).ok_or(expected)?))
            }
            Domain::LaunchTimes => {
                let times: Result<_, _> = text.split(',').map(|it| it.trim().parse()).collect();
                let expected = |_| "expected whole nanoseconds, such as 9000,4000".to_owned();
                Ok(Value::LaunchTimes(Overlap::of(times.map_err(expected)?)))
            }
            Domain::Real => (text.parse().ok())
                .filter(|real: &f64| real.is_finite())
                .map(Value::Real)
                .ok_or_else(|| format!("expected a number ({})", self.summary)),
            Domain::Choice(choices) => (choices.iter())
                .position(|choice| choice.eq_ignore_ascii_case(text))
                .map(|index| Value::Number(index as u64))
                .ok_or_else(|| format!("expected one of {}", choices.join(", "))),
            Domain::Number { least, most } => {
                // The size parser would round a bare fraction.
                let is_fraction = text.parse().is_ok_and(|it: f64| it.fract() != 0.0);
                match cohesim_text::size::parse_size(text) {
                    Some(number) if !is_fraction && (least..=most).contains(&number) => {
                        Ok(Value::Number(number))
                    }
                    _ => Err(format!(
                        "expected a whole number from {least} to {most} ({}); \
                         the suffixes K, M and G are powers of 1024",
                        self.summary
                    )),
                }
            }
        }
    }

    pub(super) fn show(&self, value: &Value) -> Option<String> {
        Some(match (value, self.domain) {
            (Value::Unset, _) => return None,
            (Value::Number(index), Domain::Choice(choices)) => choices[*index as usize].to_owned(),
            (Value::Number(number), _) => number.to_string(),
            (Value::Real(real), _) => real.to_string(),
            (Value::Graph(file), _) => file.path.display().to_string(),
            (Value::LaunchTimes(overlap), _) => overlap.value(),
            (Value::Macros(macros), _) => macros.name().to_owned(),
        })
    }
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Unset,
    Number(u64),
    Real(f64),
    Graph(Arc<GraphFile>),
    LaunchTimes(Overlap),
    Macros(Macros),
}

/// The names in a table of choices, for [`Parameter::choice`].
pub(crate) const fn choice_names<T, const N: usize>(
    table: &[(&'static str, T); N],
) -> [&'static str; N] {
    let (mut names, mut next) = ([""; N], 0);
    while next < N {
        names[next] = table[next].0;
        next += 1;
    }
    names
}
