//! The published results of herd7 and Dartagnan, read from `litmus/` under `COHESIM_CORPORA`.

use std::collections::BTreeSet;
use std::path::Path;

use cohesim_models::{Limits, Model, Test};

/// Holds `answer` to the third column of every row of a table.
fn agrees_with(folder: &str, table: &str, rows: usize, answer: impl Fn(&Test, Model) -> String) {
    let corpora = std::env::var_os("COHESIM_CORPORA").expect("COHESIM_CORPORA names the corpora");
    let folder = Path::new(&corpora).join("litmus").join(folder);
    let table = std::fs::read_to_string(folder.join(table)).expect("the published tables");
    let mut wrong = Vec::new();
    for row in table.lines().skip(1) {
        let [file, model, expected, ..] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("short row: {row}")
        };
        let test = Test::parse(&std::fs::read_to_string(folder.join(file)).unwrap())
            .unwrap_or_else(|error| panic!("{file}: {error}"));
        assert_eq!(Test::parse(&test.to_string()).as_ref(), Ok(&test), "{file}");
        let found = answer(&test, model.parse().unwrap());
        if found.split(" | ").collect::<BTreeSet<_>>() != expected.split(" | ").collect() {
            wrong.push(format!(
                "{file} under {model}: expected {expected}, found {found}"
            ));
        }
    }
    assert_eq!(table.lines().count() - 1, rows);
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn verdict(test: &Test, model: Model) -> String {
    let judgement = model.judge(test, Limits::default());
    judgement
        .incomplete
        .map_or(judgement.verdict.to_string(), |limit| limit.to_string())
}

#[test]
#[ignore = "reads the public corpora"]
fn x86_verdicts() {
    agrees_with("x86", "expected.tsv", 560, verdict);
}

#[test]
#[ignore = "reads the public corpora"]
fn x86_verdicts_on_cores() {
    agrees_with("x86", "expected.tsv", 560, |test, model| match model {
        Model::Tso => verdict(&test.on_cores(|_| true), Model::Ptx),
        _ => verdict(test, model),
    });
}

#[test]
#[ignore = "reads the public corpora"]
fn x86_states() {
    agrees_with("x86", "states.tsv", 560, |test, model| {
        let outcomes = model.allowed(test, Limits::default()).unwrap();
        outcomes
            .iter()
            .map(|outcome| test.spell(outcome))
            .collect::<Vec<_>>()
            .join(" | ")
    });
}

#[test]
#[ignore = "reads the public corpora"]
fn ptx_verdicts() {
    agrees_with("ptx", "expected.tsv", 101, verdict);
}

#[test]
#[ignore = "reads the public corpora"]
fn ptx_termination() {
    agrees_with(
        "ptx-liveness",
        "expected.tsv",
        43,
        |test, model| match model.terminates(test, Limits::default()) {
            Ok(true) => "yes".to_owned(),
            Ok(false) => "no".to_owned(),
            Err(limit) => limit.to_string(),
        },
    );
}
