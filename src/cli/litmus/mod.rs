//! `cohesim litmus`.

mod fences;
mod pictures;

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use cohesim_checker::{Bounds, FenceReport, Options, Standard, Trial};
use cohesim_models::{Limits, Macros, Model, Test, TestFile};
use cohesim_reports::{LitmusEntry, LitmusStatus};
use serde::Serialize;

use super::checking::{self, Jobs};
use super::junit::{self, Junit};
use super::settings::Settings;
use super::terminal::Terminal;
use super::{Status, interrupt, output};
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
    junit: Junit,
    #[command(flatten)]
    on: OnProtocol,
}

#[derive(clap::Args)]
#[command(next_help_heading = "On a protocol")]
struct OnProtocol {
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
    jobs: Jobs,
    #[command(flatten)]
    settings: Settings,
}

#[derive(Serialize)]
struct Report {
    model: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    protocol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds: Option<Bounds>,
    tests: Vec<LitmusEntry>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fences: Option<Vec<FenceReport>>,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    if args.source {
        return print_source(&args.tests, terminal);
    }
    let started = Instant::now();
    let files = match &args.tests[..] {
        [] => TestFile::suite(),
        paths => paths.iter().flat_map(|path| TestFile::find(path)).collect(),
    };
    let mut limits = Limits::default();
    (limits.steps, limits.unroll, limits.cancel) =
        (args.max_steps, args.unroll, Some(&*terminal.interrupted));

    let (source, protocol) = match &args.on.protocol {
        Some(path) => Some(args.on.settings.open(path, terminal)?),
        None => args.on.settings.get().require_known(&[]).map(|()| None)?,
    }
    .unzip();
    let inputs = files.iter().map(|file| file.path().to_owned());
    let inputs = inputs.chain(source.iter().flat_map(|it| it.files()));
    output::keep_apart(&[&args.junit.path], inputs)?;
    let mut pictures = args.svg.as_deref().map(Pictures::new).transpose()?;
    let promise = protocol.as_ref().map(Standard::promised_by);
    let standard = args.model.or(promise).unwrap_or(Standard::None);
    let model = match standard {
        Standard::Model(model) => model,
        _ if protocol.is_some() => Model::Sc,
        _ => bail!(
            "--model {standard} is a promise of protocols; add --protocol, or choose sc, tso or ptx"
        ),
    };

    let read: Vec<_> = files.iter().map(TestFile::read).collect();
    let readable: Vec<Test> = read.iter().flatten().cloned().collect();
    let mut trial = Trial::default();
    (trial.standard, trial.limits) = (Some(standard), limits);
    trial.bounds = args.on.bounds(&readable);
    ensure!(
        !args.on.drop_fences
            || readable.len() < read.len()
            || readable.iter().any(Test::has_properties),
        "--drop-fences needs tests with transactions or assertions, such as `gpu-stm`"
    );
    interrupt::await_command();
    let watched = |protocol| {
        let (mut options, spinner) = checking::watched(protocol, terminal);
        options.partial_order = !args.on.no_por;
        args.on.jobs.apply(&mut options);
        (options, spinner)
    };
    let mut reports = protocol
        .iter()
        .flat_map(|protocol| {
            let (options, _spinner) = watched(protocol);
            cohesim_checker::litmus(protocol, &readable, trial, &options)
        })
        .collect::<Vec<_>>()
        .into_iter();

    let progress = terminal.progress();
    let mut alone = Options::default();
    alone.interrupted = terminal.interrupted.clone();
    let mut tests = Vec::new();
    for (index, (file, test)) in files.iter().zip(&read).enumerate() {
        let path = file.path().display().to_string();
        progress.set_message(format!("{}/{} {path}", index + 1, files.len()));
        let test = match test {
            Ok(test) => test,
            Err(error) => {
                progress.suspend(|| terminal.note(format_args!("error: {path}: {error}")));
                tests.push(LitmusEntry::refused(path, error));
                continue;
            }
        };
        let mut entry = match reports.next() {
            Some(report) => LitmusEntry::of_runs(path.clone(), test, report, standard),
            None => LitmusEntry::judge(path.clone(), test, model, trial, &alone),
        };
        if args.explain || pictures.is_some() {
            entry.explain(model.explain(test, limits), |explanation| {
                (pictures.as_mut().map(|it| it.draw(&path, explanation))).transpose()
            })?;
        }
        tests.push(entry);
    }
    drop(progress);
    let mut status = match tests.iter().map(|entry| entry.status).max() {
        None | Some(LitmusStatus::Passed) => Status::Done,
        Some(LitmusStatus::Incomplete) => Status::Incomplete,
        Some(LitmusStatus::Unreadable) => Status::BadInput,
        Some(LitmusStatus::Violated) => Status::Violation,
    };

    let blocks = tests.iter().filter(|entry| !entry.text.is_empty());
    let mut text: String = blocks.flat_map(|entry| [&entry.text, "\n"]).collect();
    if let Some(protocol) = &protocol {
        let count = |wanted| tests.iter().filter(|it| it.status == wanted).count();
        let Bounds {
            sharing,
            warm,
            disturbances,
            ..
        } = trial.bounds;
        writeln!(
            text,
            "{} against {standard}: {} passed, {} violated, {} not judged in full (--sharing {sharing} --warm {warm} --disturbances {disturbances})",
            protocol.name,
            count(LitmusStatus::Passed),
            count(LitmusStatus::Violated),
            count(LitmusStatus::Incomplete) + count(LitmusStatus::Unreadable),
        )?;
    }
    let mut fences = None;
    if let Some(protocol) = protocol.as_ref().filter(|_| args.on.drop_fences) {
        if status == Status::Done {
            let (options, _spinner) = watched(protocol);
            let reports = cohesim_checker::drop_fences(protocol, &readable, trial, &options);
            status = fences::tabulate(&protocol.name, &reports, &mut text)?;
            fences = Some(reports);
        } else {
            writeln!(
                text,
                "No fence was dropped, since not every test passes with them all"
            )?;
        }
    }
    let cases: Vec<_> = tests.iter().map(junit::litmus_case).collect();
    let on = protocol
        .iter()
        .map(|protocol| format!(".{}", protocol.name));
    let suite = format!("litmus{}.{standard}", on.collect::<String>());
    terminal.result(
        &Report {
            model: standard.to_string(),
            bounds: protocol.is_some().then_some(trial.bounds),
            protocol: protocol.map(|protocol| protocol.name),
            tests,
            fences,
        },
        text,
    )?;
    (args.junit).write(&suite, started.elapsed().as_secs_f64(), cases)?;
    Ok(status)
}

fn print_source(paths: &[PathBuf], terminal: &Terminal) -> Result<Status> {
    let files: Vec<_> = paths.iter().flat_map(|path| TestFile::find(path)).collect();
    let text = match (paths, Macros::find(&paths[0]), &files[..]) {
        ([_], Some(macros), _) => macros.text().to_owned(),
        (_, _, [file]) => {
            (file
                .text()
                .map_err(|error| anyhow!("{}: {error}", file.path().display())))?
        }
        _ => bail!("--source prints one test or algorithm; name only one"),
    };
    terminal.result(&serde_json::json!({ "text": text }), &text)?;
    Ok(Status::Done)
}

impl OnProtocol {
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
