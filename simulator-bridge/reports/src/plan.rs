//! Which runs a comparison makes, from the names that it is given.

use std::collections::BTreeMap;
use std::path::PathBuf;

use cohesim_checker::{Certified, Report};
use cohesim_protocols::{Compiled, Protocol, Source};
use cohesim_specs::DEFAULT_SYSTEM;
use cohesim_timing::{Options, Simulation, System};
use cohesim_workloads::Workload;
use itertools::Itertools;

use crate::live::{Contender, Point};
use crate::sweep::grid;
use crate::{Axis, Comparison, Depth, Error, ProtocolRecord, Settings, Shard, Standing};

/// What is to be compared, by built-in names or paths.
#[derive(Clone, Copy, Debug)]
pub struct Lineup<'a> {
    /// If none, a selection; or if systems are named, each one's own.
    pub protocols: &'a [PathBuf],
    /// If none, the default system.
    pub systems: &'a [PathBuf],
    /// If none, a quick suite; or if only systems are named, the benchmarks.
    pub workloads: &'a [String],
    /// Every run is made at each point of their grid.
    pub sweep: &'a [Axis],
    /// What holds at every point.
    pub settings: Settings<'a>,
}

/// What came of checking a protocol that is to be timed.
pub enum Checked {
    /// It was not checked, and is timed as unverified.
    Skipped,
    /// It passed.
    Certified(Box<Certified>),
    /// It did not pass, and is not timed.
    Refused(Box<Report>),
}

/// A [`Lineup`] with everything opened, so that bad input shows before any long work.
pub struct Plan {
    entrants: Vec<Entrant>,
    setups: Vec<Setup>,
    each_its_own: bool,
}

/// A protocol with one choice of its parameters.
struct Entrant {
    path: PathBuf,
    /// The swept values that it takes, each as ` KEY=VALUE`.
    swept: String,
    source: Source,
    compiled: Compiled,
}

/// All that is opened for one point of the sweep.
struct Setup {
    values: BTreeMap<String, String>,
    systems: Vec<System>,
    workloads: Vec<Workload>,
    /// Indices of the entrants that run here.
    entrants: Vec<usize>,
}

impl Plan {
    /// Opens all that `lineup` names, at each point of its sweep.
    pub fn new(lineup: Lineup<'_>) -> Result<Self, Error> {
        let mut plan = Self {
            entrants: Vec::new(),
            setups: Vec::new(),
            each_its_own: lineup.protocols.is_empty() && !lineup.systems.is_empty(),
        };
        let workloads: Vec<_> = match lineup.workloads {
            [] if plan.each_its_own => Workload::benchmarks().collect(),
            [] => Workload::quick_suite().collect(),
            names => (names.iter().unique().map(|name| Workload::find(name))).try_collect()?,
        };
        for values in grid(lineup.sweep)? {
            plan.set_up(lineup, workloads.clone(), values)?;
        }
        let files = plan.entrants.iter().unique_by(|it| &it.path);
        if let Some(label) = files.map(|it| plan.label(it)).duplicates().next() {
            return Err(Error::Unfit(format!(
                "two protocols are called `{label}`; rename one"
            )));
        }
        Ok(plan)
    }

    fn set_up(
        &mut self,
        lineup: Lineup<'_>,
        mut workloads: Vec<Workload>,
        values: BTreeMap<String, String>,
    ) -> Result<(), Error> {
        let mut pairs = lineup.settings.0.to_vec();
        if let Some((key, _)) = pairs.iter().find(|it| values.contains_key(&it.0)) {
            return Err(Error::Unfit(format!(
                "`{key}` is both set and swept; drop one"
            )));
        }
        pairs.extend(values.clone());
        let settings = Settings(&pairs);
        let systems: Vec<System> = match lineup.systems {
            [] => vec![settings.system(DEFAULT_SYSTEM.as_ref())?],
            names => (names.iter().unique().map(|name| settings.system(name))).try_collect()?,
        };
        let paths: Vec<PathBuf> = match lineup.protocols {
            [] if self.each_its_own => {
                (systems.iter().map(|it| it.default_protocol().into())).collect()
            }
            [] => cohesim_specs::compared().map(PathBuf::from).collect(),
            paths => paths.to_vec(),
        };
        let paths = paths.into_iter().unique().collect_vec();
        let sources: Vec<_> = paths.iter().map(Source::open).try_collect()?;
        settings.configure(&mut workloads, &systems, &sources)?;
        let enter = |(path, source)| self.enter(path, source, &values, settings);
        let entrants = paths.into_iter().zip(sources).map(enter).try_collect()?;
        self.setups.push(Setup {
            values,
            systems,
            workloads,
            entrants,
        });
        Ok(())
    }

