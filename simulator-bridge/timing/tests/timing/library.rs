//! Every built-in protocol, with and without modules.

use cohesim_protocols::Source;

use crate::fixture::SHARING;
use crate::{protocol, system, try_run, workload};

#[test]
fn every_protocol_passes_the_audit_on_the_sharing_workloads() {
    let small = "gpus=2 cus=4 cu.warps=8 l1.size=1KiB l2.size=4KiB home.entries=512";
    let mut systems = vec![system("tsm", small)];
    let in_modules = format!("{small} modules=2");
    systems.extend(["tsm", "rdma", "mcm"].map(|name| system(name, &in_modules)));
    for name in Source::built_in() {
        let protocol = protocol(name);
        for (sharing, size) in SHARING {
            for system in &systems {
                let run = try_run(&protocol, system, &workload(sharing, size));
                let place = format!("{sharing} on {} with {name}", system.name());
                let run = run.unwrap_or_else(|error| panic!("{place}: {error}"));
                assert!(run.audited > Some(0), "{place}");
            }
        }
    }
}

#[test]
fn a_requeued_request_lets_no_later_one_pass_those_that_wait() {
    let machine = system("tsm", "gpus=2");
    let run = crate::run("tardis", &machine, &workload("work-queue", ""));
    let longest = run.latency.atomic.max;
    assert!(
        longest < run.nanoseconds / 10.0,
        "an atomic took {longest} ns"
    );
}

#[test]
fn requeued_events_that_undo_each_other_let_time_pass() {
    let forgetful = crate::edited("hmg", "cleared += sender", "cleared = {sender}");
    let machine = system("mcm", "gpus=2 modules=2 cus=4 cu.warps=8");
    let run = try_run(
        &forgetful,
        &machine,
        &workload("producer-consumer", "size=64"),
    );
    assert!(run.unwrap().audited > Some(0));
}
