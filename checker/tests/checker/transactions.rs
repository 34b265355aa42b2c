//! Transactions, on SC memory and on protocols.

use cohesim_checker::{
    Bounds, Kind, LitmusReport, Standard, Trial, drop_fences, litmus, litmus_on_sc,
};
use cohesim_models::{Incomplete, Limits, Macros, Model, Test, TestFile, Verdict};
use cohesim_protocols::{Protocol, Source};

use crate::options;

const ALGORITHMS: [&str; 3] = ["gpu-stm", "dtm", "global-lock"];
const UNSORTED: (&str, &str) = ("in sorted", "in");

/// A built-in algorithm with some texts replaced, each of which it has once.
fn algorithm(name: &str, edits: &[(&str, &str)]) -> Macros {
    let text = Macros::built_in(name).unwrap().text().to_owned();
    let text = edits.iter().fold(text, |text, (old, new)| {
        assert_eq!(text.matches(old).count(), 1, "`{old}` in {name}");
        text.replace(old, new)
    });
    Macros::new(name, text)
}

fn test(name: &str, macros: &Macros) -> Test {
    Test::parse_with(&TestFile::find(name.as_ref())[0].text().unwrap(), macros).unwrap()
}

fn suite(name: &str) -> Vec<Test> {
    let files = algorithm(name, &[]).suite();
    files.iter().map(|file| file.read().unwrap()).collect()
}

fn on_sc(test: &Test) -> LitmusReport {
    litmus_on_sc(test, 1_000_000, &options())
}

/// Cold, apart and undisturbed.
fn quick() -> Trial<'static> {
    let mut trial = Trial::default();
    (
        trial.bounds.sharing,
        trial.bounds.warm,
        trial.bounds.disturbances,
    ) = (0, 0, 0);
    trial
}

fn on(protocol: &str, test: &Test) -> LitmusReport {
    let protocol = Protocol::load(protocol).unwrap();
    litmus(&protocol, std::slice::from_ref(test), quick(), &options()).remove(0)
}

fn kinds(report: &LitmusReport) -> Vec<Kind> {
    report.violations.iter().map(|it| it.kind).collect()
}

/// The failure is the only one on SC memory, and the first on both protocols.
fn assert_fails_everywhere(test: &Test, kind: Kind, words: &str) {
    for report in [on_sc(test), on("halcone", test), on("software", test)] {
        assert_eq!(kinds(&report), [kind], "{}", test.name);
        let violation = &report.violations[0];
        assert!(violation.message.contains(words), "{}", violation.message);
        let hangs = matches!(kind, Kind::Deadlock | Kind::Livelock);
        assert_eq!(violation.cycle.is_some(), hangs);
        assert!(!violation.steps.is_empty());
    }
}

fn assert_passes(test: &Test, report: &LitmusReport) {
    assert_eq!(kinds(report), [], "{}", test.name);
    assert_eq!(report.shown.verdict, Verdict::Holds, "{}", test.name);
    for property in [
        "serializable",
        "opaque",
        "locks_free",
        "deadlock_free",
        "livelock_free",
    ] {
        assert_eq!(report.properties.get(property), Some(true), "{}", test.name);
    }
}

#[test]
fn the_algorithms_pass_every_test_on_sc_memory() {
    for test in ALGORITHMS.into_iter().flat_map(suite) {
        let report = on_sc(&test);
        assert_passes(&test, &report);
        assert_eq!(report.properties.get("strictly_serializable"), Some(true));
    }
}

#[test]
fn a_warp_and_a_stranger_pass_with_two_transactions_and_writes_that_depend_on_reads() {
    let text = "PTX longer\ninclude any\n{ x=0; y=0; }
        P0@cta 0,gpu 0,warp 0 | P1@cta 0,gpu 0,warp 0 | P2 ;
        begin        | begin       | begin       ;
        read r0, x   | read r0, y  | write y, 5  ;
        bne r0, 0, L | write x, r0 | read r0, y  ;
        write y, 1   | read r1, x  | commit      ;
        L: commit    | commit      | begin       ;
                     |             | read r1, x  ;
                     |             | commit      ;
        forall (P1:r0=P1:r1 /\\ P2:r0=5)";
    for name in ALGORITHMS {
        let test = Test::parse_with(text, &algorithm(name, &[])).unwrap();
        assert_passes(&test, &on_sc(&test));
    }
}

