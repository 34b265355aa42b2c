//! The unified-memory workloads, on the system that pages.

use std::collections::HashMap;

use cohesim_timing::System;
use cohesim_workloads::{Step, Warp, Workload};
use serde_json::Value;

use crate::json;

const PAGE: u64 = 4096;
const SINGLE_PAGES: [&str; 2] = ["paging.migration_size=4KiB", "paging.prefetch=off"];

fn sim(name: &str, system: &str, settings: &[&str]) -> Value {
    let mut args = vec!["sim", name, "--system", system, "--unverified"];
    args.extend(settings.iter().flat_map(|&setting| ["--set", setting]));
    json(&args, 0)
}

/// How often a page passes to one GPU, and back to the host, going by the workload's steps alone.
fn changes_of_owner(name: &str, size: &str) -> [u64; 2] {
    let mut workload = Workload::find(name).unwrap();
    workload.set("size", size).unwrap();
    let system = System::open("um").unwrap().with([("gpus", "1")]).unwrap();
    let (mut on_host, mut changes, mut warp) = (HashMap::new(), [0, 0], Warp::default());
    let mut touch = |address: u64, bytes: u64, host: bool| {
        for page in address / PAGE..(address + bytes).div_ceil(PAGE) {
            changes[usize::from(host)] += u64::from(on_host.insert(page, host) == Some(!host));
        }
    };
    for step in workload.open(&system.target().unwrap()).unwrap() {
        match step.unwrap() {
            Step::CopyIn(it) | Step::CopyOut(it) => touch(it.address, it.bytes, true),
            Step::CopyOutFor { touched, .. } => touched
                .iter()
                .for_each(|it| touch(it.address, it.bytes, true)),
            Step::Kernel(kernel) => {
                for block in 0..kernel.blocks() {
                    for index in 0..kernel.warps_per_block() {
                        kernel.start(block, index, &mut warp);
                        while warp.advance().unwrap().is_some() {
                            warp.requests()
                                .iter()
                                .for_each(|it| touch(it.address, 1, false));
                        }
                    }
                }
            }
            _ => {}
        }
    }
    changes
}

fn moved(run: &Value) -> [u64; 2] {
    ["pages_to_gpus", "pages_to_host"].map(|field| run["paging"][field].as_u64().unwrap())
}

#[test]
fn the_pages_that_move_are_the_changes_of_owner() {
    for (name, size) in [
        ("um-all", "100"),
        ("um-sor", "100"),
        ("um-subset", "100"),
        ("um-rand", "100"),
        ("um-all-subset", "100"),
        ("gaussian", "36"),
        ("nw", "64"),
        ("backprop", "256"),
    ] {
        let settings = ["gpus=1", &format!("size={size}")];
        let run = sim(name, "um", &[&settings[..], &SINGLE_PAGES].concat());
        let expected = changes_of_owner(name, size);
        assert!(
            moved(&run) == expected && expected[1] > 0,
            "{name}: {expected:?}, {}",
            run["paging"]
        );
    }
}

#[test]
fn a_subset_moves_three_pages_each_way_at_any_size() {
    for (size, pages) in [("size=16", 1), ("size=1K", 3), ("size=8K", 3)] {
        let run = sim("um-subset", "um", &[&[size][..], &SINGLE_PAGES].concat());
        assert_eq!(moved(&run), [pages; 2], "{size}");
    }
}

#[test]
fn paging_wins_on_a_subset_and_loses_on_all() {
    let time = |name, system| sim(name, system, &[])["nanoseconds"].as_f64().unwrap();
    assert!(time("um-subset", "um") < time("um-subset", "memcpy"));
    assert!(time("um-all", "um") > time("um-all", "memcpy"));
}
