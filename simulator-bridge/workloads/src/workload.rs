//! Finding a workload, setting its parameters and opening it.

use std::path::{Path, PathBuf};
use std::sync::{Arc, atomic::AtomicBool};

use crate::generators::{self, Generator, Plan};
use crate::{Error, Parameter, Steps, Target, parameter::Settings, traces};

/// A generator or a trace, with its parameters. It can be opened any number of times, from any
/// thread, and gives the same steps each time.
#[derive(Clone, Debug)]
pub struct Workload {
    source: Source,
    settings: Settings,
}

#[derive(Clone, Debug)]
enum Source {
    Generator(&'static Generator),
    Trace(PathBuf),
}

impl Workload {
    /// The built-in workloads, at their default sizes.
    pub fn catalogue() -> impl Iterator<Item = Self> {
        generators::all().map(Self::built_in)
    }

    /// The twelve benchmarks of the TSM study, at their default sizes.
    pub fn benchmarks() -> impl Iterator<Item = Self> {
        generators::BENCHMARKS.iter().map(Self::built_in)
    }

    fn built_in(generator: &'static Generator) -> Self {
        let settings = Settings::new(generator.name, generator.parameters);
        Self {
            source: Source::Generator(generator),
            settings,
        }
    }

    /// The workloads of a first, quick comparison, at small sizes: each makes at least 100,000
    /// requests of 64 B.
    pub fn quick_suite() -> impl Iterator<Item = Self> {
        generators::all().filter_map(|generator| {
            let mut workload = Self::built_in(generator);
            workload.settings.put("size", generator.small_size?);
            Some(workload)
        })
    }

    /// The built-in workload of this name, or else the trace at this path.
    pub fn find(name: &str) -> Result<Self, Error> {
        if let Some(workload) = Self::catalogue().find(|workload| workload.name() == name) {
            return Ok(workload);
        }
        if let Some(path) = traces::locate(Path::new(name)) {
            let settings = Settings::new(name, traces::PARAMETERS);
            return Ok(Self {
                source: Source::Trace(path),
                settings,
            });
        }
        let lower = name.to_lowercase();
        let distances = generators::all().map(|g| (strsim::osa_distance(g.name, &lower), g.name));
        let fix = match distances.min() {
            _ if Path::new(name).is_dir() => {
                "the folder has no kernelslist.g: name a trace in it".to_owned()
            }
            Some((0..=2, near)) => format!("did you mean `{near}`?"),
            _ => "check the path, or see `cohesim list` for the names".to_owned(),
        };
        Err(Error::UnknownWorkload {
            name: name.to_owned(),
            fix,
        })
    }

    /// The built-in name, or the path as it was given.
    pub fn name(&self) -> &str {
        &self.settings.workload
    }

    /// One line on what it is.
    pub fn summary(&self) -> &'static str {
        match &self.source {
            Source::Generator(generator) => generator.summary,
            Source::Trace(_) => "a trace, recognised by its content",
        }
    }

    /// The keys that [`Workload::set`] takes.
    pub fn parameters(&self) -> &'static [Parameter] {
        self.settings.parameters
    }

    /// Whether `key` is one of its parameters.
    pub fn takes(&self, key: &str) -> bool {
        self.settings.position(key).is_some()
    }

    /// Sets one parameter from the user's text.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.settings.set(key, value)
    }

    /// Every parameter's present value, as [`Workload::set`] would take it.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.settings.shown()
    }

    /// The files that a run reads: a trace, and the kernel files that it lists.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        match &self.source {
            Source::Generator(_) => Ok(Vec::new()),
            Source::Trace(path) => traces::files(path),
        }
    }

    /// Begins a run on `target`.
    pub fn open(&self, target: &Target) -> Result<Steps, Error> {
        self.open_until(target, &Arc::default())
    }

    /// The same, but reading a trace ends with [`Error::Interrupted`] soon after `stop` is set. One
    /// step can take minutes, since a traced kernel is read whole before it runs.
    pub fn open_until(&self, target: &Target, stop: &Arc<AtomicBool>) -> Result<Steps, Error> {
        match &self.source {
            Source::Generator(generator) => (generator.open)(&self.settings, Plan::new(target)),
            Source::Trace(path) => traces::open(path, &self.settings, target, stop),
        }
    }
}
