//! `cohesim compare`.

mod live;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use cohesim_reports::{Comparison, Trace, Workloads};
use cohesim_workloads::Workload;
use itertools::Itertools;

use super::draft::{Existing, write_file};
use super::html::Html;
use super::terminal::Terminal;
use super::timing::watched;
use super::{Status, output};

/// The arguments that make sense only for runs that are made now.
const LIVE: [&str; 8] = [
    "protocols",
    "systems",
    "workloads",
    "sweep",
    "shard",
    "pairs",
    "audit",
    "unverified",
];

#[derive(clap::Args)]
pub struct Args {
    /// Files that `sim --trace` wrote, the baseline first [default: make the runs now]
    #[arg(conflicts_with_all = LIVE)]
    traces: Vec<PathBuf>,
    /// Join the --json outputs of every --shard into one report
    #[arg(long, value_name = "FILE", num_args = 1.., conflicts_with_all = LIVE, conflicts_with_all = ["traces", "explain"])]
    merge: Vec<PathBuf>,
    #[command(flatten)]
    live: live::Args,
    /// Say why each run differs from the first of its workload, as is always done for traces
    #[arg(long)]
    explain: bool,
    /// Exit with status 1 if a run is slower than the first like it by more, such as 5%
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// Compare every trace with the first, even if their workloads differ
    #[arg(long, requires = "traces")]
    different_workloads: bool,
    /// Also write the runs to this file, one a row
    #[arg(long, value_name = "FILE", value_parser = output::file)]
    csv: Option<PathBuf>,
    #[command(flatten)]
    html: Html,
}

fn percent(text: &str) -> Result<f64> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let percent = number.filter(|it| (0.0..f64::INFINITY).contains(it));
    percent.context("expected a percentage such as 5% or 0.5%")
}

fn stored(args: &Args, terminal: &Terminal) -> Result<Comparison> {
    for name in args
        .traces
        .iter()
        .filter(|it| !it.exists())
        .filter_map(|it| it.to_str())
    {
        if Workload::find(name).is_ok() {
            bail!("there is no trace `{name}`; to run that workload, write --workloads {name}");
        }
    }
    let workloads = match args.different_workloads {
        true => Workloads::Any,
        false => Workloads::Same,
    };
    Ok(watched("reading", terminal, |options| {
        let traces = args.traces.iter().map(|path| Trace::open(path, options));
        Comparison::of_traces(traces.try_collect()?, workloads, options)
    })?)
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let outputs = [&args.csv, &args.html.path];
    output::keep_apart(&outputs, args.traces.iter().chain(&args.merge).cloned())?;
    let is_analysed = args.explain || args.html.path.is_some();
    let mut comparison = match &args.traces[..] {
        [] if !args.merge.is_empty() => Comparison::merge(&args.merge)?,
        [] => live::run(&args.live, is_analysed, &outputs, terminal)?,
        _ => stored(args, terminal)?,
    };
    let mut status = Status::from(comparison.verdict());
    // If a protocol has failed, its runs are missing, and so may the baseline be.
    if let Some(limit) = args.fail_above.filter(|_| status == Status::Done)
        && !comparison.judge(limit)?
    {
        status = Status::Violation;
    }
    if let Some(path) = &args.csv {
        let mut rows = Vec::new();
        comparison.write_csv(&mut rows)?;
        write_file(path, &rows, Existing::Replace)?;
    }
    args.html.write(|| comparison.to_html())?;
    if args.traces.is_empty() && !args.explain {
        comparison.differences = None;
    }
    terminal.result(&comparison, &comparison)?;
    Ok(status)
}
