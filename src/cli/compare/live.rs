//! The runs that `compare` makes itself.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use cohesim_protocols::{Protocol, Source};
use cohesim_reports::{
    Axis, Comparison, Contender, Depth, Error, Point, ProtocolRecord, Shard, Standing, grid,
};
use cohesim_timing::{Simulation, System};
use cohesim_workloads::Workload;
use itertools::Itertools;

use crate::cli::sim::{DEFAULT_SYSTEM, TimingArgs, watched};
use crate::cli::terminal::Terminal;
use crate::cli::{Status, check};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Built-in names or .coh files [default: a selection, or with --systems each one's own]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    protocols: Vec<PathBuf>,
    /// Built-in names or .toml files [default: tsm]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    systems: Vec<PathBuf>,
    /// Built-in names or paths of traces [default: six at small sizes, or with --systems alone the twelve benchmarks]
    #[arg(long, value_name = "W,V", value_delimiter = ',')]
    workloads: Vec<String>,
    /// Run with each of these values of a parameter; several make a grid
    #[arg(long, value_name = "KEY=A,B,C")]
    sweep: Vec<Axis>,
    /// Make only every N-th run; keep each shard's --json output for --merge
    #[arg(long, value_name = "I/N", conflicts_with_all = ["explain", "html", "fail_above"])]
    shard: Option<Shard>,

    #[command(flatten)]
    timing: TimingArgs,
}

/// A protocol with one choice of its parameters.
struct Entrant {
    path: PathBuf,
    /// The swept values that it takes, each as ` KEY=VALUE`.
    swept: String,
    source: Source,
    protocol: Protocol,
}

/// All that is opened for one point of the sweep.
struct Setup {
    values: BTreeMap<String, String>,
    systems: Vec<System>,
    workloads: Vec<Workload>,
    /// Indices of the entrants that run here.
    entrants: Vec<usize>,
}

impl Args {
    /// The names that may be files, and those of the kernels that they list.
    pub fn inputs(&self) -> Vec<PathBuf> {
        // What is wrong with a workload is told when it is opened.
        let workloads = self
            .workloads
            .iter()
            .flat_map(|name| Workload::find(name)?.files());
        let files = self.protocols.iter().chain(&self.systems).cloned();
        files.chain(workloads.flatten()).collect()
    }

    fn each_its_own(&self) -> bool {
        self.protocols.is_empty() && !self.systems.is_empty()
    }

    /// Adds to `entrants` the protocols that no earlier point has.
    fn set_up(
        &self,
        values: BTreeMap<String, String>,
        entrants: &mut Vec<Entrant>,
        terminal: &Terminal,
    ) -> Result<Setup> {
        let mut timing = self.timing.clone();
        if let Some((key, _)) = timing
            .settings
            .pairs
            .iter()
            .find(|it| values.contains_key(&it.0))
        {
            bail!("`{key}` is both set and swept; drop one");
        }
        timing.settings.pairs.extend(values.clone());
        let systems: Vec<System> = match &self.systems[..] {
            [] => vec![timing.system(DEFAULT_SYSTEM.as_ref())?],
            names => names
                .iter()
                .unique()
                .map(|name| timing.system(name))
                .try_collect()?,
        };
        let paths: Vec<PathBuf> = match &self.protocols[..] {
            [] if self.each_its_own() => systems
                .iter()
                .map(|it| it.default_protocol().into())
                .collect(),
            [] => cohesim_specs::compared().map(PathBuf::from).collect(),
            paths => paths.to_vec(),
        };
        let paths: Vec<_> = paths.into_iter().unique().collect();
        let sources: Vec<_> = paths.iter().map(Source::open).try_collect()?;
        let mut workloads: Vec<_> = match &self.workloads[..] {
            [] if self.each_its_own() => Workload::benchmarks().collect(),
            [] => Workload::quick_suite().collect(),
            names => names
                .iter()
                .unique()
                .map(|name| Workload::find(name))
                .try_collect()?,
        };
        timing.configure(&mut workloads, &systems, &sources)?;
        let enter = |(path, source): (PathBuf, &Source)| -> Result<usize> {
            let own = values
                .iter()
                .filter(|it| source.parameters().any(|key| key == it.0));
            let swept = own.map(|(key, value)| format!(" {key}={value}")).join("");
            if let Some(index) = entrants
                .iter()
                .position(|it| it.path == path && it.swept == swept)
            {
                return Ok(index);
            }
            let protocol = timing.settings.compile(source, terminal)?;
            entrants.push(Entrant {
                path,
                swept,
                source: source.clone(),
                protocol,
            });
            Ok(entrants.len() - 1)
        };
        let entrants = paths.into_iter().zip(&sources).map(enter).try_collect()?;
        Ok(Setup {
            values,
            systems,
            workloads,
            entrants,
        })
    }
}

