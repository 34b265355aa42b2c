//! Proofs for any number of caches, and the faults that need many.

use std::sync::atomic::Ordering;

use cohesim_checker::{
    Caches, Generality, Kind, Report, Subject, Verdict, any_caches, certify_afresh, check,
};
use cohesim_protocols::{Protocol, Source};

use crate::{check_on, edited, options};

const GERMAN: &str = include_str!("../../../examples/protocols/german.coh");
const UNCACHED: &str = include_str!("uncached.coh");

fn generality(protocol: &Protocol) -> Generality {
    any_caches(protocol, &options()).unwrap()
}

fn reason(protocol: &Protocol) -> String {
    let generality = generality(protocol);
    assert_eq!(generality.proofs, []);
    generality.reason.unwrap()
}

fn full_check(protocol: &Protocol) -> Report {
    let mut options = options();
    options.views = true;
    check(protocol, &options).unwrap()
}

/// `gpu-vi` with so many pointers, whose home answers a read with `overflow` once they are used up.
fn with_pointers(pointers: usize, overflow: &str, more: &str) -> Protocol {
    let text = format!(
        "protocol pointers\npromises sc\nmachine l1 extends gpu-vi.l1\nmachine l2 extends gpu-vi.l2 {{
           V on GetV when size(sharers - sender) >= {pointers} {{ send Data(memory) to sender; {overflow} }}
           {more}
         }}"
    );
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

/// A home without caches that remembers who has asked, with more members and statements before each answer.
fn remembering(members: &str, statements: &str) -> String {
    let answer = format!(
        "var callers: set\n{members}\n Ready on Ask(o) {{ {statements}\ncallers += sender\n"
    );
    UNCACHED.replace("Ready on Ask(o) {", &answer)
}

#[test]
fn a_full_check_reports_and_certifies_what_its_proofs_cover() {
    let (protocol, mut options) = (Protocol::parse(UNCACHED).unwrap(), options());
    let report = full_check(&protocol);
    assert_eq!((report.caches, &report.caches_reason), (Caches::Any, &None));
    let text = report.to_string();
    assert!(
        text.contains("any: safety and sc, but not deadlock or progress"),
        "{text}"
    );
    assert!(text.contains("gpus any, cus 1, warps 2, lines 1"), "{text}");
    options.views = true;
    let certified = certify_afresh(&protocol, &options).unwrap();
    assert_eq!(
        (certified.caches(), certified.caches_proofs()),
        (Caches::Any, &report.caches_proofs[..])
    );
    let on_one_shape = check_on(&protocol, "gpus 2", |options| options.views = true);
    assert_eq!(on_one_shape.caches, Caches::Bounded);
}

#[test]
#[ignore = "makes two full checks"]
fn the_floor_leaves_out_only_the_proofs_that_views_cover() {
    let protocol = Protocol::parse(&UNCACHED.replace("promises sc", "promises ptx")).unwrap();
    let (with, without) = (full_check(&protocol), check(&protocol, &options()).unwrap());
    let is_left = |search: &&_| {
        with.searches
            .iter()
            .any(|it| format!("{it:?}") == format!("{search:?}"))
    };
    let dropped = Vec::from_iter(without.searches.iter().filter(|it| !is_left(it)));
    assert!(!dropped.is_empty());
    for search in dropped {
        assert_eq!(search.subject, Subject::Safety, "{search}");
        assert!(
            with.caches_proofs.iter().any(|it| it.covers(search.shape)),
            "{search}"
        );
    }
}

#[test]
fn sharers_acks_invariants_times_and_scopes_are_proved() {
    let german = Protocol::parse(GERMAN).unwrap();
    let built_in = [("gpu-vi", 2), ("lease", 1), ("software-flat", 1)];
    let built_in = built_in.map(|(name, width)| (Protocol::load(name).unwrap(), width));
    for (protocol, width) in built_in.into_iter().chain([(german, 2)]) {
        let generality = generality(&protocol);
        assert_eq!(
            generality.proofs.first().map(|it| it.width),
            Some(width),
            "{generality:?}"
        );
    }
}

#[test]
fn pointers_that_overflow_into_a_broadcast_are_proved() {
    let broadcast = "state Many
        Many on GetV { send Data(memory) to sender }
        Many on Write(w) { let due = send Inv to children - sender; write(w, sender, due) }";
    let generality = generality(&with_pointers(19, "goto Many", broadcast));
    assert!(!generality.proofs.is_empty(), "{generality:?}");
}

