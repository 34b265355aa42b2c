//! What the commands that time a protocol share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use cohesim_checker::Certified;
use cohesim_protocols::{Protocol, Source};
use cohesim_reports::{Error, Failure};
use cohesim_specs::DEFAULT_SYSTEM;
use cohesim_timing::{Options, Simulation, System};
use cohesim_workloads::Workload;
use indicatif::HumanCount;
use serde::Serialize;

use super::Status;
use super::checking::certified_or_told;
use super::settings::Settings;
use super::terminal::Terminal;

#[derive(clap::Args)]
pub struct TimingArgs {
    #[command(flatten)]
    pub settings: Settings,
    /// Carry values through the protocol, and judge every load
    #[arg(long)]
    audit: bool,
    /// Time a protocol without checking it, and mark the output so
    #[arg(long)]
    unverified: bool,
}

impl TimingArgs {
    /// Whether a protocol is to be checked before it is timed.
    pub fn checks(&self, protocol: &Protocol) -> bool {
        !self.unverified && !protocol.assumes_coherence
    }

    /// These options, with the audit if it was asked for.
    pub fn apply<'a>(&self, options: &Options<'a>) -> Options<'a> {
        let mut options = *options;
        options.audit = self.audit;
        options
    }
}

#[derive(clap::Args)]
pub struct SubjectArgs {
    /// A built-in name or a .toml file
    #[arg(long, default_value = DEFAULT_SYSTEM)]
    system: PathBuf,
    /// A built-in name or a .coh file [default: the system's own]
    #[arg(long)]
    protocol: Option<PathBuf>,
}

/// One workload, on one system with one protocol, each with its settings.
pub struct Subject {
    pub protocol_path: PathBuf,
    pub system: System,
    pub source: Source,
    pub protocol: Protocol,
    pub workload: Workload,
}

impl SubjectArgs {
    pub fn open(
        &self,
        workload: &str,
        timing: &TimingArgs,
        terminal: &Terminal,
    ) -> Result<Subject> {
        let settings = timing.settings.get();
        let systems = [settings.system(&self.system)?];
        let own = systems[0].default_protocol();
        let protocol_path = self.protocol.as_deref().unwrap_or(own).to_owned();
        let sources = [Source::open(&protocol_path)?];
        let mut workloads = [Workload::find(workload)?];
        settings.configure(&mut workloads, &systems, &sources)?;
        let ([system], [source], [workload]) = (systems, sources, workloads);
        Ok(Subject {
            protocol: timing.settings.compile(&source, terminal)?,
            protocol_path,
            system,
            source,
            workload,
        })
    }
}

impl Subject {
    /// The files that it may have come from.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let mut files = self.workload.files()?;
        files.extend(self.system.files().chain(self.source.files()));
        Ok(files)
    }
}

/// As [`certified_or_told`], for a command that has `--unverified`.
pub fn admitted(protocol: &Protocol, terminal: &Terminal) -> Result<Result<Certified, Status>> {
    Ok(certified_or_told(protocol, terminal)?.inspect_err(|_| {
        terminal.note("The protocol is not timed; --unverified would time it anyway.");
    }))
}

/// Does `work` with options that show progress and stop on Ctrl-C.
pub fn watched<T>(doing: &str, terminal: &Terminal, work: impl FnOnce(&Options<'_>) -> T) -> T {
    let (requests, spinner) = (&AtomicU64::new(0), terminal.progress());
    let mut options = Options::default();
    options.interrupted = Some(&terminal.interrupted);
    options.requests = Some(requests);
    std::thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope.spawn(move || {
            while done.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout) {
                let count = HumanCount(requests.load(Ordering::Relaxed));
                spinner.set_message(format!("{doing}: {count} requests"));
            }
        });
        work(&options)
    })
}

/// Watches one run. If the protocol goes wrong in it, this prints how and gives nothing.
pub fn while_running<T>(
    simulation: &Simulation<'_>,
    workload: &Workload,
    terminal: &Terminal,
    run: impl FnOnce(&Options<'_>) -> Result<T, Error>,
) -> Result<Option<T>> {
    #[derive(Serialize)]
    struct Violated<'a> {
        verdict: &'a str,
        #[serde(flatten)]
        failure: &'a Failure,
    }
    match watched("timing", terminal, run) {
        Err(Error::Run(error)) if error.is_violation() => {
            let (verdict, failure) = ("violated", &Failure::new(simulation, workload, &error));
            terminal.result(&Violated { verdict, failure }, failure)?;
            Ok(None)
        }
        result => Ok(Some(result?)),
    }
}

/// Ends as incomplete a command whose error is that of Ctrl-C.
pub fn cut_short(error: anyhow::Error, terminal: &Terminal) -> Result<Status> {
    match error.downcast_ref().is_some_and(Error::is_interruption) {
        true => terminal.interruption(),
        false => Err(error),
    }
}
