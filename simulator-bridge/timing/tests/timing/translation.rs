//! TLBs, sectors, and the CPU.

use cohesim_timing::{Cause, Error, Served};

use crate::fixture::{LAUNCH, MISS, fixture};
use crate::{edited, run, run_script, script, system, try_run, workload};

/// Through a crossbar, an L2 bank's link and the central switch to the host.
const TO_HOST: f64 = 2.0 + 1.0 + 2.0 + 5.0 + 10.0 + 5.0;
const WALK: f64 = 10.0 + 2.0 * TO_HOST + 100.0;

#[test]
fn a_page_is_walked_once_for_each_gpu() {
    let rows = "0,0,0,0,load,0 0,0,0,0,load,64 0,1,0,2000,load,128 1,0,0,4000,load,192";
    let run = run_script("halcone", &fixture("translation=charged"), rows);
    let misses = run.tlb_misses.unwrap();
    assert_eq!((misses.l1, misses.l2), (3, 2));
    assert_eq!(
        run.latency.load.causes[&Cause::Translation],
        (2.0 * WALK + 10.0) / 4.0
    );
    assert_eq!(run.latency.load.max, MISS + WALK);
}

#[test]
fn a_tlb_keeps_as_many_pages_as_it_has_entries() {
    let misses = |pages: u64| {
        let rows = (0..3 * pages).map(|hop| format!("0,0,0,0,load,{} ", hop % pages * 4096));
        let run = run_script(
            "halcone",
            &fixture("translation=charged"),
            &rows.collect::<String>(),
        );
        run.tlb_misses.map(|it| (it.l1, it.l2)).unwrap()
    };
    assert_eq!(misses(32), (32, 32));
    assert_eq!(misses(33), (99, 33));
}

#[test]
fn walks_queue_for_the_walkers() {
    let rows: String = (0..8)
        .map(|warp| format!("0,{warp},0,0,load,{} ", warp * 4096))
        .collect();
    let longest = |walkers| {
        let system = fixture(&format!(
            "translation=charged tlb.walk.walkers={walkers} host.dispatch=0ns"
        ));
        run_script("halcone", &system, &rows).latency.load.max
    };
    assert!((690.0..=710.0).contains(&(longest(1) - longest(8))));
}

#[test]
fn misses_that_queue_in_one_cu_hold_up_no_other() {
    let mut rows: String = (1..=256)
        .map(|page| format!("0,0,0,0,load,{} ", page * 4096 + page % 64 * 64))
        .collect();
    rows += "0,1,0,1000,store,0 1,0,0,1000,store,0";
    let (workload, _file) = script(&rows, "window=256");
    let run = run("software-flat", &fixture("translation=charged"), &workload);
    assert_eq!(run.latency.store.causes[&Cause::Translation], WALK);
    // Four at a time.
    assert!((64.0..70.0).contains(&((run.nanoseconds - LAUNCH) / WALK)));
}

#[test]
fn a_load_moves_only_its_sectors() {
    let h100 = system("h100", "");
    let fills = |name, rows| {
        let run = run_script(name, &h100, rows);
        (
            run.messages["Fill"].count,
            run.messages["Fill"].bytes,
            run.dram_accesses,
        )
    };
    // A header, an address, a mask and a sector. DRAM brings the next sector along.
    let sector = 4 + 8 + 4 + 32;
    let name = "software-sectored";
    assert_eq!(
        fills(name, "0,0,0,0,load,0 0,0,0,0,load,28"),
        (1, sector, 1)
    );
    assert_eq!(
        fills(name, "0,0,0,0,load,0 0,0,0,0,load,32"),
        (2, 2 * sector, 1)
    );
    assert_eq!(
        fills(name, "0,0,0,0,load,0 0,0,0,0,load,64 0,0,0,0,load,4"),
        (2, 2 * sector, 2)
    );
    assert_eq!(
        fills("software-flat", "0,0,0,0,load,0 0,0,0,0,load,64"),
        (1, 4 + 8 + 128, 1)
    );
}

