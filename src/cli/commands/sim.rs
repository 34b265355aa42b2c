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

use super::timing::{admit_scenario, run_or_exit, with_progress};
use crate::cli::args::outputs::{self, HtmlArgs};
use crate::cli::args::timing::{ScenarioArgs, TimingArgs};
use crate::cli::io::atomic_file::{AtomicFile, Existing, write_file};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name or the path of a trace
    workload: String,
    #[command(flatten)]
    scenario: ScenarioArgs,
    /// Record every request in this file, for `trace` and `compare`
    #[arg(long, value_name = "FILE", value_parser = |text: &str| outputs::file_of_kind(text, "trace"))]
    trace: Option<PathBuf>,
    #[command(flatten)]
    html: HtmlArgs,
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
    // A page is made from a trace, which is not kept unless it was asked for.
    let trace_path = args.trace.as_deref().or(args.html.path.as_deref());
    if trace_path.is_some() {
        outputs::require_distinct(&[&args.trace, &args.html.path], scenario.files()?)?;
    }
    let admitted = admit_scenario(&scenario, &args.timing, terminal)?;
    let (simulation, workload) = (admitted.on(&scenario.system)?, &scenario.workload);
    let mut trace_file = trace_path.map(AtomicFile::new).transpose()?;
    let run = run_or_exit(&simulation, workload, terminal, |options| {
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
    })?;
    if let Some((page, trace)) = args.html.path.as_ref().zip(trace_file.as_ref()) {
        let alone = with_progress("reading", terminal, |options| {
            let trace = Trace::open(trace.temporary_path(), options)?;
            Comparison::of_traces(vec![trace], Pairing::SameWorkload, options)
        })?;
        write_file(page, alone.to_html().as_bytes(), Existing::Replace)?;
    }
    if let Some(trace) = trace_file.filter(|_| args.trace.is_some()) {
        trace.commit(Existing::Replace)?;
    }
    let verdict = run.is_incomplete().then_some(Verdict::Incomplete);
    terminal.print(&Output { verdict, run: &run }, &RunSummary(&run))?;
    Ok(verdict.map_or(Status::Done, Status::from))
}
