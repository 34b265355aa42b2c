//! Litmus tests on protocols.

use std::sync::atomic::Ordering;

use cohesim_checker::{
    Bounds, Consistency, Kind, LitmusReport, Options, Size, Standard, Trial, Verdict, check,
    litmus, programs,
};
use cohesim_models::{Incomplete, Limits, Model, Test, TestFile};
use cohesim_protocols::Protocol;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{edited, options};

pub const ACQUIRE_KEEPS_THE_L1: (&str, &str) = (
    "proc acquire(f: op) {\n    each Valid { goto Invalid }",
    "proc acquire(f: op) {",
);

/// Physical leases: a write waits until every copy has expired.
const EXPIRING: &str = "
protocol expiring
promises sc
issue in_order
network net unordered
message Read on net
message Write(w: op) on net
message Fill(d: data, until: time) on net
message Ack(w: op) on net
machine cache per cu {
  state I
  state V(d: data, until: time)
  transient Reading(r: op)
  transient Writing
  V on load(r) when now < until { perform r on d; complete r }
  I, V on load(r) { send Read to parent; goto Reading(r) }
  I, V on store(w), atomic(w) { send Write(w) to parent; goto Writing }
  on load, store, atomic { stall }
  Reading on Fill(d, until) { goto V(d, until); retry r }
  Writing on Ack(w) { complete w; goto I }
  on fence(f) { complete f }
}
machine home per system banked {
  state Ready(until: time)
  Ready on Read { until = max(until, now + 5); send Fill(memory, until) to sender }
  Ready on Write(w) { stall until until; perform w on memory; send Ack(w) to sender }
}";

pub fn load(name: &str) -> Protocol {
    Protocol::load(name).unwrap()
}

pub fn built_in(name: &str) -> Test {
    TestFile::find(name.as_ref())[0].read().unwrap()
}

/// Threads on GPUs of their own, with `;` between instructions.
pub fn apart(threads: &[&str], claim: &str) -> Test {
    let columns: Vec<Vec<_>> = threads.iter().map(|it| it.split(';').collect()).collect();
    let heads = (0..threads.len()).map(|it| format!("P{it}@cta {it},gpu {it}"));
    let mut text = format!("PTX test {{ }}\n{};\n", heads.collect::<Vec<_>>().join("|"));
    for row in 0..columns.iter().map(Vec::len).max().unwrap() {
        let cells = columns.iter().map(|it| it.get(row).copied().unwrap_or(""));
        text += &format!("{};\n", cells.collect::<Vec<_>>().join("|"));
    }
    Test::parse(&(text + claim)).unwrap()
}

pub fn run_with(
    protocol: &Protocol,
    test: &Test,
    adjust: impl FnOnce(&mut Trial, &mut Options),
) -> LitmusReport {
    let (mut trial, mut options) = (Trial::default(), options());
    adjust(&mut trial, &mut options);
    litmus(protocol, std::slice::from_ref(test), trial, &options).remove(0)
}

/// Within the bounds on sharing, warming and disturbances.
pub fn run(protocol: &Protocol, test: &Test, bounds: [usize; 3]) -> LitmusReport {
    run_with(protocol, test, |trial, _| set(&mut trial.bounds, bounds))
}

fn set(bounds: &mut Bounds, to: [usize; 3]) {
    [bounds.sharing, bounds.warm, bounds.disturbances] = to;
    bounds.allowance = None;
}

pub fn kinds(report: &LitmusReport) -> Vec<Kind> {
    report.violations.iter().map(|it| it.kind).collect()
}