#[test]
fn protocols_show_the_outcomes_of_sc_memory_with_and_without_reduction() {
    let mut unreduced = options();
    unreduced.partial_order = false;
    let mut trial = quick();
    trial.standard = Some(Standard::Model(Model::Sc));
    for (name, test_name) in [
        ("gpu-stm", "shared-lock"),
        ("dtm", "write-skew"),
        ("global-lock", "lockstep"),
    ] {
        let tests = [test(test_name, &algorithm(name, &[]))];
        for (protocol, options) in [
            ("halcone", &options()),
            ("software", &options()),
            ("software", &unreduced),
        ] {
            let report =
                litmus(&Protocol::load(protocol).unwrap(), &tests, trial, options).remove(0);
            assert_passes(&tests[0], &report);
            assert_eq!(report.shown.outcomes, on_sc(&tests[0]).shown.outcomes);
        }
    }
}

#[test]
fn locking_only_the_write_set_allows_write_skew() {
    let macros = algorithm("gpu-stm", &[("beq logged[L]", "beq written[L]")]);
    let skew = "P0 reads x=0, reads y=0, writes x=1, commits; P1 reads x=0, reads y=0, writes y=1, commits";
    assert_fails_everywhere(&test("write-skew", &macros), Kind::Serializability, skew);
    assert_eq!(kinds(&on_sc(&test("lost-update", &macros))), []);
}

#[test]
fn reads_that_are_not_validated_see_a_torn_snapshot() {
    let stm = algorithm("gpu-stm", &[("  revalidate\n", "")]);
    let dtm = algorithm("dtm", &[("bne now, seen[V], >abort", "")]);
    for macros in [&stm, &dtm] {
        let torn = test("torn-snapshot", macros);
        assert_fails_everywhere(&torn, Kind::Opacity, "P1 reads x=0, reads y=1, aborts");
        let properties = on_sc(&torn).properties;
        assert_eq!(
            ["serializable", "opaque"].map(|it| properties.get(it)),
            [Some(true), Some(false)]
        );
    }
    // Only the stand-in validates a reader at its commit.
    assert_eq!(
        kinds(&on_sc(&test("read-only", &stm))),
        [Kind::Serializability]
    );
    assert_eq!(kinds(&on_sc(&test("read-only", &dtm))), [Kind::Opacity]);
}

#[test]
fn waiting_for_locks_in_the_order_met_is_a_deadlock() {
    let waiting = [
        ("    atom.relaxed.sys.or", "spin: atom.relaxed.sys.or"),
        ("bne held, 0, >release", "bne held, 0, <spin"),
        UNSORTED,
    ];
    let opposed = test("opposite-orders", &algorithm("gpu-stm", &waiting));
    assert_fails_everywhere(&opposed, Kind::Deadlock, "wait");
    let sorted = test("opposite-orders", &algorithm("gpu-stm", &waiting[..2]));
    assert_eq!(kinds(&on_sc(&sorted)), []);
}

#[test]
fn retrying_for_locks_in_the_order_met_is_a_livelock_that_a_warp_never_leaves() {
    let macros = algorithm("gpu-stm", &[UNSORTED]);
    let (apart, together) = (test("opposite-orders", &macros), test("lockstep", &macros));
    assert_fails_everywhere(&together, Kind::Livelock, "keep writing");
    assert!(on_sc(&together).shown.outcomes.is_empty());
    assert_eq!(kinds(&on_sc(&apart)), [Kind::Livelock]);
    assert!(!on_sc(&apart).shown.outcomes.is_empty());
}

#[test]
fn a_plain_spin_lock_hangs_only_in_lockstep() {
    let macros = algorithm(
        "global-lock",
        &[("bne held, 0, >busy", "bne held, 0, <retry")],
    );
    let mut test = test("lockstep", &macros);
    assert_fails_everywhere(&test, Kind::Deadlock, "wait");
    test.threads[1].warp = Some(1);
    assert_passes(&test, &on_sc(&test));
    assert_passes(&test, &on("software", &test));
}

#[test]
fn each_other_property_can_fail() {
    for (name, edit, kind, words) in [
        (
            "gpu-stm",
            ("stamp, clock, 2", "stamp, clock, 0"),
            Kind::Assertion,
            "`assert.gt stamp, newest` of P",
        ),
        (
            "gpu-stm",
            ("  tx.abort\n", ""),
            Kind::Misuse,
            "comes inside a transaction",
        ),
        (
            "gpu-stm",
            ("st.relaxed.sys W, new[W]", ""),
            Kind::Serializability,
            "in the end x=0",
        ),
        (
            "dtm",
            ("  tx.commit\n", ""),
            Kind::Misuse,
            "ends inside a transaction",
        ),
        (
            "dtm",
            (
                "  tx.commit\n",
                "tx.commit\nred.sys.or mine_for_ever, 1\ntx.lock mine_for_ever, 1\n",
            ),
            Kind::Lock,
            "mine_for_ever",
        ),
    ] {
        assert_fails_everywhere(&test("lost-update", &algorithm(name, &[edit])), kind, words);
    }
}

