//! Settings, each of which goes to whichever protocol, system or workload has its key.

use std::path::Path;

use cohesim_protocols::{Compiled, Source};
use cohesim_text::name::nearest;
use cohesim_timing::System;
use cohesim_workloads::Workload;
use indexmap::IndexMap;
use itertools::Itertools;

use crate::error::Error;

/// Keys and values, as `--set` gives them. A later value of a key replaces an earlier one. A key such as
/// `fir.size` is only for the workload or the protocol of that name.
#[derive(Clone, Copy)]
pub struct Settings<'a>(pub &'a [(String, String)]);

impl<'a> Settings<'a> {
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

    /// The settings for one input. `own_key` gives the parameter that a key names there, if any. A key
    /// with the input's name before it wins over a bare one.
    fn own(self, own_key: impl Fn(&str) -> Option<&str>) -> IndexMap<&'a str, &'a str> {
        let own = self.0.iter().filter_map(|(key, value)| {
            let own = own_key(key)?;
            Some((own != key, own, value.as_str()))
        });
        let own = own.sorted_by_key(|&(is_qualified, ..)| is_qualified);
        own.map(|(_, key, value)| (key, value)).collect()
    }

    /// These settings as they apply to one workload and one protocol, with no name before any key.
    pub(crate) fn unqualified(self, workload: &Workload, source: &Source) -> Vec<(String, String)> {
        let own = self.own(|key| {
            Some((workload_key(workload, key).or(protocol_key(source, key))).unwrap_or(key))
        });
        (own.into_iter()
            .map(|(key, value)| (key.to_owned(), value.to_owned())))
        .collect()
    }

    /// Whether any setting gives a value to this parameter of a protocol.
    pub(crate) fn fixes(self, source: &Source, parameter: &str) -> bool {
        self.own(|key| protocol_key(source, key))
            .contains_key(parameter)
    }

    /// Compiles `source` with the settings that name its parameters.
    pub fn compile(self, source: &Source) -> Result<Compiled, Error> {
        let own = self.own(|key| protocol_key(source, key)).into_iter();
        let values = own.map(|(key, value)| match value.parse() {
            Ok(number) => Ok((key.to_owned(), number)),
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
        for (key, value) in self.own(|key| workload_key(workload, key)) {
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
        let mut unclaimed = self.0.to_vec();
        unclaimed.retain(|(key, _)| {
            workloads.iter().all(|it| workload_key(it, key).is_none())
                && sources.iter().all(|it| protocol_key(it, key).is_none())
                && !known.contains(&key.as_str())
        });
        // A key with a dot may be a misspelling of one that is for a single workload.
        let has_dot = unclaimed.first().is_some_and(|(key, _)| key.contains('.'));
        let qualified = Vec::from_iter(workloads.iter().filter(|_| has_dot).flat_map(|workload| {
            (workload.parameters().iter()).map(|it| format!("{}.{}", workload.name(), it.key))
        }));
        let known = qualified.iter().map(String::as_str).chain(known).unique();
        Settings(&unclaimed).require_known(&known.collect_vec())?;
        for workload in workloads {
            *workload = self.apply_to_workload(workload)?;
        }
        Ok(())
    }
}

/// The parameter that `key` names, if `takes` accepts it: the key itself, or what follows a name that
/// `is_called` accepts and a dot.
fn own_key(
    key: &str,
    takes: impl Fn(&str) -> bool,
    is_called: impl Fn(&str) -> bool,
) -> Option<&str> {
    let qualified = key
        .rsplit_once('.')
        .filter(|&(name, own)| takes(own) && is_called(name));
    takes(key).then_some(key).or(qualified.map(|(_, own)| own))
}

fn workload_key<'k>(workload: &Workload, key: &'k str) -> Option<&'k str> {
    own_key(key, |it| workload.takes(it), |name| name == workload.name())
}

/// A protocol is known by its file, with or without the folder and the extension, and by its own name.
pub(crate) fn protocol_key<'k>(source: &Source, key: &'k str) -> Option<&'k str> {
    let is_called = |name: &str| {
        name == source.file()
            || Path::new(source.file()).file_stem() == Some(name.as_ref())
            || source.compile(&[]).is_ok_and(|it| it.protocol.name == name)
    };
    own_key(
        key,
        |it| source.parameters().any(|own| own == it),
        is_called,
    )
}

pub(crate) fn has_key(system: &System, key: &str) -> bool {
    system.keys().any(|own| own == key)
}
