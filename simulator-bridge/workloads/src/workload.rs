//! Finding a workload, setting its parameters and opening it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use cohesim_text::name::nearest;

use crate::builder::{Generator, HostProgram};
use crate::file_kind::FileKind;
use crate::generators;
use crate::input::has_extension;
use crate::kernels::{self, LaunchFile};
use crate::parameters::{Overlap, Parameter, Settings, Variant};
use crate::stream::{Error, Permutation, Steps, Target};
use crate::traces;

/// A generator, a trace or a launch file, with its parameters. It can be opened any number of times, from any
/// thread, and gives the same steps each time. A pipe can be opened only once.
#[derive(Clone, Debug)]
pub struct Workload {
    source: Source,
    settings: Settings,
}

#[derive(Clone, Debug)]
enum Source {
    Generator(&'static Generator),
    /// The trace's path, and whether it has been opened.
    Trace(PathBuf, Arc<AtomicBool>),
    Kernels(Arc<LaunchFile>),
}

impl Workload {
    /// The built-in workloads, at their default sizes.
    pub fn catalogue() -> impl Iterator<Item = Self> {
        generators::all()
            .map(Self::built_in)
            .chain(kernels::names().filter_map(Self::built_in_kernel))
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

    fn built_in_kernel(name: &str) -> Option<Self> {
        kernels::named(name).map(|file| Self::of_kernels(name, file))
    }

    fn of_kernels(name: &str, file: Arc<LaunchFile>) -> Self {
        Self {
            settings: Settings::new(name, file.parameters),
            source: Source::Kernels(file),
        }
    }

    /// The workloads of a first, quick comparison, at small sizes: each makes at least 100,000
    /// requests of 64 B.
    pub fn quick_suite() -> impl Iterator<Item = Self> {
        let generated = generators::QUICK_SUITE
            .iter()
            .map(|(generator, size)| (Self::built_in(generator), *size));
        let executed = kernels::QUICK_SUITE
            .iter()
            .filter_map(|(name, size)| Some((Self::built_in_kernel(name)?, *size)));
        generated.chain(executed).map(|(mut workload, size)| {
            workload.settings.put("size", size);
            workload
        })
    }

    /// The built-in workload of this name, or else the launch file or the trace at this path, or PageRank on the graph
    /// at this path. `trace:PATH` and `graph:PATH` say which of the two a file is.
    pub fn find(name: &str) -> Result<Self, Error> {
        Self::find_as(name, None)
    }

    /// The workload of an earlier run, from the name and the settings that were recorded with it.
    pub fn restore(name: &str, settings: &BTreeMap<String, String>) -> Result<Self, Error> {
        let kind = match settings.contains_key("graph") {
            true => FileKind::Graph,
            false => FileKind::Trace,
        };
        let mut workload = Self::find_as(name, Some(kind))?;
        for (key, value) in settings {
            workload.set(key, value)?;
        }
        Ok(workload)
    }

    fn find_as(name: &str, kind: Option<FileKind>) -> Result<Self, Error> {
        if let Some(generator) = generators::named(name) {
            return Ok(Self::built_in(generator));
        } else if let Some(kernel) = Self::built_in_kernel(name) {
            return Ok(kernel);
        }
        let prefixed = FileKind::from_prefix(name).filter(|_| !Path::new(name).exists());
        let (kind, file) = prefixed.map_or((kind, name), |(kind, file)| (Some(kind), file));
        let path = PathBuf::from(file);
        if !traces::exists(&path) {
            return Err(unknown_workload(file));
        } else if prefixed.is_none() && has_extension(&path, &["toml"]) {
            return Ok(Self::of_kernels(name, Arc::new(LaunchFile::open(&path)?)));
        } else if prefixed.is_none() && has_extension(&path, &["ptx", "cu"]) {
            return Err(Error::BadTrace {
                path,
                line: 1,
                cause: "a kernel needs a grid and arguments before it can run".to_owned(),
                fix: "name a launch file that gives those; docs/kernels.md has an example"
                    .to_owned(),
            });
        }
        match kind.or_else(|| FileKind::of(&path)) {
            Some(FileKind::Graph) => {
                let mut workload = Self::built_in(&generators::ON_A_GRAPH);
                name.clone_into(&mut workload.settings.workload);
                workload.set("graph", file).map(|()| workload)
            }
            Some(FileKind::Trace) => Ok(Self {
                source: Source::Trace(path, Arc::default()),
                settings: Settings::new(name, traces::PARAMETERS),
            }),
            None => Err(Error::GraphOrTrace(name.to_owned())),
        }
    }

    /// The built-in workload that made a run of this name and these settings; none for a trace.
    pub fn generator_of(name: &str, settings: &BTreeMap<String, String>) -> Option<Self> {
        let on_a_graph = || settings.get("graph").map(|_| &generators::ON_A_GRAPH);
        generators::named(name)
            .or_else(on_a_graph)
            .map(Self::built_in)
    }

    /// The built-in name, or the path as it was given.
    pub fn name(&self) -> &str {
        &self.settings.workload
    }

    /// A one-line description of the workload.
    pub fn summary(&self) -> &'static str {
        match &self.source {
            Source::Generator(generator) => generator.summary,
            Source::Trace(..) => "a trace, recognised by its content",
            Source::Kernels(file) => file.summary,
        }
    }