/// An edited copy often keeps its original's name, and is then shown by its path.
fn labels(entrants: &[Entrant]) -> Result<Vec<String>> {
    let label = |Entrant { path, protocol, .. }: &Entrant| match entrants
        .iter()
        .any(|it| it.protocol.name == protocol.name && it.path != *path)
    {
        true => path.display().to_string(),
        false => protocol.name.clone(),
    };
    let files = entrants.iter().unique_by(|it| &it.path);
    if let Some(label) = files.map(label).duplicates().next() {
        bail!("two protocols are called `{label}`; rename one");
    }
    Ok(entrants.iter().map(label).collect())
}

/// Checks the protocols and makes the runs. The status tells whether all of them held.
pub fn run(args: &Args, depth: Depth, terminal: &Terminal) -> Result<(Comparison, Status)> {
    let (timing, mut entrants) = (&args.timing, Vec::new());
    let set_up = |values| args.set_up(values, &mut entrants, terminal);
    let setups: Vec<_> = grid(&args.sweep)?.into_iter().map(set_up).try_collect()?;
    let labels = labels(&entrants)?;

    let (mut status, mut standings, mut admitted) = (Status::Done, Vec::new(), BTreeMap::new());
    for (index, entrant) in entrants.iter().enumerate() {
        let protocol = &entrant.protocol;
        let checked = timing
            .checks(protocol)
            .then(|| check::certified(protocol, terminal));
        let mut standing = match checked.transpose()?.transpose() {
            Ok(certified) => {
                let standing = certified.as_ref().map(Standing::certified);
                let standing = standing.unwrap_or_else(|| Standing::unverified(protocol));
                let record = ProtocolRecord::new(&entrant.source, protocol, standing.clone());
                admitted.insert(index, (certified, record));
                standing
            }
            Err(_) if terminal.interrupted.load(Ordering::Relaxed) => {
                bail!(Error::Run(cohesim_timing::Error::Interrupted));
            }
            Err(report) => {
                terminal.note(format_args!("{report}\n"));
                if status != Status::Violation {
                    status = check::status(&report);
                }
                Standing::refused(protocol, &report)
            }
        };
        standing.name = format!("{}{}", labels[index], entrant.swept);
        standings.push(standing);
    }

    let mut points = Vec::new();
    for setup in &setups {
        let mut contenders = Vec::new();
        for (system, &index) in setup.systems.iter().cartesian_product(&setup.entrants) {
            let Entrant { path, protocol, .. } = &entrants[index];
            let is_wanted = !args.each_its_own() || path == system.default_protocol();
            let Some((certified, record)) = admitted.get(&index).filter(|_| is_wanted) else {
                continue;
            };
            let simulation = match certified {
                Some(certified) => Simulation::new(certified, system)?,
                None => Simulation::unverified(protocol, system)?,
            };
            contenders.push(Contender::new(simulation.labelled(&labels[index]), record));
        }
        points.push(Point::new(
            setup.values.clone(),
            contenders,
            &setup.workloads,
        ));
    }
    let comparison = watched("timing", terminal, |options| {
        Comparison::run(
            standings,
            &points,
            depth,
            args.shard,
            &timing.apply(options),
        )
    });
    let comparison = comparison?;
    if !comparison.failures.is_empty() {
        status = Status::Violation;
    }
    Ok((comparison, status))
}
