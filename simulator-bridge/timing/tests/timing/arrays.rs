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
        let settings = format!("{rows} {SECTORED} l2.partial_lines=0 {more}");
        overlapped(
            &settings,
            &(strided(operation, 8, 2048) + "0,0,0,0,load,65536"),
        )
    };
    let added =
        |operation| time("dram.rows.write_activate=300cycles", operation) - time("", operation);
    assert_eq!([added("load"), added("store")], [0.0, 8.0 * 200.0]);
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

/// One bank with sectors, whose partly written ones are completed late.
const SECTORED: &str = "sector=32B l2.banks=1 l2.partial_fill=on_write_back";

#[test]
fn a_bank_keeps_its_first_partial_lines_and_writes_others_through() {
    let accesses = |rows: &str| {
        let system = fixture(&format!("gpus=1 {SECTORED} l2.partial_lines=3"));
        run_script(
            "software-flat",
            &system,
            &format!("{rows} 0,0,0,900,fence,0"),
        )
        .dram_accesses
    };
    // Each of the other five is read and written, once for each of its sectors.
    assert_eq!(accesses(&strided("store", 8, 64)), 2 * 5);
    assert_eq!(accesses(&strided("store", 8, 64).repeat(2)), 2 * 5);
    assert_eq!(accesses(&strided("store", 16, 32)), 2 * 10);
    // A line whose sector becomes whole gives up its place.
    let completed = "0,0,0,0,store,4096,16 0,0,0,0,store,4112,16 ";
    assert_eq!(
        accesses(&(completed.to_owned() + &strided("store", 3, 64))),
        0
    );
}

#[test]
fn a_write_to_a_line_that_is_being_completed_holds_up_its_bank() {
    let settings = format!("{SECTORED} l2.partial_lines=0 dram.latency=5000cycles");
    let time = |second| {
        let rows = format!("0,0,0,0,store,0 0,0,0,0,store,{second} 0,0,0,0,store,128,32");
        overlapped(&settings, &rows)
    };
    assert!(time(64) < 1000.0 && time(32) > 5000.0);
}