#[test]
fn the_weak_protocols_keep_their_promises_and_are_seen_not_to_be_stronger() {
    for (name, test, stronger) in [
        ("mesi-tso", "SB", Model::Sc),
        ("software", "MP", Model::Tso),
    ] {
        let (protocol, test) = (load(name), built_in(test));
        let promised = run(&protocol, &test, [0, 0, 0]);
        assert!(promised.violations.is_empty() && promised.unseen.is_empty());
        let report = run_with(&protocol, &test, |trial, _| {
            trial.standard = Some(Standard::Model(stronger));
            set(&mut trial.bounds, [0, 0, 0]);
        });
        assert_eq!(kinds(&report), [Kind::Consistency]);
        assert!(report.forbidden.first().unwrap().satisfies(&test.condition));
    }
}

#[test]
fn an_outcome_that_is_allowed_and_never_shown_is_listed() {
    let test = built_in("SB");
    let report = run_with(&load("mesi"), &test, |trial, _| {
        trial.standard = Some(Standard::Model(Model::Tso))
    });
    let unseen: Vec<_> = report.unseen.iter().map(|it| test.spell(it)).collect();
    assert_eq!(unseen, ["0:r0=0; 1:r0=0;"]);
}

#[test]
fn an_acquire_that_keeps_the_l1_passes_cold_and_fails_warm() {
    let (mutant, test) = (
        edited("software", &[ACQUIRE_KEEPS_THE_L1]),
        built_in("MP+rel-acq-gpu"),
    );
    assert_eq!(kinds(&run(&mutant, &test, [0, 0, 0])), []);
    let warm = run(&mutant, &test, [0, 1, 0]);
    assert_eq!(kinds(&warm), [Kind::Consistency]);
    let trace = warm.violations[0].to_string();
    assert!(
        trace.contains("bystander: load x") && trace.contains("P1: ld.weak r1, x"),
        "{trace}"
    );
}

#[test]
fn each_rule_of_software_is_needed_by_a_test_of_the_suite() {
    let posted: &[_] = &[
        (
            "send Access(a) to parent;",
            "send Access(a) to parent; if a is store { complete a };",
        ),
        (
            "on Done(a) { complete a }",
            "on Done(a) { if not a is store { complete a } }",
        ),
    ];
    for (test, edits) in [
        ("MP+rel-acq-gpu", posted),
        ("MP+neighbour", &[("each Filling { goto Crossed(r) }", "")]),
        (
            "MP+neighbour-sys",
            &[("each Filling { goto Crossed(reader) }", "")],
        ),
        (
            "CoWR+neighbour",
            &[("parent; goto Crossed(r) }", "parent }")],
        ),
        (
            "WRC+gpu-sys",
            &[("!answering && stores > 0", "!answering && stores > 9")],
        ),
        ("CoRR+weak", &[("pass(a); goto Invalid", "pass(a)")]),
    ] {
        let report = run(&edited("software", edits), &built_in(test), [0, 1, 0]);
        assert!(kinds(&report).contains(&Kind::Consistency), "{test}");
    }
}

#[test]
fn some_faults_need_a_disturbance_or_a_shared_cache() {
    let crossing = edited("software", &[("each Filling { goto Crossed(r) }", "")]);
    let forgetful = edited("msi", &[("{ memory = d; send PutAck", "{ send PutAck")]);
    let early = edited("software", &[("parent; goto Crossed(r) }", "parent }")]);
    let unplaced =
        Test::parse("PTX T {}\nP0|P1;\nst.weak x,1|ld.weak r0,x;\nld.weak r0,x|;\nexists 0:r0=0");
    for (mutant, test, enough) in [
        (&crossing, built_in("MP+rel-acq-gpu"), [0, 0, 1]),
        (&forgetful, built_in("CoWW"), [0, 0, 1]),
        (&early, unplaced.unwrap(), [1, 0, 0]),
    ] {
        assert_eq!(kinds(&run(mutant, &test, [0, 0, 0])), []);
        assert!(kinds(&run(mutant, &test, enough)).contains(&Kind::Consistency));
    }
}

