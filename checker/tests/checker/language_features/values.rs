//! `verify … with`: checks at other values than the protocol's own.

use cohesim_checker::{Checkpoint, Kind, Options, Scale, Verdict, certify, check, check_at_scale};
use cohesim_protocols::{Protocol, Source};

use super::{UNCACHED, assert_shows};
use crate::{check_on, options};

const ENOUGH: &str = "verify gpus 2, words 2 with most = 1\nverify warps 2, lines 2 with most = 1";

/// A home that runs a statement once more than `most` caches have asked.
fn crowded(lines: &str, statement: &str) -> Source {
    let home = format!(
        "var callers: set\n Ready on Ask(o) {{ callers += sender
         if size(callers) > most {{ {statement} }}\n"
    );
    let text = UNCACHED.replace("Ready on Ask(o) {", &home);
    let text = text.lines().filter(|it| !it.starts_with("verify"));
    let text = Vec::from_iter(text.chain(["param most = 16", lines])).join("\n");
    Source::from_text("crowded.coh", &text).unwrap()
}

fn at(source: &Source, most: i64) -> Protocol {
    let compiled = source.compile(&[("most".to_owned(), most)]);
    compiled.unwrap_or_else(|it| panic!("{it}")).protocol
}

fn safety() -> Options {
    let mut options = options();
    options.only_safety = true;
    options
}

#[test]
fn a_failure_at_small_values_names_them_and_is_kept_against_them() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), safety());
    options.cache = Some(folder.path().to_owned());
    let broken = at(&crowded(ENOUGH, "assert false"), 16);
    let report = check(&broken, &options).unwrap();
    assert_shows(report, Kind::Assertion, &["(with most = 1)"]);
    let refusal = certify(&broken, &options).unwrap_err().to_string();
    assert!(refusal.contains("recorded"), "{refusal}");

    assert_eq!(check_on(&broken, "gpus 2", |_| {}).verdict, Verdict::Holds);
    let wider = crowded(&ENOUGH.replace("= 1", "= 2"), "assert false");
    let report = check(&at(&wider, 16), &options).unwrap();
    assert_eq!(report.reason.unwrap(), "only safety was checked");
}

#[test]
fn one_shape_at_two_values_is_two_searches_in_a_checkpoint_too() {
    let lines = "verify gpus 2 with most = 2\nverify gpus 2 with most = 1";
    let (source, folder) = (crowded(lines, "assert false"), tempfile::tempdir().unwrap());
    let mut scale = Scale::default();
    scale.checkpoint = Some(Checkpoint::new(folder.path()));
    let report = check_at_scale(&source, &at(&source, 16), &safety(), scale).unwrap();
    assert_eq!(report.shapes[0].with.as_deref(), Some("most = 2"));
    assert_shows(report, Kind::Assertion, &["(with most = 1)"]);
}

#[test]
fn a_report_says_when_the_own_values_are_not_checked() {
    let checked_at = |lines, most| {
        let report = check(&at(&crowded(lines, "callers = {}"), most), &safety()).unwrap();
        assert!(report.uncovered.is_empty(), "{report}");
        report.checked_at
    };
    let lines = "verify gpus 2 with most = 1";
    assert_eq!(checked_at(lines, 16).as_deref(), Some("most = 1"));
    assert_eq!(checked_at(lines, 1), None);
    assert_eq!(
        checked_at("verify gpus 2 with most = 1\nverify gpus 1", 16),
        None
    );
}

#[test]
#[ignore = "slow"]
fn a_certificate_from_small_values_serves_every_large_one() {
    let (folder, mut options) = (tempfile::tempdir().unwrap(), options());
    options.cache = Some(folder.path().to_owned());
    let source = crowded(ENOUGH, "callers = {}");
    let first = certify(&at(&source, 16), &options).unwrap();
    assert_eq!(first.shapes()[0], "gpus 2, words 2 with most = 1");
    assert!((0..first.protocol().branch_count()).all(|it| first.covers(it)));

    // No search can finish now.
    options
        .interrupted
        .store(true, std::sync::atomic::Ordering::Relaxed);
    assert_eq!(
        certify(&at(&source, 64), &options).unwrap().hash(),
        first.hash()
    );
    let other = crowded(&ENOUGH.replace("= 1", "= 2"), "callers = {}");
    assert!(certify(&at(&other, 16), &options).is_err());
}
