//! `cohesim litmus`.

mod fences;
mod judge;
mod pictures;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use cohesim_checker::{Bounds, FenceReport, Options, RefutationLog, Standard, Trial};
use cohesim_models::{Limits, Macros, Model, Test, TestFile};
use cohesim_protocols::Protocol;
use cohesim_reports::text::{LitmusResult, LitmusStatus};
use indicatif::ProgressBar;
use itertools::Itertools;
use serde::Serialize;

use super::checking::search_options;
use crate::cli::args::outputs::{self, JunitArgs};
use crate::cli::args::resources::JobsArgs;
use crate::cli::args::settings::SettingsArgs;
use crate::cli::io::junit;
use crate::cli::io::status::Status;
use crate::cli::io::terminal::Terminal;
use judge::Judge;
use pictures::Pictures;

#[derive(clap::Args)]
pub struct Args {
    /// Litmus files, folders of them or names of built-in tests [default: the built-in suite]. An
    /// algorithm for transactions (gpu-stm, dtm, global-lock or a .macros file) stands for its tests
    #[arg(value_name = "FILE_OR_DIR")]
    tests: Vec<PathBuf>,
    /// The memory model; with --protocol also drf or none [default: the protocol's promise]
    #[arg(long, value_name = "sc|tso|ptx", required_unless_present_any = ["protocol", "source"])]
    model: Option<Standard>,
    /// Print the text of one test or algorithm, to copy and edit
    #[arg(long, requires = "tests", conflicts_with_all = ["model", "protocol"])]
    source: bool,
    /// For each forbidden outcome that a test asks about, name the axiom and the cycle
    #[arg(long)]
    explain: bool,
    /// Explain, and draw each cycle as an SVG file in this folder
    #[arg(long, value_name = "DIR")]
    svg: Option<PathBuf>,
    /// The most work to spend on one test
    #[arg(long, value_name = "N", default_value_t = Limits::default().steps)]
    max_steps: u64,
    /// How many rounds of a loop to unroll, not counting spins that change nothing
    #[arg(long, value_name = "N", default_value_t = Limits::default().unroll)]
    unroll: usize,
    #[command(flatten)]
    junit: JunitArgs,
    #[command(flatten)]
    search: SearchArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On a protocol")]
struct SearchArgs {
    /// Run the tests on this protocol, a built-in name or a .coh file, and hold it to the model
    #[arg(long, value_name = "P")]
    protocol: Option<PathBuf>,
    /// How many threads may sit closer together than their scopes demand
    #[arg(long, value_name = "N", requires = "protocol", default_value_t = Bounds::default().sharing)]
    sharing: usize,
    /// How many accesses may warm the caches first [default: 2, or 0 for transactions]
    #[arg(long, value_name = "N", requires = "protocol")]
    warm: Option<usize>,
    /// How many evictions, loads by bystanders and lapses of time may disturb a run [default: 1,
    /// after less warming in large tests unless this or --warm is given]
    #[arg(long, value_name = "N", requires = "protocol", value_parser = clap::value_parser!(u8).range(..=8))]
    disturbances: Option<u8>,
    /// The most states that one search of a test may reach
    #[arg(long, value_name = "N", default_value_t = Bounds::default().states)]
    max_states: u64,
    /// Then drop each fence of the transactions in turn, to see which ones the protocol needs
    #[arg(long, requires = "protocol")]
    drop_fences: bool,
    /// Explore every order of independent steps
    #[arg(long, requires = "protocol")]
    no_por: bool,
    #[command(flatten)]
    jobs: JobsArgs,
    #[command(flatten)]
    settings: SettingsArgs,
}

#[derive(Serialize)]
struct Output {
    model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds: Option<Bounds>,
    tests: Vec<LitmusResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fences: Option<Vec<FenceReport>>,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    if args.source {
        return print_source(&args.tests, terminal);
    }
    let (started, search) = (Instant::now(), &args.search);
    let files = match &args.tests[..] {
        [] => TestFile::suite(),
        paths => paths.iter().flat_map(|path| TestFile::find(path)).collect(),
    };
    let (source, protocol) = match &search.protocol {
        Some(path) => Some(search.settings.open_protocol(path, terminal)?),
        None => search.settings.get().require_known(&[]).map(|()| None)?,
    }
    .unzip();
    let mut inputs = Vec::from_iter(files.iter().map(|file| file.path().to_owned()));
    inputs.extend(source.iter().flat_map(|it| it.files()));
    outputs::require_distinct(&[&args.junit.path], inputs)?;
    let pictures = args.svg.as_deref().map(Pictures::new).transpose()?;
    let promise = protocol.as_ref().map(Standard::promised_by);
    let standard = args.model.or(promise).unwrap_or(Standard::None);
    let model = match standard {
        Standard::Model(model) => model,
        _ if protocol.is_some() => Model::Sc,
        _ => bail!(
            "--model {standard} is a promise of protocols; add --protocol, or choose sc, tso or ptx"
        ),
    };

