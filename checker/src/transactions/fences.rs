//! Which fences of an algorithm a protocol needs.

use cohesim_models::Test;
use cohesim_protocols::Protocol;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use crate::litmus::{Bench, Trial, on_threads};
use crate::options::Options;
use crate::report::Violation;

/// What happens when one fence is left out and the others stay.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FenceReport {
    /// Its file and line.
    pub source: String,
    /// Its text.
    pub instruction: String,
    /// Whether some test fails without it; unknown if none does but a search was cut short.
    pub needed: Option<bool>,
    /// The first test that does.
    pub test: Option<String>,
    /// How it fails.
    pub violation: Option<Violation>,
    /// The limit that cut a search short.
    pub incomplete: Option<String>,
}

/// Drops in turn each fence of the tests that [have properties](Test::has_properties), from every
/// test and every expansion of its macro. That says something only if they pass with all in place.
pub fn drop_fences(
    protocol: &Protocol,
    tests: &[Test],
    trial: Trial,
    options: &Options,
) -> Vec<FenceReport> {
    let bench = Bench::new(protocol, trial, options);
    let in_file_order = |(source, _): &(&str, String)| {
        let (file, line) = source.rsplit_once(':').unwrap_or((source, ""));
        (file.to_owned(), line.parse::<usize>().ok())
    };
    let fences = tests.iter().flat_map(Test::fences).unique_by(|it| it.0);
    let fences = fences.sorted_by_key(in_file_order).collect_vec();
    let without = |(source, instruction): (&str, String)| {
        let mut report = FenceReport {
            source: source.to_owned(),
            instruction,
            needed: Some(false),
            test: None,
            violation: None,
            incomplete: None,
        };
        for test in tests {
            let lacking = test.without_fence(source);
            if lacking == *test {
                continue;
            }
            let run = bench.run(&lacking, &format!("{} without {source}", test.name));
            if let Some(violation) = run.violations.into_iter().next() {
                (report.needed, report.incomplete) = (Some(true), None);
                (report.test, report.violation) = (Some(test.name.clone()), Some(violation));
                break;
            } else if let Some(limit) = run.shown.incomplete {
                (report.needed, report.incomplete) = (None, Some(limit.to_string()));
            }
        }
        report
    };
    on_threads(options, || fences.into_par_iter().map(without).collect())
}