    /// The keys that [`Workload::set`] takes.
    pub fn parameters(&self) -> &'static [Parameter] {
        self.settings.parameters
    }

    /// Whether the workload has a parameter named `key`.
    pub fn takes(&self, key: &str) -> bool {
        self.settings.position(key).is_some()
    }

    /// Sets one parameter from the user's text.
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), Error> {
        self.settings.set(key, value)?;
        // A small graph is read at once, so that an error in it comes before any long work.
        match self.settings.graph().filter(|file| file.is_small()) {
            Some(file) => file.read(&Arc::default()).map(drop),
            None => Ok(()),
        }
    }

    /// The present value of every parameter that is in force, as [`Workload::set`] would take it.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.settings.shown()
    }

    /// The files that a run reads: a graph, macros, or a trace or a launch file and those that it names.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        match &self.source {
            Source::Generator(_) => Ok(self.settings.files()),
            Source::Trace(path, _) => traces::files(path),
            Source::Kernels(file) => Ok(file.inputs.clone()),
        }
    }

    /// The share of idle lanes in a trace's instructions, if its format has active masks. A
    /// generator reports its own among its counts: see [`divergence`](crate::divergence).
    pub fn recorded_divergence(&self, stop: &Arc<AtomicBool>) -> Result<Option<f64>, Error> {
        match &self.source {
            Source::Generator(_) | Source::Kernels(_) => Ok(None),
            Source::Trace(path, _) => traces::idle_lane_share(path, stop),
        }
    }

    /// The other ways in which the workload can do the same work, for a tuner to try.
    pub fn variants(&self) -> impl Iterator<Item = &'static Variant> + use<> {
        self.parameters().iter().flat_map(|it| it.variants)
    }

    /// A copy of the workload for one run, whose host works while its kernels run. The caller tells
    /// `overlap` how long each launch took.
    pub fn overlapped(&self, overlap: &Overlap) -> Self {
        let mut workload = self.clone();
        workload.settings.share_overlap(overlap);
        workload
    }

    /// Whether the workload's host program can reorder its jobs and their data.
    pub fn can_be_remapped(&self) -> bool {
        matches!(self.source, Source::Generator(_)) && self.takes("remap")
    }

    /// The order of jobs and data in the first round of a run on `target`, and in each round that
    /// changes it. The list is empty if the workload cannot be remapped.
    pub fn permutations(&self, target: &Target) -> Result<Vec<Permutation>, Error> {
        let (Source::Generator(generator), true) = (&self.source, self.can_be_remapped()) else {
            return Ok(Vec::new());
        };
        let (sender, sent) = mpsc::channel();
        let mut host = HostProgram::new(target, &Arc::default());
        host.permutations = Some(sender);
        let mut changes = Vec::<Permutation>::new();
        for step in (generator.open)(&self.settings, host)? {
            step?;
            changes.extend(sent.try_iter());
            changes.dedup_by(|new, old| {
                (&new.jobs, &new.elements, &new.copies) == (&old.jobs, &old.elements, &old.copies)
            });
        }
        Ok(changes)
    }

    /// Whether the workload is a trace that comes through a pipe, and so serves only one run.
    pub fn is_pipe(&self) -> bool {
        let is_pipe = |path: &Path| path.exists() && !path.is_file() && !path.is_dir();
        matches!(&self.source, Source::Trace(path, _) if is_pipe(path))
    }

    /// Begins a run on `target`.
    pub fn open(&self, target: &Target) -> Result<Steps, Error> {
        self.open_until(target, &Arc::default())
    }

    /// Like [`Workload::open`], but reading a trace ends with [`Error::Interrupted`] soon after
    /// `stop` is set. One step can take minutes, since a traced kernel is read whole before it
    /// runs.
    pub fn open_until(&self, target: &Target, stop: &Arc<AtomicBool>) -> Result<Steps, Error> {
        match &self.source {
            Source::Generator(generator) => {
                (generator.open)(&self.settings, HostProgram::new(target, stop))
            }
            Source::Kernels(file) => kernels::open(file, &self.settings, target, stop),
            Source::Trace(path, opened) => {
                // Two readers of one pipe would each get a part.
                if opened.swap(true, Ordering::Relaxed) && self.is_pipe() {
                    let cause = "a pipe serves only one run; save the trace as a file";
                    let (path, cause) = (path.clone(), io::Error::other(cause));
                    return Err(Error::Unreadable { path, cause });
                }
                traces::open(path, &self.settings, target, stop)
            }
        }
    }
}

fn unknown_workload(name: &str) -> Error {
    let names = generators::all().map(|generator| generator.name);
    let fix = match nearest(name, names.chain(kernels::names())) {
        _ if Path::new(name).is_dir() => {
            "the folder has no kernel list: name a trace in it".to_owned()
        }
        Some(near) => format!("did you mean `{near}`?"),
        None => "check the path, or see `cohesim list` for the names".to_owned(),
    };
    let name = name.to_owned();
    Error::UnknownWorkload { name, fix }
}
