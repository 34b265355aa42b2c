//! `cohesim compare`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use cohesim_protocols::{Protocol, Source};
use cohesim_reports::{Axis, Comparison, Point, Standing, grid};
use cohesim_timing::{Error, Simulation, System};
use cohesim_workloads::Workload;
use itertools::Itertools;

use super::sim::{DEFAULT_SYSTEM, TimingArgs, cut_short};
use super::terminal::{Existing, Terminal, write_file};
use super::{Status, check};

#[derive(clap::Args)]
pub struct Args {
    /// Built-in names or .coh files [default: a selection, or with --systems each one's own]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    protocols: Vec<PathBuf>,
    /// Built-in names or .toml files [default: tsm]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    systems: Vec<PathBuf>,
    /// Built-in names or paths of traces [default: six, at small sizes]
    #[arg(long, value_name = "W,V", value_delimiter = ',')]
    workloads: Vec<String>,
    /// Run with each of these values of a parameter; several make a grid
    #[arg(long, value_name = "KEY=A,B,C")]
    sweep: Vec<Axis>,
    /// Also write the runs to this file, one a row
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    timing: TimingArgs,
}

/// A protocol with one choice of its parameters.
struct Entrant {
    path: PathBuf,
    /// The swept values that it takes, each as ` KEY=VALUE`.
    swept: String,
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

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (timing, mut entrants) = (&args.timing, Vec::new());
    let set_up = |values| args.set_up(values, &mut entrants, terminal);
    let setups: Vec<_> = grid(&args.sweep)?.into_iter().map(set_up).try_collect()?;
    let labels = labels(&entrants)?;
    let folder = args.csv.as_deref().and_then(Path::parent);
    if let Some(folder) = folder.filter(|it| !it.as_os_str().is_empty() && !it.is_dir()) {
        bail!(
            "--csv: there is no folder {}; make it first",
            folder.display()
        );
    }

    let (mut status, mut standings, mut admitted) = (Status::Done, Vec::new(), BTreeMap::new());
    for (
        index,
        Entrant {
            protocol, swept, ..
        },
    ) in entrants.iter().enumerate()
    {
        let checked = (!timing.unverified).then(|| check::certified(protocol, terminal));
        let mut standing = match checked.transpose()?.transpose() {
            Ok(certified) => {
                let standing = certified.as_ref().map(Standing::certified);
                admitted.insert(index, certified);
                standing.unwrap_or_else(|| Standing::unverified(protocol))
            }
            Err(_) if terminal.interrupted.load(Ordering::Relaxed) => {
                return cut_short(Error::Interrupted, terminal);
            }
            Err(report) => {
                terminal.note(format_args!("{report}\n"));
                if status != Status::Violation {
                    status = check::status(&report);
                }
                Standing::refused(protocol, &report)
            }
        };
        standing.name = format!("{}{swept}", labels[index]);
        standings.push(standing);
    }

    let mut points = Vec::new();
    for setup in &setups {
        let mut contenders = Vec::new();
        for (system, &index) in setup.systems.iter().cartesian_product(&setup.entrants) {
            let Entrant { path, protocol, .. } = &entrants[index];
            let simulation = match admitted.get(&index) {
                _ if args.each_its_own() && path != system.default_protocol() => continue,
                None => continue,
                Some(Some(certified)) => Simulation::new(certified, system)?,
                Some(None) => Simulation::unverified(protocol, system)?,
            };
            contenders.push(simulation.labelled(&labels[index]));
        }
        points.push(Point::new(
            setup.values.clone(),
            contenders,
            &setup.workloads,
        ));
    }
    let comparison = timing.watched(terminal, |options| {
        Comparison::run(standings, &points, options)
    });
    let comparison = match comparison {
        Ok(comparison) => comparison,
        Err(error) => return cut_short(error, terminal),
    };
    if let Some(path) = &args.csv {
        let mut rows = Vec::new();
        comparison.write_csv(&mut rows)?;
        write_file(path, &rows, Existing::Replace)?;
    }
    terminal.result(&comparison, &comparison)?;
    Ok(match comparison.failures.is_empty() {
        true => status,
        false => Status::Violation,
    })
}