#[test]
fn a_load_that_passes_the_l1_takes_no_way_there() {
    let rows = "0,0,0,0,load,0 0,0,0,0,load,64 0,0,0,0,load,0";
    let rows = rows.replace(",64", ",64,4,relaxed");
    let system = fixture("l1.size=64B l1.ways=1");
    for name in ["software-flat", "software-sectored"] {
        let served = run_script(name, &system, &rows).latency.load.served;
        assert_eq!(served[&Served::L1], 1, "{name}");
    }
}

#[test]
fn the_near_half_of_an_l2_keeps_a_far_line_until_it_is_written() {
    // Blocks go round the CUs, so these warps are all in the first half. Page 1 is in the second.
    let h100 = system(
        "h100",
        "placement=interleave scheduling=workload links.cu.spread=0ns",
    );
    let last = |rows: &str| {
        let rows = format!("0,0,0,0,load,4096 {rows} 0,2,0,4000,load,4096");
        let load = run_script("software-sectored", &h100, &rows).latency.load;
        assert_eq!(load.served[&Served::L2], 1);
        load.p50
    };
    let near = last("");
    // A store updates the copy that it passes, but an atomic is performed only in the far half.
    assert_eq!(last("0,1,0,2000,store,4096,32"), near);
    assert!(last("0,1,0,2000,atomic,4096") > near + 80.0, "{near}");
}

#[test]
fn registers_and_the_block_limit_bound_occupancy() {
    let time = |settings| {
        let system = system("h100", &format!("cus=2 host.launch=0ns {settings}"));
        run("software-sectored", &system, &workload("sgemm", "size=256")).nanoseconds
    };
    assert!(time("cu.registers=32768") > time(""));
    assert_eq!(time("cu.registers=32768"), time("cu.blocks=1"));
    let small = system("h100", "cu.registers=1024");
    let refusal = try_run(
        &crate::protocol("msi"),
        &small,
        &workload("sgemm", "size=256"),
    );
    assert!(
        refusal
            .unwrap_err()
            .to_string()
            .contains("raise `cu.registers`")
    );
}

#[test]
fn gpu_traffic_slows_the_cpu_unless_that_has_priority() {
    let cpu = |name, size, settings| {
        let system = fixture(&format!("cpu.cores=2 dram.bandwidth=4GB/s {settings}"));
        run("halcone", &system, &workload(name, size))
            .cpu_latency
            .unwrap()
    };
    // Its own link and a bank's, there and back, and a line from the bank.
    let idle = 2.0 * (1.0 + 5.0) + 10.0 + 16.0 + 100.0 + 2.0 * (3.0 + 5.0) + 10.0;
    assert_eq!(cpu("empty", "size=4K", "").p50, idle);
    assert!(cpu("relu", "size=256K", "").mean > 1.5 * idle);
    assert!(cpu("relu", "size=256K", "cpu.priority=high").max <= idle + 16.0 + 4.0 * 4.0);
}

#[test]
fn a_busy_cpu_hides_no_deadlock() {
    let broken = edited("software-flat", "send Fill(memory) to sender", "");
    let (rows, _file) = script("0,0,0,0,load,0", "");
    let error = try_run(&broken, &fixture("cpu.cores=4"), &rows).unwrap_err();
    assert!(matches!(error, Error::Stuck { .. }), "{error}");
}

#[test]
fn a_yardstick_gets_the_right_values_only_by_its_assumption() {
    let (system, lock) = (fixture("cus=2"), workload("lock", "size=64"));
    for name in ["ideal", "incoherent"] {
        assert!(!run(name, &system, &lock).verified);
        assert!(try_run(&edited(name, "\nassumes coherence", ""), &system, &lock).is_err());
    }
}

#[test]
fn the_halves_of_an_l2_never_wait_for_each_others_mshrs() {
    let system = system("h100", "cus=8 l2.mshrs=2");
    let run = run(
        "software-sectored",
        &system,
        &workload("strided", "size=4K stride=32"),
    );
    assert_eq!(run.latency.load.count, 4096);
}
