//! The values of one workload's parameters.

use std::path::PathBuf;

use cohesim_models::Macros;

use super::overlap::Overlap;
use super::parameter::{Parameter, Value};
use crate::graph::GraphFile;
use crate::stream::Error;

/// A value for each parameter of one workload.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub workload: String,
    pub parameters: &'static [Parameter],
    values: Vec<Value>,
}

impl Settings {
    pub fn new(workload: &str, parameters: &'static [Parameter]) -> Self {
        Self {
            workload: workload.to_owned(),
            parameters,
            values: parameters.iter().map(Parameter::default_value).collect(),
        }
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.parameters.iter().position(|it| it.key == key)
    }

    pub fn set(&mut self, key: &str, text: &str) -> Result<(), Error> {
        let index = self.position(key).ok_or_else(|| Error::UnknownKey {
            workload: self.workload.clone(),
            key: key.to_owned(),
            known: Vec::from_iter(self.parameters.iter().map(|it| it.key)).join(", "),
        })?;
        let value = self.parameters[index].parse(text.trim());
        self.values[index] = value.map_err(|cause| self.bad_value(key, text.to_owned(), cause))?;
        Ok(())
    }

    /// The values in force, as text. A user's graph hides the parameters of the generated one.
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

    /// The value of a parameter, if it is one that need not be whole.
    pub fn real(&self, key: &str) -> Option<f64> {
        match self.values[self.declared(key)] {
            Value::Real(real) => Some(real),
            _ => None,
        }
    }

    pub fn numbers<const N: usize>(&self, keys: [&str; N]) -> [u64; N] {
        keys.map(|key| self.number(key))
    }

    /// The value of a number that only some workloads of a family take.
    pub fn optional_number(&self, key: &str) -> Option<u64> {
        self.position(key).map(|_| self.number(key))
    }

    /// The value of a number that must be a multiple of `unit`, for the reason `why`.
    pub fn multiple_of(&self, key: &str, unit: u64, why: &str) -> Result<u64, Error> {
        let next = self.number(key).next_multiple_of(unit);
        if next == self.number(key) {
            return Ok(next);
        }
        let cause = format!("{why}, so use a multiple of {unit}, such as {next}");
        Err(self.refuse(key, cause))
    }

    /// What `table` gives for the chosen name.
    pub fn choice<T: Clone>(&self, key: &str, table: &[(&str, T)]) -> T {
        let name = self.text(key);
        let entry = table.iter().find(|entry| entry.0 == name);
        entry.expect("the table has every choice").1.clone()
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

    /// The files that the values were read from. A pipe is left out, since it cannot be read again.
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

    /// Makes the workload share `overlap` with the caller, if it has that parameter.
    pub fn share_overlap(&mut self, overlap: &Overlap) {
        if let Some(index) = self.position(Overlap::KEY) {
            self.values[index] = Value::LaunchTimes(overlap.clone());
        }
    }

    pub fn put(&mut self, key: &str, value: u64) {
        let index = self.declared(key);
        self.values[index] = Value::Number(value);
    }

    fn text(&self, key: &str) -> String {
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
