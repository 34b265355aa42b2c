//! Each axiom, with an outcome that it alone forbids.

use cohesim_models::{Limits, Model, Test};

use crate::{built_in, ptx};

fn reason(model: Model, test: &Test) -> String {
    let explanation = model.explain(test, Limits::default()).unwrap().remove(0);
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

#[test]
fn only_forbidden_outcomes_are_explained() {
    let test = built_in("SB");
    assert_eq!(Model::Tso.explain(&test, Limits::default()), Ok(Vec::new()));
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
    let svg = Model::Sc.explain(&test, Limits::default()).unwrap()[0].to_svg();
    assert!(svg.contains("W &lt;b&gt;&amp;=1") && !svg.contains("<b>"));
}
