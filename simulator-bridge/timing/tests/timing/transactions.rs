//! The transactional workloads.

use cohesim_protocols::Source;
use cohesim_timing::{Error, Options, Simulation};
use cohesim_workloads::Error::WrongValue;

use crate::{edited, protocol, run, system, try_run, workload};

const SMALL: &str = "gpus=2 cus=2 cu.warps=8 l1.size=1KiB l2.size=4KiB";
const CONTENDED: [(&str, &str); 6] = [
    ("stm-bank", "accounts=40 locks=24"),
    ("dtm-bank", "accounts=40"),
    ("lock-bank", "accounts=40"),
    ("stm-hash", "buckets=10 locks=24"),
    ("dtm-hash", "buckets=10"),
    ("lock-hash", "buckets=10"),
];

fn assert_all_commit(protocol_name: &str, system_name: &str, more: &str) {
    let (protocol, system) = (protocol(protocol_name), system(system_name, SMALL));
    for (name, settings) in CONTENDED {
        let workload = workload(name, &format!("{settings} {more}"));
        let place = format!("{name} on {system_name} with {protocol_name}");
        let run = try_run(&protocol, &system, &workload);
        let run = run.unwrap_or_else(|error| panic!("{place}: {error}"));
        let counts = &run.workload_counts;
        assert_eq!(
            counts["commits"].to_string(),
            run.workload_parameters["size"],
            "{place}"
        );
        assert_eq!(counts["aborts"] == 0, name.starts_with("lock"), "{place}");
        assert!(run.audited > Some(0), "{place}");
    }
}

#[test]
fn every_protocol_commits_every_transaction_and_passes_the_audit() {
    for name in Source::built_in() {
        assert_all_commit(name, "tsm", "size=32 threads=4");
    }
    for name in ["rdma", "um"] {
        assert_all_commit("software-flat", name, "size=32 threads=4");
    }
}

#[test]
#[ignore = "slow"]
fn so_it_does_with_several_full_warps_on_a_cu() {
    for name in Source::built_in() {
        assert_all_commit(name, "tsm", "size=600 threads=130");
    }
}

#[test]
fn aborts_come_from_conflicts() {
    let aborts = |name: &str, settings: &str| {
        let workload = workload(name, &format!("size=128 threads=8 {settings}"));
        run("halcone", &system("tsm", SMALL), &workload).workload_counts["aborts"]
    };
    for name in ["stm-bank", "dtm-bank"] {
        assert!(aborts(name, "accounts=8") > 2 * aborts(name, "accounts=256"));
        assert_eq!(aborts(name, "accounts=1M"), 0);
    }
    // Values are compared, so sharing a lock is no conflict.
    assert_eq!(aborts("stm-bank", "accounts=1M locks=4"), 0);
}

#[test]
fn a_relay_delays_only_messages_for_other_gpus() {
    let time = |gpus: u32, relay: u32| {
        let workload = workload("dtm-bank", &format!("size=32 relay={relay}"));
        run(
            "software",
            &system("tsm", &format!("{SMALL} gpus={gpus}")),
            &workload,
        )
        .nanoseconds
    };
    assert_eq!(time(1, 5000), time(1, 0));
    assert!(time(2, 5000) > time(2, 0) + 5000.0);
}

#[test]
fn a_protocol_that_keeps_old_copies_loses_money() {
    let broken = edited(
        "software",
        "on Invalidate(f) {\n    each Valid { goto Invalid }",
        "on Invalidate(f) {",
    );
    let (system, bank) = (
        system("tsm", SMALL),
        workload("lock-bank", "size=64 threads=1 accounts=40"),
    );
    let simulation = Simulation::unverified(&broken, &system).unwrap();
    let error = simulation.run(&bank, &Options::default()).unwrap_err();
    assert!(
        matches!(
            error,
            Error::Workload(WrongValue {
                what: "the total balance",
                ..
            })
        ),
        "{error}"
    );
}
