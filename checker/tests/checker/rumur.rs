//! Rumur, on the Murphi export, must give the native engine's verdict and count.

use std::process::Command;

use cohesim_checker::{Options, check, to_murphi};
use cohesim_protocols::{Protocol, Source};
use rayon::prelude::*;

use crate::{edited, options, shape};

/// What Rumur's verifier prints, and whether it found nothing.
fn verify(model: &str, flags: &[&str]) -> (String, bool) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("model.m"), model).unwrap();
    let run = |command: &mut Command| {
        let output = command.current_dir(&folder).output();
        output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"))
    };
    let rumur = ["--threads", "1", "--output", "model.c", "model.m"];
    let generated = run(Command::new("rumur").args(flags).args(rumur));
    assert!(
        generated.status.success(),
        "{}",
        String::from_utf8_lossy(&generated.stderr)
    );
    let compiled = run(Command::new("cc")
        .args(cfg!(target_arch = "x86_64").then_some("-mcx16"))
        .args([
            "-std=c11",
            "-O0",
            "-w",
            "model.c",
            "-o",
            "model",
            "-lpthread",
        ]));
    assert!(
        compiled.status.success(),
        "{}",
        String::from_utf8_lossy(&compiled.stderr)
    );
    let output = run(&mut Command::new(folder.path().join("model")));
    (
        String::from_utf8_lossy(&output.stdout).into_owned(),
        output.status.success(),
    )
}

fn safety_on(line: &str) -> Options {
    let mut options = options();
    options.shape = Some(shape(line));
    options.only_safety = true;
    options.symmetry = false;
    options.partial_order = false;
    options.zones = false;
    options
}

/// Asserts that both count the same states, or find the same kind of failure.
fn agree(protocol: &Protocol, options: &Options, flags: &[&str]) {
    let report = check(protocol, options).unwrap();
    let (output, passed) = verify(&to_murphi(protocol, options).unwrap(), flags);
    let expected = match &report.violation {
        Some(violation) => format!("{}: ", violation.kind),
        None => format!("\t{} states,", report.states),
    };
    let summary: Vec<&str> = output
        .lines()
        .filter(|line| line.starts_with('\t'))
        .collect();
    assert!(
        passed == report.violation.is_none() && output.contains(&expected),
        "{report}\nRumur: {summary:#?}"
    );
}

/// Set while [`every_construct_agrees`] runs the tests of features again.
const ASKED: &str = "COHESIM_TEST_WITH_RUMUR";

pub fn agree_if_asked(protocol: &Protocol, line: &str) {
    if std::env::var_os(ASKED).is_some() {
        agree(protocol, &safety_on(line), &[]);
    }
}

fn built_in() -> Vec<Protocol> {
    Source::built_in()
        .map(|name| Protocol::load(name).unwrap())
        .collect()
}

#[test]
fn every_handler_is_in_the_model() {
    for protocol in built_in() {
        let model = to_murphi(&protocol, &options()).unwrap();
        let machines = 0..protocol.machines.len();
        for (machine, trigger) in itertools::iproduct!(machines, protocol.triggers()) {
            for rule in protocol.rules_for(machine, trigger) {
                let heading = &protocol.handlers[rule.handler].heading;
                assert!(model.contains(heading), "{}: {heading}", protocol.name);
            }
        }
    }
}

#[test]
#[ignore = "needs rumur and cc"]
fn the_library_agrees() {
    built_in().par_iter().for_each(|protocol| {
        // The first shape that an unoptimised verifier finishes in seconds.
        let shapes = [
            ("gpus 2", 2),
            ("gpus 2", 1),
            ("cus 2", 1),
            ("gpus 1", 2),
            ("gpus 1", 1),
        ];
        let mut candidates = shapes.into_iter().map(|(line, time_bound)| {
            let mut options = safety_on(line);
            options.time_bound = Some(time_bound);
            options
        });
        let is_small = |options: &Options| check(protocol, options).unwrap().states < 20_000;
        agree(
            protocol,
            &candidates.find(is_small).expect(&protocol.name),
            &[],
        );
    });
}

#[test]
#[ignore = "needs rumur and cc"]
fn shapes_and_finite_buffers_agree() {
    let cases = [
        ("msi", "warps 2, lines 2, words 2, banks 2"),
        ("spandex", "cores 1, warps 2"),
        ("spandex", "cores 1, lines 2, ways 1"),
        ("msi", "gpus 2, queue 1"),
        ("msi", "gpus 2, queue 2"),
        ("mesi", "warps 2, lines 2, ways 1, mshrs 1"),
        ("halcone", "gpus 1"),
    ];
    cases.par_iter().for_each(|&(name, line)| {
        agree(
            &Protocol::load(name).unwrap(),
            &safety_on(line),
            &["--deadlock-detection", "off"],
        );
    });
}

#[test]
#[ignore = "needs rumur and cc"]
fn every_construct_agrees() {
    let mut tests = Command::new(std::env::current_exe().unwrap());
    let output = tests.arg("features::").env(ASKED, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success() && text.contains("features::"),
        "{text}"
    );
}

#[test]
#[ignore = "needs rumur and cc"]
fn mutants_agree() {
    let mutants = [
        (
            "msi",
            "IS_D on Inv { stall }",
            "IS_D on Inv(who) { send InvAck to who }",
        ),
        ("msi", "forward fifo per line", "forward unordered"),
        ("msi", "memory = d; goto S(sharers)", "goto S(sharers)"),
        ("msi", "memory = d; send PutAck to sender;", "memory = d;"),
        ("lease", "max(until + 1, t)", "max(until, t)"),
        ("lease", "on launch { each Valid { goto Invalid } }", ""),
        ("lease", "cts = max(cts, t); complete w", "complete w"),
    ];
    mutants.par_iter().for_each(|&(name, old, new)| {
        let (protocol, options) = (edited(name, &[(old, new)]), safety_on("gpus 2"));
        assert!(
            check(&protocol, &options).unwrap().violation.is_some(),
            "{old}"
        );
        agree(&protocol, &options, &["--deadlock-detection", "off"]);
    });
}

#[test]
#[ignore = "needs rumur and cc"]
fn names_and_texts_stay_apart_from_murphi() {
    let protocol =
        Protocol::parse(include_str!("awkward.coh")).unwrap_or_else(|error| panic!("{error}"));
    agree(&protocol, &safety_on("warps 2, lines 2"), &[]);
    agree(&protocol, &safety_on("gpus 2"), &[]);
}
