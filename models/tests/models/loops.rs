//! Loops, barriers that hang, and limits.

use std::sync::atomic::AtomicBool;

use cohesim_models::{Incomplete, Limits, Model, Verdict};

use crate::{built_in, placed, ptx, states, verdict};

const SPIN: &str = "L:; ld.relaxed.gpu r0, x; beq r0, 0, L";

#[test]
fn termination() {
    let lock = "L:; atom.acquire.gpu.exch r0, m, 1; bne r0, 0, L";
    let lock_and_unlock = &format!("{lock}; st.release.gpu m, 0");
    let cases: [(&[&str], bool); 13] = [
        (&[SPIN, "st.relaxed.gpu x, 1"], true),
        (&[SPIN, "st.relaxed.gpu y, 1"], false),
        (&[SPIN, "st.relaxed.gpu x, 1; st.relaxed.gpu x, 0"], false),
        (&["L:; goto L"], false),
        (
            &["L:; add r1, r1, 1; ld.relaxed.gpu r0, x; beq r0, 0, L"],
            false,
        ),
        (&[lock_and_unlock, lock_and_unlock, lock_and_unlock], true),
        (&[lock, lock], false),
        // Each keeps undoing the other's store.
        (
            &[
                "L:; st.relaxed.gpu x, 1; ld.relaxed.gpu r0, x; bne r0, 1, L",
                "L:; st.relaxed.gpu x, 2; ld.relaxed.gpu r0, x; bne r0, 2, L",
            ],
            false,
        ),
        (
            &[
                "L:; st.relaxed.gpu x, 1; ld.relaxed.gpu r0, x; bne r0, 1, L",
                "st.relaxed.gpu x, 2",
            ],
            true,
        ),
        (
            &[
                "bar.cta.sync 0; bar.cta.sync 1",
                "bar.cta.sync 1; bar.cta.sync 0",
            ],
            false,
        ),
        (
            &[
                "bar.cta.sync 0; bar.cta.sync 0",
                "bar.cta.sync 0; bar.cta.sync 0",
            ],
            true,
        ),
        (
            &[
                "bar.cta.sync 0; st.relaxed.gpu x, 1",
                &format!("{SPIN}; bar.cta.sync 0"),
            ],
            false,
        ),
        (
            &[
                "bar.cta.arrive 0; st.relaxed.gpu x, 1",
                &format!("{SPIN}; bar.cta.sync 0"),
            ],
            true,
        ),
    ];
    for (threads, ends) in cases {
        for model in Model::ALL {
            assert_eq!(
                model.terminates(&placed(threads, |_| 0, "exists 0=0"), Limits::default()),
                Ok(ends),
                "{threads:?} under {model}"
            );
        }
    }
}

#[test]
fn a_hang_may_need_a_weak_model() {
    let test = ptx(
        &[
            "st.relaxed.gpu x, 1; st.relaxed.gpu y, 1",
            "ld.relaxed.gpu r0, y; ld.relaxed.gpu r1, x; L:; bgt r0, r1, L",
        ],
        "exists 0=0",
    );
    assert_eq!(Model::Tso.terminates(&test, Limits::default()), Ok(true));
    assert_eq!(Model::Ptx.terminates(&test, Limits::default()), Ok(false));
}

#[test]
fn spin_locks_and_retry_loops_are_exact() {
    let locked = "L:; atom.acquire.gpu.cas r0, m, 0, 1; bne r0, 0, L; ld.weak r1, x; add r1, r1, 1; st.weak x, r1; st.release.gpu m, 0";
    let retried = "L:; ld.relaxed.gpu r0, x; add r1, r0, 1; atom.relaxed.gpu.cas r2, x, r0, r1; bne r2, r0, L";
    for thread in [locked, retried] {
        assert_eq!(
            states(Model::Ptx, &ptx(&[thread; 3], "forall x=3")),
            ["[x]=3;"]
        );
    }
    let counted = "L:; red.relaxed.gpu.add x, 1; add r0, r0, 1; blt r0, 10, L";
    assert_eq!(
        states(Model::Ptx, &ptx(&[counted], "forall x=10")),
        ["[x]=10;"]
    );
}

