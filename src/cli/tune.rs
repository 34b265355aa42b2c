//! `cohesim tune`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use cohesim_protocols::Source;
use cohesim_reports::Advice;
use cohesim_timing::{Options, Simulation};
use cohesim_tuning::Tuner;
use cohesim_workloads::Workload;

use super::sim::{DEFAULT_SYSTEM, TimingArgs, certified_or_told, while_running};
use super::terminal::{Existing, Terminal, write_file};
use super::{Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, or the path of a trace, a Matrix Market file or an edge list
    workload: String,
    /// A built-in name or a .toml file
    #[arg(long, default_value = DEFAULT_SYSTEM)]
    system: PathBuf,
    /// A built-in name or a .coh file [default: the system's own]
    #[arg(long)]
    protocol: Option<PathBuf>,
    /// Write the best order of jobs and data to this file, as JSON
    #[arg(long, value_name = "FILE", value_parser = output::file)]
    permutation: Option<PathBuf>,
    #[command(flatten)]
    timing: TimingArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let timing = &args.timing;
    let systems = [timing.system(&args.system)?];
    let path = args
        .protocol
        .as_deref()
        .unwrap_or(systems[0].default_protocol());
    let sources = [Source::open(path)?];
    let mut workloads = [Workload::find(&args.workload)?];
    timing.configure(&mut workloads, &systems, &sources)?;
    let ([system], [source], [workload]) = (&systems, &sources, &workloads);
    let protocol = timing.settings.compile(source, terminal)?;
    if args.permutation.is_some() && !workload.can_be_remapped() {
        bail!(
            "--permutation: `{}` has no jobs to reorder",
            workload.name()
        );
    }

    if args.permutation.is_some() {
        let mut inputs = workload.files()?;
        inputs.extend([args.system.clone(), source.file().into()]);
        output::keep_apart(&[&args.permutation], &inputs)?;
    }

    let simulation = Simulation::unverified(&protocol, system)?;
    let pairs = &timing.settings.pairs;
    let mut tuner = Tuner::unverified(workload, system, (path, source, &protocol), pairs);
    let (certified, mut checking);
    if timing.checks(&protocol) {
        certified = match certified_or_told(&protocol, terminal)? {
            Ok(certified) => certified,
            Err(status) => return Ok(status),
        };
        checking = cohesim_checker::Options::default();
        checking.interrupted = Arc::clone(&terminal.interrupted);
        tuner = tuner.certified(&certified, &checking);
    }
    let search = |options: &Options<'_>| Ok(tuner.run(&timing.apply(options))?);
    let Some(tuning) = while_running(&simulation, workload, terminal, search)? else {
        return Ok(Status::Violation);
    };
    if let Some(path) = &args.permutation {
        let json = serde_json::to_vec(&tuner.permutations(&tuning)?)?;
        write_file(path, &json, Existing::Replace)?;
    }
    terminal.result(&tuning, Advice(&tuning))?;
    Ok(match tuning.trials.iter().any(|trial| trial.violated) {
        true => Status::Violation,
        false => Status::Done,
    })
}
