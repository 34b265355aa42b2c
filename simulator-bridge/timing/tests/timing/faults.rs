//! Broken protocols that a run catches, and correct ones that scarcity does not break.

use cohesim_protocols::{Protocol, Source};
use cohesim_timing::{Cause, Error};

use crate::fixture::{L1_HIT, LAUNCH, fixture};
use crate::{edited, protocol, run, script, system, try_run, workload};

/// One line in every cache, and one MSHR.
const STARVED: &str = "gpus=2 cus=3 cu.warps=4 l1.size=64B l1.ways=1 l1.mshrs=1 l2.banks=1 \
                       l2.size=64B l2.ways=1 l2.mshrs=1 home.entries=1 home.ways=1 home.mshrs=1 \
                       dram.banks=1";

fn failure(protocol: &Protocol, rows: &str) -> String {
    let error = try_run(protocol, &fixture(""), &script(rows, "").0).unwrap_err();
    assert!(error.is_violation());
    error.to_string()
}

#[test]
fn the_library_passes_the_audit_however_little_it_has() {
    let workloads = [
        workload("lock", "size=24"),
        workload("producer-consumer", "size=48"),
        workload("false-sharing", "size=96"),
        workload("bs", "size=512"),
    ];
    for name in Source::built_in() {
        for system in [fixture(STARVED), fixture("gpus=3 cus=5")] {
            for workload in &workloads {
                let run = run(name, &system, workload);
                assert!(run.audited.unwrap() > 0);
            }
        }
    }
}

#[test]
fn the_audit_catches_a_copy_that_outlives_a_launch() {
    let broken = edited("halcone", "on launch { each Valid { goto Invalid } }", "");
    let rows = "0,0,0,0,load,0 1,0,0,500,store,0 0,0,1,0,load,0";
    assert!(failure(&broken, rows).contains("in kernel 2 returns a value that kernel 1 overwrote"));
    // Another word of the line is still good.
    let rows = "0,0,0,0,load,0 1,0,0,500,store,4 0,0,1,0,load,0";
    assert!(try_run(&broken, &fixture(""), &script(rows, "").0).is_ok());
}

#[test]
fn the_audit_catches_a_stale_read_in_physical_order() {
    let ack = "S on Inv(who) { send InvAck to who";
    let broken = edited("msi", &format!("{ack}; goto I"), ack);
    let message = failure(
        &broken,
        "0,0,0,0,load,0 1,0,0,500,store,0 0,0,0,2000,load,0",
    );
    assert!(message.contains("by warp 0 of gpu0.cu0"), "{message}");
    assert!(
        message.contains("returns a value that was overwritten"),
        "{message}"
    );
}

#[test]
fn the_audit_catches_each_breach_of_logical_order() {
    let in_lease = edited("halcone", "max(leased + 1, t)", "max(t, t)");
    let rows = "0,0,0,0,load,0 1,0,0,400,store,0 0,0,0,500,load,0";
    assert!(failure(&in_lease, rows).contains("returns a value that was overwritten"));
    let rows = "1,0,0,0,store,0 0,0,0,300,load,0 0,0,0,100,load,0 2,0,1,0,store,0";
    assert!(failure(&in_lease, rows).contains("overwrites a value that was in use"));

    let timeless = edited(
        "halcone",
        "perform w on memory at wts",
        "perform w on memory at floor",
    );
    let rows = "0,0,0,500,load,64 0,0,0,0,store,0";
    assert!(failure(&timeless, rows).contains("out of its warp's program order"));
}

