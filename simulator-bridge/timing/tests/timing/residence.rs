//! Where buffers live: host memory, explicit copies and unified memory.

use cohesim_timing::{Cause, Paging, Run, Served};

use crate::{protocol, run, run_script, system, try_run, workload};

const PAGE: u64 = 4096;
const FAULT: f64 = 45_000.0 + 1000.0;
const SINGLE_PAGES: &str = "paging.migration_size=4KiB paging.prefetch=off";

fn on(name: &str, settings: &str, program: &str, size: &str) -> Run {
    run(
        "software-flat",
        &system(name, settings),
        &workload(program, size),
    )
}

fn paging(settings: &str, rows: &str) -> Paging {
    let run = run_script("software-flat", &system("um", settings), rows);
    run.paging.unwrap()
}

#[test]
fn pinned_memory_is_never_copied_and_is_as_fast_as_the_hosts_link() {
    let run = on("zerocopy", "", "relu", "size=256K");
    assert_eq!(
        (run.copied_bytes, run.nanoseconds),
        (0, run.kernel_nanoseconds)
    );
    assert_eq!(
        run.latency.load.served[&Served::Host],
        run.latency.load.count
    );
    assert!(run.links["host"].utilisation > Some(0.9));
    let shared = on("tsm", "", "host-chase", "size=4K");
    assert_eq!(shared.latency.load.served[&Served::Host], 0);
}

#[test]
fn explicit_copies_bring_each_gpu_what_it_reads() {
    let streaming = on("memcpy", "", "relu", "size=64K");
    assert_eq!(streaming.copied_bytes, 2 * 256 * 1024);
    // Each GPU needs all of B, and one has it from the host.
    let product = on("memcpy", "", "mm", "size=128");
    assert_eq!(product.copied_bytes, (3 + 3) * 128 * 128 * 4);
    for run in [streaming, product] {
        assert_eq!(run.links["pcie"].bytes, 0);
    }
    assert!(on("memcpy", "cus=2", "lock", "size=32").links["pcie"].bytes > 0);
}

#[test]
fn a_fault_costs_its_batch_and_its_bytes() {
    let run = on("um", "paging.prefetch=off", "relu", "size=64");
    // The input has one page to bring, and the output has no contents yet.
    let transfer = (PAGE as f64 / 29.3).ceil();
    assert_eq!(run.latency.load.causes[&Cause::PageFault], FAULT + transfer);
    assert_eq!(run.latency.store.causes[&Cause::PageFault], FAULT);
    assert_eq!(
        run.nanoseconds - run.kernel_nanoseconds,
        10_000.0 + transfer
    );
    let paging = run.paging.unwrap();
    assert_eq!(
        (paging.faults, paging.batches, paging.host_faults),
        (2, 2, 1)
    );
    assert_eq!((paging.pages_to_gpus, paging.pages_to_host), (1, 1));
}

#[test]
fn faults_share_a_batch_up_to_its_size() {
    let rows: String = (0..10)
        .map(|warp| format!("0,{warp},0,0,load,{} ", warp << 21))
        .collect();
    assert_eq!(paging("", &rows).batches, 1);
    assert_eq!(paging("paging.batch=4", &rows).batches, 3);
}

#[test]
fn prefetching_completes_a_subtree_that_is_more_than_half_there() {
    let rows: String = (0..32)
        .map(|block| format!("0,0,0,0,load,{} ", block << 16))
        .collect();
    assert_eq!(paging("paging.prefetch=off", &rows).faults, 32);
    // Blocks 0, 1, 2, 4, 8 and 16.
    assert_eq!(paging("", &rows).faults, 6);
}

#[test]
fn a_page_follows_its_users_and_what_they_never_touch_is_counted() {
    let rows = "0,0,0,0,store,0 1,0,1,0,load,0 0,0,2,0,load,0";
    let moved = paging("paging.prefetch=off", rows);
    assert_eq!((moved.pages_between_gpus, moved.ping_pongs), (32, 16));
    assert_eq!(moved.bytes_unused, 30 * PAGE);
    for stays in [
        "paging.peers=map",
        "placement=interleave",
        "paging.mode=launch",
    ] {
        assert_eq!(paging(stays, rows).pages_moved, 0, "{stays}");
    }
}

#[test]
fn a_moved_page_is_local_to_its_new_gpu_and_cold_in_its_l2() {
    let rows = "0,0,0,0,load,0 1,0,1,0,load,0 0,0,2,0,load,0";
    let run = run_script("software-flat", &system("um", SINGLE_PAGES), rows);
    assert_eq!(run.links["pcie"].bytes, 0);
    assert_eq!(run.latency.load.served[&Served::Dram], 3);
}

#[test]
fn a_thrashing_page_is_throttled_and_then_pinned() {
    let turns = (0..40).map(|kernel| format!("{},0,{kernel},0,store,0 ", kernel % 2));
    let rows: String = turns.collect();
    let free = paging(&format!("{SINGLE_PAGES} paging.thrashing.moves=0"), &rows);
    assert_eq!((free.pages_moved, free.throttles, free.pins), (39, 0, 0));
    let held = paging(SINGLE_PAGES, &rows);
    assert_eq!(
        (held.pages_moved, held.throttles, held.pins),
        (4 + 10, 10, 1)
    );
}

