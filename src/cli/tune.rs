//! `cohesim tune`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use cohesim_reports::Advice;
use cohesim_timing::{Options, Simulation};
use cohesim_tuning::Tuner;

use super::draft::{Existing, write_file};
use super::terminal::Terminal;
use super::timing::{Subject, SubjectArgs, TimingArgs, admitted, while_running};
use super::{Status, output};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name, or the path of a trace, a Matrix Market file or an edge list
    workload: String,
    #[command(flatten)]
    subject: SubjectArgs,
    /// Write the best order of jobs and data to this file, as JSON
    #[arg(long, value_name = "FILE", value_parser = output::file)]
    permutation: Option<PathBuf>,
    #[command(flatten)]
    timing: TimingArgs,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let timing = &args.timing;
    let subject = args.subject.open(&args.workload, timing, terminal)?;
    let Subject {
        protocol_path,
        system,
        source,
        protocol,
        workload,
        ..
    } = &subject;
    if args.permutation.is_some() && !workload.can_be_remapped() {
        bail!(
            "--permutation: `{}` has no jobs to reorder",
            workload.name()
        );
    }

    if args.permutation.is_some() {
        output::keep_apart(&[&args.permutation], subject.files()?)?;
    }

    let simulation = Simulation::unverified(protocol, system)?;
    let pairs = &timing.settings.pairs;
    let mut tuner = Tuner::unverified(workload, system, (protocol_path, source, protocol), pairs);
    let (certified, mut checking);
    if timing.checks(protocol) {
        certified = match admitted(protocol, terminal)? {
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
