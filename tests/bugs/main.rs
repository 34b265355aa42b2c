//! Public coherence bugs, each restated as a class. `NAME.coh` is a small repaired protocol, and
//! `NAME.toml` holds the edits that bring the bug back. The protocols are ours: they model the
//! mechanism of a report, not the design that it was made against.

#[path = "../mutants/judge.rs"]
mod judge;

use cohesim_checker::Verdict;
use cohesim_protocols::Source;

/// `MUTANTS=lost-wake-up` runs one class.
#[test]
fn every_bug_is_caught_and_every_repair_holds() {
    let mut wrong = Vec::new();
    for file in judge::files("bugs") {
        let repaired = Source::open(file.with_extension("coh")).unwrap();
        let mut bugs = judge::Mutants::read(&file);
        // Some are coherent for one cache only, which is all that their class needs.
        bugs.one_shape = true;
        let report = bugs.report(&repaired.standalone()).unwrap();
        if report.verdict != Verdict::Holds {
            wrong.push(report.to_string());
        }
        wrong.extend(bugs.missed(&repaired));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}
