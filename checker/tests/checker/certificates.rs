//! What earns a certificate, and what a check that is cut short says.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cohesim_checker::{
    Certified, CertifyError, Consistency, Engine, Kind, Options, RefutationLog, Report, Timestamps,
    Verdict, advice_to_cover, certify, certify_afresh, check,
};
use cohesim_protocols::{Protocol, Source};

use crate::{check_on, options};

const ENOUGH: &str = "gpus 2, warps 2, lines 2, words 2";

/// No caches at all, so that the largest shape stays small.
fn uncached() -> Protocol {
    Protocol::parse(include_str!("uncached.coh")).unwrap()
}

/// [`uncached`], with more declarations in its home and statements before each answer.
fn uncached_with(members: &str, statements: &str) -> String {
    let answer = format!("{members}\n Ready on Ask(o) {{ {statements}\n");
    include_str!("uncached.coh").replace("Ready on Ask(o) {", &answer)
}

/// A home that does something once more than `most` caches have asked.
fn crowded(most: usize, statement: &str) -> Protocol {
    let counting = format!("callers += sender; if size(callers) > {most} {{ {statement} }}");
    Protocol::parse(&uncached_with("var callers: set", &counting)).unwrap()
}

fn caching_in(folder: &tempfile::TempDir) -> Options {
    let mut options = options();
    options.cache = Some(folder.path().to_owned());
    options
}

fn refusal(protocol: &Protocol, options: &Options) -> Box<Report> {
    match certify(protocol, options) {
        Err(CertifyError::Refused(report)) => report,
        other => panic!("{:?}", other.map(|it| it.to_json())),
    }
}

fn untaken(report: &Report) -> Vec<&str> {
    report.uncovered.iter().map(|it| &*it.handler).collect()
}

#[test]
fn only_a_full_exact_check_of_enough_shapes_certifies() {
    let protocol = uncached();
    assert!(check(&protocol, &options()).unwrap().certified);
    assert!(check_on(&protocol, ENOUGH, |_| {}).certified);
    for (shape, lack) in [
        ("warps 2, lines 2, words 2", "two of `port`"),
        ("gpus 2, lines 2, words 2", "warps 2"),
        ("cus 2, warps 2, words 2", "lines 2"),
        ("cus 2, warps 2, lines 2", "words 2"),
    ] {
        let report = check_on(&protocol, shape, |_| {});
        assert_eq!((report.verdict, report.certified), (Verdict::Holds, false));
        assert!(report.reason.unwrap().contains(lack));
    }
    assert!(!check_on(&protocol, ENOUGH, |options| options.only_safety = true).certified);
    let mut by_stateright = options();
    by_stateright.engine = Engine::Stateright;
    assert!(!check(&protocol, &by_stateright).unwrap().certified);
}

#[test]
fn lines_that_share_a_queue_are_checked_in_one_bank_and_in_two() {
    let protocol =
        Protocol::parse(&include_str!("uncached.coh").replace("unordered", "fifo")).unwrap();
    let banks: Vec<usize> = check(&protocol, &options())
        .unwrap()
        .shapes
        .iter()
        .filter(|run| run.shape.lines == 2)
        .map(|run| run.shape.banks)
        .collect();
    assert_eq!(banks, [1, 1, 2]);
    assert!(!check_on(&protocol, ENOUGH, |_| {}).certified);
}

#[test]
fn each_arm_of_an_if_is_covered_by_itself() {
    let protocol = crowded(1, "callers = {}");
    let on = |shape| check_on(&protocol, shape, |_| {});
    assert_eq!(untaken(&on("gpus 1")), ["if size(callers) > 1"]);
    assert_eq!(untaken(&on("gpus 2")), [""; 0]);
    let always = check_on(&crowded(0, "callers = {}"), "gpus 2", |_| {});
    assert_eq!(untaken(&always), ["else of if size(callers) > 0"]);
}