#[test]
#[ignore = "takes about ten seconds"]
fn a_check_runs_the_suite_and_names_the_test_that_fails() {
    let small = [("verify gpus 3", "")];
    let report = check(&edited("mesi-tso", &small), &options()).unwrap();
    assert_eq!(
        (report.certified, report.consistency),
        (true, Consistency::Proved)
    );
    assert_eq!(
        report.litmus.unwrap().tests,
        TestFile::suite().len() + TestFile::variants().len()
    );

    let loose = edited(
        "mesi-tso",
        &[small[0], ("issue store_buffer", "issue relaxed")],
    );
    let report = check(&loose, &options()).unwrap();
    assert_eq!(
        (report.verdict, report.certified),
        (Verdict::Violated, false)
    );
    let violation = report.violation.unwrap();
    assert_eq!(violation.kind, Kind::Consistency);
    assert!(
        violation.message.starts_with("in LB, tso forbids"),
        "{}",
        violation.message
    );
}

#[test]
fn drf_asks_for_sc_only_of_well_synchronised_tests() {
    let drf = ("promises ptx", "promises drf");
    let (sound, mutant) = (
        edited("software", &[drf]),
        edited("software", &[drf, ACQUIRE_KEEPS_THE_L1]),
    );
    assert_eq!(kinds(&run(&sound, &built_in("MP"), [0, 1, 0])), []);
    assert_eq!(
        kinds(&run(&sound, &built_in("MP+rel-acq-gpu"), [0, 1, 0])),
        []
    );
    assert_eq!(
        kinds(&run(&mutant, &built_in("MP+rel-acq-gpu"), [0, 1, 0])),
        [Kind::Consistency]
    );
}

#[test]
fn faults_deadlocks_and_livelocks_are_violations() {
    let asks_again = (
        "Writing on Ack(w, t) {",
        "Writing on Ack(w, t) { send Ack(w, t) to self }\nWriting on Ack(w, t) when false {",
    );
    for (name, edit, kind) in [
        (
            "msi",
            ("forward fifo per line", "forward unordered"),
            Kind::Unhandled,
        ),
        (
            "msi",
            ("S on Inv(who) { send InvAck to who;", "S on Inv(who) {"),
            Kind::Deadlock,
        ),
        (
            "msi",
            (
                "{ perform w on d; complete w }",
                "{ perform w on d; complete w; complete w }",
            ),
            Kind::Misuse,
        ),
        ("lease", asks_again, Kind::Livelock),
    ] {
        let test = apart(
            &["st.weak x,1; st.weak x,2", "ld.weak r0,x"],
            "exists 1:r0=0",
        );
        for reduces in [true, false] {
            let report = run_with(&edited(name, &[edit]), &test, |_, it| {
                it.partial_order = reduces
            });
            assert_eq!(kinds(&report), [kind]);
        }
    }
}

#[test]
fn types_and_predicates_mean_on_a_protocol_what_they_do_in_the_model() {
    let test = apart(
        &[
            "st.relaxed.sys.s32 x, -1; ld.relaxed.sys.u32 r0, x; setp.lo.u32 p, r0, 6; @p mov.u32 r0, 77",
            "atom.relaxed.sys.min.u32 r0, x, 5; atom.relaxed.sys.cas.b32 r1, x, 0xffffffff, 9; add.u32 r0, r0, 1",
        ],
        "locations [0:r0; 1:r0; 1:r1; x]",
    );
    let allowed = Model::Sc.allowed(&test, Limits::default()).unwrap();
    let spelt = Vec::from_iter(allowed.iter().map(|it| test.spell(it)));
    assert!(
        spelt.contains(&"0:r0=77; 1:r0=0; 1:r1=5; [x]=5;".to_owned()),
        "{spelt:?}"
    );
    for name in ["msi", "mesi-tso"] {
        let report = run(&load(name), &test, [0, 0, 0]);
        assert_eq!(report.shown.outcomes, allowed, "{name}");
    }
}

