//! The runs that `compare` makes itself.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use anyhow::{Result, bail};
use cohesim_protocols::Protocol;
use cohesim_reports::{Axis, Checked, Comparison, Depth, Error, Lineup, Plan, Shard};
use itertools::Itertools;

use crate::cli::checking::certified;
use crate::cli::draft::scratch_folder;
use crate::cli::output;
use crate::cli::terminal::Terminal;
use crate::cli::timing::{TimingArgs, watched};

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

impl Args {
    fn check(&self, protocol: &Protocol, terminal: &Terminal) -> Result<Checked> {
        if !self.timing.checks(protocol) {
            return Ok(Checked::Skipped);
        }
        match certified(protocol, terminal)? {
            Ok(certified) => Ok(Checked::Certified(Box::new(certified))),
            Err(_) if terminal.interrupted.load(Ordering::Relaxed) => {
                bail!(Error::Run(cohesim_timing::Error::Interrupted));
            }
            Err(report) => {
                terminal.note(format_args!("{report}\n"));
                Ok(Checked::Refused(report))
            }
        }
    }
}

/// Checks the protocols and makes the runs.
pub fn run(
    args: &Args,
    is_analysed: bool,
    outputs: &[&Option<PathBuf>],
    terminal: &Terminal,
) -> Result<Comparison> {
    let plan = Plan::new(Lineup {
        protocols: &args.protocols,
        systems: &args.systems,
        workloads: &args.workloads,
        sweep: &args.sweep,
        settings: args.timing.settings.get(),
    })?;
    output::keep_apart(outputs, plan.files())?;
    plan.protocols().for_each(|it| terminal.warn_of(it));
    let checks = plan
        .protocols()
        .map(|it| args.check(&it.protocol, terminal));
    let checks: Vec<_> = checks.try_collect()?;
    let folder = is_analysed.then(scratch_folder).transpose()?;
    let depth = (folder.as_ref()).map_or(Depth::Figures, |it| Depth::Requests(it.path()));
    Ok(watched("timing", terminal, |options| {
        plan.run(&checks, depth, args.shard, &args.timing.apply(options))
    })?)
}
