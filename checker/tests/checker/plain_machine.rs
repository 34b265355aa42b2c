//! The litmus search against the plain machine, which defines it and replays what it finds.

use std::collections::BTreeSet;

use cohesim_checker::{Kind, Schedule, assert_keeps_promise, registers_on_plain_machine};
use cohesim_models::{FinalState, Model};
use cohesim_protocols::Protocol;

use crate::edited;
use crate::litmus::{apart, built_in, kinds, load, run, run_with};

#[test]
fn the_reduced_search_shows_the_outcomes_of_the_plain_machine() {
    let forwarding = apart(
        &[
            "st.weak x,1; ld.weak r0,x; ld.weak r1,y",
            "st.weak y,1; ld.weak r0,y; ld.weak r1,x",
        ],
        r"exists 0:r0=1 /\ 0:r1=0 /\ 1:r0=1 /\ 1:r1=0",
    );
    let tests = ["MP", "SB+exch", "CoRR", "Barrier", "MP+rel-acq-cta"].map(built_in);
    for (name, _) in cohesim_specs::PROTOCOLS.iter() {
        let protocol = load(name);
        for test in tests.iter().chain([&forwarding]) {
            let ends = registers_on_plain_machine(&protocol, test, 200_000).unwrap();
            let outcomes = ends.into_iter().map(|registers| {
                let memory = Vec::new();
                FinalState { registers, memory }.outcome(&test.observed())
            });
            let searched = run(&protocol, test, [0, 0, 0]).shown.outcomes;
            assert_eq!(
                searched,
                outcomes.collect::<BTreeSet<_>>(),
                "{name}\n{test}"
            );
        }
    }
}

#[test]
fn every_outcome_that_a_weak_protocol_shows_beyond_sc_is_replayed() {
    let mut replayed = 0;
    for name in ["mesi-tso", "tardis-tso", "tc-weak", "software", "denovo"] {
        for test in ["SB", "MP", "R", "CoRR+weak"].map(built_in) {
            let report = run_with(&load(name), &test, |trial, _| {
                trial.standard = Some(cohesim_checker::Standard::Model(Model::Sc));
            });
            assert_eq!(report.shown.incomplete, None, "{name}\n{test}");
            assert_eq!(report.violations.len(), report.forbidden.len());
            replayed += report.violations.len();
        }
    }
    assert!(replayed >= 10, "{replayed}");
}

/// `lease`, with a home that fails if a lease of `a` ends no sooner than one of `b`.
fn comparing_leases(a: u32, b: u32) -> Protocol {
    let asserting = format!("Ready on Read(t) {{\n assert t + {a} < t + {b}");
    edited("lease", &[("Ready on Read(t) {", &asserting)])
}

#[test]
fn a_failure_that_needs_shrunk_leases_is_incomplete_and_a_real_one_is_a_violation() {
    let spin = apart(
        &["st.relaxed.sys x,1", "L:; ld.relaxed.sys r0,x; beq r0,0,L"],
        "forall 1:r0=1",
    );
    let spurious = run(&comparing_leases(5, 7), &spin, [0, 0, 0]);
    assert_eq!(kinds(&spurious), []);
    let reason = spurious.shown.incomplete.unwrap().to_string();
    assert!(reason.contains("could not be replayed"), "{reason}");

    let real = run(&comparing_leases(7, 5), &spin, [0, 0, 0]);
    assert_eq!(kinds(&real), [Kind::Assertion]);
}

#[test]
fn the_trace_of_a_test_with_loops_has_the_real_leases() {
    let stale = apart(
        &[
            "st.relaxed.sys x,1; st.relaxed.sys y,1",
            "ld.relaxed.sys r1,x; L:; ld.relaxed.sys r0,y; beq r0,0,L; ld.relaxed.sys r1,x",
        ],
        "exists 1:r1=0",
    );
    let immortal = edited("lease", &[("cts <= until", "cts <= until + 1000")]);
    let report = run(&immortal, &stale, [0, 0, 0]);
    let trace = report.violations[0].to_string();
    assert!(trace.contains("until: 10"), "{trace}");
}

#[test]
#[should_panic(expected = "could not be replayed")]
fn a_random_run_that_fails_but_cannot_be_replayed_is_not_passed() {
    let spin = apart(&["L:; ld.relaxed.sys r0,x; beq r0,1,L"], "exists 0:r0=0");
    assert_keeps_promise(&comparing_leases(5, 7), &spin, Schedule::new(0));
}
