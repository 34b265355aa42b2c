//! `cohesim tune`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use cohesim_experiments::tuning::{Permutations, tune};

use super::timing::{admit_scenario, run_or_exit};
use crate::cli::args::outputs;
use crate::cli::args::timing::{ScenarioArgs, TimingArgs};
use crate::cli::io::atomic_file::{Existing, write_file};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, or the path of a trace, a graph or a CUDA kernel's launch file
    workload: String,
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Write the best order of jobs and data to this file, as JSON
    #[arg(long, value_name = "FILE", value_parser = outputs::file)]
    permutation: Option<PathBuf>,
    #[command(flatten)]
    timing: TimingArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let timing = &args.timing;
    let scenario = args.scenario.open(&args.workload, timing, terminal)?;
    let (workload, system) = (&scenario.workload, &scenario.system);
    if args.permutation.is_some() {
        ensure!(
            workload.can_be_remapped(),
            "--permutation: `{}` has no jobs to reorder",
            workload.name()
        );
        outputs::require_distinct(&[&args.permutation], scenario.files()?)?;
    }
    let admitted = admit_scenario(&scenario, timing, terminal)?;
    let tuning = run_or_exit(
        &admitted.on(system)?,
        (workload, timing.seed),
        terminal,
        |options| {
            let settings = timing.settings.get();
            tune(&scenario, settings, &admitted, &timing.apply(options))
        },
    )?;
    if let Some(path) = &args.permutation {
        let json = serde_json::to_vec(&Permutations::of_best(&scenario, &tuning)?)?;
        write_file(path, &json, Existing::Replace)?;
    }
    terminal.print(&tuning, &tuning)?;
    if tuning.trials.iter().any(|trial| trial.violated) {
        return Ok(Status::Violation);
    }
    let mut runs = tuning.trials.iter().flat_map(|trial| &trial.run);
    Ok(Status::Incomplete.unless(runs.all(|run| !run.is_incomplete())))
}
