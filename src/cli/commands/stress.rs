//! `cohesim stress`.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::RangedU64ValueParser;
use cohesim_checker::{Bounds, RefutationLog, Shrunk, Size, Standard, Stress, StressReport};
use serde::Serialize;

use super::checking::search_options;
use crate::cli::args::outputs::{self, JunitArgs};
use crate::cli::args::resources::JobsArgs;
use crate::cli::args::settings::ProtocolArgs;
use crate::cli::io::atomic_file::{Existing, write_file};
use crate::cli::io::junit;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Picks the programs and their schedules
    #[arg(long, value_name = "N", default_value_t = Stress::default().seed)]
    seed: u64,
    /// How many programs to run
    #[arg(long, value_name = "N", default_value_t = Stress::default().programs, value_parser = clap::value_parser!(u64).range(1..))]
    programs: u64,
    /// How many runs of each
    #[arg(long, value_name = "N", default_value_t = Stress::default().runs, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The memory model; also drf or none [default: the protocol's promise]
    #[arg(long, value_name = "sc|tso|ptx")]
    model: Option<Standard>,
    /// Where to write a failure's litmus test [default: PROTOCOL-stress-SEED.litmus]
    #[arg(short, long, value_name = "FILE", value_parser = |text: &str| outputs::file_of_kind(text, "litmus"))]
    output: Option<PathBuf>,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    junit: JunitArgs,
    #[command(flatten)]
    protocol: ProtocolArgs,
    #[command(flatten)]
    size: SizeArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The most that a program has")]
struct SizeArgs {
    /// GPUs
    #[arg(long, value_name = "G", default_value_t = Size::default().gpus, value_parser = up_to(16))]
    gpus: usize,
    /// Compute units in each GPU
    #[arg(long, value_name = "C", default_value_t = Size::default().cus, value_parser = up_to(16))]
    cus: usize,
    /// Threads on each compute unit
    #[arg(long, value_name = "W", default_value_t = Size::default().warps, value_parser = up_to(16))]
    warps: usize,
    /// Threads in all
    #[arg(long, value_name = "T", default_value_t = Size::default().threads, value_parser = up_to(32))]
    threads: usize,
    /// Operations of each thread
    #[arg(long, value_name = "N", default_value_t = Size::default().operations, value_parser = up_to(32))]
    operations: usize,
    /// Locations, besides a lock and the data that it guards
    #[arg(long, value_name = "L", default_value_t = Size::default().locations, value_parser = up_to(6))]
    locations: usize,
}

fn up_to(most: u64) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most)
}

#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    report: &'a StressReport,
    /// The file of the shrunk test.
    file: Option<String>,
    /// The arguments with which cohesim finds the failure in that file.
    reproduce: Option<Vec<String>>,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let (source, protocol) = args.protocol.open(terminal)?;
    outputs::require_distinct(&[&args.output, &args.junit.path], source.files().collect())?;
    terminal.let_command_finish();
    let (mut stress, mut size) = (Stress::default(), Size::default());
    let SizeArgs {
        gpus, cus, warps, ..
    } = args.size;
    ensure!(
        gpus * cus * (warps + 1) <= 64,
        "--gpus {gpus} --cus {cus} --warps {warps} is past the limit of 64 warps, counting a spare one on each compute unit; lower one of them"
    );
    (size.gpus, size.cus, size.warps, size.threads) = (gpus, cus, warps, args.size.threads);
    (size.operations, size.locations) = (args.size.operations, args.size.locations);
    (stress.seed, stress.programs, stress.runs) = (args.seed, args.programs, args.runs);
    (stress.size, stress.standard) = (size, args.model);
    let (mut options, spinner) = search_options(&protocol, terminal);
    args.jobs.apply(&mut options);
    let report = cohesim_checker::stress(&protocol, stress, &options);
    spinner.finish_and_clear();
    RefutationLog::new(&options).record_stress(&protocol, &report);

    let mut text = report.to_string();
    let (mut file, mut reproduce) = (None, None);
    if let Some(shrunk) = &report.shrunk {
        // The failure matters more than its file, and the text has the whole test.
        match save(shrunk, args.output.as_deref()) {
            Ok(path) => file = Some(path.display().to_string()),
            Err(error) => terminal.note(&format!("warning: {error:#}")),
        }
        if let Some(file) = &file {
            reproduce = shrunk.bounds.map(|bounds| args.reproduce(file, bounds));
            match &reproduce {
                Some(words) => writeln!(text, "  to reproduce it: cohesim {}", words.join(" "))?,
                None => writeln!(
                    text,
                    "  saved in {file}; a short search did not find the failure again"
                )?,
            }
        }
    }
    let report = &report;
    terminal.print(
        &Output {
            report,
            file,
            reproduce,
        },
        &text,
    )?;
    if let Some(path) = &args.junit.path {
        let name = format!("seed {}", report.seed);
        let mut case = junit::case(&name, report.violation.as_ref(), report.reason.as_deref());
        case.set_system_out(&text);
        let suite = format!("stress.{}", report.protocol);
        junit::write_suite(path, &suite, report.seconds, vec![case])?;
    }
    Ok(report.verdict.into())
}

/// Without `--output`, a file that holds something else is never replaced.
fn save(shrunk: &Shrunk, output: Option<&Path>) -> Result<PathBuf> {
    let (text, name) = (shrunk.test.to_string(), &shrunk.test.name);
    let mut path = output.map_or(format!("{name}.litmus").into(), Path::to_owned);
    for copy in 2.. {
        if output.is_some()
            || !path.exists()
            || std::fs::read(&path).is_ok_and(|old| old == text.as_bytes())
        {
            break;
        }
        path = format!("{name}-{copy}.litmus").into();
    }
    write_file(&path, text.as_bytes(), Existing::Replace).map(|()| path)
}

impl Args {
    /// The arguments with which `litmus` finds the failure in `file`.
    fn reproduce(&self, file: &str, bounds: Bounds) -> Vec<String> {
        let mut words = vec!["litmus".to_owned(), file.to_owned()];
        let mut add = |flag: &str, value: String| words.extend([flag.to_owned(), value]);
        add("--protocol", self.protocol.name.display().to_string());
        if let Some(model) = self.model {
            add("--model", model.to_string());
        }
        for (key, value) in self.protocol.settings.get().0 {
            add("--set", format!("{key}={value}"));
        }
        if bounds != Bounds::default() {
            add("--sharing", bounds.sharing.to_string());
            add("--warm", bounds.warm.to_string());
            add("--disturbances", bounds.disturbances.to_string());
        }
        words
    }
}
