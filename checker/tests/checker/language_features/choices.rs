//! `either`, `choose` and spontaneous events.

use cohesim_checker::{Kind, Verdict};

use super::{
    CHI, Edits, UNCACHED, agreed, assert_holds, assert_shows, library, outcomes, uncovered,
    with_edits,
};
use crate::check_on;
use crate::litmus::{built_in, kinds, run};

const SERVE: &str = "perform o on memory; send Done(o) to sender";
const REFUSING: Edits<'_> = &[
    ("message Done", "message Again(o: op) on wire\nmessage Done"),
    (
        "on Done(o)",
        "on Again(o) { send Ask(o) to parent }\n on Done(o)",
    ),
    (
        SERVE,
        "either { perform o on memory; send Done(o) to sender } or weight 0 { send Again(o) to sender } or { }",
    ),
];
const NO_LOSS: Edits<'_> = &[(" or { }", "")];

#[test]
fn every_alternative_is_taken_whatever_its_weight() {
    let report = assert_holds(&with_edits(UNCACHED, &[REFUSING, NO_LOSS]), "gpus 2");
    assert_eq!(uncovered(&report), [""; 0]);
    let lossy = agreed(&with_edits(UNCACHED, &[REFUSING]), "gpus 2");
    assert_shows(lossy, Kind::Deadlock, &["take alternative 3 of either"]);
    let hasty = with_edits(
        UNCACHED,
        &[REFUSING, NO_LOSS, &[("send Again", "send Done")]],
    );
    assert_shows(
        agreed(&hasty, "gpus 1"),
        Kind::Misuse,
        &["take alternative 2 of either"],
    );
}

#[test]
fn an_alternative_that_no_run_reaches_is_uncovered() {
    let never = "if o.words == {} { either { } or { } or { } }; perform";
    let report = check_on(
        &with_edits(UNCACHED, &[&[("perform", never)]]),
        "gpus 1",
        |_| {},
    );
    let alternatives = uncovered(&report)
        .into_iter()
        .filter(|it| it.ends_with("of either"));
    assert_eq!(alternatives.count(), 3);
}

#[test]
fn a_choice_that_can_always_refuse_starves_only_under_fairness() {
    let protocol = with_edits(UNCACHED, &[REFUSING, NO_LOSS]);
    let report = check_on(&protocol, "gpus 1", |options| options.fair = true);
    assert!(
        assert_shows(report, Kind::Starvation, &["alternative 2"])
            .cycle
            .is_some()
    );
}

const RELAYED: Edits<'_> = &[
    (
        "message Done",
        "message Via(o: op, who: node) on wire\nmessage Done",
    ),
    (
        "on Done(o)",
        "on Via(o, who) { send Done(o) to who }\n on Done(o)",
    ),
    (
        "send Done(o) to sender",
        "choose relay in children; send Via(o, sender) to relay",
    ),
];

#[test]
fn every_member_is_chosen_under_symmetry() {
    assert_holds(&with_edits(UNCACHED, &[RELAYED]), "gpus 2");
    let keeps = with_edits(
        UNCACHED,
        &[RELAYED, &[("send Done(o) to who", "complete o")]],
    );
    assert_shows(agreed(&keeps, "gpus 3"), Kind::Misuse, &["choose gpu"]);
    let others = with_edits(
        UNCACHED,
        &[RELAYED, &[("in children", "in children - sender")]],
    );
    assert_shows(agreed(&others, "gpus 1"), Kind::Misuse, &["empty set"]);
}

#[test]
fn a_chosen_node_keeps_its_name_on_a_path_through_zones() {
    // The fault needs times past the bound of the search on integers.
    let gossip: Edits<'_> = &[
        ("message Ack", "message Hint(t: time) on down\nmessage Ack"),
        (
            "  on fence",
            "  on Hint(t) { assert cts <= t, \"behind\" }\n  on fence",
        ),
        (
            "    send Ack(w, from)",
            "choose n in children - sender; send Hint(from + 1 + 1 + 1 + 1) to n; send Ack(w, from)",
        ),
    ];
    let report = check_on(&with_edits(&library("lease"), &[gossip]), "gpus 3", |_| {});
    assert_shows(report, Kind::Assertion, &["behind", "choose gpu"]);
}

#[test]
fn a_step_with_too_many_ways_is_refused_and_not_cut_short() {
    let wide = with_edits(
        UNCACHED,
        &[&[("perform", "choose a in 1..100; choose b in 1..100; perform")]],
    );
    assert_shows(
        check_on(&wide, "gpus 1", |_| {}),
        Kind::Overflow,
        &["4096 ways", "with"],
    );
}

const ONE_TRACKER: Edits<'_> = &[("trackers = 16", "trackers = 1"), ("\nreachable", "\n//")];

#[test]
fn a_spontaneous_event_may_happen_at_any_time() {
    let only_clean: Edits<'_> = &[
        ("U on evict, clean", "U on clean"),
        ("clean every 20000", "clean"),
    ];
    let report = assert_holds(&with_edits(CHI, &[ONE_TRACKER, only_clean]), "gpus 1");
    assert!(!uncovered(&report).contains(&"U on clean"));
    let forgetful: Edits<'_> = &[("U on evict, clean", "U on clean { goto I }\n U on evict")];
    let protocol = with_edits(CHI, &[ONE_TRACKER, forgetful]);
    assert!(agreed(&protocol, "gpus 1").to_string().contains("clean"));
    let test = built_in("MP");
    assert_eq!(kinds(&run(&protocol, &test, [0, 0, 0])), []);
    assert_ne!(kinds(&run(&protocol, &test, [0, 0, 1])), []);
}

#[test]
fn stubborn_sets_keep_the_outcomes_of_every_choice() {
    let chi = with_edits(CHI, &[ONE_TRACKER]);
    assert_eq!(outcomes(&chi, &built_in("MP"), 0), 3);
    // Only the last alternative reads an old copy, and only it conflicts with the other line's write.
    let stale: Edits<'_> = &[
        (
            "S on Inv(who) { send InvAck to who; goto I }",
            "S on Inv(who) { send InvAck to who; either { goto I } or { goto I } or { } }",
        ),
        (" readable", ""),
    ];
    let protocol = with_edits(&library("msi"), &[stale]);
    assert_eq!(outcomes(&protocol, &built_in("MP"), 0), 4);
}

#[test]
fn a_spin_may_count_on_a_choice_going_each_way() {
    let protocol = with_edits(UNCACHED, &[REFUSING, NO_LOSS]);
    let spin = crate::litmus::apart(
        &["st.relaxed.sys x,1", "L:; ld.relaxed.sys r0,x; beq r0,0,L"],
        "forall 1:r0=1",
    );
    let report = run(&protocol, &spin, [0, 0, 0]);
    assert_eq!((kinds(&report), report.shown.incomplete), (vec![], None));
    assert_eq!(
        check_on(&protocol, "gpus 2", |_| {}).verdict,
        Verdict::Holds
    );
}
