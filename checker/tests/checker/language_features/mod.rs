//! Choices, cores, small integers, reductions, regions, queues on arrival and properties, each right and broken.

mod choices;
mod cores;
mod networks;
mod numbers;
mod properties;
mod reductions;
mod regions;
mod values;

use cohesim_checker::{Engine, Kind, Options, Report, Timestamps, Verdict, Violation};
use cohesim_models::Test;
use cohesim_protocols::{Protocol, Source};

use crate::check_on;
use crate::litmus::run_with;

type Edits<'a> = &'a [(&'a str, &'a str)];

const UNCACHED: &str = include_str!("../uncached.coh");
const GERMAN: &str = include_str!("../../../../examples/protocols/german.coh");
const CHI: &str = include_str!("../../../../examples/protocols/chi.coh");
const REGIONS: &str = include_str!("../../../../examples/protocols/regions.coh");

fn library(name: &str) -> String {
    Source::open(name).unwrap().standalone()
}

fn with_edits(text: &str, edits: &[Edits<'_>]) -> Protocol {
    let text = edits
        .concat()
        .iter()
        .fold(text.to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "no `{old}`");
            text.replace(old, new)
        });
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

/// The report on one shape, once the engines, the reductions and, if asked, Rumur have agreed on it.
fn agreed(protocol: &Protocol, shape: &str) -> Report {
    crate::rumur::agree_if_asked(protocol, shape);
    let answer = |report: &Report| (report.verdict, report.violation.as_ref().map(|it| it.kind));
    let with = |adjust: fn(&mut Options)| check_on(protocol, shape, adjust);
    let (native, stateright) = (with(|_| {}), with(|it| it.engine = Engine::Stateright));
    let unreduced = with(|it| (it.symmetry, it.collapse) = (false, false));
    assert_eq!(answer(&native), answer(&stateright), "{native}{stateright}");
    assert_eq!(answer(&native), answer(&unreduced), "{native}{unreduced}");
    if native.verdict == Verdict::Holds {
        assert_eq!(
            (native.states, native.transitions),
            (stateright.states, stateright.transitions)
        );
        assert_eq!(uncovered(&native), uncovered(&unreduced));
        assert_ne!(native.timestamps, Timestamps::Bounded);
    }
    native
}

fn uncovered(report: &Report) -> Vec<&str> {
    report
        .uncovered
        .iter()
        .map(|it| it.handler.as_str())
        .collect()
}

#[track_caller]
fn assert_holds(protocol: &Protocol, shape: &str) -> Report {
    let report = agreed(protocol, shape);
    assert_eq!(report.verdict, Verdict::Holds, "{report}");
    report
}

/// Asserts a failure of this kind, whose text has each of the phrases that it must `show`.
#[track_caller]
fn assert_shows(report: Report, kind: Kind, show: &[&str]) -> Violation {
    let text = report.to_string();
    let violation = report
        .violation
        .filter(|it| it.kind == kind && show.iter().all(|it| text.contains(it)));
    violation.unwrap_or_else(|| panic!("expected {kind} with {show:?}:\n{text}"))
}

/// The number of a test's outcomes, which must be the same with stubborn sets and without.
#[track_caller]
fn outcomes(protocol: &Protocol, test: &Test, disturbances: usize) -> usize {
    let [full, reduced] = [false, true].map(|reduces| {
        run_with(protocol, test, |trial, options| {
            (trial.bounds.warm, trial.bounds.disturbances) = (1, disturbances);
            (trial.bounds.allowance, options.partial_order) = (None, reduces);
        })
    });
    assert_eq!(full.shown.incomplete, None);
    assert_eq!(full.shown, reduced.shown);
    assert_eq!(full.violations.len(), reduced.violations.len());
    full.shown.outcomes.len()
}