#[test]
fn an_algorithm_with_true_marks_must_still_do_what_the_test_asks() {
    let stores_zero = algorithm("dtm", &[("  and new[W], VALUE, 0xffff\n", "")]);
    let gives_up = [
        ("goto <retry", "goto >out"),
        ("  tx.commit\n", "  tx.commit\nout:\n"),
    ];
    let gives_up = algorithm("gpu-stm", &gives_up);
    for (name, macros, outcome) in [
        ("lost-update", &stores_zero, "outcome [x]=0;"),
        ("lost-update", &gives_up, "outcome [x]=1;"),
        ("write-skew", &stores_zero, "outcome 0:r1=0; 1:r0=0;"),
    ] {
        let test = test(name, macros);
        assert_fails_everywhere(&test, Kind::Assertion, outcome);
        let properties = on_sc(&test).properties;
        assert_eq!(
            ["serializable", "assertions_hold"].map(|it| properties.get(it)),
            [None, Some(false)]
        );
    }
}

#[test]
fn a_claim_is_not_broken_by_a_filtered_run_or_for_want_of_one() {
    let text = "PTX asks\ninclude dtm\n{ x=0; }\nP0; begin; write x, 1; commit;";
    for claim in ["exists (x=2)", "filter (x=2) forall (x=2)"] {
        let test = Test::parse(&format!("{text} {claim}")).unwrap();
        assert_eq!(kinds(&on_sc(&test)), [], "{claim}");
    }
}

#[test]
fn what_is_not_marked_does_not_pass() {
    let plain = |begin: &str, commit: &str| {
        let text = format!(
            "macro begin\n{begin}\nend\nmacro commit\n{commit}\nend
            macro read TO, W\nld.weak TO, W\nend\nmacro write W, V\nst.weak W, V\nend"
        );
        Macros::new("plain", text)
    };
    let bracketed = plain("tx.begin", "tx.commit");
    assert_fails_everywhere(
        &test("lost-update", &bracketed),
        Kind::Misuse,
        "no `tx.read`",
    );
    for (macros, mark) in [
        (plain("", ""), "`tx.begin`"),
        (bracketed, "`tx.read`"),
        (
            algorithm("dtm", &[("tx.write W, new[W]", "")]),
            "`tx.write`",
        ),
    ] {
        for file in macros.suite() {
            assert!(file.read().unwrap_err().to_string().contains(mark));
        }
    }
}

#[test]
fn a_read_must_heed_a_held_lock_and_its_own_write() {
    for (name, line) in [
        ("after-a-commit", "  bne held, 0, <wait\n"),
        ("own-write", "  mov TO, new[W]\n"),
    ] {
        let report = on_sc(&test(name, &algorithm("gpu-stm", &[(line, "")])));
        assert_eq!(kinds(&report), [Kind::Serializability], "{name}");
    }
}

#[test]
fn an_endless_search_ends_soon_after_a_violation() {
    let macros = algorithm("gpu-stm", &[("bne held, 0, >release", "")]);
    let report = on_sc(&test("opposite-orders", &macros));
    assert!(!report.violations.is_empty() && report.shown.incomplete.is_some());
    assert!(report.states < 200_000, "{}", report.states);
    assert_eq!(report.properties.get("livelock_free"), None);
}

#[test]
fn a_read_of_an_old_copy_is_serializable_but_not_strictly() {
    let text = "PTX old\n{ x=0; }\nP0 | P1 ;
        tx.begin      | ld.weak r0, x  ;
        st.weak x, 1  | tx.begin       ;
        tx.write x, 1 | ld.weak r1, x  ;
        tx.commit     | tx.read x, r0  ;
                      | tx.commit      ;
        forall (x=1)";
    let old = on_sc(&Test::parse(text).unwrap());
    assert_eq!(kinds(&old), [Kind::Strictness]);
    assert_eq!(old.properties.get("serializable"), Some(true));
    let fresh = Test::parse(&text.replace("x, r0", "x, r1")).unwrap();
    assert_eq!(kinds(&on_sc(&fresh)), []);
}

