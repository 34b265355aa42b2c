//! What the commands that check a protocol share.

use std::ffi::OsString;
use std::sync::Arc;

use anyhow::{Result, bail};
use cohesim_checker::{CertifyError, Options, Report, Verdict, certify};
use cohesim_experiments::admission::AdmittedProtocol;
use cohesim_protocols::Protocol;
use cohesim_text::number::grouped;
use indicatif::ProgressBar;
use itertools::Itertools;

use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

/// Default options, with the command line that a failure is recorded with.
pub fn command_options() -> Options {
    let quoted = |word: OsString| {
        let word = word.to_string_lossy();
        match word.is_empty() || word.contains(char::is_whitespace) {
            true => format!("'{word}'"),
            false => word.into_owned(),
        }
    };
    let mut options = Options::default();
    let arguments = std::env::args_os().skip(1).map(quoted).join(" ");
    options.command = Some(format!("cohesim {arguments}"));
    options
}

/// Default options for a search, which show its progress on the spinner and stop it on Ctrl-C.
pub fn search_options(protocol: &Protocol, terminal: &Terminal) -> (Options, ProgressBar) {
    let spinner = terminal.spinner();
    let mut options = command_options();
    options.interrupted = Arc::clone(&terminal.interrupted);
    let (shown, name, meter) = (
        spinner.clone(),
        protocol.name.clone(),
        terminal.progress.clone(),
    );
    options.listener = Some(Arc::new(move |progress| {
        if meter.take_turn() {
            let (shape, task, states) = (&progress.shape, &progress.task, grouped(progress.states));
            shown.set_message(format!("{name} on {shape}: {task}, {states} states"));
        }
    }));
    (options, spinner)
}

/// Admits a protocol to the timing model, after a check if it `needs_check` and no certificate is
/// cached. The inner error is the report of a check that did not pass.
pub fn admit(
    protocol: &Protocol,
    needs_check: bool,
    terminal: &Terminal,
) -> Result<Result<AdmittedProtocol, Box<Report>>> {
    if !needs_check {
        return Ok(Ok(AdmittedProtocol::Unverified(Box::new(protocol.clone()))));
    }
    let (options, _spinner) = search_options(protocol, terminal);
    match certify(protocol, &options) {
        Ok(certified) => Ok(Ok(AdmittedProtocol::Certified(Box::new(certified)))),
        Err(CertifyError::Refused(report)) if report.verdict == Verdict::Holds => bail!(
            "`{}` cannot be certified: {}; add a `verify` line, or time it with --unverified",
            protocol.name,
            report.reason.unwrap_or_default()
        ),
        Err(CertifyError::Refused(report)) => Ok(Err(report)),
        Err(error) => Err(error.into()),
    }
}

/// As [`admit`], but a check that does not pass ends the command, with its report as the result.
pub fn admit_or_exit(
    protocol: &Protocol,
    needs_check: bool,
    terminal: &Terminal,
) -> Result<AdmittedProtocol> {
    admit(protocol, needs_check, terminal)?.or_else(|it| bail!(print_report(&it, terminal)?))
}

/// Prints the report of a check as the command's result, and gives the status for its verdict.
pub fn print_report(report: &Report, terminal: &Terminal) -> Result<Status> {
    let mut report = report.clone();
    // The searches take a shortage of memory in the whole process for an interruption.
    if let Some(shortage) = terminal
        .shortage()
        .filter(|_| report.verdict == Verdict::Incomplete)
    {
        report.reason = Some(shortage.to_owned());
    }
    terminal.print(&report, &report)?;
    Ok(report.verdict.into())
}