#[test]
fn acks_may_be_counted_upwards_or_in_a_variable() {
    let upwards = "transient Counting(w: op, writer: node, asked: count, answered: count)
        V on Write(w) when sharers - sender != {} { let asked = send Inv to sharers - sender; goto Counting(w, sender, asked, 0) }
        Counting on InvAck { if answered + 1 == asked { write(w, writer, 0) } else { answered += 1 } }
        Counting on GetV, Write { stall }";
    let in_a_variable = "var open: count
        V on evict { open += send Inv to sharers; goto Recalling(0) }
        Recalling on InvAck { open -= 1; if open == 0 { goto I } }";
    for members in [upwards, in_a_variable] {
        let generality = generality(&with_pointers(64, "sharers += sender", members));
        assert!(!generality.proofs.is_empty(), "{generality:?}");
    }
}

#[test]
fn a_fault_that_needs_six_twelve_or_twenty_caches_is_never_proved() {
    for caches in [6, 12, 20] {
        let forgetful = with_pointers(caches - 1, "", "");
        assert!(reason(&forgetful).contains("alarm"));
        let asserting = remembering("", &format!("assert size(callers + sender) < {caches}"));
        assert!(reason(&Protocol::parse(&asserting).unwrap()).contains("assertion failed"));
        let counting = remembering(
            &format!("var known: 0..{}", caches - 1),
            "if not (sender in callers) { known += 1 }",
        );
        assert!(reason(&Protocol::parse(&counting).unwrap()).contains("outside its range"));
        let storing = remembering(
            &format!("var known: 0..{}", caches - 1),
            "known = size(callers)",
        );
        assert!(reason(&Protocol::parse(&storing).unwrap()).contains("is held to a range"));
        let clamping = remembering("", &format!("assert min(size(callers), 64) < {caches}"));
        assert!(reason(&Protocol::parse(&clamping).unwrap()).contains("`min`"));
        let claiming = format!("{GERMAN}\ninvariant few: count(c in cache: c is S) < {caches}");
        assert!(reason(&Protocol::parse(&claiming).unwrap()).contains("the invariant `few`"));
    }
}

