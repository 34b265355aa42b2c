//! Systems: all that a protocol leaves open, read from a TOML file.

mod entries;
mod host;
mod spec;
mod translation;
mod units;
mod wiring;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use cohesim_specs::SYSTEMS;
use cohesim_workloads::Target;

use crate::fabric::Fabric;
use crate::{Error, SystemError};
use entries::{Entries, Reader};
pub(crate) use host::{Paging, Residence, Thrashing};
pub(crate) use spec::{Cache, Placement, Scheduling, Spec};
pub(crate) use translation::{Tlb, Translation};
pub(crate) use units::Clock;
use wiring::Wiring;

/// A machine that can be built: its caches, its memory and its network.
#[derive(Clone, Debug)]
pub struct System {
    name: String,
    entries: Entries,
    keys: Vec<String>,
    pub(crate) spec: Spec,
    pub(crate) fabric: Arc<Fabric>,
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

    /// Reads text. Errors and runs call it `name`.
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

    /// The built-in name, or the path as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The files that it was read from: its own, and those that it extends.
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

    /// Its clock, in whose cycles an [`Observer`](crate::Observer) is told of times.
    pub fn gigahertz(&self) -> f64 {
        self.spec.clock.gigahertz
    }

    /// What a workload must know of it.
    pub fn target(&self) -> Result<Target, Error> {
        let spec = &self.spec;
        Ok(Target::new(
            spec.gpus,
            spec.cus,
            spec.cu.lanes,
            spec.line as u32,
            spec.page,
        )?)
    }

    /// The size of its lines.
    pub fn line_bytes(&self) -> u64 {
        self.spec.line
    }

    /// A file that stands alone and gives this system, with what it extends and every setting.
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
        let fabric = wiring.lay_out(&mut reader, &spec);
        reader.check()?;
        Ok(Self {
            name: name.to_owned(),
            entries,
            keys,
            spec,
            fabric: Arc::new(fabric.expect("a layout fails only by refusing a key")),
        })
    }
}