    let read =
        |file: &TestFile| (protocol.as_ref()).map_or_else(|| file.read(), |it| file.read_for(it));
    let parsed = files.iter().map(read).collect_vec();
    let readable = parsed.iter().flatten().cloned().collect_vec();
    let mut trial = Trial::default();
    (trial.standard, trial.bounds) = (Some(standard), search.bounds(&readable));
    (trial.limits.steps, trial.limits.unroll) = (args.max_steps, args.unroll);
    trial.limits.cancel = Some(&terminal.interrupted);
    ensure!(
        !search.drop_fences
            || readable.len() < parsed.len()
            || readable.iter().any(Test::has_properties),
        "--drop-fences needs tests with transactions or assertions, such as `gpu-stm`"
    );
    terminal.let_command_finish();
    let searched = protocol.as_ref().map(|protocol| {
        let (options, _spinner) = search.options(protocol, terminal);
        let reports = cohesim_checker::litmus(protocol, &readable, trial, &options);
        for (test, report) in readable.iter().zip(&reports) {
            RefutationLog::new(&options).record_litmus(protocol, standard, test, report);
        }
        reports
    });
    let mut judge = Judge {
        searched: searched.unwrap_or_default().into_iter(),
        standard,
        model,
        trial,
        explains: args.explain || pictures.is_some(),
        pictures,
        terminal,
    };
    let tests = judge.all(&files, &parsed)?;

    let mut status = match tests.iter().map(|result| result.status).max() {
        None | Some(LitmusStatus::Passed) => Status::Done,
        Some(LitmusStatus::Incomplete) => Status::Incomplete,
        Some(LitmusStatus::Unreadable) => Status::BadInput,
        Some(LitmusStatus::Violated) => Status::Violation,
    };
    let blocks = tests.iter().filter(|result| !result.text.is_empty());
    let mut text: String = blocks.flat_map(|result| [&result.text, "\n"]).collect();
    let (mut fences, mut suite) = (None, format!("litmus.{standard}"));
    if let Some(protocol) = &protocol {
        suite = format!("litmus.{}.{standard}", protocol.name);
        text += &summary_line(protocol, standard, trial.bounds, &tests);
        if search.drop_fences && status != Status::Done {
            text += "No fence was dropped, since not every test passes with them all\n";
        } else if search.drop_fences {
            let (options, _spinner) = search.options(protocol, terminal);
            let reports = cohesim_checker::drop_fences(protocol, &readable, trial, &options);
            text += &fences::table(&protocol.name, &reports);
            // A fence that is needed is an answer, and not a violation.
            status = Status::Incomplete.unless(reports.iter().all(|it| it.needed.is_some()));
            fences = Some(reports);
        }
    }
    let output = Output {
        model: standard.to_string(),
        bounds: protocol.is_some().then_some(trial.bounds),
        protocol: protocol.map(|protocol| protocol.name),
        tests,
        fences,
    };
    terminal.print(&output, &text)?;
    if let Some(path) = &args.junit.path {
        let cases = output.tests.iter().map(|result| {
            let mut case =
                junit::case(&result.file, result.violation(), result.incomplete_reason());
            case.set_system_out(&result.text);
            case
        });
        junit::write_suite(
            path,
            &suite,
            started.elapsed().as_secs_f64(),
            cases.collect(),
        )?;
    }
    Ok(status)
}

fn summary_line(
    protocol: &Protocol,
    standard: Standard,
    bounds: Bounds,
    tests: &[LitmusResult],
) -> String {
    let count = |status| tests.iter().filter(|it| it.status == status).count();
    format!(
        "{} against {standard}: {} passed, {} violated, {} not judged in full (--sharing {} --warm {} --disturbances {})\n",
        protocol.name,
        count(LitmusStatus::Passed),
        count(LitmusStatus::Violated),
        count(LitmusStatus::Incomplete) + count(LitmusStatus::Unreadable),
        bounds.sharing,
        bounds.warm,
        bounds.disturbances,
    )
}

fn print_source(paths: &[PathBuf], terminal: &Terminal) -> Result<Status> {
    let files: Vec<_> = paths.iter().flat_map(|path| TestFile::find(path)).collect();
    let text = match (paths, Macros::find(&paths[0]), &files[..]) {
        ([_], Some(macros), _) => macros.text().to_owned(),
        (_, _, [file]) => (file.text()).map_err(|it| anyhow!("{}: {it}", file.path().display()))?,
        _ => bail!("--source prints one test or algorithm; name only one"),
    };
    terminal.print(&serde_json::json!({ "text": text }), &text)?;
    Ok(Status::Done)
}

impl SearchArgs {
    fn options(&self, protocol: &Protocol, terminal: &Terminal) -> (Options, ProgressBar) {
        let (mut options, spinner) = search_options(protocol, terminal);
        options.partial_order = !self.no_por;
        self.jobs.apply(&mut options);
        (options, spinner)
    }

    fn bounds(&self, tests: &[Test]) -> Bounds {
        let mut bounds = Bounds::for_tests(tests);
        (bounds.sharing, bounds.states) = (self.sharing, self.max_states);
        bounds.warm = self.warm.unwrap_or(bounds.warm);
        bounds.disturbances = self.disturbances.map_or(bounds.disturbances, usize::from);
        bounds
            .allowance
            .take_if(|_| self.warm.is_some() || self.disturbances.is_some());
        bounds
    }
}
