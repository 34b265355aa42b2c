//! Planning a comparison: from the names that an experiment gives, to the runs that it needs.

use std::path::{Path, PathBuf};

use cohesim_checker::Verdict;
use cohesim_protocols::{Compiled, Source};
use cohesim_reports::check_status::CheckStatus;
use cohesim_reports::labels::{SweepPoint, settings_suffix};
use cohesim_reports::results::Comparison;
use cohesim_specs::DEFAULT_SYSTEM;
use cohesim_timing::{Options, System};
use cohesim_workloads::Workload;
use itertools::Itertools;

use crate::admission::AdmittedProtocol;
use crate::error::Error;
use crate::execution;
use crate::finished::FinishedRuns;
use crate::job::{Configuration, Job, Method};
use crate::settings::{Settings, protocol_key};
use crate::shards::Shard;
use crate::sweep::{Axis, grid};

/// What is to be compared, by built-in names or paths.
#[derive(Clone, Copy)]
pub struct Experiment<'a> {
    /// The default is a selection of protocols, or if systems are named, each system's own.
    pub protocols: &'a [PathBuf],
    /// The default is the default system.
    pub systems: &'a [PathBuf],
    /// The default is a quick suite, or if only systems are named, the benchmarks.
    pub workloads: &'a [String],
    /// Every run is made at each point of the grid of these axes.
    pub sweep: &'a [Axis],
    /// The settings that hold at every point of the sweep.
    pub settings: Settings<'a>,
    /// How each run is made.
    pub method: Method,
}

/// An [`Experiment`] with all its inputs opened, so that bad input shows before any long work.
pub struct Plan {
    instances: Vec<ProtocolInstance>,
    points: Vec<PointInputs>,
    /// Whether each system runs only its default protocol.
    uses_default_protocols: bool,
    method: Method,
}

/// A protocol with one choice of its parameters.
struct ProtocolInstance {
    path: PathBuf,
    /// The swept values that are the protocol's own parameters.
    swept: SweepPoint,
    source: Source,
    compiled: Compiled,
}

/// The inputs at one point of the sweep, with that point's values applied.
struct PointInputs {
    point: SweepPoint,
    /// What is set, followed by the point's values.
    settings: Vec<(String, String)>,
    systems: Vec<System>,
    workloads: Vec<Workload>,
    /// The indices of the protocol instances that run at this point.
    instances: Vec<usize>,
}

impl Plan {
    /// Opens all that `experiment` names, at each point of its sweep.
    pub fn new(experiment: Experiment<'_>) -> Result<Self, Error> {
        let mut plan = Self {
            instances: Vec::new(),
            points: Vec::new(),
            method: experiment.method,
            uses_default_protocols: experiment.protocols.is_empty()
                && !experiment.systems.is_empty(),
        };
        let workloads: Vec<_> = match experiment.workloads {
            [] if plan.uses_default_protocols => Workload::benchmarks().collect(),
            [] => Workload::quick_suite().collect(),
            names => (names
                .iter()
                .map(String::as_str)
                .unique()
                .map(Workload::find))
            .try_collect()?,
        };
        for point in grid(experiment.sweep)? {
            plan.add_point(experiment, workloads.clone(), point)?;
        }
        let files = plan.instances.iter().unique_by(|it| it.path.as_path());
        let labels = files.map(|it| plan.label(it)).collect_vec();
        match labels.iter().map(String::as_str).duplicates().next() {
            Some(label) => Err(Error::Invalid(format!(
                "two protocols are called `{label}`; rename one"
            ))),
            None => Ok(plan),
        }
    }

    fn add_point(
        &mut self,
        experiment: Experiment<'_>,
        mut workloads: Vec<Workload>,
        point: SweepPoint,
    ) -> Result<(), Error> {
        let mut pairs = experiment.settings.0.to_vec();
        if let Some((key, _)) = pairs.iter().find(|(key, _)| point.contains_key(key)) {
            let cause = format!("`{key}` is both set and swept; drop one");
            return Err(Error::Invalid(cause));
        }
        pairs.extend(point.clone());
        let settings = Settings(&pairs);
        let names: Vec<&Path> = match experiment.systems {
            [] => vec![DEFAULT_SYSTEM.as_ref()],
            names => names.iter().map(PathBuf::as_path).unique().collect(),
        };
        let systems: Vec<_> = names
            .iter()
            .map(|it| settings.open_system(it))
            .try_collect()?;
        let paths: Vec<&Path> = match experiment.protocols {
            [] if self.uses_default_protocols => {
                systems.iter().map(System::default_protocol).collect()
            }
            [] => cohesim_specs::compared().map(Path::new).collect(),
            paths => paths.iter().map(PathBuf::as_path).collect(),
        };
        let paths = paths.into_iter().unique().collect_vec();
        let sources: Vec<_> = paths.iter().map(Source::open).try_collect()?;
        settings.configure(&mut workloads, &systems, &sources)?;
        let instance = |(path, source)| self.instance(path, source, &point, settings);
        let instances = paths.into_iter().zip(sources).map(instance).try_collect()?;
        self.points.push(PointInputs {
            point,
            settings: pairs,
            systems,
            workloads,
            instances,
        });
        Ok(())
    }

