//! Failures of progress that need a protocol's own constants, and that polling walks must find.

use cohesim_checker::{Kind, Verdict, Violation, check, polling_walks};
use cohesim_protocols::Protocol;

use crate::litmus::load;
use crate::{check_on, edited, options};

const TICK_HORIZON: &str = include_str!("tick-horizon.coh");

fn parse(text: &str) -> Protocol {
    Protocol::parse(text).unwrap_or_else(|error| panic!("{error}"))
}

#[track_caller]
fn violation(text: &str, kind: Kind) -> Violation {
    let protocol = parse(text);
    let found = polling_walks(&protocol, &options()).unwrap();
    let found = found.unwrap_or_else(|| panic!("{} has passed", protocol.name));
    assert_eq!(found.kind, kind, "{found}");
    assert_eq!(found.cycle.is_some(), kind != Kind::Deadlock, "{found}");
    found
}

#[track_caller]
fn assert_passes(protocol: &Protocol) {
    if let Some(found) = polling_walks(protocol, &options()).unwrap() {
        panic!("{}: {found}", protocol.name);
    }
}

/// What the steps that repeat for ever change.
fn changes_in_cycle(violation: &Violation) -> Vec<&str> {
    let cycle = violation.steps[violation.cycle.unwrap()..].iter();
    cycle
        .flat_map(|it| &it.changes)
        .map(String::as_str)
        .collect()
}

#[test]
fn a_check_shows_a_spin_that_needs_unequal_leases() {
    let report = check_on(&parse(TICK_HORIZON), "gpus 2", |it| it.walks = true);
    let violation = report.violation.unwrap();
    assert_eq!(violation.kind, Kind::Spin);
    assert_eq!(
        changes_in_cycle(&violation),
        ["load reads 0 at time 18", "complete load"]
    );
    let shown = violation.to_string();
    assert!(shown.contains("RenewRep(rts: 25)"), "{shown}");
    assert!(violation.steps.len() <= 20, "{shown}");
}

#[test]
fn spins_that_outlast_what_raises_the_clock_are_found() {
    violation(include_str!("tick-credit.coh"), Kind::Spin);
    violation(include_str!("polls-for-ticks.coh"), Kind::Spin);
    violation(include_str!("long-write-lease.coh"), Kind::Spin);
}

#[test]
fn a_spin_is_tried_with_the_times_of_two_lines_far_apart() {
    assert!(
        violation(include_str!("stores-ahead.coh"), Kind::Spin)
            .shape
            .lines
            > 1
    );
}

#[test]
fn a_spin_whose_times_rise_on_every_lap_is_shown() {
    let violation = violation(include_str!("deferred-renewal.coh"), Kind::Spin);
    let changes = changes_in_cycle(&violation);
    assert!(
        changes.iter().any(|it| it.starts_with("due = ")),
        "{violation}"
    );
    assert!(violation.steps.len() <= 20, "{violation}");
}

#[test]
fn the_cycle_of_a_spin_makes_each_choice_every_way() {
    let violation = violation(include_str!("ticks-by-lot.coh"), Kind::Spin);
    for way in [
        "take alternative 1 of either",
        "take alternative 2 of either",
    ] {
        assert!(changes_in_cycle(&violation).contains(&way), "{violation}");
    }
}

#[test]
fn a_retry_that_never_catches_up_is_a_livelock() {
    let violation = violation(include_str!("outrun-retry.coh"), Kind::Livelock);
    assert!(violation.steps.len() <= 10, "{violation}");
}

#[test]
fn a_wait_that_outgrows_its_timer_is_a_deadlock() {
    violation(include_str!("fence-timer.coh"), Kind::Deadlock);
}

#[test]
fn a_spin_that_only_takes_long_is_no_violation() {
    assert_passes(&parse(include_str!("hundredth-hit.coh")));
    assert_passes(&edited("lease", &[("lease = 10", "lease = 2000000000")]));
}

#[test]
fn a_spin_that_only_takes_luck_is_no_violation() {
    assert_passes(&parse(include_str!("four-heads.coh")));
}

#[test]
#[ignore = "takes a few seconds"]
fn spins_that_need_late_times_are_found() {
    violation(include_str!("sixteen-bits.coh"), Kind::Spin);
    violation(include_str!("old-and-far.coh"), Kind::Spin);
    violation(include_str!("poll-budget.coh"), Kind::Spin);
}

/// Its writer gains 1 on each lap, but two writers together may lose. Some order still finishes the work.
#[test]
#[ignore = "takes a few seconds"]
fn a_retry_that_can_catch_up_is_no_violation() {
    let text = include_str!("outrun-retry.coh").replace("reserve = 5", "reserve = 3");
    let found = polling_walks(&parse(&text), &options());
    assert!(!matches!(found, Ok(Some(_))), "{found:?}");
}

#[test]
#[ignore = "takes ten seconds"]
fn polling_walks_find_nothing_in_the_library() {
    let mended = TICK_HORIZON.replace("max(horizon, asked + lease)", "max(horizon, rts)");
    assert_passes(&parse(&mended));
    let library = cohesim_specs::PROTOCOLS.iter().map(|it| load(it.0));
    library
        .filter(|it| it.uses.time)
        .for_each(|it| assert_passes(&it));
}

#[test]
#[ignore = "takes a few seconds"]
fn only_the_real_leases_show_that_ticks_stop_too_soon() {
    let protocol = parse(TICK_HORIZON);
    assert_eq!(
        check_on(&protocol, "gpus 2", |_| {}).verdict,
        Verdict::Holds
    );
    let mut options = options();
    options.walks = true;
    let report = check(&protocol, &options).unwrap();
    assert_eq!(report.violation.map(|it| it.kind), Some(Kind::Spin));
}
