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
fn a_hand_off_overtakes_two_fills_at_once() {
    let one_bit = [
        ("state Invalid", "var crossed: bool\n  state Invalid"),
        ("each Filling { goto Crossed(r) }", "crossed = any Filling"),
        (
            "Filling on Fill(d) {",
            "Filling on Fill(d) when crossed { crossed = false; perform r on d; complete r; goto Invalid }
  Filling on Fill(d) {",
        ),
    ];
    let violation = violation(&edited("software-flat", &one_bit));
    assert_eq!(violation.kind, Kind::Consistency, "{violation}");
}

#[test]
fn a_march_leaves_a_stale_lease_for_the_next_kernel() {
    let four_lines = (
        "on launch { each Valid { goto Invalid } }",
        "on launch { let n = 0; each Valid { if n < 4 { n += 1; goto Invalid } } }",
    );
    let violation = violation(&edited("lease", &[four_lines]));
    assert_eq!((violation.kind, violation.shape.lines), (Kind::Launch, 5));
}

#[test]
fn a_march_overruns_a_ring_of_evicted_leases() {
    let ring = [
        ("var floor: clock", "var last: time\n  var floor: time"),
        (
            "floor = max(floor, memts);",
            "floor = max(last, memts); last = memts;",
        ),
    ];
    let violation = violation(&edited("halcone", &ring));
    assert_eq!(violation.kind, Kind::Consistency, "{violation}");
}

#[test]
fn a_symmetric_walk_makes_two_gpus_wait_for_each_other() {
    let one_counter = (
        "  M, Recalled on FwdGetM(who) {",
        "  M on FwdGetM when sharers != {} && any IM_AD { stall }\n  M, Recalled on FwdGetM(who) {",
    );
    let violation = violation(&edited("mesi-gpu", &[one_counter]));
    assert_eq!(violation.kind, Kind::Deadlock, "{violation}");
}

#[test]
#[ignore = "takes a minute"]
fn a_march_over_eight_banks_overflows_a_count_of_three_bits() {
    let three_bits = [
        (
            "due[f] = send Invalidate(f) to parent",
            "let banks = send Invalidate(f) to parent; due[f] = min(banks, 7)",
        ),
        (
            "  on Invalidated(f) {",
            "  on Invalidated(f) when due[f] == 0 {}\n  on Invalidated(f) {",
        ),
        ("\nverify ", "\n// "),
    ];
    let mut options = options();
    options.walks = true;
    let report = check(&edited("mcm", &three_bits), &options).unwrap();
    let alarm = report.alarm.as_ref().or(report.violation.as_ref());
    assert_eq!(alarm.map(|it| it.shape.banks), Some(8), "{report}");
}

/// Each of these takes every branch on small shapes, and fails only where no search can finish.
#[test]
#[ignore = "takes half a minute"]
fn hand_offs_find_races_of_a_writer_a_reader_and_bystanders() {
    let faults: [(&str, &[(&str, &str)]); 6] = [
        (
            "carve",
            &[
                (
                    "d: data, stores: count)",
                    "d: data, stores: count, busy: mask)",
                ),
                ("Writing(d, 1)", "Writing(d, 1, a.words)"),
                ("stores += 1", "stores += 1; busy = a.words"),
                (
                    "  Invalid, Writing on Read",
                    "  Writing on Access(a) when a is load && a.words - busy == a.words { perform a on d; send Done(a) to sender }\n  Invalid, Writing on Read",
                ),
            ],
        ),
        (
            "software",
            &[(
                "on Drain when !answering && stores > 0 {",
                "on Drain when !answering && stores > 0 && parked < 2 {",
            )],
        ),
        (
            "hmg",
            &[(
                "send Fill(d) to readers; goto Lapsed(late, asker)",
                "send Fill(d) to readers + late; goto Lapsed({}, asker)",
            )],
        ),
        (
            "software-wb",
            &[(
                "each Dirty { d = only(d, dirty) }",
                "if !f.releases { each Dirty { d = only(d, dirty) } }",
            )],
        ),
        (
            "software-wb",
            &[(
                "each Filling { goto Crossed(reader) }",
                "each Filling { if reader != none { goto Crossed(reader) } }",
            )],
        ),
        (
            "software-wb",
            &[
                (
                    "on Access when draining { stall }",
                    "on Access(a) when draining && a is store { stall }",
                ),
                (
                    "{ flush(); draining",
                    "{ if !draining { flush() }; draining",
                ),
            ],
        ),
    ];
    for (name, edits) in faults {
        let violation = violation(&edited(name, edits));
        assert_eq!(violation.kind, Kind::Consistency, "{violation}");
        assert!(violation.test.is_some(), "{violation}");
    }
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
