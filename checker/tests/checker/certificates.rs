//! What earns a certificate, and what a check that is cut short says.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use cohesim_checker::{
    CertifyError, Consistency, Engine, Options, Timestamps, Verdict, certify, check,
};
use cohesim_protocols::{Protocol, Source};

use crate::{check_on, edited, options};

const ENOUGH: &str = "gpus 2, warps 2, lines 2, words 2";

/// No caches at all, so that the largest shape stays small.
fn uncached() -> Protocol {
    Protocol::parse(include_str!("uncached.coh")).unwrap()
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
fn a_certificate_is_cached_for_exactly_its_protocol_and_parameters() {
    let folder = tempfile::tempdir().unwrap();
    let mut cached = options();
    cached.cache = Some(folder.path().to_owned());
    let lease = Protocol::load("lease").unwrap();
    let first = certify(&lease, &cached).unwrap();
    assert_eq!(
        (first.consistency(), first.timestamps()),
        (Consistency::Proved, Timestamps::Unbounded)
    );

    // From here on no search can finish, so only the cache can certify.
    cached.interrupted.store(true, Ordering::Relaxed);
    assert_eq!(
        certify(&edited("lease", &[("// --set", "\n\n// ")]), &cached)
            .unwrap()
            .hash(),
        first.hash()
    );
    let longer = Source::open("lease")
        .unwrap()
        .compile(&[("lease".into(), 11)])
        .unwrap()
        .protocol;
    for other in [longer, edited("lease", &[("until + 1", "until")])] {
        assert!(
            matches!(certify(&other, &cached), Err(CertifyError::Refused(report)) if report.verdict == Verdict::Incomplete)
        );
    }
    std::fs::write(
        folder.path().join(format!("{}.json", first.hash())),
        "{\"format\": 1",
    )
    .unwrap();
    assert!(certify(&lease, &cached).is_err());
}

#[test]
fn a_larger_check_that_fails_takes_the_certificate_away() {
    let folder = tempfile::tempdir().unwrap();
    let cache = |options: &mut Options| options.cache = Some(folder.path().to_owned());
    let counting =
        "var callers: set\n on Ask { callers += sender; assert size(callers) < 4; requeue }\n";
    let text = include_str!("uncached.coh").replace(
        "  Ready on Ask(o) {",
        &format!(
            "{}  Ready on Ask(o) {{",
            counting.replace("on Ask {", "on Ask when not sender in callers {")
        ),
    );
    let protocol = Protocol::parse(&text).unwrap();
    assert!(
        check_on(&protocol, ENOUGH, cache)
            .reason
            .unwrap()
            .contains("banks 2")
    );
    let mut cached = options();
    cache(&mut cached);
    certify(&protocol, &cached).unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
    assert_eq!(
        check_on(&protocol, "gpus 4", cache).verdict,
        Verdict::Violated
    );
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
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
