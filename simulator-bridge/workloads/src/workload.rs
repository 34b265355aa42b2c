//! Finding a workload, setting its parameters and opening it.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use cohesim_protocols::nearest;

use crate::generators::{self, Generator, Plan};
use crate::{Error, Overlap, Parameter, Permutation, Steps, Target, Variant};
use crate::{packing, parameter::Settings, traces};

/// A generator or a trace, with its parameters. It can be opened any number of times, from any
/// thread, and gives the same steps each time; but a pipe only once.
#[derive(Clone, Debug)]
pub struct Workload {
    source: Source,
    settings: Settings,
}

#[derive(Clone, Debug)]
enum Source {
    Generator(&'static Generator),
    /// With whether it has been opened.
    Trace(PathBuf, Arc<AtomicBool>),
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

    /// The built-in workload of this name, or else the trace at this path, or PageRank on the graph
    /// at this path.
    pub fn find(name: &str) -> Result<Self, Error> {
        if let Some(workload) = Self::catalogue().find(|workload| workload.name() == name) {
            return Ok(workload);
        }
        if let Some(path) = traces::locate(Path::new(name)) {
            if traces::graph::is_graph(&path) {
                let mut workload = Self::built_in(&generators::ON_A_GRAPH);
                name.clone_into(&mut workload.settings.workload);
                return workload.set("graph", name).map(|()| workload);
            }
            let settings = Settings::new(name, &packing::TRACE_PARAMETERS);
            return Ok(Self {
                source: Source::Trace(path, Arc::default()),
                settings,
            });
        }
        let fix = match nearest(name, generators::all().map(|generator| generator.name)) {
            _ if Path::new(name).is_dir() => {
                "the folder has no kernel list, or several: name a trace in it".to_owned()
            }
            Some(near) => format!("did you mean `{near}`?"),
            None => "check the path, or see `cohesim list` for the names".to_owned(),
        };
        Err(Error::UnknownWorkload {
            name: name.to_owned(),
            fix,
        })
    }

    /// The built-in workload that made a run of this name and these settings; none for a trace.
    pub fn behind(name: &str, settings: &BTreeMap<String, String>) -> Option<Self> {
        let named = generators::all().find(|generator| generator.name == name);
        let on_a_graph = settings
            .contains_key("graph")
            .then_some(&generators::ON_A_GRAPH);
        named.or(on_a_graph).map(Self::built_in)
    }

    /// The built-in name, or the path as it was given.
    pub fn name(&self) -> &str {
        &self.settings.workload
    }

    /// One line on what it is.
    pub fn summary(&self) -> &'static str {
        match &self.source {
            Source::Generator(generator) => generator.summary,
            Source::Trace(..) => "a trace, recognised by its content",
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
        self.settings.set(key, value)?;
        // A small graph is read now, so that a fault in it comes before any long work.
        match self.settings.graph().filter(|file| file.is_small()) {
            Some(file) => file.read(&Arc::default()).map(drop),
            None => Ok(()),
        }
    }

    /// The present value of every parameter that is in force, as [`Workload::set`] would take it.
    pub fn settings(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.settings.shown()
    }

    /// The files that a run reads: a graph, macros, or a trace and the kernel files that it lists.
    pub fn files(&self) -> Result<Vec<PathBuf>, Error> {
        match &self.source {
            Source::Generator(_) => Ok(self.settings.files()),
            Source::Trace(path, _) => traces::files(path),
        }
    }

    /// The share of lanes that stand idle in a trace's instructions, if its format has lane masks. A
    /// generator tells of its own in its counts: see [`divergence`](crate::divergence).
    pub fn recorded_divergence(&self, stop: &Arc<AtomicBool>) -> Result<Option<f64>, Error> {
        match &self.source {
            Source::Generator(_) => Ok(None),
            Source::Trace(path, _) => traces::idle_lanes(&traces::files(path)?, stop),
        }
    }

    /// The other ways in which it can do its work.
    pub fn variants(&self) -> impl Iterator<Item = &'static Variant> + use<> {
        self.parameters().iter().flat_map(|it| it.variants)
    }

    /// A copy for one run, whose host works while its kernels run. It must be told how long each
    /// launch took.
    pub fn overlapped(&self, overlap: &Overlap) -> Self {
        let mut workload = self.clone();
        workload.settings.share_overlap(overlap);
        workload
    }

    /// Whether its host can reorder its jobs and their data.
    pub fn can_be_remapped(&self) -> bool {
        self.takes("remap")
    }

    /// How a run on `target` arranges its jobs and their data: in the first round, and wherever that
    /// changes. There are none if it cannot be remapped.
    pub fn permutations(&self, target: &Target) -> Result<Vec<Permutation>, Error> {
        let (Source::Generator(generator), true) = (&self.source, self.can_be_remapped()) else {
            return Ok(Vec::new());
        };
        let (sender, sent) = mpsc::channel();
        let mut plan = Plan::new(target, &Arc::default());
        plan.permutations = Some(sender);
        let mut changes = Vec::<Permutation>::new();
        for step in (generator.open)(&self.settings, plan)? {
            step?;
            changes.extend(sent.try_iter());
            changes.dedup_by(|new, old| {
                (&new.jobs, &new.elements, &new.copies) == (&old.jobs, &old.elements, &old.copies)
            });
        }
        Ok(changes)
    }

    /// Begins a run on `target`.
    pub fn open(&self, target: &Target) -> Result<Steps, Error> {
        self.open_until(target, &Arc::default())
    }

    /// The same, but reading a trace ends with [`Error::Interrupted`] soon after `stop` is set. One
    /// step can take minutes, since a traced kernel is read whole before it runs.
    pub fn open_until(&self, target: &Target, stop: &Arc<AtomicBool>) -> Result<Steps, Error> {
        match &self.source {
            Source::Generator(generator) => {
                (generator.open)(&self.settings, Plan::new(target, stop))
            }
            Source::Trace(path, opened) => {
                // Two readers of one pipe would each get a part.
                if opened.swap(true, Ordering::Relaxed) && path.exists() && !path.is_file() {
                    let cause = "a pipe serves only one run; save the trace as a file";
                    let (path, cause) = (path.clone(), io::Error::other(cause));
                    return Err(Error::Unreadable { path, cause });
                }
                let steps = traces::open(path, &self.settings, target, stop)?;
                Ok(packing::apply(&self.settings, steps))
            }
        }
    }
}