    /// The index of a protocol instance, which is added unless an earlier point has the same one.
    fn instance(
        &mut self,
        path: &Path,
        source: Source,
        point: &SweepPoint,
        settings: Settings<'_>,
    ) -> Result<usize, Error> {
        let mut swept = point.clone();
        swept.retain(|key, _| protocol_key(&source, key).is_some());
        let is_same = |it: &ProtocolInstance| it.path == path && it.swept == swept;
        if let Some(index) = self.instances.iter().position(is_same) {
            return Ok(index);
        }
        self.instances.push(ProtocolInstance {
            path: path.to_owned(),
            swept,
            compiled: settings.compile(&source)?,
            source,
        });
        Ok(self.instances.len() - 1)
    }

    /// An edited copy often keeps its original's name, and both are then shown by their paths.
    fn label(&self, instance: &ProtocolInstance) -> String {
        let name = &instance.compiled.protocol.name;
        let mut others = self.instances.iter().filter(|it| it.path != instance.path);
        match others.any(|other| other.compiled.protocol.name == *name) {
            true => instance.path.display().to_string(),
            false => name.clone(),
        }
    }

    /// Each protocol, once for each choice of its parameters.
    pub fn protocols(&self) -> impl Iterator<Item = &Compiled> {
        self.instances.iter().map(|it| &it.compiled)
    }

    /// The files that the protocols, the systems and the workloads may come from.
    pub fn files(&self) -> Vec<PathBuf> {
        let mut files = Vec::from_iter(self.instances.iter().flat_map(|it| it.source.files()));
        for inputs in &self.points {
            files.extend(inputs.systems.iter().flat_map(System::files));
            // A workload whose files cannot be listed is reported when it is opened.
            files.extend(inputs.workloads.iter().flat_map(Workload::files).flatten());
        }
        files
    }

    /// Makes the runs, or those of one shard, on all cores. Fails only for bad input or an
    /// interruption.
    ///
    /// `admissions` has one entry for each of [`Plan::protocols`]: the protocol, or the verdict for
    /// which it is not timed. With a `trace_folder`, the runs are recorded there and then analysed.
    /// Each run is added to `finished` as it ends.
    pub fn run(
        &self,
        admissions: &[Result<AdmittedProtocol, Verdict>],
        trace_folder: Option<&Path>,
        shard: Option<Shard>,
        finished: &FinishedRuns,
        options: &Options<'_>,
    ) -> Result<Comparison, Error> {
        let labels = self.instances.iter().map(|it| self.label(it)).collect_vec();
        let mut statuses = Vec::new();
        for ((instance, label), admission) in self.instances.iter().zip(&labels).zip_eq(admissions)
        {
            let protocol = &instance.compiled.protocol;
            let mut status = match admission {
                Ok(admitted) => admitted.status(),
                Err(verdict) => CheckStatus::refused(protocol, *verdict),
            };
            status.name = format!("{label}{}", settings_suffix(&instance.swept));
            statuses.push(status);
        }
        let mut configurations = Vec::new();
        for inputs in &self.points {
            for (system, &index) in inputs.systems.iter().cartesian_product(&inputs.instances) {
                let is_default = self.instances[index].path == system.default_protocol();
                if let Ok(admitted) = &admissions[index]
                    && (is_default || !self.uses_default_protocols)
                {
                    configurations.push(Configuration {
                        simulation: admitted.on(system)?.labelled(&labels[index]),
                        source: &self.instances[index].source,
                        protocol: admitted,
                        settings: Settings(&inputs.settings),
                        point: &inputs.point,
                        workloads: &inputs.workloads,
                    });
                }
            }
        }
        let workloads = 0..self.points[0].workloads.len();
        let jobs = workloads.cartesian_product(&configurations).enumerate();
        let jobs = jobs.map(|(number, (workload_number, configuration))| Job {
            number,
            workload_number,
            configuration,
            method: self.method,
        });
        execution::compare(
            statuses,
            jobs.collect(),
            trace_folder,
            shard,
            finished,
            options,
        )
    }
}
