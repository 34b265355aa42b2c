//! Random programs on protocols.

use cohesim_checker::{
    Kind, Schedule, Stress, StressReport, Trial, Verdict, assert_keeps_promise, litmus, stress,
};
use cohesim_models::{Limits, Model, Test, TestFile};
use cohesim_protocols::Protocol;

use crate::litmus::ACQUIRE_KEEPS_THE_L1;
use crate::{edited, options};

fn run(protocol: &Protocol, programs: u64, threads: usize) -> StressReport {
    let (mut settings, mut options) = (Stress::default(), options());
    (settings.programs, options.threads) = (programs, threads);
    stress(protocol, settings, &options)
}

#[test]
fn sound_protocols_pass_alike_on_any_number_of_threads() {
    for name in ["mesi-tso", "software", "halcone"] {
        let protocol = Protocol::load(name).unwrap();
        let [one, two] = [1, 2].map(|threads| run(&protocol, 40, threads));
        assert_eq!((one.verdict, one.runs), (Verdict::Holds, 2000), "{one}");
        assert_eq!(one.steps, two.steps);
    }
}

#[test]
fn an_order_of_writes_explains_only_the_outcomes_that_it_leads_to() {
    let test = TestFile::find("CoWW".as_ref())[0].read().unwrap();
    let allowed = Model::Sc.allowed(&test, Limits::default()).unwrap();
    let explains = |order: &[_]| {
        let outcome = allowed.first().unwrap();
        Model::Sc.allows_in_order(&test, outcome, order, Limits::default())
    };
    assert!(explains(&[(0, 0), (0, 1)]));
    assert!(!explains(&[(0, 1), (0, 0)]) && !explains(&[(0, 0)]));
}

#[test]
#[ignore = "slow"]
fn the_default_programs_are_all_judged() {
    for name in ["msi", "software"] {
        let report = run(&Protocol::load(name).unwrap(), 1000, 2);
        assert_eq!(report.verdict, Verdict::Holds, "{report}");
    }
}

#[test]
fn a_failure_shrinks_to_a_small_file_that_the_search_fails_too() {
    let deaf = ("S on Inv(who) { send InvAck to who;", "S on Inv(who) {");
    for (mutant, kind, most) in [
        (
            edited("software", &[ACQUIRE_KEEPS_THE_L1]),
            Kind::Consistency,
            6,
        ),
        (edited("msi", &[deaf]), Kind::Deadlock, 2),
    ] {
        let report = run(&mutant, 1000, 1);
        assert_eq!(report.violation.unwrap().kind, kind);
        let shrunk = report.shrunk.unwrap();
        let test = Test::parse(&shrunk.test.to_string()).unwrap();
        assert!(
            test.threads.iter().flat_map(|it| &it.code).count() <= most,
            "{test}"
        );
        let mut trial = Trial::default();
        trial.bounds = shrunk.bounds.unwrap();
        assert_eq!(
            litmus(&mutant, &[test], trial, &options())[0].violations[0].kind,
            kind
        );
    }
}

#[test]
fn an_acquire_that_does_nothing_at_gpu_scope_is_found() {
    let idle = (
        "f.scope == gpu && f.acquires { acquire(f) }",
        "f.scope == gpu && f.acquires { complete f }",
    );
    let report = run(&edited("software", &[idle]), 1000, 2);
    assert_eq!(report.violation.unwrap().kind, Kind::Consistency);
}

#[test]
#[should_panic(expected = "could be judged: a run fails the filter")]
fn the_assertion_panics_if_no_run_has_an_outcome() {
    let test = Test::parse("PTX none\n{ }\nP0; st.weak x, 1; filter (x=2) exists (x=1)").unwrap();
    assert_keeps_promise(&Protocol::load("msi").unwrap(), &test, Schedule::new(0));
}

#[test]
#[should_panic(expected = "sc forbids the outcome 0:r0=0; 1:r0=0;")]
fn the_assertion_panics_with_the_forbidden_outcome() {
    let boastful = edited("mesi-tso", &[("promises tso", "promises sc")]);
    let test = TestFile::find("SB".as_ref())[0].read().unwrap();
    assert_keeps_promise(&boastful, &test, Schedule::new(0));
}
