//! Broken protocols that the checker must catch. `NAME.toml` holds edits of the built-in `NAME`.

use std::path::Path;

use cohesim_checker::{Options, Verdict, check};
use cohesim_protocols::{Protocol, Source};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mutants {
    mutant: Vec<Mutant>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Mutant {
    name: String,
    /// Each replaces every occurrence of a text.
    edits: Vec<[String; 2]>,
    /// A `verify` line to use in place of the protocol's own.
    verify: Option<String>,
    kind: String,
    /// What the reader of the trace must be told.
    shows: Vec<String>,
    /// The length of a shortest trace.
    steps: Option<usize>,
}

fn judge(protocol: &str, mutant: &Mutant) -> Result<(), String> {
    let mut text = Source::open(protocol).unwrap().standalone();
    for [old, new] in &mutant.edits {
        if !text.contains(old) {
            return Err(format!("the protocol has no `{old}`"));
        }
        text = text.replace(old, new);
    }
    if let Some(shape) = &mutant.verify {
        text = format!("{}\nverify {shape}", text.replace("\nverify ", "\n// "));
    }
    let mut options = Options::default();
    options.cache = None;
    let report = check(
        &Protocol::parse(&text).map_err(|error| error.to_string())?,
        &options,
    )
    .unwrap();
    let shown = report.to_string();
    let caught = report.violation.is_some_and(|violation| {
        violation.kind.to_string() == mutant.kind
            && mutant
                .steps
                .is_none_or(|steps| steps == violation.steps.len())
    });
    let is_explained = mutant.shows.iter().all(|part| shown.contains(part));
    if report.verdict == Verdict::Violated && !report.certified && caught && is_explained {
        Ok(())
    } else {
        Err(shown)
    }
}

/// `MUTANTS=msi` runs one file's.
#[test]
fn every_mutant_is_caught() {
    let (mut judged, mut missed) = (0, Vec::new());
    for entry in Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/mutants")
        .read_dir()
        .unwrap()
    {
        let path = entry.unwrap().path();
        let protocol = path.file_stem().unwrap().to_str().unwrap();
        if path.extension().unwrap() != "toml"
            || std::env::var("MUTANTS").is_ok_and(|only| only != protocol)
        {
            continue;
        }
        for mutant in toml::from_str::<Mutants>(&std::fs::read_to_string(&path).unwrap())
            .unwrap()
            .mutant
        {
            judged += 1;
            missed.extend(
                judge(protocol, &mutant)
                    .err()
                    .map(|shown| format!("{protocol}: {}\n{shown}", mutant.name)),
            );
        }
    }
    assert!(judged > 0 && missed.is_empty(), "{}", missed.join("\n"));
}
