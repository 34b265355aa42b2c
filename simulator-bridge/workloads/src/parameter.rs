//! The keys that `--set` gives to a workload.

use crate::Error;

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
}

#[derive(Clone, Copy, Debug)]
enum Domain {
    Number { least: u64, most: u64 },
    Choice(&'static [&'static str]),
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
        }
    }

    fn parse(&self, text: &str) -> Result<u64, String> {
        match self.domain {
            Domain::Choice(choices) => (choices.iter())
                .position(|choice| choice.eq_ignore_ascii_case(text))
                .map(|index| index as u64)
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

    fn show(&self, value: u64) -> String {
        match self.domain {
            Domain::Number { .. } => value.to_string(),
            Domain::Choice(choices) => choices[value as usize].to_owned(),
        }
    }
}

/// A value for each parameter of one workload.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub workload: String,
    pub parameters: &'static [Parameter],
    values: Vec<u64>,
}

impl Settings {
    pub fn new(workload: &str, parameters: &'static [Parameter]) -> Self {
        let values = parameters
            .iter()
            .map(|parameter| parameter.default)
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
        let pairs = self.parameters.iter().zip(&self.values);
        pairs.map(|(parameter, &value)| (parameter.key, parameter.show(value)))
    }

    pub fn number(&self, key: &str) -> u64 {
        self.values[self.declared(key)]
    }

    pub fn put(&mut self, key: &str, value: u64) {
        let index = self.declared(key);
        self.values[index] = value;
    }

    pub fn text(&self, key: &str) -> String {
        self.parameters[self.declared(key)].show(self.number(key))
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
