//! What a warp overlaps under each rule of issue.

use cohesim_protocols::{OpClass, OpKind, Order, Scope};
use cohesim_timing::{Run, Served, Simulation};

use crate::fixture::{L1_HIT, LAUNCH, MISS, PIPELINE, fixture};
use crate::{BARRIER, access, block_trace, protocol, run, script};

fn overlapped(name: &str, rows: &str) -> Run {
    run(
        name,
        &fixture("host.launch=0ns"),
        &script(rows, "window=8").0,
    )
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
    assert_eq!(covered.latency.load.mean, 1.0 + PIPELINE);
    assert_eq!(covered.latency.load.served[&Served::L1], 1);
    let partly = overlapped("mesi-tso", "0,0,0,0,store,0,4 0,0,0,0,load,0,8");
    assert_eq!(partly.nanoseconds, MISS + L1_HIT);
}

#[test]
fn a_relaxed_warp_keeps_the_order_of_one_word() {
    let stores = |rows| in_series("software", rows);
    assert_eq!(
        stores("0,0,0,0,store,0 0,0,0,0,store,4 0,0,0,0,store,8"),
        1.0
    );
    assert_eq!(
        stores("0,0,0,0,store,0 0,0,0,0,store,0 0,0,0,0,store,0"),
        2.0
    );
    // The wait is at the L1, so it holds up no other word.
    let rows = "0,0,0,0,load,0 0,0,0,0,load,0 0,0,0,0,load,64";
    assert_eq!(in_series("software", rows), 1.0);
    assert_eq!(
        overlapped("software", rows).latency.load.served[&Served::Merged],
        1
    );
}

#[test]
fn a_relaxed_warp_splits_off_its_fences() {
    let rows = "0,0,0,0,atomic,0,4,acq_rel";
    assert_eq!(overlapped("software", rows).latency.fence.count, 2);
    assert_eq!(overlapped("mesi", rows).latency.fence.count, 0);
}

#[test]
fn a_barrier_is_a_fence_on_each_side_of_the_meeting() {
    let (protocol, system) = (protocol("g-tsc"), fixture("gpus=1 cus=1 cu.lanes=32"));
    let (trace, _folder) = block_trace(&[[
        vec![access("LDG", 0x1000), BARRIER.into()],
        vec![BARRIER.into()],
    ]]);
    let simulation = Simulation::unverified(&protocol, &system).unwrap();
    let moves = simulation.moves(&trace).unwrap();
    let fence = OpClass::new(OpKind::Fence, Order::AcqRel, Scope::Cta);
    let fences = moves.iter().filter_map(|step| {
        step.op
            .filter(|op| op.1 == fence)
            .map(|op| (op.0, step.now))
    });
    let mut fences: Vec<_> = fences.collect();
    fences.sort_unstable();
    let (start, met) = (LAUNCH as u64, (LAUNCH + MISS) as u64);
    assert_eq!(fences, [(0, met), (0, met), (1, start), (1, met)]);
}
