//! `cohesim litmus`.

mod entry;
mod fences;
mod pictures;

use std::fmt::Write;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, anyhow, bail, ensure};
use cohesim_checker::{Bounds, FenceReport, Options, Standard, Trial};
use cohesim_models::{Limits, Macros, Model, Test, TestFile};
use serde::Serialize;

use super::Status;
use super::junit::Junit;
use super::settings::Settings;
use super::terminal::Terminal;
use entry::Entry;
use pictures::Pictures;

#[derive(clap::Args)]
pub struct Args {
    /// Litmus files, folders of them or names of built-in tests [default: the built-in suite]. An
    /// algorithm for transactions (gpu-stm, dtm, global-lock or a .macros file) stands for its tests
    #[arg(value_name = "FILE_OR_DIR")]
    tests: Vec<PathBuf>,
    /// The memory model [default: the protocol's promise]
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
    /// Threads [default: every core]
    #[arg(short = 'j', long = "jobs", value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    jobs: Option<u16>,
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
    tests: Vec<Entry>,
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
    let mut pictures = args.svg.as_deref().map(Pictures::new).transpose()?;

    let protocol = match &args.on.protocol {
        Some(path) => Some(args.on.settings.open(path, terminal)?.1),
        None => args.on.settings.require_known(&[]).map(|()| None)?,
    };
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
    let watched = |protocol| {
        let (mut options, spinner) = super::check::watched(protocol, terminal);
        options.partial_order = !args.on.no_por;
        options.threads = args.on.jobs.map_or(options.threads, usize::from);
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
    let (mut tests, mut statuses) = (Vec::new(), Vec::new());
    for (index, (file, test)) in files.iter().zip(&read).enumerate() {
        let path = file.path().display().to_string();
        progress.set_message(format!("{}/{} {path}", index + 1, files.len()));
        let mut entry = Entry::new(path);
        statuses.push(match test {
            Ok(test) => {
                let status = match reports.next() {
                    Some(report) => entry.record(test, report, standard)?,
                    None if test.has_properties() && model == Model::Sc => {
                        let mut options = Options::default();
                        options.interrupted = terminal.interrupted.clone();
                        let report =
                            cohesim_checker::litmus_on_sc(test, trial.bounds.states, &options);
                        entry.record(test, report, standard)?
                    }
                    None => entry.judge(test, model, limits)?,
                };
                if args.explain || pictures.is_some() {
                    entry.explain(model.explain(test, limits), pictures.as_mut())?;
                }
                status
            }
            Err(error) => {
                progress.suspend(|| terminal.note(format_args!("error: {}: {error}", entry.file)));
                entry.refuse(error)
            }
        });
        tests.push(entry);
    }
    drop(progress);

    let blocks = tests.iter().filter(|entry| !entry.text.is_empty());
    let mut text: String = blocks.flat_map(|entry| [&entry.text, "\n"]).collect();
    if let Some(protocol) = &protocol {
        let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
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
            count(Status::Done),
            count(Status::Violation),
            count(Status::Incomplete) + count(Status::BadInput),
        )?;
    }
    let mut fences = None;
    if let Some(protocol) = protocol.as_ref().filter(|_| args.on.drop_fences) {
        if statuses.iter().all(|&status| status == Status::Done) {
            let (options, _spinner) = watched(protocol);
            let reports = cohesim_checker::drop_fences(protocol, &readable, trial, &options);
            statuses.push(fences::tabulate(&protocol.name, &reports, &mut text)?);
            fences = Some(reports);
        } else {
            writeln!(
                text,
                "No fence was dropped, since not every test passes with them all"
            )?;
        }
    }
    let cases: Vec<_> = (tests.iter().zip(&statuses))
        .map(|(entry, &status)| entry.case(status))
        .collect();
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
    let worst = [Status::Violation, Status::BadInput, Status::Incomplete]
        .into_iter()
        .find(|status| statuses.contains(status));
    Ok(worst.unwrap_or(Status::Done))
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
