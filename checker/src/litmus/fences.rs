//! Which fences of an algorithm a protocol needs.

use cohesim_models::Test;
use cohesim_protocols::Protocol;
use cohesim_protocols::ir::Origin;
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::runner::{Runner, Trial};
use crate::report::Violation;
use crate::settings::{Options, on_threads};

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
    let runner = Runner::new(protocol, trial, options);
    let fences = tests.iter().flat_map(Test::fence_origins);
    let fences = fences
        .sorted_by_key(|it| it.0)
        .dedup_by(|a, b| a.0 == b.0)
        .collect_vec();
    let without = |(source, instruction): (&Origin, String)| {
        let mut report = FenceReport {
            source: source.to_string(),
            instruction,
            needed: Some(false),
            test: None,
            violation: None,
            incomplete: None,
        };
        for test in tests {
            let lacking = test.without_fence_at(source);
            if lacking == *test {
                continue;
            }
            let run = runner.run(&lacking, &format!("{} without {source}", test.name));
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