/// A home with no sharers can count its callers too, if each says that it is new.
#[test]
fn a_fault_that_needs_twenty_caches_is_never_proved_with_timestamps() {
    let protocol = edited(
        "lease",
        &[
            ("message Read(t: time)", "message Read(t: time, is_new: bool)"),
            ("  var cts: clock", "  var has_read: bool\n  var cts: clock"),
            ("send Read(cts) to parent;", "send Read(cts, !has_read) to parent; has_read = true;"),
            (
                "  Ready on Read(t) {\n    until = max(until, t + lease)",
                "  var readers: 0..20
                   Ready on Read(t, is_new) {
                     if is_new { readers = min(readers + 1, 20) }
                     if readers == 20 { send Fill(memory, from, max(until, t + lease)) to sender } else { until = max(until, t + lease) }",
            ),
            ("send Fill(memory, from, until) to sender", "if readers < 20 { send Fill(memory, from, until) to sender }"),
        ],
    );
    assert!(reason(&protocol).contains("alarm"));
}

fn assert_refuted_on(protocol: &Protocol, caches: usize, kind: Kind) {
    let report = full_check(protocol);
    assert_eq!(
        (report.verdict, report.caches),
        (Verdict::Violated, Caches::Bounded),
        "{report}"
    );
    let violation = report.violation.unwrap();
    assert_eq!(
        (violation.kind, violation.shape.gpus),
        (kind, caches),
        "{violation}"
    );
}

#[test]
fn a_fault_that_needs_twenty_caches_is_shown_on_twenty() {
    let asserting = remembering("", "assert size(callers + sender) < 20");
    assert_refuted_on(&Protocol::parse(&asserting).unwrap(), 20, Kind::Assertion);
}

#[test]
#[ignore = "makes full checks"]
fn pointers_that_overflow_are_refuted_on_the_fewest_caches() {
    for caches in [6, 12, 20] {
        assert_refuted_on(
            &with_pointers(caches - 1, "", ""),
            caches,
            Kind::Consistency,
        );
    }
}

#[test]
fn an_invariant_is_proved_only_if_a_view_can_show_its_breach() {
    let with = |condition: &str| {
        Protocol::parse(&format!("{GERMAN}\ninvariant mine: {condition}")).unwrap()
    };
    let proved = generality(&with(
        "count(c in cache: c is E) <= 1 and (not home.exclusive or size(home.sharers) <= 1)",
    ));
    assert!(!proved.proofs.is_empty(), "{proved:?}");
    for (condition, why) in [
        // It takes one cache more than a view of two has.
        ("size(home.sharers) <= 2", "`mine`"),
        ("exists c in cache: c is not {S}", "`mine`"),
        (
            "exists a in cache: forall b in cache: a == b or b is not {S}",
            "no view",
        ),
    ] {
        assert!(reason(&with(condition)).contains(why), "{condition}");
    }
}

#[test]
fn a_protocol_outside_the_assumptions_is_told_its_line() {
    for (name, why, line) in [
        ("mcm", "`local`", "local"),
        ("tardis", "the home keeps track of caches", "UpgradeReq"),
    ] {
        let reason = reason(&Protocol::load(name).unwrap());
        let place = reason.rsplit_once(&format!("({name}.coh:")).unwrap().1;
        let number: usize = place.trim_end_matches(')').parse().unwrap();
        let text = cohesim_specs::PROTOCOLS
            .iter()
            .find(|it| it.0 == name)
            .unwrap()
            .1;
        let text = text.lines().skip(number - 1).take(3).collect::<String>();
        assert!(
            reason.contains(why) && text.contains(line),
            "{reason}: {text}"
        );
    }
    let tested = Protocol::parse(&UNCACHED.replace("promises sc", "promises sc tested")).unwrap();
    assert_eq!(reason(&tested), "no monitor proves the promise");
}

#[test]
fn an_alarm_on_two_lines_is_named_and_not_covered() {
    let generality = generality(&edited(
        "halcone",
        &[
            ("floor: clock", "floor: time"),
            ("floor = max(floor, memts)", "floor = memts"),
        ],
    ));
    let covers_two_lines = generality.proofs.iter().any(|it| it.shape.lines > 1);
    assert!(
        !generality.proofs.is_empty() && !covers_two_lines,
        "{generality:?}"
    );
    assert!(
        generality
            .reason
            .unwrap()
            .starts_with("not on gpus any, cus 1, warps 1, lines 2")
    );
}

#[test]
fn a_home_that_parks_the_requests_of_any_number_of_caches_is_given_up_on() {
    let parking = "var waiting: queue per line
        Writing on GetV, Write { park in waiting }
        Writing on InvAck { write(w, writer, due - 1); retry waiting }";
    assert!(reason(&with_pointers(64, "sharers += sender", parking)).contains("parked ("));
}

#[test]
fn a_proof_at_small_values_does_not_cover_the_protocols_own() {
    let text = remembering("", "assert size(callers) < 12 or most < 12");
    let text =
        format!("{text}\nparam most = 12\nverify gpus 2, warps 2, lines 2, words 2 with most = 2");
    let report = full_check(&Protocol::parse(&text).unwrap());
    assert_eq!(
        (report.verdict, report.caches),
        (Verdict::Holds, Caches::Bounded)
    );
    assert!(report.caches_reason.unwrap().contains("`with`"));
}

#[test]
fn a_fixpoint_that_is_cut_short_proves_nothing() {
    let endless = UNCACHED.replace(
        "Ready on Ask(o) {",
        "var asked: 0..1000000\n Ready on Ask(o) { asked = min(asked + 1, 1000000)\n",
    );
    assert!(reason(&Protocol::parse(&endless).unwrap()).contains("budget"));
    for name in ["gpu-vi", "lease"] {
        let (protocol, mut options) = (Protocol::load(name).unwrap(), options());
        options.max_memory = Some(1);
        assert!(any_caches(&protocol, &options).is_none());
        options.max_memory = None;
        options.interrupted.store(true, Ordering::Relaxed);
        assert!(any_caches(&protocol, &options).is_none());
    }
}

#[test]
#[ignore = "proves the whole library"]
fn the_library_is_proved_as_far_as_the_manual_says() {
    let manual = include_str!("../../../docs/any-number-of-caches.md");
    for name in Source::built_in() {
        let row = manual.lines().find(|it| {
            (it.split('|').nth(1)).is_some_and(|cell| cell.contains(&format!("`{name}`")))
        });
        let is_proved = !generality(&Protocol::load(name).unwrap()).proofs.is_empty();
        assert_eq!(
            row.map(|it| it.contains("| `any` |")),
            Some(is_proved),
            "{name}"
        );
    }
}