#[test]
fn a_deadlock_names_who_waits_for_whom() {
    let mute = edited(
        "msi",
        "S on Inv(who) { send InvAck to who;",
        "S on Inv(who) {",
    );
    let message = failure(&mute, "0,0,0,0,load,0 1,0,0,500,store,0 2,0,0,1500,load,0");
    for part in [
        "deadlock",
        "the store of 0x0 by warp 0 of gpu1.cu0 has waited",
        "gpu1.cu0.cache holds that line in state IM_A",
        "FwdGetS for 0x0 from directory[0] waits at gpu1.cu0.cache, stalled in state IM_A",
    ] {
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn ticks_and_endless_messages_do_not_hide_a_hang() {
    let ticking = edited("halcone", "    complete w\n", "");
    assert!(failure(&ticking, "0,0,0,0,store,0").contains("deadlock"));
    let echo = "Writing on Fill { send Read(cts) to parent }\n  Writing on Fill(d, wts, rts) {";
    let echoing = edited("halcone", "Writing on Fill(d, wts, rts) {", echo);
    assert!(failure(&echoing, "0,0,0,0,store,0").contains("no warp has got further"));
}

#[test]
fn a_spin_that_never_sees_the_write_is_stopped() {
    let still = edited("halcone", "{ cts = cts + 1 }", "{ }");
    let error = try_run(
        &still,
        &fixture("gpus=2 cus=1"),
        &workload("producer-consumer", "size=256"),
    );
    assert!(matches!(error, Err(Error::Stuck { .. })), "{error:?}");
}

#[test]
fn a_fault_names_its_controller() {
    let twice = edited(
        "msi",
        "complete r; goto S(d)",
        "complete r; complete r; goto S(d)",
    );
    let message = failure(&twice, "1,0,0,0,load,0");
    assert!(message.contains("gpu1.cu0.cache on Data for 0x0: an operation is completed twice"));
}

#[test]
fn a_stall_on_the_physical_clock_ends_on_time() {
    let late = "var start: time\n  I on load(r) { stall until start + 5000;";
    let slow = edited("msi", "I on load(r) {", late);
    let run = try_run(&slow, &fixture(""), &script("0,0,0,0,load,0", "").0).unwrap();
    assert_eq!(
        run.latency.load.causes[&Cause::Coherence],
        5000.0 - LAUNCH - L1_HIT
    );
}

#[test]
fn dropping_a_clean_victim_directly_is_the_same_as_running_its_handler() {
    let (system, relu) = (
        fixture("gpus=1 cus=2 l2.size=4KiB"),
        workload("relu", "size=16K"),
    );
    let longer = edited(
        "halcone",
        "evict { goto Invalid }",
        "evict { assert true; goto Invalid }",
    );
    let [mut direct, stepped] =
        [protocol("halcone"), longer].map(|it| try_run(&it, &system, &relu).unwrap());
    direct.seconds = stepped.seconds;
    assert_eq!(direct, stepped);
}

#[test]
fn advancing_a_clock_directly_is_the_same_as_running_its_tick() {
    let (system, lock) = (fixture("gpus=2 cus=4"), workload("lock", "size=32"));
    let longer = edited(
        "halcone",
        "{ cts = cts + 1 }",
        "{ assert true; cts = cts + 1 }",
    );
    let [mut direct, stepped] =
        [protocol("halcone"), longer].map(|it| try_run(&it, &system, &lock).unwrap());
    direct.seconds = stepped.seconds;
    assert_eq!(direct, stepped);
}

#[test]
fn the_audit_lets_either_of_two_racing_write_backs_win() {
    let races = |first: u32| {
        let (early, late) = (
            format!("{first},0,0,0,store,0"),
            format!("{},0,0,500,store,0", 1 - first),
        );
        let fence = format!("{},0,0,0,fence,0", 1 - first);
        format!("{early} {late} {fence} 0,0,1,0,load,0 1,0,1,0,load,0")
    };
    for rows in [races(0), races(1)] {
        let run = try_run(
            &protocol("software-wb"),
            &system("rdma", "gpus=2 cus=1"),
            &script(&rows, "").0,
        );
        assert!(run.unwrap().audited.unwrap() > 0);
    }
    let keeps = edited(
        "software-wb",
        "on finish when any Dirty { flush(); requeue }",
        "",
    );
    let error = try_run(
        &keeps,
        &system("rdma", "gpus=2 cus=1"),
        &script("0,0,0,0,store,0 1,0,1,0,load,0", "").0,
    );
    assert!(
        error
            .unwrap_err()
            .to_string()
            .contains("kernel-boundary rule")
    );
}
