//! `cohesim sim`, and what it shares with `compare`.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use cohesim_checker::Certified;
use cohesim_protocols::{Protocol, Source};
use cohesim_reports::{
    Comparison, Error, Failure, ProtocolRecord, Standing, Summary, Trace, Workloads, record,
};
use cohesim_timing::{Options, Simulation, System};
use cohesim_workloads::Workload;
use indicatif::HumanCount;
use serde::Serialize;

use super::html::Html;
use super::settings::Settings;
use super::terminal::{Draft, Existing, Terminal};
use super::{Status, check, output};

pub const DEFAULT_SYSTEM: &str = "tsm";

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name or the path of a trace
    workload: String,
    /// A built-in name or a .toml file
    #[arg(long, default_value = DEFAULT_SYSTEM)]
    system: PathBuf,
    /// A built-in name or a .coh file [default: the system's own]
    #[arg(long)]
    protocol: Option<PathBuf>,
    /// Record every request in this file, for `trace` and `compare`
    #[arg(long, value_name = "FILE", value_parser = output::file)]
    trace: Option<PathBuf>,
    #[command(flatten)]
    html: Html,
    #[command(flatten)]
    timing: TimingArgs,
}

#[derive(clap::Args, Clone)]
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
    /// Opens a system, with the settings that name its keys.
    pub fn system(&self, name: &Path) -> Result<System> {
        let system = System::open(name)?;
        let pairs = self.settings.pairs.iter();
        let own = pairs.filter(|(key, _)| system.keys().any(|known| known == key));
        Ok(system.with(own.map(|(key, value)| (key.as_str(), value.as_str())))?)
    }

    /// Gives the workloads their settings, and refuses any that nothing takes.
    pub fn configure(
        &self,
        workloads: &mut [Workload],
        systems: &[System],
        sources: &[Source],
    ) -> Result<()> {
        let parameters = workloads.iter().flat_map(Workload::parameters);
        let mut known: Vec<&str> = parameters.map(|parameter| parameter.key).collect();
        known.extend(sources.iter().flat_map(Source::parameters));
        known.extend(systems.iter().flat_map(System::keys));
        self.settings.require_known(&known)?;
        for (key, value) in &self.settings.pairs {
            for workload in workloads.iter_mut().filter(|workload| workload.takes(key)) {
                workload.set(key, value)?;
            }
        }
        Ok(())
    }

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

/// Checks a protocol that is to be timed. If it does not hold, this prints why and gives the status.
pub fn certified_or_told(
    protocol: &Protocol,
    terminal: &Terminal,
) -> Result<Result<Certified, Status>> {
    let report = match check::certified(protocol, terminal)? {
        Ok(certified) => return Ok(Ok(certified)),
        Err(report) => report,
    };
    terminal.result(&report, &report)?;
    terminal.note("The protocol is not timed; --unverified would time it anyway.");
    Ok(Err(check::status(&report)))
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
    if !error.downcast_ref().is_some_and(Error::is_interruption) {
        return Err(error);
    }
    let json = serde_json::json!({ "verdict": "incomplete", "reason": error.to_string() });
    terminal.result(&json, format_args!("incomplete: {error}"))?;
    Ok(Status::Incomplete)
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let timing = &args.timing;
    let systems = [timing.system(&args.system)?];
    let default = systems[0].default_protocol();
    let sources = [Source::open(args.protocol.as_deref().unwrap_or(default))?];
    let mut workloads = [Workload::find(&args.workload)?];
    timing.configure(&mut workloads, &systems, &sources)?;
    let ([system], [workload]) = (&systems, &workloads);
    let protocol = timing.settings.compile(&sources[0], terminal)?;

    // A page is made from a trace, which is not kept unless it was asked for.
    let recorded = args.trace.as_ref().or(args.html.path.as_ref());
    if recorded.is_some() {
        let mut inputs = workload.files()?;
        inputs.extend([args.system.clone(), sources[0].file().into()]);
        output::keep_apart(&[&args.trace, &args.html.path], &inputs)?;
    }

    // A protocol that does not fit the system is refused before a check that may be long.
    let mut simulation = Simulation::unverified(&protocol, system)?;
    let mut standing = Standing::unverified(&protocol);
    let certified;
    if timing.checks(&protocol) {
        certified = match certified_or_told(&protocol, terminal)? {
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
        let protocol = ProtocolRecord::new(&sources[0], &protocol, standing);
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
