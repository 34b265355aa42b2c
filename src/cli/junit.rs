//! `--junit FILE`: results as the XML that CI systems show.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use cohesim_checker::{Report, Violation};
use cohesim_reports::LitmusEntry;
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::draft::{Existing, write_file};

#[derive(clap::Args)]
pub struct Junit {
    /// Also write the results to this file as JUnit XML
    #[arg(long = "junit", id = "junit", value_name = "FILE", value_parser = super::output::file)]
    pub path: Option<PathBuf>,
}

/// A violation is a failure, and work that was cut short is an error.
pub fn case(name: &str, violation: Option<&Violation>, incomplete: Option<&str>) -> TestCase {
    let status = match (violation, incomplete) {
        (Some(violation), _) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_type(violation.kind.to_string());
            status.set_message(&violation.message);
            status.set_description(violation.to_string());
            status
        }
        (None, Some(reason)) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Error);
            status.set_type("incomplete").set_message(reason);
            status
        }
        (None, None) => TestCaseStatus::success(),
    };
    TestCase::new(name, status)
}

pub fn litmus_case(entry: &LitmusEntry) -> TestCase {
    let mut case = case(&entry.file, entry.violation(), entry.setback());
    case.set_system_out(&entry.text);
    case
}

impl Junit {
    pub fn write(
        &self,
        suite: &str,
        seconds: f64,
        cases: impl IntoIterator<Item = TestCase>,
    ) -> Result<()> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        let mut tests = TestSuite::new(suite);
        tests.set_time(Duration::from_secs_f64(seconds));
        for mut case in cases {
            case.set_classname(suite);
            tests.add_test_case(case);
        }
        let mut report = quick_junit::Report::new("cohesim");
        report.add_test_suite(tests);
        write_file(path, report.to_string()?.as_bytes(), Existing::Replace)
    }

    /// A case for each shape and one for the litmus suite. A check ends at its first setback.
    pub fn write_check(&self, report: &Report) -> Result<()> {
        let shapes = report.shapes.iter().map(|run| run.shape.to_string());
        let mut names: Vec<_> = shapes.collect();
        names.extend(report.litmus.as_ref().map(|_| "litmus suite".to_owned()));
        let last = names.pop().unwrap_or("check".to_owned());
        let is_incomplete = report.verdict == cohesim_checker::Verdict::Incomplete;
        let reason = report.reason.as_deref().filter(|_| is_incomplete);
        let passed = names.iter().map(|name| case(name, None, None));
        let cases = passed.chain([case(&last, report.violation.as_ref(), reason)]);
        self.write(&format!("check.{}", report.protocol), report.seconds, cases)
    }
}
