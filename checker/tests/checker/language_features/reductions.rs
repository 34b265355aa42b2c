//! Reductions, which a protocol may tell from atomics and then post.

use cohesim_checker::{Kind, Stress, Verdict, any_caches, check, stress};
use cohesim_models::TestFile;
use cohesim_protocols::Protocol;

use super::{Edits, UNCACHED, agreed, assert_holds, assert_shows, outcomes, with_edits};
use crate::{check_on, options};

/// A port that posts its reductions, and keeps a fence until they are done.
const POSTING: Edits<'_> = &[
    ("promises sc", "promises ptx\nissue relaxed"),
    ("network wire unordered", "network wire fifo per line"),
    (
        "state Idle",
        "state Idle
         var posted: count
         on atomic(o) when !o.returns && posted == 2 { stall }
         on atomic(o) when !o.returns { send Ask(o) to parent; posted += 1; complete o }
         on Done(o) when o is atomic && !o.returns { posted -= 1 }
         on fence when posted > 0 { stall }
         on finish when posted > 0 { stall }",
    ),
];
const FENCE_DOES_NOT_WAIT: Edits<'_> = &[("on fence when posted > 0 { stall }", "")];

fn posting(edits: Edits<'_>) -> Protocol {
    with_edits(UNCACHED, &[POSTING, edits])
}

#[test]
fn a_reduction_may_be_posted_and_an_atomic_may_not() {
    assert!(assert_holds(&posting(&[]), "gpus 2").uncovered.is_empty());
    let all = posting(&[("on atomic(o) when !o.returns {", "on atomic(o) {")]);
    let early = ["atomic is completed before it is performed"];
    assert_shows(agreed(&all, "gpus 1"), Kind::Misuse, &early);
}

#[test]
fn a_kernel_ends_only_after_its_reductions() {
    let hasty = posting(&[("on finish when posted > 0 { stall }", "")]);
    assert_shows(agreed(&hasty, "gpus 1"), Kind::Launch, &["reduction"]);
}

#[test]
fn a_posted_reduction_stays_ahead_of_its_warps_next_access() {
    let unordered = posting(&[("fifo per line", "unordered")]);
    let report = check_on(&unordered, "gpus 1", |_| {});
    assert_shows(report, Kind::Consistency, &["reduction"]);
}

#[test]
fn a_reduction_on_a_stale_copy_loses_an_update() {
    let stale = posting(&[(
        "Ready on Ask(o) {",
        "state Saved(old: data)
         Ready on Ask(o) when o is store {
           let old = memory
           perform o on memory
           send Done(o) to sender
           goto Saved(old)
         }
         Saved on Ask(o) when o is atomic && !o.returns {
           perform o on old
           memory = old
           send Done(o) to sender
           goto Ready
         }
         Saved on evict { goto Ready }
         Saved on Ask(o) { perform o on memory; send Done(o) to sender; goto Ready }
         Ready on Ask(o) {",
    )]);
    assert_shows(
        agreed(&stale, "gpus 1"),
        Kind::Launch,
        &["reduction reads 0"],
    );
}

#[test]
fn every_kind_of_check_finds_a_release_that_passes_a_reduction() {
    let broken = posting(FENCE_DOES_NOT_WAIT);
    let proof = check_on(&broken, "gpus 2", |_| {});
    assert_shows(proof, Kind::Consistency, &["red.relaxed", "ptx forbids"]);

    let tested = posting(&[FENCE_DOES_NOT_WAIT[0], ("ptx", "ptx tested")]);
    let suite = check(&tested, &options()).unwrap();
    assert_shows(suite, Kind::Consistency, &["+reductions"]);

    let mut settings = Stress::default();
    settings.programs = 2000;
    let random = stress(&broken, settings, &options());
    assert_eq!(random.verdict, Verdict::Violated, "{random}");
}

#[test]
fn views_issue_reductions() {
    let asserting = |condition| {
        let ask = format!("Ready on Ask(o) {{ assert {condition}\n");
        let protocol = with_edits(UNCACHED, &[&[("Ready on Ask(o) {", &ask)]]);
        any_caches(&protocol, &options()).map_or(0, |it| it.proofs.len())
    };
    assert_ne!(asserting("o.returns || o is not load"), 0);
    assert_eq!(asserting("o.returns || o is not atomic"), 0);
}

#[test]
fn stubborn_sets_keep_the_outcomes_of_posted_reductions() {
    for (name, expected) in [("MP", 4), ("MP+fences-sys", 3), ("CoWW", 1)] {
        let test = TestFile::find(name.as_ref())[0].read().unwrap();
        let found = outcomes(&posting(&[]), &test.with_reductions(), 0);
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn only_a_protocol_that_asks_is_given_reductions() {
    let named = [
        ("Done(o: op)", "Done(returns: op)"),
        (
            "on Done(o) { complete o",
            "on Done(returns) { complete returns",
        ),
    ];
    assert!(!with_edits(UNCACHED, &[&named]).has_reductions());
    let of_loads = [(
        "state Idle",
        "state Idle\non load(o) when !o.returns { stall }",
    )];
    assert!(!with_edits(UNCACHED, &[&of_loads]).has_reductions());
    assert!(posting(&[]).has_reductions());
}
