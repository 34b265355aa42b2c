//! Settings, each given to whichever protocol, system or workload has its key.

use std::path::Path;

use cohesim_protocols::{Compiled, Source, nearest};
use cohesim_timing::System;
use cohesim_workloads::Workload;

use crate::Error;

/// Keys and values, as `--set` gives them.
#[derive(Clone, Copy, Debug)]
pub struct Settings<'a>(pub &'a [(String, String)]);

impl Settings<'_> {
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
        Err(Error::Unfit(format!("--set {key}: {cause}")))
    }

    /// Compiles `source` with the settings that name its parameters.
    pub fn compile(self, source: &Source) -> Result<Compiled, Error> {
        let own = self
            .0
            .iter()
            .filter(|(key, _)| source.parameters().any(|known| known == key));
        let values = own.map(|(key, value)| match value.parse() {
            Ok(number) => Ok((key.clone(), number)),
            Err(cause) => Err(Error::Unfit(format!(
                "--set {key}={value}: expected a whole number: {cause}"
            ))),
        });
        Ok(source.compile(&values.collect::<Result<Vec<_>, _>>()?)?)
    }

    /// Opens a system, with the settings that name its keys.
    pub fn system(self, name: &Path) -> Result<System, Error> {
        let system = System::open(name)?;
        let own = self
            .0
            .iter()
            .filter(|(key, _)| system.keys().any(|known| known == key));
        Ok(system.with(own.map(|(key, value)| (key.as_str(), value.as_str())))?)
    }

    /// Gives the workloads their settings, and refuses any that nothing takes.
    pub fn configure(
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
        for (key, value) in self.0 {
            for workload in workloads.iter_mut().filter(|workload| workload.takes(key)) {
                workload.set(key, value)?;
            }
        }
        Ok(())
    }
}
