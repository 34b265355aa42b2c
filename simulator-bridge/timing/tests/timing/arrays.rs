//! Where lines go in caches and DRAM, and what rows and partial writes cost.

use crate::fixture::{LAUNCH, fixture};
use crate::{run, run_script, script};

/// One warp's accesses of a word to so many places, `stride` bytes apart.
fn strided(operation: &str, count: u64, stride: u64) -> String {
    let row = |index| format!("0,0,0,0,{operation},{} ", stride * index);
    (0..count).map(row).collect()
}

fn overlapped(settings: &str, rows: &str) -> f64 {
    let system = fixture(&format!("gpus=1 l1.mshrs=256 l1.ways=256 {settings}"));
    run("software-flat", &system, &script(rows, "window=64").0).nanoseconds - LAUNCH
}

#[test]
fn hashed_sets_hold_a_stride_that_one_set_cannot() {
    // The L1 has 64 sets of 4 ways.
    let twice = strided("load", 32, 4096).repeat(2);
    let hits = |index| {
        let system = fixture(&format!("l1.index={index}"));
        run_script("software-flat", &system, &twice).hit_rates.l1
    };
    assert_eq!((hits("linear"), hits("hashed")), (Some(0.0), Some(0.5)));
}

#[test]
fn a_hash_leaves_consecutive_lines_the_whole_cache() {
    let twice = strided("load", 256, 64).repeat(2);
    let run = run_script("software-flat", &fixture("l1.index=hashed"), &twice);
    assert_eq!(run.hit_rates.l1, Some(0.5));
}

#[test]
fn skewed_sets_hold_a_stride_and_a_run_that_begins_anywhere() {
    let hits = |index, rows: &str| {
        let system = fixture(&format!("l1.index={index}"));
        let run = run_script("software-flat", &system, &rows.repeat(2));
        run.hit_rates.l1.unwrap()
    };
    assert_eq!(hits("skewed", &strided("load", 32, 4096)), 0.5);
    let row = |line| format!("0,0,0,0,load,{} ", 64 * line);
    let unaligned: String = (32..32 + 250).map(row).collect();
    assert_eq!(hits("skewed", &unaligned), 0.5);
    assert!(hits("hashed", &unaligned) < 0.5);
}

#[test]
fn a_module_deals_its_hashed_pages_evenly_over_its_sets() {
    // Each module has 16 sets, with room for 4 partial lines in each.
    let settings = "modules=2 placement=hashed page=256B l2.far_lines=copied l2.index=skewed sector=32B \
        l2.banks=2 l2.size=16KiB l2.partial_fill=on_write_back l2.partial.ways=4 l2.partial.queue=8";
    assert_eq!(dram_accesses(settings, &strided("store", 128, 64)), 0);
    assert_eq!(dram_accesses(settings, &strided("store", 136, 64)), 2 * 8);
}

#[test]
fn hashed_banks_share_a_stride_that_keeps_to_one() {
    // A line takes a bank 100 cycles.
    let slow = "dram.bandwidth=0.64GB/s dram.interleave=64B";
    let time = |index| {
        overlapped(
            &format!("{slow} dram.index={index}"),
            &strided("load", 64, 1024),
        )
    };
    assert!(time("linear") > 64.0 * 100.0);
    assert!(time("hashed") < 12.0 * 100.0);
}

#[test]
fn a_cluster_of_banks_has_a_run_of_addresses_to_itself() {
    let slow = "dram.bandwidth=0.64GB/s dram.interleave=64B";
    let time = |more| overlapped(&format!("{slow} {more}"), &strided("load", 16, 64));
    let clustered = time("dram.cluster.banks=2 dram.cluster.interleave=1KiB");
    assert_eq!(((clustered - time("")) / 100.0).round(), 7.0);
}

#[test]
fn a_bank_opens_rows_no_faster_than_it_activates_them() {
    let rows = "dram.banks=1 dram.rows.size=2KiB dram.rows.open=4 dram.rows.activate=100cycles";
    let hundreds = |stride| (overlapped(rows, &strided("load", 32, stride)) / 100.0).floor();
    assert!(hundreds(64) < 6.0);
    assert!((31.0..36.0).contains(&hundreds(2048)));
}

#[test]
fn a_row_that_is_opened_for_a_write_may_take_longer() {
    let rows = "dram.banks=1 dram.rows.size=2KiB dram.rows.open=4 dram.rows.activate=100cycles";
    let time = |more, operation| {
        let settings = format!("{rows} {} {more}", one_partial_set(1, 8));
        overlapped(
            &settings,
            &(strided(operation, 8, 2048) + "0,0,0,0,load,65536"),
        )
    };
    let added =
        |operation| time("dram.rows.write_activate=300cycles", operation) - time("", operation);
    assert_eq!([added("load"), added("store")], [0.0, 7.0 * 200.0]);
}

