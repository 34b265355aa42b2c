//! The suite in `specs/litmus/` says what it is meant to.

use cohesim_models::{Limits, Model, Test, TestFile, Verdict};

use crate::{built_in, ptx, verdict};

fn those(wanted: impl Fn(&Test) -> bool) -> String {
    let names = cohesim_specs::LITMUS
        .iter()
        .map(|(name, _)| name)
        .filter(|name| wanted(&built_in(name)));
    let mut names: Vec<_> = names.collect();
    names.sort_unstable();
    names.join(" ")
}

#[test]
fn every_claim_holds_under_ptx_and_the_weak_ones_tell_the_models_apart() {
    let fails = |model| those(|test| verdict(model, test) != Verdict::Holds);
    assert_eq!(fails(Model::Ptx), "");
    assert_eq!(fails(Model::Tso), "LB MP MP+narrow-scope SB+exch");
    assert_eq!(fails(Model::Sc), "LB MP MP+narrow-scope R SB SB+exch");
}

#[test]
fn every_test_is_named_as_its_file_and_ends() {
    for (name, _) in cohesim_specs::LITMUS.iter() {
        let test = built_in(name);
        assert_eq!(test.name, name);
        assert_eq!(Model::Ptx.terminates(&test, Limits::default()), Ok(true));
    }
}

#[test]
fn the_race_free_tests_are_known() {
    let synchronised = |test: &Test| test.is_well_synchronised(Limits::default()).unwrap();
    assert_eq!(
        those(synchronised),
        "2+2W+fences-gpu Atomicity-gpu Atomicity-sys Barrier CoRR CoWR CoWR+sector CoWW IRIW+fences-gpu ISA2+cta-gpu ISA2+gpu-sys \
         MP+neighbour-store MP+rel-acq-cta MP+rel-acq-gpu MP+rel-acq-sys S+rel-acq-sys TryLock WRC+rel-acq-gpu"
    );
    assert_eq!(
        those(|test| test.is_race_free(Limits::default()).unwrap() && !synchronised(test)),
        "LB R"
    );
}

#[test]
fn the_variants_are_found_by_name_and_bind_ptx_and_drf() {
    let mut racy = Vec::new();
    for file in TestFile::find("variants".as_ref()) {
        let test = file.read().unwrap();
        assert_eq!(TestFile::find(test.name.as_ref()), [file]);
        assert_eq!(verdict(Model::Ptx, &test), Verdict::Holds, "{}", test.name);
        assert_eq!(Model::Ptx.terminates(&test, Limits::default()), Ok(true));
        if !test.is_well_synchronised(Limits::default()).unwrap() {
            racy.push(test.name);
        }
    }
    let patterns = racy.iter().filter_map(|name| name.split('.').next());
    assert_eq!(
        patterns.collect::<std::collections::BTreeSet<_>>(),
        ["CoRR-fill", "IRIW", "SB-drain"].into()
    );
}

#[test]
fn a_race_in_a_failed_round_of_a_spin_is_found() {
    let writer = "st.relaxed.gpu flag, 1; M:; ld.relaxed.gpu r0, done; beq r0, 0, M; st.weak x, 1";
    let spinner = |body| {
        format!(
            "L:; ld.relaxed.gpu r0, flag; bne r0, 0, E; {body}; goto L; E:; st.relaxed.gpu done, 1"
        )
    };
    for (body, race_free) in [("ld.weak r1, x", false), ("ld.weak r1, y", true)] {
        assert_eq!(
            ptx(&[writer, &spinner(body)], "exists 0=0").is_race_free(Limits::default()),
            Ok(race_free)
        );
    }
}