#[test]
fn cluster_scope_reaches_a_protocol_as_gpu_scope() {
    let passing = |scope: &str, cluster: usize| {
        let text = format!(
            "PTX T {{ }} P0@cta 0,cluster 0,gpu 0 | P1@cta 1,cluster {cluster},gpu 0;
             st.weak x, 1 | ld.acquire.{scope} r0, y;
             st.release.{scope} y, 1 | ld.weak r1, x;
             exists (1:r0=1 /\\ 1:r1=0)"
        );
        Test::parse(&text).unwrap()
    };
    let (software, broken) = (
        load("software"),
        edited("software", &[ACQUIRE_KEEPS_THE_L1]),
    );
    let [narrow, wide] = ["cluster", "gpu"].map(|it| run(&software, &passing(it, 0), [0, 1, 0]));
    assert!(narrow.violations.is_empty());
    assert_eq!(
        (narrow.states, narrow.shown.outcomes),
        (wide.states, wide.shown.outcomes)
    );
    // The stale read is a fault only where the cluster covers both threads.
    assert_eq!(
        run(&broken, &passing("cluster", 0), [0, 1, 0])
            .forbidden
            .len(),
        1
    );
    assert!(
        run(&broken, &passing("cluster", 1), [0, 1, 0])
            .violations
            .is_empty()
    );
}

#[test]
fn final_values_come_through_the_protocol() {
    let test = Test::parse(
        "PTX T {x=-7; y=1000;}\nP0@cta 0,gpu 0|P1@cta 0,gpu 1;\nld.weak r0,x|red.relaxed.sys.add x,5000;\nforall (x=4993 /\\ y=1000)",
    );
    let test = test.unwrap();
    assert_eq!(
        run(&load("lease"), &test, [0, 0, 0]).shown.verdict,
        cohesim_models::Verdict::Holds
    );
    let stale = edited(
        "lease",
        &[("on launch { each Valid { goto Invalid } }", "")],
    );
    assert_eq!(kinds(&run(&stale, &test, [0, 0, 0])), [Kind::Consistency]);
}

#[test]
fn a_spin_ends_if_ticks_expire_its_copy_and_is_a_violation_if_none_do() {
    let spin = apart(
        &["st.relaxed.sys x,1", "L:; ld.relaxed.sys r0,x; beq r0,0,L"],
        "forall 1:r0=1",
    );
    for name in ["lease", "halcone", "mesi-tso", "software"] {
        let report = run(&load(name), &spin, [0, 1, 0]);
        assert_eq!(
            (report.terminates, kinds(&report)),
            (Some(true), vec![]),
            "{name}"
        );
    }
    let frozen = edited("lease", &[("on tick every 100 { cts = cts + 1 }", "")]);
    let report = run(&frozen, &spin, [0, 0, 0]);
    assert_eq!(
        (report.terminates, kinds(&report)),
        (Some(false), vec![Kind::Livelock])
    );
    assert!(report.violations[0].cycle.is_some());
}

#[test]
fn a_run_that_never_ends_may_be_the_programs_own_fault() {
    let weak = apart(
        &["st.weak x,1", "L:; ld.weak r0,x; beq r0,0,L"],
        "forall 1:r0=1",
    );
    let hopeless = apart(
        &["st.relaxed.sys x,1", "L:; ld.relaxed.sys r0,x; bne r0,2,L"],
        "exists 0=0",
    );
    let lonely = apart(&["bar.cta.sync 0,1,2"], "exists 0=0");
    let flipping = [
        "L:; atom.relaxed.sys.exch r0,x,1; beq r0,2,L",
        "L:; atom.relaxed.sys.exch r0,x,2; bne r0,2,L",
    ];
    for (name, test) in [
        ("software", &weak),
        ("lease", &hopeless),
        ("mesi", &lonely),
        ("mesi", &apart(&flipping, "exists 0=0")),
    ] {
        let report = run(&load(name), test, [0, 0, 0]);
        assert_eq!(
            (report.terminates, kinds(&report)),
            (Some(false), vec![]),
            "{test}"
        );
        assert!(report.endless.is_some() && report.shown.incomplete.is_none());
    }
    assert_eq!(run(&load("mesi"), &weak, [0, 0, 0]).terminates, Some(true));
}

