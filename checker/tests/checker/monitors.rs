//! The proofs of the memory models, on single shapes, where no litmus suite can help them.

use cohesim_checker::{Consistency, Kind, Report, Trial, Verdict, check, litmus};
use cohesim_models::Test;
use cohesim_protocols::{Protocol, Source};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::litmus::{ACQUIRE_KEEPS_THE_L1, apart, kinds, load, run};
use crate::{check_on, edited, options};

fn proof_on(protocol: &Protocol, shape: &str) -> Report {
    let report = check_on(protocol, shape, |it| it.only_safety = true);
    assert!(report.litmus.is_none());
    report
}

/// The protocol is proved on the shape, and the edit is refuted. Gives the litmus test of the refutation.
#[track_caller]
fn refutation(name: &str, shape: &str, edit: (&str, &str)) -> Option<String> {
    let right = proof_on(&load(name), shape);
    assert_eq!(right.consistency, Consistency::Proved, "{right}");
    let wrong = proof_on(&edited(name, &[edit]), shape);
    let shown = wrong.to_string();
    let violation = wrong.violation.expect(&shown);
    assert_eq!(violation.kind, Kind::Consistency, "{shown}");
    violation.test
}

#[test]
fn an_alarm_under_ptx_becomes_a_test_that_shows_a_forbidden_outcome() {
    let test = refutation("software-flat", "gpus 2", ACQUIRE_KEEPS_THE_L1).unwrap();
    let test = Test::parse(&test).unwrap();
    let broken = edited("software-flat", &[ACQUIRE_KEEPS_THE_L1]);
    assert_eq!(kinds(&run(&broken, &test, [0, 1, 0])), [Kind::Consistency]);
    assert_eq!(kinds(&run(&load("software-flat"), &test, [0, 1, 0])), []);
}

#[test]
fn an_alarm_under_drf_becomes_a_test_without_a_race() {
    let keeps_the_old_expiry = (
        "if now < leased { goto S(expiry) }",
        "if now < leased { goto S(leased) }",
    );
    let test = refutation("tc-weak", "gpus 2", keeps_the_old_expiry).unwrap();
    let test = Test::parse(&test).unwrap();
    assert_eq!(test.is_well_synchronised(Default::default()), Ok(true));
}

#[test]
#[ignore = "takes about ten seconds"]
fn under_tso_a_barrier_must_order_stores_before_loads() {
    let only_sc_fences = (
        "on fence(f) { pts = max(pts, sts); complete f }",
        "on fence(f) { if f.sc { pts = max(pts, sts) }; complete f }",
    );
    let test = refutation("tardis-tso", "warps 2, lines 2", only_sc_fences).unwrap();
    assert!(test.contains("bar."), "{test}");
}

/// The message of the alarm that the edits raise on a shape where the protocol itself is proved.
#[track_caller]
fn alarm(name: &str, shape: &str, edits: &[(&str, &str)]) -> String {
    let right = proof_on(&load(name), shape);
    assert_eq!(right.consistency, Consistency::Proved, "{right}");
    let wrong = proof_on(&edited(name, edits), shape);
    let shown = wrong.to_string();
    wrong.alarm.or(wrong.violation).expect(&shown).message
}

#[test]
fn in_logical_time_a_fence_must_put_later_accesses_after_earlier_ones() {
    let does_nothing = ("cts = max(cts, seen); ", "");
    let message = alarm("halcone-rc", "gpus 1", &[does_nothing]);
    assert!(message.contains("must follow an access"), "{message}");
}

#[test]
fn in_logical_time_a_barrier_must_order_the_accesses_of_all_its_warps() {
    let joins_nobody = ("max(warp_ts[f], met)", "max(warp_ts[f], seen[f])");
    let message = alarm("g-tsc-rc", "warps 2", &[joins_nobody]);
    assert!(message.contains("must follow an access"), "{message}");
}

#[test]
fn in_logical_time_a_load_may_not_pass_a_store_to_its_word() {
    let keeps_its_copy = ("complete a; goto Invalid }", "complete a }");
    let test = refutation("halcone-rc", "gpus 1", keeps_its_copy).unwrap();
    assert!(test.contains("st.weak x"), "{test}");
}

#[test]
fn in_logical_time_a_store_must_have_its_time_when_it_completes() {
    let posts_stores = [
        (
            "goto Writing(w) }",
            "if w is store { complete w }; goto Writing(w) }",
        ),
        ("Valid on store(w) {", "Valid on store(w) when false {"),
        (
            "wts); complete w }",
            "wts); if w is atomic { complete w } }",
        ),
        (
            "  on fence(f)",
            "  on finish when any Writing { stall }\n  on fence(f)",
        ),
    ];
    let message = alarm("g-tsc-rc", "gpus 1", &posts_stores);
    assert!(
        message.contains("before it has a logical time"),
        "{message}"
    );
}

