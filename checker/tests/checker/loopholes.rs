//! Broken protocols that a reduction, a bound or a certificate's rules could let through.

use cohesim_checker::{Consistency, Kind, Options, Report, Timestamps, Verdict, certify, check};
use cohesim_protocols::Protocol;
use itertools::Itertools;

use crate::{check_on, edited, options};

const ANSWER: &str = "Ready on Ask(o) {";
/// The litmus suite has no such operation, so only the search can find what it does.
const RARE: &str = "o is atomic and o.scope == cta";

fn uncached(edits: &[(&str, &str)]) -> Protocol {
    let text = include_str!("uncached.coh").to_owned();
    let text = edits.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "no `{old}`");
        text.replace(old, new)
    });
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

fn kind(report: Report) -> Option<Kind> {
    report.violation.map(|violation| violation.kind)
}

fn only_safety(options: &mut Options) {
    options.only_safety = true;
}

#[test]
fn short_states_of_two_caches_do_not_share_a_hash() {
    let twins = Protocol::parse(include_str!("twins.coh")).unwrap();
    for compacts in [false, true] {
        let report = check_on(&twins, "gpus 2", |it| it.hash_compaction = compacts);
        assert_eq!(kind(report), Some(Kind::Assertion));
    }
}

#[test]
fn a_cache_that_has_done_nothing_may_evict() {
    let protocol = uncached(&[
        ("message Done", "message Bye on wire\nmessage Done"),
        (
            "state Idle",
            "var used: bool\n state Idle\n Idle on evict when not used { used = true; send Bye to parent }",
        ),
        ("atomic(o) {", "atomic(o) { used = true;"),
    ]);
    let report = check_on(&protocol, "lines 2, ways 1", only_safety);
    assert_eq!(kind(report), Some(Kind::Unhandled));
}

#[test]
fn evictions_help_progress_only_where_ways_are_short() {
    let stuck = format!(
        "state Stuck\n Stuck on Ask {{ stall }}\n Stuck on evict {{ goto Ready }}
         Ready on Ask(o) when {RARE} {{ perform o on memory; send Done(o) to sender; goto Stuck }}
         {ANSWER}"
    );
    let protocol = uncached(&[(ANSWER, &stuck)]);
    let found = |shape| kind(check_on(&protocol, shape, |_| {}));
    assert_eq!(found("lines 2, ways 2"), Some(Kind::Deadlock));
    assert_eq!(found("lines 2, ways 1"), None);
}

#[test]
fn lines_differ_where_each_asks_about_the_others() {
    let protocol = Protocol::parse(include_str!("first-only.coh")).unwrap();
    let report = check_on(&protocol, "gpus 2, lines 2", only_safety);
    assert_eq!(kind(report), Some(Kind::Launch));
}

#[test]
fn masks_of_three_words_overlap_in_part() {
    let protocol = uncached(&[
        ("state Ready", "state Ready(last: mask)"),
        (
            ANSWER,
            "Ready on Ask(o) {\n assert o.words in last or last in o.words or o.words - last == o.words\n last = o.words\n",
        ),
    ]);
    let found = |shape| kind(check_on(&protocol, shape, only_safety));
    assert_eq!(
        (found("words 2"), found("words 3")),
        (None, Some(Kind::Assertion))
    );
}

#[test]
fn the_bound_on_times_excuses_no_spin() {
    let spinning = |old: &str, new: &str| {
        let text = include_str!("first-only.coh").replace(" when not o.strong", "");
        assert!(text.contains(old));
        let text = text
            .replace(old, new)
            .replace("state I\n", "var cts: clock\n state I\n");
        check_on(&Protocol::parse(&text).unwrap(), "gpus 2", |_| {})
    };
    let at_a_store = spinning(
        "atomic(o) { send",
        "atomic(o) { if not o is load { cts = cts + 1 }; send",
    );
    assert_eq!(kind(at_a_store), Some(Kind::Spin));
    let at_its_own_load = spinning("{ perform o on d;", "{ cts = cts + 1; perform o on d;");
    assert_eq!(at_its_own_load.verdict, Verdict::Incomplete);
    assert!(
        at_its_own_load
            .reason
            .unwrap()
            .contains("never see a write")
    );
}

#[test]
fn a_write_that_passes_the_bound_is_spun_on_too() {
    let protocol = edited(
        "lease",
        &[
            ("on tick every 100 { cts = cts + 1 }", ""),
            ("until + 1", "max(until + 1, t) + 1"),
        ],
    );
    let up_to = |bound| check_on(&protocol, "gpus 2", |it| it.time_bound = Some(bound));
    assert!(up_to(2).reason.unwrap().contains("raise --time-bound"));
    assert_eq!(kind(up_to(3)), Some(Kind::Spin));
}

#[test]
fn a_retry_that_raises_a_time_for_ever_is_no_holds() {
    let retrying = |guard: &str, shape| {
        let refusal = format!(
            "Ready on Ask(o, t) when {guard} {{ send Nack(o, t + 1) to sender }}\n Ready on Ask(o, _) {{"
        );
        let protocol = uncached(&[
            (
                "message Ask(o: op)",
                "message Nack(o: op, t: time) on wire\nmessage Ask(o: op, t: time)",
            ),
            (
                "send Ask(o) to parent }",
                "send Ask(o, 0) to parent }\n on Nack(o, t) { send Ask(o, t) to parent }",
            ),
            (ANSWER, &refusal),
            ("state Ready", "var never: time\n state Ready\n state Used"),
            ("Ready on Ask(o, _) {", "on Ask(o, _) { goto Used;"),
        ]);
        check_on(&protocol, shape, |options| options.time_bound = Some(1))
    };
    let endless = retrying(RARE, "gpus 2");
    assert_eq!(endless.verdict, Verdict::Incomplete);
    let reason = endless.reason.unwrap();
    assert!(
        reason.contains("Nack") && reason.contains("on each lap"),
        "{reason}"
    );
    let beside_another_line = retrying("any Used", "warps 2, lines 2");
    assert_eq!(beside_another_line.verdict, Verdict::Incomplete);
    // This one passes the bound too, and then ends.
    assert_eq!(retrying("t <= never + 1", "gpus 2").verdict, Verdict::Holds);
}