#[test]
fn a_commit_that_begins_after_an_abort_does_not_explain_its_dirty_read() {
    let text = "PTX undo\n{ x=0; }\nP0 | P1 ;
        tx.begin      | tx.begin         ;
        ld.weak r0, x | st.weak x, 1     ;
        tx.read x, r0 | st.weak x, 0     ;
        tx.abort      | tx.abort         ;
        st.weak f, 1  | L: ld.weak r1, f ;
                      | beq r1, 0, L     ;
                      | tx.begin         ;
                      | st.weak x, 1     ;
                      | tx.write x, 1    ;
                      | tx.commit        ;
        exists (0:r0=1)";
    assert_eq!(kinds(&on_sc(&Test::parse(text).unwrap())), [Kind::Opacity]);
    // One that is under way does.
    let overlapping = "PTX overlap\n{ x=0; }\nP0 | P1 ;
        tx.begin      | tx.begin      ;
        ld.weak r0, x | st.weak x, 1  ;
        tx.read x, r0 | st.weak f, 1  ;
        tx.abort      | tx.write x, 1 ;
                      | tx.commit     ;
        exists (0:r0=1)";
    let report = on_sc(&Test::parse(overlapping).unwrap());
    assert_eq!(report.properties.get("opaque"), Some(true));
}

#[test]
fn a_word_without_transactions_is_only_masked() {
    let text = "PTX word\n{ x=0; }\nP0; tx.word x, 0xff; st.weak x, 257; forall (x=1)";
    let test = Test::parse(text).unwrap();
    assert!(test.has_properties());
    for report in [on_sc(&test), on("software", &test)] {
        assert_eq!(kinds(&report), []);
        assert_eq!(report.shown.verdict, Verdict::Holds);
    }
}

#[test]
fn an_assertion_holds_no_access_back() {
    let text = "PTX MP\n{ }\nP0@cta 0,gpu 0 | P1@cta 0,gpu 1 ;
        st.relaxed.sys x, 1 | ld.relaxed.sys r0, y ;
        fence.sc.sys        | assert.le r0, 1      ;
        st.relaxed.sys y, 1 | ld.relaxed.sys r1, x ;
                            | assert.le r0, r1     ;
        forall (true)";
    let test = Test::parse(text).unwrap();
    assert_eq!(on_sc(&test).properties.get("assertions_hold"), Some(true));
    assert_eq!(kinds(&on("halcone", &test)), []);
    assert_eq!(kinds(&on("software", &test)), [Kind::Assertion]);
}

#[test]
fn a_search_cut_short_establishes_nothing() {
    let test = test("write-skew", &algorithm("gpu-stm", &[]));
    let mut trial = quick();
    trial.bounds.states = 50;
    let software = Protocol::load("software").unwrap();
    let tests = std::slice::from_ref(&test);
    for report in [
        litmus_on_sc(&test, 50, &options()),
        litmus(&software, tests, trial, &options()).remove(0),
    ] {
        assert_eq!(report.shown.incomplete, Some(Incomplete::States(50)));
        assert!(!report.properties.is_empty() && !report.properties.to_string().contains("yes"));
    }
    let fences = drop_fences(&software, tests, trial, &options());
    assert!(fences.len() == 5 && fences.iter().all(|fence| fence.needed != Some(false)));
    assert_eq!(
        Model::Ptx.judge(&test, Limits::default()).verdict,
        Verdict::Incomplete
    );
}

/// Which fences the protocol needs, in the order of their lines.
fn needed(protocol: &str, tests: &[Test], trial: Trial) -> Vec<bool> {
    let fences = drop_fences(
        &Protocol::load(protocol).unwrap(),
        tests,
        trial,
        &Default::default(),
    );
    fences.iter().map(|fence| fence.needed.unwrap()).collect()
}

#[test]
fn software_needs_fences_that_halcone_does_not() {
    let tests = [test("lost-update", &algorithm("gpu-stm", &[]))];
    assert_eq!(
        needed("software", &tests, quick()),
        [true, false, false, false, true]
    );
    assert_eq!(needed("halcone", &tests, quick()), [false; 5]);
}

#[test]
#[ignore = "slow"]
fn the_algorithms_pass_every_test_on_halcone_and_software() {
    for (name, for_software) in
        ALGORITHMS
            .into_iter()
            .zip([&[true, true, false, false, true][..], &[], &[true; 2]])
    {
        let (tests, mut trial) = (suite(name), Trial::default());
        trial.bounds = Bounds::for_tests(&tests);
        for protocol in ["halcone", "software"] {
            let reports = litmus(
                &Protocol::load(protocol).unwrap(),
                &tests,
                trial,
                &Default::default(),
            );
            (tests.iter().zip(&reports)).for_each(|(test, report)| assert_passes(test, report));
        }
        assert_eq!(needed("software", &tests, trial), for_software, "{name}");
    }
}

#[test]
#[ignore = "slow"]
fn no_protocol_of_the_library_loses_an_update() {
    for protocol in Source::built_in() {
        for name in ALGORITHMS {
            let test = test("lost-update", &algorithm(name, &[]));
            assert_passes(&test, &on(protocol, &test));
        }
    }
}
