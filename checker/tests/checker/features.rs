//! The constructs that the first protocols of the library do not use, each right and broken.

use cohesim_checker::{Engine, Kind, Timestamps};
use cohesim_protocols::Protocol;

use crate::check_on;

type Edits<'a> = &'a [(&'a str, &'a str)];

/// What both engines find in `uncached.coh` after the edits.
fn finding(edits: &[Edits<'_>], shape: &str) -> Option<Kind> {
    let text = edits.concat().iter().fold(
        include_str!("uncached.coh").to_owned(),
        |text, (old, new)| {
            assert!(text.contains(old), "no `{old}`");
            text.replace(old, new)
        },
    );
    let protocol = Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"));
    crate::rumur::agree_if_asked(&protocol, shape);
    let [native, stateright] = [Engine::Native, Engine::Stateright]
        .map(|engine| check_on(&protocol, shape, |options| options.engine = engine));
    assert_eq!(native.verdict, stateright.verdict);
    if native.violation.is_none() {
        assert_eq!(native.verdict.to_string(), "holds", "{native}");
        assert_eq!(native.states, stateright.states);
        assert_ne!(native.timestamps, Timestamps::Bounded);
    }
    native.violation.map(|violation| violation.kind)
}

const ASK: &str = "on load(o), store(o), atomic(o) { send Ask(o) to parent }";

#[test]
fn parked_events_need_a_retry() {
    let parking: Edits<'_> = &[
        (
            "state Idle",
            "state Idle\n transient Busy\n var waiting: queue per line\n Busy on load, store, atomic { park in waiting }",
        ),
        ("to parent }", "to parent; goto Busy }"),
        ("complete o }", "complete o; goto Idle; retry waiting }"),
    ];
    assert_eq!(finding(&[parking], "warps 3"), None);
    assert_eq!(
        finding(&[parking, &[("; retry waiting", "")]], "warps 2"),
        Some(Kind::Deadlock)
    );
}

#[test]
fn a_held_operation_can_be_retried() {
    let asking_first: Edits<'_> = &[
        (
            "message Done",
            "message May on wire\nmessage Go on wire\nmessage Done",
        ),
        (
            "state Idle",
            "state Idle\n transient Asking(r: op)\n state Allowed\n Idle on load(r) { send May to parent; goto Asking(r) }\n Asking on Go { goto Allowed; retry r }",
        ),
        ("state Ready", "state Ready\n on May { send Go to sender }"),
    ];
    assert_eq!(finding(&[asking_first], "gpus 2"), None);
    assert_eq!(
        finding(
            &[
                asking_first,
                &[(
                    ASK,
                    "Allowed on load { stall }\n on load(o), store(o), atomic(o) { send Ask(o) to parent }"
                )]
            ],
            "gpus 1"
        ),
        Some(Kind::Misuse)
    );
}

#[test]
fn overlapped_accesses_are_not_sequentially_consistent() {
    for issue in ["store_buffer", "relaxed"] {
        let overlapping = format!("promises sc\nissue {issue}");
        assert_eq!(
            finding(&[&[("promises sc", &overlapping)]], "lines 2"),
            Some(Kind::Consistency)
        );
        assert_eq!(
            finding(
                &[&[("promises sc", &overlapping.replace("sc", "none"))]],
                "lines 2"
            ),
            None
        );
    }
}

#[test]
fn posted_stores_must_land_before_the_next_kernel() {
    let posting: Edits<'_> = &[
        ("promises sc", "promises none"),
        (
            "state Idle",
            "state Idle\n var posted: count\n on store(w) { send Ask(w) to parent; posted += 1; complete w }\n on Done(o) when o is store { posted -= 1 }\n on store, finish when posted > 0 { stall }",
        ),
        ("on store(w) {", "on store(w) when posted == 0 {"),
    ];
    assert_eq!(finding(&[posting], "gpus 2"), None);
    assert_eq!(
        finding(&[posting, &[("on store, finish", "on store")]], "gpus 2"),
        Some(Kind::Launch)
    );
}

#[test]
fn a_store_must_not_be_seen_before_it_is_performed() {
    let showing: Edits<'_> = &[(
        "state Idle",
        "state Idle\n transient Writing(d: data)\n Idle on store(w) { let d = nothing; patch d with w; send Ask(w) to parent; goto Writing(d) }\n Writing on store { stall }\n Writing on Done(o) when o is store { complete o; goto Idle }",
    )];
    let forwarding = (
        "Writing on store {",
        "Writing on load(r) when r.words in d.words { perform r on d; complete r }\n Writing on store {",
    );
    assert_eq!(finding(&[showing], "warps 2, words 2"), None);
    assert_eq!(
        finding(&[showing, &[forwarding]], "warps 2"),
        Some(Kind::Consistency)
    );
    let unguarded = (" when r.words in d.words", "");
    assert_eq!(
        finding(
            &[
                showing,
                &[forwarding, unguarded, ("promises sc", "promises none")]
            ],
            "warps 2, words 2"
        ),
        Some(Kind::Misuse)
    );
}

