//! What the commands that time a protocol share.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail};
use cohesim_checker::{RefutationLog, Verdict};
use cohesim_experiments::admission::AdmittedProtocol;
use cohesim_experiments::error::Error;
use cohesim_experiments::scenario::Scenario;
use cohesim_reports::results::{Comparison, Failure};
use cohesim_text::number::grouped;
use cohesim_timing::{Options, Simulation};
use cohesim_workloads::Workload;
use serde::Serialize;

use super::checking::{admit_or_exit, command_options};
use crate::cli::args::outputs::{HtmlArgs, SvgArgs};
use crate::cli::args::timing::TimingArgs;
use crate::cli::io::atomic_file::{Existing, create_folder, write_file};
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

/// Admits the protocol of `sim` or `tune`, or ends the command with the report of its check.
pub fn admit_scenario(
    scenario: &Scenario,
    timing: &TimingArgs,
    terminal: &Terminal,
) -> Result<AdmittedProtocol> {
    let protocol = &scenario.compiled.protocol;
    // A protocol that does not fit the system is refused before a check that may be long.
    Simulation::unverified(protocol, &scenario.system)?;
    admit_or_exit(protocol, timing.needs_check(protocol), terminal).inspect_err(|error| {
        if error.is::<Status>() {
            terminal.note(&"The protocol is not timed; --unverified would time it anyway.");
        }
    })
}

/// Does `work` with options that stop it on Ctrl-C and record the protocol's failures, while a spinner
/// counts its requests.
pub fn with_progress<T>(
    activity: impl Display + Send + 'static,
    terminal: &Terminal,
    work: impl FnOnce(&Options<'_>) -> T,
) -> T {
    let requests = Arc::new(AtomicU64::new(0));
    let count = Arc::clone(&requests);
    let describe = move || {
        format!(
            "{activity}: {} requests",
            grouped(count.load(Ordering::Relaxed))
        )
    };
    let spinner = terminal.progress.spinner(Some(Box::new(describe)));
    let refutations = RefutationLog::new(&command_options());
    let mut options = Options::default();
    options.refutations = Some(&refutations);
    (options.interrupted, options.requests) = (Some(&terminal.interrupted), Some(&*requests));
    let result = work(&options);
    spinner.finish_and_clear();
    result
}

/// Does `work`, which runs `workload` under `seed`, as [`with_progress`] does. If the protocol goes wrong in the
/// run, that ends the command, with the failure as the result.
pub fn run_or_exit<T>(
    simulation: &Simulation<'_>,
    (workload, seed): (&Workload, u64),
    terminal: &Terminal,
    work: impl FnOnce(&Options<'_>) -> Result<T, Error>,
) -> Result<T> {
    #[derive(Serialize)]
    struct Output<'a> {
        verdict: Verdict,
        #[serde(flatten)]
        failure: &'a Failure,
    }
    match with_progress("timing", terminal, work) {
        Err(Error::Run(error)) if error.is_violation() => {
            let (verdict, failure) = (
                Verdict::Violated,
                &Failure::new(simulation, workload, seed, &error),
            );
            terminal.print(&Output { verdict, failure }, failure)?;
            bail!(Status::from(verdict))
        }
        result => Ok(result?),
    }
}

/// Writes a comparison's page and its charts, if either was asked for.
pub fn write_report(comparison: &Comparison, html: &HtmlArgs, svg: &SvgArgs) -> Result<()> {
    if let Some(folder) = &svg.folder {
        create_folder(folder)?;
        for (name, text) in comparison.to_svg_files() {
            write_file(&folder.join(name), text.as_bytes(), Existing::Replace)?;
        }
    }
    match &html.path {
        Some(path) => write_file(path, comparison.to_html().as_bytes(), Existing::Replace),
        None => Ok(()),
    }
}

/// Whether a run, or a pass over a trace, gave this error because of Ctrl-C.
pub fn is_interruption(error: &anyhow::Error) -> bool {
    use cohesim_reports::error::Error::Interrupted;
    matches!(error.downcast_ref(), Some(Interrupted))
        || error.downcast_ref().is_some_and(Error::is_interruption)
}
