//! The runs that `compare` makes itself, as opposed to those that it reads from traces or shards.

use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Result, ensure};
use cohesim_checker::{Certified, Verdict};
use cohesim_experiments::admission::AdmittedProtocol;
use cohesim_experiments::error::Error;
use cohesim_experiments::finished::FinishedRuns;
use cohesim_experiments::job::Method;
use cohesim_experiments::plan::{Experiment, Plan};
use cohesim_experiments::shards::Shard;
use cohesim_experiments::sweep::Axis;
use cohesim_reports::results::Comparison;
use serde::Serialize;

use crate::cli::args::outputs;
use crate::cli::args::timing::{TimingArgs, warn_of_hidden_path};
use crate::cli::commands::checking::{admit, command_options};
use crate::cli::commands::timing::with_progress;
use crate::cli::io::atomic_file::temporary_folder;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Built-in names or .coh files [default: a selection, or with --systems each one's own]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    protocols: Vec<PathBuf>,
    /// Built-in names or .toml files [default: tsm]
    #[arg(long, value_name = "X,Y", value_delimiter = ',')]
    systems: Vec<PathBuf>,
    /// Built-in names, or paths as for `sim` [default: a selection at small sizes, or with --systems alone the twelve benchmarks]
    #[arg(long, value_name = "W,V", value_delimiter = ',')]
    workloads: Vec<String>,
    /// Run with each of these values of a parameter; several make a grid
    #[arg(long, value_name = "KEY=A,B,C")]
    sweep: Vec<Axis>,
    /// Make only every N-th run; keep each shard's --json output for --merge
    #[arg(long, value_name = "I/N", conflicts_with_all = ["explain", "html", "svg", "fail_above"])]
    shard: Option<Shard>,
    /// Make each run under so many seeds, from --seed up, and give the median [default: 5 if the workload acts on values, or else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1000))]
    seeds: Option<u32>,
    /// Give each protocol its best leases for each workload, and name them
    #[arg(long)]
    tuned: bool,
    #[command(flatten)]
    timing: TimingArgs,
}

/// Displays as how far the runs have come.
struct Timing(FinishedRuns);

impl fmt::Display for Timing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (finished, planned) = self.0.counts();
        write!(out, "timing, {finished} of {planned} runs done")
    }
}

/// Prints the runs that had finished when the comparison was stopped.
fn print_cut_short(finished: &FinishedRuns, reason: &str, terminal: &Terminal) -> Result<Status> {
    #[derive(Serialize)]
    struct Output<'a> {
        verdict: Verdict,
        reason: &'a str,
        #[serde(flatten)]
        comparison: &'a Comparison,
    }
    let comparison = &finished.cut_short();
    let verdict = comparison.verdict();
    let text = format!("{comparison}\n{}: {reason}", Verdict::Incomplete);
    terminal.print(
        &Output {
            verdict,
            reason,
            comparison,
        },
        &text,
    )?;
    Ok(verdict.into())
}

/// Checks the protocols and makes the runs.
pub fn run(
    args: &Args,
    is_analysed: bool,
    outputs: &[&Option<PathBuf>],
    terminal: &Terminal,
) -> Result<Comparison> {
    let plan = Plan::new(Experiment {
        protocols: &args.protocols,
        systems: &args.systems,
        workloads: &args.workloads,
        sweep: &args.sweep,
        settings: args.timing.settings.get(),
        method: Method {
            seeds: args.seeds,
            is_tuned: args.tuned,
            allows_unverified: args.timing.unverified,
        },
    })?;
    outputs::require_distinct(outputs, plan.files())?;
    plan.protocols().for_each(|it| terminal.print_warnings(it));
    for workload in &args.workloads {
        warn_of_hidden_path(workload, terminal);
    }
    let mut admissions = Vec::new();
    for protocol in plan.protocols().map(|it| &it.protocol) {
        // `--unverified` is for the protocols that need it, and the others keep their certificates.
        let keeps_certificate = args.timing.unverified && !protocol.assumes_coherence;
        let certified = keeps_certificate.then(|| Certified::already(protocol, &command_options()));
        let admission = match certified.flatten() {
            Some(certified) => Ok(AdmittedProtocol::Certified(Box::new(certified))),
            None => admit(protocol, args.timing.needs_check(protocol), terminal)?,
        };
        if let Err(report) = &admission {
            let is_interrupted = terminal.interrupted.load(Ordering::Relaxed);
            ensure!(
                !is_interrupted,
                Error::Run(cohesim_timing::Error::Interrupted)
            );
            terminal.note(&format!("{report}\n"));
        }
        admissions.push(admission.map_err(|report| report.verdict));
    }
    let folder = is_analysed.then(temporary_folder).transpose()?;
    let trace_folder = folder.as_ref().map(|it| it.path());
    let finished = FinishedRuns::default();
    let so_far = finished.clone();
    terminal.on_interruption(move |terminal, reason| print_cut_short(&so_far, reason, terminal));
    Ok(with_progress(
        Timing(finished.clone()),
        terminal,
        |options| {
            plan.run(
                &admissions,
                trace_folder,
                args.shard,
                &finished,
                &args.timing.apply(options),
            )
        },
    )?)
}