#[test]
fn under_sc_a_barrier_must_join_the_clocks_of_all_its_warps() {
    let joins_only_the_last = (
        "met = max(met, warp_ts[f]); warp_ts[f] = met;",
        "let own = warp_ts[f]; warp_ts[f] = max(met, own); met = own;",
    );
    let edits = [joins_only_the_last, ("var met: clock", "var met: time")];
    assert_eq!(proof_on(&load("g-tsc"), "warps 3").verdict, Verdict::Holds);
    let violation = proof_on(&edited("g-tsc", &edits), "warps 3").violation;
    assert!(violation.unwrap().message.contains("barrier"));
}

#[test]
fn another_line_of_an_instruction_may_have_raised_the_clock() {
    let assigns = ("warp_ts[w] = max(warp_ts[w], wts)", "warp_ts[w] = wts");
    let report = proof_on(&edited("g-tsc", &[assigns]), "lines 2");
    assert_eq!(report.verdict, Verdict::Violated, "{report}");
}

#[test]
fn a_narrow_sc_fence_keeps_its_place_among_wide_ones() {
    let test = Test::parse(include_str!("mixed-sc.litmus")).unwrap();
    let narrow = ("f.sc || f.scope == sys &&", "f.scope == sys &&");
    let kinds_on = |protocol| kinds(&run(&protocol, &test, [0, 0, 0]));
    assert_eq!(kinds_on(edited("software", &[narrow])), [Kind::Consistency]);
    assert_eq!(kinds_on(load("software")), []);
    assert_eq!(kinds_on(load("mcm")), []);
}

#[test]
fn a_promise_that_is_only_tested_is_never_called_proved() {
    let tested = ("promises ptx", "promises ptx tested");
    let report = check(&edited("software-flat", &[tested]), &options()).unwrap();
    assert_eq!(report.consistency, Consistency::Tested);
    assert!(
        report
            .to_string()
            .contains("tested on the litmus suite, not proved")
    );
    let broken = edited("software-flat", &[tested, ACQUIRE_KEEPS_THE_L1]);
    assert_eq!(
        check(&broken, &options()).unwrap().verdict,
        Verdict::Violated
    );
}

/// Ways to weaken `software-flat`, of which some matter only together, and some not at all.
const WEAKENINGS: [(&str, &str); 9] = [
    ("    each Valid { goto Invalid }\n", ""),
    ("    each Filling { goto Crossed(r) }\n", ""),
    ("goto Invalid; retry merged", "goto Valid(d); retry merged"),
    ("f.scope >= gpu", "f.scope == gpu"),
    ("&& f.acquires", "&& f.acquires && f.releases"),
    ("when a.scope == cta", "when a.scope <= gpu"),
    ("up fifo per line", "up unordered"),
    ("to parent; goto Crossed(r)", "to parent"),
    ("  Valid on evict { goto Invalid }\n", ""),
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 16, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_monitor_flags_every_edit_that_the_axioms_refute(edits in prop::sample::subsequence(&WEAKENINGS, 1..=2)) {
        let text = Source::open("software-flat").unwrap().standalone().to_owned();
        let text = edits.iter().fold(text, |text, (old, new)| {
            assert!(text.contains(old), "no `{old}`");
            text.replace(old, new)
        });
        let protocol = Protocol::parse(&text).unwrap();
        let tests = ["gpu", "sys"].map(|scope| {
            let writer = format!("st.weak x, 1; fence.acq_rel.{scope}; st.relaxed.{scope} y, 1");
            let reader = format!("ld.weak r2, x; ld.acquire.{scope} r0, y; ld.weak r1, x");
            apart(&[&writer, &reader], "exists (P1:r0=1 /\\ P1:r1=0)")
        });
        let own_write = apart(&["ld.weak r0, x; st.weak x, 1; ld.weak r1, x"], "exists (P0:r1=0)");
        let tests = [&tests[..], &[own_write]].concat();
        let reports = litmus(&protocol, &tests, Trial::default(), &options());
        if reports.iter().any(|it| kinds(it).contains(&Kind::Consistency)) {
            let verdicts = ["gpus 2", "gpus 2, warps 2", "cus 2"].into_iter().map(|it| proof_on(&protocol, it).verdict);
            prop_assert!(verdicts.into_iter().any(|it| it != Verdict::Holds));
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "takes a minute"]
    fn the_monitors_flag_every_mutant_that_the_axioms_refute(
        name in prop::sample::select(&["software-flat", "software-wb", "carve", "denovo", "tc-weak", "mesi-tso", "tardis-tso"][..]),
        index: prop::sample::Index,
    ) {
        let source = Source::open(name).unwrap();
        let original = load(name);
        let mutants = source.mutants(&original);
        let Some(protocol) = index.get(&mutants).compile() else { return Ok(()) };
        let mut verdicts = ["gpus 2", "cus 2", "warps 2", "words 2", "lines 2"].into_iter().map(|it| proof_on(&protocol, it).verdict);
        if verdicts.all(|it| it == Verdict::Holds) {
            let tests = ["MP+rel-acq-gpu", "SB+fences-gpu"].map(crate::litmus::built_in);
            let reports = litmus(&protocol, &tests, Trial::default(), &options());
            if reports.iter().any(|it| kinds(it).contains(&Kind::Consistency)) {
                let mut quick = options();
                quick.quick = true;
                prop_assert_ne!(check(&protocol, &quick).unwrap().verdict, Verdict::Holds);
            }
        }
    }
}