#[test]
fn a_protocol_too_wide_for_zones_is_neither_proved_nor_certified() {
    let names = (0..13).map(|index| format!("t{index}")).collect_vec();
    let variables = names.iter().map(|it| format!("var {it}: time\n")).join("");
    let tests = names
        .iter()
        .map(|it| format!("if {it} > 0 {{ flag = true }}\n"))
        .join("");
    let wide = format!("var flag: bool\n {variables} state Ready\n on tick every 9 {{ {tests} }}");
    let report = check(&uncached(&[("state Ready", &wide)]), &options()).unwrap();
    assert_eq!(
        (
            report.verdict,
            report.timestamps,
            report.consistency,
            report.certified
        ),
        (
            Verdict::Holds,
            Timestamps::Bounded,
            Consistency::Tested,
            false
        )
    );
}

#[test]
fn sc_is_proved_only_by_an_exact_search_of_warps_in_program_order() {
    let blocking = |issue: &str| {
        uncached(&[
            ("promises sc", &format!("promises sc\nissue {issue}")),
            (
                "state Idle",
                "var busy: bool\n state Idle\n on load, store, atomic, fence when busy { stall }",
            ),
            ("atomic(o) {", "atomic(o) { busy = true;"),
            ("{ complete o }", "{ busy = false; complete o }"),
        ])
    };
    let consistency = |issue, compacts| {
        let report = check_on(&blocking(issue), "gpus 2", |it| {
            it.hash_compaction = compacts
        });
        assert_eq!(report.verdict, Verdict::Holds);
        report.consistency
    };
    assert_eq!(consistency("in_order", false), Consistency::Proved);
    assert_eq!(consistency("in_order", true), Consistency::None);
    assert_eq!(consistency("store_buffer", false), Consistency::None);
}

#[test]
fn buffers_that_hide_races_do_not_certify() {
    let protocol = uncached(&[]);
    for (limit, certifies) in [
        ("queue 1", false),
        ("queue 2", true),
        ("mshrs 1", false),
        ("ways 1", false),
        ("ways 2", true),
    ] {
        let shape = format!("gpus 2, warps 2, lines 2, words 2, {limit}");
        assert_eq!(
            check_on(&protocol, &shape, |_| {}).certified,
            certifies,
            "{limit}"
        );
    }
}

#[test]
fn lines_that_share_a_variable_are_used_at_once() {
    let one_at_a_time = format!("atomic(o) {{ assert not (busy and {RARE}); busy = true;");
    let protocol = uncached(&[
        (
            "state Idle",
            "var busy: bool\n state Idle\n transient Wait\n Wait on load, store, atomic { stall }",
        ),
        ("atomic(o) {", &one_at_a_time),
        ("to parent }", "to parent; goto Wait }"),
        ("{ complete o }", "{ busy = false; complete o; goto Idle }"),
    ]);
    assert_eq!(
        kind(check(&protocol, &options()).unwrap()),
        Some(Kind::Assertion)
    );
}

#[test]
fn only_shapes_in_which_two_lines_meet_spare_a_check_that_shape() {
    let coupled = ("state Ready", "var any_line: bool\n state Ready");
    for (coupling, verify, is_added) in [
        (coupled, "warps 2, lines 2", false),
        (coupled, "warps 2, lines 2, banks 2", true),
        (coupled, "warps 2, lines 2, mshrs 1", true),
        (("unordered", "fifo"), "gpus 2, lines 2", true),
    ] {
        let heading = format!(
            "promises sc\nverify lines 2, ways 1\nverify lines 2\nverify gpus 2, warps 2, words 2\nverify {verify}"
        );
        let report = check(
            &uncached(&[coupling, ("promises sc", &heading)]),
            &options(),
        )
        .unwrap();
        let mut added = report.shapes[4..].iter().map(|run| run.shape.to_string());
        assert_eq!(added.contains("warps 2, lines 2"), is_added, "{verify}");
        assert!(report.certified, "{report}");
    }
}

#[test]
fn a_smaller_check_does_not_stand_in_for_the_verify_lines() {
    let folder = tempfile::tempdir().unwrap();
    let cache = |options: &mut Options| options.cache = Some(folder.path().to_owned());
    // The floor has fewer caches.
    let counting = format!("{ANSWER}\n assert size(children) < 32\n");
    let protocol = uncached(&[
        ("promises sc", "promises sc\nverify gpus 8, cus 4"),
        (ANSWER, &counting),
    ]);
    assert!(check_on(&protocol, "gpus 2, warps 2, lines 2, words 2", cache).certified);
    let mut cached = options();
    cache(&mut cached);
    let refusal = certify(&protocol, &cached).unwrap_err().to_string();
    assert!(refusal.contains("violated (assertion)"), "{refusal}");
}
