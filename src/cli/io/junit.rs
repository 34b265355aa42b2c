//! Results as JUnit XML, which CI systems show.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use cohesim_checker::{Report, Verdict, Violation};
use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::atomic_file::{Existing, write_file};

/// A violation is a JUnit failure, and work that was cut short is a JUnit error.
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

pub fn write_suite(path: &Path, name: &str, seconds: f64, cases: Vec<TestCase>) -> Result<()> {
    let mut suite = TestSuite::new(name);
    suite.set_time(Duration::from_secs_f64(seconds));
    for mut case in cases {
        case.set_classname(name);
        suite.add_test_case(case);
    }
    let mut report = quick_junit::Report::new("cohesim");
    report.add_test_suite(suite);
    write_file(path, report.to_string()?.as_bytes(), Existing::Replace)
}

/// Writes a case for each shape, and one for the litmus suite. A check ends at its first failure, so
/// only the last case can have failed.
pub fn write_check(path: &Path, report: &Report) -> Result<()> {
    let mut names = Vec::from_iter(report.shapes.iter().map(|it| it.shape.to_string()));
    names.extend(report.litmus.as_ref().map(|_| "litmus suite".to_owned()));
    let last = names.pop().unwrap_or("check".to_owned());
    let reason = (report.reason.as_deref()).filter(|_| report.verdict == Verdict::Incomplete);
    let mut cases = Vec::from_iter(names.iter().map(|name| case(name, None, None)));
    cases.push(case(&last, report.violation.as_ref(), reason));
    let name = format!("check.{}", report.protocol);
    write_suite(path, &name, report.seconds, cases)
}
