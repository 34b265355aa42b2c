//! One litmus test's result, as text and as JSON.

use std::collections::BTreeSet;
use std::time::Instant;

use cohesim_checker::{
    LitmusReport, Options, Properties, Standard, Trial, Violation, litmus_on_sc,
};
use cohesim_models::{
    Explanation, Explanations, Incomplete, Limits, Model, Outcome, ParseError, ReadError, Test,
    Verdict,
};
use serde::Serialize;
use serde_json::json;

/// How a test ended, from best to worst. A claim that fails is an answer, and so passes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LitmusStatus {
    /// It was judged, and nothing forbidden was seen.
    #[default]
    Passed,
    /// It is unsupported, or its search was cut short.
    Incomplete,
    /// Its file is unreadable or malformed.
    Unreadable,
    /// A run broke the model or a property.
    Violated,
}

/// What came of one litmus file.
#[derive(Debug, Default, Serialize)]
pub struct LitmusEntry {
    /// Its path, or its name if it is built in.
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
    #[serde(skip_serializing_if = "Option::is_none")]
    explanations_incomplete: Option<String>,
    #[serde(flatten)]
    runs: Option<Runs>,
    /// How it ended.
    #[serde(skip)]
    pub status: LitmusStatus,
    /// herd7's block, and what it has no place for. An unreadable file has none.
    #[serde(skip)]
    pub text: String,
}

/// What a protocol did with a test, or what ideal memory did with one that has properties.
#[derive(Debug, Serialize)]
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

fn spelled(test: &Test, outcomes: &BTreeSet<Outcome>) -> Vec<String> {
    outcomes.iter().map(|it| test.spell(it)).collect()
}

fn termination(ends: Option<bool>) -> String {
    let answer = ends.map_or("unknown", |ends| if ends { "yes" } else { "no" });
    format!("Terminates {answer}\n")
}

impl LitmusEntry {
    /// Judges a test under a model alone. The axioms say nothing of one with properties, so under
    /// `sc` that is run on ideal memory.
    pub fn judge(file: String, test: &Test, model: Model, trial: Trial, options: &Options) -> Self {
        if test.has_properties() && model == Model::Sc {
            let report = litmus_on_sc(test, trial.bounds.states, options);
            Self::of_runs(file, test, report, Standard::Model(model))
        } else {
            Self::by_axioms(file, test, model, trial.limits)
        }
    }

    fn by_axioms(file: String, test: &Test, model: Model, limits: Limits) -> Self {
        let start = Instant::now();
        let judgement = model.judge(test, limits);
        let terminates = model.terminates(test, limits);
        let mut text = judgement.herd_text(test, start.elapsed());
        match terminates {
            Ok(_) if !test.loops_or_waits() => {}
            Ok(ends) => text += &termination(Some(ends)),
            Err(limit) => text += &format!("Terminates unknown: {limit}\n"),
        }
        let interrupted =
            [judgement.incomplete, terminates.err()].contains(&Some(Incomplete::Cancelled));
        Self {
            file,
            name: test.name.clone(),
            verdict: judgement.verdict.to_string(),
            outcomes: spelled(test, &judgement.outcomes),
            terminates: terminates.ok(),
            incomplete: (judgement.incomplete.or(terminates.err())).map(|it| it.to_string()),
            status: match interrupted || judgement.verdict == Verdict::Incomplete {
                true => LitmusStatus::Incomplete,
                false => LitmusStatus::Passed,
            },
            text,
            ..Self::default()
        }
    }

