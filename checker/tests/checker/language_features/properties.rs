//! The user's invariants and `reachable` queries.

use cohesim_checker::{Kind, Verdict, check};

use super::{Edits, GERMAN, UNCACHED, agreed, assert_holds, assert_shows, library, with_edits};
use crate::litmus::{built_in, kinds, run};
use crate::{check_on, options};

const NO_QUERIES: Edits<'_> = &[("\nreachable", "\n//")];

#[test]
fn the_invariants_of_german_hold_and_each_catches_its_fault() {
    assert_holds(&with_edits(GERMAN, &[NO_QUERIES]), "gpus 2");
    let unmarked: Edits<'_> = &[(" readable", ""), (" writable", "")];
    let faults = [
        (
            "control",
            ("ReqS when exclusive", "ReqS when false"),
            ", with a = gpu",
        ),
        ("fresh_memory", ("memory = d; ", ""), "german"),
        (
            "tracked",
            ("Idle(sharers + sender, false)", "Idle({sender}, false)"),
            "with c = gpu",
        ),
    ];
    for (name, edit, shown) in faults {
        let others: Vec<_> = ["control", "fresh_memory", "fresh_copies", "tracked"]
            .into_iter()
            .filter(|it| *it != name)
            .map(|it| format!("invariant {it}"))
            .collect();
        let hidden: Vec<_> = others.iter().map(|it| (it.as_str(), "//")).collect();
        let protocol = with_edits(GERMAN, &[NO_QUERIES, unmarked, &hidden, &[edit]]);
        assert_shows(
            agreed(&protocol, "gpus 2"),
            Kind::Invariant,
            &[&format!("`{name}`"), shown],
        );
    }
}

#[test]
fn data_is_compared_on_every_line_and_bank() {
    let with = |condition: &str| {
        with_edits(
            &format!("{}\ninvariant same: {condition}", library("msi")),
            &[],
        )
    };
    assert_holds(
        &with("forall c in cache: c is S and directory is S implies c.d == memory"),
        "lines 2, banks 2",
    );
    let report = agreed(
        &with("forall c in cache: c is {S, M} implies c.d == memory"),
        "lines 2, banks 2",
    );
    assert_eq!(
        assert_shows(report, Kind::Invariant, &["`same`"])
            .steps
            .len(),
        3
    );
}

#[test]
#[ignore = "slow"]
fn an_invariant_on_times_is_proved_or_refuted_for_all_of_them() {
    let with = |condition: &str| {
        let text = format!(
            "{}\ninvariant leased: forall c in cache: c is Valid implies {condition}",
            library("lease")
        );
        with_edits(&text, &[])
    };
    assert_holds(&with("c.until <= home.until"), "gpus 2");
    // The search on integers has no room for these times.
    let report = check_on(&with("c.until == home.until"), "gpus 2", |options| {
        options.time_bound = Some(0)
    });
    assert_shows(report, Kind::Invariant, &["`leased`"]);
}

#[test]
fn an_invariant_follows_parents_and_counts() {
    let with = |condition: &str| {
        with_edits(
            &format!("{}\ninvariant it: {condition}", library("halcone")),
            &[],
        )
    };
    let on_tree = |condition| {
        check_on(&with(condition), "cus 2", |options| {
            (options.time_bound, options.only_safety) = (Some(1), true)
        })
    };
    let held =
        on_tree("forall c in l1: c.parent is Locked and c.parent.who == c implies c is transient");
    assert_eq!(held.verdict.to_string(), "holds", "{held}");
    assert_shows(
        on_tree("count(c in l1: c is not Invalid) < 2"),
        Kind::Invariant,
        &["in 2 steps"],
    );
}

#[test]
fn the_first_state_and_litmus_runs_are_held_to_invariants() {
    let never = with_edits(
        &format!("{UNCACHED}\ninvariant never: home is not Ready"),
        &[],
    );
    assert_eq!(
        assert_shows(agreed(&never, "gpus 1"), Kind::Invariant, &["`never`"])
            .steps
            .len(),
        0
    );
    let lonely = with_edits(
        &format!(
            "{}\ninvariant lonely: count(c in cache: c is S) < 2",
            library("msi")
        ),
        &[],
    );
    assert_eq!(
        kinds(&run(&lonely, &built_in("MP"), [0, 0, 0])),
        [Kind::Invariant]
    );
}

#[test]
fn a_query_has_a_shortest_witness_on_a_shape_that_is_large_enough() {
    let asking = with_edits(GERMAN, &[&[("c is S) == 3", "c is S) == 2")]]);
    let report = check_on(&asking, "gpus 2", |_| {});
    let found = report.reached.iter().map(|it| (&*it.name, it.steps.len()));
    assert_eq!(
        Vec::from_iter(found),
        [("all_share", 6), ("stale_memory", 3)]
    );
    let report = check_on(&asking, "gpus 1", |_| {});
    assert_eq!(report.verdict, Verdict::Holds);
    assert_eq!(report.unreached, ["all_share"]);
}

#[test]
#[ignore = "slow"]
fn a_query_that_no_search_answers_fails_a_full_check() {
    let text = format!("{UNCACHED}\nreachable never: home is not Ready");
    let report = check(&with_edits(&text, &[]), &options()).unwrap();
    assert_shows(
        report,
        Kind::Unreachable,
        &["`never`", "gpus 3", "add a `verify` line"],
    );
}
