//! Write-back without ownership, in which racing stores may reach memory in either order.

use cohesim_checker::{Consistency, Kind, Report, Verdict, check};
use cohesim_protocols::Protocol;

use crate::litmus::load;
use crate::{check_on, edited, options};

/// The write-combining buffer, with some texts replaced.
fn buffer(edits: &[(&str, &str)]) -> Protocol {
    let text = edits
        .iter()
        .fold(include_str!("wcb.coh").to_owned(), |text, (old, new)| {
            assert!(text.contains(old), "no `{old}`");
            text.replace(old, new)
        });
    Protocol::parse(&text).unwrap()
}

fn proof_on(protocol: &Protocol, shape: &str) -> Report {
    check_on(protocol, shape, |it| it.only_safety = true)
}

#[track_caller]
fn kind_on(protocol: &Protocol, shape: &str) -> Kind {
    let report = proof_on(protocol, shape);
    report
        .violation
        .as_ref()
        .unwrap_or_else(|| panic!("{report}"))
        .kind
}

#[test]
fn racing_stores_may_reach_memory_in_either_order() {
    for (protocol, shape) in [
        (buffer(&[]), "gpus 2"),
        (buffer(&[]), "warps 2"),
        (load("software-wb"), "cus 2"),
    ] {
        let report = proof_on(&protocol, shape);
        assert_eq!(report.consistency, Consistency::Proved, "{report}");
    }
}

#[test]
fn a_release_must_wait_for_its_write_backs() {
    let hasty = buffer(&[("flush(d) }; park in releases }", "flush(d) }; complete f }")]);
    assert_eq!(kind_on(&hasty, "gpus 2"), Kind::Consistency);
    let skips = edited(
        "software-wb",
        &[("(any Dirty || writing > 0) {", "any Dirty {")],
    );
    assert_eq!(kind_on(&skips, "gpus 2"), Kind::Consistency);
}

#[test]
fn the_end_of_a_kernel_must_write_back_whatever_is_promised() {
    let keeps = (
        "on finish when any Dirty || flushing > 0",
        "on finish when flushing > 0",
    );
    for promise in ["promises ptx", "promises ptx tested", "promises none"] {
        let promise = ("promises ptx", promise);
        assert_eq!(kind_on(&buffer(&[keeps, promise]), "gpus 2"), Kind::Launch);
        assert_eq!(
            proof_on(&buffer(&[promise]), "gpus 2").verdict,
            Verdict::Holds
        );
    }
}

#[test]
#[ignore = "takes about ten seconds"]
fn a_clean_word_must_not_be_written_back() {
    let whole_line = edited(
        "software-wb",
        &[("WriteBack(only(d, dirty))", "WriteBack(d)")],
    );
    assert_ne!(
        proof_on(&whole_line, "gpus 2, words 2").verdict,
        Verdict::Holds
    );
}

#[test]
fn strong_stores_within_their_scopes_must_have_one_order() {
    let buffers_all = [
        ("on store(w) when w.scope == cta", "on store(w)"),
        (
            "Dirty on load(r) when r.scope == cta &&",
            "Dirty on load(r) when",
        ),
    ];
    assert_ne!(
        proof_on(&buffer(&buffers_all), "cus 2").verdict,
        Verdict::Holds
    );
}

#[test]
fn a_flush_may_need_more_mshrs_than_there_are() {
    let report = check_on(&buffer(&[]), "lines 3, mshrs 1", |it| it.quick = true);
    assert_eq!(
        (report.verdict, report.shapes.len()),
        (Verdict::Holds, 1),
        "{report}"
    );
}

#[test]
#[ignore = "takes half a minute"]
fn the_write_combining_buffer_is_certified() {
    let mut options = options();
    (options.threads, options.walks) = (2, true);
    let report = check(&buffer(&[]), &options).unwrap();
    assert_eq!(
        (report.certified, report.consistency),
        (true, Consistency::Proved),
        "{report}"
    );
}
