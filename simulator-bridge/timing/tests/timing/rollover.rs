//! Timestamps that outgrow their width.

use cohesim_protocols::Source;
use cohesim_timing::{Error, Served};

use crate::fixture::{HOME, MISS, SHARING, fixture};
use crate::{edited, protocol, run_script, script, try_run, workload};

/// Each store moves `halcone`'s time on by 6, so the 43rd passes 255.
fn stores(count: usize) -> String {
    "0,0,0,0,store,0 ".repeat(count)
}

#[test]
fn a_rollover_empties_the_caches_and_is_charged() {
    let protocol = edited("halcone", "tick = 100", "tick = 1000000");
    let run = |width: u32, count| {
        let rows = stores(count) + "0,0,0,1000,load,0";
        let system = fixture(&format!("messages.timestamp={width}B"));
        try_run(&protocol, &system, &script(&rows, "").0).unwrap()
    };
    for (width, count, rollovers) in [
        (1, 42, 0),
        (1, 43, 1),
        (1, 85, 1),
        (1, 86, 2),
        (2, 86, 0),
        (0, 86, 0),
    ] {
        assert_eq!(run(width, count).rollovers, rollovers, "{count} stores");
    }
    let (narrow, wide) = (run(1, 43), run(2, 43));
    assert_eq!(
        (
            narrow.latency.load.mean,
            wide.latency.load.served[&Served::L1]
        ),
        (MISS, 1)
    );
    // The last store writes and reads DRAM and goes back to its L1. Then each level makes a lookup.
    let way_back = 100.0 + 2.0 + 26.0 + 2.0 + 5.0 + 2.0;
    assert_eq!(narrow.rollover_nanoseconds, way_back + 60.0 + 10.0 + HOME);
}

#[test]
fn a_physical_clock_rolls_over_by_itself_and_waits_out_its_leases() {
    let rows = "0,0,0,63500,load,0 0,0,0,0,load,0";
    let run = run_script("tc-strong", &fixture(""), rows);
    assert_eq!(
        (run.rollovers, run.latency.load.served[&Served::L1]),
        (1, 0)
    );
    assert!(
        (800.0..900.0).contains(&run.rollover_nanoseconds),
        "{run:?}"
    );
    let wide = run_script("tc-strong", &fixture("messages.timestamp=4B"), rows);
    assert_eq!(
        (wide.rollovers, wide.latency.load.served[&Served::L1]),
        (0, 1)
    );
}

#[test]
fn an_eviction_may_wait_for_its_lease_with_stall_until() {
    let waiting = edited(
        "tc-strong",
        "V on evict { goto I }",
        "V on evict { stall until expiry; goto I }",
    );
    let (rows, _file) = script("0,0,0,63500,load,0 0,0,0,0,load,0", "");
    assert_eq!(try_run(&waiting, &fixture(""), &rows).unwrap().rollovers, 1);
}

#[test]
fn every_protocol_passes_the_audit_across_rollovers() {
    let system = fixture(
        "gpus=2 cus=4 cu.warps=8 l1.size=1KiB l1.mshrs=2 l2.size=4KiB home.entries=512 messages.timestamp=1B",
    );
    let protocols = Source::built_in().map(protocol);
    for protocol in protocols.filter(|it| it.uses.time) {
        let rollovers = SHARING.map(|(name, size)| {
            let run = try_run(&protocol, &system, &workload(name, size));
            run.unwrap_or_else(|error| panic!("{} on {name}: {error}", protocol.name))
                .rollovers
        });
        assert!(rollovers.iter().sum::<u64>() > 0, "{}", protocol.name);
    }
}

#[test]
fn the_audit_catches_a_write_that_a_rollover_loses() {
    let lossy = edited(
        "tardis",
        "Owned, Recalling on WbRep(d, wts, rts) { memory = d;",
        "Owned, Recalling on WbRep(d, wts, rts) {",
    );
    // The L1 owns the line, and ticks its way to the rollover that writes it back.
    let (workload, _file) = script("0,0,0,0,store,0 0,0,0,30000,load,0", "");
    try_run(&lossy, &fixture(""), &workload).unwrap();
    let narrow = fixture("messages.timestamp=1B");
    assert!(matches!(
        try_run(&lossy, &narrow, &workload),
        Err(Error::Audit { .. })
    ));
    assert_eq!(
        try_run(&protocol("tardis"), &narrow, &workload)
            .unwrap()
            .rollovers,
        1
    );
}

#[test]
fn a_copy_that_cannot_be_evicted_cannot_roll_over() {
    let stubborn = edited("halcone", "Valid on evict { goto Invalid }", "");
    let error = try_run(
        &stubborn,
        &fixture("messages.timestamp=1B"),
        &script(&stores(60), "").0,
    )
    .unwrap_err();
    assert!(
        matches!(&error, Error::Unfit(cause) if cause.contains("`l1` will not evict")),
        "{error}"
    );
}
