//! `cohesim compare`.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use cohesim_protocols::Source;
use cohesim_reports::{Comparison, Standing};
use cohesim_timing::{Error, Simulation, System};
use cohesim_workloads::Workload;
use itertools::Itertools;

use super::sim::{DEFAULT_SYSTEM, TimingArgs, cut_short};
use super::terminal::Terminal;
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
    #[command(flatten)]
    timing: TimingArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let timing = &args.timing;
    let systems: Vec<System> = match &args.systems[..] {
        [] => vec![timing.system(DEFAULT_SYSTEM.as_ref())?],
        names => names
            .iter()
            .unique()
            .map(|name| timing.system(name))
            .try_collect()?,
    };
    let each_its_own = args.protocols.is_empty() && !args.systems.is_empty();
    let names: Vec<PathBuf> = match &args.protocols[..] {
        [] if each_its_own => systems
            .iter()
            .map(|it| it.default_protocol().into())
            .collect(),
        [] => cohesim_specs::compared().map(PathBuf::from).collect(),
        names => names.to_vec(),
    };
    let names: Vec<_> = names.into_iter().unique().collect();
    let sources: Vec<_> = names.iter().map(Source::open).try_collect()?;
    let mut workloads: Vec<_> = match &args.workloads[..] {
        [] => Workload::quick_suite().collect(),
        names => names
            .iter()
            .unique()
            .map(|name| Workload::find(name))
            .try_collect()?,
    };
    timing.configure(&mut workloads, &systems, &sources)?;
    let compile = |source| timing.settings.compile(source, terminal);
    let protocols: Vec<_> = sources.iter().map(compile).try_collect()?;
    // An edited copy often keeps its original's name, and is then shown by its path.
    let labels = names.iter().zip(&protocols).map(|(path, protocol)| {
        match protocols
            .iter()
            .filter(|it| it.name == protocol.name)
            .count()
        {
            1 => protocol.name.clone(),
            _ => path.display().to_string(),
        }
    });
    let labels: Vec<_> = labels.collect();
    if let Some(label) = labels.iter().duplicates().next() {
        bail!("two protocols are called `{label}`; rename one");
    }

    let (mut status, mut standings, mut admitted) = (Status::Done, Vec::new(), Vec::new());
    for (index, protocol) in protocols.iter().enumerate() {
        let checked = (!timing.unverified).then(|| check::certified(protocol, terminal));
        let mut standing = match checked.transpose()?.transpose() {
            Ok(certified) => {
                let standing = certified.as_ref().map(Standing::certified);
                admitted.push((index, certified));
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
        standing.name.clone_from(&labels[index]);
        standings.push(standing);
    }

    let pairs = systems.iter().cartesian_product(&admitted);
    let pairs =
        pairs.filter(|(system, it)| !each_its_own || names[it.0] == system.default_protocol());
    let contenders = pairs.map(|(system, (index, certified))| {
        let simulation = match certified {
            Some(certified) => Simulation::new(certified, system),
            None => Simulation::unverified(&protocols[*index], system),
        };
        simulation.map(|simulation| simulation.labelled(&labels[*index]))
    });
    let contenders: Vec<_> = contenders.try_collect()?;
    let comparison = timing.watched(terminal, |options| {
        Comparison::run(standings, &contenders, &workloads, options)
    });
    let comparison = match comparison {
        Ok(comparison) => comparison,
        Err(error) => return cut_short(error, terminal),
    };
    terminal.result(&comparison, &comparison)?;
    Ok(match comparison.failures.is_empty() {
        true => status,
        false => Status::Violation,
    })
}