#[test]
fn physical_time_passes_for_whatever_waits_for_it() {
    let test = built_in("MP");
    let report = run(
        &Protocol::parse(EXPIRING).unwrap(),
        &built_in("CoRR"),
        [0, 1, 0],
    );
    assert_eq!(
        (report.terminates, kinds(&report), report.unseen.len()),
        (Some(true), vec![], 0)
    );
    let hasty = Protocol::parse(&EXPIRING.replace("stall until until;", "")).unwrap();
    assert_eq!(kinds(&run(&hasty, &test, [0, 1, 0])), [Kind::Consistency]);
}

#[test]
fn each_home_of_a_line_is_tried() {
    let skips = (
        "when f.scope == gpu && f.acquires { acquire(f) }",
        "when f.scope == gpu && f.acquires { each Valid { if local { goto Invalid } }; complete f }",
    );
    let report = run(
        &edited("software", &[skips]),
        &built_in("MP+rel-acq-gpu"),
        [0, 1, 0],
    );
    assert_eq!(kinds(&report), [Kind::Consistency]);
}

#[test]
fn a_small_allowance_spares_warm_starts_their_disturbances_and_says_so() {
    let counts = [None, Some(1000), Some(0)].map(|allowance| {
        let report = run_with(&load("mesi"), &built_in("SB"), |trial, _| {
            (trial.bounds.sharing, trial.bounds.allowance) = (0, allowance)
        });
        (report.disturbed, report.disturbed_from_every_start)
    });
    assert_eq!(counts, [(1, 1), (1, 0), (0, 0)]);
}

#[test]
fn a_search_that_is_cut_short_is_incomplete() {
    let (protocol, test) = (load("mesi"), built_in("SB"));
    let report = run_with(&protocol, &test, |trial, _| trial.bounds.states = 50);
    assert_eq!(
        (report.shown.incomplete, report.terminates),
        (Some(Incomplete::States(50)), None)
    );
    assert_eq!(report.shown.verdict, cohesim_models::Verdict::Incomplete);
    let report = run_with(&protocol, &test, |_, it| {
        it.interrupted.store(true, Ordering::Relaxed)
    });
    assert_eq!(report.shown.incomplete, Some(Incomplete::Cancelled));
    let counting = apart(
        &["L:; atom.relaxed.sys.add r0,x,1; bne r0,999,L"],
        "forall x=1000",
    );
    let report = run(&protocol, &counting, [0, 0, 0]);
    assert!(report.shown.incomplete.is_some() && report.violations.is_empty());
}

fn small() -> Size {
    let mut size = Size::default();
    (size.gpus, size.threads, size.operations, size.locations) = (2, 3, 2, 2);
    size
}

/// Broken ones too: where nothing is forbidden, the two searches have more to disagree on.
fn subjects() -> Vec<Protocol> {
    let mut all = ["mesi", "mesi-tso", "software", "halcone"]
        .map(load)
        .to_vec();
    all.extend([
        edited(
            "software",
            &[
                ("each Filling { goto Crossed(r) }", ""),
                ("up fifo per line", "up unordered"),
            ],
        ),
        edited(
            "software",
            &[
                ("up fifo per line", "up fifo"),
                ("down unordered", "down fifo per receiver"),
            ],
        ),
        edited("lease", &[("until + 1", "until"), ("in_order", "relaxed")]),
        Protocol::parse(&EXPIRING.replace(
            "stall until until;",
            "if w is atomic { stall until until };",
        ))
        .unwrap(),
    ]);
    all
}

