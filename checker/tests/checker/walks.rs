//! Faults that need more caches, lines or time than any search has, and that a random walk must find.

use cohesim_checker::{Kind, Verdict, Violation, check};
use cohesim_protocols::Protocol;

use crate::litmus::load;
use crate::{edited, options};

#[track_caller]
fn violation(protocol: &Protocol) -> Violation {
    let mut options = options();
    options.walks = true;
    let report = check(protocol, &options).unwrap();
    let shown = report.to_string();
    report.violation.expect(&shown)
}

#[test]
fn a_ninth_sharer_is_tried_and_the_trace_is_short() {
    let eight_pointers = (
        "sharers += sender }",
        "if size(sharers) < 8 { sharers += sender } }",
    );
    let violation = violation(&edited("gpu-vi", &[eight_pointers]));
    assert_eq!(violation.kind, Kind::Consistency);
    assert!(violation.shape.gpus >= 9, "{violation}");
    // Each reader's miss takes three steps, and each of their invalidations two.
    assert!(violation.steps.len() <= 9 * 5 + 10, "{violation}");
}

#[test]
fn a_kernel_boundary_is_tried_with_many_lines() {
    let two_lines = (
        "on launch { each Valid { goto Invalid } }",
        "on launch { let n = 0; each Valid { if n < 2 { n += 1; goto Invalid } } }",
    );
    let violation = violation(&edited("software-flat", &[two_lines]));
    assert_eq!(violation.kind, Kind::Launch);
    assert!(violation.shape.lines >= 3, "{violation}");
}

#[test]
fn a_deadlock_at_late_timestamps_is_shown() {
    let text = "protocol late\npromises sc\nverify gpus 2, warps 2\nverify lines 2, words 2
machine l1 extends lease.cache {
  var start: time
  on store, atomic when cts > start + 100 + 100 + 100 + 100 { stall }
}
machine home extends lease.home {}";
    assert_eq!(
        violation(&Protocol::parse(text).unwrap()).kind,
        Kind::Deadlock
    );
}

#[test]
fn walks_find_nothing_in_a_correct_protocol() {
    let mut options = options();
    (options.walks, options.quick) = (true, true);
    for name in ["software-flat", "tc-strong", "mesi-tso"] {
        let report = check(&load(name), &options).unwrap();
        assert_eq!(report.verdict, Verdict::Holds, "{report}");
        assert!(report.random_moves > 0);
    }
}
