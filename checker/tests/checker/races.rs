//! Broken protocols that the reduction or the bounds of a litmus search could let through.

use cohesim_checker::Kind;
use cohesim_models::Incomplete;
use cohesim_protocols::Protocol;

use crate::litmus::{apart, kinds, run_with};

/// `l1` and `home` come before handlers that send every access to memory.
fn direct(heading: &str, l1: &str, home: &str) -> Protocol {
    let text = format!(
        "protocol direct
         {heading}
         network wire unordered
         message Ask(a: op) on wire
         message Done(a: op) on wire
         machine l1 per cu {{
           state I
           {l1}
           on load(a), store(a), atomic(a) {{ send Ask(a) to parent }}
           on Done(a) {{ complete a }}
           on fence(f) {{ complete f }}
         }}
         machine home per system banked {{
           state Ready
           {home}
           Ready on Ask(a) {{ perform a on memory; send Done(a) to sender }}
         }}"
    );
    Protocol::parse(&text).unwrap_or_else(|error| panic!("{error}"))
}

const OWN_WRITE: &str = "ld.weak r1, x; st.relaxed.sys x, 1; ld.relaxed.sys r0, x";

#[test]
fn a_completion_may_overtake_the_performing() {
    let protocol = direct(
        "promises sc\n message Ping(a: op) on wire",
        "on load(a) when a.strong { send Ask(a) to parent; send Ping(a) to parent }",
        "on Ask(a) when a.strong { perform a on memory }\n on Ping(a) { send Done(a) to sender }",
    );
    let test = apart(&["ld.relaxed.sys r0, x"; 2], "forall (0:r0=0)");
    assert_eq!(
        kinds(&run_with(&protocol, &test, |_, _| {})),
        [Kind::Misuse]
    );
}

#[test]
fn the_later_ticks_of_a_burst_race_too() {
    let protocol = direct(
        "promises sc",
        "var ticked: bool\n var stored: bool\n var late: bool\n var c: clock
         on store(a) when a.strong { stored = true; send Ask(a) to parent }
         on load(a) when a.strong { assert not late; send Ask(a) to parent; c = c + 10 }
         on tick every 5 when not ticked { ticked = true }
         on tick every 5 { if stored { late = true } }",
        "",
    );
    let test = apart(&[OWN_WRITE], "forall (0:r0=1)");
    assert_eq!(
        kinds(&run_with(&protocol, &test, |_, _| {})),
        [Kind::Assertion]
    );
}

#[test]
fn what_the_real_leases_show_outlasts_a_run_without_end() {
    let protocol = direct(
        "promises sc\n message Read(a: op) on wire\n message Fill(a: op, d: data) on wire
         message Try(t: time) on wire\n message Nack(t: time) on wire\n message Open on wire",
        "var c: clock\n var zero: clock\n state V(d: data)
         V on load(a) when c > zero + 5 { perform a on d; complete a }
         I on load(a) when not a.strong { send Read(a) to parent }
         on Fill(a, e) { perform a on e; complete a; goto V(e) }
         on store(a) when a.strong { c = c + 10; send Ask(a) to parent }
         V on evict { send Try(zero) to parent; send Open to parent; goto I }
         on Nack(t) { send Try(t + 1) to parent }",
        "var open: bool
         on Read(a) { send Fill(a, memory) to sender }
         on Open { open = true }
         on Try(t) { if not open { send Nack(t) to sender } }",
    );
    let test = apart(&[OWN_WRITE], "forall (0:r0=1)");
    assert_eq!(
        kinds(&run_with(&protocol, &test, |_, _| {})),
        [Kind::Consistency]
    );
}

#[test]
fn a_lost_store_is_found_while_its_thread_spins() {
    let protocol = direct(
        "promises ptx\n issue relaxed",
        "on store(a) when a.strong {}",
        "",
    );
    let threads = [
        "st.relaxed.sys x, 1; L: ld.weak r0, y; beq r0, 0, L",
        "L: ld.weak r0, x; beq r0, 0, L; st.weak y, 1",
    ];
    let report = run_with(&protocol, &apart(&threads, "forall (1:r0=1)"), |_, _| {});
    assert_eq!(kinds(&report), [Kind::Livelock]);
}

#[test]
fn a_hang_that_the_model_cannot_judge_is_no_pass() {
    let protocol = direct(
        "promises none\n message Read(a: op) on wire\n message Fill(a: op, d: data) on wire",
        "state V(d: data)
         V on load(a) { perform a on d; complete a }
         I on load(a) { send Read(a) to parent }
         on Fill(a, e) { perform a on e; complete a; goto V(e) }
         on launch { each V { goto I } }",
        "on Read(a) { send Fill(a, memory) to sender }",
    );
    let threads = [
        "st.relaxed.sys x, 1",
        "L: ld.relaxed.sys r0, x; beq r0, 0, L",
    ];
    let test = apart(&threads, "forall (1:r0=1)");
    let run = |steps| run_with(&protocol, &test, |trial, _| trial.limits.steps = steps);
    assert_eq!(kinds(&run(1_000_000)), [Kind::Livelock]);
    assert_eq!(run(1).shown.incomplete, Some(Incomplete::Steps(1)));
}