#[test]
fn the_sixth_move_is_the_first_that_is_throttled() {
    // Each move is a kernel that first idles for so many cycles.
    let throttles = |delays: &[u32]| {
        let turns = delays.iter().enumerate();
        let turns = turns.map(|(turn, delay)| format!("{},0,{turn},{delay},store,0 ", turn % 2));
        paging("", &turns.collect::<String>()).throttles
    };
    const LONG: u32 = 1_000_000;
    assert_eq!((throttles(&[0; 5]), throttles(&[0; 6])), (0, 1));
    assert_eq!(throttles(&[LONG; 9]), 0);
    for long in 1..5 {
        let mut delays = [0; 7];
        delays[long] = LONG;
        assert_eq!((throttles(&delays[..6]), throttles(&delays)), (0, 1));
    }
    // A rest ends the thrashing.
    assert_eq!(throttles(&[0, 0, 0, 0, 0, LONG, 0, 0, 0]), 0);
}

#[test]
fn a_full_gpu_evicts_its_oldest_region() {
    let small = "gpus=1 dram.banks=1 dram.size=128KiB paging.region=64KiB";
    let visit = |regions: &[u64]| {
        let rows = regions
            .iter()
            .map(|region| format!("0,0,0,0,load,{} ", region << 16));
        let paging = paging(small, &rows.collect::<String>());
        (paging.faults, paging.pages_evicted)
    };
    assert_eq!(visit(&[0, 1, 0, 1]), (2, 0));
    assert_eq!(visit(&[0, 1, 2, 1, 0]), (4, 32));
    let oversubscribed = on("um", small, "relu", "size=128K").paging.unwrap();
    assert!(oversubscribed.pages_evicted >= 256 - 32);
}

#[test]
fn a_workload_must_fit_the_memory_that_holds_it() {
    for (name, settings, key) in [
        ("um", "host.memory.size=1MiB", "host.memory.size"),
        ("zerocopy", "host.memory.size=1MiB", "host.memory.size"),
        (
            "um",
            "paging.mode=launch gpus=1 dram.size=128KiB",
            "dram.size",
        ),
    ] {
        let run = try_run(
            &protocol("msi"),
            &system(name, settings),
            &workload("relu", ""),
        );
        assert!(run.unwrap_err().to_string().contains(key), "{name}");
    }
}

#[test]
fn values_stay_right_while_pages_move() {
    let quick =
        "cus=2 paging.fault_latency=200ns paging.block_latency=0ns paging.thrashing.moves=0";
    for name in ["halcone", "mesi-gpu", "hmg", "carve", "software"] {
        let run = run(
            name,
            &system("um", quick),
            &workload("producer-consumer", "size=64"),
        );
        assert!(run.paging.unwrap().ping_pongs > 10, "{name}");
    }
}

#[test]
fn explicit_copies_use_all_the_homes_banks_under_any_placement() {
    // The home's ports are the narrow part.
    let rows = (0..256).map(|page| format!("0,{page},0,0,load,{},1024 ", page * PAGE));
    let rows: String = rows.collect();
    let [split, interleaved] = ["split", "interleave"].map(|placement| {
        let system = system(
            "memcpy",
            &format!("home.rate=0.01/cycle placement={placement}"),
        );
        run_script("software-flat", &system, &rows).nanoseconds
    });
    assert!(interleaved < 1.2 * split, "{interleaved}, not {split}");
}

#[test]
fn gpus_that_take_pages_from_one_share_its_link() {
    let time = |takers: u64| {
        let stores = (1..4).map(|gpu| format!("0,{gpu},0,0,store,{} ", gpu << 21));
        let loads = (1..=takers).map(|gpu| format!("{gpu},0,1,0,load,{} ", gpu << 21));
        let rows: String = stores.chain(loads).collect();
        let system = system("um", "paging.migration_size=2MiB");
        run_script("software-flat", &system, &rows).nanoseconds
    };
    let block = (f64::from(2 << 20) / 29.3).ceil();
    assert!((time(3) - time(1) - 2.0 * block).abs() < 10.0);
}

#[test]
fn a_fault_that_waits_through_several_batches_counts_once() {
    let rows = "0,0,0,0,store,0 1,0,1,0,load,0 2,0,1,0,load,0 3,0,1,0,load,0";
    assert_eq!(paging("paging.block_latency=1ms", rows).faults, 4);
}

#[test]
fn two_modules_that_ask_each_other_for_a_moved_line_both_get_it() {
    let system = system(
        "um",
        &format!(
            "{SINGLE_PAGES} gpus=2 cus=2 modules=2 l2.far_lines=copied links.module.latency=500ns \
             links.engine.latency=500ns paging.fault_latency=1ns paging.block_latency=0ns"
        ),
    );
    let rows = "0,0,0,0,load,64 0,2,0,2350,load,0 0,1,0,2000,load,0 0,3,0,2330,load,128 \
                1,0,0,2140,load,192";
    assert_eq!(run_script("software-flat", &system, rows).requests, 5);
}

#[test]
fn a_launch_also_sends_the_outputs_that_the_host_has_read() {
    let run = on("um", "paging.mode=launch", "backprop", "size=1K");
    assert_eq!(run.paging.unwrap().buffers["sums"].pages_moved, 2);
}
