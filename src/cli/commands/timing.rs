//! What the commands that time a protocol share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::Result;
use cohesim_checker::Verdict;
use cohesim_experiments::admission::AdmittedProtocol;
use cohesim_experiments::error::Error;
use cohesim_experiments::scenario::Scenario;
use cohesim_reports::results::Failure;
use cohesim_text::number::grouped;
use cohesim_timing::{Options, Simulation};
use cohesim_workloads::Workload;
use serde::Serialize;

use super::checking::{admit, print_report};
use crate::cli::args::timing::TimingArgs;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

/// Admits the protocol of `sim` or `tune`. If its check does not pass, this prints the report, and
/// the inner error is the command's status.
pub fn admit_scenario(
    scenario: &Scenario,
    timing: &TimingArgs,
    terminal: &Terminal,
) -> Result<Result<AdmittedProtocol, Status>> {
    let protocol = &scenario.compiled.protocol;
    // A protocol that does not fit the system is refused before a check that may be long.
    Simulation::unverified(protocol, &scenario.system)?;
    match admit(protocol, timing.needs_check(protocol), terminal)? {
        Ok(admitted) => Ok(Ok(admitted)),
        Err(report) => {
            let status = print_report(&report, terminal)?;
            terminal.note(&"The protocol is not timed; --unverified would time it anyway.");
            Ok(Err(status))
        }
    }
}

/// Does `work` with options that stop it on Ctrl-C, while a spinner counts its requests.
pub fn with_progress<T>(
    activity: &'static str,
    terminal: &Terminal,
    work: impl FnOnce(&Options<'_>) -> T,
) -> T {
    let requests = Arc::new(AtomicU64::new(0));
    let mut options = Options::default();
    (options.interrupted, options.requests) = (Some(&terminal.interrupted), Some(&*requests));
    let (working, counter) = show_count(activity, requests.clone(), terminal);
    let result = work(&options);
    drop(working);
    // The spinner must be gone before the command prints anything.
    let _ = counter.join();
    result
}

/// Starts a thread that shows the count on a spinner, until the sender is dropped.
fn show_count(
    activity: &'static str,
    requests: Arc<AtomicU64>,
    terminal: &Terminal,
) -> (mpsc::Sender<()>, JoinHandle<()>) {
    let ((working, done), spinner) = (mpsc::channel(), terminal.spinner());
    let counter = thread::spawn(move || {
        while done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
            let count = grouped(requests.load(Ordering::Relaxed));
            spinner.set_message(format!("{activity}: {count} requests"));
        }
    });
    (working, counter)
}

/// Ends a command whose one run gave `error`. If the protocol went wrong in the run, that is printed
/// as the command's result. Any other error is passed on.
pub fn print_violation(
    error: Error,
    simulation: &Simulation<'_>,
    workload: &Workload,
    terminal: &Terminal,
) -> Result<Status> {
    #[derive(Serialize)]
    struct Output<'a> {
        verdict: Verdict,
        #[serde(flatten)]
        failure: &'a Failure,
    }
    match error {
        Error::Run(error) if error.is_violation() => {
            let (verdict, failure) = (
                Verdict::Violated,
                &Failure::new(simulation, workload, &error),
            );
            terminal.print(&Output { verdict, failure }, failure)?;
            Ok(verdict.into())
        }
        error => Err(error.into()),
    }
}

/// Whether a run, or a pass over a trace, gave this error because of Ctrl-C.
pub fn is_interruption(error: &anyhow::Error) -> bool {
    use cohesim_reports::error::Error::Interrupted;
    matches!(error.downcast_ref(), Some(Interrupted))
        || error.downcast_ref().is_some_and(Error::is_interruption)
}
