//! `cohesim compare`.

mod live;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cohesim_experiments::{gate, shards};
use cohesim_protocols::Source;
use cohesim_reports::results::{Comparison, Pairing};
use cohesim_reports::trace::reader::Trace;
use cohesim_timing::System;
use cohesim_workloads::Workload;
use itertools::Itertools;

use super::timing::{with_progress, write_report};
use crate::cli::args::outputs::{self, HtmlArgs, SvgArgs};
use crate::cli::io::atomic_file::{Existing, write_file};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

/// The arguments that make sense only for runs that `compare` makes itself.
const LIVE_ONLY: [&str; 11] = [
    "protocols",
    "systems",
    "workloads",
    "sweep",
    "shard",
    "pairs",
    "audit",
    "unverified",
    "seed",
    "seeds",
    "tuned",
];

#[derive(clap::Args)]
pub struct Args {
    /// Files that `sim --trace` wrote, the baseline first [default: make the runs now]
    #[arg(conflicts_with_all = LIVE_ONLY)]
    traces: Vec<PathBuf>,
    /// Join the --json outputs of every --shard into one report
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = LIVE_ONLY, conflicts_with_all = ["traces", "explain"])]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    live: live::Args,
    /// Say why each run differs from the first of its workload, as is always done for traces
    #[arg(long)]
    explain: bool,
    /// Exit with status 1 if a run is slower than the first like it by more, such as 5%, beyond the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// Compare every trace with the first, even if their workloads differ
    #[arg(long, requires = "traces")]
    different_workloads: bool,
    /// Also write the runs to this file, one a row
    #[arg(long, value_name = "FILE", value_parser = outputs::file)]
    csv: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    svg: SvgArgs,
}

fn percent(text: &str) -> Result<f64> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let percent = number.filter(|it| (0.0..f64::INFINITY).contains(it));
    percent.context("expected a percentage such as 5% or 0.5%")
}

/// The flag that takes `path`, if it names something to run and is no latency trace.
fn flag_for(path: &Path) -> Option<&'static str> {
    // A file is judged by its name alone, since a pipe can be read only once.
    if path.exists() {
        return (path.extension()? == "coh").then_some("--protocols");
    }
    let name = path.to_str()?;
    let flags = [
        ("--workloads", Workload::find(name).is_ok()),
        ("--protocols", Source::open(name).is_ok()),
        ("--systems", System::open(name).is_ok()),
    ];
    (flags.into_iter()).find_map(|(flag, takes_it)| takes_it.then_some(flag))
}

fn compare_traces(args: &Args, terminal: &Terminal) -> Result<Comparison> {
    for path in &args.traces {
        if let Some(flag) = flag_for(path) {
            let alike = args.traces.iter().filter(|it| flag_for(it) == Some(flag));
            bail!(
                "`{}` is not a latency trace; to run it, write {flag} {}",
                path.display(),
                alike.map(|it| it.display()).join(",")
            );
        }
    }
    let pairing = match args.different_workloads {
        true => Pairing::AnyWorkload,
        false => Pairing::SameWorkload,
    };
    Ok(with_progress("reading", terminal, |options| {
        let traces = args.traces.iter().map(|path| Trace::open(path, options));
        Comparison::of_traces(traces.try_collect()?, pairing, options)
    })?)
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let outputs = [&args.csv, &args.html.path];
    outputs::require_distinct(&outputs, [&args.traces[..], &args.merge].concat())?;
    let is_analysed = args.explain || args.html.path.is_some() || args.svg.folder.is_some();
    let mut comparison = match &args.traces[..] {
        [] if !args.merge.is_empty() => shards::merge(&args.merge)?,
        [] => live::run(&args.live, is_analysed, &outputs, terminal)?,
        _ => compare_traces(args, terminal)?,
    };
    let mut status = Status::from(comparison.verdict());
    // If a protocol has failed, its runs are missing, and they may include the baseline.
    if let Some(limit) = args.fail_above.filter(|_| status == Status::Done) {
        let gate = gate::judge(&comparison, limit)?;
        status = Status::Violation.unless(gate.passed);
        comparison.gate = Some(gate);
    }
    if let Some(path) = &args.csv {
        write_file(path, &comparison.to_csv()?, Existing::Replace)?;
    }
    write_report(&comparison, &args.html, &args.svg)?;
    // Differences that were found only for the page are not printed.
    if args.traces.is_empty() && !args.explain {
        comparison.differences = None;
    }
    terminal.print(&comparison, &comparison)?;
    Ok(status)
}
