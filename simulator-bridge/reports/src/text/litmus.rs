//! One litmus test's result, as text and as JSON.

use std::collections::BTreeSet;
use std::time::Duration;

use cohesim_checker::{LitmusReport, Properties, Standard, Violation};
use cohesim_models::{
    Explanations, Incomplete, Judgement, Outcome, ParseError, ReadError, Test, Verdict,
};
use serde::{Serialize, Serializer};
use serde_json::json;

/// How a test ended, from best to worst. A claim that fails is an answer, and so passes.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum LitmusStatus {
    /// The test was judged, and nothing forbidden was seen.
    #[default]
    Passed,
    /// The test is unsupported, or its search was cut short.
    Incomplete,
    /// The test's file is unreadable or malformed.
    Unreadable,
    /// A run broke the model or a property.
    Violated,
}

/// The result of one litmus file.
#[derive(Default, Serialize)]
pub struct LitmusResult {
    /// The test's path, or its name if it is built in.
    pub file: String,
    name: String,
    /// The truth of the test's claim. A file that gave no test has none.
    #[serde(serialize_with = "verdict_or_unsupported")]
    verdict: Option<Verdict>,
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
    search: Option<SearchResult>,
    /// How the test ended.
    #[serde(skip)]
    pub status: LitmusStatus,
    /// The result in herd7's format, followed by what that has no place for. An unreadable file
    /// has no text.
    #[serde(skip)]
    pub text: String,
}

/// What the search of a test's runs found, on a protocol or on ideal memory.
#[derive(Serialize)]
struct SearchResult {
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

fn verdict_or_unsupported<S: Serializer>(
    verdict: &Option<Verdict>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    match verdict {
        Some(verdict) => serializer.collect_str(verdict),
        None => serializer.serialize_str("unsupported"),
    }
}

fn spell_all(test: &Test, outcomes: &BTreeSet<Outcome>) -> Vec<String> {
    outcomes.iter().map(|it| test.spell(it)).collect()
}

fn termination_line(ends: Option<bool>) -> String {
    let answer = ends.map_or("unknown", |ends| if ends { "yes" } else { "no" });
    format!("Terminates {answer}\n")
}

impl LitmusResult {
    /// The result of a test that a model's axioms judged in the time `elapsed`.
    pub fn of_judgement(
        file: String,
        test: &Test,
        judgement: Judgement,
        terminates: Result<bool, Incomplete>,
        elapsed: Duration,
    ) -> Self {
        let mut text = judgement.herd_text(test, elapsed);
        match terminates {
            Ok(_) if !test.loops_or_waits() => {}
            Ok(ends) => text += &termination_line(Some(ends)),
            Err(limit) => text += &format!("Terminates unknown: {limit}\n"),
        }
        let interrupted =
            [judgement.incomplete, terminates.err()].contains(&Some(Incomplete::Cancelled));
        Self {
            file,
            name: test.name.clone(),
            verdict: Some(judgement.verdict),
            outcomes: spell_all(test, &judgement.outcomes),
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

    /// The result of a test whose runs were searched, and judged by `standard`.
    pub fn of_search(file: String, test: &Test, report: LitmusReport, standard: Standard) -> Self {
        let mut text = report.shown.herd_text(test, report.time);
        if test.loops_or_waits() || report.terminates == Some(false) {
            text += &termination_line(report.terminates);
        }
        text += &format!("{}Searched {} states", report.properties, report.states);
        if report.placements > 0 {
            text += &format!(
                " in {} placements; {} disturbed, {} of them from every start",
                report.placements, report.disturbed, report.disturbed_from_every_start
            );
        }
        text.push('\n');
        let [unseen, forbidden] = [&report.unseen, &report.forbidden].map(|it| spell_all(test, it));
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
            verdict: Some(report.shown.verdict),
            outcomes: spell_all(test, &report.shown.outcomes),
            forbidden,
            terminates: report.terminates,
            incomplete: report.shown.incomplete.map(|limit| limit.to_string()),
            status: match (&report.violations[..], report.shown.incomplete) {
                ([], None) => LitmusStatus::Passed,
                ([], Some(_)) => LitmusStatus::Incomplete,
                _ => LitmusStatus::Violated,
            },
            search: Some(SearchResult {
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

    /// The result of a file that gave no test.
    pub fn of_read_error(file: String, error: &ReadError) -> Self {
        let mut result = Self {
            file,
            error: Some(error.to_string()),
            status: LitmusStatus::Unreadable,
            ..Self::default()
        };
        if let ReadError::Parse(ParseError::Unsupported { test, what, .. }) = error {
            (result.name, result.status) = (test.clone(), LitmusStatus::Incomplete);
            result.text = format!("Skipped {test}: unsupported {what}\n");
        }
        result
    }

    /// Adds why the model forbids outcomes. `pictures` has the path of each explanation's picture, if
    /// they were drawn.
    pub fn add_explanations(&mut self, explanations: &Explanations, pictures: &[String]) {
        let mut list = Vec::new();
        for (index, explanation) in explanations.found.iter().enumerate() {
            self.text += &explanation.to_string();
            let svg = pictures.get(index);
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
    }

    /// The first violation.
    pub fn violation(&self) -> Option<&Violation> {
        self.search.as_ref()?.violations.first()
    }

    /// Why the test was not judged in full, unless it passed all the same.
    pub fn incomplete_reason(&self) -> Option<&str> {
        let reason = self.error.as_deref().or(self.incomplete.as_deref());
        reason.filter(|_| self.status != LitmusStatus::Passed)
    }
}