    /// Of a test whose runs were held to `standard`.
    pub fn of_runs(file: String, test: &Test, report: LitmusReport, standard: Standard) -> Self {
        let mut text = report.shown.herd_text(test, report.time);
        if test.loops_or_waits() || report.terminates == Some(false) {
            text += &termination(report.terminates);
        }
        text += &format!("{}Searched {} states", report.properties, report.states);
        if report.placements > 0 {
            text += &format!(
                " in {} placements; {} disturbed, {} of them from every start",
                report.placements, report.disturbed, report.disturbed_from_every_start
            );
        }
        text.push('\n');
        let [unseen, forbidden] = [&report.unseen, &report.forbidden].map(|it| spelled(test, it));
        for outcome in &unseen {
            text += &format!("Allowed by {standard} and never shown: {outcome}\n");
        }
        for outcome in &forbidden {
            text += &format!("Forbidden by {standard} and shown: {outcome}\n");
        }
        text.extend(report.violations.iter().map(|it| format!("\n{it}")));
        Self {
            file,
            name: test.name.clone(),
            verdict: report.shown.verdict.to_string(),
            outcomes: spelled(test, &report.shown.outcomes),
            forbidden,
            terminates: report.terminates,
            incomplete: report.shown.incomplete.map(|limit| limit.to_string()),
            status: match (&report.violations[..], report.shown.incomplete) {
                ([], None) => LitmusStatus::Passed,
                ([], Some(_)) => LitmusStatus::Incomplete,
                _ => LitmusStatus::Violated,
            },
            runs: Some(Runs {
                properties: report.properties,
                unseen,
                violations: report.violations,
                endless: report.endless,
                placements: report.placements,
                disturbed: report.disturbed,
                disturbed_from_every_start: report.disturbed_from_every_start,
                states: report.states,
            }),
            text,
            ..Self::default()
        }
    }

    /// Of a file that gave no test.
    pub fn refused(file: String, error: &ReadError) -> Self {
        let mut entry = Self {
            file,
            verdict: "unsupported".to_owned(),
            error: Some(error.to_string()),
            status: LitmusStatus::Unreadable,
            ..Self::default()
        };
        if let ReadError::Parse(ParseError::Unsupported { test, what, .. }) = error {
            (entry.name, entry.status) = (test.clone(), LitmusStatus::Incomplete);
            entry.text = format!("Skipped {test}: unsupported {what}\n");
        }
        entry
    }

    /// Adds why the model forbids outcomes. `draw` may save a picture of each, and gives its path.
    pub fn explain<E>(
        &mut self,
        explanations: Explanations,
        mut draw: impl FnMut(&Explanation) -> Result<Option<String>, E>,
    ) -> Result<(), E> {
        let mut list = Vec::new();
        for explanation in explanations.found {
            self.text += &explanation.to_string();
            let svg = draw(&explanation)?;
            self.text
                .extend(svg.iter().map(|it| format!("  drawn in {it}\n")));
            let edges = explanation.cycle.iter().map(|edge| {
                let [from, to] = [edge.from, edge.to].map(|it| explanation.event_name(it));
                json!({ "from": from, "relation": edge.relation, "to": to })
            });
            let cycle: Vec<_> = edges.collect();
            let (outcome, axiom) = (&explanation.outcome, &explanation.axiom);
            list.push(json!({ "outcome": outcome, "axiom": axiom, "cycle": cycle, "svg": svg }));
        }
        self.text += &match (list.is_empty(), explanations.incomplete) {
            (true, None) => "No axiom forbids an outcome that the test asks about\n".to_owned(),
            (true, Some(limit)) => format!("No explanation: {limit}\n"),
            (false, Some(limit)) => format!("There may be more to explain: {limit}\n"),
            (false, None) => String::new(),
        };
        if explanations.incomplete == Some(Incomplete::Cancelled) {
            self.status = self.status.max(LitmusStatus::Incomplete);
        }
        self.explanations = Some(list);
        self.explanations_incomplete = explanations.incomplete.map(|limit| limit.to_string());
        Ok(())
    }

    /// The first violation.
    pub fn violation(&self) -> Option<&Violation> {
        self.runs.as_ref()?.violations.first()
    }

    /// Why it was not judged in full, unless it passed all the same.
    pub fn setback(&self) -> Option<&str> {
        let setback = self.error.as_deref().or(self.incomplete.as_deref());
        setback.filter(|_| self.status != LitmusStatus::Passed)
    }
}
