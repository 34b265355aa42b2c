//! `cohesim check`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, bail};
use cohesim_checker::{Certified, CertifyError, Engine, Options, Report, Verdict};
use cohesim_protocols::Protocol;
use indicatif::{HumanCount, ProgressBar};

use super::Status;
use super::scale::ScaleArgs;
use super::settings::Settings;
use super::shape::ShapeArgs;
use super::terminal::{Existing, Terminal, write_file};

#[derive(clap::Args)]
pub struct Args {
    /// A built-in name or a .coh file
    protocol: PathBuf,
    /// Check less: safety, deadlock and the SC order witness
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    only: Option<Only>,
    /// Also check that no operation starves under fair scheduling
    #[arg(long, conflicts_with = "only")]
    fair: bool,
    /// Explore states that differ only in the names of caches and warps
    #[arg(long)]
    no_symmetry: bool,
    /// Run the litmus suite without partial order reduction
    #[arg(long)]
    no_por: bool,
    /// Explore operations, words and lines that the protocol cannot tell apart
    #[arg(long)]
    no_collapse: bool,
    /// Skip the proof for unbounded timestamps
    #[arg(long)]
    no_zones: bool,
    /// The largest timestamp of the bounded search [default: 3, or 2 on larger shapes]
    #[arg(long, value_name = "T", value_parser = clap::value_parser!(u64).range(1..=1000))]
    time_bound: Option<u64>,
    /// The search
    #[arg(long, default_value = "native", ignore_case = true)]
    engine: EngineName,
    /// Keep only a hash of each state: it checks only safety, may miss states, and never certifies
    #[arg(long, conflicts_with = "fair")]
    hash_compaction: bool,
    /// Save a counterexample as a message sequence chart
    #[arg(long, value_name = "FILE.svg", value_parser = svg_file)]
    chart: Option<PathBuf>,
    #[command(flatten)]
    resources: Resources,

    #[command(flatten)]
    junit: super::junit::Junit,
    #[command(flatten)]
    html: super::html::Html,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    scale: ScaleArgs,
    #[command(flatten)]
    shape: ShapeArgs,
}

#[derive(clap::Args)]
pub struct Resources {
    /// Threads [default: every core]
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
    /// Stop as incomplete past this much memory, such as 2G [default: most of what is free]
    #[arg(long, value_name = "SIZE", value_parser = bytes)]
    max_memory: Option<u64>,
}

impl Resources {
    pub fn apply(&self, options: &mut Options) {
        options.threads = self.jobs.map_or(options.threads, usize::from);
        options.max_memory = self.max_memory;
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Only {
    Safety,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum EngineName {
    /// Table-driven and parallel
    Native,
    /// Stateright on the plain step function, with one thread; slow, and never certifies
    Stateright,
}

/// Refused before the search, and so that a slip cannot replace a protocol.
fn svg_file(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if !path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("svg"))
    {
        Err("the name must end in .svg")
    } else if !path.with_file_name(".").is_dir() {
        Err("there is no such folder")
    } else {
        Ok(path)
    }
}

fn bytes(text: &str) -> Result<u64, String> {
    parse_size::Config::new()
        .with_binary()
        .parse_size(text)
        .map_err(|_| "expected a size such as 500M or 2G".to_owned())
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.settings.open(&args.protocol, terminal)?;
    let (mut options, spinner) = watched(&protocol, terminal);
    options.shape = args.shape.shape();
    options.only_safety = args.only.is_some();
    options.fair = args.fair;
    options.symmetry = !args.no_symmetry;
    options.partial_order = !args.no_por;
    options.collapse = !args.no_collapse;
    options.zones = !args.no_zones;
    options.time_bound = args.time_bound;
    options.hash_compaction = args.hash_compaction;
    let scale = args.scale.scale()?;
    let (is_first, neighbours) = (scale.cluster.as_ref()).map_or((true, 1), |cluster| {
        (cluster.index() == 0, cluster.on_this_host())
    });
    options.threads = (options.threads / neighbours).max(1);
    args.resources.apply(&mut options);
    options.engine = match args.engine {
        EngineName::Native => Engine::Native,
        EngineName::Stateright => Engine::Stateright,
    };
    let report = cohesim_checker::check_at_scale(&source, &protocol, &options, scale);
    spinner.finish_and_clear();
    let report = report?;
    // Processes often share a file system, so only the first writes files.
    if !is_first {
        return terminal.result(&report, &report).map(|()| status(&report));
    }
    match (&args.chart, &report.violation) {
        (Some(path), Some(violation)) => {
            write_file(path, violation.to_svg().as_bytes(), Existing::Replace)?
        }
        (Some(path), None) => terminal.note(format_args!(
            "{} was not written: there is no counterexample",
            path.display()
        )),
        (None, _) => {}
    }
    terminal.result(&report, &report)?;
    args.junit.write_check(&report)?;
    args.html.write_check(&protocol, &report)?;
    Ok(status(&report))
}

pub fn status(report: &Report) -> Status {
    match report.verdict {
        Verdict::Holds => Status::Done,
        Verdict::Violated => Status::Violation,
        Verdict::Incomplete => Status::Incomplete,
    }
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
