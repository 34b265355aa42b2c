//! What the commands that check a protocol share.

use std::sync::Arc;

use anyhow::{Result, bail};
use cohesim_checker::{Certified, CertifyError, Options, Report, Verdict};
use cohesim_protocols::Protocol;
use indicatif::{HumanCount, ProgressBar};

use super::Status;
use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct Jobs {
    /// Threads of the search [default: every core]
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
}

impl Jobs {
    pub fn apply(&self, options: &mut Options) {
        options.threads = self.jobs.map_or(options.threads, usize::from);
    }
}

#[derive(clap::Args)]
pub struct Resources {
    #[command(flatten)]
    jobs: Jobs,
    /// Stop as incomplete past this much memory, such as 2G [default: most of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_memory: Option<u64>,
}

impl Resources {
    pub fn apply(&self, options: &mut Options) {
        self.jobs.apply(options);
        options.max_memory = self.max_memory;
    }
}

fn bytes(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "expected a size such as 500M or 2G".to_owned())
}

/// The protocol's certificate, made now if none is cached, or the report of the check that failed.
pub fn certified(
    protocol: &Protocol,
    terminal: &Terminal,
) -> Result<Result<Certified, Box<Report>>> {
    let (options, _spinner) = watched(protocol, terminal);
    match cohesim_checker::certify(protocol, &options) {
        Ok(certified) => Ok(Ok(certified)),
        Err(CertifyError::Refused(report)) if report.verdict == Verdict::Holds => bail!(
            "`{}` cannot be certified: {}; add a `verify` line, or time it with --unverified",
            protocol.name,
            report.reason.unwrap_or_default()
        ),
        Err(CertifyError::Refused(report)) => Ok(Err(report)),
        Err(error) => Err(error.into()),
    }
}

/// Default options that show progress and stop on Ctrl-C.
pub fn watched(protocol: &Protocol, terminal: &Terminal) -> (Options, ProgressBar) {
    let spinner = terminal.progress();
    let mut options = Options::default();
    options.interrupted = Arc::clone(&terminal.interrupted);
    if !spinner.is_hidden() {
        let (spinner, name) = (spinner.clone(), protocol.name.clone());
        options.listener = Some(Arc::new(move |now| {
            spinner.set_message(format!(
                "{name} on {}: {}, {} states",
                now.shape,
                now.task,
                HumanCount(now.states)
            ));
        }));
    }
    (options, spinner)
}

/// Checks a protocol that is to be timed. If it does not hold, this prints why and gives the status.
pub fn certified_or_told(
    protocol: &Protocol,
    terminal: &Terminal,
) -> Result<Result<Certified, Status>> {
    Ok(match certified(protocol, terminal)? {
        Ok(certified) => Ok(certified),
        Err(report) => {
            terminal.result(&report, &report)?;
            Err(report.verdict.into())
        }
    })
}
