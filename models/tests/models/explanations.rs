//! Each axiom, with an outcome that it alone forbids.

use cohesim_models::{Explanations, Incomplete, Limits, Model, Test};

use crate::{built_in, ptx};

fn reason(model: Model, test: &Test) -> String {
    let explanation = model.explain(test, Limits::default()).found.remove(0);
    let cycle = &explanation.cycle;
    assert!((0..cycle.len()).all(|at| cycle[at].to == cycle[(at + 1) % cycle.len()].from));
    format!(
        "{}: {}",
        explanation.axiom,
        cycle
            .iter()
            .map(|edge| edge.relation)
            .collect::<Vec<_>>()
            .join(" ")
    )
}

#[test]
fn axioms_and_cycles() {
    for (model, name, expected) in [
        (Model::Sc, "SB", "Sequential consistency: po fr po fr"),
        (Model::Tso, "MP", "Global order: ppo rfe ppo fr"),
        (Model::Tso, "CoRR", "SC per location: rf po-loc fr"),
        (Model::Sc, "Atomicity-gpu", "Atomicity: fr co rmw^-1"),
        (Model::Ptx, "Atomicity-sys", "Atomicity: fr co rmw^-1"),
        (Model::Ptx, "MP+rel-acq-gpu", "Causality: po sw po fr"),
        (Model::Ptx, "WRC+cta-gpu", "Causality: obs po sw po fr"),
        (Model::Ptx, "SB+fences-gpu", "Causality: po sc po fr"),
        (Model::Ptx, "Barrier", "Causality: po bar po fr"),
        (Model::Ptx, "S+rel-acq-sys", "Coherence: po sw po co"),
        (Model::Ptx, "CoWW", "SC per location: po-loc co"),
    ] {
        assert_eq!(
            reason(model, &built_in(name)),
            expected,
            "{name} under {model}"
        );
    }
    let thin_air = ptx(
        &[
            "ld.weak r0, x; st.weak y, r0",
            "ld.weak r0, y; st.weak x, r0",
        ],
        "exists 0:r0=42",
    );
    assert_eq!(reason(Model::Ptx, &thin_air), "No thin air: dep rf dep rf");
}

/// Message passing, after some more code in each thread.
fn busy_mp(more: &str, claim: &str) -> Test {
    let writer = format!("{more}; st.weak x, 1; st.release.gpu y, 1");
    let reader = format!("{more}; ld.acquire.gpu r0, y; ld.weak r1, x");
    ptx(&[&writer, &reader], claim)
}

const COUNT: &str = "red.relaxed.gpu.add n, 1; red.relaxed.gpu.add n, 1";

#[test]
fn accesses_beside_the_point_take_no_blame() {
    let read_back = "st.weak a, 1; ld.weak r2, a; st.weak a, 2; ld.weak r3, a";
    for more in [read_back, &format!("{COUNT}; {COUNT}")] {
        let test = busy_mp(more, r"exists (1:r0=1 /\ 1:r1=0)");
        assert_eq!(reason(Model::Ptx, &test), "Causality: po sw po fr");
        assert_eq!(
            Model::Ptx.explain(&test, Limits::default()).incomplete,
            None
        );
    }
}

#[test]
fn each_outcome_gets_its_own_axiom_until_the_steps_run_out() {
    let test = busy_mp(
        COUNT,
        r"exists (1:r1=0 /\ (1:r0=1 /\ n=4 \/ 1:r0=0 /\ n=3))",
    );
    let mut limits = Limits::default();
    let explain = |limits| {
        let all = Model::Ptx.explain(&test, limits);
        let axioms: Vec<_> = all.found.iter().map(|it| it.axiom).collect();
        (axioms, all.incomplete)
    };
    assert_eq!(explain(limits), (vec!["Atomicity", "Causality"], None));
    limits.steps = 20_000;
    assert_eq!(
        explain(limits),
        (
            vec!["Atomicity", "Causality"],
            Some(Incomplete::Steps(20_000))
        )
    );
}

#[test]
fn only_forbidden_outcomes_are_explained() {
    let test = built_in("SB");
    assert_eq!(
        Model::Tso.explain(&test, Limits::default()),
        Explanations::default()
    );
    let outcomes = Model::Tso.allowed(&test, Limits::default()).unwrap();
    let explained: Vec<_> = outcomes
        .iter()
        .filter_map(|outcome| {
            Model::Sc
                .explain_outcome(&test, outcome, Limits::default())
                .unwrap()
        })
        .collect();
    assert_eq!(explained.len(), 1);
    assert_eq!(explained[0].outcome, "0:r0=0; 1:r0=0;");
}

#[test]
fn names_stay_text_in_the_picture() {
    let mut test = built_in("SB");
    test.locations[0].name = "<b>&".to_owned();
    let svg = Model::Sc.explain(&test, Limits::default()).found[0].to_svg();
    assert!(svg.contains("W &lt;b&gt;&amp;=1") && !svg.contains("<b>"));
}