#[test]
fn a_write_waits_for_physical_leases() {
    let leasing: Edits<'_> = &[
        (
            "message Done",
            "message Copy(d: data, until: time) on wire\nmessage Done",
        ),
        (
            "state Idle",
            "state Idle\n state Held(d: data, until: time)\n Held on load(r) when now <= until { perform r on d; complete r }\n on Copy(d, until) { goto Held(d, until) }",
        ),
        (
            "message Copy(d: data, until: time) on wire",
            "message Copy(o: op, d: data, until: time) on wire",
        ),
        ("on Copy(d, until) {", "on Copy(o, d, until) { complete o;"),
        (
            "state Ready",
            "state Ready(expiry: time)\n Ready on Ask(o) when o is load { expiry = max(expiry, now + 10); perform o on memory; send Copy(o, memory, expiry) to sender }",
        ),
        (
            "{ perform o on memory; send Done",
            "{ stall until expiry + 1; perform o on memory; send Done",
        ),
    ];
    assert_eq!(finding(&[leasing], "gpus 2"), None);
    assert_eq!(
        finding(
            &[leasing, &[("until expiry + 1", "until expiry")]],
            "gpus 2"
        ),
        Some(Kind::Consistency)
    );
}

#[test]
fn local_tells_gpus_apart() {
    let asserting = |test: &str| {
        finding(
            &[&[("{ send Ask(o)", &format!("{{ assert {test}; send Ask(o)"))]],
            "gpus 2, cus 2",
        )
    };
    assert_eq!(asserting("local or not local"), None);
    assert_eq!(asserting("local"), Some(Kind::Assertion));
    assert_eq!(asserting("not local"), Some(Kind::Assertion));
}

#[test]
fn a_message_without_a_line_reaches_every_bank() {
    let flushing: Edits<'_> = &[
        (
            "message Done",
            "message Flush(f: op) on wire without line\nmessage Flushed(f: op) on wire without line\nmessage Done",
        ),
        (
            "on fence(f) { complete f }",
            "var due: count per warp\n on fence(f) { due[f] = send Flush(f) to parent }\n on Flushed(f) { due[f] -= 1; if due[f] == 0 { complete f } }",
        ),
        (
            "state Ready",
            "state Ready\n on Flush(f) { send Flushed(f) to sender }",
        ),
    ];
    assert_eq!(finding(&[flushing], "warps 2, banks 2"), None);
    let answering_each = ("if due[f] == 0 { complete f }", "complete f");
    assert_eq!(finding(&[flushing, &[answering_each]], "banks 1"), None);
    assert_eq!(
        finding(&[flushing, &[answering_each]], "banks 2"),
        Some(Kind::Misuse)
    );
}

#[test]
fn a_handler_that_never_fires_is_listed() {
    let protocol = Protocol::load("msi").unwrap();
    let idle = |shape| {
        check_on(&protocol, shape, |_| {})
            .uncovered
            .into_iter()
            .map(|handler| handler.handler)
            .collect::<Vec<_>>()
    };
    assert!(idle("gpus 1").contains(&"M on FwdGetM(who)".to_owned()));
    assert!(!idle("gpus 2").contains(&"M on FwdGetM(who)".to_owned()));
}

#[test]
fn starvation_while_timestamps_rise_is_no_holds() {
    let fairly = |text: &str| {
        check_on(&Protocol::parse(text).unwrap(), "gpus 2", |options| {
            options.fair = true
        })
    };
    let tardis = cohesim_protocols::Source::open("tardis")
        .unwrap()
        .standalone();
    // Whoever recalls a line must then ask again, and the old owner may be quicker every time.
    let overtaken = tardis.replace("goto Reclaiming(sender)", "goto Recalling");
    let report = fairly(&overtaken);
    assert_eq!(report.verdict.to_string(), "incomplete");
    assert!(report.reason.unwrap().contains("may starve"));
    let lease = cohesim_protocols::Source::open("lease")
        .unwrap()
        .standalone();
    assert_eq!(fairly(&lease).verdict.to_string(), "holds");
}

#[test]
fn an_operation_that_can_always_complete_may_still_starve() {
    let fairly =
        |protocol: &Protocol, shape| check_on(protocol, shape, |options| options.fair = true);
    assert_eq!(
        fairly(&Protocol::load("msi").unwrap(), "gpus 2")
            .verdict
            .to_string(),
        "holds"
    );

    // The home serves whoever reserved it last, and tells the others to start again.
    let stealing = include_str!("uncached.coh")
        .replace("message Done", "message Reserve(o: op) on wire\nmessage Held(o: op) on wire\nmessage Lost(o: op) on wire\nmessage Done")
        .replace("{ send Ask(o) to parent }", "{ send Reserve(o) to parent }\n on Held(o) { send Ask(o) to parent }\n on Lost(o) { send Reserve(o) to parent }")
        .replace("state Ready", "state Ready(holder: node)\n Ready on Reserve(o) { holder = sender; send Held(o) to sender }\n Ready on Ask(o) when holder != sender { send Lost(o) to sender }");
    let protocol = Protocol::parse(&stealing).unwrap();
    assert!(check_on(&protocol, "gpus 2", |_| {}).violation.is_none());
    let violation = fairly(&protocol, "gpus 2").violation.unwrap();
    assert_eq!(violation.kind, Kind::Starvation);
    assert!(
        violation.steps[violation.cycle.unwrap()..]
            .iter()
            .any(|step| step.event == "Lost"),
        "{violation}"
    );
}