#[test]
fn the_advice_for_a_branch_is_a_shape_that_takes_it() {
    let protocol = crowded(2, "callers = {}");
    let branch = (protocol.branches()).position(|it| it.heading == "if size(callers) > 2");
    assert_eq!(
        advice_to_cover(&protocol, branch.unwrap()),
        "try `verify gpus 3`"
    );
    assert_eq!(untaken(&check_on(&protocol, "gpus 3", |_| {})), [""; 0]);
}

#[test]
fn a_check_adds_caches_until_it_takes_a_broken_branch() {
    let report = check(&crowded(5, "assert false"), &options()).unwrap();
    let violation = report.violation.unwrap();
    assert_eq!((violation.kind, violation.shape.gpus), (Kind::Assertion, 6));
}

#[test]
fn a_branch_counts_if_only_zones_take_it_and_not_if_none_admits_it() {
    let statements = "if u < t { stall }\n if t + 1 < t + 5 { seen = true }\n u = t";
    let members = "var t: time\n var u: time\n var seen: bool";
    let protocol = Protocol::parse(&uncached_with(members, statements)).unwrap();
    let with_zones = |zones| check_on(&protocol, "gpus 1", |options| options.zones = zones);
    assert_eq!(
        untaken(&with_zones(false)),
        ["if u < t", "if t + 1 < t + 5"]
    );
    assert_eq!(untaken(&with_zones(true)), ["if u < t"]);
}

#[test]
fn a_proof_serves_every_lease_above_one_and_every_period_and_a_test_only_its_own_lease() {
    let with = |promise: &str, lease: u64, period: u64, statements: &str| {
        let tick = format!("var t: time\n on tick every {period} {{ t = t + {lease} }}");
        let text = uncached_with(&tick, statements).replace("promises sc", promise);
        Protocol::parse(&text).unwrap()
    };
    for (promise, is_proved) in [("promises sc", true), ("promises sc tested", false)] {
        let folder = tempfile::tempdir().unwrap();
        let cached = caching_in(&folder);
        let first = certify(&with(promise, 10, 100, ""), &cached).unwrap();
        assert_eq!(first.timestamps(), Timestamps::Unbounded);
        assert_eq!(first.consistency() == Consistency::Proved, is_proved);

        // From here on no search can finish, so only the cache can certify.
        cached.interrupted.store(true, Ordering::Relaxed);
        let is_cached = |lease, period, statements| {
            certify(&with(promise, lease, period, statements), &cached).is_ok()
        };
        assert!(is_cached(10, 7, "// A comment.\n"));
        assert_eq!(is_cached(2, 100, ""), is_proved);
        assert!(!is_cached(1, 100, "") && !is_cached(10, 100, "t = t + 1"));
        let file = folder.path().join(format!("{}.json", first.hash()));
        std::fs::write(file, "{\"format\": 2").unwrap();
        assert!(!is_cached(10, 100, ""));
    }
}

#[test]
fn a_failure_on_any_shape_overrides_the_certificate_and_every_later_check() {
    let folder = tempfile::tempdir().unwrap();
    let text = uncached_with("", "assert size(children) != 7");
    let (protocol, cached) = (Protocol::parse(&text).unwrap(), caching_in(&folder));
    certify(&protocol, &cached).unwrap();
    let failed = check_on(&protocol, "gpus 7", |it| it.cache.clone_from(&cached.cache));
    assert_eq!(failed.verdict, Verdict::Violated);

    let passed = check(&protocol, &cached).unwrap();
    assert_eq!((passed.verdict, passed.certified), (Verdict::Holds, false));
    assert!(passed.reason.unwrap().contains("a check on gpus 7"));
    let with_another_shape = Protocol::parse(&format!("{text}verify {ENOUGH}\n")).unwrap();
    for protocol in [protocol, with_another_shape] {
        let violation = refusal(&protocol, &cached).violation.unwrap();
        assert_eq!((violation.kind, violation.shape.gpus), (Kind::Assertion, 7));
    }
}

