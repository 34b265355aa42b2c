//! `cohesim sim`.

use std::path::PathBuf;

use anyhow::Result;
use cohesim_reports::{Comparison, ProtocolRecord, Standing, Summary, Trace, Workloads, record};
use cohesim_timing::Simulation;

use super::draft::{Draft, Existing};
use super::html::Html;
use super::terminal::Terminal;
use super::timing::{Subject, SubjectArgs, TimingArgs, admitted, watched, while_running};
use super::{Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name or the path of a trace
    workload: String,
    #[command(flatten)]
    subject: SubjectArgs,
    /// Record every request in this file, for `trace` and `compare`
    #[arg(long, value_name = "FILE", value_parser = |text: &str| output::file_of_kind(text, "trace"))]
    trace: Option<PathBuf>,
    #[command(flatten)]
    html: Html,
    #[command(flatten)]
    timing: TimingArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let timing = &args.timing;
    let subject = args.subject.open(&args.workload, timing, terminal)?;
    let Subject {
        system,
        source,
        protocol,
        workload,
        ..
    } = &subject;

    // A page is made from a trace, which is not kept unless it was asked for.
    let recorded = args.trace.as_ref().or(args.html.path.as_ref());
    if recorded.is_some() {
        output::keep_apart(&[&args.trace, &args.html.path], subject.files()?)?;
    }

    // A protocol that does not fit the system is refused before a check that may be long.
    let mut simulation = Simulation::unverified(protocol, system)?;
    let mut standing = Standing::unverified(protocol);
    let certified;
    if timing.checks(protocol) {
        certified = match admitted(protocol, terminal)? {
            Ok(certified) => certified,
            Err(status) => return Ok(status),
        };
        simulation = Simulation::new(&certified, system)?;
        standing = Standing::certified(&certified);
    }
    let mut draft = recorded.map(|path| Draft::new(path)).transpose()?;
    let run = while_running(&simulation, workload, terminal, |options| {
        let options = &timing.apply(options);
        let Some(draft) = &mut draft else {
            return Ok(simulation.run(workload, options)?);
        };
        let protocol = ProtocolRecord::new(source, protocol, standing);
        record(&simulation, &protocol, workload, options, draft.file())
    });
    let Some(run) = run? else {
        return Ok(Status::Violation);
    };
    if let Some(draft) = draft {
        if args.html.path.is_some() {
            let alone = watched("reading", terminal, |options| {
                let trace = Trace::open(draft.place(), options)?;
                Comparison::of_traces(vec![trace], Workloads::Same, options)
            })?;
            args.html.write(|| alone.to_html())?;
        }
        if args.trace.is_some() {
            draft.keep(Existing::Replace)?;
        }
    }
    terminal.result(&run, Summary(&run))?;
    Ok(Status::Done)
}
