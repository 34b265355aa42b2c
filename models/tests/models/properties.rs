//! Random programs: the axioms against the machine, and the models against one another.

use cohesim_models::{Limits, Model, Test};
use itertools::Itertools;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::{machine, placed};

/// A piece of a thread. `#` stands for a label of its own.
fn piece(loops: bool) -> impl Strategy<Value = String> {
    let mut forms = vec![
        "ld.weak R, X",
        "ld.relaxed.S R, X",
        "ld.acquire.S R, X",
        "ld.relaxed.S R, X",
        "st.weak X, V",
        "st.relaxed.S X, V",
        "st.release.S X, V",
        "st.relaxed.S X, R",
        "atom.acq_rel.S.exch R, X, V",
        "atom.relaxed.S.cas R, X, 0, V",
        "red.release.S.add X, V",
        "fence.sc.S",
        "fence.acq_rel.S",
        "bne R, 0, #; st.weak X, V; #:",
        "add R, R, V",
        "red.relaxed.S.sub.u32 X, V",
        "atom.relaxed.S.min.s32 R, X, -V",
        "setp.lt.u32 p, R, V; @p st.relaxed.S X, -V",
        "setp.eq.s32 p, R, 0; @!p ld.relaxed.S.s32 R, X",
        "setp.gt.s32 p, R, 0; selp.u32 R, -1, V, p",
        "bar.cta.sync V",
        "bar.cta.arrive V",
    ];
    if loops {
        forms.extend([
            "#:; ld.acquire.S R, X; beq R, 0, #",
            "#:; atom.acquire.S.exch R, X, 1; beq R, 1, #",
            "#:; atom.relaxed.S.cas R, X, 0, V; bne R, 0, #",
        ]);
    }
    (
        select(forms),
        select(&["x", "y"]),
        select(&["r0", "r1"]),
        select(&["1", "2"]),
        select(&["cta", "cluster", "gpu", "sys"]),
    )
        .prop_map(|(form, x, r, v, s)| {
            form.replace('X', x)
                .replace('R', r)
                .replace('V', v)
                .replace('S', s)
        })
}

/// Each thread's pieces, and the number of CTAs.
type Pieces = (Vec<Vec<String>>, usize);

fn pieces(loops: bool) -> impl Strategy<Value = Pieces> {
    let thread = |length| prop::collection::vec(piece(loops), 1..=length);
    let threads = prop_oneof![
        prop::collection::vec(thread(4), 2),
        prop::collection::vec(thread(2), 3)
    ];
    (threads, 1..=3_usize)
}

fn assemble((threads, ctas): &Pieces, rewrite: fn(&str) -> String) -> Test {
    let label = |(at, piece): (usize, &String)| rewrite(piece).replace('#', &format!("L{at}"));
    let code = threads
        .iter()
        .map(|pieces| pieces.iter().enumerate().map(label).join(";"))
        .collect_vec();
    let shown = (0..code.len())
        .map(|thread| format!("{thread}:r0; {thread}:r1; "))
        .join("");
    let claim = format!(r"locations [{shown}] exists (x=1 /\ not (y=2 \/ y!=0:r0) \/ true)");
    placed(
        &code.iter().map(String::as_str).collect_vec(),
        |thread| thread % ctas,
        &claim,
    )
}

fn program(loops: bool) -> impl Strategy<Value = Test> {
    pieces(loops).prop_map(|pieces| assemble(&pieces, str::to_owned))
}

/// Turns a spin into two attempts, after which the thread hangs.
fn written_out(piece: &str) -> String {
    match piece.split(';').collect_vec()[..] {
        ["#:", attempt, retry] => {
            format!("{attempt}; {retry}a; goto #; #a:; {attempt}; #b:; {retry}b; #:")
        }
        _ => piece.to_owned(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn sc_and_tso_equal_the_machine(test in program(true)) {
        for (model, buffered) in [(Model::Sc, false), (Model::Tso, true)] {
            let judgement = model.judge(&test, Limits::default());
            let (outcomes, _) = machine::run(&test, buffered);
            match judgement.incomplete {
                None => prop_assert_eq!(judgement.outcomes, outcomes, "under {}:\n{}", model, test),
                Some(_) => prop_assert!(judgement.outcomes.is_subset(&outcomes), "under {}:\n{}", model, test),
            }
        }
    }

    #[test]
    fn barriers_hang_when_the_machine_deadlocks(test in program(false)) {
        prop_assert_eq!(Model::Tso.terminates(&test, Limits::default()), Ok(!machine::run(&test, true).1), "{}", test);
    }

    #[test]
    fn each_model_allows_what_the_stronger_one_does(test in program(false)) {
        let [sc, tso, ptx] = [Model::Sc, Model::Tso, Model::Ptx].map(|model| model.allowed(&test, Limits::default()).unwrap());
        prop_assert!(sc.is_subset(&tso) && tso.is_subset(&ptx), "{}", test);
        for outcome in ptx.iter().take(12) {
            prop_assert_eq!(Model::Sc.allows(&test, outcome, Limits::default()), Ok(sc.contains(outcome)));
        }
    }

    #[test]
    fn leaving_out_idle_rounds_loses_no_ptx_outcome(pieces in pieces(true)) {
        let test = assemble(&pieces, str::to_owned);
        let mut limits = Limits::default();
        (limits.steps, limits.unroll) = (200_000, 1);
        if let Ok(outcomes) = Model::Ptx.allowed(&test, limits) {
            let unreduced = Model::Ptx.judge(&assemble(&pieces, written_out), limits);
            prop_assert!(unreduced.outcomes.is_subset(&outcomes), "{}", test);
            prop_assert!(unreduced.incomplete.is_some() || unreduced.outcomes == outcomes, "{}", test);
        }
    }

    #[test]
    fn a_written_test_reads_back(test in program(true)) {
        prop_assert_eq!(Test::parse(&test.to_string()), Ok(test));
    }

    #[test]
    fn damaged_files_never_panic(test in program(true), at in any::<prop::sample::Index>(), cut in 0..12_usize, noise in select(&["", "(*", "\"", "|", ";", "}", "é", "[", ":", ",", "(", "\n", "99999999999999999999"])) {
        let mut text = test.to_string();
        let at = at.index(text.len());
        text.replace_range(at..(at + cut).min(text.len()), noise);
        if let Ok(damaged) = Test::parse(&text) {
            prop_assert_eq!(Test::parse(&damaged.to_string()).map(|again| again.threads), Ok(damaged.threads));
        }
    }
}