fn compare_reductions(protocol: &Protocol, test: &Test, bounds: [usize; 3], states: u64) -> bool {
    let [full, reduced] = [false, true].map(|reduces| {
        run_with(protocol, test, |trial, options| {
            set(&mut trial.bounds, bounds);
            (trial.bounds.states, options.partial_order) =
                (states << (2 * u8::from(reduces)), reduces);
        })
    });
    let is_comparable = full.shown.incomplete.is_none();
    assert!(
        !is_comparable || full.shown == reduced.shown,
        "{}\n{test}",
        protocol.name
    );
    is_comparable
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_reduction_loses_no_outcome(test in programs(small()), extra in 0..3_usize) {
        let bounds = [0, 1, 2].map(|it| usize::from(it == extra));
        let compared = subjects().into_iter().filter(|it| compare_reductions(it, &test, bounds, 20_000));
        prop_assume!(compared.count() > 0);
    }

    #[test]
    fn coherent_caches_show_exactly_what_their_models_allow(test in programs(small())) {
        let report = run(&load("mesi"), &test, [0, 0, 0]);
        prop_assert_eq!(Ok(report.shown.outcomes), Model::Sc.allowed(&test, Limits::default()));
        prop_assert_eq!(kinds(&run(&load("mesi-tso"), &test, [0, 0, 0])), []);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    #[ignore = "takes a minute"]
    fn the_reduction_loses_no_outcome_of_many_more_programs(test in programs(small()), bounds in [0..2_usize, 0..2, 0..2]) {
        let compared = subjects().into_iter().filter(|it| compare_reductions(it, &test, bounds, 50_000));
        prop_assume!(compared.count() > 0);
    }
}

/// Each row of a table in the public `litmus` corpus for this model, as the test and the third column.
fn published(folder: &str, table: &str, model: &str) -> Vec<(Test, String)> {
    let folder = std::path::Path::new(env!("COHESIM_CORPORA"))
        .join("litmus")
        .join(folder);
    let table = std::fs::read_to_string(folder.join(table)).unwrap();
    let rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>());
    let read = |file| TestFile::find(&folder.join(file))[0].read().unwrap();
    let rows: Vec<_> = rows
        .filter(|row| row[1] == model)
        .map(|row| (read(row[0]), row[2].to_owned()))
        .collect();
    assert!(rows.len() > 40);
    rows
}

#[test]
#[ignore = "needs the public corpora"]
fn mesi_shows_exactly_herd7s_states_with_and_without_a_store_buffer() {
    for (name, model) in [("mesi", "sc"), ("mesi-tso", "tso")] {
        for (test, states) in published("x86", "states.tsv", model) {
            let report = run(&load(name), &test, [0, 1, 0]);
            let mut expected: Vec<_> = states.split(" | ").filter(|it| !it.is_empty()).collect();
            let mut shown: Vec<_> = report
                .shown
                .outcomes
                .iter()
                .map(|it| test.spell(it))
                .collect();
            expected.sort_unstable();
            shown.sort_unstable();
            assert_eq!(shown, expected, "{name} on {}", test.name);
        }
    }
}

#[test]
#[ignore = "needs the public corpora"]
fn software_keeps_to_ptx_on_the_published_tests() {
    for (test, _) in published("ptx", "expected.tsv", "ptx") {
        let report = run(&load("software"), &test, [0, 1, 0]);
        assert_eq!(
            (kinds(&report), report.shown.incomplete),
            (vec![], None),
            "{}",
            test.name
        );
    }
}

#[test]
#[ignore = "needs the public corpora"]
fn loops_and_barriers_end_as_published() {
    for (test, ends) in published("ptx-liveness", "expected.tsv", "ptx") {
        for name in ["mesi", "mesi-tso", "lease"] {
            let report = run(&load(name), &test, [0, 0, 0]);
            assert_eq!(
                report.terminates,
                Some(ends == "yes"),
                "{name} on {}",
                test.name
            );
        }
    }
}
