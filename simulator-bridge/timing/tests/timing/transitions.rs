//! The counts for each machine, state and event.

use cohesim_timing::Run;

use crate::fixture::fixture;
use crate::{edited, run, run_script, script, try_run, workload};

/// The cells of a machine's table that were used, each as `state event count stalls`.
fn cells(run: &Run, machine: &str) -> Vec<String> {
    let used = run.transitions.iter().filter(|it| it.machine == machine);
    let line = |it: &cohesim_timing::Transition| {
        let state = it.state.as_deref().unwrap_or("-");
        format!("{state} {} {} {}", it.event, it.count, it.stalls)
    };
    used.map(line).collect()
}

const TWO_LOADS: &str = "0,0,0,0,load,0 0,1,0,0,load,0";

#[test]
fn a_stall_is_counted_apart_from_the_step_that_follows_it() {
    let run = run_script("software-flat", &fixture("gpus=1 cus=1"), TWO_LOADS);
    let expected = [
        "Invalid load 1 0",
        "Valid load 1 0",
        "Filling load 0 1",
        "Filling Fill 1 0",
    ];
    assert_eq!(cells(&run, "l1"), expected);
    assert_eq!(cells(&run, "home"), ["Ready Read 1 0"]);
}

#[test]
fn a_retried_event_is_counted_in_the_state_that_it_then_finds() {
    let parking = edited("software-flat", "cta { stall }", "cta { park in merged }");
    let run = try_run(&parking, &fixture("gpus=1 cus=1"), &script(TWO_LOADS, "").0).unwrap();
    let expected = [
        "Invalid load 1 0",
        "Valid load 1 0",
        "Filling load 1 0",
        "Filling Fill 1 0",
    ];
    assert_eq!(cells(&run, "l1"), expected);
}

#[test]
fn every_message_eviction_and_tick_is_counted() {
    let run = run(
        "halcone",
        &fixture("gpus=1 cus=1"),
        &workload("relu", "size=8K"),
    );
    let count = |event: &str| -> u64 {
        let cells = run.transitions.iter().filter(|it| it.event == event);
        cells.map(|it| it.count).sum()
    };
    for (name, traffic) in &run.messages {
        assert_eq!(count(name), traffic.count, "{name}");
    }
    assert_eq!(count("load") + count("store"), run.requests);
    // Each request takes a way of the L1, which has 256.
    assert_eq!(count("evict"), run.requests - 256);
    assert!(count("tick") > 0);
}
