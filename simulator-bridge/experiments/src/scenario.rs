//! The inputs of a single run.

use std::path::{Path, PathBuf};
use std::slice;

use cohesim_protocols::{Compiled, Source};
use cohesim_timing::System;
use cohesim_workloads::Workload;

use crate::error::Error;
use crate::settings::Settings;

/// One workload, on one system, under one protocol, each with its settings applied.
pub struct Scenario {
    /// The workload.
    pub workload: Workload,
    /// The system.
    pub system: System,
    /// The name or the path by which the protocol was opened.
    pub(crate) protocol_path: PathBuf,
    /// The protocol's text.
    pub source: Source,
    /// The protocol, with the compiler's warnings.
    pub compiled: Compiled,
}

impl Scenario {
    /// Opens each input by its built-in name or its path. The default protocol is the system's own.
    pub fn open(
        workload: &str,
        system: &Path,
        protocol: Option<&Path>,
        settings: Settings<'_>,
    ) -> Result<Self, Error> {
        let system = settings.open_system(system)?;
        let protocol_path = protocol.unwrap_or(system.default_protocol()).to_owned();
        let source = Source::open(&protocol_path)?;
        let mut workload = Workload::find(workload)?;
        let (systems, sources) = (slice::from_ref(&system), slice::from_ref(&source));
        settings.configure(slice::from_mut(&mut workload), systems, sources)?;
        Ok(Self {
            compiled: settings.compile(&source)?,
            workload,
            system,
            protocol_path,
            source,
        })
    }

    /// The files that the inputs may have come from.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        let mut files = self.workload.files()?;
        files.extend(self.system.files().chain(self.source.files()));
        Ok(files)
    }
}
