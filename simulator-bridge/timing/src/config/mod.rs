//! System configuration: all that a protocol leaves open, read from a TOML file.

pub(crate) mod arrays;
pub(crate) mod cores;
mod entries;
pub(crate) mod host;
pub(crate) mod interconnect;
mod reader;
pub(crate) mod spec;
pub(crate) mod translation;
pub(crate) mod units;
mod wiring;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cohesim_specs::SYSTEMS;
use cohesim_workloads::{Pipeline, Target};

use crate::error::{Error, SystemError};
use entries::Entries;
use interconnect::Interconnect;
use reader::Reader;
use spec::Spec;
use wiring::Wiring;

/// A multi-GPU system: its caches, its memory and its network.
#[derive(Clone, Debug)]
pub struct System {
    name: String,
    entries: Entries,
    keys: Vec<String>,
    pub(crate) spec: Spec,
    pub(crate) interconnect: Arc<Interconnect>,
}

impl System {
    /// The names of the built-in systems.
    pub fn built_in() -> impl Iterator<Item = &'static str> {
        SYSTEMS.iter().map(|(name, _)| name)
    }

    /// Opens a built-in system by its name, or a file by its path.
    pub fn open(name_or_path: impl AsRef<Path>) -> Result<Self, SystemError> {
        let path = name_or_path.as_ref();
        let name = path.to_string_lossy();
        let built_in = Self::built_in().find(|known| known.eq_ignore_ascii_case(&name));
        Self::build(built_in.unwrap_or(&name), Entries::open(path)?)
    }

    /// Reads a system from text. Errors and runs call the system `name`.
    pub fn from_text(name: &str, text: &str) -> Result<Self, SystemError> {
        Self::build(name, Entries::parse(name, text, Path::new(""), 0)?)
    }

    /// This system with some of its keys changed, all at once.
    pub fn with<'a>(
        &self,
        settings: impl IntoIterator<Item = (&'a str, &'a str)>,
    ) -> Result<Self, SystemError> {
        let mut entries = self.entries.clone();
        for (key, value) in settings {
            entries.set(key, value);
        }
        Self::build(&self.name, entries)
    }

    /// The keys that [`System::with`] has changed, with their values.
    pub(crate) fn settings(&self) -> BTreeMap<String, String> {
        self.entries.settings()
    }

    /// The built-in name, or the path as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The files that the system was read from: its own, and those that it extends.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.entries.files.iter().cloned()
    }

    /// The comment on the file's first line.
    pub fn summary(&self) -> &str {
        &self.entries.summary
    }

    /// The protocol to run when none is named: a built-in name or a path.
    pub fn default_protocol(&self) -> &Path {
        Path::new(&self.spec.protocol)
    }

    /// The frequency of the clock in whose cycles an [`Observer`](crate::Observer) is told of
    /// times.
    pub fn gigahertz(&self) -> f64 {
        self.spec.clock.gigahertz
    }

    /// What a workload must know of the system.
    pub fn target(&self) -> Result<Target, Error> {
        let spec = &self.spec;
        let pipeline = Pipeline {
            issue: spec.cu.alu as u32,
            integer: spec.cu.integer_alu as u32,
            double: spec.cu.double_alu as u32,
            special: spec.cu.special_alu as u32,
            latency: spec.cu.alu_latency as u32,
            shared_latency: (spec.cu.shared_latency)
                .unwrap_or((spec.cu.pipeline + spec.l1.latency).min(1 << 20))
                as u32,
        };
        Ok(Target::new(
            spec.gpus,
            spec.cus,
            spec.cu.lanes,
            spec.line as u32,
            spec.page,
        )?
        .with_pipeline(pipeline, spec.clock.gigahertz)
        .with_cores(spec.core_count()))
    }

    /// The size of a cache line.
    pub fn line_bytes(&self) -> u64 {
        self.spec.line
    }

    /// The text of a self-contained file for this system, with `extends` and all settings applied.
    pub fn source(&self) -> String {
        self.entries.source()
    }

    /// The keys that [`System::with`] can change.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().map(String::as_str)
    }

    fn build(name: &str, entries: Entries) -> Result<Self, SystemError> {
        let mut reader = Reader::new(&entries);
        Spec::read_version(&mut reader);
        reader.check()?;
        let spec = Spec::read(&mut reader);
        let wiring = Wiring::read(&mut reader, &spec);
        let keys = reader.keys()?;
        reader.check()?;
        spec.validate(&mut reader);
        reader.check()?;
        let interconnect = wiring.lay_out(&mut reader, &spec);
        reader.check()?;
        Ok(Self {
            name: name.to_owned(),
            entries,
            keys,
            spec,
            interconnect: Arc::new(interconnect.expect("a layout fails only by refusing a key")),
        })
    }
}
