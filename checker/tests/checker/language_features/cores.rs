//! Cores beside the GPUs: their rule of issue, the order that they keep, and litmus tests with x86 threads.

use cohesim_checker::{Consistency, Kind, Stress, Verdict, check, stress};
use cohesim_models::Test;
use cohesim_protocols::Protocol;

use super::{assert_holds, assert_shows, library, outcomes, with_edits};
use crate::{check_on, options, shape};

const MESSAGE: &str = "PTX MP
{ }
 P0@x86    | P1@cta 0,gpu 0       ;
 MOV [x],1 | ld.acquire.sys r0, y ;
 MOV [y],1 | ld.weak r1, x        ;
exists (1:r0=1 /\\ 1:r1=0)";

const STORE_BUFFERING: &str = "PTX SB
{ }
 P0@x86      | P1@x86_64     ;
 MOV [x],1   | movl $1,(y)   ;
 MOV EAX,[y] | movl (x),%eax ;
exists (0:EAX=0 /\\ 1:rax=0)";

/// The cache of a built-in protocol, for the cores as well as for the GPUs.
fn twice(name: &str, [cache, home]: [&str; 2], heading: &str, issue: &str) -> Protocol {
    let text = format!(
        "protocol twice\n{heading}\nmachine l1 extends {name}.{cache}
         machine cpu per core extends {name}.{cache} {{ issue {issue} }}
         machine home extends {name}.{home}"
    );
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

#[test]
fn the_engines_and_the_reductions_agree_on_cores() {
    let spandex = Protocol::load("spandex").unwrap();
    assert_eq!(
        assert_holds(&spandex, "cores 1").consistency,
        Consistency::Proved
    );
    let msi = twice("msi", ["cache", "directory"], "promises sc", "in_order");
    let [one, two] = ["cores 1", "gpus 2"].map(|it| assert_holds(&msi, it).states);
    assert!(two < one, "a core and a warp cannot change places");
}

#[test]
fn symmetry_permutes_the_cores() {
    let spandex = Protocol::load("spandex").unwrap();
    let [whole, reduced] = [false, true].map(|symmetry| {
        check_on(&spandex, "cores 2", |it| {
            (it.symmetry, it.hash_compaction) = (symmetry, true);
        })
    });
    assert_eq!(
        (whole.verdict, reduced.verdict),
        (Verdict::Holds, Verdict::Holds)
    );
    assert!(reduced.states < whole.states && whole.states <= 2 * reduced.states);
}

#[test]
fn a_shape_without_cores_has_the_whole_kernel_boundary() {
    let staged = [(
        "on fence(f) { complete f }                  //",
        "on finish, launch { }\non fence(f) { complete f } //",
    )];
    let staged = with_edits(&library("spandex"), &[&staged]);
    let plain = check_on(&Protocol::load("spandex").unwrap(), "gpus 2", |_| {});
    assert_eq!(assert_holds(&staged, "gpus 2").states, plain.states);
}

#[test]
fn cores_need_a_machine() {
    let mut options = options();
    options.shape = Some(shape("cores 1"));
    let error = check(&Protocol::load("msi").unwrap(), &options).unwrap_err();
    assert!(
        error.to_string().contains("add a machine `per core`"),
        "{error}"
    );
}

#[test]
fn a_core_has_its_own_rule_of_issue() {
    let test = Test::parse(STORE_BUFFERING).unwrap();
    let in_order = with_edits(
        &library("spandex"),
        &[&[("issue store_buffer", "issue in_order")]],
    );
    assert_eq!(outcomes(&Protocol::load("spandex").unwrap(), &test, 0), 4);
    assert_eq!(outcomes(&in_order, &test, 0), 3);
}

#[test]
fn an_x86_thread_passes_a_message_to_a_warp() {
    let test = Test::parse(MESSAGE).unwrap();
    assert_eq!(outcomes(&Protocol::load("spandex").unwrap(), &test, 1), 3);
    let never_acquires = [(
        "f.scope >= gpu && f.acquires",
        "f.scope == gpu && f.acquires",
    )];
    assert_eq!(
        outcomes(
            &with_edits(&library("spandex"), &[&never_acquires]),
            &test,
            0
        ),
        4
    );
}

#[test]
fn an_invariant_ranges_over_the_cores() {
    let with = |invariant: &str| with_edits(&(library("spandex") + invariant), &[]);
    let owned = with("invariant owned: forall c in cpu: c is M implies c.parent is {O, OV, OS}");
    assert_holds(&owned, "cores 1");
    let clean = with("invariant clean: forall c in cpu: not (c is M)");
    assert_holds(&clean, "gpus 1");
    assert_shows(
        check_on(&clean, "cores 1", |_| {}),
        Kind::Invariant,
        &["c = core0.cpu"],
    );
}

/// The stale copy serves one load, which acquires only afterwards. So PTX alone would raise no alarm.
#[test]
fn a_core_that_misses_the_write_of_another_is_refuted() {
    let lazy = [
        (
            "S on Inv { send Ack to parent; goto I }",
            "state Stale(d: data)
         S on Inv { send Ack to parent; goto Stale(d) }",
        ),
        (
            "S on evict { goto I }",
            "S, Stale on evict { goto I }
         on launch { each Stale { goto I } }",
        ),
        (
            "I on load(r) { send ReqS",
            "Stale on load(r) { perform r on d; complete r; goto I }
         Stale on store(w), atomic(w) { send ReqO to parent; goto IM(w) }
         I on load(r) { send ReqS",
        ),
        (
            "on fence(f) { complete f }                  //",
            "on fence(f) { each Stale { goto I }; complete f } //",
        ),
    ];
    let lazy = with_edits(&library("spandex"), &[&lazy]);
    let safety = |line| check_on(&lazy, line, |it| it.only_safety = true);
    assert_eq!(safety("cores 1").verdict, Verdict::Holds);
    let violation = assert_shows(safety("cores 2"), Kind::Consistency, &["ptx forbids"]);
    assert!(violation.test.unwrap().contains("P2@core"));
}

#[test]
fn stress_runs_threads_on_cores() {
    let broken = with_edits(
        &library("spandex"),
        &[&[("V, S on Read {", "V, S, O on Read {")]],
    );
    let mut settings = Stress::default();
    (settings.programs, settings.runs) = (64, 10);
    let report = stress(&broken, settings, &options());
    assert!(report.shrunk.unwrap().test.to_string().contains("@core"));
}

/// The protocol lists only GPUs, and the two cores that a check adds to those are too few for its fault.
#[test]
fn the_floor_has_three_cores() {
    let limit = [(
        "S on ReqS {",
        "S on ReqS { assert size(sharers - sender) < 2;",
    )];
    let gpus_only = library("spandex").replace("\nverify ", "\n// ")
        + "verify gpus 2\nverify warps 2\nverify lines 2\nverify words 2";
    let mut options = options();
    options.quick = true;
    let report = check(&with_edits(&gpus_only, &[&limit]), &options).unwrap();
    assert_eq!(
        assert_shows(report, Kind::Assertion, &["core2.cpu"])
            .shape
            .cores,
        3
    );
}

#[test]
fn cores_keep_logical_time() {
    let tardis = twice("tardis", ["l1", "manager"], "promises sc", "in_order");
    let report = check_on(&tardis, "cores 1", |it| {
        (it.only_safety, it.time_bound) = (true, Some(1))
    });
    assert_eq!(report.verdict, Verdict::Holds, "{report}");
}
