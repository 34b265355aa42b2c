//! Regions: one state for neighbouring lines, and visits to those lines.

use cohesim_checker::Kind;

use super::{Edits, REGIONS, agreed, assert_holds, assert_shows, outcomes, with_edits};
use crate::check_on;
use crate::litmus::built_in;

const PLAIN: Edits<'_> = &[("\nreachable", "\n//"), ("\ninvariant", "\n//")];
const WHOLE_REGION: &str = "on Inv { each V in region { goto I };";
/// The home names each line, and a cache drops only the line that is named.
const LINE_BY_LINE: Edits<'_> = &[
    (
        WHOLE_REGION,
        "V on Inv { goto I; send InvAck to parent }\n on Inv {",
    ),
    (
        "let due = send Inv to victims",
        "let due = 0; each line in region { due += send Inv to victims }",
    ),
];

#[test]
fn a_region_holds_in_one_region_in_two_and_in_two_banks() {
    let protocol = with_edits(REGIONS, &[PLAIN]);
    let states = ["", ", regions 2", ", banks 2"]
        .map(|it| assert_holds(&protocol, &format!("lines 2{it}")).states);
    assert!(states[0] < states[1], "{states:?}");
    assert_holds(&protocol, "lines 3, regions 2, ways 1");
    assert_holds(
        &with_edits(REGIONS, &[PLAIN, LINE_BY_LINE]),
        "warps 2, lines 2",
    );
}

#[test]
fn a_forgotten_neighbour_is_caught_only_where_lines_share_a_region() {
    let protocol = with_edits(REGIONS, &[PLAIN, &LINE_BY_LINE[..1]]);
    assert_shows(agreed(&protocol, "lines 2"), Kind::Consistency, &["x, y: "]);
    assert_holds(&protocol, "lines 2, regions 2");
}

#[test]
fn an_eviction_that_forgets_the_neighbours_is_caught() {
    let lone: Edits<'_> = &[(
        "V on evict { recall(sharers, sharers, none, false) }",
        "V on evict { let due = send Inv to sharers; goto Recalling({}, due, none, false) }",
    )];
    let protocol = with_edits(REGIONS, &[PLAIN, LINE_BY_LINE, lone]);
    assert_shows(agreed(&protocol, "lines 2"), Kind::Consistency, &["evict"]);
}

#[test]
fn a_fault_in_a_later_visit_is_caught() {
    let only_first =
        "let due = 0; each line in region { if due == 0 { due += send Inv to victims } }";
    let protocol = with_edits(
        REGIONS,
        &[PLAIN, LINE_BY_LINE, &[(LINE_BY_LINE[1].1, only_first)]],
    );
    assert_shows(
        check_on(&protocol, "lines 2", |_| {}),
        Kind::Consistency,
        &["y is read as 0"],
    );
}

#[test]
#[ignore = "slow"]
fn a_queue_of_a_region_holds_the_events_of_all_its_lines() {
    let parking: Edits<'_> = &[
        ("by region {", "by region {\n var later: queue per region"),
        (
            "Recalling on Read, Write when due > 0 or",
            "Recalling on Read when client == none { park in later }\n Recalling on Read, Write when due > 0 or",
        ),
        (
            "client == none { goto I }",
            "client == none { goto I; retry later }",
        ),
    ];
    let protocol = with_edits(REGIONS, &[PLAIN, parking]);
    assert_holds(&protocol, "warps 2, lines 2");
    assert_eq!(outcomes(&protocol, &built_in("MP"), 1), 3);
}

#[test]
fn stubborn_sets_keep_the_outcomes_of_neighbouring_lines() {
    let sound = with_edits(REGIONS, &[PLAIN]);
    let forgetful = with_edits(REGIONS, &[PLAIN, &LINE_BY_LINE[..1]]);
    assert_eq!(outcomes(&sound, &built_in("SB"), 1), 3);
    assert_eq!(outcomes(&forgetful, &built_in("SB"), 1), 4);
}
