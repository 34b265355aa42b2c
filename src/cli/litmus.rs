//! `cohesim litmus`.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use cohesim_models::{
    Explanation, Incomplete, Limits, Model, ParseError, ReadError, Test, TestFile, Verdict,
};
use serde::Serialize;

use super::Status;
use super::terminal::{Existing, Terminal, write_file};

#[derive(clap::Args)]
pub struct Args {
    /// Litmus files, folders of them or names of built-in tests [default: the built-in suite]
    #[arg(value_name = "FILE_OR_DIR")]
    tests: Vec<PathBuf>,
    /// The memory model
    #[arg(long, value_name = "sc|tso|ptx")]
    model: Model,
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
}

#[derive(Serialize)]
struct Report {
    model: String,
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
    #[serde(skip)]
    text: String,
}

pub fn run(args: &Args, terminal: &Terminal) -> Result<Status> {
    let files = match &args.tests[..] {
        [] => TestFile::suite(),
        paths => paths.iter().flat_map(|path| TestFile::find(path)).collect(),
    };
    let mut limits = Limits::default();
    (limits.steps, limits.unroll, limits.cancel) =
        (args.max_steps, args.unroll, Some(&*terminal.interrupted));
    let mut pictures = args.svg.as_deref().map(Pictures::new).transpose()?;

    let progress = terminal.progress();
    let (mut tests, mut statuses) = (Vec::new(), Vec::new());
    for (index, file) in files.iter().enumerate() {
        let path = file.path().display().to_string();
        progress.set_message(format!("{}/{} {path}", index + 1, files.len()));
        let mut entry = Entry {
            file: path,
            ..Entry::default()
        };
        statuses.push(match file.read() {
            Ok(test) => {
                let status = entry.judge(&test, args.model, limits)?;
                if args.explain || pictures.is_some() {
                    entry.explain(args.model.explain(&test, limits), pictures.as_mut())?;
                }
                status
            }
            Err(error) => {
                progress.suspend(|| terminal.note(format_args!("error: {}: {error}", entry.file)));
                entry.refuse(&error)
            }
        });
        tests.push(entry);
    }
    drop(progress);

    let blocks = tests.iter().filter(|entry| !entry.text.is_empty());
    let text: String = blocks.flat_map(|entry| [&entry.text, "\n"]).collect();
    terminal.result(
        &Report {
            model: args.model.to_string(),
            tests,
        },
        text,
    )?;
    let worst = [Status::BadInput, Status::Incomplete]
        .into_iter()
        .find(|status| statuses.contains(status));
    Ok(worst.unwrap_or(Status::Done))
}

impl Entry {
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
