//! Public coherence bugs, each restated as a class. `NAME.coh` is a small repaired protocol, and
//! `NAME.toml` holds the edits that bring the bug back. The protocols are ours: they model the
//! mechanism of a report, not the design that it was made against.

#[path = "../mutants/harness.rs"]
mod harness;

use cohesim_checker::Verdict;
use cohesim_protocols::Source;

/// `MUTANTS=lost-wake-up` runs one class.
#[test]
fn every_bug_is_caught_and_every_repair_holds() {
    harness::test_each_file("bugs", |file, mut bugs| {
        let repaired = Source::open(file.with_extension("coh")).unwrap();
        // Some protocols are coherent for one cache only, which is all that their class needs.
        bugs.one_shape = true;
        let mut problems = bugs.survivors(&repaired);
        let report = bugs.report(&repaired.standalone()).unwrap();
        if report.verdict != Verdict::Holds {
            problems.push(report.to_string());
        }
        problems
    });
}

#[test]
#[ignore = "tries to prove every bug"]
fn no_bug_is_proved_for_any_number_of_caches() {
    harness::test_each_file("bugs", |file, mut bugs| {
        bugs.one_shape = true;
        bugs.falsely_proved(&Source::open(file.with_extension("coh")).unwrap())
    });
}
