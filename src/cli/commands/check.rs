//! `cohesim check`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use cohesim_checker::Engine;
use cohesim_reports::html::check_to_html;

use super::checking::{print_report, search_options};
use crate::cli::args::distributed::DistributedArgs;
use crate::cli::args::outputs::{self, HtmlArgs, JunitArgs};
use crate::cli::args::resources::ResourceArgs;
use crate::cli::args::settings::ProtocolArgs;
use crate::cli::args::shape::ShapeArgs;
use crate::cli::io::atomic_file::{Existing, write_file};
use crate::cli::io::junit;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Check less: safety, deadlock and consistency, on the listed shapes
    #[arg(long, value_name = "WHAT", ignore_case = true)]
    only: Option<Only>,
    /// Make only the cheapest searches, for use while editing; it never certifies
    #[arg(long, conflicts_with_all = ["fair", "hash_compaction"])]
    quick: bool,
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
    resources: ResourceArgs,
    #[command(flatten)]
    junit: JunitArgs,
    #[command(flatten)]
    html: HtmlArgs,
    #[command(flatten)]
    protocol: ProtocolArgs,
    #[command(flatten)]
    distributed: DistributedArgs,
    #[command(flatten)]
    shape: ShapeArgs,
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

fn svg_file(text: &str) -> Result<PathBuf> {
    let is_svg = text.to_ascii_lowercase().ends_with(".svg");
    ensure!(is_svg, "the name must end in .svg");
    outputs::file(text)
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.protocol.open(terminal)?;
    let outputs = [&args.chart, &args.junit.path, &args.html.path];
    let inputs = source.files().chain(args.distributed.hosts.clone());
    outputs::require_distinct(&outputs, inputs.collect())?;
    terminal.let_command_finish();
    let (mut options, spinner) = search_options(&protocol, terminal);
    options.shape = args.shape.shape();
    options.only_safety = args.only.is_some();
    options.quick = args.quick;
    options.fair = args.fair;
    options.symmetry = !args.no_symmetry;
    options.partial_order = !args.no_por;
    options.collapse = !args.no_collapse;
    options.zones = !args.no_zones;
    options.time_bound = args.time_bound;
    options.hash_compaction = args.hash_compaction;
    let scale = args.distributed.scale()?;
    let (is_first, local_processes) = (scale.cluster.as_ref()).map_or((true, 1), |cluster| {
        (cluster.index() == 0, cluster.on_this_host())
    });
    options.threads = (options.threads / local_processes).max(1);
    args.resources.apply(&mut options);
    options.engine = match args.engine {
        EngineName::Native => Engine::Native,
        EngineName::Stateright => Engine::Stateright,
    };
    if is_first {
        let (terminal, spinner, started) = (terminal.clone(), spinner.clone(), Instant::now());
        options.stage_listener = Some(Arc::new(move |stage| {
            let seconds = started.elapsed().as_secs_f64();
            spinner.suspend(|| terminal.note(&format!("{seconds:6.1} s  checked {stage}")));
        }));
    }
    let report = cohesim_checker::check_at_scale(&source, &protocol, &options, scale);
    spinner.finish_and_clear();
    let report = report?;
    // Processes often share a file system, so only the first writes files.
    if !is_first {
        return print_report(&report, terminal);
    }
    match (&args.chart, &report.violation) {
        (Some(path), Some(violation)) => {
            write_file(path, violation.to_svg().as_bytes(), Existing::Replace)?
        }
        (Some(path), None) => terminal.note(&format!(
            "{} was not written: there is no counterexample",
            path.display()
        )),
        (None, _) => {}
    }
    let status = print_report(&report, terminal)?;
    if let Some(path) = &args.junit.path {
        junit::write_check(path, &report)?;
    }
    if let Some(path) = &args.html.path {
        let page = check_to_html(&protocol, &report);
        write_file(path, page.as_bytes(), Existing::Replace)?;
    }
    Ok(status)
}
