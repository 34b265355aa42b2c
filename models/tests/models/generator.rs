//! Tests from cycles.

use cohesim_models::{Generator, Model, Test, Verdict};

use crate::verdict;

fn weakest_to_forbid(cycle: &str) -> Model {
    let test = Generator::default().test(cycle).unwrap();
    *Model::ALL
        .iter()
        .rfind(|&&model| verdict(model, &test) == Verdict::Fails)
        .unwrap()
}

#[test]
fn known_cycles() {
    for (cycle, model) in [
        ("PodWR Fre PodWR Fre", Model::Sc),
        ("Rfi PodRR Fre Rfi PodRR Fre", Model::Sc),
        ("FencedWR Fre FencedWR Fre", Model::Ptx),
        ("FencedWR.sc.cta Fre FencedWR.sc.cta Fre", Model::Tso),
        ("FencedWR.acq_rel Fre FencedWR.acq_rel Fre", Model::Sc),
        ("PodWW Rfe PodRR Fre", Model::Tso),
        ("PodWW release Rfe acquire PodRR Fre", Model::Ptx),
        ("PodWW release Rfe.sys acquire PodRR Fre.sys", Model::Tso),
        ("PodWW release Rfe Rmw Rfe acquire PodRR Fre", Model::Ptx),
        (
            "weak PodWW release.cta Rfe.cta acquire.cta PodRW release Rfe acquire PodRR weak Fre",
            Model::Ptx,
        ),
        (
            "weak PodWW release.cta Rfe acquire.cta PodRW release Rfe acquire PodRR weak Fre",
            Model::Tso,
        ),
        ("DatadRW Rfe CtrldRW Rfe", Model::Ptx),
        ("DatadRW Rfe PodRW Rfe", Model::Tso),
        ("Rfe PosRR Fre", Model::Ptx),
        ("PodWW Coe PodWW Coe", Model::Tso),
    ] {
        assert_eq!(weakest_to_forbid(cycle), model, "{cycle}");
    }
}

#[test]
fn sc_forbids_every_generated_test_by_an_axiom() {
    let lists = [
        "Rfe Fre Coe Rfi PodWW PodWR PodRW PodRR PosRR PosWR DatadRW Rmw",
        "Rfe Fre Fri Coi PosWW PosWR PodRR FencedRW",
    ];
    let tests = lists
        .map(|edges| Generator::default().tests(edges, 5).unwrap())
        .concat();
    assert!(tests.len() > 50, "{}", tests.len());
    for test in tests {
        assert_eq!(verdict(Model::Sc, &test), Verdict::Fails, "{test}");
        assert!(
            !Model::Sc
                .explain(&test, Default::default())
                .found
                .is_empty(),
            "{test}"
        );
        assert_eq!(Test::parse(&test.to_string()), Ok(test));
    }
}

#[test]
fn there_are_six_shapes_of_two_threads() {
    assert_eq!(
        Generator::default()
            .tests("Rfe Fre Coe PodWW PodWR PodRW PodRR", 4)
            .unwrap()
            .len(),
        6
    );
}

#[test]
fn two_edges_give_way_only_to_one_that_was_given() {
    for (edges, other, name) in [
        ("Rfe Fre PosWW", "Coe", "Rfe+Fre+PosWW"),
        (
            "PosWR PodRR Fre",
            "PodWR",
            "PosWR+PodRR+Fre+PosWR+PodRR+Fre",
        ),
    ] {
        let has = |edges: &str| {
            let tests = Generator::default().tests(edges, 6).unwrap();
            tests.iter().any(|test| test.name == name)
        };
        assert!(has(edges) && !has(&format!("{edges} {other}")), "{name}");
    }
}

#[test]
fn a_bad_edge_is_refused_in_a_list_too() {
    let tests = Generator::default().tests("Rfe Fre PodRR PodWW acquire", 4);
    assert!(tests.unwrap_err().to_string().contains("reads acquire"));
}

#[test]
fn long_cycles_get_different_names_that_can_be_read_back() {
    let [first, second] = ["PodWR", "FencedWR"].map(|last| {
        let cycle = "FencedWR.acq_rel.gpu relaxed.gpu Fre relaxed.gpu ".repeat(6) + last + " Fre";
        Test::parse(&Generator::default().test(&cycle).unwrap().to_string()).unwrap()
    });
    assert_ne!(first.name, second.name);
}

#[test]
fn bad_cycles_are_refused() {
    for (cycle, cause) in [
        ("", "no edges"),
        ("PodWR Fr", "`Fr` is not an edge"),
        ("PodWR Rfe PodRR Fre", "cannot follow"),
        ("Rfe PodRR Fre", "changes location"),
        ("PodWR Fre.sys PodWR Fre", "never comes back"),
        ("PodWR release Fre PodWR Fre", "reads acquire"),
        ("PodWW Coe Coe PodWW Coe", "three writes"),
    ] {
        let message = Generator::default().test(cycle).unwrap_err().to_string();
        assert!(message.contains(cause), "{cycle}: {message}");
    }
}
