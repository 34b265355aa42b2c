//! Settings, each of which goes to whichever protocol, system or workload has its key.

use std::path::Path;

use cohesim_protocols::{Compiled, Source};
use cohesim_text::name::nearest;
use cohesim_timing::System;
use cohesim_workloads::Workload;

use crate::error::Error;

/// Keys and values, as `--set` gives them. A later value of a key replaces an earlier one.
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub &'a [(String, String)]);

impl Settings<'_> {
    pub(crate) fn contains(self, key: &str) -> bool {
        self.0.iter().any(|(own, _)| own == key)
    }

    /// Fails if a key is not among `known`.
    pub fn require_known(self, known: &[&str]) -> Result<(), Error> {
        let Some((key, _)) = self.0.iter().find(|it| !known.contains(&it.0.as_str())) else {
            return Ok(());
        };
        let cause = match nearest(key, known.iter().copied()) {
            Some(near) => format!("there is no such parameter; did you mean `{near}`?"),
            None if known.is_empty() => "there are no parameters to set".to_owned(),
            None => format!(
                "there is no such parameter; choose from {}",
                known.join(", ")
            ),
        };
        Err(Error::Invalid(format!("--set {key}: {cause}")))
    }

    /// Compiles `source` with the settings that name its parameters.
    pub fn compile(self, source: &Source) -> Result<Compiled, Error> {
        let own = self.0.iter().filter(|(key, _)| has_parameter(source, key));
        let values = own.map(|(key, value)| match value.parse() {
            Ok(number) => Ok((key.clone(), number)),
            Err(cause) => Err(Error::Invalid(format!(
                "--set {key}={value}: expected a whole number: {cause}"
            ))),
        });
        Ok(source.compile(&values.collect::<Result<Vec<_>, _>>()?)?)
    }

    /// Opens a system, with the settings that name its keys.
    pub(crate) fn open_system(self, name: &Path) -> Result<System, Error> {
        self.apply_to_system(&System::open(name)?)
    }

    /// A copy of `system`, with the settings that name its keys.
    pub(crate) fn apply_to_system(self, system: &System) -> Result<System, Error> {
        let own = self.0.iter().filter(|(key, _)| has_key(system, key));
        Ok(system.with(own.map(|(key, value)| (key.as_str(), value.as_str())))?)
    }

    /// A copy of `workload`, with the settings that name its parameters.
    pub(crate) fn apply_to_workload(self, workload: &Workload) -> Result<Workload, Error> {
        let mut changed = workload.clone();
        for (key, value) in self.0.iter().filter(|(key, _)| workload.takes(key)) {
            changed.set(key, value)?;
        }
        Ok(changed)
    }

    /// Refuses any setting that none of the inputs takes, and then gives the workloads theirs.
    pub(crate) fn configure(
        self,
        workloads: &mut [Workload],
        systems: &[System],
        sources: &[Source],
    ) -> Result<(), Error> {
        let parameters = workloads.iter().flat_map(Workload::parameters);
        let mut known: Vec<&str> = parameters.map(|parameter| parameter.key).collect();
        known.extend(sources.iter().flat_map(Source::parameters));
        known.extend(systems.iter().flat_map(System::keys));
        self.require_known(&known)?;
        for workload in workloads {
            *workload = self.apply_to_workload(workload)?;
        }
        Ok(())
    }
}

pub(crate) fn has_parameter(protocol: &Source, key: &str) -> bool {
    protocol.parameters().any(|own| own == key)
}

pub(crate) fn has_key(system: &System, key: &str) -> bool {
    system.keys().any(|own| own == key)
}
