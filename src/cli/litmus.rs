//! `cohesim litmus`.

use std::collections::{BTreeSet, HashSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use cohesim_checker::{Bounds, LitmusReport, Standard, Trial, Violation};
use cohesim_models::{
    Explanation, Incomplete, Limits, Model, ParseError, ReadError, Test, TestFile, Verdict,
};
use serde::Serialize;

use super::Status;
use super::junit::{Junit, case};
use super::settings::Settings;
use super::terminal::{Existing, Terminal, write_file};

#[derive(clap::Args)]
pub struct Args {
    /// Litmus files, folders of them or names of built-in tests [default: the built-in suite]
    #[arg(value_name = "FILE_OR_DIR")]
    tests: Vec<PathBuf>,
    /// The memory model [default: the protocol's promise]
    #[arg(long, value_name = "sc|tso|ptx", required_unless_present = "protocol")]
    model: Option<Standard>,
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
    /// How many accesses may warm the caches first [default: 2]
    #[arg(long, value_name = "N", requires = "protocol")]
    warm: Option<usize>,
    /// How many evictions, loads by bystanders and lapses of time may disturb a run [default: 1,
    /// after less warming in large tests unless this or --warm is given]
    #[arg(long, value_name = "N", requires = "protocol", value_parser = clap::value_parser!(u8).range(..=8))]
    disturbances: Option<u8>,
    /// The most states that one search of a test may reach
    #[arg(long, value_name = "N", requires = "protocol", default_value_t = Bounds::default().states)]
    max_states: u64,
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
}

#[derive(Default, Serialize)]
struct Entry {
    file: String,
    name: String,
    verdict: String,
    outcomes: Vec<String>,
    /// A protocol's outcomes that the model rules out.
    forbidden: Vec<String>,
    terminates: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    incomplete: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    explanations: Option<Vec<serde_json::Value>>,
    #[serde(flatten)]
    runs: Option<Runs>,
    #[serde(skip)]
    text: String,
}

/// What a protocol did with a test.
#[derive(Serialize)]
struct Runs {
    unseen: Vec<String>,
    violations: Vec<Violation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endless: Option<Violation>,
    placements: usize,
    disturbed: usize,
    disturbed_from_every_start: usize,
    states: u64,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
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
    let mut trial = Trial::default();
    (trial.standard, trial.limits, trial.bounds) = (Some(standard), limits, args.on.bounds());
    let read: Vec<_> = files.iter().map(TestFile::read).collect();
    let mut reports = protocol
        .iter()
        .flat_map(|protocol| {
            let (mut options, _spinner) = super::check::watched(protocol, terminal);
            options.partial_order = !args.on.no_por;
            options.threads = args.on.jobs.map_or(options.threads, usize::from);
            let tests: Vec<Test> = read.iter().flatten().cloned().collect();
            cohesim_checker::litmus(protocol, &tests, trial, &options)
        })
        .collect::<Vec<_>>()
        .into_iter();

    let progress = terminal.progress();
    let (mut tests, mut statuses) = (Vec::new(), Vec::new());
    for (index, (file, test)) in files.iter().zip(&read).enumerate() {
        let path = file.path().display().to_string();
        progress.set_message(format!("{}/{} {path}", index + 1, files.len()));
        let mut entry = Entry {
            file: path,
            ..Entry::default()
        };
        statuses.push(match test {
            Ok(test) => {
                let status = match reports.next() {
                    Some(report) => entry.record(test, report, standard)?,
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
        },
        text,
    )?;
    (args.junit).write(&suite, started.elapsed().as_secs_f64(), cases)?;
    let worst = [Status::Violation, Status::BadInput, Status::Incomplete]
        .into_iter()
        .find(|status| statuses.contains(status));
    Ok(worst.unwrap_or(Status::Done))
}

impl OnProtocol {
    fn bounds(&self) -> Bounds {
        let mut bounds = Bounds::default();
        (bounds.sharing, bounds.states) = (self.sharing, self.max_states);
        bounds.warm = self.warm.unwrap_or(bounds.warm);
        bounds.disturbances = self.disturbances.map_or(bounds.disturbances, usize::from);
        bounds
            .allowance
            .take_if(|_| self.warm.is_some() || self.disturbances.is_some());
        bounds
    }
}

impl Entry {
    /// A claim that fails is an answer, and so passes, as it does for the exit status.
    fn case(&self, status: Status) -> quick_junit::TestCase {
        let violation = self.runs.as_ref().and_then(|runs| runs.violations.first());
        let setback = self.error.as_deref().or(self.incomplete.as_deref());
        let mut case = case(
            &self.file,
            violation,
            setback.filter(|_| status != Status::Done),
        );
        case.set_system_out(&self.text);
        case
    }

    fn record(&mut self, test: &Test, report: LitmusReport, standard: Standard) -> Result<Status> {
        let spell =
            |outcomes: &BTreeSet<_>| outcomes.iter().map(|it| test.spell(it)).collect::<Vec<_>>();
        self.name.clone_from(&test.name);
        self.outcomes = spell(&report.shown.outcomes);
        self.forbidden = spell(&report.forbidden);
        self.verdict = report.shown.verdict.to_string();
        self.terminates = report.terminates;
        self.incomplete = report.shown.incomplete.map(|limit| limit.to_string());
        self.text = report.shown.herd_text(test, report.time);
        if test.loops_or_waits() || report.terminates == Some(false) {
            let answer = report
                .terminates
                .map_or("unknown", |ends| if ends { "yes" } else { "no" });
            writeln!(self.text, "Terminates {answer}")?;
        }
        writeln!(
            self.text,
            "Searched {} states in {} placements; {} disturbed, {} of them from every start",
            report.states, report.placements, report.disturbed, report.disturbed_from_every_start
        )?;
        let unseen = spell(&report.unseen);
        for outcome in &unseen {
            writeln!(
                self.text,
                "Allowed by {standard} and never shown: {outcome}"
            )?;
        }
        for outcome in &self.forbidden {
            writeln!(self.text, "Forbidden by {standard} and shown: {outcome}")?;
        }
        for violation in &report.violations {
            write!(self.text, "\n{violation}")?;
        }
        let status = match (&report.violations[..], &self.incomplete) {
            ([], None) => Status::Done,
            ([], Some(_)) => Status::Incomplete,
            _ => Status::Violation,
        };
        self.runs = Some(Runs {
            unseen,
            violations: report.violations,
            endless: report.endless,
            placements: report.placements,
            disturbed: report.disturbed,
            disturbed_from_every_start: report.disturbed_from_every_start,
            states: report.states,
        });
        Ok(status)
    }

    fn judge(&mut self, test: &Test, model: Model, limits: Limits) -> Result<Status> {
        let start = Instant::now();
        let judgement = model.judge(test, limits);
        let terminates = model.terminates(test, limits);
        self.name.clone_from(&test.name);
        self.verdict = judgement.verdict.to_string();
        self.outcomes = judgement
            .outcomes
            .iter()
            .map(|outcome| test.spell(outcome))
            .collect();
        self.terminates = terminates.ok();
        self.incomplete = judgement
            .incomplete
            .or(terminates.err())
            .map(|limit| limit.to_string());
        self.text = judgement.herd_text(test, start.elapsed());
        match terminates {
            Ok(_) if !test.loops_or_waits() => {}
            Ok(ends) => writeln!(self.text, "Terminates {}", if ends { "yes" } else { "no" })?,
            Err(limit) => writeln!(self.text, "Terminates unknown: {limit}")?,
        }
        let interrupted =
            [judgement.incomplete, terminates.err()].contains(&Some(Incomplete::Cancelled));
        Ok(if interrupted || judgement.verdict == Verdict::Incomplete {
            Status::Incomplete
        } else {
            Status::Done
        })
    }

    fn explain(
        &mut self,
        explanations: Result<Vec<Explanation>, Incomplete>,
        mut pictures: Option<&mut Pictures>,
    ) -> Result<()> {
        match &explanations {
            Ok(none) if none.is_empty() => writeln!(
                self.text,
                "No axiom forbids an outcome that the test asks about"
            )?,
            Ok(_) => {}
            Err(limit) => writeln!(self.text, "No explanation: {limit}")?,
        }
        let mut list = Vec::new();
        for explanation in explanations.unwrap_or_default() {
            write!(self.text, "{explanation}")?;
            let svg = pictures
                .as_mut()
                .map(|pictures| pictures.draw(&self.file, &explanation))
                .transpose()?;
            if let Some(svg) = &svg {
                writeln!(self.text, "  drawn in {svg}")?;
            }
            let event = |event| explanation.event_name(event);
            let cycle: Vec<_> = explanation.cycle.iter().map(|edge| serde_json::json!({ "from": event(edge.from), "relation": edge.relation, "to": event(edge.to) })).collect();
            list.push(serde_json::json!({ "outcome": explanation.outcome, "axiom": explanation.axiom, "cycle": cycle, "svg": svg }));
        }
        self.explanations = Some(list);
        Ok(())
    }

    fn refuse(&mut self, error: &ReadError) -> Status {
        self.verdict = "unsupported".to_owned();
        self.error = Some(error.to_string());
        let ReadError::Parse(ParseError::Unsupported { test, what, .. }) = error else {
            return Status::BadInput;
        };
        self.name.clone_from(test);
        self.text = format!("Skipped {test}: unsupported {what}\n");
        Status::Incomplete
    }
}

/// A folder of SVG files, named after the tests' files.
struct Pictures<'a> {
    folder: &'a Path,
    names: HashSet<String>,
}

impl<'a> Pictures<'a> {
    fn new(folder: &'a Path) -> Result<Self> {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        Ok(Self {
            folder,
            names: HashSet::new(),
        })
    }

    fn draw(&mut self, file: &str, explanation: &Explanation) -> Result<String> {
        let file = Path::new(file)
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let stem = file.strip_suffix(".litmus").unwrap_or(&file);
        let mut name = format!("{stem}.svg");
        let mut copy = 1;
        while !self.names.insert(name.to_lowercase()) {
            copy += 1;
            name = format!("{stem}-{copy}.svg");
        }
        let path = self.folder.join(name);
        write_file(&path, explanation.to_svg().as_bytes(), Existing::Replace)?;
        Ok(path.display().to_string())
    }
}
