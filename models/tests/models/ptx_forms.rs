//! What compiled PTX has beyond Dartagnan's dialect: reductions, clusters, predicates and hints.

use cohesim_models::{Limits, Model, Test, Verdict};

use crate::dialects::after;
use crate::{ptx, states, verdict};

const WRITER: &str = "st.weak x, 1; st.release.gpu y, 1";

#[test]
fn a_reduction_acquires_nothing() {
    for (update, is_stale) in [
        ("red.relaxed.gpu.add y, 1; fence.acquire.gpu", true),
        ("red.relaxed.gpu.add y, 1; fence.sc.gpu", true),
        ("red.acq_rel.gpu.add y, 1", true),
        ("atom.relaxed.gpu.add r9, y, 1; fence.acquire.gpu", false),
        ("atom.acquire.gpu.add r9, y, 1", false),
        ("red.relaxed.gpu.add y, 1; ld.acquire.gpu r9, y", false),
    ] {
        let reader = format!("{update}; ld.weak r0, x");
        let test = ptx(&[WRITER, &reader], r"exists (1:r0=0 /\ y=2)");
        assert_eq!(
            verdict(Model::Ptx, &test) == Verdict::Holds,
            is_stale,
            "{update}"
        );
        assert_eq!(verdict(Model::Tso, &test), Verdict::Fails);
    }
}

#[test]
fn a_reduction_continues_a_release() {
    let threads = [
        WRITER,
        "red.relaxed.gpu.add y, 1",
        "ld.acquire.gpu r0, y; ld.weak r1, x",
    ];
    let test = ptx(&threads, r"exists (2:r0=2 /\ 2:r1=0)");
    assert_eq!(verdict(Model::Ptx, &test), Verdict::Fails);
}

#[test]
fn cluster_scope_lies_between_cta_and_gpu() {
    let passing = |first: &str, second: &str, scope: &str| {
        Test::parse(&format!(
            "PTX T {{ }} P0@{first} | P1@{second};
             st.weak x, 1 | ld.relaxed.{scope} r0, y;
             st.release.{scope} y, 1 | fence.acq_rel.{scope};
             | ld.weak r1, x;
             exists (1:r0=1 /\\ 1:r1=0)"
        ))
    };
    for (first, second, narrowest) in [
        ("cta 0,cluster 0,gpu 0", "cta 0,cluster 0,gpu 0", 0),
        ("cta 0,cluster 0,gpu 0", "gpu 0,cluster 0,cta 1", 1),
        ("cta 0,cluster 0,gpu 0", "cta 0,cluster 1,gpu 0", 2),
        ("cta 0,cluster 0,gpu 0", "cta 1,gpu 0", 2),
        ("cta 0,cluster 0,gpu 0", "cta 0,cluster 0,gpu 1", 3),
        ("cta 0,gpu 0", "cta 0,gpu 0", 0),
        ("cta 0,gpu 0", "cta 1,gpu 0", 2),
    ] {
        for (width, scope) in ["cta", "cluster", "gpu", "sys"].iter().enumerate() {
            let test = passing(first, second, scope).unwrap();
            let is_stale = verdict(Model::Ptx, &test) == Verdict::Holds;
            assert_eq!(is_stale, width < narrowest, "{test}");
            assert_eq!(Test::parse(&test.to_string()), Ok(test));
        }
    }
    let error = passing("cta 0,cluster 0,gpu 0", "cta 0,gpu 0", "cta").unwrap_err();
    assert!(error.to_string().contains("with a cluster and without"));
}

#[test]
fn predicates_guard_instructions() {
    for (code, expected) in [
        ("setp.eq.u32 %p1, 1, 1; @%p1 mov.u32 %r0, 7", 7),
        ("setp.eq.u32 %p1, 1, 1; @!%p1 mov.u32 %r0, 7", 0),
        ("setp.lt.s32 p, -1, 0; selp.b32 r0, 3, 4, p", 3),
        ("setp.lt.u32 p, -1, 0; selp.b32 r0, 3, 4, p", 4),
        ("setp.hi.s32 p, -1, 0; selp.b32 r0, 3, 4, p", 3),
        ("mov.pred q, -1; setp.ne.and.b32 r0, 1, 2, !q", 0),
        ("mov.pred q, -1; not.pred p, q; or.pred r0, p, q", 1),
        (
            "mov r0, 5; @p mad.lo.u32 r0, r0, 2, 1; @!p mad.lo.u32 r0, r0, 3, 1",
            16,
        ),
        ("mov r0, 1; @r0 setp.eq.u32 r0, 1, 2; @r0 mov r0, 9", 0),
        (
            "$L__BB0_1: add.s32 r0, r0, 1; setp.lt.s32 p, r0, 9; @p bra.uni $L__BB0_1",
            9,
        ),
        ("@p ret; mov r0, 1; @!p exit; mov r0, 2", 1),
    ] {
        assert_eq!(
            after("PTX", "", code, "0:r0"),
            format!("0:r0={expected};"),
            "{code}"
        );
    }
}

