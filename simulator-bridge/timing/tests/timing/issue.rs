//! What a warp overlaps under each rule of issue.

use cohesim_timing::{Run, Served};

use crate::{run, script, tsm};

const MISS: f64 = 303.0;

fn overlapped(name: &str, rows: &str) -> Run {
    run(name, &tsm("host.launch=0ns"), &script(rows, "window=8").0)
}

/// How many misses follow one another.
fn in_series(name: &str, rows: &str) -> f64 {
    let lone = overlapped(name, "0,0,0,0,load,0");
    let boundary = lone.nanoseconds - lone.latency.load.mean;
    ((overlapped(name, rows).nanoseconds - boundary) / MISS).round()
}

#[test]
fn each_rule_overlaps_only_what_it_may() {
    let loads = "0,0,0,0,load,0 0,0,0,0,load,64 0,0,0,0,load,128";
    assert_eq!(in_series("mesi", loads), 3.0);
    assert_eq!(in_series("mesi-tso", loads), 3.0);
    assert_eq!(in_series("software", loads), 1.0);

    let store_then_load = "0,0,0,0,store,0 0,0,0,0,load,64";
    assert_eq!(in_series("mesi", store_then_load), 2.0);
    assert_eq!(in_series("mesi-tso", store_then_load), 1.0);
    assert_eq!(
        in_series("mesi-tso", "0,0,0,0,store,0 0,0,0,0,store,64"),
        2.0
    );
    assert_eq!(
        in_series("mesi-tso", "0,0,0,0,store,0 0,0,0,0,atomic,64"),
        2.0
    );
}

#[test]
fn the_lines_of_one_instruction_go_together() {
    assert_eq!(in_series("mesi", "0,0,0,0,load,0,256"), 1.0);
}

#[test]
fn a_load_takes_its_words_from_the_store_buffer_only_if_they_are_all_there() {
    let covered = overlapped("mesi-tso", "0,0,0,0,store,0,8 0,0,0,0,load,4");
    assert_eq!(covered.latency.load.mean, 1.0 + 66.0);
    assert_eq!(covered.latency.load.served[&Served::L1], 1);
    let partly = overlapped("mesi-tso", "0,0,0,0,store,0,4 0,0,0,0,load,0,8");
    assert_eq!(partly.nanoseconds, MISS + 126.0);
}

#[test]
fn a_relaxed_warp_keeps_the_order_of_one_word() {
    let same = overlapped("software", "0,0,0,0,load,0 0,0,0,0,load,0");
    assert_eq!(same.latency.load.served[&Served::L1], 1);
    let other = overlapped("software", "0,0,0,0,load,0 0,0,0,0,load,4");
    assert_eq!(other.latency.load.served[&Served::L1], 0);
}

#[test]
fn a_relaxed_warp_splits_off_its_fences() {
    let rows = "0,0,0,0,atomic,0,4,acq_rel";
    assert_eq!(overlapped("software", rows).latency.fence.count, 2);
    assert_eq!(overlapped("mesi", rows).latency.fence.count, 0);
}