    /// The index of an entrant, which is added unless an earlier point has it.
    fn enter(
        &mut self,
        path: PathBuf,
        source: Source,
        values: &BTreeMap<String, String>,
        settings: Settings<'_>,
    ) -> Result<usize, Error> {
        let own = values
            .iter()
            .filter(|it| source.parameters().any(|key| key == it.0));
        let swept = own.map(|(key, value)| format!(" {key}={value}")).join("");
        let is_same = |it: &Entrant| it.path == path && it.swept == swept;
        if let Some(index) = self.entrants.iter().position(is_same) {
            return Ok(index);
        }
        let compiled = settings.compile(&source)?;
        self.entrants.push(Entrant {
            path,
            swept,
            source,
            compiled,
        });
        Ok(self.entrants.len() - 1)
    }

    /// An edited copy often keeps its original's name, and is then shown by its path.
    fn label(&self, entrant: &Entrant) -> String {
        let name = &entrant.protocol().name;
        let is_namesake = |it: &Entrant| it.protocol().name == *name && it.path != entrant.path;
        match self.entrants.iter().any(is_namesake) {
            true => entrant.path.display().to_string(),
            false => name.clone(),
        }
    }

    /// Each protocol, once for each choice of its parameters.
    pub fn protocols(&self) -> impl Iterator<Item = &Compiled> {
        self.entrants.iter().map(|it| &it.compiled)
    }

    /// The files that its protocols, systems and workloads may come from.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let protocols = self.entrants.iter().flat_map(|it| it.source.files());
        let systems = self.setups.iter().flat_map(|it| &it.systems);
        let workloads = self.setups.iter().flat_map(|it| &it.workloads);
        // What is wrong with a workload is told when it is opened.
        let workloads = workloads.flat_map(Workload::files).flatten();
        protocols
            .chain(systems.flat_map(System::files))
            .chain(workloads)
    }

    /// Makes the runs, or those of one shard, on all cores. `checks` has one for each of
    /// [`Plan::protocols`]. Fails only for bad input or an interruption.
    pub fn run(
        &self,
        checks: &[Checked],
        depth: Depth<'_>,
        shard: Option<Shard>,
        options: &Options<'_>,
    ) -> Result<Comparison, Error> {
        let labels = self.entrants.iter().map(|it| self.label(it)).collect_vec();
        let (mut standings, mut records) = (Vec::new(), Vec::new());
        for ((entrant, label), checked) in self.entrants.iter().zip(&labels).zip_eq(checks) {
            let protocol = entrant.protocol();
            let mut standing = match checked {
                Checked::Skipped => Standing::unverified(protocol),
                Checked::Certified(certified) => Standing::certified(certified),
                Checked::Refused(report) => Standing::refused(protocol, report),
            };
            records.push(ProtocolRecord::new(
                &entrant.source,
                protocol,
                standing.clone(),
            ));
            standing.name = format!("{label}{}", entrant.swept);
            standings.push(standing);
        }
        let mut points = Vec::new();
        for setup in &self.setups {
            let mut contenders = Vec::new();
            for (system, &index) in setup.systems.iter().cartesian_product(&setup.entrants) {
                let entrant = &self.entrants[index];
                if self.each_its_own && entrant.path != system.default_protocol() {
                    continue;
                }
                let simulation = match &checks[index] {
                    Checked::Skipped => Simulation::unverified(entrant.protocol(), system)?,
                    Checked::Certified(certified) => Simulation::new(certified, system)?,
                    Checked::Refused(_) => continue,
                };
                contenders.push(Contender {
                    simulation: simulation.labelled(&labels[index]),
                    protocol: &records[index],
                });
            }
            points.push(Point {
                values: setup.values.clone(),
                contenders,
                workloads: &setup.workloads,
            });
        }
        Comparison::run(standings, &points, depth, shard, options)
    }
}

impl Entrant {
    fn protocol(&self) -> &Protocol {
        &self.compiled.protocol
    }
}