#[test]
fn a_compiled_spin_is_judged_exactly() {
    let reader = "$L__BB0_1:; ld.acquire.gpu.global.u32 %r1, [y]; setp.eq.s32 %p1, %r1, 0; @%p1 bra $L__BB0_1; ld.global.cg.u32 %r2, [x]";
    let test = ptx(&[WRITER, reader], "locations [1:r2]");
    assert_eq!(states(Model::Ptx, &test), ["1:r2=1;"]);
    assert_eq!(Model::Ptx.terminates(&test, Limits::default()), Ok(true));
}

#[test]
fn only_what_a_predicate_guards_depends_on_it() {
    for (middle, is_allowed) in [
        ("@p st.relaxed.gpu y, 1", false),
        ("@p mov r1, 1; st.relaxed.gpu y, r1", false),
        ("mov r1, 1; @!p mov r1, 0; st.relaxed.gpu y, r1", false),
        ("selp r1, 1, 0, p; st.relaxed.gpu y, r1", false),
        ("@!p bra L; L:; st.relaxed.gpu y, 1", false),
        ("@p st.weak z, 1; st.relaxed.gpu y, 1", true),
        ("@!p mov r1, 1; st.relaxed.gpu y, 1", true),
    ] {
        let first = format!("ld.relaxed.gpu r0, x; setp.eq.u32 p, r0, 1; {middle}");
        let test = ptx(
            &[&first, "ld.relaxed.gpu r0, y; st.relaxed.gpu x, r0"],
            "exists 0:r0=1",
        );
        assert_eq!(
            verdict(Model::Ptx, &test) == Verdict::Holds,
            is_allowed,
            "{middle}"
        );
    }
}

#[test]
fn cache_operators_are_only_hints() {
    let read = |store: &str, load: &str| ptx(&[&format!("st{store} x, 1; ld{load} r0, x")], "");
    for (store, load) in [
        (".cg", ".cg"),
        (".global.wt", ".global.cv"),
        (".L1::no_allocate", ".ca.L2::128B"),
    ] {
        assert_eq!(read(store, load), read(".weak", ".weak"));
    }
}

#[test]
fn predicates_work_in_macros_and_in_lockstep() {
    let test = Test::parse(
        "PTX T\nmacro put P, V\n@P st.weak x, V\nend\n{ } P0@cta 0,gpu 0,warp 0 | P1@cta 0,gpu 0,warp 0;
         ld.weak Q, y | ;
         put Q, 1 | st.weak x, 2;",
    );
    let test = test.unwrap();
    let [guarded, plain] = [0, 1].map(|it| test.threads[it].rank(test.threads[it].code.len() - 1));
    // A macro's line comes after the row that calls it.
    assert!(guarded > plain);
    assert_eq!(test.spell_instruction(0, 1), "beq Q, 0, LC03");
    let in_one_row = Test::parse(
        "PTX T { } P0@cta 0,gpu 0,warp 0 | P1@cta 0,gpu 0,warp 0; @p st.weak x, 1 | st.weak x, 2;",
    );
    for test in [
        in_one_row.clone(),
        Test::parse(&in_one_row.unwrap().to_string()),
    ] {
        let threads = test.unwrap().threads;
        assert_eq!(threads[0].rank(1), threads[1].rank(0));
    }
}

#[test]
fn faults_in_predicates_are_named() {
    for (code, cause) in [
        ("@p", "an instruction after the predicate"),
        ("@1 st.weak x, 1", "a predicate such as"),
        ("setp.eq.u32 p, 1", "write `setp.eq.u32 p, r0, 1`"),
        ("setp.nan.f32 p, 1, 1", "unsupported instruction"),
        ("mov.u32 r0, %tid.x", "unsupported special register"),
        ("ld.u32 r0, [%rd1]", "unsupported computed address"),
    ] {
        let error = Test::parse(&format!("PTX T {{ }} P0; {code};")).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}
