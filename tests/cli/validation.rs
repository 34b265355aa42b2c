//! `validate`, speed-ups between systems, and the ideal.

use crate::{json, refusal, text};

#[test]
fn r9nano_is_within_its_targets_on_every_row_of_mgpusim() {
    let report = &json(&["validate", "r9nano"], 0)["systems"][0];
    assert_eq!(report["rows"].as_array().unwrap().len(), 19);
    assert!(report["mean_error"].as_f64().unwrap() < 0.12);
    assert!(report["worst_request_error"].as_f64().unwrap() < 0.01);
}

#[test]
fn rows_that_miss_their_target_fail() {
    assert!(text(&["validate", "--only", "aes"], 1).contains("OUTSIDE THE TARGETS"));
    assert!(refusal(&["validate", "tsm"]).contains("choose from h100, r9nano"));
    assert!(refusal(&["validate", "--only", "nothing"]).contains("no row"));
}

#[test]
fn a_traced_chase_sees_the_h100s_l2() {
    let row = &json(&["validate", "h100", "--only", "512K"], 0)["systems"][0]["rows"][0];
    for time in ["time", "traced_time"] {
        assert!(row[time]["error"].as_f64().unwrap().abs() < 0.02, "{row}");
    }
}

#[test]
fn speed_ups_over_other_systems_stand_beside_the_papers() {
    let args =
        "compare --systems tsm,rdma,um,zerocopy --workloads relu,fir --set size=4K --unverified";
    let args: Vec<_> = args.split(' ').collect();
    let comparison = json(&args, 0);
    let time = |run: usize| comparison["runs"][run]["nanoseconds"].as_f64().unwrap();
    let over_um = &comparison["speedups"][1];
    let mean = (time(2) / time(0) * time(6) / time(4)).sqrt();
    assert!((over_um["geometric_mean"].as_f64().unwrap() / mean - 1.0).abs() < 1e-9);
    assert_eq!(over_um["published"], 8.2);
    assert!(comparison["speedups"][2]["published"].is_null());
    assert!(text(&args, 0).contains("3.90x"));
}

#[test]
fn a_comparison_shows_the_cpus_latency() {
    let args = "compare --protocols msi --workloads empty --set size=4K --sweep cpu.cores=0,1";
    let table = text(&args.split(' ').collect::<Vec<_>>(), 0);
    let (_, cpu) = table.split_once("CPU loads beside").unwrap();
    assert_eq!(cpu.matches("149 ns").count(), 3, "{table}");
}

#[test]
fn the_ideal_is_timed_unverified_and_is_no_protocol() {
    let run = json(
        &["sim", "relu", "--set", "size=4K", "--protocol", "ideal"],
        0,
    );
    assert_eq!(run["verified"], false);
    assert_eq!(json(&["check", "ideal"], 1)["verdict"], "violated");
    let listed = json(&["list"], 0)["protocols"].to_string();
    assert!(!listed.contains("\"ideal\""));
}

#[test]
#[ignore = "slow"]
fn h100_is_within_its_target_where_it_is_busiest() {
    for rows in ["occupancy=64", "stride=1"] {
        assert_eq!(
            json(&["validate", "h100", "--only", rows], 0)["systems"][0]["passed"],
            true
        );
    }
}
