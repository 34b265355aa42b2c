//! One test's result, as text and as JSON.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::time::Instant;

use anyhow::Result;
use cohesim_checker::{LitmusReport, Properties, Standard, Violation};
use cohesim_models::{
    Explanation, Incomplete, Limits, Model, ParseError, ReadError, Test, Verdict,
};
use serde::Serialize;

use super::pictures::Pictures;
use crate::cli::Status;
use crate::cli::junit::case;

#[derive(Default, Serialize)]
pub struct Entry {
    pub file: String,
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
    pub text: String,
}

/// What a protocol did with a test, or what ideal memory did with one that has properties.
#[derive(Serialize)]
struct Runs {
    #[serde(skip_serializing_if = "Properties::is_empty")]
    properties: Properties,
    unseen: Vec<String>,
    violations: Vec<Violation>,
    #[serde(skip_serializing_if = "Option::is_none")]
    endless: Option<Violation>,
    placements: usize,
    disturbed: usize,
    disturbed_from_every_start: usize,
    states: u64,
}

impl Entry {
    pub fn new(file: String) -> Self {
        Self {
            file,
            ..Self::default()
        }
    }

    /// A claim that fails is an answer, and so passes, as it does for the exit status.
    pub fn case(&self, status: Status) -> quick_junit::TestCase {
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

    pub fn record(
        &mut self,
        test: &Test,
        report: LitmusReport,
        standard: Standard,
    ) -> Result<Status> {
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
        write!(
            self.text,
            "{}Searched {} states",
            report.properties, report.states
        )?;
        if report.placements > 0 {
            write!(
                self.text,
                " in {} placements; {} disturbed, {} of them from every start",
                report.placements, report.disturbed, report.disturbed_from_every_start
            )?;
        }
        writeln!(self.text)?;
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
            properties: report.properties,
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

    pub fn judge(&mut self, test: &Test, model: Model, limits: Limits) -> Result<Status> {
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

    pub fn explain(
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

    pub fn refuse(&mut self, error: &ReadError) -> Status {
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