#[test]
fn part_of_a_sector_is_completed_when_it_is_written_or_written_back() {
    let accesses = |moment, rows| {
        let system = fixture(&format!(
            "gpus=1 sector=32B l2.banks=1 l2.size=64B l2.ways=1 l2.partial_fill={moment}"
        ));
        run_script("software-flat", &system, rows).dram_accesses
    };
    for (rows, on_write, on_write_back) in [
        ("0,0,0,0,store,0,32", 0, 0),
        ("0,0,0,0,store,0,36", 1, 0),
        // The two halves of a sector make it whole, so its write-back reads nothing.
        (
            "0,0,0,0,store,0,16 0,0,0,900,store,16,16 0,0,0,900,store,64,64 0,0,0,900,fence,0",
            2,
            1,
        ),
        (
            "0,0,0,0,store,0,16 0,0,0,900,store,64,64 0,0,0,900,fence,0",
            2,
            2,
        ),
        // A load needs the words that were not written.
        ("0,0,0,0,store,0,16 0,0,0,900,load,16", 1, 1),
    ] {
        let found = ["on_write", "on_write_back"].map(|moment| accesses(moment, rows));
        assert_eq!(found, [on_write, on_write_back], "{rows}");
    }
}

#[test]
fn a_set_keeps_only_so_many_dirty_lines() {
    let stores = (0..8).map(|line| format!("0,0,0,500,store,{},64 ", 64 * line));
    let rows = stores.collect::<String>() + &strided("load", 8, 64);
    let accesses = |more| {
        let system = fixture(&format!("gpus=1 l2.banks=1 l2.size=1KiB {more}"));
        run_script("software-flat", &system, &rows).dram_accesses
    };
    // The lines that are written back stay, so no load goes to DRAM.
    assert_eq!((accesses(""), accesses("l2.dirty_ways=3")), (0, 5));
}

/// An L2 of one set with sectors, whose partly written ones are completed late.
fn one_partial_set(ways: u32, queue: u32) -> String {
    format!(
        "sector=32B l2.banks=1 l2.size=1KiB l2.partial_fill=on_write_back \
         l2.partial.ways={ways} l2.partial.queue={queue}"
    )
}

fn dram_accesses(settings: &str, rows: &str) -> u64 {
    let system = fixture(&format!("gpus=1 {settings}"));
    let rows = format!("{rows} 0,0,0,900,fence,0");
    run_script("software-flat", &system, &rows).dram_accesses
}

#[test]
fn a_set_keeps_its_newest_partial_lines_and_completes_the_oldest() {
    let accesses = |rows: &str| dram_accesses(&one_partial_set(3, 8), rows);
    let eight = strided("store", 8, 64);
    // Each of the first five lines is read and written, once for all of its sectors.
    assert_eq!(accesses(&eight), 2 * 5);
    assert_eq!(accesses(&eight.repeat(2)), 2 * 5);
    let sectors = strided("store", 16, 32);
    assert_eq!(accesses(&sectors), 2 * 5);
    // A load of a word that was not written misses only in a line that is still partial.
    let then_load = |address| accesses(&format!("{sectors} 0,0,0,900,load,{address}"));
    assert_eq!([then_load(4), then_load(7 * 64 + 4)], [2 * 5, 2 * 5 + 1]);
    // A line whose sector becomes whole gives up its place.
    let completed = "0,0,0,0,store,4096,16 0,0,0,0,store,4112,16 ";
    assert_eq!(
        accesses(&(completed.to_owned() + &strided("store", 3, 64))),
        0
    );
}

#[test]
fn a_bank_keeps_fewer_partial_lines_than_its_sets_could() {
    let accesses = |lines, rows: &str| {
        dram_accesses(
            &format!("{} l2.partial.lines={lines}", one_partial_set(8, 8)),
            rows,
        )
    };
    let eight = strided("store", 8, 64);
    assert_eq!([8, 5].map(|lines| accesses(lines, &eight)), [0, 2 * 3]);
    // A line whose sector becomes whole gives up its place.
    let whole = "0,0,0,0,store,4096,16 0,0,0,0,store,4112,16 ";
    assert_eq!(accesses(8, &(whole.to_owned() + &eight)), 0);
}

#[test]
fn a_completed_line_gives_up_its_way_if_every_other_is_dirty() {
    let whole = (0..15).map(|line| format!("0,0,0,0,store,{},64 ", 64 * line));
    let rows = whole.collect::<String>() + "0,0,0,0,store,4096 0,0,0,0,store,8192";
    let accesses = |more| dram_accesses(&one_partial_set(1, 8), &format!("{rows} {more}"));
    assert_eq!(accesses("0,0,0,900,load,0"), 2);
    // The line is read again, and the oldest dirty one makes way for it.
    assert_eq!(accesses("0,0,0,900,load,4096"), 4);
}

/// The second store makes the bank complete the line of the first, which takes 5000 cycles.
const COMPLETING: &str = "0,0,0,0,store,28,8 0,0,0,0,store,64";

#[test]
fn only_a_write_that_comes_back_waits_for_completions() {
    let settings = one_partial_set(1, 8) + " dram.latency=5000cycles";
    let waits = |third| overlapped(&settings, &format!("{COMPLETING} 0,0,0,0,{third}")) > 5000.0;
    assert!(waits("store,68") && waits("store,4") && waits("load,4"));
    assert!(!waits("store,128") && !waits("store,128,32"));
}

#[test]
fn a_full_merge_queue_holds_up_its_bank() {
    let merges = "0,0,0,0,store,68 0,0,0,0,store,72";
    let rows = format!("0,0,0,0,store,512,64 {COMPLETING} {merges} 0,1,0,1000,load,512");
    let hit = |queue| {
        let settings = one_partial_set(1, queue) + " gpus=1 dram.latency=5000cycles";
        let (workload, _file) = script(&rows, "window=64");
        let run = run("software-flat", &fixture(&settings), &workload);
        run.latency.load.max
    };
    assert!(hit(2) < 1000.0 && hit(1) > 4000.0);
}
