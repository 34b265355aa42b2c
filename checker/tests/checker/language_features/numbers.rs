//! Ranges, tables, and leases that vary.

use cohesim_checker::{Kind, Timestamps};

use super::{Edits, UNCACHED, agreed, assert_holds, assert_shows, library, with_edits};
use crate::check_on;

const COUNTING: Edits<'_> = &[
    ("state Ready", "state Ready\n var served: 3..9"),
    (
        "perform",
        "assert served >= 3 and served / 3 * 3 <= served; served = min(served + 1, 9); perform",
    ),
];

#[test]
fn a_range_starts_nearest_to_0_and_an_overflow_names_it() {
    assert_holds(&with_edits(UNCACHED, &[COUNTING]), "gpus 1");
    let unbounded = with_edits(
        UNCACHED,
        &[COUNTING, &[("min(served + 1, 9)", "served + 1")]],
    );
    let shown = ["`served` reaches 10, outside its range 3..9"];
    assert_shows(agreed(&unbounded, "gpus 1"), Kind::Overflow, &shown);
}

#[test]
fn an_overflow_of_a_count_names_it_and_its_limit() {
    let counted: Edits<'_> = &[
        ("3..9", "count"),
        ("served >= 3 and served / 3 * 3 <= served", "true"),
    ];
    let report = agreed(&with_edits(UNCACHED, &[COUNTING, counted]), "gpus 1");
    assert_shows(
        report,
        Kind::Overflow,
        &["`served` reaches 3", "±2", "range"],
    );
}

#[test]
fn an_index_past_its_table_overflows() {
    let indexed: Edits<'_> = &[
        ("network", "table steps = [1, 2, 4]\nnetwork"),
        ("state Ready", "state Ready\n var at: 0..7"),
        ("perform", "at = steps[at]; perform"),
    ];
    let report = agreed(&with_edits(UNCACHED, &[indexed]), "gpus 1");
    assert_shows(
        report,
        Kind::Overflow,
        &["the index of `steps` reaches 4", "0..2"],
    );
}

#[test]
fn a_lease_from_a_range_or_a_table_leaves_timestamps_unbounded() {
    for candidates in ["0..12", "leases"] {
        let chosen = format!("choose span in {candidates}; until = max(until, t + span)");
        let edits: Edits<'_> = &[
            ("param lease = 10", "table leases = [1, 8, 64]"),
            ("until = max(until, t + lease)", &chosen),
        ];
        let report = assert_holds(&with_edits(&library("lease"), &[edits]), "gpus 1");
        assert_eq!(report.timestamps, Timestamps::Unbounded);
    }
}

#[test]
#[ignore = "slow"]
fn zones_know_a_variable_lease_of_0_and_of_1() {
    let gap = |range: &str| {
        let chosen = format!("choose gap in {range}; from = max(until + gap, t)");
        with_edits(
            &library("lease"),
            &[&[("from = max(until + 1, t)", &chosen)]],
        )
    };
    assert_holds(&gap("1..3"), "gpus 2");
    assert_shows(
        agreed(&gap("0..3"), "gpus 2"),
        Kind::Consistency,
        &["choose 0"],
    );

    // With every lease shrunk to 1 this holds, so only zones can see that one may be longer.
    let short = |range: &str| {
        let asserted = format!(
            "choose span in {range}; if t < until {{ assert t + span <= until }}; until = max"
        );
        let protocol = with_edits(
            &library("lease"),
            &[&[("until = max", &asserted), ("lease = 10", "lease = 1")]],
        );
        check_on(&protocol, "gpus 2", |_| {})
    };
    assert_eq!(short("0..1").verdict.to_string(), "holds");
    assert_shows(short("0..2"), Kind::Assertion, &["choose 2"]);
}