#[test]
fn an_outcome_past_the_unrolling_is_never_denied() {
    let threads = [
        "L:; add r1, r1, 1; ld.relaxed.gpu r0, x; beq r0, 0, L",
        "st.relaxed.gpu x, 1",
    ];
    for (claim, expected) in [
        ("exists 0:r1=9", Verdict::Incomplete),
        ("~exists 0:r1=9", Verdict::Incomplete),
        ("forall 0:r1!=9", Verdict::Incomplete),
        ("exists 0:r1=2", Verdict::Holds),
        ("forall 0:r1=1", Verdict::Fails),
    ] {
        let judgement = Model::Ptx.judge(&ptx(&threads, claim), Limits::default());
        assert_eq!(
            (judgement.verdict, judgement.incomplete),
            (expected, Some(Incomplete::Unroll(3))),
            "{claim}"
        );
    }
    let mut limits = Limits::default();
    limits.unroll = 8;
    assert_eq!(
        Model::Ptx
            .judge(&ptx(&threads, "exists 0:r1=9"), limits)
            .verdict,
        Verdict::Holds
    );
}

#[test]
fn a_test_that_always_hangs_has_no_outcomes() {
    assert_eq!(
        verdict(Model::Sc, &ptx(&[SPIN], "exists 0=0")),
        Verdict::Fails
    );
    assert_eq!(
        verdict(Model::Sc, &ptx(&[SPIN], "forall 0=1")),
        Verdict::Holds
    );
}

#[test]
fn each_limit_gives_incomplete() {
    let stopped = |test, limits| {
        let judgement = Model::Ptx.judge(&test, limits);
        assert_eq!(judgement.verdict, Verdict::Incomplete);
        judgement.incomplete.unwrap()
    };
    let mut limits = Limits::default();
    assert_eq!(
        stopped(
            ptx(&["st.weak x, 1;".repeat(40).as_str(); 2], "exists x=2"),
            limits
        ),
        Incomplete::Events
    );
    let branches: String = (0..20)
        .map(|at| format!("beq r0, {at}, L{at}; add r1, r1, 1; L{at}:;"))
        .collect();
    assert_eq!(
        stopped(
            ptx(&[&format!("ld.weak r0, x; {branches}")], "exists x=2"),
            limits
        ),
        Incomplete::Paths
    );
    limits.steps = 20;
    assert_eq!(
        stopped(built_in("IRIW+fences-gpu"), limits),
        Incomplete::Steps(20)
    );
    let cancel = AtomicBool::new(true);
    limits.cancel = Some(&cancel);
    assert_eq!(stopped(built_in("SB"), limits), Incomplete::Cancelled);
}

#[test]
fn a_store_that_nothing_can_see_leaves_a_spin_idle() {
    let spinner = "L:; ld.relaxed.gpu r0, x; st.weak y, 1; beq r0, 0, L";
    let judged = |writer, claim| verdict(Model::Ptx, &ptx(&[spinner, writer], claim));
    let (plain, reading) = ("st.relaxed.gpu x, 1", "ld.weak r1, y; st.relaxed.gpu x, 1");
    assert_eq!(judged(plain, "forall (P0:r0=1)"), Verdict::Holds);
    assert_eq!(judged(plain, "forall (y=1)"), Verdict::Incomplete);
    assert_eq!(judged(reading, "forall (P0:r0=1)"), Verdict::Incomplete);
    let forever = ptx(&[spinner, "st.relaxed.gpu z, 1"], "forall (P0:r0=1)");
    assert_eq!(
        Model::Ptx.terminates(&forever, Limits::default()),
        Ok(false)
    );
}