#[test]
fn a_failure_overrides_a_shipped_certificate() {
    let folder = tempfile::tempdir().unwrap();
    let (msi, cached) = (Protocol::load("msi").unwrap(), caching_in(&folder));
    RefutationLog::new(&cached).record_run(&msi, Kind::Deadlock, "stuck".to_owned());
    assert_eq!(refusal(&msi, &cached).violation.unwrap().message, "stuck");
}

#[test]
fn a_deadlock_is_recorded_only_with_queues_that_the_file_declares() {
    let twice = uncached_with("", "send Note to sender; send Note to sender")
        .replace("  on Done", "  on Note { }\n  on Done")
        + "message Note on wire\n";
    for (line, is_recorded) in [("", false), ("verify queue 1\n", true)] {
        let folder = tempfile::tempdir().unwrap();
        let protocol = Protocol::parse(&(twice.clone() + line)).unwrap();
        let report = check_on(&protocol, "queue 1", |it| {
            it.cache = caching_in(&folder).cache
        });
        assert_eq!(report.violation.unwrap().kind, Kind::Deadlock);
        assert_eq!(
            folder.path().read_dir().unwrap().next().is_some(),
            is_recorded
        );
    }
}

const SHIP: &str =
    "COHESIM_SHIP=1 cargo test --workspace --test checker derived_again -- --ignored";

#[test]
fn every_built_in_protocol_ships_a_certificate_that_is_not_stale() {
    let is_stale = |name: &&str| Certified::shipped(&Protocol::load(name).unwrap()).is_none();
    let stale = Vec::from_iter(Source::built_in().filter(is_stale));
    assert!(stale.is_empty(), "run `{SHIP}`, for {stale:?}");
    let lines = cohesim_specs::CERTIFICATES.lines();
    assert_eq!(lines.count(), Source::built_in().count(), "run `{SHIP}`");
}

/// With `COHESIM_SHIP` set, this writes the certificates and does not compare them.
#[test]
#[ignore = "checks the whole library"]
fn every_shipped_certificate_is_derived_again() {
    let mut options = Options::default();
    options.cache = None;
    let derive = |name| {
        let certified = certify_afresh(&Protocol::load(name).unwrap(), &options);
        let certified = certified.unwrap_or_else(|refusal| panic!("{refusal}"));
        assert_eq!(certified.consistency(), Consistency::Proved, "{name}");
        certified.to_json()
    };
    let derived = Vec::from_iter(Source::built_in().map(derive));
    if std::env::var_os("COHESIM_SHIP").is_some() {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../specs/certificates.jsonl");
        return std::fs::write(file, derived.join("\n") + "\n").unwrap();
    }
    let shipped = Vec::from_iter(cohesim_specs::CERTIFICATES.lines());
    assert_eq!(derived.len(), shipped.len(), "run `{SHIP}`");
    for (derived, shipped) in derived.iter().zip(shipped) {
        assert_eq!(derived, shipped, "run `{SHIP}`");
    }
}

#[test]
fn a_search_that_is_cut_short_is_incomplete() {
    let protocol = Protocol::load("mesi").unwrap();
    for engine in [Engine::Native, Engine::Stateright] {
        let report = check_on(&protocol, "cus 6", |options| {
            (options.engine, options.max_memory) = (engine, Some(1 << 20))
        });
        assert_eq!(
            (report.verdict, report.certified, report.consistency),
            (Verdict::Incomplete, false, Consistency::None)
        );
        assert!(report.states > 0 && report.reason.unwrap().contains("memory"));

        let report = check_on(&protocol, "cus 6", |options| {
            let flag = Arc::clone(&options.interrupted);
            options.engine = engine;
            options.listener = Some(Arc::new(move |now| {
                flag.store(now.states > 50, Ordering::Relaxed)
            }));
        });
        assert_eq!(
            (report.verdict, report.reason.as_deref()),
            (Verdict::Incomplete, Some("interrupted"))
        );
    }
}
