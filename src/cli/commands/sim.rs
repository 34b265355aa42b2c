//! `cohesim sim`.

use std::path::PathBuf;

use anyhow::Result;
use cohesim_checker::Verdict;
use cohesim_experiments::record::{protocol_record, record};
use cohesim_reports::results::{Comparison, Pairing};
use cohesim_reports::text::RunSummary;
use cohesim_reports::trace::reader::Trace;
use cohesim_timing::Run;
use serde::Serialize;

use super::timing::{admit_scenario, run_or_exit, with_progress, write_report};
use crate::cli::args::outputs::{self, HtmlArgs, SvgArgs};
use crate::cli::args::timing::{ScenarioArgs, TimingArgs};
use crate::cli::io::atomic_file::{AtomicFile, Existing, temporary_folder};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, or the path of a trace, a graph or a CUDA kernel's launch file
    workload: String,
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Record every request in this file, for `trace` and `compare`
    #[arg(long, value_name = "FILE", value_parser = |text: &str| outputs::file_of_kind(text, "trace"))]
    trace: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    svg: SvgArgs,
    #[command(flatten)]
    timing: TimingArgs,
}

#[derive(Serialize)]
struct Output<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    verdict: Option<Verdict>,
    #[serde(flatten)]
    run: &'a Run,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let scenario = args.scenario.open(&args.workload, &args.timing, terminal)?;
    // A report is made from a trace, which is not kept unless it was asked for.
    let has_report = args.html.path.is_some() || args.svg.folder.is_some();
    let scratch = (has_report && args.trace.is_none())
        .then(temporary_folder)
        .transpose()?;
    let scratch_path = scratch.as_ref().map(|it| it.path().join("trace"));
    let trace_path = args.trace.as_deref().or(scratch_path.as_deref());
    if trace_path.is_some() {
        outputs::require_distinct(&[&args.trace, &args.html.path], scenario.files()?)?;
    }
    let admitted = admit_scenario(&scenario, &args.timing, terminal)?;
    let (simulation, workload) = (admitted.on(&scenario.system)?, &scenario.workload);
    let mut trace_file = trace_path.map(AtomicFile::new).transpose()?;
    let run = run_or_exit(
        &simulation,
        (workload, args.timing.seed),
        terminal,
        |options| {
            let options = &args.timing.apply(options);
            let Some(trace) = &mut trace_file else {
                return Ok(simulation.run(workload, options)?);
            };
            let protocol = protocol_record(
                &scenario.source,
                &scenario.compiled.protocol,
                admitted.status(),
            );
            record(&simulation, &protocol, workload, options, trace.file())
        },
    )?;
    if let Some(trace) = trace_file.as_ref().filter(|_| has_report) {
        let alone = with_progress("reading", terminal, |options| {
            let trace = Trace::open(trace.temporary_path(), options)?;
            Comparison::of_traces(vec![trace], Pairing::SameWorkload, options)
        })?;
        write_report(&alone, &args.html, &args.svg)?;
    }
    if let Some(trace) = trace_file.filter(|_| args.trace.is_some()) {
        trace.commit(Existing::Replace)?;
    }
    let verdict = run.is_incomplete().then_some(Verdict::Incomplete);
    terminal.print(&Output { verdict, run: &run }, &RunSummary(&run))?;
    Ok(verdict.map_or(Status::Done, Status::from))
}
